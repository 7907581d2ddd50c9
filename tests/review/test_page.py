"""The review page as a file, and the import of the texts that it hands in."""

import io
import json
import random
import sys
import textwrap
from dataclasses import replace

import pytest

from belcb.base.errors import UserError
from belcb.base.paths import EDITIONS
from belcb.building.review import form, importing, page
from belcb.building.review.importing import import_files, withdraw
from belcb.building.review.records import Sheet, SheetItem
from belcb.data.items import LABELS, words
from belcb.recipes import RECIPES
from support.publishing import belcb
from support.reviewing import Desk, encoded, hand_in, page_data, write_csv


def counts(done):
    return done.new, done.changed, done.unchanged, done.unreadable


def test_the_page_is_the_same_file_whatever_the_labels_and_groups_are(desk):
    sheet = desk.page(sample=6)
    others = [
        replace(e, label=LABELS[0], group_id="g", article_id="a", source="s") for e in sheet.entries
    ]
    other = sheet.model_copy(
        update={"entries": others, "page": page.page_id(others, is_random=True)}
    )
    assert page.to_html(other, RECIPES["triples"]) == (desk.folder / "page.html").read_bytes()
    assert page_data(desk.folder / "page.html")["items"] == [
        {"premise": entry.premise, "hypothesis": entry.hypothesis} for entry in sheet.entries
    ]


def test_a_page_replaces_only_a_page(desk):
    assert desk.page(sample=6) != desk.page(sample=7)
    (desk.folder / "page.html").write_text("<p>Mine</p>")
    with pytest.raises(UserError, match="--force"):
        desk.page()


@pytest.mark.parametrize("name", RECIPES)
def test_each_recipe_has_three_practice_items_and_no_edition_gives_them_away(name):
    task = form.task(RECIPES[name])
    assert all(task.labels.values())
    right = [choice for item in task.practice for choice in item["right"]]
    assert sorted(right) == sorted(form.choices(RECIPES[name])[:-1])
    assert len({item["premise"] for item in task.practice}) == 3
    stored = "".join(path.read_text("utf-8") for path in EDITIONS.glob("*/candidates/*.jsonl"))
    for item in task.practice:
        assert item["explanation"]
        assert item["hypothesis"][1:-1] not in stored
        assert item["premise"][:30] not in stored


def test_the_practice_for_words_teaches_no_key():
    rows = (EDITIONS / "words/selection.jsonl").read_text("utf-8").splitlines()
    keys = {json.loads(row)["key"] for row in rows}
    practice = form.task(RECIPES["words"]).practice
    assert keys.isdisjoint(words(" ".join(item["explanation"] for item in practice)))


def test_a_task_in_free_text_is_shown_as_it_is():
    task = form.task(replace(RECIPES["triples"], review_task="Што кажа каляндар?\nПадумайце."))
    assert (task.paragraphs, task.practice) == (["Што кажа каляндар?", "Падумайце."], [])


