"""The card as a reader sees it, and its metadata as the Hub's client reads it."""

import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt

from belcb.audit import audit
from belcb.corpus.licences import licence_id, overall_licence
from belcb.dataset import CANARY, Dataset, Funnel, Provenance, Reading
from belcb.evaluation.prompt import render
from belcb.loading import load_dataset
from belcb.publishing.card import card, repository_card
from belcb.publishing.folder import write_dataset
from belcb.recipes import RECIPES
from belcb.rows import to_rows
from support.data import synthetic_groups
from support.hub import LICENCES
from support.publishing import belcb, made_up, named
from support.scored import HOSTILE, commitment_dataset

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def published(*datasets, results=()):
    return repository_card([(d, audit(d)) for d in datasets], results, "org/name")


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
    return markdown, html, re.findall(r"<[^>]*>", html)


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
    assert unescape(html).count(" ".join(text.split())) >= plain.count("zzz")
    assert markdown.count("<!-- results:") == 2
    write_dataset(with_text(text)[0], tmp_path / "dataset", markdown)
    read = DatasetCard.load(tmp_path / "dataset/README.md")
    assert (read.data.license, read.text.strip()) == ("other", markdown.strip())


def test_the_metadata_describes_the_files(hub, first, second):
    read = DatasetCard(belcb("push", "first", "second", "org/name", "--json").json["card"])
    read.validate()
    data, files = read.data.to_dict(), hub.repos["org/name"].files()
    assert (data["language"], data["license"]) == (["be"], "cc-by-sa-4.0")
    assert data["task_ids"] == ["natural-language-inference"]
    assert data["annotations_creators"] == ["machine-generated"]
    for dataset, config, info in zip(
        (first, second), data["configs"], data["dataset_info"], strict=True
    ):
        assert config["config_name"] == info["config_name"] == dataset.name
        assert info["download_size"] == sum(len(files[f["path"]]) for f in config["data_files"])
        counts = {split["name"]: split["num_examples"] for split in info["splits"]}
        assert counts == {split: len(rows) for split, rows in dataset.splits.items()}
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


def test_each_edition_has_its_own_part_and_what_they_share_is_said_once(first):
    text = published(first, commitment_dataset())
    assert re.findall(r"<!-- results:(.*)start -->", text) == ["", "synthetic-commitment:"]
    addresses = re.findall(r"^BELCB_DATASET=(\S+)", text, re.MULTILINE)
    assert addresses == ["org/name", "org/name:synthetic-commitment"]
    assert text.count(CANARY) == text.count("@misc") == 1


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
