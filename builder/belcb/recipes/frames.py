"""One clause and one neutral context under three last sentences, which alone settle the label."""

from collections.abc import Iterator
from itertools import cycle
from typing import Annotated

from belcb.base.belarusian.language import check_language
from belcb.base.belarusian.sentences import split_sentences
from belcb.base.templates import load_template
from belcb.data.dataset import Row
from belcb.data.items import LABELS, Group, Item, words
from belcb.data.tags import Tag
from belcb.recipes.answers import AnswerSchema, Text, Word, one_of
from belcb.recipes.checks import check_statement, holds_clause, spaced, without_last_sentence
from belcb.recipes.commitment import CLASS_OF, EMBEDDING_TAGS, OPERATORS, PERSONS, with_topics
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

CLASSES = ("factive", "non-factive", "neg-raising", "implicative", "counterfactive")
COMPLEMENTISERS = ("што", "ці", "каб", "нібыта", "быццам")
PREDICATES = (
    *CLASS_OF,
    *("радавацца", "здзівіцца", "хаваць", "пераканацца", "правяраць", "пытацца", "запэўніваць"),
    *("здолець", "паспець", "адважыцца", "дабіцца", "прыкідвацца", "хлусіць", "выдумаць"),
)
NONE = "none"
COMPLEMENTISER = Tag(
    name="complementiser",
    title="Complementiser",
    description="The word that opens the clause, or none, as before an infinitive.",
)

_VALUES = {
    "predicate_class": CLASSES,
    "operator": (*OPERATORS, NONE),
    "person": (*PERSONS, NONE),
    "complementiser": (*COMPLEMENTISERS, NONE),
}


class Frame(AnswerSchema):
    """A last sentence, and how it embeds the clause."""

    sentence: Text
    predicate: Word
    predicate_class: Annotated[Word, one_of(*_VALUES["predicate_class"])]
    operator: Annotated[Word, one_of(*_VALUES["operator"])]
    person: Annotated[Word, one_of(*_VALUES["person"])]
    complementiser: Annotated[Word, one_of(*_VALUES["complementiser"])]


class Frames(AnswerSchema):
    """A group as the generator writes it."""

    context: Text
    hypothesis: Text
    entailment: Frame
    contradiction: Frame
    neutral: Frame


def _plans(seed: int) -> Iterator[Unit]:
    complementisers = cycle(COMPLEMENTISERS)
    for predicate, topic in with_topics(PREDICATES, seed):
        yield {"predicate": predicate, "complementiser": next(complementisers), "topic": topic}


def _items(_: Unit, answer: Frames) -> list[Item]:
    items = []
    for label in LABELS:
        tags = getattr(answer, label).model_dump()
        sentence = tags.pop("sentence")
        items.append(Item(f"{answer.context} {sentence}", answer.hypothesis, label, tags))
    return items


def _check_item(item: Item) -> str | None:
    *context, last = split_sentences(item.premise)
    tags = item.features
    if not 1 <= len(context) <= 2:
        return "context not 1-2 sentences"
    if not tags.get("predicate") or any(tags.get(tag) not in _VALUES[tag] for tag in _VALUES):
        return "unknown predicate, class, operator, person or complementiser"
    if tags["complementiser"] != NONE and spaced(tags["complementiser"]) not in spaced(last):
        return "complementiser not in the last sentence"
    if not holds_clause(last, item.hypothesis):
        return "clause not in the last sentence"
    return "premise not Belarusian" if check_language(item.premise) else check_statement(item)


def _check_group(group: Group, _: set[str]) -> str | None:
    shared = {(without_last_sentence(item.premise), item.hypothesis) for item in group.items}
    return "more than the last sentence differs" if len(shared) > 1 else None


def _cue_words(row: Row) -> str:
    """Which of ці and быццам or нібыта the last sentence has, and on which side не stands."""
    last = words(split_sentences(row["premise"])[-1])
    clause_start = next((i for i, word in enumerate(last) if word in COMPLEMENTISERS), len(last))
    cues = []
    if "ці" in last:
        cues.append("ці")
    if "быццам" in last or "нібыта" in last:
        cues.append("быццам")
    if "не" in last[:clause_start]:
        cues.append("не before the clause")
    if "не" in last[clause_start:]:
        cues.append("не in the clause")
    return ", ".join(cues)


RECIPE = Recipe(
    generate=Step(
        name="generate",
        prompt="frames-generate",
        fields=("predicate", "complementiser", "topic"),
        answer=Frames,
        tokens=800,
    ),
    validate=VALIDATE_COMMITMENT,
    items=_items,
    check_item=_check_item,
    question=load_template("question-commitment"),
    check_group=_check_group,
    plan=lambda seed: [Job.invented(unit, "invented") for unit in _plans(seed)],
    tags=(
        *EMBEDDING_TAGS,
        COMPLEMENTISER,
        Tag(
            name="outright",
            title="Answer stated outright",
            description="Whether the last sentence gives the answer in so many words, and not "
            "through the embedding alone, as a fresh model read it.",
        ),
    ),
    review_question=load_template("review-question-commitment"),
    review_task=load_template("review-commitment"),
    card="A group is one hypothesis and one context under three last sentences, which commit the "
    "speaker to the clause, to its opposite, or to neither.",
    targets=Targets(overlap=0.55, agreement=0.92, unnatural=0.02),
    probes=(
        Probe(
            key="last_sentence",
            title="Last-sentence classifier",
            sees=lambda row: split_sentences(row["premise"])[-1],
            target=0.55,
            balanced_words=True,
        ),
        Probe(
            key="cue_words", title="Lookup of cue words", sees=_cue_words, target=0.55, lookup=True
        ),
    ),
    ablation=WITHOUT_LAST_SENTENCE,
)