@pytest.mark.parametrize("seed", range(20))
def test_a_text_survives_what_messengers_do_to_it(seed):
    rng = random.Random(seed)
    comment = "".join(rng.choices("Ў’«»\"'—*_`<>\\ BELCBEND😀", k=rng.randrange(1, 80)))
    record = {"format_version": 1, "page": "a" * 12, "reviewer": "b" * 8, "revision": 1}
    record |= {"part": 1, "parts": 1, "first": 0, "marks": "1790", "comments": {"1": comment}}
    text = encoded(json.dumps(record).encode())
    width, mark = rng.randrange(3, 90), rng.choice(["\n", "\r\n", "\n> ", "=\n", "\u200b", "\xa0"])
    text = mark.join(text[n : n + width] for n in range(0, len(text), width))
    text = (
        f"[12:01] Ганна: вось, fed 42 “{rng.choice([text, text.upper(), text.lower()])}” 🙂 Дзякуй"
    )
    data = text.encode(
        rng.choice(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1251"]), "ignore"
    )
    [(_, found)] = page.read_hand_ins(data, "chat")
    sheet = Sheet(entries=[SheetItem(name, "", "", LABELS[0], "", "", "") for name in "abcd"])
    marks = [answer.mark for _, answer in found.answers(sheet)]
    assert [(mark.label, mark.natural, mark.comment) for mark in marks] == [
        ("entailment", None, ""),
        ("contradiction", False, comment),
        ("unclear", False, ""),
        ("", None, ""),
    ]


def test_no_cut_or_changed_text_is_read_as_answers(desk):
    text = hand_in(desk.page(sample=6))
    rng = random.Random(0)
    for at in range(12, len(text) - 10):
        changed = rng.choice([digit for digit in "0123456789abcdef" if digit != text[at]])
        for damaged in (text[:at], text[at:], text[:at] + changed + text[at + 1 :]):
            [(_, found)] = page.read_hand_ins(damaged.encode(), "chat")
            assert found.startswith(("the text is cut", "the text is damaged"))


def test_each_bad_text_is_named_by_its_line_and_the_rest_are_recorded(desk):
    sheet = desk.page(sample=6)
    good = hand_in(sheet)
    lines = [
        good[:90],
        "Прабачце, вось цалкам:",
        good,
        good[90:],
        good.replace("7b", "7c"),
        hand_in(sheet, page="f" * 12),
        hand_in(sheet, first=1),
        hand_in(sheet, format_version=3),
        encoded(b"[" * 1000),
        encoded(b"[" * 100_000),
        hand_in(sheet, 2, code="0000000b"),
    ]
    done = desk.paste("\n".join(lines))
    assert [line.partition("chat.txt, ")[2] for line in done.unreadable] == [
        "line 1: the text is cut: its end is missing",
        "line 4: the text is cut: its beginning is missing",
        "line 5: the text is damaged: a part of it was lost or changed",
        "line 6: it answers a page that was not exported here",
        "line 7: it answers a page that was not exported here",
        "line 8: the text was not written by this version's page",
        "line 9: the text was not written by this version's page",
        "line 10: the text is damaged: it has more than 3,900 characters",
    ]
    assert (done.answers, done.codes) == (8, ["0000000a", "0000000b"])


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (0, 2, 1, 2)])
def test_a_persons_latest_answers_count_once_in_whatever_order_they_arrive(desk, order, together):
    sheet = desk.page(sample=9)
    texts = [hand_in(sheet, 3), hand_in(sheet, 6, wrong=[0]), hand_in(sheet, wrong=[8])]
    if together:
        assert counts(desk.paste("\n".join(texts[n] for n in order))) == (9, 0, 0, [])
    else:
        assert sum(desk.paste(texts[n]).new for n in order) == 9
    found = desk.status()
    assert (found["reviewers"], found["answers"], found["agreement"]["value"]) == (1, 9, 8 / 9)
    again = desk.paste(texts[1])
    assert (counts(again), len(again.replaced)) == ((0, 0, 5, []), 1)
    assert desk.status() == found


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("step", [1, -1])
def test_of_two_pages_the_later_answer_counts_and_is_the_only_one_listed(desk, step, together):
    long, short = desk.page(), desk.page(sample=1)
    [item] = short.entries
    earlier = hand_in(long, wrong=[long.entries.index(item)], times=range(100, 136))
    texts = [earlier, hand_in(short, times=[200])][::step]
    done = [desk.paste(text) for text in (["\n".join(texts)] if together else texts)]
    assert sum(len(one.replaced) + one.changed for one in done) == 1
    assert sum(one.unchanged for one in done) == 0
    listed = [a["label"] for a in desk.status(with_answers=True)["details"] if a["id"] == item.id]
    assert listed == [item.label]


