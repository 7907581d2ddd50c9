"""The page's view in its address and its history: Back, reload and shared links."""

import re

import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from playwright.sync_api import expect

from belcb.report.write import report_on
from support.data import on_disk
from support.readers import DATASET, address, order, place
from support.scored import result_of

pytestmark = pytest.mark.programs

SCROLL_TO = "(element) => scrollBy(0, element.getBoundingClientRect().top - 300)"


def stands_at_300(locator):
    is_there = "(element) => Math.abs(element.getBoundingClientRect().top - 300) < 2"
    locator.page.wait_for_function(is_there, arg=locator.element_handle(), timeout=5000)


def test_the_switch_keeps_the_place_and_the_address_keeps_the_language(visit, editions):
    page = visit(editions, "#commitment/items?operator=modal", 390)
    status = place(page, "commitment/items").get_by_role("status")
    expect(status).to_contain_text("items match")
    english = page.locator("body").inner_text()
    page.locator(".bar:visible").get_by_role("button", name="Па-беларуску").click()
    expect(status).to_contain_text("Знойдзена заданняў")
    expect(status).to_be_in_viewport()
    page.locator(".bar:visible").get_by_role("link", name="Рэйтынг").click()
    assert address(page) == ("commitment/board", {"operator": "modal", "lang": "be"})
    page.reload()
    expect(page.locator("html")).to_have_attribute("lang", "be")
    page.locator(".bar:visible").get_by_role("button", name="In English").click()
    expect(status).to_contain_text("items match")
    assert page.locator("body").inner_text() == english


def test_the_address_holds_the_edition_the_filters_and_the_item(visit, editions):
    page = visit(editions)
    page.locator(".editions:visible").get_by_role("link", name="words").click()
    explorer = place(page, "words/items")
    expect(explorer.get_by_role("status")).to_have_text("600 of 600 items match.")
    page.locator(".bar:visible").get_by_role("link", name="Items").click()
    explorer.locator("[name=model]").select_option("google/gemma-2-2b-it")
    explorer.locator("[name=show]").select_option("wrong")
    explorer.get_by_role("searchbox").fill("а")
    filters = {"model": "google/gemma-2-2b-it", "show": "wrong", "text": "а"}
    assert address(page) == ("words/items", filters)
    explorer.get_by_role("button", name="Show more").click()
    link = explorer.locator(".group").nth(14).locator(".match a").first
    item, found = link.inner_text(), explorer.get_by_role("status").inner_text()
    link.click()
    assert address(page) == ("words/items", filters | {"item": item, "groups": "20"})
    shared = visit(editions, page.evaluate("location.hash"))
    page.reload()
    for opened in (page, shared):
        expect(opened.locator(f"#words [data-id={item}]")).to_be_in_viewport()
        expect(opened.locator("#words .count")).to_have_text(found)
        expect(opened.locator("#words [name=model]")).to_have_value(filters["model"])


def test_the_address_follows_the_scrolling_and_back_returns(visit, editions):
    page = visit(editions, "#words")
    item = page.locator("#words .item").nth(20)
    item.evaluate("(item) => item.scrollIntoView()")
    page.wait_for_url(re.compile("#words/items.item="))
    page.reload()
    expect(item).to_be_in_viewport()
    page.locator(".bar:visible").get_by_role("link", name="Leaderboard").click()
    expect(item).not_to_be_in_viewport()
    page.go_back()
    expect(item).to_be_in_viewport()


@pytest.mark.parametrize("width", [360, 1200])
def test_back_from_a_weak_cells_items_and_a_reload_return_to_the_cell(visit, editions, width):
    page = visit(editions, "#commitment/slices", width)
    box = place(page, "commitment/by-premise_length")
    box.locator("summary").click()
    cell = box.locator("a").last
    cell.evaluate(SCROLL_TO)
    cell.dispatch_event("click")  # At once, before the scrolling has settled.
    expect(page.locator("#commitment .count")).to_be_in_viewport()
    page.go_back()
    stands_at_300(cell)
    page.reload()
    stands_at_300(cell)
    shared = visit(editions, page.evaluate("location.hash"), width)
    expect(place(shared, "commitment/by-premise_length")).to_have_attribute("open", "")


@pytest.mark.parametrize("inside", [".overview dl", "#words .confusion", "#words .group", "footer"])
def test_a_reload_keeps_the_very_place(visit, editions, inside):
    page = visit(editions, "#words")
    page.wait_for_selector("#words .group")
    page.locator(inside).last.evaluate(SCROLL_TO)
    page.wait_for_function("() => topOf(targetOf(readAddress())) === history.state?.offset")
    depth = page.evaluate("scrollY")
    page.reload()
    page.wait_for_function("(depth) => Math.abs(scrollY - depth) < 2", arg=depth, timeout=5000)


def test_back_and_forward_keep_the_readers_language(visit, editions):
    page = visit(editions)
    bar, root = page.locator(".bar:visible"), page.locator("html")
    bar.get_by_role("link", name="Items").click()
    bar.get_by_role("button", name="Па-беларуску").click()
    for step in (page.go_back, page.reload, page.go_forward):
        step()
        expect(root).to_have_attribute("lang", "be")
    bar.get_by_role("button", name="In English").click()
    for step in (page.go_back, page.reload):
        step()
        expect(root).to_have_attribute("lang", "en")


