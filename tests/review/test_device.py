"""People who share a device, and pages and tabs that share its storage, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from belcb.data.items import LABELS
from support.volunteers import (
    FROZEN,
    answer,
    button,
    finish,
    heading,
    practise,
    reload,
    storage,
    tap,
)

pytestmark = pytest.mark.programs


def scores(desk):
    return sorted((r["random"]["n"], r["random"]["value"]) for r in desk.status()["by_reviewer"])


def erase(page):
    tap(page, "Сцерці адказы з прылады", "Сцерці мае адказы")


def test_a_second_person_sees_nothing_of_the_first_and_is_a_second_reviewer(desk, phone):
    items, page = desk.page(sample=4).entries, phone()
    practise(page)
    page.get_by_label("Каментар").fill("Мой каментар")
    answer(page, desk, items[:3])
    page.reload()
    expect(heading(page)).to_have_text("Хто цяпер адказвае?")
    tap(page, "Я іншы чалавек")
    practise(page)
    expect(page.get_by_role("button", pressed=True)).to_have_count(0)
    expect(page.get_by_label("Каментар")).to_have_value("")
    answer(page, desk, items[:2], wrong=items)
    second = finish(page)

    page.reload()
    page.get_by_role("button", name="Адказаў на гэтай старонцы: 3").tap()
    answer(page, desk, items[3:])
    assert desk.paste(finish(page) + second).new == 6
    assert scores(desk) == [(2, 0), (4, 1)]


def test_after_handing_over_back_does_not_lead_to_the_first_persons_answers(desk, phone):
    items, page = desk.page(sample=2).entries, phone()
    practise(page)
    answer(page, desk, items)
    code = page.text_content("#code")
    tap(page, "Перадаць прыладу іншаму чалавеку")
    page.go_back()
    expect(heading(page)).to_have_accessible_name("Заданне 1 з 2")
    expect(page.get_by_role("button", pressed=True)).to_have_count(0)
    assert code not in page.content()
    assert code in str(storage(page))


def test_a_page_that_was_long_out_of_sight_asks_who_has_it(desk, phone):
    items, page = desk.page(sample=2).entries, phone()
    page.clock.install()
    practise(page)
    answer(page, desk, items[:1])
    hide = """(value) => {
      Object.defineProperty(document, "hidden", { value, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));
    }"""
    for away, title in (("01:00", "Заданне 2 з 2"), ("20:00", "Хто цяпер адказвае?")):
        page.evaluate(hide, True)
        page.clock.fast_forward(away)
        page.evaluate(hide, False)
        expect(heading(page)).to_have_accessible_name(title)


@pytest.mark.parametrize("step", [1, -1])
def test_of_one_persons_answers_on_two_pages_the_later_counts(desk, phone, step):
    [item], page = desk.page(sample=1).entries, phone()
    practise(page)
    for _ in range(5):
        tap(page, "Незразумела", desk.word(item.id, right=False))
    returned = [finish(page)]
    items = desk.page("whole.html").entries
    page = phone(page.context, name="whole.html")
    tap(page, "Працягнуць")
    answer(page, desk, items[: items.index(item) + 1])
    returned.append(finish(page))
    assert len(desk.paste("\n".join(returned[::step])).replaced) == 1
    listed = [a["label"] for a in desk.status(with_answers=True)["details"] if a["id"] == item.id]
    assert listed == [item.label]


def test_a_page_that_only_redraws_writes_nothing(desk, phone):
    desk.page(sample=2)
    page = phone()
    page.evaluate("writes = []; Storage.prototype.setItem = (key) => writes.push(key); draw()")
    assert page.evaluate("writes") == []


def test_erasing_takes_a_half_done_second_page_too_and_the_next_person_counts(desk, phone):
    items, others = desk.page(sample=2).entries, desk.page("second.html", sample=4).entries
    page = phone(name="second.html")
    practise(page)
    page.get_by_label("Каментар").fill("Мой каментар")
    answer(page, desk, others[:2])
    assert desk.paste(finish(page)).new == 2
    page = phone(page.context)
    tap(page, "Працягнуць")
    answer(page, desk, items)
    code = page.text_content("#code")
    tap(page, "Сцерці адказы з прылады")
    expect(page.get_by_text("на іншых старонках праверкі (адказаў: 2)")).to_be_visible()
    tap(page, "Сцерці мае адказы")
    assert (storage(page), code in page.content()) == ({}, False)

    page = phone(page.context, name="second.html")
    practise(page)
    answer(page, desk, others[:2], wrong=others)
    done = desk.paste(finish(page))
    assert (done.new, done.unchanged, scores(desk)) == (2, 0, [(2, 0), (2, 1)])


def test_one_person_erases_only_their_own_and_anyone_can_erase_all(desk, phone):
    items, page = desk.page(sample=1).entries, phone()
    codes = []
    for leave in (lambda page: tap(page, "Перадаць"), erase):
        practise(page)
        answer(page, desk, items)
        codes.append(page.text_content("#code"))
        leave(page)
    assert [code in str(storage(page)) for code in codes] == [True, False]
    tap(page, "Сцерці адказы з прылады", "Не сціраць")
    expect(heading(page)).to_have_text("Хто цяпер адказвае?")
    tap(page, "Сцерці адказы з прылады", "Сцерці адказы ўсіх")
    assert storage(page) == {}


@pytest.mark.parametrize("before", ["", FROZEN], ids=["awake", "frozen"])
def test_an_old_tab_brings_no_erased_answer_back_and_loses_none_of_the_next_persons(
    desk, phone, before
):
    items, old = desk.page(sample=4).entries, phone(before=before)
    practise(old)
    answer(old, desk, items[:3], wrong=items)
    new = phone(old.context)
    tap(new, "Працягнуць", "Скончыць")
    erase(new)
    practise(new)
    answer(new, desk, items[:2])
    kept = storage(new)
    old.wait_for_function(
        "(kept) => localStorage['belcb-device'] === kept", arg=kept["belcb-device"]
    )
    old.keyboard.press("1")
    expect(heading(old)).not_to_contain_text("Заданне")
    assert storage(old) == kept
    old.reload()
    tap(old, "Працягнуць")
    assert (desk.paste(finish(old)).new, scores(desk)) == (2, [(2, 1)])


def test_a_double_tap_does_not_press_what_the_next_screen_has_in_that_place(desk, phone):
    items, page = desk.page(sample=3).entries, phone()
    practise(page)
    answer(page, desk, items[:2])
    button(page, "Назад").dblclick()
    expect(heading(page)).to_have_accessible_name("Заданне 2 з 3")


def test_every_reload_finds_the_answers(desk, phone):
    """Chromium gives an empty storage to about one load in five of a file that asks too early."""
    items, page = desk.page(sample=2).entries, phone()
    practise(page)
    answer(page, desk, items[:1])
    kept = storage(page)
    for _ in range(40):
        reload(page)
        assert storage(page) == kept


def test_one_persons_two_tabs_lose_no_answer(desk, phone):
    items, one = desk.page(sample=3).entries, phone()
    practise(one)
    answer(one, desk, items[:1])
    other = phone(one.context)
    tap(other, "Працягнуць")
    answer(one, desk, items[1:])
    expect(other.get_by_role("button", pressed=True)).to_contain_text(desk.word(items[1].id))
    tap(other, "Незразумела")
    assert (desk.paste(finish(other)).new, scores(desk)) == (3, [(3, 2 / 3)])


def test_answers_that_release_0_2_stored_are_continued_and_can_be_erased(desk, phone):
    sheet, page = desk.page(sample=3), phone()
    given = [
        {"label": LABELS.index(sheet.entries[0].label) + 1, "unnatural": False, "comment": "Так"}
    ]
    old = {"reviewer": "0000000a", "revision": 2, "at": 1, "answers": given}
    stored = {f"belcb-{sheet.page}": json.dumps(old), "belcb-reviewer": '"0000000a"'}
    page.evaluate("(stored) => { Object.assign(localStorage, stored) }", stored)
    reload(page)
    assert storage(page) == stored  # So the old page's own erasing still leaves nothing.
    tap(page, "Працягнуць")
    answer(page, desk, sheet.entries[1:])
    assert (desk.paste(finish(page)).codes, scores(desk)) == (["0000000a"], [(3, 1)])
    erase(page)
    page.reload()
    expect(button(page, "Пачаць")).to_be_visible()
    assert storage(page) == {}
