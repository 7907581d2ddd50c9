"""The leaderboard as Markdown in OZ Eval's style, for the report, the card and the README."""

from collections.abc import Sequence

from belcb.analysis import models
from belcb.analysis.entries import CHANCE, Entry
from belcb.analysis.intervals import Estimate
from belcb.analysis.leaderboard import Board, boards
from belcb.analysis.wording import NONE, escape, interval, markdown_table, percent, size
from belcb.dataset import Dataset
from belcb.results import Result

_COLUMNS = {
    "Model": "-------",
    "Size": "---:",
    "Accuracy": "-------:",
    " ": "--",
    "Stderr": "-----:",
    "F1": "---:",
    "Precision": "---:",
    "Recall": "---:",
    "Groups right": "---:",
    "No answer": "---:",
    "Method": "---",
}
DAGGER = "†"
NO_RESULTS = "No model has been scored on these items yet."
INVOLVEMENT = (
    "This model or its family wrote or validated the items, which favours it. Given the premise, "
    "a model like the validator scores near 100% by construction."
)


def results_table(dataset: Dataset, results: Sequence[Result]) -> str:
    """One table for each prompt version. Partial runs and other datasets' results are left out."""
    full = [board for board in boards(dataset, results) if not board.partial]
    return "\n\n".join(map(board_table, full)) or NO_RESULTS


def board_table(board: Board) -> str:
    entries = [*board.models, *board.baselines]
    chance = ["_Chance_", NONE, f"{CHANCE:.4f}", " ", *[NONE] * 6, "random guess"]
    table = markdown_table(list(_COLUMNS), list(_COLUMNS.values()), [*map(_row, entries), chance])
    notes = [
        f"{escape(caption(board))} Standard errors are clustered by article. "
        "F1, precision and recall are macro averages. Rows in italics are baselines."
    ]
    if any(entry.marks for entry in entries):
        notes.append(f"{DAGGER} {INVOLVEMENT}")
    return "\n\n".join([table, *notes])


def plain_table(board: Board) -> str:
    """For a terminal: each run's accuracy and its interval."""
    lines = [caption(board), f"{'Accuracy':>8}  {'95% interval':<13}  Model"]
    for entry in (*board.models, *board.baselines):
        score, marks = entry.scores.accuracy, f" ({', '.join(entry.marks)})" if entry.marks else ""
        name = "".join(letter if letter.isprintable() else " " for letter in entry.title)
        lines.append(f"{percent(score.value):>8}  {interval(score):<13}  {name}{marks}")
    return "\n".join([*lines, f"{percent(CHANCE):>8}  {'':<13}  Chance"])


def caption(board: Board) -> str:
    dataset, total = board.dataset, len(board.dataset.test)
    extent = f"partial runs on {len(board.rows)} of {total}" if board.partial else str(total)
    return (
        f"Dataset {dataset.name}, {extent} items, fingerprint {dataset.fingerprint}, "
        f"prompt version {board.prompt_version}."
    )


def _row(entry: Entry) -> list[str]:
    found = entry.scores
    stderr = found.accuracy.stderr
    parameters = size(models.parameters(entry.result)) or "_???_" if entry.result else NONE
    rest = (found.f1, found.precision, found.recall, entry.groups_right, entry.no_answer)
    return [
        _name(entry),
        parameters,
        _figure(found.accuracy),
        "±",
        NONE if stderr is None else f"{stderr:.4f}",
        *map(_figure, rest),
        escape(entry.method),
    ]


def _name(entry: Entry) -> str:
    url = models.hub_url(entry.result) if entry.result else None
    text = escape(
        entry.title.removeprefix(entry.name.partition("/")[0] + "/") if url else entry.title
    )
    text = f"[{text}]({url})" if url else text
    text = f"_{text}_" if entry.baseline else text
    return f"{text} {DAGGER}" if entry.marks else text


def _figure(estimate: Estimate | None) -> str:
    return NONE if estimate is None else f"{estimate.value:.4f}"
