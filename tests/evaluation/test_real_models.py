"""Small published models of each kind, against transformers alone."""

import json

import pytest

from belcb import load_dataset
from belcb.base.errors import UserError
from belcb.evaluation.results.record import Result
from support import plain_passes
from support.launching import LONG, SHORT, launch
from support.plain_passes import gap

pytestmark = pytest.mark.models

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def dataset():
    return load_dataset("starter")


def test_smollm2_from_eval_and_from_both_commands(dataset, scored, tmp_path):
    result, plain = scored(SMOL, limit=3), plain_passes.causal(SMOL, dataset.test[:3])
    assert gap(result, plain) < 0.002
    assert (result.run["dtype"], result.run["warnings"]) == ("float32", [])
    assert len(result.run["revision"]) == 40
    for command, processes in ((SHORT, 2), (LONG, 1)):
        more = ["--output_dir", tmp_path, "--max_samples", "3", "--json"]
        printed = launch(command.format(SMOL), *more, processes=processes, BELCB_DATASET="starter")
        launched = Result(**json.loads(printed))
        assert gap(launched, plain) < 0.002
        assert launched.metrics == result.metrics


def test_mdeberta_reads_belarusian(dataset, scored):
    model = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
    result = scored(model, limit=30)
    assert gap(result, plain_passes.encoder(model, dataset.test[:30])) < 0.002
    assert result.metrics["accuracy"] > 0.4


def test_flan_t5_is_scored_with_a_warning(dataset, scored):
    model = "google/flan-t5-small"
    result = scored(model, limit=3)
    assert gap(result, plain_passes.seq2seq(model, dataset.test[:3])) < 0.002
    assert "unknown to the tokenizer" in result.run["warnings"][0]


def test_xlm_roberta_is_refused(scored):
    with pytest.raises(UserError, match="belcb finetune FacebookAI/xlm-roberta-base"):
        scored("FacebookAI/xlm-roberta-base")
