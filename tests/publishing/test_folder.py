"""The dataset folder and its rows."""

from collections import Counter
from pathlib import Path

import datasets
import pytest

from belcb.errors import UserError
from belcb.items import BELARUSIAN, LABELS, LETTERS, Group, Label
from belcb.loading import load_dataset
from belcb.publishing import folder
from belcb.publishing.folder import write_dataset
from belcb.publishing.rows import to_rows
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


@pytest.mark.parametrize(("values", "cause"), [((1, "a"), "mixes types"), (({"a": 1},), "nested")])
def test_an_added_column_that_cannot_be_published_is_named(first, values, cause):
    for row, value in zip(first.test, values, strict=False):
        row["note"] = value
    with pytest.raises(UserError, match=f"'note'.*{cause}"):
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
