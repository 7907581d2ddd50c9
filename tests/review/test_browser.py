"""The review page in Chromium at phone size. The reviewers are scripts."""

import textwrap
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from belcb.recipes import RECIPES
from belcb.review import page as review_page
from support import prose
from support.publishing import belcb
from support.reviewing import group_ids

pytestmark = pytest.mark.browser

HOSTILE = "</script><img src=x onerror=alert(1)> <!-- {{ data }} \"'“ў” \\ BELCB END 😀"
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


@pytest.fixture
def phone(browser, desk):
    """Opens the desk's page offline. A script error, a dialog or any request fails the test."""
    faults, contexts, url = [], [], (desk.folder / "page.html").as_uri()

    def open_page(context=None, before=""):
        contexts.append(context or browser.new_context(offline=True, **PHONE))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        page.add_init_script(before or ";")
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def tap(page, name):
    page.get_by_role("button", name=name).first.tap()


def practise(page):
    tap(page, "Пачаць")
    for _ in range(3):
        page.keyboard.press("2")
        page.keyboard.press("Enter")


def answer(page, desk, entries, wrong=()):
    for entry in entries:
        assert page.text_content("#hypothesis") == entry.hypothesis
        tap(page, desk.word(entry.id, right=entry not in wrong))
        tap(page, "Далей")


def texts(page):
    return [box.input_value() for box in page.locator(".part textarea").all()]


def test_three_reviewers_go_through_the_page_into_the_next_build(desk, phone):
    items, before, root = desk.page(sample=6).entries, desk.dataset, desk.workspace.root

    first = phone()
    practise(first)
    answer(first, desk, items[:3], wrong=items[:1])
    first.reload()
    expect(first.get_by_role("heading", name="Заданне 4 з 6")).to_be_visible()
    answer(first, desk, items[3:])
    with first.expect_download() as download:
        tap(first, "Захаваць файл")
    download.value.save_as(saved := desk.folder / download.value.suggested_filename)

    second = phone()
    practise(second)
    answer(second, desk, items[:2], wrong=items[:2])
    tap(second, "Скончыць")
    [partial] = texts(second)
    second.close()
    second = phone(second.context)
    tap(second, "Назад")
    answer(second, desk, items[1:])
    [whole] = texts(second)

    third = phone()
    practise(third)
    answer(third, desk, items[:2])
    third.get_by_label("Так па-беларуску не кажуць").check()
    third.get_by_label("Каментар").fill(HOSTILE)
    answer(third, desk, items[2:3])
    tap(third, "Скончыць")
    tap(third, "Скапіяваць")
    expect(third.get_by_text("Скапіявана.")).to_be_visible()
    [stopped] = texts(third)

    chat = desk.folder / "chat.txt"
    wrapped = textwrap.fill(whole, 27, subsequent_indent="> ")
    chat.write_text(f"Вось: “{wrapped}”\nА гэта раней: {partial}\n{stopped} Дзякуй!", "utf-8")
    done = belcb("review", "import", root, saved, chat, saved, "--json").json
    assert (done["answers"], done["new"], len(done["codes"]), done["warnings"]) == (15, 15, 3, [])

    found = desk.status(with_answers=True)
    assert sorted((r["random"]["n"], r["random"]["value"]) for r in found["by_reviewer"]) == [
        (3, 1),
        (6, 5 / 6),
        (6, 5 / 6),
    ]
    remarks = [(a["id"], a["natural"], a["comment"]) for a in found["details"] if a["comment"]]
    assert remarks == [(items[2].id, False, HOSTILE)]
    after = desk.build()
    agreement = after.provenance.review["agreement"]
    assert (agreement["value"], agreement["n"]) == (pytest.approx((5 + 1 / 3) / 6), 6)
    assert agreement["ci95_low"] < agreement["value"] < agreement["ci95_high"]
    assert group_ids(before) - group_ids(after) == {items[0].group_id}
    confirmed = {row["id"] for row in after.test if row["review"] == "confirmed"}
    assert confirmed == {entry.id for entry in items[1:]}