def test_a_rival_answer_under_one_code_is_set_aside_and_never_as_before(desk):
    """Release 0.2's page counted its changes from 1 again after an erasure, under the old code."""
    sheet = desk.page(sample=3)
    desk.paste(hand_in(sheet))
    done = desk.paste(hand_in(sheet, wrong=[0, 1]))
    assert (counts(done), len(done.set_aside)) == ((0, 0, 1, []), 2)
    assert "Two people may have shared the page" in done.set_aside[0]
    done = desk.paste(hand_in(sheet, 2, wrong=[0, 1]))
    assert (counts(done), len(done.replaced)) == ((0, 0, 0, []), 2)


def test_two_answers_of_unknown_order_are_pointed_out(desk):
    long, short = desk.page(), desk.page(sample=1)
    desk.paste(hand_in(long))
    done = desk.paste(hand_in(short, wrong=[0]))
    assert (done.changed, "at unknown times: 1" in done.warnings[0]) == (1, True)


def test_joining_two_devices_reports_the_votes_that_it_changes(desk):
    sheet = desk.page(sample=3)
    phone = hand_in(sheet, times=[1, 2, 3])
    laptop = hand_in(sheet, code="0000000b", wrong=[0, 1], times=[4, 5, 6])
    desk.paste(phone + laptop)
    assert counts(desk.paste(phone, "ala")) == (0, 0, 3, [])
    assert counts(desk.paste(laptop, "ala")) == (0, 2, 1, [])
    withdraw(desk.workspace, "ala")
    assert "with --reviewer ala." in desk.paste(phone).warnings[0]


def test_a_page_handed_in_again_does_not_undo_a_sheet_that_corrected_it(desk):
    sheet = desk.page(sample=3)
    desk.paste(hand_in(sheet, 2, wrong=[0], times=[1, 2]), "ala")
    rows = [row for row in desk.sheet(sample=3) if row["id"] == sheet.entries[0].id]
    assert "at unknown times: 1" in desk.answer(rows, "ala").warnings[0]
    done = desk.paste(hand_in(sheet, wrong=[0], times=[1, 2, 3]))
    assert (counts(done), len(done.replaced)) == ((1, 0, 1, []), 1)
    assert desk.status()["agreement"]["value"] == 1


def test_a_sheet_between_two_devices_does_not_let_the_earlier_device_win(desk):
    sheet = desk.page(sample=1)
    desk.paste(hand_in(sheet, times=[9]), "ala")
    desk.answer(desk.sheet(sample=1), "ala")
    done = desk.paste(hand_in(sheet, code="0000000b", wrong=[0], times=[1]), "ala")
    assert (len(done.replaced), desk.status()["agreement"]["value"]) == (1, 1)


def test_a_name_that_went_only_to_the_sheet_is_pointed_out(desk):
    (text := desk.folder / "a.txt").write_text(hand_in(desk.page(sample=3)))
    sheet = write_csv(desk.folder / "a.csv", desk.fill(desk.sheet(sample=3)))
    assert (
        "Only the sheet is under 'ala'"
        in import_files(desk.workspace, [sheet, text], "ala").warnings[0]
    )


def test_a_text_with_too_few_times_is_not_read(desk):
    done = desk.paste(hand_in(desk.page(sample=3), times=[1, 2]))
    assert (done.answers, len(done.unreadable)) == (0, 1)


def test_one_code_is_one_reviewer_on_every_page(desk):
    desk.paste(hand_in(desk.page(sample=9)) + hand_in(desk.page()))
    assert (desk.status()["reviewers"], desk.status()["answers"]) == (1, 36)


def test_a_name_joins_a_persons_page_and_sheet_whenever_it_is_given(desk):
    sheet = desk.page(sample=9)
    desk.paste(hand_in(sheet, 3))
    desk.answer(desk.sheet(sample=9), "Ганна")
    assert desk.status()["reviewers"] == 2
    desk.paste(hand_in(sheet, 3), "ганна")
    desk.paste(hand_in(sheet))
    assert (desk.status()["reviewers"], desk.status()["answers"]) == (1, 9)
    withdraw(desk.workspace, "Ганна")
    assert desk.status()["answers"] == 0


