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
    entry, count = from_result(result, result.items), len(result.predictions)
    items = f"{count} of {result.dataset.rows}" if result.partial else str(count)
    notes = [f"{items} items", result.method, *tags_of(result)]
    lines = [f"{result.model} on {result.dataset.name} ({', '.join(notes)})"]
    for key, name in NAMES.items():
        lines.append(
            f"  {name:<10}{_score(result.metrics[key], result.metrics.get(f'{key}_stderr'))}"
        )
    lines.append(
        f"Chance is {entry.dataset.chance:.3f}. The last three are macro averages; ± is one "
        "standard error."
    )
    for name, score in sections.further_scores(entry).items():
        aside = _ASIDES.get(name, "")
        lines += [f"{name}: {_score(score.value, score.stderr)}{aside}"] if score else []
    unanswered = entry.labels.count(None)
    remarks = {
        f"{unanswered} items got no answer and count as wrong.": unanswered,
        f"Over {UNREAD_LIMIT:.0%} of the answers are unread, so the score may understate the "
        "model.": result.many_unread,
        f"{result.run.get('from_journal')} of {result.run.get('replies')} replies came from the "
        f"journal; {result.run.get('follow_ups')} were follow-ups.": "replies" in result.run,
        f"A constant answer: always {entry.constant}. It gets no rank.": entry.constant,
        "Not run by us: the answers come from a file.": result.method == PREDICTIONS,
        _orders(entry.orders) if entry.orders else "": entry.orders,
        _score_line(entry): is_core(entry.dataset) and not (entry.partial or entry.baseline),
        "This is a partial run, so it is not a score to publish.": entry.partial,
        TRIAL: entry.dataset.provenance.trial,
        f"Wrote {result.path}": result.path,
    }
    return "\n".join([*lines, *(text for text, applies in remarks.items() if applies)])


def _score_line(entry: Entry) -> str:
    span = interval(entry.accuracy)
    return f"Belarusian CB score: {figure(entry.accuracy)}" + f" (95% interval {span})" * bool(span)


def _score(value: float | None, error: float | None) -> str:
    return f"{value:.3f}" + ("" if error is None else f" ± {error:.3f}")


def _orders(effect: OrderEffect) -> str:
    shares = ", ".join(f"{letter} {share.value:.0%}" for letter, share in effect.chosen.items())
    steady = round(effect.stable.value * effect.stable.n)
    return (
        f"Under all six orders: accuracy {effect.accuracy.value:.3f}; "
        f"{shares and f'letters {shares}; '}{steady} of {effect.stable.n} items keep their label."
    )


def plain_table(board: Board, yours: Sequence[Result] = ()) -> str:
    keys, rows = {result.spec.key for result in yours}, []
    for entry in (*board.models, *board.baselines):
        is_yours = entry.result and entry.result.spec.key in keys
        rows.append(
            (entry.accuracy, entry.title, (*["your run"] * bool(is_yours), *flags_on([entry])))
        )
    references = [(score, name, ()) for name, _, score in sections.references(board)]
    trial = [TRIAL] if board.dataset.provenance.trial else []
    return "\n".join([one_line(board.caption), *_lines("Accuracy", [*rows, *references]), *trial])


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


def plain_edition(edition: BoardGroup) -> str:
    blocks = [plain_table(board) for board in edition.boards]
    for twin, gaps in edition.twin_gaps.items():
        rows = [(gap.loss, gap.original.title, gap.flags) for gap in gaps]
        names = twin.dataset.name, gaps[0].original.dataset.name
        commoner, rarer = names[::-1] if gaps[0].language == LACINKA else names
        title = f"Accuracy on {commoner} less accuracy on {rarer}."
        blocks.append("\n".join([one_line(title), *_lines("Loss", rows)]))
    return "\n\n".join(blocks)


def _lines(measure: str, rows: Sequence[tuple[Cell, str, tuple[str, ...]]]) -> Iterator[str]:
    yield f"{measure:>8}  {'95% interval':<14}  Model"
    for score, name, flags in rows:
        title = one_line(f"{name} ({', '.join(flags)})" if flags else name)
        yield f"{figure(score):>8}  {interval(score):<14}  {title}"


def comparison(found: Comparison) -> str:
    lines = [f"A  {found.accuracy_a:.3f}  {found.a}", f"B  {found.accuracy_b:.3f}  {found.b}"]
    lines.append(f"A less B on {found.n} shared items: {_difference(found)}")
    if found.clean:
        lines.append(f"On the {found.clean.n} with a clean premise: {_difference(found.clean)}")
    return "\n".join([*lines, *found.notes])


def _difference(found: Comparison) -> str:
    if found.p is None:
        return f"{found.difference:+.3f}; one article gives no interval"
    span = f"{found.ci95_low:+.3f} to {found.ci95_high:+.3f}"
    return f"{found.difference:+.3f} (95% interval {span}, p = {found.p:.2g})"
