import random
from dataclasses import replace

import openpyxl
import pytest

from belcb.base.errors import UserError
from belcb.building.review.form import ReturnedRow
from belcb.building.review.importing import import_files, withdraw
from belcb.building.review.records import Mark, sheet_items
from belcb.recipes import RECIPES
from support.data import synthetic_groups
from support.reviewing import Desk, ids, write_csv


def labels(desk):
    return {a["id"]: a["label"] for a in desk.status(with_answers=True)["details"]}


def counts(done):
    return done.new, done.changed, done.unchanged, done.withdrawn


@pytest.mark.parametrize(
    ("encoding", "separator"),
    [("utf-8", ","), ("utf-8-sig", ";"), ("cp1251", ";"), ("utf-16", "\t")],
)
def test_a_sheet_is_read_as_people_return_it(desk, encoding, separator):
    rows = desk.sheet()
    rows = desk.fill(rows, blank=ids(rows[18:]))
    expected = {row["id"]: desk.items[row["id"]].label for row in rows[:18]}
    for row in rows[:6]:
        row["Метка"] = f" {expected[row['id']].title()}."
    for row in rows[6:]:
        row["Метка"] = row["Метка"].upper()
    random.Random(0).shuffle(rows)
    rows = [
        {"№": n, **dict(reversed(row.items())), "Мае нататкі": "?"} for n, row in enumerate(rows)
    ]
    path = write_csv(desk.folder / "back.csv", rows, encoding, delimiter=separator)
    done = import_files(desk.workspace, [path], "a")
    assert (done.answers, done.blank, done.set_aside, done.unreadable) == (18, 18, [], [])
    assert labels(desk) == expected


def test_a_workbook_with_a_title_and_empty_rows_is_read(desk):
    desk.export("sheet.xlsx", sample=6)
    path = desk.folder / "sheet.xlsx"
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=2):
        row[3].value, row[4].value = desk.word(row[0].value), True
    book.active.insert_rows(4)
    book.active.insert_rows(1, 2)
    book.active["A1"], book.active["D10"] = "Мая праверка", "мабыць"
    book.save(path)
    done = import_files(desk.workspace, [path], "a")
    assert done.answers == 5
    assert [line.partition(": ")[0] for line in done.unreadable] == [f"{path}, row 10"]


@pytest.mark.parametrize("heading", ["Натуральна (Так/Не)", "НАТУРАЛЬНА ці не?", "natural, y/n"])
def test_a_heading_that_was_added_to_still_names_its_column(desk, heading):
    rows = desk.sheet(sample=6)
    rows = desk.fill(rows, unnatural=ids(rows[:2]))
    done = desk.take([{k.replace("Натуральна", heading): v for k, v in r.items()} for r in rows])
    assert (done.warnings, desk.status()["groups_rejected"]) == ([], 2)


def test_a_filled_column_that_is_not_read_is_named(desk):
    rows = desk.sheet(sample=6)
    rows = [row | {"Пусты": ""} for row in desk.fill(rows, unnatural=ids(rows[:1]))]
    done = desk.take([{k.replace("Натуральна", "Гучыць?"): v for k, v in r.items()} for r in rows])
    [warning] = done.warnings
    assert warning.startswith("Filled columns that were not read: 'Гучыць?'.")


def test_an_id_and_a_label_are_a_full_answer(desk):
    rows = [{"ID": item, "Label": desk.word(item)} for item in ids(desk.sheet())]
    assert desk.take(rows).answers == 36
    assert {row["review"] for row in desk.build().test} == {"confirmed"}


@pytest.mark.parametrize(
    ("label", "natural", "mark"),
    [
        ("«супярэчнасць»", "", Mark("contradiction")),
        ("Hейтpальна", "ТАК", Mark("neutral", True)),  # with a Latin H and p
        ("ENTAILMENT", "no", Mark("entailment", False)),
        ("Незразумела", "", Mark("unclear")),
        ("", "не.", Mark("", False)),
    ],
)
def test_the_words_of_an_answer(label, natural, mark):
    assert ReturnedRow("", "", label=label, natural=natural).mark(RECIPES["triples"]) == mark


def test_what_cannot_be_read_is_named_by_row_and_the_rest_is_kept(desk):
    rows = desk.fill(desk.sheet(sample=9))
    rows[0]["Метка"] = "не энтэймент"
    rows[2]["Натуральна"] = "амаль"
    rows[3]["id"] = "i000"
    rows[4]["id"] = ""
    rows += [rows[5] | {"Метка": "Незразумела"}, rows[6]]
    done = desk.take(rows)
    path = desk.folder / "returned.csv"
    assert sorted(line.replace(f"{path}, ", "") for line in done.unreadable) == [
        "row 2: 'не энтэймент' is not one of Энтэймент, Супярэчнасць, Нейтральна, Незразумела",
        "row 4: 'амаль' under Натуральна is not Так or Не",
        "row 5: 'i000' is no item's id",
        "row 6: the id is missing",
        "row 7 and row 11: one item has different answers",
    ]
    assert labels(desk).keys() == {rows[n]["id"] for n in (1, 6, 7, 8)}


def test_importing_twice_counts_once_however_the_name_is_typed(desk):
    rows = desk.sheet()
    assert counts(desk.answer(rows, "Ганна К")) == (36, 0, 0, 0)
    first = desk.status()
    assert counts(desk.answer(rows[::-1], " ганна  к ")) == (0, 0, 36, 0)
    assert desk.status() == first
    assert (first["reviewers"], first["answers"]) == (1, 36)


