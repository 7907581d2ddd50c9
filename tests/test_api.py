"""The Python API, as a notebook or a training loop uses it."""

import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers

import belcb
from belcb.base.errors import UserError
from support import tiny_models
from support.data import write_synthetic
from support.publishing import belcb as command
from support.publishing import refusal
from support.services import OpenAIServer


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def knows(dataset, doubt=0):
    """Right on all but the first `doubt` rows."""
    gold = {row["hypothesis"]: row["label"] for row in dataset.test}
    wrong = {"neutral": "entailment", "entailment": "neutral", "contradiction": "neutral"}
    gold |= {row["hypothesis"]: wrong[row["label"]] for row in dataset.test[:doubt]}
    return lambda premise, hypothesis: gold[hypothesis]


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def loaded(folder, auto_class=transformers.AutoModelForCausalLM):
    return auto_class.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)


def test_a_dataset_comes_as_rows_a_frame_and_a_datasets_dataset():
    data = belcb.load_dataset("starter")
    assert list(data.to_pandas()["id"]) == [row["id"] for row in data.test]
    assert data.to_datasets().to_list() == data.test


def test_a_function_is_scored_and_nothing_is_written():
    data = belcb.load_dataset("starter")
    result = belcb.evaluate(knows(data, doubt=6), "starter", limit=30)
    frame = result.to_pandas()
    assert result.metrics["accuracy"] == (frame["gold"] == frame["predicted"]).mean() == 0.8
    assert list(frame["kind"]) == [row["kind"] for row in data.test[:30]]
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("said", [None, 0, "maybe", ["neutral"]])
def test_a_function_that_returns_no_label_gets_the_item_named(said):
    first = belcb.load_dataset().test[0]["id"]
    with pytest.raises(UserError, match=f"returned .* for item {first}"):
        belcb.evaluate(lambda premise, hypothesis: said)


def test_results_are_read_compared_and_reported(tmp_path):
    data = belcb.build("starter", "out").dataset
    good = belcb.evaluate(knows(data), Path("out"), out="out", name="good")
    poor = belcb.evaluate(knows(data, doubt=30), data, out=Path("out"), name="poor", limit=60)
    found = belcb.compare(good, poor)
    assert (found.difference, found.n) == (0.5, 60)
    assert 0 < found.ci95_low < 0.5 < found.ci95_high
    assert found.p < 0.01
    assert belcb.read_results("out") == [good, poor]
    assert len(belcb.read_results("out")[1].to_pandas()) == 60
    assert command("compare", poor.path, good.path, "--json").json["difference"] == -0.5
    assert "60 shared items: +0.500" in command("compare", good.path, poor.path).out
    assert "good" in belcb.write_report("out").read_text(encoding="utf-8")

    other = belcb.load_dataset(write_synthetic(tmp_path / "other" / "dataset"))
    elsewhere = belcb.evaluate(knows(other), other, out=tmp_path / "other")
    assert "do not share items" in refusal("compare", good.path, elsewhere.path)


@pytest.mark.parametrize(
    ("make", "auto_class"),
    [
        (tiny_models.causal, transformers.AutoModelForCausalLM),
        (tiny_models.seq2seq, transformers.AutoModelForSeq2SeqLM),
        (tiny_models.classifier, transformers.AutoModelForSequenceClassification),
    ],
)
def test_a_loaded_model_scores_as_its_folder_does(tmp_path, make, auto_class):
    folder = make(tmp_path / "model")
    model, tokenizer = loaded(folder, auto_class)
    result = belcb.evaluate((model.train(), tokenizer), limit=6)
    assert result.predictions == belcb.evaluate(Path(folder), limit=6).predictions
    assert all(module.training for module in model.modules())


def test_a_loaded_model_does_not_replace_the_result_of_its_base(tmp_path):
    folder, out = tiny_models.causal(tmp_path / "model"), tmp_path / "out"
    belcb.evaluate(Path(folder), limit=3, out=out)
    belcb.evaluate(loaded(folder), limit=3, out=out)
    settings = [result.run.get("settings", []) for result in belcb.read_results(out)]
    assert sorted(settings) == [[], ["in memory"]]


def test_training_goes_on_unchanged_around_a_callback(tmp_path):
    folder, scores = tiny_models.causal(tmp_path / "model", attention_dropout=0.3), []

    class Score(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, model, processing_class, **_):
            result = belcb.evaluate((model, processing_class), limit=6)
            scores.append(result.predictions[0].logprobs)

    def train(*callbacks):
        model, tokenizer = loaded(folder)
        texts = [{"input_ids": list(range(n, n + 9))} for n in range(4, 12)]
        transformers.Trainer(
            model,
            transformers.TrainingArguments(
                tmp_path / "run",
                max_steps=3,
                per_device_train_batch_size=2,
                learning_rate=0.01,
                save_strategy="no",
                report_to="none",
                use_cpu=True,
            ),
            train_dataset=[text | {"labels": text["input_ids"]} for text in texts],
            processing_class=tokenizer,
            callbacks=list(callbacks),
        ).train()
        return model.state_dict()

    plain, watched = train(), train(Score())
    assert all(torch.equal(plain[name], watched[name]) for name in plain)
    assert len({tuple(score) for score in scores}) == 3
    assert list(Path().iterdir()) == []


def test_warnings_go_through_logging(tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "belcb"):
        model = tiny_models.causal(tmp_path / "model", initializer_range=0.01)
        result = belcb.evaluate(model, limit=3)
    ours = [record.getMessage() for record in caplog.records if record.name.startswith("belcb")]
    assert ours == result.run["warnings"] != []


def test_importing_changes_nothing_in_the_process():
    state = "dict(os.environ), list(sys.path), logging.root.handlers[:], random.getstate()"
    python(
        f"import logging, os, random, sys; before = {state}; import belcb; "
        f"belcb.load_dataset('commitment'); assert before == ({state})"
    )


def test_loading_an_edition_imports_neither_the_builder_nor_the_providers():
    code = "import belcb, sys; belcb.load_dataset('commitment'); print(*sys.modules)"
    packages = {name.split(".")[1] for name in python(code).split() if name.startswith("belcb.")}
    assert packages.isdisjoint({"construction", "recipes", "providers", "corpus", "config"})


def test_an_api_model_is_scored_without_torch_or_lighteval(monkeypatch):
    with OpenAIServer() as server:
        arguments = [
            "belcb",
            "eval",
            "openai:m",
            "--base-url",
            server.use(monkeypatch).url,
            "--limit=3",
            "--json",
        ]
        code = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
        code += f"sys.argv = {arguments}; from belcb.cli import main; main()"
        result, modules = python(code).splitlines()
    assert len(json.loads(result)["predictions"]) == 3
    assert {"torch", "lighteval", "transformers"}.isdisjoint(modules.split())


def test_the_command_prints_its_version():
    assert command("--version").out == f"belcb {belcb.__version__}\n"
