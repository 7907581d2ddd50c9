"""The manual's links, and the pages whose commands and code are run as they stand."""

import csv
import json
import re
import runpy
import shlex
import shutil
from collections import Counter
from glob import glob
from pathlib import Path

import pytest

from belcb import load_dataset, recipes
from belcb.base.files import json_lines
from belcb.base.paths import Workspace
from belcb.building.review.records import open_reviews
from belcb.data.items import LABELS
from belcb.evaluation import roster
from support import tiny_models, writers
from support.data import synthetic_passage
from support.publishing import belcb
from support.reviewing import hand_in
from support.services import AnthropicServer, OpenAIServer
from support.sites import CONTACT, NewsSite, Wikipedia

ROOT = Path(__file__).parents[1]
SOURCES = {"wikipedia", "news"}
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_links_every_page():
    linked = re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text("utf-8"))
    assert set(linked) == {page.name for page in ROOT.glob("docs/*.md")}


def run_commands(block):
    """Run a block's `belcb` commands as a shell would, and return their outputs."""
    outputs = []
    for line in block.splitlines():
        program, *words = shlex.split(line)
        assert program == "belcb"
        arguments = [path for word in words for path in (glob(word) if "*" in word else [word])]  # noqa: PTH207
        outputs.append(belcb(*arguments).out)
    return outputs


def fill_in_the_config(path, wiki, news):
    """What the page asks its reader to fill in, with local sites and smaller sizes."""
    changes = {
        "https://news.example.org": news.url,
        "not obtained": "cc-by-4.0",
        'kind = "wikipedia"': f'kind = "wikipedia"\nurl = "{wiki.api}"',
        "articles = 400": "articles = 40\ndelay = 0",
        "per_label = 250": "per_label = 12",
    }
    text = path.read_text("utf-8")
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    path.write_text(text, "utf-8")


def object_to_one_item():
    """Send back the exported page with our labels, but for its first item. Returns its id."""
    with open_reviews(Workspace(Path("out"))) as reviews:
        [sheet] = reviews.sheets.values()
    Path("returned").mkdir()
    Path("returned/first.txt").write_text(hand_in(sheet, wrong=[0]), "utf-8")
    return sheet.entries[0].id


def test_the_seven_steps_lead_from_articles_to_the_error_analysis(hub, monkeypatch):
    copy, estimate, sample, build, export, review, score, report = blocks(
        "original-design.md", "sh"
    )
    _, example, config = copy.split()
    shutil.copy(ROOT / example, config)
    monkeypatch.setenv("BELCB_CONTACT", CONTACT)
    with (
        Wikipedia() as wiki,
        NewsSite(50) as news,
        OpenAIServer(writers.write_original) as gpt,
        AnthropicServer(writers.approve) as claude,
    ):
        gpt.use(monkeypatch), claude.use(monkeypatch)
        fill_in_the_config(Path(config), wiki, news)
        run_commands(estimate)
        assert (wiki.visits, gpt.calls) == ([], 0)
        [passages] = run_commands(sample)
        assert {json.loads(line)["source"] for line in passages.splitlines()} == SOURCES
        run_commands(build)
        run_commands(export)
        rejected = object_to_one_item()
        run_commands(review)
        rows = load_dataset("out").test
        assert rejected not in {row["id"] for row in rows}
        assert Counter(row["label"] for row in rows) == dict.fromkeys(LABELS, 12)
        assert {row["source"] for row in rows} == SOURCES

        # The roster's own GPT and Claude, and a tiny model in place of those to download.
        hosted = [
            entry for entry in roster.load_roster() if entry.name.startswith(("GPT", "Claude"))
        ]
        tiny = roster.RosterModel("Tiny", 3, "available", tiny_models.classifier(Path("tiny")))
        monkeypatch.setattr(roster, "load_roster", lambda: [*hosted, tiny])
        gpt.answer = claude.answer = right_letter(rows)
        run_commands(score)
    run_commands(report)
    tiers = Path("out/report/tables/original-design_tiers.csv").read_text("utf-8-sig")
    scores = list(csv.DictReader(tiers.splitlines()))
    assert [row["Accuracy"] for row in scores[:-1]] == ["1"] * len(hosted)
    assert scores[-1].keys() >= {"F1", "Precision", "Recall"}
    assert "Errors of tiny" in Path("out/report/report.md").read_text("utf-8")


def right_letter(rows):
    return lambda prompt: next(row["answer"] for row in rows if row["questions"] in prompt)


def test_the_example_recipe_builds_through_exchange_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("numbers.py").write_text(blocks("recipes.md", "python")[0], "utf-8")
    Path("numbers.toml").write_text(*blocks("recipes.md", "toml"), "utf-8")
    passages = "".join(f'"{synthetic_passage(number)}"\n' for number in range(5))
    Path("articles.csv").write_text(f"text\n{passages}", "utf-8")
    monkeypatch.setitem(recipes.RECIPES, "numbers", runpy.run_path("numbers.py")["RECIPE"])
    for answer in (writers.write, writers.read):
        for name in belcb("build", "numbers.toml", "--json", code=3).json["files"]:
            requests = map(json.loads, Path(name).read_text("utf-8").splitlines())
            replies = [{"id": line["id"], "reply": answer(line["prompt"])} for line in requests]
            Path(name.replace("requests", "replies")).write_text(json_lines(replies), "utf-8")
    belcb("build", "numbers.toml")
    assert [row["passage_size"] for row in load_dataset("out").test] == ["short"] * 6
