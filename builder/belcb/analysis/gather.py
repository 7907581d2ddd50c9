"""Finding, for each result, the very dataset that it was measured on."""

from collections.abc import Sequence
from dataclasses import dataclass

from belcb.analysis.entries import mismatch
from belcb.analysis.leaderboard import Board, boards
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.loading import load_dataset
from belcb.results import DatasetRef, Result


@dataclass(frozen=True)
class LeftOut:
    model: str
    dataset: str
    reason: str


def gather(
    results: Sequence[Result], known: Sequence[Dataset] = ()
) -> tuple[list[Board], list[LeftOut]]:
    """Boards for all results. A dataset not among `known` is loaded by the name in the result."""
    datasets = {dataset.fingerprint: dataset for dataset in reversed(known)}
    faults: dict[tuple[str, str], str] = {}
    for ref in (result.dataset for result in results):
        if ref.fingerprint not in datasets and (ref.name, ref.fingerprint) not in faults:
            try:
                datasets[ref.fingerprint] = _find(ref, known)
            except UserError as error:
                faults[ref.name, ref.fingerprint] = str(error)
    usable, left_out = [], []
    for result in results:
        ref = result.dataset
        if ref.fingerprint not in datasets:
            left_out.append(LeftOut(result.model, ref.name, faults[ref.name, ref.fingerprint]))
        elif fault := mismatch(result, datasets[ref.fingerprint]):
            left_out.append(LeftOut(result.model, ref.name, f"{fault}. Run the model again."))
        else:
            usable.append(result)
    found = [board for dataset in datasets.values() for board in boards(dataset, usable)]
    return sorted(found, key=lambda b: (b.partial, -len(b.rows), b.dataset.name)), left_out


def _find(ref: DatasetRef, known: Sequence[Dataset]) -> Dataset:
    remedy = "Name the dataset it was measured on with --dataset, or run the model again."
    pinned = f"{ref.name}@{ref.revision}" if ref.revision and "/" in ref.name else ref.name
    try:
        dataset = load_dataset(pinned)
    except (UserError, OSError) as error:
        namesake = next((dataset for dataset in known if dataset.name == ref.name), None)
        if namesake is None:
            cause = str(error).rstrip(".")
            raise UserError(f"its dataset did not load ({cause}). {remedy}") from error
        dataset = namesake
    if dataset.fingerprint != ref.fingerprint:
        raise UserError(
            f"it was measured on other items (fingerprint {ref.fingerprint}; "
            f"{ref.name} now has {dataset.fingerprint}). {remedy}"
        )
    return dataset
