"""Tables as researchers keep them: with splits, other headings, short labels and old encodings."""

import json
from pathlib import Path

import openpyxl
import pandas
import pytest

import belcb
from belcb.base.errors import UserError
from belcb.building.audit import audit
from belcb.data.items import LABELS
from belcb.evaluation.finetuning.training_sets import read_training_set
from support.publishing import belcb as command
from support.publishing import refusal
from support.reviewing import write_csv


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, no_real_services):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BELCB_DATASET", "starter")


def pairs(word, count=6, labels=LABELS):
    return [
        {"premise": f"{word} {n}.", "hypothesis": f"Claim {n}.", "label": labels[n % len(labels)]}
        for n in range(count)
    ]


SPLITS = {"train": pairs("Train", 9), "dev": pairs("Dev", 3), "test": pairs("Test")}


def under_keys(splits):
    Path("all.json").write_text(json.dumps(splits))
    return "all.json"


def under_nested_keys(splits):
    return under_keys({"version": 2, "data": splits})


def in_a_column(splits, heading="Split"):
    rows = [row | {heading: name.upper()} for name, rows in splits.items() for row in rows]
    return str(write_csv(Path("all.csv"), rows))


def in_sicks_column(splits):
    return in_a_column(splits, "SemEval_set")


def under_qualified_keys(splits):
    return under_keys({f"cb_{name}": rows for name, rows in splits.items()})


