"""The card as a reader sees it, and its metadata as the Hub's client reads it."""

import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

from belcb import load_dataset
from belcb.building.audit import audit
from belcb.data.dataset import CANARY, Dataset
from belcb.data.licences import licence_id, overall_licence
from belcb.data.provenance import Funnel, Provenance, Reading
from belcb.data.rows import to_rows
from belcb.evaluation.prompt import render
from belcb.publishing.card import repository_pages, workspace_pages
from belcb.publishing.folder import write_dataset
from belcb.recipes import RECIPES
from support.data import synthetic_groups
from support.hub import LICENCES
from support.publishing import belcb, made_up, named, table
from support.scored import HOSTILE, commitment_dataset

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def pages(*datasets, results=()):
    return repository_pages([(d, audit(d)) for d in datasets], results, "org/name")


def published(*datasets, results=()):
    """The card, and then every page behind it."""
    return "\n".join(pages(*datasets, results=results).values())


def card(dataset, found, spec=""):
    return "\n".join(workspace_pages(dataset, found, spec).values())


def with_text(text):
    """A dataset and a result with `text` wherever a card shows someone's words."""
    dataset = named("plain")
    for row in dataset.test:
        row.update(source=text, licence=text)
    lists = dict.fromkeys(("attribution", "limits", "warnings", "writers", "validators"), (text,))
    provenance = Provenance(
        name=text,
        recipe=text,
        description=text,
        funnel=Funnel(dropped={text: 3}),
        review={"findings": [text]},
        **lists,
    )
    dataset = replace(dataset, provenance=provenance)
    return dataset, made_up(dataset, text, method=text, prompt_version=text)


def outline(text):
    dataset, result = with_text(text)
    markdown = published(dataset, results=[result])
    html = MARKDOWN.render(markdown)
    return markdown, html, re.findall(r"<[^>]*>", re.sub(r"about/\S*\.md|results:\S*:", "", html))


@pytest.mark.parametrize(
    "text",
    [
        HOSTILE,
        "x\n<!-- results:end -->\n<!-- results:evil:start -->",
        "x\n---\nlicense: mit\n---\n",
        "```\n~~~",
        "# heading",
        "- item",
        "1. item",
        "---",
        "> quote",
        "    code",
        "a | b \\",
        "[x]: https://example.org",
    ],
)
def test_text_stays_text(text, tmp_path):
    markdown, html, tags = outline(text)
    _, plain, plain_tags = outline("zzz")
    assert tags == plain_tags
    outside_code = re.sub(r"<code.*?</code>|href=\S+|<!--.*?-->", "", plain, flags=re.DOTALL)
    assert unescape(html).count(" ".join(text.split())) >= outside_code.count("zzz") > 10
    assert markdown.count("<!-- results:") == 4
    write_dataset(with_text(text)[0], tmp_path / "dataset", {"README.md": markdown})
    read = DatasetCard.load(tmp_path / "dataset/README.md")
    assert (read.data.license, read.text.strip()) == ("other", markdown.strip())