def test_practice_explains_and_the_keyboard_does_everything(desk, phone):
    desk.page(sample=2)
    page = phone()
    for key in ("Tab", "Enter", "1"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text("1924 годзе")
    expect(page.get_by_text("Тут правільны адказ — «Супярэчнасць»")).to_be_visible()
    page.keyboard.press("2")
    expect(page.get_by_text("Правільна!")).to_be_visible()
    # The second Enter finds no answer, and skips nothing.
    for key in [
        "Enter",
        "1",
        "Enter",
        "1",
        "ArrowRight",
        "4",
        "5",
        "Enter",
        "Enter",
        "3",
        "ArrowLeft",
    ]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", pressed=True)).to_contain_text("Незразумела")
    page.get_by_label("Каментар").press_sequentially("12 5")
    tap(page, "Скончыць")
    [(_, found)] = review_page.read_hand_ins(texts(page)[0].encode(), "")
    assert (found.marks, found.comments) == ("93", {0: "12 5"})


def test_hostile_text_stays_text_and_fits_the_screen(desk, phone):
    sheet, text = desk.page(sample=1), HOSTILE + "ы" * 200
    sheet.entries[0] = replace(sheet.entries[0], premise=text, hypothesis=text)
    recipe = replace(RECIPES["triples"], review_question=HOSTILE, review_task=HOSTILE)
    (desk.folder / "page.html").write_bytes(review_page.to_html(sheet, recipe))
    page = phone()
    tap(page, "Пачаць")
    page.get_by_label("Каментар").fill(HOSTILE)
    page.reload()
    shown = [page.text_content(f"#{name}") for name in ("premise", "hypothesis", "question")]
    assert (shown, page.input_value("#comment")) == ([text, text, HOSTILE], HOSTILE)
    assert (page.locator("img").count(), page.evaluate("innerWidth")) == (0, 360)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_long_answers_are_split_into_texts_that_fit_a_message(desk, phone):
    comments = ["€" * 500, "Ўсё " * 100 + "не", "\x01\ud83d" * 249 + "ы", "Добра."]
    desk.page(sample=4)
    page = phone()
    practise(page)
    for comment in comments:
        page.keyboard.press("1")
        page.locator("#comment").evaluate(
            "(box, codes) => { box.value = String.fromCharCode(...codes); box.oninput() }",
            [*map(ord, comment)],
        )
        page.keyboard.press("Enter")
    parts = texts(page)
    assert len(parts) > 1
    assert max(map(len, parts)) < 4096
    expect(page.get_by_text("Дашліце кожную частку асобна")).to_be_visible()
    assert [desk.paste(part).unreadable for part in parts[::-1]] == [[]] * len(parts)
    found = {answer["comment"] for answer in desk.status(with_answers=True)["details"]}
    assert found == {*comments[:2], "ы", comments[3]}


def test_without_storage_the_page_says_so_and_still_hands_in(desk, phone):
    items = desk.page(sample=2).entries
    expect(phone().get_by_role("alert")).to_be_hidden()
    page = phone(before="Object.defineProperty(window, 'localStorage', {get() { throw Error() }})")
    expect(page.get_by_role("alert")).to_contain_text("не захоўвае адказы")
    practise(page)
    answer(page, desk, items)
    assert desk.paste(texts(page)[0]).new == 2


def test_two_tabs_lose_no_answer_and_erasing_leaves_nothing(desk, phone):
    items = desk.page(sample=3).entries
    one = phone()
    other = phone(one.context)
    practise(one)
    practise(other)
    answer(one, desk, items[:2])
    answer(other, desk, items[:1])
    tap(other, "Скончыць")
    assert desk.paste(texts(other)[0]).new == 2
    other.get_by_text("Сцерці адказы").tap()
    tap(other, "Сцерці")
    assert other.evaluate("localStorage.length") == 0
    expect(other.get_by_role("button", name="Пачаць")).to_be_visible()


def test_a_rated_item_is_answered_on_the_scale_by_tap_or_by_typing_it(desk, phone, gpt, claude):
    gpt.answer, claude.answer = prose.write, prose.rate
    desk.spec = prose.write_config(desk.folder)
    desk.build()
    items, page = desk.page(sample=4).entries, phone()
    tap(page, "Пачаць")
    for near_enough in ("+1", "+2", "-3"):
        tap(page, near_enough)
        expect(page.locator("#right")).to_be_visible()
        tap(page, "Далей")
    page.keyboard.type("-")
    tap(page, "-1")
    tap(page, "Далей")
    for keys in ("2", "-35", "0"):
        page.keyboard.type(keys)
        page.keyboard.press("ArrowRight")
    desk.paste("\n".join(texts(page)))
    answers = {answer["id"]: answer for answer in desk.status(with_answers=True)["details"]}
    found = [(answers[item.id]["rating"], answers[item.id]["natural"]) for item in items]
    assert found == [(-1, None), (2, None), (-3, False), (0, None)]