def in_a_nested_field(splits):
    rows = [row | {"meta": {"split": name}} for name, rows in splits.items() for row in rows]
    Path("all.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "all.jsonl"


def beside_an_odd_value(splits):
    return in_a_column(splits | {"unused": pairs("Unused", 1)})


def in_parquet(splits):
    pandas.read_csv(in_a_column(splits)).to_parquet("all.parquet")
    return "all.parquet"


def in_sheets(splits):
    book = openpyxl.Workbook()
    for name, rows in splits.items():
        sheet = book.create_sheet(name.title())
        for cells in (rows[0], *(row.values() for row in rows)):
            sheet.append(list(map(str, cells)))
    book.save("all.xlsx")
    return "all.xlsx"


@pytest.mark.parametrize(
    "write",
    [
        *(under_keys, under_nested_keys, under_qualified_keys, in_a_nested_field),
        *(in_a_column, in_sicks_column, beside_an_odd_value, in_parquet, in_sheets),
    ],
)
def test_of_several_splits_the_test_split_is_scored_and_it_says_so(write, caplog):
    def words(spec):
        return [row["premise"].split()[0] for row in belcb.load_dataset(spec).test]

    name = write(SPLITS)
    assert words(name) == ["Test"] * 6
    assert "Using the test split" in caplog.text
    assert words(f"{name}:split=dev") == ["Dev"] * 3
    assert len(read_training_set(name).items) == 9
    with pytest.raises(UserError, match="has no test split"):
        belcb.load_dataset(write({"train": SPLITS["train"], "dev": SPLITS["dev"]}))


@pytest.mark.parametrize("meanings", ["", ":E=entailment,N=neutral", ":C=contradiction"])
def test_initials_of_labels_score_in_full_or_not_at_all(meanings):
    rows = belcb.load_dataset("starter").test
    write_csv(Path("p.csv"), [{"id": r["id"], "prediction": r["label"][0].upper()} for r in rows])
    line = refusal("eval", f"predictions:p.csv{meanings}")
    assert "C=LABEL,E=LABEL,N=LABEL" in line
    whole = "predictions:p.csv:E=entailment,N=neutral,C=contradiction"
    assert command("eval", whole, "--json").json["metrics"]["accuracy"] == 1


def test_answers_under_predictions_are_scored_and_a_blank_one_is_no_answer():
    rows = [
        {"id": row["id"], "label": row["label"], "predictions": "neutral" * bool(row["index"])}
        for row in belcb.load_dataset("starter").test
    ]
    result = belcb.evaluate(f"predictions:{write_csv(Path('p.csv'), rows)}")
    assert [p.label for p in result.predictions] == [None, *["neutral"] * 149]


def test_a_perfect_model_has_an_f1_of_one_where_a_label_is_missing():
    rows = pairs("Text", labels=("neutral", "contradiction"))
    gold = {row["hypothesis"]: row["label"] for row in rows}
    result = belcb.evaluate(lambda _, claim: gold[claim], write_csv(Path("two.csv"), rows))
    assert [result.metrics[name] for name in ("accuracy", "precision", "recall", "f1")] == [1] * 4


def test_negation_is_counted_only_in_the_language_that_its_words_are_in():
    def counts_negation(spec):
        return "negation" in {c["key"] for c in audit(belcb.load_dataset(spec)).to_json()["checks"]}

    english = [row | {"hypothesis": f"It is not {n}."} for n, row in enumerate(pairs("Text", 30))]
    assert counts_negation("starter")
    assert not counts_negation(write_csv(Path("english.csv"), english))
    assert not counts_negation("words:en")


def test_other_headings_are_read_once_they_are_named():
    headings = "pair_ID", "sentence_A", "sentence_B", "relatedness_score", "entailment_judgment"
    cells = [(n, f"A {n}.", f"B {n}.", 4.5, LABELS[n % 3].upper()) for n in range(6)]
    Path("SICK.txt").write_text("\n".join("\t".join(map(str, row)) for row in (headings, *cells)))
    assert "SICK.txt:premise=A,hypothesis=B,label=C" in refusal("audit", "SICK.txt")
    named = "SICK.txt:premise=sentence_A,hypothesis=sentence_B,label=entailment_judgment"
    rows = belcb.load_dataset(named).test
    assert [(r["id"], r["premise"], r["label"]) for r in rows[:2]] == [
        ("0", "A 0.", LABELS[0]),
        ("1", "A 1.", LABELS[1]),
    ]


@pytest.mark.parametrize("word", ["café", "déjà vu", "Größe", "“quoted” €5"])
def test_a_table_in_windows_1252_is_refused_and_never_read_as_cyrillic(word):
    write_csv(Path("excel.csv"), pairs(word), encoding="cp1252")
    assert "save the file as UTF-8" in refusal("audit", "excel.csv")


def test_a_table_with_too_many_columns_is_refused():
    Path("wide.csv").write_text(",".join(f"column {n}" for n in range(200_000)) + "\n1\n")
    assert "20,000 columns" in refusal("audit", "wide.csv")


def test_a_flag_column_marks_the_test_rows():
    rows = [row | {"is_test": int(n < 3)} for n, row in enumerate(pairs("Text", 12))]
    assert len(belcb.load_dataset(write_csv(Path("all.csv"), rows)).test) == 3


def test_a_split_is_taken_by_its_very_name_and_a_lone_train_split_is_not_scored():
    sizes = {"train": 12, "test_matched": 3, "test_mismatched": 6, "holdout": 4}
    name = in_a_column({split: pairs(split, size) for split, size in sizes.items()})
    assert {s: len(belcb.load_dataset(f"{name}:split={s}").test) for s in sizes} == sizes
    assert "it has: train" in refusal("audit", under_keys({"train": SPLITS["train"]}))


def test_one_cell_that_says_test_is_no_split():
    rows = [row | {"note": "test" * (n == 2)} for n, row in enumerate(pairs("Text"))]
    assert len(belcb.load_dataset(write_csv(Path("all.csv"), rows)).test) == 6


def test_a_named_column_that_is_absent_is_never_replaced_by_the_usual_one():
    rows = [row | {"id": n, "prediction": "neutral"} for n, row in enumerate(pairs("Text"))]
    write_csv(Path("t.csv"), rows)
    assert "no column" in refusal("audit", "t.csv:label=label_fixd")
    assert "no column" in refusal("eval", "predictions:t.csv:prediction=gpt4", "--dataset", "t.csv")


@pytest.mark.parametrize(
    ("gold", "meanings"),
    [
        (lambda row: row["answer"], ""),
        (
            lambda row: LABELS.index(row["label"]),
            ":" + ",".join(map("{}={}".format, "012", LABELS)),
        ),
        (lambda row: row["label"] if row["index"] else "neutral", ""),
    ],
)
def test_gold_labels_in_any_form_are_not_scored_beside_unnamed_answers(gold, meanings):
    rows = belcb.load_dataset("starter").test
    write_csv(Path("p.csv"), [{"id": r["id"], "label": gold(r), "output": "Maybe"} for r in rows])
    assert "may be the gold label" in refusal("eval", f"predictions:p.csv{meanings}")


def test_a_lone_c_among_names_is_not_taken_for_an_option():
    rows = belcb.load_dataset("starter").test
    said = [{"id": r["id"], "prediction": r["label"].replace("contradiction", "C")} for r in rows]
    assert "C=LABEL" in refusal("eval", f"predictions:{write_csv(Path('p.csv'), said)}")


@pytest.mark.parametrize(
    ("text", "encoding"), [("Кот спит на диване", "koi8-r"), ("Një çështje", "cp1252")]
)
def test_other_old_encodings_are_refused(text, encoding):
    write_csv(Path("old.csv"), pairs(text), encoding=encoding)
    assert "save the file as UTF-8" in refusal("audit", "old.csv")
