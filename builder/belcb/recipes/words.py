"""Mirrors: one premise under two keys that Russian does not share, which swap the labels."""

import random
import re
from collections.abc import Iterator
from itertools import cycle
from typing import Annotated, Any

from belcb.base.belarusian.language import check_language
from belcb.base.templates import load_template
from belcb.data.items import LABELS, Group, Item, Label
from belcb.data.tags import Tag
from belcb.recipes.answers import AnswerSchema, BlindVerdict, Text, Word, one_of
from belcb.recipes.checks import check_inference, spaced
from belcb.recipes.recipe import PAIR, Ablation, Job, Recipe, Step, Targets, Unit

GAP = "___"
KINDS = {"word": 5, "false friend": 2, "idiom": 2, "form": 1}
LETTERS = "бвгдзклмнпрстхцчш"


class Key(AnswerSchema):
    """What fills the gap, and what a reader who knows only Russian makes of it."""

    key: Text
    text: Text
    russian: Annotated[Word, one_of("opaque", "shared", "opposite")]


class Mirror(AnswerSchema):
    """`first` follows under the first key and is false under the second; `second` the reverse."""

    premise: Text
    first_key: Key
    second_key: Key
    first: Text
    second: Text
    neutral: Text


def _plans(seed: int) -> Iterator[Unit]:
    topics = load_template("words-topics").splitlines()
    places = [(topic, letter) for topic in topics for letter in LETTERS]
    random.Random(seed).shuffle(places)
    # The kinds take turns, and each drops out of a round once it has had its share.
    turns = range(max(KINDS.values()))
    kinds = cycle(kind for turn in turns for kind, share in KINDS.items() if turn < share)
    for (topic, letter), kind in zip(places, kinds, strict=False):
        yield {"kind": kind, "topic": topic, "letter": letter}


def _items(unit: Unit, mirror: Mirror) -> list[Item]:
    """No key is `attested`: that takes a dictionary made by people, not the writer's word."""
    swapped = (Label.CONTRADICTION, Label.ENTAILMENT, Label.NEUTRAL)
    hypotheses = (mirror.first, mirror.second, mirror.neutral)
    items = []
    for key, labels, opposite in (
        (mirror.first_key, LABELS, swapped),
        (mirror.second_key, swapped, LABELS),
    ):
        premise = mirror.premise.replace(GAP, key.text)
        tags = {"kind": unit["kind"], "key": key.key, "key_text": key.text}
        tags["key_shared"] = "yes" if key.russian == "shared" else "no"
        for hypothesis, label, misread in zip(hypotheses, labels, opposite, strict=True):
            trap = {"russian_label": misread.value} if key.russian == "opposite" else {}
            items.append(Item(premise, hypothesis, label, tags | trap))
    return items


def _check_item(item: Item) -> str | None:
    if spaced(item.premise).count(spaced(item.features.get("key_text", ""))) != 1:
        return "key not once in the premise"
    return "premise not Belarusian" if check_language(item.premise) else check_inference(item)


def _check_group(group: Group, seen: set[str]) -> str | None:
    items = group.items
    forms = {spaced(item.features.get(tag, "")) for item in items for tag in ("key", "key_text")}
    if any(form in spaced(item.hypothesis) for form in forms for item in items):
        return "key in a hypothesis"
    keys = {f"key:{item.features.get('key')}" for item in items}
    masked_premises = {_masked(item.premise, item.features) for item in items}
    hypotheses = {item.hypothesis for item in items}
    labelled = {(item.hypothesis, item.label) for item in items}
    two_keys_in_one_premise = len(keys) == 2 and len(masked_premises) == 1
    # Two hypotheses have both labels, and the neutral has one.
    labels_swap = len(hypotheses) == 3 and len(labelled) == 5
    if not (two_keys_in_one_premise and labels_swap):
        return "not a mirror"
    if keys & seen:
        return "key used before"
    seen |= keys
    return None


def _masked(premise: str, tags: Any) -> str:
    return re.sub(rf"(?<![\w’]){re.escape(tags['key_text'])}(?![\w’])", GAP, premise)


RECIPE = Recipe(
    generate=Step(
        name="generate",
        prompt="words-generate",
        fields=("kind", "topic", "letter"),
        answer=Mirror,
        tokens=700,
    ),
    validate=Step(
        name="validate", prompt="words-validate", fields=PAIR, answer=BlindVerdict, tokens=250
    ),
    items=_items,
    check_item=_check_item,
    size=6,
    check_group=_check_group,
    plan=lambda seed: [Job.invented(unit, "invented") for unit in _plans(seed)],
    tags=(
        Tag(
            name="kind",
            title="Kind of key",
            description="A word with no Russian cognate, a false friend, an idiom or a form.",
        ),
        Tag(name="key", title="Key", description="Its dictionary form.", sliced=False),
        Tag(name="key_text", title="Key in the text", description="As it stands.", sliced=False),
        Tag(
            name="key_shared", title="Key shared with Russian", description="As a model judged it."
        ),
        Tag(
            name="attested",
            title="Attested by",
            description="The human-made dictionary that knows the key in this sense, if any. "
            "The printed ones were read by a model.",
            review_if_empty=True,
        ),
        Tag(
            name="dictionary_check",
            title="In printed dictionaries",
            description="What a model found on looking the key up in three of them. "
            "Empty where it was not looked up.",
            review_first=("rival sense", "variant only", "not found"),
        ),
        Tag(
            name="russian_label",
            title="Falls for the false friend",
            description="The label that a false friend's Russian sense leads to.",
            sliced=False,
            trap=True,
        ),
    ),
    mix=("kind", KINDS),
    review_question=load_template("review-question"),
    review_task=load_template("review-words"),
    card="A group is a mirror: one premise under two keys, with the same three hypotheses under "
    "both. The other key swaps entailment and contradiction, so a model that ignores the key gets "
    "a minimal-pair accuracy of 50%.",
    targets=Targets(without_premise=0.42, agreement=0.95, unnatural=0.02),
    ablation=Ablation(
        title="the key masked",
        note=f"у кожным тэксце адно слова ці выраз схаваны за {GAP}",
        apply=_masked,
        labels=(Label.ENTAILMENT, Label.CONTRADICTION),
    ),
)
