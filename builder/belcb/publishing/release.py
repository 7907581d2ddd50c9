"""The files of a Hub repository, laid out in a folder and proved to load."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import datasets
import pyarrow.parquet as pq

from belcb.audit import Audit, audit
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.files import write_text
from belcb.loading import load_dataset
from belcb.publishing.card import repository_card
from belcb.publishing.destinations import ledger_of
from belcb.publishing.folder import write_data
from belcb.publishing.ledger import README
from belcb.publishing.licences import check_licences
from belcb.publishing.metadata import config_name, data_path, describe, front_matter
from belcb.results import Result


@dataclass(frozen=True)
class Edition:
    dataset: Dataset
    audit: Audit


def read_editions(specs: Sequence[str], *, ignore_audit: bool = False) -> dict[str, Edition]:
    """By config name. Refuses what may not, or should not, be published."""
    editions: dict[str, Edition] = {}
    for spec in specs:
        dataset = replace(load_dataset(spec, extra_columns=True), address="", revision=None)
        config = config_name(dataset)
        if config.lower() in map(str.lower, editions):
            raise UserError(f"Two of the datasets are named {config}. Change `name` in a config.")
        if any(other.dataset.fingerprint == dataset.fingerprint for other in editions.values()):
            raise UserError(f"{spec} has the same test rows as another of the datasets. Drop one.")
        check_licences(dataset)
        found = audit(dataset)
        if not (found.passed or ignore_audit):
            raise UserError(
                f"{config}: {found.verdict} See `belcb audit {spec}`, or pass --ignore-audit to "
                "publish it with the failure on its card."
            )
        editions[config] = Edition(dataset, found)
    return editions


def stage(
    editions: Mapping[str, Edition],
    results: Iterable[Result],
    repo: str,
    folder: Path,
    note: Callable[[str], None],
) -> None:
    """Fill an empty folder. Of two results of one run, the later stays."""
    configs = {config: edition.dataset for config, edition in editions.items()}
    for config, dataset in configs.items():
        write_data(dataset, folder, config)
    ledger, accepted = ledger_of(folder, list(configs.values())), {}
    fingerprints = {dataset.fingerprint for dataset in configs.values()}
    for result in (result for result in results if result.dataset.fingerprint in fingerprints):
        try:
            entry = ledger.accept(result, f"Left out the result of {result.model}")
            accepted[entry.path] = entry.result
        except UserError as error:
            note(str(error))
    for path, result in accepted.items():
        write_text(ledger.folder / path, result.text())
    audited = [(edition.dataset, edition.audit) for edition in editions.values()]
    text = repository_card(audited, [accepted[path] for path in sorted(accepted)], repo)
    write_text(folder / README, front_matter(describe(configs, folder)) + text)
    _prove(configs, folder)


def _prove(configs: Mapping[str, Dataset], folder: Path) -> None:
    """`datasets` must give back exactly the rows written, the first config's under no name."""
    datasets.disable_progress_bars()
    with TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        for number, (config, dataset) in enumerate(configs.items()):
            try:
                loaded = datasets.load_dataset(
                    str(folder), config if number else None, cache_dir=cache
                )
            except (ValueError, datasets.exceptions.DatasetsError) as error:
                cause = " ".join(str(error.__cause__ or error).split())[:200].rstrip(".")
                raise UserError(
                    f"`datasets` cannot load {config} ({cause}), so nothing was sent. "
                    "Check its name and any columns that you added."
                ) from error
            for split in dataset.splits:
                written = pq.read_table(folder / data_path(split, config))
                # As text, because NaN in an added column does not equal itself.
                if repr(loaded[split].to_list()) != repr(written.to_pylist()):
                    raise UserError(
                        f"`datasets` changes the {split} rows of {config}, so nothing was sent. "
                        "Check any columns that you added."
                    )
