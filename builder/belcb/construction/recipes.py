"""The recipes. Each says what is written, checked and asked; the build itself is the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from belcb.construction import commitment, judging
from belcb.construction.answers import KINDS, Hypothesis, Triple
from belcb.construction.checks import duplicate_fault, inference_fault
from belcb.construction.prompting import Unit
from belcb.construction.stage import Step
from belcb.items import LABELS, Group, Item, Origin, Passage, digest

OWN_LICENCE = "cc-by-sa-4.0"


@dataclass(frozen=True)
class Job:
    """One group to be written: what the generator is shown, and whose text it is."""

    unit: Unit
    origin: Origin


@dataclass(frozen=True)
class Recipe:
    """`items` turns a job's unit and the generator's answer into `size` items."""

    generate: Step[Any]
    validate: Step[Any]
    items: Callable[[Unit, Any], list[Item]]
    item_fault: Callable[[Item], str | None]
    size: int = len(LABELS)
    question: str = "question"

    def fault(self, group: Group, seen: set[str]) -> str | None:
        """The first check that `group` fails. `seen` gathers the hypotheses of sound groups."""
        faults = filter(None, map(self.item_fault, group.items))
        return next(faults, None) or duplicate_fault(group, seen)


def passage_jobs(passages: Sequence[Passage]) -> list[Job]:
    return [Job({"paragraph": passage.text}, passage.origin) for passage in passages]


def commitment_jobs(seed: int) -> list[Job]:
    return [
        Job(plan, Origin("discourse", f"discourse:{digest(plan)[:12]}", licence=OWN_LICENCE))
        for plan in commitment.plans(seed)
    ]


def _lone_item(unit: Unit, answer: Hypothesis) -> list[Item]:
    return [Item(unit["paragraph"], answer.hypothesis, answer.label)]


def _triple(unit: Unit, answer: Triple) -> list[Item]:
    features = {"kind": answer.kind if answer.kind in KINDS else ""}
    return [Item(unit["paragraph"], getattr(answer, label), label, features) for label in LABELS]


def _discourses(_: Unit, answer: commitment.Discourses) -> list[Item]:
    items = []
    for label in LABELS:
        features = getattr(answer, label).model_dump()
        features["predicate_class"] = commitment.CLASS_OF.get(features["predicate"], "")
        items.append(Item(features.pop("text"), answer.hypothesis, label, features))
    return items


RECIPES = {
    "original": Recipe(
        Step(
            "generate",
            "original-generate",
            ("paragraph",),
            Hypothesis,
            tokens=700,
            batch_prompt="original-generate-batch",
        ),
        judging.APPROVE,
        _lone_item,
        inference_fault,
        size=1,
    ),
    "triples": Recipe(
        Step("generate", "triples-generate", ("paragraph",), Triple, tokens=400),
        judging.VALIDATE,
        _triple,
        inference_fault,
    ),
    "commitment": Recipe(
        Step(
            "generate",
            "commitment-generate",
            ("predicate", "operator", "topic"),
            commitment.Discourses,
            tokens=900,
        ),
        judging.VALIDATE_COMMITMENT,
        _discourses,
        commitment.commitment_fault,
        question="question-commitment",
    ),
}
