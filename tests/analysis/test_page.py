"""The page in headless Chromium."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from belcb.analysis.report import report_on
from belcb.publishing.folder import write_dataset
from belcb.workspace import Workspace
from support.data import synthetic_dataset
from support.scored import HOSTILE, commitment_dataset, hostile_workspace, result_of, truth

pytestmark = pytest.mark.browser

DATASET, COMMITMENT = synthetic_dataset(24), commitment_dataset()
SCRIPT = Path(__file__).parents[2] / "scripts" / "screenshot.py"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Three models that miss the last 2, 9 and 30 items, and a second dataset."""
    workspace, right = Workspace(tmp_path_factory.mktemp("page")), truth(DATASET)
    write_dataset(DATASET, workspace.dataset)
    write_dataset(COMMITMENT, workspace.root / "other")
    for name, misses, parameters in (("best", 2, 10**8), ("big", 9, 10**10), ("awful", 30, 10**8)):
        labels = right[:-misses] + [None] * misses
        result_of(DATASET, name, labels, run={"parameters": parameters}).save(workspace.results)
    result_of(COMMITMENT, "best", truth(COMMITMENT)).save(workspace.results)
    return report_on(workspace.root, datasets=[str(workspace.root / "other")]).html


@pytest.fixture
def visit(browser):
    """Opens a page offline, and fails the test on a script error or a request for another file."""
    faults, pages = [], []

    def open_page(path, width=1200, **options):
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or faults.append(r.url))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def order(page):
    return page.locator("#b1 .tier .name").all_inner_texts()


def test_the_leaderboard_sorts_within_tiers_and_across_them(visit, report):
    page = visit(report)
    board = page.locator("#b1")
    assert order(page) == ["big", "best", "awful"]
    board.get_by_role("button", name="Accuracy").click()
    assert order(page) == ["big", "awful", "best"]
    board.get_by_label("Group by tier").uncheck()
    assert order(page) == ["awful", "big", "best"]
    board.get_by_role("button", name="Model").click()
    assert order(page) == ["awful", "best", "big"]
    board.get_by_role("button", name="No answer").click()
    assert order(page) == ["awful", "big", "best"]
    board.get_by_label("Group by tier").check()
    assert order(page) == ["big", "awful", "best"]


def test_the_plot_puts_scores_and_chance_where_they_belong(visit, report):
    page = visit(report)
    track = page.locator("#b1 .line:not(.axis) .track").first.bounding_box()
    for selector, value in ((".dot", 70 / 72), (".chance", 1 / 3)):
        box = page.locator(f"#b1 {selector}").first.bounding_box()
        place = (box["x"] + box["width"] / 2 - track["x"]) / track["width"]
        assert place == pytest.approx(value, abs=0.005)


def test_gaps_show_neighbours_or_one_models_pairs(visit, report):
    gaps = visit(report).locator("#b1-gaps")
    expect(gaps.locator("tbody th:visible")).to_have_text(["best", "big", "big", "awful"])
    gaps.get_by_role("combobox").select_option(label="awful")
    expect(gaps.locator("tbody th:visible")).to_have_text(["best", "awful", "big", "awful"])


def test_the_explorer_filters_and_keeps_groups_whole(visit, report):
    explorer = visit(report).locator("#b1-items")
    expect(explorer.locator(".group")).to_have_count(10)
    explorer.get_by_role("button", name="Show more").click()
    expect(explorer.locator(".group")).to_have_count(20)
    last = DATASET.test[-1]
    explorer.locator("[name=model]").select_option(label="awful")
    explorer.locator("[name=show]").select_option("wrong")
    expect(explorer.get_by_role("status")).to_have_text("30 of 72 items match.")
    wanted = DATASET.test[-30:]
    for column in ("label", "source", "kind"):
        explorer.locator(f"[name={column}]").select_option(label=last[column])
        wanted = [row for row in wanted if row[column] == last[column]]
        matches = explorer.locator(".match .hypothesis p")
        expect(matches).to_have_text([row["hypothesis"] for row in wanted])
    expect(explorer.locator(".item")).to_have_count(3 * len(wanted))
    expect(explorer.locator(".premise p")).to_have_text([row["premise"] for row in wanted])
    expect(explorer.locator(".match .answers b").first).to_have_text("✗ no answer")
    explorer.get_by_role("searchbox").fill(last["hypothesis"].upper())
    expect(explorer.locator(".match")).to_have_count(1)


def test_the_most_missed_items_come_first(visit, report):
    explorer = visit(report).locator("#b1-items")
    explorer.locator("[name=show]").select_option("hardest")
    expect(explorer.get_by_role("status")).to_have_text("9 of 72 items match.")
    expect(explorer.locator(".group").first).to_contain_text("missed by 3 of 3")


def test_a_commitment_group_is_one_hypothesis_under_three_premises(visit, report):
    page = visit(report)
    expect(page.locator("#b2")).to_be_hidden()
    page.get_by_role("link", name="synthetic-commitment").click()
    expect(page.locator("#b1")).to_be_hidden()
    group, rows = page.locator("#b2 .group").first, COMMITMENT.test[:3]
    expect(group.locator(".hypothesis p")).to_have_text([rows[0]["hypothesis"]])
    expect(group.locator(".premise p")).to_have_text([row["premise"] for row in rows])
    page.locator("#b2 [name=operator]").select_option("modal")
    expect(page.locator("#b2 .match")).to_have_count(6)


@pytest.mark.parametrize("width", [360, 1200])
def test_t7_hostile_text_stays_text_and_fits_the_screen(visit, tmp_path, width):
    page = visit(report_on(hostile_workspace(tmp_path).root).html, width)
    page.evaluate("document.querySelectorAll('details').forEach((box) => { box.open = true; })")
    page.locator("[name=source]").select_option(index=1)
    expect(page.locator(".match")).to_have_count(3)
    assert page.locator(".premise p").text_content() == HOSTILE
    assert HOSTILE in page.locator(".leaderboard .name").all_text_contents()
    assert page.evaluate("window.hacked") is None
    assert page.locator("img, a[href^=javascript]").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_phone_shows_accuracy_without_scrolling_sideways(visit, report):
    page = visit(report, 360)
    box = page.locator("#b1 .main").first.bounding_box()
    assert box["x"] + box["width"] < 360
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_tables_need_no_script(visit, report):
    page = visit(report, java_script_enabled=False)
    assert page.locator(".leaderboard:visible").count() == 2
    assert page.locator("select:visible").count() == 0


def test_the_screenshot_script_writes_an_image(report, tmp_path):
    image = tmp_path / "report.png"
    subprocess.run([sys.executable, SCRIPT, report, "--to", image, "--scale", "1"], check=True)
    assert image.read_bytes()[1:4] == b"PNG"
    assert int.from_bytes(image.read_bytes()[16:20]) == 1200