def test_a_corrected_sheet_replaces_its_own_answers_and_no_others(desk):
    first = desk.sheet(sample=12)
    desk.answer(first, wrong=ids(first[:2]))
    desk.answer(first, "b", wrong=ids(first[:1]))
    desk.answer(desk.sheet(unreviewed=True))
    desk.answer(desk.sheet(disputed=True))
    corrected = desk.fill(first, blank=ids(first[-1:]))
    assert counts(desk.take(corrected, dry_run=True)) == (0, 2, 9, 0)
    done = desk.take(corrected, add=False)
    assert counts(done) == (0, 2, 9, 1)
    assert "no longer count" in done.warnings[0]
    details = desk.status(with_answers=True)["details"]
    assert sum(a["reviewer"] == "a" for a in details) == 11 + 24 + 2
    objections = [(a["reviewer"], a["id"]) for a in details if a["label"] != a["item_label"]]
    assert objections == [("b", first[0]["id"])]


def test_blank_rows_of_a_later_sheet_take_nothing_from_an_earlier_one(desk):
    sample, full = desk.sheet(sample=12), desk.sheet()
    desk.answer(sample)
    assert counts(desk.answer(full, blank=ids(sample))) == (24, 0, 0, 0)
    later = desk.sheet(sample=6, seed=2)
    assert desk.answer(later, blank=ids(later[1:])).withdrawn == 0
    assert desk.status()["answers"] == 36


def test_a_file_of_corrected_rows_alone_corrects_the_sheet_they_came_from(desk):
    rows = desk.sheet()
    desk.answer(rows[:1], "b")
    smaller = desk.sheet(unreviewed=True)
    withdraw(desk.workspace, "b")
    desk.answer(rows, wrong=ids(smaller[:1]))
    assert counts(desk.answer(smaller[:1])) == (0, 1, 0, 0)
    agreement = desk.status()["agreement"]
    assert (agreement["value"], agreement["n"]) == (1, 36)


def test_with_add_a_second_copy_completes_the_first(desk):
    rows = desk.sheet()
    desk.answer(rows, blank=ids(rows[10:]))
    assert counts(desk.take(desk.fill(rows, blank=ids(rows[:10])), add=True)) == (26, 0, 0, 0)
    assert desk.status()["answers"] == 36


@pytest.mark.parametrize("import_first", [True, False])
def test_an_answer_to_an_item_that_has_since_changed_is_set_aside(desk, import_first):
    rows = desk.fill(desk.sheet())
    changed = rows[0]["id"]
    if import_first:
        desk.take(rows)
    desk.rewrite(changed)
    [line] = desk.take(rows).set_aside
    assert line.endswith("row 2: the item has changed or gone since the export")
    found = desk.status()
    assert (found["answers"], found["set_aside"]) == (35, 1)


def test_labels_beside_the_wrong_text_are_set_aside(desk):
    rows = desk.fill(desk.sheet(sample=6))
    rows[0]["id"], rows[1]["id"] = rows[1]["id"], rows[0]["id"]
    rows[2]["Гіпотэза"] = rows[2]["Гіпотэза"].replace("прачытала", "не прачытала")
    rows[3]["Тэкст"] = rows[3]["Тэкст"].replace(". ", ".\r\n").replace(" ", "\u00a0")
    done = desk.take(rows)
    assert (done.answers, len(done.set_aside)) == (3, 3)
    assert desk.status()["agreement"]["n"] == 3


def test_letters_lost_to_windows_1251_are_no_change_of_text():
    entry, *_ = sheet_items(synthetic_groups(1)).values()
    entry = replace(entry, premise="Lubartów мае 158 км² (не больш).")
    assert ReturnedRow("", "", premise="Lubart?w мае 158 км2 (не больш).").shows(entry)
    assert not ReturnedRow("", "", premise="Lubart?w мае 159 км? (не больш).").shows(entry)


def test_a_dry_run_records_nothing(desk):
    assert desk.take(desk.fill(desk.sheet()), dry_run=True).answers == 36
    assert desk.status()["answers"] == 0


def test_one_file_under_two_names_draws_a_warning_and_can_be_withdrawn(desk):
    rows = desk.sheet()
    desk.answer(rows, "Hanna")
    assert "another name" in desk.answer(rows, "Hana").warnings[0]
    assert withdraw(desk.workspace, "hana") == 36
    assert (desk.status()["reviewers"], desk.status()["answers"]) == (1, 36)
    with pytest.raises(UserError, match="No answers stand under 'hana'"):
        withdraw(desk.workspace, "Hana")


def test_a_file_that_is_no_review_of_this_build_is_refused(desk):
    other = Desk(desk.folder / "other").with_edition(seed=1)
    rows = desk.sheet()
    for returned, cause in [
        (rows, "holds no answers"),
        (other.fill(other.sheet()), "another project's export"),
        ([{"id": rows[0]["id"], "Адказ": "так"}], "no column `Метка`"),
        ([{"id": rows[0]["id"], "label": "neutral", "annotation_id": 1}], "Export as JSON"),
    ]:
        with pytest.raises(UserError, match=cause):
            desk.take(returned)
    with pytest.raises(UserError, match="name is empty"):
        desk.answer(rows, " ")
    with pytest.raises(UserError, match="its own labels"):
        import_files(desk.workspace, [next(desk.workspace.dataset.glob("data/test*"))], "a")
    assert desk.status()["imports"] == 0