def test_a_belarusian_browser_gets_belarusian_until_its_reader_says_otherwise(visit, editions):
    page = visit(editions, locale="be-BY")
    expect(page.locator("html")).to_have_attribute("lang", "be")
    page.locator("header").get_by_role("button", name="In English").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("lang", "en")


def test_order_pairs_and_filters_survive_a_reload_and_a_copied_link(visit, report):
    page = visit(report, "#synthetic/items?show=wrong&lang=be")
    board = page.locator("#synthetic")
    board.get_by_role("button", name="Мадэль", exact=True).click()
    board.locator("[name=by-tier]").check()
    board.locator("[name=pairs]").select_option("awful")
    link = board.locator(".match a").nth(3)
    item = link.inner_text()
    copied = visit(report, link.get_attribute("href"))
    expect(copied.locator(f"[data-id={item}]")).to_be_in_viewport()
    page.reload()
    for opened in (page, copied):
        expect(opened.locator("#synthetic .count")).to_contain_text("30 з 72")
        assert order(opened) == ["big", "awful", "best"]
        pairs = opened.locator("#synthetic .gaps tbody th:visible")
        expect(pairs).to_have_text(["best", "awful", "big", "awful"])
        expect(opened.get_by_role("alert")).to_be_hidden()


def test_more_groups_and_an_items_open_answers_survive_a_reload(visit, tmp_path):
    for name in "abcde":  # With so many, an item's answers are folded.
        result_of(DATASET, name, [None] * len(DATASET.test)).save(tmp_path / "results")
    page = visit(
        report_on(tmp_path, datasets=on_disk(tmp_path, DATASET)).html, "#synthetic/items", 390
    )
    page.get_by_role("button", name="Show more").click()
    box = page.locator(".item details").nth(40)
    box.locator("summary").click()
    page.wait_for_url(re.compile("open=.*answers-40"))
    page.reload()
    expect(page.locator(".group")).to_have_count(20)
    expect(box.locator("li").first).to_be_in_viewport()
    page.locator("[name=show]").select_option("hardest")
    expect(page.locator(".group")).to_have_count(10)


def test_a_shared_link_opens_only_the_boxes_that_were_open(visit, report):
    page = visit(report, "#synthetic/runs")
    page.locator("#synthetic .runs summary").last.click()
    page.mouse.wheel(0, 30)
    page.wait_for_timeout(500)
    shared = visit(report, page.evaluate("location.hash"))
    expect(shared.locator(".runs [open] summary")).to_contain_text(["awful"])
    expect(shared.locator(".runs [open]")).to_have_count(1)


def test_a_link_copied_at_the_top_opens_at_the_top(visit, core):
    page = visit(core, "#core/score", 390)
    page.wait_for_function("() => scrollY > 0")
    page.evaluate("scrollTo(0, 0)")
    page.wait_for_url(re.compile("#core/top$"))


def test_back_from_another_edition_restores_this_ones_view(visit, report):
    page = visit(report, "#synthetic/board?sort=accuracy")
    page.locator(".editions:visible").get_by_role("link", name="synthetic-commitment").click()
    assert address(page)[1] == {}
    page.go_back()
    expect(page.locator("#synthetic")).to_be_visible()
    assert order(page) == ["awful", "big", "best"]


@pytest.mark.parametrize(
    ("link", "named"),
    [
        ("#b7", "b7"),
        ("#%", "%"),
        ("#words/nowhere", "nowhere"),
        ("#words/items?model=org/gone", "model=org/gone"),
        ("#words/items?item=<b>i0", "item=<b>i0"),
        (
            "#words?show=constructor&sort=x&open=y&kind=z",
            "show=constructor, sort=x, open=y, kind=z",
        ),
    ],
)
def test_a_link_to_what_the_report_lacks_says_so(visit, editions, link, named):
    page = visit(editions, link)
    expect(page.get_by_role("alert").locator("b")).to_have_text(named)
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(page.locator(".count:visible")).to_have_text(re.compile(r"^(\d+) of \1 items match.$"))
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_back_reload_and_clearing_the_search_in_firefox(firefox, editions):
    def find(selector):
        return firefox.find_element(By.CSS_SELECTOR, f"#commitment {selector}")

    def wait_for(text):
        Wait(firefox).until(lambda _: text in find(".count").text)

    def top_of(selector):
        return firefox.execute_script(
            "return arguments[0].getBoundingClientRect().top", [find(selector)]
        )

    firefox.navigate(f"{editions.as_uri()}#commitment/slices")
    wait_for("360 of 360")
    firefox.execute_script("scrollBy(0, arguments[0] - 300)", [top_of(".weak a")])
    find(".weak a").click()
    Wait(firefox).until(lambda _: "360 of" not in find(".count").text)
    for step in (firefox.go_back, firefox.refresh):
        step()
        wait_for("360 of 360")
        Wait(firefox).until(lambda _: abs(top_of(".weak a") - 300) < 2)

    for clear in (
        lambda: find("[name=text]").send_keys(Keys.BACK_SPACE * 6),
        lambda: find(".chosen-filters button").click(),
    ):
        find("[name=text]").send_keys("ведаць")
        wait_for("are grey")
        firefox.refresh()
        wait_for("are grey")
        clear()
        wait_for("360 of 360")
        firefox.refresh()
        wait_for("360 of 360")
        assert find("[name=text]").get_property("value") == ""
