"""A researcher's own tables and predictions, and several runs in one command."""

import json
import os
import random
from pathlib import Path

import pytest

import belcb
from belcb.base.errors import UserError
from belcb.data.items import LABELS
from belcb.data.names import BENCHMARKS
from belcb.evaluation.backends.local import scorer
from support import tiny_models
from support.publishing import belcb as command
from support.publishing import refusal


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, no_real_services):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BELCB_DATASET", "starter")


def table(name, header, rows):
    Path(name).write_text("\n".join("\t".join(map(str, row)) for row in [header, *rows]), "utf-8")
    return name


def pairs(labels, count=12):
    return [(f"Text {n // 2}.", f"Claim {n}.", labels[n % len(labels)]) for n in range(count)]


def says(labels):
    return lambda premise, hypothesis: labels[int(hypothesis[6:-1]) % len(labels)]


HEADER = ("premise", "hypothesis", "label")


def test_superglues_file_is_scored_under_its_own_ids():
    rows = [
        dict(zip((*HEADER, "idx"), (*pair, n), strict=True)) for n, pair in enumerate(pairs(LABELS))
    ]
    Path("val.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = belcb.evaluate(says(LABELS), "val.jsonl", out="out")
    assert result.metrics["accuracy"] == 1
    assert [prediction.id for prediction in result.predictions] == list(map(str, range(12)))
    assert len({row["article_id"] for row in result.items.test}) == 6
    assert [row["answer"] for row in result.items.test].count("A") in (3, 4, 5)
    assert command("report", "out", "--json").json["left_out"] == []


def test_xnlis_file_keeps_its_languages_apart_and_skips_unlabelled_rows(caplog):
    header = ("language", "gold_label", "sentence1", "sentence2", "promptID", "pairID", "label1")
    rows = [
        (language, label, f'"{language}, he said', f"Claim {n}.", 7, n, "neutral")
        for language in ("en", "ru")
        for n, label in enumerate([*LABELS, "-"])
    ]
    data = belcb.load_dataset(table("xnli.tsv", header, rows))
    assert [row["id"] for row in data.test] == ["0-en", "1-en", "2-en", "0-ru", "1-ru", "2-ru"]
    assert [row["label"] for row in data.test] == [*LABELS, *LABELS]
    assert "language" in [tag.name for tag in data.tags]
    assert "2 rows of xnli.tsv are marked as unlabelled" in caplog.text


@pytest.mark.parametrize("values", [(0, 1, 2), (1, 0), ("yes", "no"), ("1.0", "0.0")])
def test_labels_that_are_not_named_are_never_guessed(values):
    name = table("t.tsv", HEADER, pairs(values))
    with pytest.raises(UserError, match="never guessed") as raised:
        belcb.load_dataset(name)
    shown = str(raised.value).split("'")[-2]
    for label in LABELS:
        shown = shown.replace("LABEL", label, 1)
    assert len(belcb.load_dataset(shown).labels) == len(values)


def test_with_two_labels_both_other_answers_are_not_entailment():
    spec = table("t.tsv", HEADER, pairs((1, 0))) + ":0=not_entailment,1=entailment"
    for other in ("neutral", "contradiction", "not entailment"):
        result = belcb.evaluate(says(("entailment", other)), spec, out="out")
        assert (result.metrics["accuracy"], result.metrics["f1"]) == (1, 1)
    constant = belcb.evaluate(lambda *_: "neutral", spec, out="out", name="constant")
    assert (constant.metrics["accuracy"], constant.metrics["f1"]) == (0.5, pytest.approx(1 / 3))
    assert belcb.compare(result.path, constant.path).difference == 0.5


def test_not_entailment_is_no_answer_to_three_labels():
    with pytest.raises(UserError, match="has three labels"):
        belcb.evaluate(lambda *_: "not_entailment", "starter")


@pytest.mark.parametrize("labels", [LABELS, ("entailment", "not_entailment")])
def test_the_audit_finds_a_giveaway_in_a_table(labels):
    rng = random.Random(0)
    rows = [(f"Text {n}.", f"Claim {rng.random()}", labels[n % len(labels)]) for n in range(180)]
    assert command("audit", table("fair.tsv", HEADER, rows), "--json").json["passed"]
    rows = [(p, f"{h} surely" if label == labels[0] else h, label) for p, h, label in rows]
    found = command("audit", table("cued.tsv", HEADER, rows), "--json", code=1).json
    assert "giveaway_words" in [c["key"] for c in found["checks"] if c["passed"] is False]


def answers(column="label", name="p.tsv", change=lambda rows: rows):
    rows = [(row["id"], row[column]) for row in belcb.load_dataset("starter").test]
    return "predictions:" + table(name, ("id", "label"), change(rows[::-1]))


@pytest.mark.parametrize("column", ["label", "answer"])
def test_predictions_are_joined_by_id_and_marked_as_not_ours(column):
    model = answers(column, change=lambda rows: [(rows[0][0], ""), *rows[1:]])
    result = belcb.evaluate(model, "starter")
    assert (result.method, result.metrics["accuracy"]) == ("predictions", 149 / 150)
    assert "did not run" in result.run["note"]
    assert belcb.evaluate(model, "starter", limit=9).metrics["accuracy"] == 1


def test_missing_unknown_and_repeated_ids_are_named():
    ids = [row["id"] for row in belcb.load_dataset("starter").test]
    line = refusal("eval", answers(change=lambda rows: [*rows[1:], rows[-1], ("x9", "neutral")]))
    assert f"1 missing ({ids[-1]}); 1 unknown (x9); 1 repeated ({ids[0]})" in line


def beside_gold(name, heading, *, omit=0):
    """The dataset's rows with a constant answer added, which the first `omit` records lack."""
    rows = belcb.load_dataset("starter").test
    records = [
        {"id": row["id"], "label": row["label"]} | ({heading: "neutral"} if n >= omit else {})
        for n, row in enumerate(rows)
    ]
    if name.endswith(".tsv"):
        return "predictions:" + table(name, records[0], [record.values() for record in records])
    Path(name).write_text("\n".join(map(json.dumps, records)))
    return f"predictions:{name}"


@pytest.mark.parametrize("name", ["p.tsv", "p.jsonl"])
@pytest.mark.parametrize("heading", ["prediction", "Predicted label", "pred_label", "y_pred"])
def test_the_answers_are_scored_and_not_the_gold_labels_beside_them(name, heading):
    result = belcb.evaluate(beside_gold(name, heading), "starter")
    assert (result.metrics["accuracy"], result.run["warnings"]) == (pytest.approx(1 / 3), [])


def test_a_record_without_its_prediction_has_no_answer():
    result = belcb.evaluate(beside_gold("p.jsonl", "prediction", omit=4), "starter")
    assert [prediction.label for prediction in result.predictions[:5]] == [None] * 4 + ["neutral"]


@pytest.mark.parametrize("suffix", [".tsv", ".jsonl"])
def test_gold_labels_are_never_scored_in_place_of_the_answers(suffix):
    model = beside_gold(f"p{suffix}", "my_model")
    with pytest.raises(UserError, match=r"may be the gold label.*my_model"):
        belcb.evaluate(model, "starter")
    assert belcb.evaluate(f"{model}:prediction=my_model", "starter").metrics["accuracy"] < 0.5


def test_gold_labels_are_noticed_where_the_dataset_has_two():
    rows = [(n, *pair) for n, pair in enumerate(pairs(("entailment", "contradiction")))]
    name = table("t.tsv", ("id", *HEADER), rows)
    with pytest.raises(UserError, match="gold label"):
        belcb.evaluate(f"predictions:{name}", name)


def test_a_letter_may_have_a_full_stop_and_a_place_is_not_taken_for_a_label():
    model = answers("answer", change=lambda rows: [(id_, f"{letter}.") for id_, letter in rows])
    assert belcb.evaluate(model, "starter").metrics["accuracy"] == 1
    assert "among the row's options, write Latin A, B or C" in refusal(
        "eval", answers("answer_index")
    )


def test_ordinary_mistakes_are_named():
    model = answers()
    assert "Check --dataset" in refusal("eval", model, "--dataset", "commitment")
    assert "Write predictions:p.tsv" in refusal("eval", "p.tsv")
    Path("mine.toml").write_text('letters = "{{question}}"')
    assert "en.toml for the keys" in refusal("eval", model, "--prompt", "mine.toml")
    with pytest.raises(UserError, match="'1' has two meanings"):
        belcb.load_dataset(table("t.tsv", HEADER, pairs((0, 1))) + ":1=entailment,1=neutral")
    with pytest.raises(UserError, match="takes no examples"):
        belcb.evaluate(says(LABELS), "words", shots=3)
    with pytest.raises(UserError, match="not a DataFrame"):
        belcb.evaluate(says(LABELS), belcb.load_dataset("starter").to_pandas())
    with pytest.raises(UserError, match=BENCHMARKS[-1]):
        belcb.evaluate(says(LABELS), "all")


def test_the_trial_set_is_marked_in_the_result():
    result = command("eval", answers(), "--json").json
    assert result["dataset"]["trial"]
    assert "--dataset core" in command("eval", answers()).out


def test_several_runs_load_once_skip_what_is_done_and_go_on_past_a_failure(monkeypatch):
    first, second = (tiny_models.causal(Path(name)) for name in ("first", "second"))
    Path("empty").mkdir()
    loads, load = [], scorer.load_weights
    monkeypatch.setattr(scorer, "load_weights", lambda *a: loads.append(a[0].source) or load(*a))
    arguments = "--dataset", "starter", "--dataset", "commitment", "--limit", 3, "--json"

    done = command("eval", first, "empty", second, *arguments, code=1)
    assert [(r["model"], r["dataset"]["name"]) for r in done.json] == [
        (model, dataset) for model in (first, second) for dataset in ("starter", "commitment")
    ]
    assert (loads, "empty on starter" in done.err) == ([first, second], True)
    alone = belcb.evaluate(second, "commitment", limit=3)
    assert done.json[-1]["predictions"] == alone.model_dump(mode="json")["predictions"]

    loads.clear()
    assert command("eval", first, second, *arguments).json == done.json
    assert loads == []
    os.utime("second/config.json", (2**32, 2**32))
    command("eval", first, second, *arguments)
    command("eval", first, *arguments, "--prompt", "plain")
    command("eval", first, *arguments, "--rerun")
    assert loads == [first, first]


@pytest.mark.reference
def test_all_is_the_four_benchmarks(reference, monkeypatch):
    monkeypatch.setenv("BELCB_CORPUS", str(reference / "data/corpus"))
    model = tiny_models.causal(Path("tiny"), max_position_embeddings=4096)
    results = command("eval", model, "--dataset", "all", "--limit", 3, "--json").json
    assert tuple(result["dataset"]["name"] for result in results) == BENCHMARKS


@pytest.mark.reference
def test_xnli_and_bewsc_load_whole(reference):
    assert len(belcb.load_dataset(reference / "data/xnli-en.tsv").test) == 7500
    bewsc = belcb.load_dataset(f"{reference}/data/bewsc.tsv:0=not_entailment,1=entailment")
    assert (len(bewsc.test), bewsc.chance) == (100, 0.5)
