"""One clause under a predicate and an operator, in three discourses that settle its label."""

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import cycle, product
from typing import Annotated, TypeVar

from belcb.base.belarusian.language import check_language
from belcb.base.belarusian.sentences import split_sentences
from belcb.base.templates import load_template
from belcb.data.items import LABELS, Item
from belcb.data.tags import STANDARD_TAGS
from belcb.recipes.answers import AnswerSchema, Text, Word, one_of
from belcb.recipes.checks import check_statement, holds_clause, spaced, stems
from belcb.recipes.recipe import (
    VALIDATE_COMMITMENT,
    WITHOUT_LAST_SENTENCE,
    Job,
    Probe,
    Recipe,
    Step,
    Targets,
    Unit,
)

T = TypeVar("T")

# Each predicate has a pattern for the start of its forms. No native speaker has checked them.
PREDICATE_STEMS = {
    "factive": {
        "ведаць": "веда",
        "разумець": "з?разуме",
        "заўважыць": "заўваж",
        "даведацца": "давед",
        "памятаць": "памята|помн",
        "шкадаваць": "(па)?шкад",
        "усведамляць": "[уў]свед",
        "здагадвацца": "здагад",
        "бачыць": "[уў]?бач",
        "забыць": "заб[ыу]",
        "высветліць": "высветл|высвятл",
        "прызнаць": "прызна",
        "адчуваць": "адчу",
    },
    "non-factive": {
        "казаць": "с?ка[зж]",
        "сцвярджаць": "сцвярдж|сцвердз",
        "заявіць": "зая[вў]",
        "паведаміць": "паведам",
        "дапускаць": "дапу[сш]",
        "спадзявацца": "спадз[яе]",
        "чуць": "(па)?чу",
        "пісаць": "(на)?пі[сш]",
        "падазраваць": "падазр|западозр",
        "баяцца": "ба[яюі]|бой",
        "даказаць": "дака[зж]",
        "абяцаць": "(па)?абяца",
        "сумнявацца": "сумн[яе]",
        "папярэдзіць": "папярэдз|папярэдж",
    },
    "neg-raising": {
        "думаць": "(па)?дума",
        "лічыць": "(па)?ліч",
        "верыць": "(па)?вер",
        "меркаваць": "мерка|мярк",
        "здавацца": "зда",
        "чакаць": "чака",
        "уяўляць": "[уў]я[вў]",
    },
}
_FORMS = {
    verb: re.compile(f" (?:{stem})")
    for verbs in PREDICATE_STEMS.values()
    for verb, stem in verbs.items()
}

CLASS_OF = {verb: name for name, verbs in PREDICATE_STEMS.items() for verb in verbs}
OPERATORS = ("negation", "question", "modal", "conditional")
PERSONS = ("first", "second", "third")
EMBEDDING_TAGS = tuple(
    STANDARD_TAGS[name] for name in ("predicate", "predicate_class", "operator", "person")
)

_SIGNS = {
    "negation": re.compile(r"\b(не|нельга|немагчыма)\b", re.IGNORECASE),
    "question": re.compile(r"\?"),
    "modal": re.compile(r"\b(м[ао][гж]|мабыць|мусі|відаць|напэўна|[пн]а[вў]|трэба|варта)", re.I),
    "conditional": re.compile(r"\b(калі|каб)\b", re.IGNORECASE),
}


class Discourse(AnswerSchema):
    text: Text
    predicate: Annotated[Word, one_of(*CLASS_OF)]
    operator: Annotated[Word, one_of(*OPERATORS)]
    person: Annotated[Word, one_of(*PERSONS)]


class Discourses(AnswerSchema):
    hypothesis: Text
    entailment: Discourse
    contradiction: Discourse
    neutral: Discourse


def with_topics(cases: Iterable[T], seed: int) -> Iterator[tuple[T, str]]:
    """Pair each case once with each topic, so that every case comes once before any comes twice."""
    rng = random.Random(seed)
    order = list(cases)
    topics = load_template("commitment-topics").splitlines()
    rng.shuffle(order)
    rng.shuffle(topics)
    for turn in range(len(topics)):
        yield from zip(order, cycle(topics[turn:] + topics[:turn]))


def plans(seed: int) -> Iterator[Unit]:
    for (predicate, operator), topic in with_topics(product(CLASS_OF, OPERATORS), seed):
        yield {"predicate": predicate, "operator": operator, "topic": topic}


def _check_item(item: Item) -> str | None:
    """The clause stands under the recorded predicate and operator, in the last sentence only."""
    if reason := check_statement(item):
        return reason
    if check_language(item.premise):
        return "discourse not Belarusian"
    *context, last = split_sentences(item.premise)
    if not 1 <= len(context) <= 3:
        return "discourse not 2-4 sentences"
    forms = _FORMS.get(item.features.get("predicate", ""))
    sign = _SIGNS.get(item.features.get("operator", ""))
    if not forms or not sign or item.features.get("person") not in PERSONS:
        return "unknown predicate, operator or person"
    verb = forms.search(spaced(last))
    if not verb or not sign.search(last):
        return "predicate or operator not in the last sentence"
    if not holds_clause(spaced(last)[verb.end() :], item.hypothesis):
        return "clause not under the predicate"
    if any(stems(item.hypothesis) <= stems(sentence) for sentence in context):
        return "context repeats the clause"
    return None


def _items(_: Unit, answer: Discourses) -> list[Item]:
    items = []
    for label in LABELS:
        features = getattr(answer, label).model_dump()
        features["predicate_class"] = CLASS_OF.get(features["predicate"], "")
        premise = features.pop("text")
        items.append(Item(premise, answer.hypothesis, label, features))
    return items


PREDICATE_LOOKUP = Probe(
    key="predicate_lookup",
    title="Predicate-and-operator lookup",
    sees=lambda row: f"{row['predicate']} {row['operator']}",
    target=0.60,
    lookup=True,
)
RECIPE = Recipe(
    generate=Step(
        name="generate",
        prompt="commitment-generate",
        fields=("predicate", "operator", "topic"),
        answer=Discourses,
        tokens=900,
    ),
    validate=VALIDATE_COMMITMENT,
    items=_items,
    check_item=_check_item,
    question=load_template("question-commitment"),
    plan=lambda seed: [Job.invented(unit, "discourse") for unit in plans(seed)],
    tags=EMBEDDING_TAGS,
    review_question=load_template("review-question-commitment"),
    review_task=load_template("review-commitment"),
    # Only the premise varies within a group, so whatever sees it has a looser target.
    targets=Targets(overlap=0.60, agreement=0.92),
    probes=(
        PREDICATE_LOOKUP,
        Probe(
            key="premise_only",
            title="Premise-only classifier",
            sees=lambda row: row["premise"],
            target=0.60,
        ),
    ),
    ablation=replace(WITHOUT_LAST_SENTENCE, by_construction=False),
)
