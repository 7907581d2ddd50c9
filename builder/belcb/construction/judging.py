"""Having written groups read: by a validator, or by a guesser that sees no premise."""

from collections.abc import Sequence
from typing import Any

from belcb.construction.answers import Approval, BlindVerdict, Guess
from belcb.construction.prompting import Unit
from belcb.construction.stage import Stage, Step
from belcb.items import BELARUSIAN, Group, Item, Verdict, digest

_PAIR = ("paragraph", "hypothesis")

APPROVE = Step(
    "validate", "original-validate", (*_PAIR, "label"), Approval, 700, "original-validate-batch"
)
VALIDATE = Step("validate", "triples-validate", _PAIR, BlindVerdict, 250)
VALIDATE_COMMITMENT = Step("validate", "commitment-validate", _PAIR, BlindVerdict, 250)
GUESS = Step("guess", "guess", ("hypothesis",), Guess, 200)


def judge(stage: Stage[Any], groups: Sequence[Group]) -> dict[str, Verdict]:
    """Verdicts by item id. An item whose replies stayed unusable has none."""
    lanes = deal_lanes(groups)
    answers = stage.ask(shown(stage.step, lanes))
    return {
        item.id: _verdict(item, stage.settings.model, answer)
        for items, lane in zip(lanes, answers, strict=True)
        for item, answer in zip(items, lane, strict=True)
        if answer
    }


def deal_lanes(groups: Sequence[Group]) -> list[list[Item]]:
    """Shuffled lanes with no two items of a group in one, and no label tied to a lane."""
    lanes: dict[int, list[Item]] = {}
    for group in groups:
        for lane, item in enumerate(sorted(group.items, key=lambda i: digest("lane", i.id))):
            lanes.setdefault(lane, []).append(item)
    return [sorted(items, key=lambda item: item.id) for items in lanes.values()]


def shown(step: Step[Any], lanes: Sequence[Sequence[Item]]) -> list[list[Unit]]:
    """What a reader gets of each item: the step's fields and nothing else."""

    def unit(item: Item) -> Unit:
        whole = {
            "paragraph": item.premise,
            "hypothesis": item.hypothesis,
            "label": BELARUSIAN[item.label],
        }
        return {key: whole[key] for key in step.fields}

    return [[unit(item) for item in lane] for lane in lanes]


def _verdict(item: Item, reader: str, answer: Approval | BlindVerdict | Guess) -> Verdict:
    if isinstance(answer, Approval):
        label = item.label if answer.verdict else None
        return Verdict(item.id, reader, label, reason=answer.explanation)
    natural = not isinstance(answer, BlindVerdict) or answer.natural
    return Verdict(item.id, reader, answer.label, natural, answer.reason)
