"""The report's statistics as plain JSON values, for `belcb report --json`."""

from typing import Any

from pydantic_core import to_jsonable_python

from belcb.evaluation.results.record import PREDICTIONS
from belcb.report.boards import Board
from belcb.report.entries import Entry
from belcb.report.overview import TwinGap
from belcb.report.sections import Table
from belcb.report.write import Report


def report_json(report: Report) -> dict[str, Any]:
    tables = {
        part.key: {"title": part.title, "header": part.header, "rows": part.rows}
        for part in report.layout.files
        if isinstance(part, Table)
    }
    twins = [gaps for group in report.editions for gaps in group.twin_gaps.values()]
    value = {
        "html": report.html,
        "markdown": report.markdown,
        "files": report.files,
        "overview": tables.get("overview"),
        "tables": tables,
        "boards": [summarise(board) for board in report.boards],
        "twin_gaps": [_twin_gap(gap) for gaps in twins for gap in gaps],
        "left_out": report.left_out,
    }
    return dict(to_jsonable_python(value))


def summarise(board: Board) -> dict[str, Any]:
    provenance = board.dataset.provenance
    return {
        "dataset": board.dataset.ref.model_dump(exclude={"revision", "path"})
        | {"language": provenance.language, "original": provenance.original or None},
        "prompt_version": board.prompt_version,
        "partial": board.partial,
        "chance": board.dataset.chance,
        "human": board.human,
        "fresh_reader": board.reader,
        "models": [_entry(entry, board) for entry in board.models],
        "baselines": [_entry(entry, board) for entry in board.baselines],
        "gaps": [
            {
                "ahead": gap.ahead.title,
                "behind": gap.behind.title,
                "difference": gap.difference,
                "p_holm": gap.p_holm,
                "p": gap.difference.p_value,
                "real": gap.significant,
            }
            for gap in board.gaps
        ],
        "slice_majorities": board.majorities,
        "most_missed": [{"id": row["id"], "missed_by": n} for row, n in board.most_missed],
        "learning_curves": [
            {"title": run, "points": [{"step": s, "accuracy": score} for s, score in curve.items()]}
            for run, curve in board.curves.items()
        ],
        "not_run": board.not_run,
    }


def _entry(entry: Entry, board: Board) -> dict[str, Any]:
    return {
        "model": entry.name,
        "title": entry.title,
        "method": entry.method,
        "prompt_version": entry.result.prompt_version if entry.result else None,
        "setup": entry.result.setup if entry.result else None,
        "trained_on": entry.result.spec.model.trained_on if entry.result else None,
        "marks": entry.marks,
        "flags": entry.flags,
        "constant": entry.constant,
        "run_by_us": entry.result is not None and entry.method != PREDICTIONS,
        "tier": entry.tier,
        "rank": board.rank(entry),
        "above_chance": entry.above_chance,
        **vars(entry.scores),
        "groups_right": entry.groups_right,
        "no_answer": entry.no_answer,
        "pair_accuracy": entry.pair_accuracy,
        "rating_correlation": entry.rating_correlation,
        "traps": {tag.name: score for tag, score in entry.traps.items()},
        "accuracy_without_prior": entry.without_prior,
        "breakdowns": entry.breakdowns,
        "letters": entry.letters,
        "orders": entry.orders,
        "calibration": entry.calibration,
        "warnings": entry.warnings,
    }


def _twin_gap(gap: TwinGap) -> dict[str, Any]:
    """`difference` is the twin's accuracy minus the original's, on the items that they share."""
    on_twin, on_original = gap.items.accuracies
    clean = gap.items.clean
    return {
        "model": gap.original.name,
        "title": gap.original.title,
        "dataset": gap.original.dataset.name,
        "twin": gap.twin.dataset.name,
        "accuracy": on_original,
        "twin_accuracy": on_twin,
        "difference": gap.difference,
        "clean_difference": clean.difference if clean else None,
        "flags": gap.flags,
    }
