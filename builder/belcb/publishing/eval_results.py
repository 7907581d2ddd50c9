"""The `.eval_results` entry by which a model's own repository shows its score."""

from collections.abc import Sequence
from pathlib import Path

import yaml
from huggingface_hub import EvalResultEntry, eval_result_entries_to_yaml

from belcb.analysis.models import is_hosted
from belcb.errors import UserError
from belcb.loading import is_hub_id
from belcb.publishing.hub import Remote, dataset_url
from belcb.publishing.ledger import Accepted


def eval_result_files(
    results: Sequence[Accepted], folder: Path, remote: Remote | None
) -> dict[Path, str]:
    """One file for each result, under the model's `folder`."""
    if len({entry.result.model for entry in results}) > 1:
        raise UserError("--eval-results fits one model, and these are several. Name one file.")
    return {
        folder / ".eval_results" / f"{Path(entry.path).stem}.yaml": _text(entry, remote)
        for entry in results
    }


def _text(entry: Accepted, remote: Remote | None) -> str:
    result = entry.result
    if is_hosted(result.model):
        raise UserError(f"{result.model} has no repository. Leave --eval-results out.")
    if result.setup.without_premise:
        raise UserError("A premise-blind run is not the model's score. Name the plain run's file.")
    repo, commit = (remote.repo, remote.commit) if remote else _hub_address(entry)
    record = EvalResultEntry(
        dataset_id=repo,
        task_id=entry.edition,
        value=round(result.metrics["accuracy"] or 0, 6),
        dataset_revision=commit,
        date=result.run.get("date"),
        source_url=dataset_url(repo),
        notes=f"Accuracy from 0 to 1, {result.setup.shots}-shot, {result.method}, "
        f"prompt version {result.prompt_version}",
    )
    return yaml.safe_dump(eval_result_entries_to_yaml([record]), sort_keys=False)


def _hub_address(entry: Accepted) -> tuple[str, str]:
    for source in (entry.dataset, entry.measured_on):
        if source.revision and is_hub_id(source.name):
            return source.name.partition(":")[0], source.revision
    raise UserError("An .eval_results entry names a dataset on the Hub. Name it with --repo.")
