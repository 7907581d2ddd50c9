"""From results to leaderboards: find each one's dataset, check it, and join or split parts."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from belcb import migrate
from belcb.base.errors import UserError
from belcb.data.dataset import Dataset
from belcb.data.load import combined_datasets, dataset_of
from belcb.evaluation.results.check import find_damage
from belcb.evaluation.results.parts import join_complete_runs, with_part_results
from belcb.evaluation.results.record import Result
from belcb.report.boards import Board, arrange
from belcb.report.entries import Entry, from_result


@dataclass(frozen=True)
class LeftOut:
    """A result that is on no board, and why."""

    model: str
    dataset: str
    reason: str

    def __str__(self) -> str:
        return f"Left out {self.model} on {self.dataset}: {self.reason}"


def gather(
    results: Sequence[Result], known: Sequence[Dataset] = ()
) -> tuple[list[Board], list[LeftOut]]:
    """Boards for all results. Of two results of one run, the earlier in `results` is kept.

    Results on parts count for their whole, and the other way round.
    A dataset not among `known` is loaded by the name in the result.
    """
    sound, left_out = _check_results(results, known)
    measured = migrate.without_repeated(list(with_part_results(sound)))
    datasets = {result.dataset.fingerprint: result.items for result in reversed(measured)}
    runs: dict[str, dict[Hashable, Entry]] = defaultdict(dict)
    # Once a file's result on one part loses to another file's, its total no longer holds.
    superseded: set[Path | None] = set()
    for result in measured:
        if result.path and result.path in superseded and result.items.parts:
            continue
        entry = from_result(result, datasets[result.dataset.fingerprint])
        kept = runs[result.dataset.fingerprint].setdefault(result.spec.key, entry)
        if kept.labels != entry.labels:
            superseded.add(result.path)
            left_out.append(_conflict(result, kept))
    for whole in combined_datasets([*datasets.values(), *known]):
        for result in join_complete_runs(measured, whole):
            entry = from_result(result, datasets.setdefault(whole.fingerprint, whole))
            runs[whole.fingerprint].setdefault(result.spec.key, entry)
    boards = [board for entries in runs.values() for board in arrange(list(entries.values()))]
    return boards, left_out


def _conflict(result: Result, kept: Entry) -> LeftOut:
    kept_path = kept.result.path if kept.result else None
    reason = (
        f"its file {result.path} is the same run as {kept_path}, which is shown, but has other "
        "answers. Delete one of them, or run one again under another --name."
    )
    return LeftOut(result.model, result.dataset.name, reason)


def _check_results(
    results: Sequence[Result], known: Sequence[Dataset]
) -> tuple[list[Result], list[LeftOut]]:
    """The results that pass the check, each with its dataset as `items`, and those left out."""
    available = [dataset for whole in known for dataset in (whole, *whole.parts)]
    datasets = {dataset.fingerprint: dataset for dataset in reversed(available)}
    load_errors: dict[str, str] = {}
    sound, left_out = [], []
    for result in migrate.without_repeated(results):
        ref = result.dataset
        if ref.fingerprint not in datasets and repr(ref) not in load_errors:
            try:
                datasets[ref.fingerprint] = dataset_of(ref, known)
            except UserError as error:
                load_errors[repr(ref)] = str(error)
        dataset = datasets.get(ref.fingerprint)
        if dataset is None:
            left_out.append(LeftOut(result.model, ref.name, load_errors[repr(ref)]))
        elif problem := find_damage(result, dataset):
            left_out.append(LeftOut(result.model, ref.name, f"{problem}. Run the model again."))
        else:
            result.items = dataset
            sound.append(result)
    return sound, left_out
