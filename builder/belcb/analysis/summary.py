"""A board's statistics as plain JSON values, for `belcb report --json`."""

from typing import Any

from pydantic_core import to_jsonable_python

from belcb.analysis import diagnostics, models
from belcb.analysis.entries import CHANCE, Entry
from belcb.analysis.leaderboard import Board
from belcb.analysis.tiers import not_run, tier_of


def summarise(board: Board) -> dict[str, Any]:
    dataset = board.dataset
    summary = {
        "dataset": {
            "name": dataset.name,
            "fingerprint": dataset.fingerprint,
            "rows": len(dataset.test),
        },
        "prompt_version": board.prompt_version,
        "partial": board.partial,
        "chance": CHANCE,
        "models": [_entry(entry, board) for entry in board.models],
        "baselines": [_entry(entry, board) for entry in board.baselines],
        "gaps": [
            {
                "ahead": gap.ahead.title,
                "behind": gap.behind.title,
                "difference": gap.difference,
                "p_holm": gap.p_holm,
                "real": gap.real,
            }
            for gap in board.gaps
        ],
        "slice_majorities": diagnostics.majorities(board.runs[0].answers) if board.runs else {},
        "most_missed": [{"id": row["id"], "missed_by": n} for row, n in board.most_missed],
        "not_run": not_run(board),
    }
    return dict(to_jsonable_python(summary))


def _entry(entry: Entry, board: Board) -> dict[str, Any]:
    return {
        "model": entry.name,
        "title": entry.title,
        "method": entry.method,
        "setup": entry.result.setup if entry.result else None,
        "trained_on": models.training(entry.result) if entry.result else None,
        "marks": entry.marks,
        "tier": tier_of(entry),
        "rank": board.rank(entry),
        "above_chance": entry.above_chance,
        **vars(entry.scores),
        "groups_right": entry.groups_right,
        "no_answer": entry.no_answer,
        "breakdowns": diagnostics.breakdowns(entry.answers),
        "letters": diagnostics.letter_bias(entry.answers),
        "orders": diagnostics.order_effect(entry.answers),
        "calibration": diagnostics.calibration(entry.answers),
        "warnings": entry.warnings,
    }
