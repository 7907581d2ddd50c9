"""The page in headless Chromium."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from belcb.data.load import load_dataset
from belcb.data.tags import KNOWN_TAGS
from belcb.report.write import report_on
from support.data import on_disk, synthetic_dataset
from support.readers import COMMITMENT, DATASET, address, open_all, order, place
from support.scored import HOSTILE, answers_of, hostile_workspace, result_of, truth

pytestmark = pytest.mark.programs

SCRIPT = Path(__file__).parents[2] / "scripts" / "screenshot.py"


@pytest.mark.parametrize("width", [390, 1200])
def test_the_first_screen_says_what_is_measured_and_whose_the_labels_are(visit, editions, width):
    page = visit(editions, width=width)
    for text in (
        "understand Belarusian",
        "follows from a short text",
        "chance is 33.3%",
        "A model wrote this",
    ):
        expect(page.locator("header").get_by_text(text)).to_be_in_viewport(ratio=1)
    expect(page.locator("header")).to_contain_text("No native speaker has checked them yet.")


@pytest.mark.parametrize(("width", "rows"), [(390, 1), (1200, 2)])
def test_the_page_opens_on_the_score_beside_english_and_lacinka(visit, core, width, rows):
    page = visit(core, width=width)
    picture = place(page, "/score")
    for name in ("Belarusian CB score", "chance 33.3", "shortcuts 58.8"):
        expect(picture.get_by_text(name, exact=True)).to_be_in_viewport(ratio=0.99)
    lanes = picture.get_by_role("img")
    expect(lanes.nth(3 * rows - 1)).to_be_in_viewport(ratio=1)
    for at, (language, board) in enumerate(
        [("Belarusian", "core"), ("English", "core-en"), ("Łacinka", "core-be-latn")]
    ):
        cell = page.locator(f"#{board} .main").first.text_content().strip()
        score, low, high = re.findall(r"\d+\.\d", cell)
        expect(lanes.nth(at)).to_have_accessible_name(f"{language}: {score} ({low} to {high})")


def test_the_overview_gives_both_losses_in_plain_words_with_one_sign(visit, core):
    overview = place(visit(core), "/overview")
    titles = overview.locator("thead th").all_inner_texts()
    cells = overview.locator("tr", has_text="inference-one").locator("th, td").all_inner_texts()
    row = dict(zip(titles, cells, strict=True))
    assert [row[title][0] for title in ("Loss against English", "Loss in Łacinka")] == ["+", "+"]
    expect(overview).to_contain_text("lower it scores on core in the Latin alphabet")


@pytest.mark.parametrize("board", ["core", "core-be-latn", "words", "frames-en"])
def test_a_board_has_no_internal_word(visit, core, board):
    page = visit(core, f"#{board}")
    open_all(page)
    page.evaluate("document.querySelectorAll('.groups, .note').forEach((e) => e.remove())")
    text = page.locator("body").inner_text()
    assert re.findall(r"(?i)twin|gap on|inference-head|exchange:|:be-latn|:en\b", text) == []


def test_the_first_screen_claims_nothing_false_of_a_users_two_label_table(visit, tmp_path):
    table = tmp_path / "own.csv"
    table.write_text("premise,hypothesis,label\na,b,entailment\nc,d,not_entailment\n")
    dataset = load_dataset(str(table))
    result_of(dataset, "m", truth(dataset)).save(tmp_path / "results")
    header = visit(report_on(tmp_path, datasets=[str(table)]).html).locator("header")
    expect(header).to_contain_text("With the two labels of own.csv, it is 50%.")
    expect(header).to_contain_text("own.csv came with labels of its own")
    expect(header).not_to_contain_text("No native speaker")


def test_the_page_says_how_to_submit_and_which_models_are_still_to_run(visit, editions, core):
    page = visit(editions)
    page.locator("header").get_by_role("link", name="Add a model").click()
    submit = place(page, "/submit")
    expect(
        submit.get_by_text("pip install . belcb eval MODEL belcb submit out")
    ).to_be_in_viewport()
    expect(place(visit(core), "/submit")).to_contain_text("960 short items")
    planned = submit.get_by_role("listitem").all_inner_texts()
    expect(submit.get_by_role("heading", name=f"still to run: {len(planned)}")).to_be_visible()
    assert "meta-llama/Llama-3.1-8B-Instruct Gated." in planned
    assert not re.search("gemma-2-2b|never existed|retired|3.5 Opus", " ".join(planned), re.I)


@pytest.mark.parametrize("edition", ["commitment", "words", "words-en"])
def test_in_belarusian_no_english_sentence_is_left(visit, editions, edition):
    page = visit(editions, f"#{edition}?lang=be")
    open_all(page)
    page.evaluate("document.querySelectorAll('body [lang=en], pre').forEach((e) => e.remove())")
    options = page.locator(".board:visible option").all_text_contents()
    text = "\n".join([page.title(), page.locator("body").inner_text(), *options])
    assert set(re.findall(r"(?<![\w-])[A-Za-z][a-z]+ [a-z]{2,}\b", text)) <= {"pull request"}
    assert not re.search(r"Model|Accuracy|entailment|chance|negation|Tier", text)


def test_choosing_a_model_keeps_the_others_answers_in_view(visit, report):
    page = visit(report, "#synthetic/items?model=awful&show=wrong")
    answers = page.locator(".match").first.locator(".answers li:visible")
    expect(answers).to_have_text([re.compile(x) for x in ("✗.*awful", "✓.*best", "✓.*big")])


@pytest.mark.parametrize("language", ["en", "be"])
@pytest.mark.parametrize("typed", ["няма", "none", "адмаўленне", "gca9d342", "i0a3174b"])
def test_every_match_shows_what_matched(visit, core, language, typed):
    page = visit(core, f"#frames/items?text={typed}&lang={language}")
    expect(page.locator("#frames .count")).to_contain_text("360")
    while (more := page.locator("#frames .more")).is_visible():
        more.dispatch_event("click")
    unmarked = """(items) => items.filter((item) =>
      !item.querySelector("mark") &&
      !item.closest(".shared").firstChild.querySelector("mark") &&
      !item.closest(".group").firstChild.querySelector("mark")).length"""
    matches = page.locator("#frames .match")
    assert matches.evaluate_all(unmarked) == 0
    if (typed, language) == ("няма", "en"):
        rows = load_dataset("frames").test
        holding = [row for row in rows if "няма" in (row["premise"] + row["hypothesis"]).lower()]
        assert matches.count() == len(holding) > 0


def test_chosen_filters_are_readable_and_can_be_cleared(visit, core):
    page = visit(core, "#frames/items?show=wrong&operator=modal&text=што", 1280)
    explorer = place(page, "frames/items")
    explorer.locator("[name=model]").select_option(index=2)
    too_narrow = """(lists) => lists.filter((list) => {
      const free = list.cloneNode(true);
      document.body.append(free);
      free.style.fontSize = getComputedStyle(list).fontSize;
      return free.offsetWidth > list.offsetWidth + 1;
    }).map((list) => list.name)"""
    assert explorer.locator("select").evaluate_all(too_narrow) == []
    chosen = explorer.locator(".chosen-filters button")
    expect(chosen).to_contain_text(["што", "inference-two", "Answered wrongly", "modal", "Clear"])
    explorer.get_by_role("button", name="Answered wrongly").click()
    assert set(address(page)[1]) == {"text", "model", "operator"}
    explorer.get_by_role("button", name="Clear all").click()
    expect(explorer.get_by_role("status")).to_have_text("360 of 360 items match.")
    assert (address(page), chosen.count()) == (("frames/items", {}), 0)


def test_a_skip_link_leads_from_any_item_to_the_editions(visit, core):
    page = visit(core, "#words/items")
    page.locator("#words .item a").nth(17).focus()
    for _ in range(3):
        page.keyboard.press("Tab")
        if page.locator(".skip:focus").count():
            break
    expect(page.locator(":focus")).to_have_text("Skip to the editions")
    expect(page.locator(":focus")).to_be_in_viewport(ratio=1)
    page.keyboard.press("Enter")
    expect(page.locator("#words")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(".editions :focus")).to_be_in_viewport()


@pytest.mark.parametrize("language", ["en", "be"])
def test_at_320_px_with_large_text_nothing_sticks_out(visit, core, language):
    page = visit(core, f"#core/items?show=wrong&gone=1&lang={language}", 320)
    page.add_style_tag(content="html { font-size: 150% }")
    open_all(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_search_finds_tags(visit, editions):
    page = visit(editions, "#commitment/items?text=ведаць")
    tagged = [row["id"] for row in load_dataset("commitment").test if row["predicate"] == "ведаць"]
    expect(page.locator("#commitment .count")).to_contain_text(f"{len(tagged)} of 360")
    expect(page.locator("#commitment .match").first.locator("mark")).to_have_text(["ведаць"])


@pytest.mark.parametrize(
    "typed",
    ["ўраджаю кавун Пятрусь", "УРАДЖАЮ кавун пятрусь", "Пятру\u0301сь  кавун ураджаю прывезлi"],
)
def test_search_ignores_short_u_latin_i_stress_and_word_order_and_marks(visit, editions, typed):
    page = visit(editions, "#words/items")
    expect(page.locator("#words .count")).to_contain_text("600 of 600")
    page.locator("#words [name=text]").fill(typed)
    expect(page.locator("#words .count")).to_contain_text("3 of 600")
    marks = set(page.locator("#words mark").all_inner_texts())
    assert marks - {"прывезлі"} == {"ўраджаю", "кавун", "Пятрусь"}


def test_a_news_items_link_goes_to_its_lines(visit, tmp_path):
    dataset, file = synthetic_dataset(2), "https://github.com/org/news/blob/abc/news.txt"
    dataset.provenance.tags.append(KNOWN_TAGS["lines"])
    for row in dataset.test:
        news = row["source"] == "news"
        row.update(url=file if news else "https://example.org/?curid=1", lines="12-14" * news)
    result_of(dataset, "m", truth(dataset)).save(tmp_path / "results")
    page = visit(report_on(tmp_path, datasets=on_disk(tmp_path, dataset)).html)
    links = {"article, lines 12-14": f"{file}?plain=1#L12-L14"}
    for name, url in (links | {"article": "https://example.org/?curid=1"}).items():
        expect(page.get_by_role("link", name=name, exact=True)).to_have_attribute("href", url)


def test_without_its_source_text_an_edition_says_how_to_get_its_items(visit, tmp_path, monkeypatch):
    monkeypatch.setenv("BELCB_CORPUS", str(tmp_path))
    dataset = load_dataset("open", download=False)
    result_of(dataset, "m", answers_of(dataset, 0.5)).save(tmp_path / "results")
    page = visit(report_on(tmp_path).html, "#open/items")
    expect(place(page, "open/items").get_by_text("--dataset open")).to_be_in_viewport()
    expect(page.locator(".example")).to_contain_text("акрамя ложка")
    assert order(page) == ["m"]
    assert page.locator(".item, .slices a").count() == 0


# The texts whose colour, over all the backgrounds behind it, is below WCAG's 4.5 to 1.
FAINT = """() => {
  const parse = (colour) => [...colour.match(/[\\d.]+/g).map(Number), 1].slice(0, 4);
  const over = (top, below) => below.map((part, at) => top[3] * top[at] + (1 - top[3]) * part);
  const behind = (e) =>
    e ? over(parse(getComputedStyle(e).backgroundColor), behind(e.parentElement)) : [255, 255, 255];
  const opacity = (e) => (e ? getComputedStyle(e).opacity * opacity(e.parentElement) : 1);
  const linear = (v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
  const light = (rgb) =>
    rgb.reduce((sum, v, at) => sum + [0.2126, 0.7152, 0.0722][at] * linear(v / 255), 0.05);
  const written = (e) => [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  const shown = [...document.querySelectorAll("body *")].filter((e) => e.checkVisibility());
  return shown.filter(written).filter((e) => {
    const ink = [...parse(getComputedStyle(e).color).slice(0, 3), opacity(e)];
    const [a, b] = [over(ink, behind(e)), behind(e)].map(light);
    return Math.max(a / b, b / a) < 4.5;
  }).map((e) => e.outerHTML);
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_wcag_aa_contrast(visit, editions, scheme):
    page = visit(editions, "#commitment/items?text=ведаць", color_scheme=scheme)
    open_all(page)
    assert page.locator(".item:not(.match), .weak, mark").count() > 20
    assert page.evaluate(FAINT) == []


def test_show_more_by_keyboard_moves_the_focus_to_the_first_new_group(visit, report):
    page = visit(report, "#synthetic/items")
    groups = page.locator("#synthetic .group")
    for shown in (10, 20):
        expect(groups).to_have_count(shown)
        page.get_by_role("button", name="Show more").press("Enter")
        expect(groups.nth(shown)).to_be_focused()
        expect(groups.nth(shown)).to_be_in_viewport()
    page.keyboard.press("Tab")
    expect(groups.nth(20).locator(":focus")).to_have_count(1)


def test_see_warnings_shows_that_models_warning(visit, report):
    page = visit(report)
    row = page.locator("#synthetic .leaderboard tr", has_text="awful")
    row.get_by_role("link", name="see warnings").press("Enter")
    expect(page.get_by_text("awful was warned")).to_be_in_viewport()
    expect(page.get_by_text("best was warned")).to_be_hidden()


@pytest.mark.parametrize("width", [360, 1200])
def test_the_edition_and_the_section_links_stay_in_view(visit, editions, width):
    page = visit(editions, "#words-en", width)
    page.locator("#words-en .item").last.scroll_into_view_if_needed()
    bar = page.locator(".bar:visible")
    for name in ("words in English", "Leaderboard", "Slices"):
        expect(bar.get_by_role("link", name=name)).to_be_in_viewport(ratio=1)
    depth = page.evaluate("scrollY")
    bar.get_by_role("link", name="Slices").focus()
    assert page.evaluate("scrollY") == depth
    page.keyboard.press("Enter")
    heading = page.get_by_role("heading", name="Accuracy by slice")
    expect(heading).to_be_in_viewport()
    assert heading.bounding_box()["y"] >= bar.bounding_box()["height"]


@pytest.mark.parametrize("script", [True, False])
def test_ones_own_best_model_comes_first(visit, editions, script):
    page = visit(editions, java_script_enabled=script)
    assert order(page)[:2] == ["org/own", "google/gemma-2-2b-it"]


def test_the_leaderboard_sorts_across_tiers_and_within_them(visit, report):
    page = visit(report)
    board = page.locator("#synthetic")
    assert order(page) == ["best", "big", "awful"]
    board.get_by_role("button", name="Accuracy").click()
    assert order(page) == ["awful", "big", "best"]
    board.get_by_role("button", name="Model").click()
    assert order(page) == ["awful", "best", "big"]
    board.get_by_role("button", name="No answer").click()
    assert order(page) == ["awful", "big", "best"]
    board.get_by_label("Sort within tiers").check()
    assert order(page) == ["big", "awful", "best"]
    expect(board.locator(".heading:visible")).to_contain_text(["Tier 2", "Tier 4", "Baselines"])
    board.get_by_label("Sort within tiers").uncheck()
    assert order(page) == ["awful", "big", "best"]


def test_a_constant_answer_is_marked_and_has_no_rank_or_interval(visit, editions):
    row = visit(editions, "#words").locator("#words .leaderboard tr", has_text="org/same")
    expect(row.locator(".mark")).to_have_text("constant answer")
    expect(row.locator(".rank")).to_have_text("")
    expect(row.locator(".main")).to_have_text("33.3")


def test_slices_of_one_value_are_left_out_and_a_weak_cell_links_to_its_items(visit, editions):
    page = visit(editions, "#commitment/slices")
    slices = place(page, "commitment/slices")
    titles = ["Predicate class", "Operator", "Person"]
    expect(slices.locator("[open] summary")).to_have_text(titles)
    expect(slices.locator("summary")).to_have_text([*titles, "Premise length"])
    assert page.locator("#commitment :is([name=source], [name=review])").count() == 0
    slices.locator("details", has_text="Operator").locator(".weak a", has_text="0.0").click()
    modal = sum(row["operator"] == "modal" for row in load_dataset("commitment").test)
    expect(page.locator("#commitment .count")).to_contain_text(f"{modal} of 360")
    expect(page.locator("#commitment .count")).to_be_in_viewport()
    expect(page.locator("#commitment [name=model]")).to_have_value("google/gemma-2-2b-it")


@pytest.mark.parametrize("language", ["en", "be"])
def test_a_phone_shows_the_overview_and_accuracy_without_scrolling_sideways(
    visit, editions, language
):
    page = visit(editions, f"#words?model=org/own&lang={language}", 360)
    open_all(page)
    for cell in (".overview tbody .figure:visible", "#words .main"):
        box = page.locator(cell).last.bounding_box()
        assert box["x"] + box["width"] < 360
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_plot_puts_scores_and_chance_where_they_belong(visit, report):
    page = visit(report)
    track = page.locator("#synthetic .line:not(.axis) .track").first.bounding_box()
    box = page.locator("#synthetic .dot").first.bounding_box()
    line = page.locator("#synthetic .line:not(.axis) .track").first.evaluate(
        "(track) => parseFloat(getComputedStyle(track, '::before').left)"
    )
    places = [x / track["width"] for x in (box["x"] + box["width"] / 2 - track["x"], line)]
    assert places == pytest.approx([70 / 72, 1 / 3], abs=0.005)


def test_gaps_show_neighbours_or_one_models_pairs(visit, report):
    gaps = place(visit(report), "synthetic/gaps")
    expect(gaps.locator("tbody th:visible")).to_have_text(["best", "big", "big", "awful"])
    gaps.get_by_role("combobox").select_option(label="awful")
    expect(gaps.locator("tbody th:visible")).to_have_text(["best", "awful", "big", "awful"])


def test_the_explorer_filters_and_keeps_groups_whole(visit, report):
    explorer = place(visit(report), "synthetic/items")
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
    explorer = place(visit(report), "synthetic/items")
    explorer.locator("[name=show]").select_option("hardest")
    expect(explorer.get_by_role("status")).to_have_text("9 of 72 items match.")
    expect(explorer.locator(".group").first).to_contain_text("missed by 3 of 3")


def test_a_commitment_group_is_one_hypothesis_under_three_premises(visit, report):
    page = visit(report)
    expect(page.locator("#synthetic-commitment")).to_be_hidden()
    page.locator(".editions:visible").get_by_role("link", name="synthetic-commitment").click()
    expect(page.locator("#synthetic")).to_be_hidden()
    group, rows = page.locator("#synthetic-commitment .group").first, COMMITMENT.test[:3]
    expect(group.locator(".hypothesis p")).to_have_text([rows[0]["hypothesis"]])
    expect(group.locator(".premise p")).to_have_text([row["premise"] for row in rows])
    page.locator("#synthetic-commitment [name=operator]").select_option("modal")
    expect(page.locator("#synthetic-commitment .match")).to_have_count(6)


@pytest.mark.parametrize(("width", "language"), [(360, "be"), (1200, "en")])
def test_hostile_text_stays_text_and_fits_the_screen(visit, tmp_path, width, language):
    page = visit(report_on(hostile_workspace(tmp_path).root).html, f"#?lang={language}", width)
    open_all(page)
    page.locator("[name=source]").select_option(index=1)
    page.locator("[name=model]").select_option(index=2)
    page.locator("[name=text]").fill("<img onerror")
    page.reload()
    expect(page.locator(".match")).to_have_count(3)
    assert page.locator(".group .premise p").text_content() == HOSTILE
    assert HOSTILE in page.locator(".leaderboard .name").all_text_contents()
    assert page.evaluate("window.hacked") is None
    assert page.locator("img, a[href^=javascript]").count() == 0
    assert page.locator("script").count() == 3
    assert page.evaluate("document.documentElement.scrollWidth") == width


def test_the_tables_need_no_script(visit, report):
    page = visit(report, java_script_enabled=False)
    assert page.locator(".leaderboard:visible").count() == 2
    assert page.locator("select:visible").count() == 0


def test_the_screenshot_script_writes_an_image(report, tmp_path):
    image = tmp_path / "report.png"
    subprocess.run([sys.executable, SCRIPT, report, "--to", image, "--scale", "1"], check=True)
    assert image.read_bytes()[1:4] == b"PNG"
    assert int.from_bytes(image.read_bytes()[16:20]) == 1200
