"""The words and frames recipes, run live on synthetic text."""

import json
import re
from collections import Counter
from dataclasses import replace

import pytest

import belcb
from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.building.audit import audit
from belcb.data.items import BELARUSIAN, Group, Label, Origin
from belcb.recipes import RECIPES, frames, words
from support import writers
from support.services import AnthropicServer, OpenAIServer


def planned(prompt):
    lines = re.findall(r'^\{"index": \d+, "(?:kind|predicate|paragraph)".*$', prompt, re.MULTILINE)
    return [json.loads(line) for line in lines]


def number(unit):
    return int(digest({**unit, "index": 0}), 16) % 10**7


def mirror(unit, **changes):
    n = number(unit)
    return {
        "premise": f"Алена ўвечары купіла ___ за {n} рублёў. Ганна таксама хадзіла ў краму.",
        "first_key": {"key": f"дыван{n}", "text": f"дыван{n}", "russian": "opposite"},
        "second_key": {"key": f"канапа{n}", "text": f"канапу{n}", "russian": "opaque"},
        "first": f"Пакупка Алены за {n} рублёў ляжыць на падлозе.",
        "second": f"Пакупка Алены за {n} рублёў стаіць у куце.",
        "neutral": f"Пакупка Ганны за {n} рублёў стаіць у куце.",
        **changes,
    }


def framed(unit):
    clause = f"аўтобус нумар {number(unit)} ужо прыехаў"
    tags = {"predicate": "ведаць", "predicate_class": "factive", "operator": "negation"}
    tags |= {"person": "third", "complementiser": "што"}
    return {
        "context": "Алена ўвечары прыйшла на вакзал.",
        "hypothesis": f"{clause.capitalize()}.",
        "entailment": {"sentence": f"Яна не ведае, што {clause}.", **tags},
        "contradiction": {"sentence": f"Яна дарэмна думае, што {clause}.", **tags},
        "neutral": {"sentence": f"Яна не ведае, ці {clause}.", **tags, "complementiser": "ці"},
    }


def label_of(premise, hypothesis):
    if "Ганны" in hypothesis or ", ці " in premise:
        return Label.NEUTRAL
    wrong = "дарэмна" in premise or ("дыван" in premise) != ("падлозе" in hypothesis)
    return Label.CONTRADICTION if wrong else Label.ENTAILMENT


def build(tmp_path, monkeypatch, recipe, write, per_label):
    def generate(prompt):
        return writers.reply([{"index": unit["index"], **write(unit)} for unit in planned(prompt)])

    def validate(prompt):
        labels = [label_of(unit["paragraph"], unit["hypothesis"]) for unit in planned(prompt)]
        said = [{"label": BELARUSIAN[label], "natural": True} for label in labels]
        return writers.reply([{"index": n, **answer} for n, answer in enumerate(said, 1)])

    config = writers.write_config(tmp_path, per_label, articles=(), top=f'recipe = "{recipe}"')
    with OpenAIServer(generate) as gpt, AnthropicServer(validate) as claude:
        gpt.use(monkeypatch), claude.use(monkeypatch)
        built = belcb.build(config, tmp_path / "out")
    for prompt in claude.prompts:
        numbers = [re.search(r"\d+", unit["hypothesis"])[0] for unit in planned(prompt)]
        assert len(set(numbers)) == len(numbers), "a reader saw two items of a group"
    return built.dataset, {check.key: check for check in built.audit.checks}


def test_words_builds_mirrors_in_the_planned_mix(tmp_path, monkeypatch):
    dataset, checks = build(tmp_path, monkeypatch, "words", mirror, per_label=20)
    kinds = Counter(row["kind"] for row in dataset.test)
    assert kinds == {"word": 30, "false friend": 12, "idiom": 12, "form": 6}
    assert (checks["ablation"].passed, checks["ablation"].value) == (True, 0.5)
    assert {row["attested"] for row in dataset.test} == {""}
    traps = {(row["label"], row["russian_label"]) for row in dataset.test if row["russian_label"]}
    assert traps == {
        ("entailment", "contradiction"),
        ("contradiction", "entailment"),
        ("neutral",) * 2,
    }

    leaky = [dict(row) for row in dataset.test]
    next(row for row in leaky if row["label"] == "entailment")["premise"] += " Вось так."
    found = audit(replace(dataset, splits={"test": leaky}))
    assert "ablation" in [check.key for check in found.checks if check.passed is False]


def test_frames_is_one_third_by_construction_and_its_stock_words_fail(tmp_path, monkeypatch):
    dataset, checks = build(tmp_path, monkeypatch, "frames", framed, per_label=10)
    assert Counter(row["complementiser"] for row in dataset.test) == {"што": 20, "ці": 10}
    assert checks["ablation"].value == checks["premise_blind"].value == 1 / 3
    assert checks["last_sentence"].passed is checks["last_sentence_words"].passed is False


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({}, None),
        ({"premise": "Алена ўвечары нешта купіла. Ганна спала."}, "key not once in the premise"),
        ({"first": "Алена ўчора купіла дыван."}, "key in a hypothesis"),
        ({"neutral": "Пакупка ляжыць у хаце.", "second": "Пакупка ляжыць у хаце."}, "not a mirror"),
    ],
)
def test_a_mirror_is_checked_in_code(changes, fault):
    key = {"first_key": {"key": "дыван", "text": "дыван", "russian": "opaque"}}
    answer = words.Mirror(**mirror({}, **key, **changes))
    group = Group(tuple(words.RECIPE.items({"kind": "word"}, answer)), Origin("s", "a"), "w")
    seen = set()
    assert words.RECIPE.drop_reason(group, seen) == fault
    assert words.RECIPE.drop_reason(group, seen) == (fault or "key used before")


def test_frames_may_differ_in_the_last_sentence_alone():
    items = frames.RECIPE.items({}, frames.Frames(**framed({})))
    items[0] = replace(items[0], premise=items[0].premise.replace("ўвечары", "ўранні"))
    fault = RECIPES["frames"].drop_reason(Group(tuple(items), Origin("s", "a"), "w"), set())
    assert fault == "more than the last sentence differs"


def test_a_split_of_words_takes_whole_mirrors(tmp_path):
    config = writers.write_config(tmp_path, per_label=5, articles=(), top='recipe = "words"')
    with pytest.raises(UserError, match="multiples of 2"):
        belcb.build(config, tmp_path / "out")


def test_a_garbled_premise_is_dropped_and_the_rest_are_tagged(tmp_path, monkeypatch):
    def validate(prompt):
        answers = json.loads(writers.read(prompt))["items"]
        for answer, unit in zip(answers, writers.units(prompt), strict=True):
            answer["premise"] = "Garbled" if writers.chance(unit["paragraph"]) < 0.3 else "clean"
        return writers.reply(answers)

    with OpenAIServer(writers.write) as gpt, AnthropicServer(validate) as claude:
        gpt.use(monkeypatch), claude.use(monkeypatch)
        dataset = belcb.build(writers.write_config(tmp_path), tmp_path / "out").dataset
    assert dataset.provenance.funnel.dropped["validator found the premise garbled"] >= 3
    assert all(writers.chance(row["premise"]) >= 0.3 for row in dataset.test)
    assert {row["premise_quality"] for row in dataset.test} == {"clean"}