def test_the_metadata_describes_the_files(hub, first, second):
    read = DatasetCard(belcb("push", "first", "second", "org/name", "--json").json["card"])
    read.validate()
    data, files = read.data.to_dict(), hub.repos["org/name"].files()
    assert (data["language"], data["license"]) == (["be"], "cc-by-sa-4.0")
    assert data["task_ids"] == ["natural-language-inference"]
    assert data["annotations_creators"] == ["machine-generated"]
    assert [config["config_name"] for config in data["configs"]] == ["first", "second"]
    info, paths = data["dataset_info"], [f["path"] for f in data["configs"][0]["data_files"]]
    assert (info["config_name"], info["download_size"]) == (
        "first",
        sum(len(files[p]) for p in paths),
    )
    counts = {split["name"]: split["num_examples"] for split in info["splits"]}
    assert counts == {split: len(rows) for split, rows in first.splits.items()}
    columns = [feature["name"] for feature in info["features"]]
    assert columns[:5] == ["index", "questions", "options", "answer", "answer_index"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_printed_prompt_is_the_one_that_a_model_gets(recipe):
    tags = [tag.name for tag in RECIPES[recipe].tags]
    rows = to_rows(synthetic_groups(4), question=RECIPES[recipe].question, tags=tags)
    dataset = Dataset({"test": rows}, Provenance(name="plain", recipe=recipe))
    row, text = dataset.test[0], card(dataset, audit(dataset))
    prompt, question = [t.content[:-1] for t in MARKDOWN.parse(text) if t.type == "fence"][:2]
    options = dict(zip(("option_a", "option_b", "option_c"), row["options"], strict=True))
    assert prompt.format(question=question.format(**row), **options) == render(row)


def test_the_figures_and_the_limits_follow_the_data(first):
    text = published(first)
    for fact in (
        "|test|30|10|10|",
        "10 entailment, 10 contradiction, 10 neutral",
        "|news|21|cc-by-sa-4.0|",
        first.fingerprint,
        "model-written and model-labelled",
        "No native speaker has reviewed",
    ):
        assert fact in text
    first.provenance.review = {"findings": ["9 of 30 items were reviewed."]}
    assert "- 9 of 30 items were reviewed." in published(first)
    assert "No native speaker" not in published(first)


def test_each_edition_has_its_own_page_and_the_card_links_to_it(first):
    front, *behind = (written := pages(first, commitment_dataset())).values()
    assert re.findall(r"\((about/.*?)\)", front) == list(written)[1:]
    assert re.findall(r"^BELCB_DATASET=(\S+)", front, re.MULTILINE) == ["org/name"]
    assert front.count(CANARY) == front.count("@misc") == 1
    assert ["## Audit" in text for text in (front, *behind)] == [False, True, True]


@pytest.mark.reference
def test_the_card_of_all_is_short_and_says_at_once_who_labelled_it(reference, monkeypatch):
    monkeypatch.setenv("BELCB_CORPUS", str(reference / "data/corpus"))
    done = belcb("push", "all", "org/name", "--dry-run", "--json").json
    text = DatasetCard(done["card"]).text.strip()
    assert list(done["configs"]) == ["core", "words", "frames", "natural", "open"]
    assert (text.splitlines()[0], len(done["card"].splitlines()) < 190) == ("# Belarusian CB", True)
    assert "No native speaker has reviewed them" in "".join(text.splitlines()[:10])


def test_the_citation_credits_a_datasets_own_authors(first):
    assert "author = {{org}}" in published(first)
    first.provenance.authors = ["Першы калектыў", "R&D {lab}"]
    assert r"author = {{Першы калектыў} and {R\&D lab}}" in published(first)
    assert "contributors" not in published(first) + published(named("words"))
    assert "{{The Belarusian CB contributors}}" in published(load_dataset("frames"))


def test_rows_without_a_standard_licence_get_its_name_and_its_file(hub, first):
    def push(licence):
        for row in first.all_rows:
            row["licence"] = licence
        write_dataset(first, Path("first"))
        belcb("push", "first", "org/name")
        files = hub.repos["org/name"].files()
        return DatasetCard(files["README.md"].decode()).data, files.get("LICENSE")

    data, terms = push("permission: by letter")
    assert (data.license, data["license_name"], data["license_link"]) == (
        "other",
        "per-row",
        "LICENSE",
    )
    assert b"news, 21 rows: permission: by letter" in terms == Path("first/LICENSE").read_bytes()
    data, terms = push("cc-by-4.0")
    assert (data.get("license_name"), terms, Path("first/LICENSE").exists()) == (None, None, False)
    repo = hub.repos["org/name"]
    repo.commit(repo.files() | {"LICENSE": b"My terms"}, "By hand")
    Path("first/LICENSE").write_text("Mine too")
    assert push("permission: by letter")[1] == b"My terms"
    assert Path("first/LICENSE").read_text() == "Mine too"


@pytest.mark.parametrize("spec", ["ws", "ws/dataset"])
def test_a_push_takes_the_scores_of_its_workspace(spec):
    write_dataset(dataset := named("mine"), Path("ws/dataset"))
    made_up(dataset, "/home/me/tuned", skill=1).save(Path("ws/results"))
    text = belcb("push", spec, "org/name", "--json").json["card"]
    assert ("|tuned|_???_|1.0000|" in table(text), "/home/me" in text) == (True, False)


def test_a_workspaces_score_gives_way_to_a_submitted_one_and_hides_its_folder(hub):
    write_dataset(dataset := named("mine"), Path("work/ws/dataset"))
    Path("work/clients/acme").mkdir(parents=True)
    Path("work/clients/acme/config.json").touch()
    made_up(dataset, "clients/acme", skill=0).save(Path("work/ws/results"))
    assert "clients" not in belcb("push", "work/ws", "org/name", "--json").json["card"]
    better = made_up(dataset, "acme", skill=1).save(Path("runs"))
    belcb("submit", better, "--repo", "org/name", "--no-pr", "--replace")
    done = belcb("push", "work/ws", "org/name", "--json")
    assert (done.json["status"], "other answers" in done.err) == ("unchanged", True)


def test_the_card_claims_a_canary_only_where_the_rows_have_it(first):
    first.test[0]["canary"] = ""
    assert CANARY not in published(first)


@pytest.mark.parametrize("name", ["words", "frames"])
def test_the_card_shows_what_the_labels_hang_on(name):
    dataset = load_dataset(name)
    about, labels = dataset.provenance, {row["id"]: row["label"] for row in dataset.test}
    about.readings = [
        Reading(reader="whole-reader", with_premise=True, labels=dict(list(labels.items())[:50])),
        Reading(reader="cut-reader", with_premise=True, ablated=True, labels=labels),
    ]
    found = audit(dataset)
    text = card(dataset, found).partition("## What the labels hang on")[2].partition("\n## ")[0]
    shown = unescape(MARKDOWN.render(text))
    results = {check.key: check.result for check in found.checks}
    for key in ("agreement", "ablated_reading", "ablation", "premise_blind"):
        assert results[key] in shown
    assert all(model in shown for model in (*about.writers, *(r.reader for r in about.readings)))


def test_a_stray_file_among_the_submitted_results_does_not_stop_a_card(first, monkeypatch):
    monkeypatch.setattr("belcb.publishing.card.SUBMITTED_RESULTS", Path("results"))
    made_up(first, "sound").save(Path("results/first")).with_name("stray.json").write_text("{}")
    assert "|sound|" in card(first, audit(first))


def test_only_the_shipped_edition_is_scored_by_its_name():
    belcb("build", "starter", "--out", "shipped")
    namesake = named("starter")
    assert "BELCB_DATASET=starter " in Path("shipped/dataset/README.md").read_text("utf-8")
    assert "BELCB_DATASET=PATH_OR_HUB_ID " in card(namesake, audit(namesake), "starter.toml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CC BY-SA 4.0", "cc-by-sa-4.0"),
        (" cc_by 4.0 International", "cc-by-4.0"),
        ("https://creativecommons.org/licenses/by-sa/3.0/deed.be", "cc-by-sa-3.0"),
        ("https://creativecommons.org/publicdomain/zero/1.0/", "cc0-1.0"),
        ("https://creativecommons.org/licenses/by-nc/4.0/", "cc-by-nc-4.0"),
        ("Permission: the editor's letter of 1 May", "permission"),
    ],
)
def test_a_licence_is_read_as_people_write_it(text, expected):
    assert licence_id(text) == expected


@pytest.mark.parametrize(
    ("parts", "whole"),
    [
        (["CC BY 4.0"], "cc-by-4.0"),
        (["cc-by-4.0", "cc-by-sa-3.0", "CC0"], "cc-by-sa-4.0"),
        (["cc-by-sa-2.5"], "cc-by-sa-4.0"),
        (["cc-by-sa-4.0", "permission: by letter"], "other"),
        (["cc-by-sa-4.0", ""], "other"),
        ([""], "unknown"),
    ],
)
def test_the_whole_has_a_licence_that_covers_its_parts_and_that_the_hub_knows(parts, whole):
    assert overall_licence(parts) == whole
    assert whole in LICENCES