def test_one_name_does_not_merge_several_people(desk):
    sheet = desk.page(sample=3)
    done = desk.paste(hand_in(sheet) + hand_in(sheet, code="0000000b"), "team")
    assert ("several people" in done.warnings[0], desk.status()["reviewers"]) == (True, 2)
    sheets = [write_csv(desk.folder / f"{n}.csv", desk.fill(desk.sheet())) for n in (1, 2)]
    with pytest.raises(UserError, match="each sheet alone"):
        import_files(desk.workspace, sheets, "team")
    with pytest.raises(UserError, match="Add --reviewer"):
        import_files(desk.workspace, sheets)


def test_a_part_counts_alone_and_the_missing_one_is_asked_for(desk):
    sheet = desk.page(sample=6)
    second = hand_in(sheet, revision=6, part=2, parts=2, first=4, marks="44")
    done = desk.paste(second)
    assert (done.new, "only number 2" in done.warnings[0]) == (2, True)
    done = desk.paste(hand_in(sheet, 4, revision=6, parts=2) + second)
    assert (done.new, done.warnings, desk.status()["agreement"]["value"]) == (4, [], 4 / 6)


def test_a_careless_reviewer_shows_in_the_status_and_stays_out_once_withdrawn(desk):
    sheet = desk.page(sample=10)
    careless = hand_in(sheet, code="0000000c", wrong=range(6))
    chat = "\n".join([hand_in(sheet), hand_in(sheet, code="0000000b"), careless])
    desk.paste(chat)
    desk.answer(desk.sheet(disputed=True), "hanna")
    rows = [row.split() for row in belcb("review", "status", desk.workspace.root).out.splitlines()]
    assert ["0000000a", "100%", "of", "10", "-", "70%", "of", "10"] in rows
    assert ["0000000c", "40%", "of", "10", "-", "40%", "of", "10"] in rows
    [code] = [row[0] for row in rows if row[1:] == ["-", "100%", "of", "2", "-"]]

    assert [withdraw(desk.workspace, who) for who in ("0000000C", code)] == [10, 2]
    assert "0000000c was withdrawn" in desk.paste(chat).warnings[0]
    assert desk.build().provenance.review["agreement"]["value"] == 1
    assert "withdrawn, and count nowhere: 2." in desk.card
    assert desk.paste(careless, "0000000c").new == 10
    assert desk.status()["agreement"]["value"] == pytest.approx(0.8)


def test_files_and_standard_input_are_imported_together(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    monkeypatch.setattr(importing, "MAX_FILE_BYTES", 50_000)
    sheet = desk.page(sample=6)
    (desk.folder / "a.txt").write_text(hand_in(sheet))
    (desk.folder / "chat.json").write_text(json.dumps([{"text": hand_in(sheet, code="0000000b")}]))
    (desk.folder / "big.txt").write_text(" " * 50_001)
    pasted = textwrap.fill(hand_in(sheet, code="0000000c"), 30)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(pasted.encode())))
    files = "a.txt", "page.html", "chat.json", "-", "gone.txt", "big.txt"
    done = belcb("review", "import", "out", *files, "--json", code=1).json
    assert (done["new"], len(done["codes"])) == (18, 3)
    causes = "page.html: it holds no answers", "gone.txt: No such", "big.txt: it is over the limit"
    assert [line[: len(c)] for line, c in zip(done["unreadable"], causes, strict=True)] == [*causes]


def test_answers_to_another_workspaces_page_are_not_recorded(desk):
    other = Desk(desk.folder / "other").with_edition(seed=1)
    desk.page()
    assert "not exported here" in desk.paste(hand_in(other.page())).unreadable[0]
    assert desk.paste(hand_in(desk.page()), dry_run=True).new == 36
    assert desk.status()["imports"] == 0
