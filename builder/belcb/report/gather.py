"""From results to leaderboards: find each one's dataset, check it, and join or split parts."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from belcb import migrate
from belcb.base.errors import UserError
from belcb.data.dataset import Dataset
from belcb.data.load import dataset_of, wholes_of
from belcb.evaluation.results.check import find_damage
from belcb.evaluation.results.parts import joined, with_shares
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
    """Boards for all results. Of two results of one run, the earlier in `results` stays.

    Results on parts count for their whole, and the other way round.
    A dataset not among `known` is loaded by the name in the result.
    """
    sound, left_out = _sound(results, known)
    measured = migrate.without_repeated(list(with_shares(sound)))
    datasets = {result.dataset.fingerprint: result.items for result in reversed(measured)}
    runs: dict[str, dict[Hashable, Entry]] = defaultdict(dict)
    outdone: set[Path | None] = set()  # A file whose share gave way has no total that holds.
    for result in measured:
        if result.path and result.path in outdone and result.items.parts:
            continue
        entry = from_result(result, datasets[result.dataset.fingerprint])
        kept = runs[result.dataset.fingerprint].setdefault(result.spec.key, entry)
        if kept.labels != entry.labels:
            outdone.add(result.path)
            reason = (
                f"its file {result.path} is the same run as {kept.result and kept.result.path}, "
                "which is shown, but has other answers. Delete one of them, or run one again "
                "under another --name."
            )
            left_out.append(LeftOut(result.model, result.dataset.name, reason))
    for whole in wholes_of([*datasets.values(), *known]):
        for result in joined(measured, whole):
            entry = from_result(result, datasets.setdefault(whole.fingerprint, whole))
            runs[whole.fingerprint].setdefault(result.spec.key, entry)
    return [board for own in runs.values() for board in arrange(list(own.values()))], left_out


def _sound(
    results: Sequence[Result], known: Sequence[Dataset]
) -> tuple[list[Result], list[LeftOut]]:
    """Those that pass the check, each with its dataset as `items`, and the others."""
    at_hand = [one for dataset in known for one in (dataset, *dataset.parts)]
    datasets = {dataset.fingerprint: dataset for dataset in reversed(at_hand)}
    missing: dict[str, str] = {}
    sound, left_out = [], []
    for result in migrate.without_repeated(results):
        ref = result.dataset
        if ref.fingerprint not in datasets and repr(ref) not in missing:
            try:
                datasets[ref.fingerprint] = dataset_of(ref, known)
            except UserError as error:
                missing[repr(ref)] = str(error)
        if (dataset := datasets.get(ref.fingerprint)) is None:
            left_out.append(LeftOut(result.model, ref.name, missing[repr(ref)]))
        elif fault := find_damage(result, dataset):
            left_out.append(LeftOut(result.model, ref.name, f"{fault}. Run the model again."))
        else:
            result.items = dataset
            sound.append(result)
    return sound, left_out
