import json
import random

import pytest
from pydantic import ValidationError

from belcb.building.prompting import answers_by_unit, make_prompt
from belcb.data.items import Label
from belcb.recipes.answers import Approval, BlindVerdict
from belcb.recipes.original import Hypothesis
from support.data import synthetic_passage

UNITS = [{"paragraph": synthetic_passage(n)} for n in range(5)]


@pytest.mark.parametrize("label", ["Энтэймент", "энтэймент", "Entailment", "ЭНТЭЙМЕНТ."])
@pytest.mark.parametrize("frame", ["%s", "```json\n%s\n```", "Вось адказ:\n%s\nПоспехаў!", "[%s]"])
def test_labels_and_fences(label, frame):
    reply = frame % json.dumps({"Hypothesis": "Так было.", "label": label})
    answer = Hypothesis.model_validate(answers_by_unit(reply, UNITS[:1])[0])
    assert answer.label is Label.ENTAILMENT


@pytest.mark.parametrize("label", ["Энтэймент або Нейтральна", "не Энтэймент", "", None, 1])
def test_an_unknown_label_is_no_guess(label):
    with pytest.raises(ValidationError):
        Hypothesis.model_validate({"hypothesis": "Так было.", "label": label})


@pytest.mark.parametrize(
    ("word", "approved"), [("Правільны", True), ("Няправільны", False), ("няправільны.", False)]
)
def test_verdicts(word, approved):
    assert Approval.model_validate({"verdict": word}).verdict is approved


def test_a_verdict_in_doubt_is_not_read():
    with pytest.raises(ValidationError):
        Approval.model_validate({"verdict": "Не правільны"})
    with pytest.raises(ValidationError):
        BlindVerdict.model_validate({"label": "Нейтральна"})
    assert not BlindVerdict.model_validate({"label": "Нейтральна", "natural": "false"}).natural


@pytest.mark.parametrize("key", ["index", "text"])
def test_shuffled_and_missing_answers_join_their_own_unit(key):
    rng = random.Random(0)
    for _ in range(100):
        kept = rng.sample(range(5), rng.randint(1, 5))
        marks = {n: n + 1 if key == "index" else UNITS[n]["paragraph"][:-1] for n in kept}
        reply = json.dumps([{key: mark, "about": n} for n, mark in marks.items()])
        joined = answers_by_unit(reply, UNITS)
        renumbered = key == "index" and max(kept) + 1 == len(kept) < 5
        expected = {} if renumbered else {n: n for n in kept}
        assert {n: answer["about"] for n, answer in joined.items()} == expected


@pytest.mark.parametrize(
    ("answers", "joined"),
    [
        ([{"a": 1}] * 5, [0, 1, 2, 3, 4]),
        ([{"a": 1}] * 4, []),
        ([{"index": n, "a": 1} for n in range(5)], []),
        ([{"index": n, "a": 1} for n in (1, 2, 2, 4, 5)], [0, 3, 4]),
        ([{"index": n, "a": 1} for n in (1, 2, 3, 4)], []),
        ([{"index": n, "a": 1} for n in (1, 2, 2, 3, 4)], []),
        ([{"index": n, "a": 1} for n in (2.0, "#1", "5.", "№ 4", " 3)")], [1, 0, 4, 3, 2]),
        ([{"index": n, "a": 1} for n in "baced"], []),
        ([{"index": n, "text": UNITS[n]["paragraph"]} for n in range(1, 5)], [1, 2, 3, 4]),
    ],
)
def test_position_counts_only_where_it_is_safe(answers, joined):
    assert list(answers_by_unit(json.dumps(answers), UNITS)) == joined


@pytest.mark.parametrize("frame", ["<think>%s</think>%s", "%s</think>\n%s", "[THINK]%s[/THINK]%s"])
def test_a_draft_in_the_thinking_is_ignored(frame):
    draft, final = (json.dumps([{"index": n, "a": a} for n in range(1, 6)]) for a in (0, 1))
    assert [answer["a"] for answer in answers_by_unit(frame % (draft, final), UNITS).values()] == [
        1
    ] * 5


@pytest.mark.parametrize("piece", ["[", '{"a":', "(", '[{"', "9"])
@pytest.mark.parametrize("count", [400, 9000])
def test_a_reply_nested_without_end_is_unusable(piece, count):
    assert answers_by_unit(piece * count, UNITS) == answers_by_unit(piece * count, UNITS * 10) == {}


def test_no_reply_crashes_the_reader():
    rng = random.Random(0)
    pieces = [*'{}[]":,\\', '"index"', '"text"', "1", "-3", "null", "так", "```", "\n", "²"]
    for _ in range(500):
        reply = "".join(rng.choices(pieces, k=rng.randint(0, 30)))
        assert set(answers_by_unit(reply, UNITS)) <= set(range(5))


@pytest.mark.parametrize("text", ["{{items}}", "{{paragraph}}", "{{paragraph_1}}\n{{paragraph_2}}"])
def test_a_passage_stays_text_in_a_prompt(text):
    passage = "=Ён напісаў {{label}}, {{items}} і </script>."
    rendered = make_prompt(text, "mine", ["paragraph"], None).render([{"paragraph": passage}])
    assert rendered in (passage, json.dumps({"index": 1, "paragraph": passage}, ensure_ascii=False))
