"""The checks that a result must pass to be published, and the form in which it is stored."""

from belcb import migrate
from belcb.base.errors import UserError
from belcb.data.dataset import Dataset, DatasetRef
from belcb.evaluation.prompt import load_prompt, prompt_names
from belcb.evaluation.results.check import find_damage, metrics_of
from belcb.evaluation.results.record import FORMAT_VERSION, Result
from belcb.report.privacy import quotes_premise, without_paths

_RUN_AGAIN = "Run the model again, and submit the file as `belcb eval` wrote it."


def verified(result: Result, dataset: Dataset) -> Result:
    """Return the result with its metrics recomputed and local paths shortened, or refuse it."""
    _check_publishable(result, dataset)
    by_index = {prediction.index: prediction for prediction in result.predictions}
    predictions = [
        by_index[row["index"]].model_copy(update={"replies": []}) for row in dataset.test
    ]
    metrics = metrics_of(result.predictions, dataset)
    header = without_paths(result.model_dump(mode="json", exclude={"predictions"}))
    if quotes_premise(header, dataset):
        raise UserError(f"it quotes a premise, and results hold no source text. {_RUN_AGAIN}")
    revision = dataset.revision or result.dataset.revision
    ref = dataset.ref.model_copy(update={"revision": revision, "path": None})
    header |= {"format_version": FORMAT_VERSION, "dataset": ref, "metrics": metrics}
    stored = Result(**header, predictions=predictions)
    stored.items = dataset
    return stored


def _check_publishable(result: Result, dataset: Dataset) -> None:
    rows = dataset.test
    if result.dataset.fingerprint != dataset.fingerprint:
        raise other_items(result.dataset, dataset)
    if dataset.provenance.trial:
        raise UserError(
            f"{dataset.name} is a trial set, whose scores are not published. "
            "Run the model with --dataset core."
        )
    if 0 < len(result.predictions) < len(rows):
        raise UserError(
            f"it is a partial run, on {len(result.predictions)} of {len(rows)} items. "
            "Run the model again without --limit."
        )
    if damage := find_damage(result, dataset):
        raise UserError(f"{damage}. {_RUN_AGAIN}")
    setup = result.setup
    if setup.prompt not in prompt_names():
        raise UserError(
            f"it was measured with a prompt of your own, {setup.prompt}. Run the model again with "
            f"one of the benchmark's: {', '.join(prompt_names())}."
        )
    version = load_prompt(setup.prompt, setup.method).version
    if result.prompt_version != version and not migrate.has_earlier_prompt(result):
        raise UserError(
            f"it was measured with prompt version {result.prompt_version}, and the benchmark's is "
            f"{version}. Run the model again with the current, unchanged task."
        )


def other_items(ref: DatasetRef, *datasets: Dataset) -> UserError:
    expected = ", ".join(f"{dataset.name} has {dataset.fingerprint}" for dataset in datasets)
    return UserError(
        f"it was measured on other items (fingerprint {ref.fingerprint}; {expected}). "
        "Run the model again on the current dataset."
    )
