"""What a result must meet to be published, and the form in which it is."""

from belcb import migrate
from belcb.base.errors import UserError
from belcb.data.dataset import Dataset, DatasetRef
from belcb.evaluation.prompt import load_prompt, prompt_names
from belcb.evaluation.results.check import find_damage, metrics_of
from belcb.evaluation.results.record import FORMAT_VERSION, Result
from belcb.report.privacy import quotes_premise, without_paths

_AGAIN = "Run the model again, and submit the file as `belcb eval` wrote it."


def verified(result: Result, dataset: Dataset) -> Result:
    """The result with its metrics recomputed and local paths cut down, or a refusal."""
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
    if fault := find_damage(result, dataset):
        raise UserError(f"{fault}. {_AGAIN}")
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
    by_index = {prediction.index: prediction for prediction in result.predictions}
    predictions = [by_index[row["index"]].model_copy(update={"replies": []}) for row in rows]
    metrics = metrics_of(result.predictions, dataset)
    head = without_paths(result.model_dump(mode="json", exclude={"predictions"}))
    if quotes_premise(head, dataset):
        raise UserError(f"it quotes a premise, and results hold no source text. {_AGAIN}")
    revision = dataset.revision or result.dataset.revision
    ref = dataset.ref.model_copy(update={"revision": revision, "path": None})
    head |= {"format_version": FORMAT_VERSION, "dataset": ref, "metrics": metrics}
    stored = Result(**head, predictions=predictions)
    stored.items = dataset
    return stored


def other_items(ref: DatasetRef, *datasets: Dataset) -> UserError:
    theirs = ", ".join(f"{dataset.name} has {dataset.fingerprint}" for dataset in datasets)
    return UserError(
        f"it was measured on other items (fingerprint {ref.fingerprint}; {theirs}). "
        "Run the model again on the current dataset."
    )
