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
    units = list(chain(*assignment.lanes))
    answers = list(chain(*stage.ask(assignment.lanes)))
    if broker.dry_run:
        return 0
    unanswered = [unit for unit, answer in zip(units, answers, strict=True) if not answer]
    all_refused = all(stage.refusal(unit) for unit in unanswered)
    stage.forget(unanswered)
    problem = f"{settings.model} gave no usable answer to {len(unanswered)} of {len(units)}."
    none_answered = unanswered and not any(answers)
    is_partial = not all_refused or len(unanswered) > UNREAD_LIMIT * len(units)
    if none_answered or (is_partial and assignment.needs_all):
        raise UserError(f"{problem} Nothing was stored; the same command asks for those again.")
    if unanswered:
        logging.getLogger(__name__).warning("%s", problem)
    return assignment.store(stage)


def verdicts_on(groups: Sequence[Group], stage: Stage[Any]) -> dict[str, Verdict]:
    """A stage's verdicts by item id, once it has been asked. An unanswered item has none."""
    items = [item for group in groups for item in group.items]
    answers = stage.versioned([_shown(stage.step, item) for item in items])
    seat, ablated = stage.step.seat_and_ablated
    verdicts = {}
    for item, (answer, version) in zip(items, answers, strict=True):
        if answer:
            verdict = _verdict(item, stage.settings.model, answer)
            verdicts[item.id] = replace(verdict, seat=seat, ablated=ablated, model_version=version)
    return verdicts


def validator_stages(
    recipe: Recipe, validators: Sequence[StageSettings], broker: Broker
) -> list[Stage[Any]]:
    """A stage per validator. If a recipe needs more raters, the models take its seats in turn."""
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
    for turn, stage in enumerate(validators, 1):
        _add_verdicts(stage, {c: c.verdicts for c in standing}, per_item=turn)
        for candidate in standing:
            candidate.take_label_from_ratings()
        standing = [c for c in standing if c.is_rated or not c.objection(turn)]
    if guesser:
        passed = [c for c in standing if not c.objection(len(validators))]
        _add_verdicts(guesser, {c: c.guesses for c in passed}, per_item=1)


def _add_verdicts(
    stage: Stage[Any], verdicts_of: dict[Candidate, list[Verdict]], per_item: int
) -> None:
    """Ask about the items that have fewer than `per_item` verdicts. Extend the lists in place."""
    counts = Counter(verdict.item_id for verdicts in verdicts_of.values() for verdict in verdicts)
    groups = []
    for candidate in verdicts_of:
        items = tuple(item for item in candidate.group.items if counts[item.id] < per_item)
        groups.append(replace(candidate.group, items=items))
    stage.ask(deal_lanes(stage.step, groups))
    new = verdicts_on(groups, stage)
    for group, verdicts in zip(groups, verdicts_of.values(), strict=True):
        verdicts.extend(new[item.id] for item in group.items if item.id in new)


def deal_lanes(step: Step[Any], groups: Sequence[Group]) -> list[list[Unit]]:
    """Shuffled lanes with no two items of a group in one. Items that look alike are asked once."""
    ids_of = {
        tuple(_shown(step, item).items()): (item.id, group.id)
        for group in groups
        for item in sorted(group.items, key=lambda item: item.id)
    }
    units = sorted(ids_of, key=lambda unit: ids_of[unit])
    if step.seat:  # Each seat sees an item among other neighbours.
        units.sort(key=lambda unit: digest(step.seat, ids_of[unit]))
    lanes: dict[int, list[Unit]] = {}
    for unit, lane in zip(units, lanes_of([ids_of[unit] for unit in units]), strict=True):
        lanes.setdefault(lane, []).append(dict(unit))
    return [lanes[lane] for lane in sorted(lanes)]


def _shown(step: Step[Any], item: Item) -> Unit:
    """What a reader gets of an item: the step's fields and nothing else."""
    premise = step.hide(item.premise, item.features) if step.hide else item.premise
    texts = {"paragraph": premise, "hypothesis": item.hypothesis, "label": BELARUSIAN[item.label]}
    return {key: texts[key] for key in step.fields}


def _verdict(item: Item, reader: str, answer: AnswerSchema) -> Verdict:
    if isinstance(answer, Approval):
        label = item.label if answer.verdict else None
        return Verdict(item.id, reader, label, reason=answer.explanation)
    fields = answer.model_dump(include={"label", "natural", "reason", "premise", "rating"})
    fields.setdefault("label", None)
    if fields.get("rating") is not None:
        fields["label"] = label_of([fields["rating"]])
    return Verdict(item.id, reader, **fields)
