"""The dataset folder and its rows."""

import re
from collections import Counter
from pathlib import Path

import datasets
import pytest

from belcb import load_dataset
from belcb.base.errors import UserError
from belcb.data.items import BELARUSIAN, LABELS, LETTERS, Group, Label
from belcb.data.rows import to_rows
from belcb.publishing import folder
from belcb.publishing.folder import write_dataset
from support.data import synthetic_groups
from support.publishing import named


def test_datasets_reads_oz_evals_columns_first_and_with_its_types(first):
    loaded = datasets.load_dataset("first")
    assert {split: rows.to_list() for split, rows in loaded.items()} == first.splits
    number, text = datasets.Value("int64"), datasets.Value("string")
    assert list(loaded["test"].features.items())[:5] == [
        ("index", number),
        ("questions", text),
        ("options", datasets.List(text)),
        ("answer", text),
        ("answer_index", number),
    ]


def test_a_rebuild_leaves_nothing_of_the_old_folder(first):
    smaller = named("first", groups=2)
    del smaller.splits["validation"]
    write_dataset(smaller, Path("first"))
    assert [path.name for path in Path("first/data").iterdir()] == ["test-00000-of-00001.parquet"]
    assert datasets.load_dataset("first").num_rows == {"test": 6}
    assert not list(Path().glob(".first*"))


def test_replacing_a_dataset_says_so_and_keeps_it_and_the_users_own_files(first, caplog):
    mine = [Path("first", name) for name in ("notes.txt", "data/mine.csv", "test.jsonl", ".git/x")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("Mine.")
    write_dataset(first, Path("first"))
    assert not caplog.messages
    write_dataset(other := named("other", seed=1), Path("first"))
    [said] = caplog.messages
    assert said.startswith("other replaces first (30 test items)")
    assert load_dataset(re.search(r"--dataset (\S+),", said)[1]).splits == first.splits
    assert load_dataset("first").splits == other.splits
    assert [path.read_text() for path in mine] == ["Mine."] * 4


def test_a_dataset_that_does_not_load_is_kept_too(first):
    Path("first/provenance.json").write_text("{")
    write_dataset(first, Path("first"))
    assert Path("first-damaged/provenance.json").read_text() == "{"


def test_a_kill_between_the_two_renames_loses_no_file(first):
    Path("first/notes.txt").write_text("Mine.")
    Path("first").rename(".first.old")
    write_dataset(first, Path("first"))
    assert Path("first/notes.txt").read_text() == "Mine."


def test_a_write_that_fails_keeps_the_old_folder_and_the_next_one_works(first, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patched:
        patched.setattr(folder, "write_text", fail)
        with pytest.raises(OSError, match="No space"):
            write_dataset(named("first", seed=1), Path("first"))
    assert load_dataset("first").splits == first.splits
    write_dataset(later := named("first", seed=2), Path("first"))
    assert load_dataset("first").splits == later.splits


def test_a_folder_of_other_files_is_not_replaced():
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("Keep me.")
    with pytest.raises(UserError, match="did not write"):
        write_dataset(named("first"), Path("mine"))
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]


def test_an_added_column_may_be_nested_but_not_of_mixed_types(first):
    first.test[0]["note"] = {"a": 1}
    write_dataset(first, Path("first"))
    assert datasets.load_dataset("first")["test"][0]["note"] == {"a": 1}
    first.test[1]["note"] = "a"
    with pytest.raises(UserError, match="'note' mixes types"):
        write_dataset(first, Path("first"))


@pytest.mark.parametrize("count", [1, 7, 12, 50])
def test_triples_share_an_order_and_no_letter_beats_a_third(count):
    rows = to_rows(synthetic_groups(count))
    assert [row["index"] for row in rows] == list(range(3 * count))
    for row in rows:
        assert row["options"][row["answer_index"]] == BELARUSIAN[Label(row["label"])]
        assert row["answer"] == LETTERS[row["answer_index"]]
        head = rows[row["index"] // 3 * 3]
        assert (row["group_id"], row["options"]) == (head["group_id"], head["options"])
    assert Counter(row["answer"] for row in rows) == dict.fromkeys(LETTERS, count)
    orders = Counter(tuple(row["options"]) for row in rows[::3])
    assert len(orders) == min(count, 6)
    assert max(orders.values()) - min(orders.values()) <= 1


@pytest.mark.parametrize("per_label", [1, 4, 5, 250])
def test_single_items_get_their_letters_evenly_too(per_label):
    groups = [
        Group((group.items[number % len(LABELS)],), group.origin, group.writer)
        for number, group in enumerate(synthetic_groups(3 * per_label))
    ]
    assert Counter(row["answer"] for row in to_rows(groups)) == dict.fromkeys(LETTERS, per_label)
