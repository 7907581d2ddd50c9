import io
import json
import random

import datasets
import pytest
from safetensors.torch import load_file
from typer.testing import CliRunner

from belcb.base.errors import UserError
from belcb.base.files import json_lines
from belcb.cli import app
from belcb.data.dataset import Dataset
from belcb.data.items import LABELS, Group, Item, Label, Origin
from belcb.data.provenance import Provenance
from belcb.data.rows import to_rows
from belcb.evaluation.finetuning import trainer
from belcb.evaluation.finetuning.finetune import Training, finetune
from belcb.evaluation.finetuning.training_sets import TrainingSet, read_training_set
from belcb.evaluation.options import label_order
from support import tiny_models
from support.data import PEOPLE, write_synthetic

QUICK = Training(max_steps=1, batch_size=4)
CUES = dict(zip(LABELS, ["музеі", "школе", "тэатры"], strict=True))
THREE = [Item("Тэкст.", f"Гіпотэза {n}.", label) for n, label in enumerate(LABELS)]


def cued(seed):
    """A triple whose labels can be read off the hypotheses' last words."""
    rng = random.Random(seed)
    premise = f"{rng.choice(PEOPLE)} {seed}."
    return tuple(Item(premise, f"{rng.choice(PEOPLE)} у {CUES[x]}.", x) for x in LABELS)


def items_of(rows):
    return [Item(row["premise"], row["hypothesis"], Label(row["label"])) for row in rows]


@pytest.mark.parametrize("make", [tiny_models.raw_encoder, tiny_models.seq2seq])
def test_a_raw_model_learns_and_is_scored_under_the_right_labels(make, tmp_path, scored):
    base, tuned = make(tmp_path / "base"), tmp_path / "tuned"
    train = TrainingSet("cues", [item for seed in range(10, 60) for item in cued(seed)])
    finetune(base, [train], tuned, Training(max_steps=120, learning_rate=0.005))
    groups = [Group(cued(n), Origin("cues", str(n)), "none") for n in range(10)]
    result = scored(tuned, Dataset({"test": to_rows(groups)}, Provenance(name="cues")))
    assert (result.method, result.run["trained_on"]) == ("inference-head", "150 pairs of cues")
    assert result.metrics["accuracy"] > 0.9


def test_the_command_trains_on_the_validation_split_alone(raw_encoder, dataset, tmp_path, scored):
    data, tuned = str(write_synthetic(tmp_path / "data", 4)), str(tmp_path / "tuned")
    assert read_training_set(data).items == items_of(dataset.splits["validation"])
    command = ["finetune", raw_encoder, "--train", data, "--out", tuned, "--epochs", "1", "--json"]
    record = json.loads(CliRunner().invoke(app, command).stdout)["training"]
    assert record["data"] == "12 pairs of synthetic (validation split)"
    assert (record["base_model"], record["steps"]) == (raw_encoder, 1)
    assert scored(tuned).run["training"] == record
    assert "already holds a model" in str(CliRunner().invoke(app, command).exception)


def test_test_rows_are_never_trained_on(tmp_path):
    with pytest.raises(UserError, match="no validation split"):
        read_training_set("starter")
    with pytest.raises(UserError, match="rows of the benchmark"):
        read_training_set(str(next(write_synthetic(tmp_path / "data").rglob("test*.parquet"))))


def test_a_model_that_saw_test_items_is_not_scored(raw_encoder, dataset, tmp_path, scored):
    retyped = [
        Item(item.premise.upper(), f"«{item.hypothesis}»", item.label)
        for item in items_of(dataset.test[:3])
    ]
    finetune(raw_encoder, [TrainingSet("leak", retyped)], tmp_path / "first", QUICK)
    again, _ = finetune(
        str(tmp_path / "first"), [TrainingSet("more", THREE)], tmp_path / "next", QUICK
    )
    assert again.data == "3 pairs of leak, then 3 pairs of more"
    for folder in ("first", "next"):
        with pytest.raises(UserError, match="trained on 3 of these test items"):
            scored(tmp_path / folder)


def test_a_seed_gives_the_same_weights_and_embeddings_stay(raw_encoder, dataset, tmp_path):
    sets = [TrainingSet("rows", items_of(dataset.splits["validation"]))]
    training = Training(max_steps=3, batch_size=2, limit=6, learning_rate=0.01)
    records = [finetune(raw_encoder, sets, tmp_path / name, training)[0] for name in "ab"]
    base, one, two = (
        load_file(f"{folder}/model.safetensors")
        for folder in (raw_encoder, tmp_path / "a", tmp_path / "b")
    )
    assert records[0].examples == 6
    assert all(one[name].equal(two[name]) for name in one)
    kept = [name for name in one if name in base and one[name].equal(base[name])]
    assert "roberta.embeddings.word_embeddings.weight" in kept
    assert not any(name.endswith("dense.weight") for name in kept)


