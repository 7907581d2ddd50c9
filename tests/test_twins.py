"""Twins: made from a copy of the starter edition, with a stand-in for translation."""

import json
import re
import shutil

import pytest

import belcb
from belcb.base.errors import UserError
from belcb.base.paths import EDITIONS, EditionFolder
from belcb.data.items import BELARUSIAN, Label
from support import writers
from support.publishing import belcb as command
from support.publishing import refusal
from support.services import AnthropicServer, OpenAIServer


def units(prompt):
    lines = re.findall(r'^\{"index": \d+, "(?:language|paragraph)".*$', prompt, re.MULTILINE)
    return [json.loads(line) for line in lines]


LOUD = str.maketrans("АЕЎ", "ΛΣΩ")


def loud(text):
    """A language that is not Belarusian."""
    return text.upper().translate(LOUD)


def shout(prompt):
    said = [{k: loud(u[k]).split("\n") for k in ("premises", "hypotheses")} for u in units(prompt)]
    return writers.reply([{"index": n, **texts} for n, texts in enumerate(said, 1)])


@pytest.fixture
def edition(tmp_path, monkeypatch):
    """`mine:xx`, in which the reader disputes the first row."""
    monkeypatch.chdir(tmp_path)
    folder = EditionFolder(shutil.copytree(EDITIONS / "starter", tmp_path / "mine"))
    folder.twin("xx").root.mkdir(parents=True)
    folder.twin("xx").plan.write_text('language = "Capitals"\ntranslator = "openai:gpt-6-sol"\n')
    rows = belcb.load_dataset("mine").test
    words = {loud(row["hypothesis"]): BELARUSIAN[Label(row["label"])] for row in rows}
    words[loud(rows[0]["hypothesis"])] = "Незразумела"

    def read(prompt):
        said = [{"label": words[unit["hypothesis"]], "natural": True} for unit in units(prompt)]
        return writers.reply([{"index": n, **answer} for n, answer in enumerate(said, 1)])

    with OpenAIServer(shout) as gpt, AnthropicServer(read) as claude:
        gpt.use(monkeypatch), claude.use(monkeypatch)
        command("edition", "translate", "mine:xx", "openai:gpt-6-sol", "--batch-size", 25)
        assert "No group has passed" in refusal("edition", "freeze", "mine:xx")
        command("edition", "judge", "mine:xx", "anthropic:claude-sonnet-5-5", "--batch-size", 50)
    command("edition", "freeze", "mine:xx")
    return folder


def test_a_group_whose_labels_do_not_survive_leaves_only_the_twin(edition):
    original, twin = belcb.load_dataset("mine"), belcb.load_dataset("mine:xx")
    assert (len(original.test), twin.name, twin.config_name) == (150, "mine:xx", "mine-xx")
    assert (twin.provenance.original, twin.provenance.language) == (original.fingerprint, "xx")
    assert twin.provenance.funnel.dropped == {"validator disagreed": 3}
    for row, source in zip(twin.test, original.test[3:], strict=True):
        assert (row["original_id"], row["language"]) == (source["id"], "xx")
        assert row["premise"] == loud(source["premise"]) in row["questions"]
        assert all(row[key] == source[key] for key in ("label", "options", "article_id", "kind"))

    gold = {row["hypothesis"]: row["label"] for row in original.test}
    runs = [belcb.evaluate(lambda _, h: gold.get(h, "neutral"), d) for d in (original, twin)]
    gap = belcb.compare(*runs)
    assert (gap.n, gap.difference) == (147, pytest.approx(2 / 3))


def test_a_changed_translation_is_refused_until_it_is_judged_and_frozen(edition):
    path = edition.twin("xx").candidates / "translations.jsonl"
    line = json.loads(path.read_bytes().splitlines()[-1]) | {"hypothesis": "ІНШАЕ."}
    path.with_name("z.jsonl").write_text(json.dumps(line))
    with pytest.raises(UserError, match="do not match their fingerprint"):
        belcb.load_dataset("mine:xx")
    assert command("edition", "freeze", "mine:xx", "--json").json["rows"] == 144


def test_every_edition_has_a_twin_in_lacinka(tmp_path):
    built = belcb.build("starter:be-latn", tmp_path).dataset
    assert belcb.load_dataset(tmp_path).test == built.test
    assert not re.search("[а-яёіў]", " ".join(r["premise"] + r["hypothesis"] for r in built.test))
    assert "Paśla hulni ŭ karty majontak Lipava adyšoŭ susiedu." in {
        r["hypothesis"] for r in built.test
    }


def test_an_unknown_twin_gets_the_known_ones():
    assert "be-latn, en, ru" in refusal("audit", "words:pl")


def test_open_gives_its_labels_without_its_source_text(tmp_path, monkeypatch):
    from belcb.data.load import load_dataset

    monkeypatch.setenv("BELCB_CORPUS", str(tmp_path))
    for name in ("open", "open:en", "open:be-latn"):
        bare = load_dataset(name, download=False)
        assert not bare.has_text
        assert {row["premise"] for row in bare.test} == {""}
        with pytest.raises(UserError, match="without its premises"):
            belcb.evaluate(lambda premise, hypothesis: "neutral", bare)
    assert load_dataset("open", download=False).fingerprint == "a95858ac81501842"


def test_a_twin_takes_no_ablated_verdicts(tmp_path):
    arguments = "edition", "judge", "words:en", "exchange:reader", "--ablated", "--out", tmp_path
    assert "--ablated works on the Belarusian" in refusal(*arguments)
