"""Review of rated items: people answer on the raters' scale."""

import openpyxl
import pytest

from belcb.base.errors import UserError
from belcb.building.review import form
from belcb.data.scale import signed
from belcb.recipes import RECIPES
from support import prose
from support.publishing import belcb
from support.reviewing import Desk, annotated, annotation, hand_in

CHOICES = ["+3", "+2", "+1", "0", "-1", "-2", "-3", "Незразумела"]


@pytest.fixture
def desk(tmp_path, gpt, claude):
    gpt.answer, claude.answer = prose.write, prose.rate
    desk = Desk(tmp_path, prose.write_config(tmp_path))
    desk.build()
    return desk


def rated(rows):
    return [row | {"Метка": signed(prose.rating_of(row["Гіпотэза"]))} for row in rows]


def test_ratings_count_as_their_labels_and_are_correlated_with_the_models(desk):
    rows = rated(desk.sheet())
    assert desk.take(rows).answers == 18
    found = desk.status(with_answers=True)
    assert found["agreement"]["value"] == found["agreement"]["rating_correlation"]["value"] == 1
    assert "Rank correlation with the models' mean rating: 1.00, on 18 items." in found["findings"]
    assert {answer["rating"] for answer in found["details"]} <= set(prose.RATINGS)

    weak = next(row for row in rows if row["Метка"] in ("+2", "+3"))
    desk.take([weak | {"Метка": "1"}])
    assert weak["id"] not in {row["id"] for row in desk.build().test}
    assert ": neutral +1" in belcb("review", "status", desk.workspace.root, "--answers").out

    belcb(
        "review",
        "fix",
        desk.workspace.root,
        weak["id"],
        "--hypothesis",
        weak["Гіпотэза"][:-1] + " ўлетку.",
    )
    desk.build()
    assert desk.status()["agreement"]["rating_correlation"]["n"] == 18


def test_an_item_with_no_label_is_not_offered_for_review(tmp_path, gpt, claude):
    gpt.answer = prose.write
    claude.answer = lambda prompt: prose.rate(prompt).replace('"+2"', '"Незразумела"')
    desk = Desk(tmp_path, prose.write_config(tmp_path))
    assert desk.build().provenance.funnel.dropped == {"ratings came to no label": 6}
    with pytest.raises(UserError, match="no disputed items"):
        desk.sheet(disputed=True)


def test_an_answer_off_the_scale_is_named_and_a_number_is_no_label_elsewhere(desk, tmp_path):
    first, second, third, *_ = desk.sheet()
    marks = [first | {"Метка": "4"}, second | {"Метка": "Энтэймент"}, third | {"Метка": "−2"}]
    outcome = desk.take(marks)
    assert (outcome.answers, len(outcome.unreadable)) == (1, 2)
    assert ", ".join(CHOICES) in outcome.unreadable[0]
    with pytest.raises(ValueError, match="Энтэймент"):
        form.ReturnedRow("row 2", "id", label="1").mark(RECIPES["triples"])


def test_every_kind_of_sheet_offers_the_scale(desk):
    desk.export("sheet.xlsx")
    rule = openpyxl.load_workbook(desk.folder / "sheet.xlsx").active.data_validations.dataValidation
    assert rule[0].formula1.strip('"').split(",") == CHOICES
    task = desk.tasks()[0]
    config = (desk.folder / "tasks.config.xml").read_text("utf-8")
    assert all(f'<Choice value="{choice}"' in config for choice in CHOICES)
    desk.take_json([annotated(task, annotation("-3"))])
    assert [answer["rating"] for answer in desk.status(with_answers=True)["details"]] == [-3]


def test_a_pages_text_holds_every_rating_with_and_without_a_complaint(desk):
    sheet = desk.page()
    desk.paste(hand_in(sheet, times=range(1, 17), rated=True, marks="12345678abcdefgh"))
    answers = {answer["id"]: answer for answer in desk.status(with_answers=True)["details"]}
    found = [(answers[e.id]["rating"], answers[e.id]["natural"]) for e in sheet.entries[:16]]
    ratings = [3, 2, 1, 0, -1, -2, -3, None]
    assert found == [(rating, natural) for natural in (None, False) for rating in ratings]
