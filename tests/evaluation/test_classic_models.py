"""Encoders with an inference head, and seq2seq models."""

import json
from pathlib import Path

import pytest
from transformers import AutoModelForSequenceClassification

from belcb.base.errors import UserError
from belcb.data.dataset import option_labels
from belcb.evaluation.options import Options
from belcb.evaluation.task import Task
from support import plain_passes, tiny_models
from support.plain_passes import gap
from support.tiny_models import CHAT, SIZES, byte_tokenizer, piece_tokenizer

UNNAMED = ("LABEL_0", "LABEL_1", "LABEL_2")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return tiny_models.classifier(tmp_path_factory.mktemp("classifier"))


def test_a_head_is_mapped_through_its_class_names(classifier, dataset, scored):
    result, plain = scored(classifier), plain_passes.encoder(classifier, dataset.test)
    assert gap(result, plain) < 0.002
    assert [prediction.label for prediction in result.predictions] == [
        option_labels(row["options"])[values.index(max(values))]
        for row, values in zip(dataset.test, plain, strict=True)
    ]
    assert result.method == "inference-head"


@pytest.mark.parametrize(
    ("in_config", "in_tokenizer"),
    [(None, "<pad>"), (None, None), (1, None), (3, "<pad>"), (1, "</s>"), (2, "</s>")],
)
def test_a_decoders_head_needs_no_padding_token(in_config, in_tokenizer, tmp_path, dataset, scored):
    tokenizer = byte_tokenizer()
    tokenizer.pad_token = in_tokenizer
    classes = dict(enumerate(["neutral", "entailment", "contradiction"]))
    settings = {**SIZES, "pad_token_id": in_config, "id2label": classes}
    auto_class = AutoModelForSequenceClassification
    model = tiny_models.save(tmp_path / "model", auto_class, "llama", tokenizer, **settings)
    assert gap(scored(model), plain_passes.encoder(model, dataset.test)) < 0.002


def unset(folder, key):
    for path in Path(folder).glob("*config.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {key: None}))
    return folder


def test_a_token_that_a_model_cannot_do_without_gets_one_line(tmp_path, scored):
    with pytest.raises(UserError, match=r"^Cannot score .* Check its config\.json"):
        scored(unset(tiny_models.classifier(tmp_path / "head"), "pad_token_id"))
    with pytest.raises(UserError, match="Set decoder_start_token_id"):
        scored(unset(tiny_models.seq2seq(tmp_path / "t5"), "decoder_start_token_id"))


def test_unnamed_classes_need_their_order(classifier, tmp_path, scored):
    unnamed = tiny_models.classifier(tmp_path / "unnamed", UNNAMED)
    with pytest.raises(UserError, match=r"called LABEL_0, LABEL_1, LABEL_2.*--labels"):
        scored(unnamed)
    with pytest.raises(UserError, match="Name each once"):
        scored(unnamed, labels="neutral,neutral,entailment")
    told = scored(unnamed, labels="neutral, contradiction, entailment")
    assert told.predictions == scored(classifier).predictions


def test_a_two_way_head_is_refused(tmp_path, scored):
    with pytest.raises(UserError, match="has 2 classes"):
        scored(tiny_models.classifier(tmp_path / "two", ("entailment", "not_entailment")))


def test_a_head_takes_no_examples_and_has_no_letter_bias(classifier, scored):
    with pytest.raises(UserError, match="takes no examples"):
        scored(classifier, shots=1)
    for prediction in scored(classifier, all_orders=True).predictions:
        assert prediction.orders == [prediction.label] * 6


def test_a_head_without_the_premise_reads_the_hypothesis_alone(classifier, dataset, scored):
    plain = plain_passes.encoder(classifier, [row | {"premise": ""} for row in dataset.test])
    assert gap(scored(classifier, without_premise=True), plain) < 0.002


def test_an_overlong_pair_is_refused(tmp_path, scored):
    with pytest.raises(UserError, match="reads at most"):
        scored(tiny_models.classifier(tmp_path / "short", max_position_embeddings=16))


def test_a_pair_that_fills_robertas_positions_is_refused(tmp_path, dataset, scored):
    row = dataset.test[0]
    length = len(tiny_models.byte_tokenizer()(row["premise"], row["hypothesis"]).input_ids)
    fits, full = (
        tiny_models.classifier(tmp_path / str(spare), max_position_embeddings=length + spare)
        for spare in (2, 1)
    )
    assert len(scored(fits, limit=1).predictions) == 1
    with pytest.raises(UserError, match=f"at most {length - 1}"):
        scored(full, limit=1)


@pytest.mark.parametrize("pieces", [False, True])
def test_a_seq2seq_model_is_scored_by_its_decoder(pieces, tmp_path, dataset, scored):
    model = tiny_models.seq2seq(tmp_path / "t5", piece_tokenizer("$A </s>") if pieces else None)
    result = scored(model)
    assert gap(result, plain_passes.seq2seq(model, dataset.test)) < 0.002
    assert (result.method, result.run["unknown_tokens"]) == ("decoder-letter-likelihood", 0)


def test_a_seq2seq_models_label_words_match_a_plain_pass(tmp_path, dataset, scored):
    model, options = tiny_models.seq2seq(tmp_path / "t5"), {"method": "label-words", "prompt": "en"}
    result, task = scored(model, **options), Task(dataset, Options(**options))
    assert gap(result, plain_passes.seq2seq(model, task)) < 0.002
    assert result.method == "decoder-label-word-likelihood"


@pytest.mark.parametrize("template", [None, CHAT])
def test_t5gemma_starts_as_it_was_trained_to(template, tmp_path, dataset, scored):
    model = tiny_models.t5gemma(tmp_path / "model", byte_tokenizer(chat=template))
    plain = plain_passes.seq2seq(model, dataset.test, chat=bool(template))
    assert gap(scored(model), plain) < 0.002


def test_many_unknown_tokens_get_a_warning(tmp_path, scored):
    model = tiny_models.seq2seq(tmp_path / "t5", piece_tokenizer("$A </s>", without="аэіў"))
    run = scored(model).run
    assert run["unknown_tokens"] > 0.1
    assert "unknown to the tokenizer" in run["warnings"][0]
