"""All of the page's fixed wording is in web/be.toml."""

import ast
import re
from string import Formatter

import pytest
from jinja2 import Environment, nodes

from belcb.base.formatting import Phrase
from belcb.building.review.decide import CONFIRMED, CONTESTED, REJECTED
from belcb.data import items
from belcb.data.load import load_dataset
from belcb.data.names import shipped_names
from belcb.data.tags import KNOWN_TAGS
from belcb.evaluation.results.record import ModelSpec
from belcb.evaluation.roster import tier_names
from belcb.recipes import RECIPES
from belcb.report import boards, diagnostics
from belcb.report.formats import html

PHRASES = html.BELARUSIAN["phrases"]
NAMES = ("apertium-bel-rus", "en", "words", "frames")


def in_code():
    for path in [*html.WEB.parent.rglob("*.py"), html.WEB.parents[1] / "base/formatting.py"]:
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(call, ast.Call) and ast.unparse(call.func) in ("Phrase", "phrases"):
                for given in call.args:
                    assert not isinstance(given, ast.JoinedStr), "an f-string has no template"
                    choices = (
                        (given.body, given.orelse) if isinstance(given, ast.IfExp) else [given]
                    )
                    yield from (text.value for text in choices if isinstance(text, ast.Constant))
    for path in html.WEB.rglob("*.html"):
        for call in Environment().parse(path.read_text("utf-8")).find_all(nodes.Call):
            if getattr(call.node, "name", "") in ("_", "Phrase"):
                yield from (text.value for text in call.args if isinstance(text, nodes.Const))
    for name in html.SCRIPTS:
        yield from re.findall(r'say\(\s*"([^"]+)"', (html.WEB / name).read_text("utf-8"))


def in_data():
    yield from (boards.TRIAL, *tier_names().values(), *items.LABELS, items.NOT_ENTAILMENT)
    yield from (CONFIRMED, CONTESTED, REJECTED)
    yield from ModelSpec("", quantized=True, chat_template=False).conditions
    facets = (diagnostics.SOURCE, diagnostics.LENGTH, diagnostics.REVIEW, diagnostics.WRITER)
    yield from (tag.title for tag in (*facets, *KNOWN_TAGS.values()))
    for recipe in RECIPES.values():
        yield from (probe.title for probe in recipe.probes if probe.lookup)
        yield recipe.ablation.title if recipe.ablation else ""
    for name in (*shipped_names(), "open:en"):
        dataset = load_dataset(name, download=False)
        about = dataset.provenance
        yield from (getattr(text, "template", text) for text in html.description(dataset))
        yield from (*about.limits, *about.attribution, *(tag.title for tag in dataset.tags))
        for values in diagnostics.slices(dataset.test, dataset).values():
            english = (value.template for value in values if value.isascii())
            yield from (value for value in english if value not in NAMES)


@pytest.fixture(scope="module")
def wanted():
    """Without the phrases that have no words, such as `{name} [{tags}]`."""
    found = {*in_code(), *in_data()} - {"F1", "p", "{value} (n = {n})"}
    return {text for text in found if re.search("[A-Za-z]", re.sub(r"\{.*?\}", "", text))}


def test_no_fixed_phrase_lacks_a_translation(wanted):
    assert sorted(wanted - PHRASES.keys()) == []


def test_no_translation_is_left_over(wanted):
    assert sorted(PHRASES.keys() - wanted) == []


def test_a_translation_is_belarusian_and_has_its_phrases_values():
    for english, belarusian in PHRASES.items():
        ours, theirs = (
            {p[1:3] for p in Formatter().parse(t) if p[1]} for t in (english, belarusian)
        )
        assert ours == theirs, english
        assert not re.search("[ищъ']|[а-яіў][a-z]|[a-z][а-яіў]", belarusian, re.IGNORECASE), english


def test_labels_have_the_review_pages_words():
    assert {label: PHRASES[label] for label in items.LABELS} == items.BELARUSIAN


def test_values_that_are_phrases_are_translated_and_names_are_not():
    title = Phrase("{name} [{tags}]", name="Chance", tags=(Phrase("premise-blind"), "{x}"))
    assert html.belarusian(title) == "Chance [без тэксту, {x}]"
    assert html.belarusian(Phrase("A {tag} of one's own")) == "A {tag} of one's own"


def test_the_first_screens_item_is_a_real_contradiction_that_needs_no_download():
    example = html.BELARUSIAN["example"]
    rows = load_dataset("words", download=False).test
    assert [r["label"] for r in rows if example.items() <= r.items()] == ["contradiction"]
