"""The review page in Chromium at phone size. The reviewers are scripts."""

import textwrap
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from belcb.building.review import page as review_page
from belcb.recipes import RECIPES
from support import prose
from support.publishing import belcb
from support.reviewing import group_ids
from support.volunteers import answer, button, finish, heading, practise, tap, texts

pytestmark = pytest.mark.programs

HOSTILE = "</script><img src=x onerror=alert(1)> <!-- {{ data }} \"'“ў” \\ BELCB END 😀"


def test_three_reviewers_go_through_the_page_into_the_next_build(desk, phone):
    items, before, root = desk.page(sample=6).entries, desk.dataset, desk.workspace.root

    first = phone()
    practise(first)
    answer(first, desk, items[:3], wrong=items[:1])
    first.reload()
    tap(first, "Працягнуць")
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
    tap(second, "Працягнуць", "Назад")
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
    expect(page.locator("#feedback")).to_contain_text("1924 годзе")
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
    tap(page, "Працягнуць")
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


def test_the_page_and_the_import_count_an_unnatural_item_without_a_label_alike(desk, phone):
    items, page = desk.page(sample=6).entries, phone()
    practise(page)
    answer(page, desk, items[:3])
    page.get_by_label("Так па-беларуску не кажуць").check()
    done = desk.paste(finish(page))
    assert (page.text_content("#done"), done.answers, desk.status()["answers"]) == ("4", 4, 4)


def test_the_browsers_back_goes_to_the_last_item_and_forward_returns(desk, phone):
    items, page = desk.page(sample=3).entries, phone()
    practise(page)
    answer(page, desk, items)
    for number in (3, 2):
        page.go_back()
        expect(heading(page)).to_have_accessible_name(f"Заданне {number} з 3")
    expect(page.get_by_role("button", pressed=True)).to_contain_text(desk.word(items[1].id))
    page.go_forward()
    expect(heading(page)).to_have_accessible_name("Заданне 3 з 3")


def test_enter_after_a_typed_label_goes_on_whichever_label_had_the_focus(desk, phone):
    desk.page(sample=3)
    page = phone()
    practise(page)
    for key in ("Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(button(page, "Энтэймент")).to_be_focused()
    page.keyboard.press("2")
    page.keyboard.press("Enter")
    expect(heading(page)).to_have_accessible_name("Заданне 2 з 3")
    [(_, found)] = review_page.read_hand_ins(finish(page).encode(), "")
    assert found.marks == "2"


def test_saving_is_confirmed_with_the_files_name(desk, phone):
    items, page = desk.page(sample=1).entries, phone()
    practise(page)
    answer(page, desk, items)
    with page.expect_download() as download:
        tap(page, "Захаваць файл")
    expect(page.get_by_text(download.value.suggested_filename)).to_be_in_viewport(ratio=1)


def test_a_second_page_has_no_practice_for_the_same_person_and_has_it_for_another(desk, phone):
    items, first = desk.page(sample=1).entries, phone()
    practise(first)
    answer(first, desk, items)
    desk.page("second.html", sample=2)
    second = phone(first.context, name="second.html")
    tap(second, "Працягнуць")
    expect(heading(second)).to_have_accessible_name("Заданне 1 з 2")
    second.reload()
    tap(second, "Я іншы чалавек", "Пачаць")
    expect(heading(second)).to_have_accessible_name("Прыклад 1 з 3")


def test_a_comment_that_reaches_its_limit_says_so(desk, phone):
    desk.page(sample=1)
    page = phone()
    practise(page)
    notice = page.get_by_text("не больш за 500 знакаў")
    page.get_by_label("Каментар").fill("а" * 499)
    expect(notice).to_be_hidden()
    page.keyboard.insert_text("бв")
    expect(notice).to_be_in_viewport(ratio=1)


# The words that a line break cuts in two, where it is not at a hyphen.
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
  for (let node; (node = walker.nextNode()); ) {
    for (const word of node.data.matchAll(/\\p{Script=Cyrillic}+/gu)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def test_at_320_px_with_large_text_every_screen_has_whole_words(desk, phone):
    items, page = desk.page(sample=2).entries, phone()
    page.set_viewport_size({"width": 320, "height": 568})
    page.evaluate("document.documentElement.style.fontSize = '150%'")
    steps = [
        lambda: None,
        lambda: practise(page),
        lambda: answer(page, desk, items),
        lambda: tap(page, "Сцерці адказы"),
        lambda: tap(page, "Не сціраць", "Перадаць", "На гэтай прыладзе"),
    ]
    for step in steps:
        step()
        assert page.evaluate(BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.parametrize("repeats", [1, 10])
def test_on_a_short_screen_the_bar_does_not_hide_the_comment_box(desk, phone, repeats):
    """A short item leaves room for the box. Under a long one, it comes into view when needed."""
    sheet = desk.page(sample=1)
    premise = "Ювелір паглядзеў на брошку праз лупу і сказаў, што рэч гэта вельмі танная. "
    sheet.entries[0] = replace(sheet.entries[0], premise=premise * repeats)
    (desk.folder / "page.html").write_bytes(review_page.to_html(sheet, RECIPES["words"]))
    page = phone()
    page.set_viewport_size({"width": 375, "height": 553})
    practise(page)
    if repeats > 1:
        page.keyboard.press("5")
    box, bar = (page.locator(part).bounding_box() for part in ("#comment", "#item nav"))
    assert 0 < box["y"] < box["y"] + box["height"] <= bar["y"]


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
