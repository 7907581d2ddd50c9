"""What a result must be to stand in a public table, and the form in which it is stored."""

import math

from belcb.analysis.entries import mismatch
from belcb.analysis.metrics import headline
from belcb.dataset import Dataset, Row, option_labels
from belcb.errors import UserError
from belcb.evaluation.prompt import ORDERS, prompt_version
from belcb.items import Label
from belcb.publishing.privacy import quotes_premise, without_paths
from belcb.results import DatasetRef, Prediction, Result

_AGAIN = "Run the model again, and submit the file as `belcb eval` wrote it."


def verified(result: Result, dataset: Dataset) -> Result:
    """The result with its metrics recomputed and local paths cut down, or a refusal."""
    rows = dataset.test
    if result.dataset.fingerprint != dataset.fingerprint:
        raise other_items(result.dataset, dataset)
    if fault := mismatch(result, dataset):
        raise UserError(f"{fault}. {_AGAIN}")
    if len(result.predictions) < len(rows):
        raise UserError(
            f"it is a partial run, on {len(result.predictions)} of {len(rows)} items. "
            "Run the model again without --limit."
        )
    if result.prompt_version != prompt_version():
        raise UserError(
            f"it was measured with prompt version {result.prompt_version}, and the benchmark's is "
            f"{prompt_version()}. Run the model again with the current, unchanged task."
        )
    by_index = {prediction.index: prediction for prediction in result.predictions}
    predictions = [by_index[row["index"]] for row in rows]
    for row, prediction in zip(rows, predictions, strict=True):
        if not _consistent(prediction, row):
            raise UserError(
                f"its label for row {row['index']} is not the one that its logprobs or orders "
                f"give, so it was edited. {_AGAIN}"
            )
    metrics = headline(
        [Label(row["label"]) for row in rows],
        [prediction.label for prediction in predictions],
        [row["article_id"] for row in rows],
    )
    _compare(result.metrics, metrics)
    head = without_paths(result.model_dump(mode="json", exclude={"predictions"}))
    if quotes_premise(head, dataset):
        raise UserError(f"it quotes a premise, and results hold no source text. {_AGAIN}")
    ref = DatasetRef(
        name=dataset.name,
        fingerprint=dataset.fingerprint,
        rows=len(rows),
        revision=dataset.revision or result.dataset.revision,
    )
    return Result(**head | {"dataset": ref, "metrics": metrics, "predictions": predictions})


def other_items(ref: DatasetRef, *datasets: Dataset) -> UserError:
    theirs = ", ".join(f"{dataset.name} has {dataset.fingerprint}" for dataset in datasets)
    return UserError(
        f"it was measured on other items (fingerprint {ref.fingerprint}; {theirs}). "
        "Run the model again on the current dataset."
    )


def _consistent(prediction: Prediction, row: Row) -> bool:
    labels = option_labels(row["options"])
    if prediction.orders and prediction.orders[ORDERS.index(tuple(labels))] != prediction.label:
        return False
    given = zip(labels, prediction.logprobs or (), strict=False)
    listed = {label: value for label, value in given if value is not None}
    likeliest = [label for label, value in listed.items() if value == max(listed.values())]
    return not listed or prediction.label in likeliest


def _compare(stated: dict[str, float | None], found: dict[str, float | None]) -> None:
    for name, claimed in stated.items():
        if name not in found:
            raise UserError(f"its metric '{name}' cannot be recomputed. {_AGAIN}")
        value = found[name]
        if claimed is not None and (
            value is None or not math.isclose(claimed, value, abs_tol=1e-6)
        ):
            actual = "none" if value is None else f"{value:.6f}"
            raise UserError(
                f"it states {name} {claimed:.6f}, but its predictions give {actual}, so it was "
                f"edited. {_AGAIN}"
            )
