"""A result, a board or a comparison in a few lines, for the terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from belcb.base.formatting import Cell, aligned, figure, interval, one_line, with_interval
from belcb.data.core import is_core
from belcb.data.items import UNREAD_LIMIT
from belcb.data.twin import LACINKA
from belcb.evaluation.results.record import PREDICTIONS, Result
from belcb.report import sections
from belcb.report.boards import TRIAL, Board
from belcb.report.compare import Comparison
from belcb.report.diagnostics import OrderEffect
from belcb.report.entries import Entry, flags_on, from_result, tags_of
from belcb.report.overview import BoardGroup

NAMES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}
_ASIDES: dict[str, str] = {
    sections.PAIRS: " (chance is 0.500)",
    sections.PRIOR_REMOVED: " (a diagnostic, not the score)",
}


def summary(result: Result) -> str:
    entry = from_result(result, result.items)
    count = len(result.predictions)
    items = f"{count} of {result.dataset.rows}" if result.partial else str(count)
    notes = [f"{items} items", result.method, *tags_of(result)]
    lines = [f"{result.model} on {result.dataset.name} ({', '.join(notes)})"]
    for key, name in NAMES.items():
        error = result.metrics.get(f"{key}_stderr")
        lines.append(f"  {name:<10}{_score(result.metrics[key], error)}")
    lines.append(
        f"Chance is {entry.dataset.chance:.3f}. The last three are macro averages; ± is one "
        "standard error."
    )
    for name, score in sections.further_scores(entry).items():
        if score:
            lines.append(f"{name}: {_score(score.value, score.stderr)}{_ASIDES.get(name, '')}")
    return "\n".join([*lines, *_remarks(result, entry)])


def _remarks(result: Result, entry: Entry) -> Iterator[str]:
    run = result.run
    if unanswered := entry.labels.count(None):
        yield f"{unanswered} items got no answer and count as wrong."
    if result.many_unanswered:
        yield (
            f"Over {UNREAD_LIMIT:.0%} of the answers are unread, so the score may understate the "
            "model."
        )
    if "replies" in run:
        yield (
            f"{run.get('from_journal')} of {run['replies']} replies came from the journal; "
            f"{run.get('follow_ups')} were follow-ups."
        )
    if entry.constant:
        yield f"A constant answer: always {entry.constant}. It gets no rank."
    if result.method == PREDICTIONS:
        yield "Not run by us: the answers come from a file."
    if entry.orders:
        yield _orders(entry.orders)
    if is_core(entry.dataset) and not (entry.partial or entry.baseline):
        yield _score_line(entry)
    if entry.partial:
        yield "This is a partial run, so it is not a score to publish."
    if entry.dataset.provenance.trial:
        yield TRIAL
    if result.path:
        yield f"Wrote {result.path}"


def _score_line(entry: Entry) -> str:
    line = f"Belarusian CB score: {figure(entry.accuracy)}"
    span = interval(entry.accuracy)
    return f"{line} (95% interval {span})" if span else line


def _score(value: float | None, error: float | None) -> str:
    return f"{value:.3f}" + ("" if error is None else f" ± {error:.3f}")


def _orders(effect: OrderEffect) -> str:
    shares = ", ".join(f"{letter} {share.value:.0%}" for letter, share in effect.chosen.items())
    letters = f"letters {shares}; " if shares else ""
    stable = round(effect.stable.value * effect.stable.n)
    return (
        f"Under all six orders: accuracy {effect.accuracy.value:.3f}; "
        f"{letters}{stable} of {effect.stable.n} items keep their label."
    )


def plain_table(board: Board, yours: Sequence[Result] = ()) -> str:
    your_keys = {result.spec.key for result in yours}
    rows = []
    for entry in (*board.models, *board.baselines):
        flags = flags_on([entry])
        if entry.result and entry.result.spec.key in your_keys:
            flags = ("your run", *flags)
        rows.append((entry.accuracy, entry.title, flags))
    references = [(score, name, ()) for name, _, score in sections.references(board)]
    trial = [TRIAL] if board.dataset.provenance.trial else []
    return "\n".join([one_line(board.caption), *_lines("Accuracy", [*rows, *references]), *trial])


def your_tables(boards: Sequence[Board], yours: Sequence[Result]) -> list[str]:
    """The tables of the datasets that your results are on, or else the first table."""
    your_datasets = {result.dataset.fingerprint for result in yours}
    shown = [board for board in boards if board.dataset.fingerprint in your_datasets]
    return [plain_table(board, yours) for board in shown or boards[:1]]


def plain_tiers(board: Board) -> str:
    """The table by tier. Partial runs have none, and get the plain one."""
    if not (table := sections.by_tier(board)):
        return plain_table(board)
    rows = [["", *table.header[2:]]]
    for tier, members in groupby(table.rows, key=lambda row: row[0]):
        rows.append([str(tier), *[""] * (len(table.header) - 2)])
        rows += [
            [f"- {name}", with_interval(score), *map(figure, more)]
            for _, name, score, *more in members
        ]
    return f"{one_line(board.caption)}\n{aligned(rows, numbers=range(1, len(rows[0])))}"


def plain_group(group: BoardGroup) -> str:
    blocks = [plain_table(board) for board in group.boards]
    for twin, gaps in group.twin_gaps.items():
        rows = [(gap.loss, gap.original.title, gap.flags) for gap in gaps]
        original, other = gaps[0].original.dataset.name, twin.dataset.name
        commoner, rarer = (original, other) if gaps[0].language == LACINKA else (other, original)
        title = f"Accuracy on {commoner} less accuracy on {rarer}."
        blocks.append("\n".join([one_line(title), *_lines("Loss", rows)]))
    return "\n\n".join(blocks)


def _lines(measure: str, rows: Sequence[tuple[Cell, str, tuple[str, ...]]]) -> Iterator[str]:
    yield f"{measure:>8}  {'95% interval':<14}  Model"
    for score, name, flags in rows:
        title = one_line(f"{name} ({', '.join(flags)})" if flags else name)
        yield f"{figure(score):>8}  {interval(score):<14}  {title}"


def comparison(compared: Comparison) -> str:
    lines = [
        f"A  {compared.accuracy_a:.3f}  {compared.a}",
        f"B  {compared.accuracy_b:.3f}  {compared.b}",
        f"A less B on {compared.n} shared items: {_difference(compared)}",
    ]
    if clean := compared.clean:
        lines.append(f"On the {clean.n} with a clean premise: {_difference(clean)}")
    return "\n".join([*lines, *compared.notes])


def _difference(compared: Comparison) -> str:
    if compared.p is None:
        return f"{compared.difference:+.3f}; one article gives no interval"
    span = f"{compared.ci95_low:+.3f} to {compared.ci95_high:+.3f}"
    return f"{compared.difference:+.3f} (95% interval {span}, p = {compared.p:.2g})"