def test_a_head_that_is_trained_further_keeps_its_classes(tmp_path, scored):
    base, tuned = tiny_models.classifier(tmp_path / "base"), tmp_path / "tuned"
    finetune(base, [TrainingSet("three", THREE)], tuned, Training(max_steps=1, learning_rate=0))
    assert scored(tuned).predictions == scored(base).predictions


def test_a_diverged_model_is_not_saved(raw_encoder, tmp_path):
    wild = Training(max_steps=4, learning_rate=1e30)
    with pytest.raises(UserError, match="diverged"):
        finetune(raw_encoder, [TrainingSet("three", THREE)], tmp_path / "tuned", wild)
    assert not list((tmp_path / "tuned").iterdir())


def table(labels, header="premise,hypothesis,label"):
    rows = [f"Тэкст.,Гіпотэза {n}.,{label}" for n, label in enumerate(labels)]
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("name", "text", "order"),
    [
        ("a.csv", table(LABELS), None),
        ("a.csv", table(["Энтэймент", "супярэчнасць", "NEUTRAL"]).replace(",", ";"), None),
        ("a.csv", table([*LABELS, "-"], "sentence1,sentence2,gold_label"), None),
        ("a.tsv", table(["entailment", "contradictory", "neutral"]).replace(",", "\t"), None),
        ("a.csv", table([0, 2, 1, -1]), "entailment,neutral,contradiction"),
        ("a.csv", table([0.0, 2.0, 1.0, -1.0]), "entailment,neutral,contradiction"),
    ],
)
def test_the_usual_files_give_the_same_examples(name, text, order, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert read_training_set(str(tmp_path / name), order and label_order(order)).items == THREE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table([0, 1, 2]), "--labels"),
        (table(["entailment", "maybe"]), "unknown label 'maybe'"),
        (table(LABELS[:2]), "no neutral examples"),
        (table(LABELS).replace("Гіпотэза 1.", ""), "lacks a premise or a hypothesis"),
        (table(LABELS, "first,claim,label"), "premise"),
    ],
)
def test_a_fault_in_a_file_is_named(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read_training_set(str(tmp_path / "a.csv"))


def test_a_hub_set_in_xnlis_layout_is_read_through_its_class_names(hub):
    names = ["entailment", "neutral", "contradiction"]
    rows = [{**vars(item), "label": names.index(item.label)} for item in THREE]
    rows = [{key: row[key] for key in ("premise", "hypothesis", "label")} for row in rows]
    train, file = datasets.Dataset.from_list(rows), io.BytesIO()
    train.cast_column("label", datasets.ClassLabel(names=names)).to_parquet(file)
    card = "---\nconfigs: [{config_name: ru, data_files: [{split: train, path: ru/train-*}]}]\n---"
    hub.add("org/nli", {"README.md": card.encode(), "ru/train-0.parquet": file.getvalue()})
    assert read_training_set("org/nli:ru").items == THREE
    for spec in ("org/nli:be", "org/missing"):
        with pytest.raises(UserError, match=f"Cannot load the training set {spec}"):
            read_training_set(spec)


def test_the_benchmark_on_the_hub_gives_its_validation_split(hub, dataset):
    files = {f"{split}.jsonl": json_lines(rows).encode() for split, rows in dataset.splits.items()}
    hub.add("org/cb", files)
    assert read_training_set("org/cb").items == items_of(dataset.splits["validation"])


@pytest.mark.parametrize("last_step", [2, 5, 7], ids=["first epoch", "its end", "second epoch"])
def test_interrupted_training_ends_with_the_same_weights(
    last_step, raw_encoder, tmp_path, monkeypatch
):
    sets = [TrainingSet("cues", [item for seed in range(10) for item in cued(seed)])]
    training = Training(batch_size=6, learning_rate=0.005)
    record, metrics = finetune(raw_encoder, sets, tmp_path / "whole", training)
    steps, step = [], trainer.ResumingTrainer.training_step

    def counted(self, *arguments):
        steps.append(self.state.global_step)
        if len(steps) == last_step + 1:
            raise KeyboardInterrupt
        return step(self, *arguments)

    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(trainer.ResumingTrainer, "training_step", counted)
    with pytest.raises(KeyboardInterrupt):
        finetune(raw_encoder, sets, tmp_path / "cut", training)
    [saves] = (tmp_path / "cut/unfinished-training").iterdir()
    (saves / "checkpoint-9").mkdir()  # A save that was cut short
    (saves / "checkpoint-9/trainer_state.json").write_text('{"global_st')
    again, later_metrics = finetune(raw_encoder, sets, tmp_path / "cut", training)
    assert steps == [*range(last_step + 1), *range(last_step, 10)]
    assert (again, later_metrics["loss"]) == (record, pytest.approx(metrics["loss"], abs=1e-4))
    whole, cut = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "cut"))
    assert all(whole[name].allclose(cut[name], atol=1e-6) for name in whole)
    assert not (tmp_path / "cut/unfinished-training").exists()
