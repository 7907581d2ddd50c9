"""The board against the roster: each model's tier, and the models that are still to be run."""

from dataclasses import dataclass
from functools import cache

from belcb.analysis import models
from belcb.analysis.entries import Entry
from belcb.analysis.leaderboard import Board
from belcb.evaluation import roster

FRONTIER, FLAGSHIP, CLASSIC, LIGHT = 1, 2, 3, 4
LIGHT_BELOW = 5e9
OTHER = "Other models"
_STATUS = {
    "gated": "Gated.",
    "needs-tuning": "Needs fine-tuning.",
    "retired": "Retired.",
    "never-existed": "Never existed.",
}
_roster = cache(roster.load_roster)
_tier_names = cache(roster.tier_names)


@dataclass(frozen=True)
class NotRun:
    name: str
    tier: str
    note: str


def tier_of(entry: Entry) -> int | None:
    """The roster's tier, or for another model the one that its kind and size suggest."""
    if entry.result is None:
        return None
    for listed in _roster():
        if _is(entry, listed.id) or _is(entry, listed.successor):
            return listed.tier
    if models.is_classic(entry.result):
        return CLASSIC
    if parameters := models.parameters(entry.result):
        return LIGHT if parameters < LIGHT_BELOW else FLAGSHIP
    return FRONTIER if models.is_hosted(entry.name) else None


def by_tier(board: Board) -> dict[str, list[Entry]]:
    tiers = [(tier_of(entry), entry) for entry in board.models]
    found = {
        _title(tier): [e for own, e in tiers if own == tier] for tier in (*_tier_names(), None)
    }
    return {title: members for title, members in found.items() if members}


def not_run(board: Board) -> list[NotRun]:
    """A successor's score is its own, so the model that it stands in for stays on this list."""
    waiting = []
    for listed in [] if board.partial else _roster():
        if any(_is(entry, listed.id) for entry in board.models):
            continue
        note = _STATUS.get(listed.status, "")
        if any(_is(entry, listed.successor) for entry in board.models):
            note += f" {listed.successor} is on the board in its place."
        elif listed.successor and listed.runs_as == listed.successor:
            note += f" Its stand-in, {listed.successor}, is not yet run."
        waiting.append(NotRun(listed.name, _title(listed.tier), note.strip()))
    return waiting


def _is(entry: Entry, model: str | None) -> bool:
    """Whether the entry is that model, however it was served, or was fine-tuned from it."""
    names = (entry.name, entry.result and models.base_model(entry.result))
    return model is not None and models.bare_name(model) in {
        models.bare_name(n) for n in names if n
    }


def _title(tier: int | None) -> str:
    return OTHER if tier is None else f"Tier {tier}: {_tier_names()[tier]}"
