"""Having written groups read: by a validator, or by a guesser that sees no premise."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, cycle, islice
from typing import Any

from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.building.candidates import Candidate
from belcb.building.config import StageSettings
from belcb.building.stage import Stage
from belcb.data.items import BELARUSIAN, UNREAD_LIMIT, Group, Item, Verdict
from belcb.data.scale import label_of
from belcb.providers.broker import Broker
from belcb.providers.requests import lanes_of
from belcb.recipes.answers import AnswerSchema, Approval
from belcb.recipes.recipe import Recipe, Step, Unit


@dataclass(frozen=True)
class Assignment:
    """What a reader is asked about an edition. `store` files the answers, and counts them.

    One that `needs_all` is stored whole or not at all.
    """

    step: Step[Any]
    lanes: Sequence[Sequence[Unit]]
    store: Callable[[Stage[Any]], int]
    needs_all: bool = False


def ask_reader(assignment: Assignment, settings: StageSettings, broker: Broker) -> int:
    """Ask, within the broker's cap, and store. The next run asks again for unusable replies."""
    stage = Stage(assignment.step, settings, broker)
    answers, units = list(chain(*stage.ask(assignment.lanes))), list(chain(*assignment.lanes))
    if broker.dry_run:
        return 0
    unanswered = [unit for unit, answer in zip(units, answers, strict=True) if not answer]
    unusable = [unit for unit in unanswered if not stage.refusal(unit)]
    stage.forget(unanswered)
    problem = f"{settings.model} gave no usable answer to {len(unanswered)} of {len(units)}."
    is_partial = unusable or len(unanswered) > UNREAD_LIMIT * len(units)
    if (unanswered and not any(answers)) or (is_partial and assignment.needs_all):
        raise UserError(f"{problem} Nothing was stored; the same command asks for those again.")
    if unanswered:
        logging.getLogger(__name__).warning("%s", problem)
    return assignment.store(stage)


def verdicts_on(groups: Sequence[Group], stage: Stage[Any]) -> dict[str, Verdict]:
    """A stage's verdicts by item id, once it has been asked. An unanswered item has none."""
    items = [item for group in groups for item in group.items]
    units, reader = [_shown(stage.step, item) for item in items], stage.settings.model
    seat, ablated = stage.step.asked_as
    return {
        item.id: replace(
            _verdict(item, reader, answer), seat=seat, ablated=ablated, model_version=version
        )
        for item, (answer, version) in zip(items, stage.versioned(units), strict=True)
        if answer
    }


def validator_stages(
    recipe: Recipe, validators: Sequence[StageSettings], broker: Broker
) -> list[Stage[Any]]:
    """Where a recipe needs more raters than there are models, they take its seats in turn."""
    if len(validators) >= recipe.raters:
        return [Stage(recipe.validate, validator, broker) for validator in validators]
    seats = enumerate(islice(cycle(validators), recipe.raters), 1)
    return [Stage(recipe.validate.in_seat(seat), validator, broker) for seat, validator in seats]


def judge_in_turn(
    standing: list[Candidate], validators: Sequence[Stage[Any]], guesser: Stage[Any] | None = None
) -> None:
    """Each reader gets the groups that those before it passed, less the items that need no more.

    A rated item goes to all the raters, since only their mean passes or fails it.
    """

    def add(stage: Stage[Any], answers: dict[Candidate, list[Verdict]], turn: int) -> None:
        had = Counter(answer.item_id for said in answers.values() for answer in said)
        items = {c: tuple(item for item in c.group.items if had[item.id] < turn) for c in answers}
        groups = [replace(c.group, items=items[c]) for c in answers]
        stage.ask(deal_lanes(stage.step, groups))
        new = verdicts_on(groups, stage)
        for c, said in answers.items():
            said += [new[item.id] for item in items[c] if item.id in new]

    for turn, stage in enumerate(validators, 1):
        add(stage, {c: c.verdicts for c in standing}, turn)
        for c in standing:
            c.take_label_from_ratings()
        standing = [c for c in standing if c.is_rated or not c.objection(turn)]
    if guesser:
        add(guesser, {c: c.guesses for c in standing if not c.objection(len(validators))}, 1)


def deal_lanes(step: Step[Any], groups: Sequence[Group]) -> list[list[Unit]]:
    """Shuffled lanes with no two items of a group in one. Items that look alike are asked once."""
    distinct = {
        tuple(_shown(step, item).items()): (item.id, group.id)
        for group in groups
        for item in sorted(group.items, key=lambda item: item.id)
    }
    members = sorted(distinct.items(), key=lambda entry: entry[1])
    if step.seat:  # Each seat sees an item among other neighbours.
        members.sort(key=lambda entry: digest(step.seat, entry[1]))
    lanes: dict[int, list[Unit]] = {}
    for lane, (unit, _) in zip(lanes_of([ids for _, ids in members]), members, strict=True):
        lanes.setdefault(lane, []).append(dict(unit))
    return [lanes[lane] for lane in sorted(lanes)]


def _shown(step: Step[Any], item: Item) -> Unit:
    """What a reader gets of an item: the step's fields and nothing else."""
    premise = step.hide(item.premise, item.features) if step.hide else item.premise
    texts = {"paragraph": premise, "hypothesis": item.hypothesis}
    return {key: (texts | {"label": BELARUSIAN[item.label]})[key] for key in step.fields}


def _verdict(item: Item, reader: str, answer: AnswerSchema) -> Verdict:
    if isinstance(answer, Approval):
        label = item.label if answer.verdict else None
        return Verdict(item.id, reader, label, reason=answer.explanation)
    said: dict[str, Any] = {"label": None} | answer.model_dump(
        include={"label", "natural", "reason", "premise", "rating"}
    )
    if said.get("rating") is not None:
        said["label"] = label_of([said["rating"]])
    return Verdict(item.id, reader, **said)
