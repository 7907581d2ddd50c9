"""What is particular to CommitmentBank items: predicates, operators, and their checks."""

import random
import re
import tomllib
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path
from typing import Annotated

from belcb.construction.answers import Answer, Text, Word, one_of
from belcb.construction.checks import statement_fault, words
from belcb.construction.prompting import Unit
from belcb.corpus.language import language_fault
from belcb.corpus.sentences import split_sentences
from belcb.items import Item
from belcb.templates import template

_TABLE = tomllib.loads(Path(__file__).with_name("predicates.toml").read_text(encoding="utf-8"))
_FORMS = {verb: re.compile(f" (?:{s})") for verbs in _TABLE.values() for verb, s in verbs.items()}

CLASS_OF = {verb: name for name, verbs in _TABLE.items() for verb in verbs}
OPERATORS = ("negation", "question", "modal", "conditional")
PERSONS = ("first", "second", "third")

_SIGNS = {
    "negation": re.compile(r"\b(не|нельга|немагчыма)\b", re.IGNORECASE),
    "question": re.compile(r"\?"),
    "modal": re.compile(r"\b(м[ао][гж]|мабыць|мусі|відаць|напэўна|[пн]а[вў]|трэба|варта)", re.I),
    "conditional": re.compile(r"\b(калі|каб)\b", re.IGNORECASE),
}
_STEM = 4


class Discourse(Answer):
    text: Text
    predicate: Annotated[Word, one_of(*CLASS_OF)]
    operator: Annotated[Word, one_of(*OPERATORS)]
    person: Annotated[Word, one_of(*PERSONS)]


class Discourses(Answer):
    hypothesis: Text
    entailment: Discourse
    contradiction: Discourse
    neutral: Discourse


def plans(seed: int) -> Iterator[Unit]:
    """Each topic once with each predicate and operator, the pairs coming round evenly."""
    rng = random.Random(seed)
    topics = template("commitment-topics").splitlines()
    pairs = list(product(CLASS_OF, OPERATORS))
    rng.shuffle(pairs)
    rng.shuffle(topics)
    for turn in range(len(topics)):
        for (predicate, operator), topic in zip(pairs, cycle(topics[turn:] + topics[:turn])):
            yield {"predicate": predicate, "operator": operator, "topic": topic}


def commitment_fault(item: Item) -> str | None:
    """The clause stands under the recorded predicate and operator, in the last sentence only."""
    if fault := statement_fault(item):
        return fault
    if language_fault(item.premise):
        return "discourse not Belarusian"
    *context, last = split_sentences(item.premise)
    if not 1 <= len(context) <= 3:
        return "discourse not 2-4 sentences"
    forms = _FORMS.get(item.features.get("predicate", ""))
    sign = _SIGNS.get(item.features.get("operator", ""))
    if not forms or not sign or item.features.get("person") not in PERSONS:
        return "unknown predicate, operator or person"
    if not (verb := forms.search(words(last))) or not sign.search(last):
        return "predicate or operator not in the last sentence"
    clause = _stems(item.hypothesis)
    if len(clause & _stems(words(last)[verb.end() :])) < 0.6 * len(clause):
        return "clause not under the predicate"
    if any(clause <= _stems(sentence) for sentence in context):
        return "context repeats the clause"
    return None


def _stems(text: str) -> set[str]:
    """Word beginnings, which survive a change of case or of у to ў."""
    return {word.replace("ў", "у")[:_STEM] for word in words(text).split() if len(word) > 2}
