"""The one check that a result passes before it is reported, submitted or taken as done."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from belcb import migrate
from belcb.base.errors import UserError
from belcb.base.statistics import classification_metrics
from belcb.data.dataset import Dataset, Row, option_labels
from belcb.data.items import LETTERS, ORDERS
from belcb.evaluation.methods import METHODS
from belcb.evaluation.results.pairs import logprobs_by_label, pair_metrics
from belcb.evaluation.results.record import HEAD, TOP_LOGPROBS, Prediction, Result

# Servers round, and the spellings of one letter add up, so a logprob can be a little over 0.
_ROUNDING = 0.01
_METRIC_TOLERANCE = 1e-6
# The methods of local models, which record a logprob for every option.
_LOCAL_METHODS = {
    HEAD,
    *(method.scoring for method in METHODS.values()),
    *(f"decoder-{method.scoring}" for method in METHODS.values()),
}


def find_damage(result: Result, dataset: Dataset) -> str | None:
    """Return the first sign that a result is damaged or was edited, or None if it is sound."""
    # Each check relies on those before it.
    if not result.predictions:
        return "it has no predictions"
    if not result.model.strip():
        return "it names no model"
    if problem := _prediction_problem(result, dataset):
        return problem
    if indices := _rows_missing_logprobs(result):
        return f"row {indices[0]} lacks the logprobs that {result.method} records, so it was edited"
    return _metric_problem(result, dataset)


def metrics_of(predictions: Sequence[Prediction], dataset: Dataset) -> dict[str, float | None]:
    """Compute a result's metrics, over the test rows that have a prediction."""
    by_index = {prediction.index: prediction for prediction in predictions}
    rows = [row for row in dataset.test if row["index"] in by_index]
    gold = [row["label"] for row in rows]
    predicted = [by_index[row["index"]].label for row in rows]
    articles = [row["article_id"] for row in rows]
    metrics = classification_metrics(gold, predicted, articles, dataset.labels)
    return metrics | pair_metrics((row, by_index[row["index"]]) for row in rows)


def add_missing_metrics(results: Iterable[Result]) -> None:
    """Give each sound result the metrics that its file lacks, if its dataset can be loaded."""
    loaded: dict[str, Dataset] = {}
    for result in results:
        with suppress(UserError):
            key = repr(result.dataset)
            if key not in loaded:
                loaded[key] = result.items
            result.items = loaded[key]
            if not find_damage(result, result.items):
                result.metrics = metrics_of(result.predictions, result.items) | result.metrics


def _prediction_problem(result: Result, dataset: Dataset) -> str | None:
    rows = {row["index"]: row for row in dataset.test}
    for prediction in result.predictions:
        row = rows.pop(prediction.index, None)
        if row is None or row["id"] != prediction.id:
            return f"its prediction for row {prediction.index} is repeated or is for another item"
        if not _is_well_formed(prediction, dataset):
            return (
                f"its prediction for row {prediction.index} has an impossible label, or malformed "
                "logprobs or orders"
            )
        if not _is_consistent(prediction, row, dataset):
            return (
                f"its label for row {prediction.index} is not the one that its logprobs or orders "
                "give, so it was edited"
            )
    return None


def _metric_problem(result: Result, dataset: Dataset) -> str | None:
    recomputed = metrics_of(result.predictions, dataset)
    answered = {prediction.index for prediction in result.predictions}
    gold_labels = {row["label"] for row in dataset.test if row["index"] in answered}
    share_of_labels = len(gold_labels) / len(dataset.labels)
    for name, claimed in migrate.stated_metrics(result, share_of_labels).items():
        if name not in recomputed:
            return f"its metric '{name}' cannot be recomputed"
        if claimed is None:
            continue
        value = recomputed[name]
        agrees = value is not None and abs(claimed - value) <= _METRIC_TOLERANCE
        if not agrees:
            actual = "none" if value is None else f"{value:.6f}"
            return (
                f"it states {name} {claimed:.6f}, but its predictions give {actual}, so it was "
                "edited"
            )
    return None


def _is_well_formed(prediction: Prediction, dataset: Dataset) -> bool:
    logprobs, orders = prediction.logprobs, prediction.orders
    return (
        {prediction.label, *(orders or ())} <= {*dataset.labels, None}
        and (logprobs is None or len(logprobs) == len(LETTERS))
        and all(value is None or value <= _ROUNDING for value in logprobs or ())
        and (orders is None or len(orders) == len(ORDERS))
    )


def _is_consistent(prediction: Prediction, row: Row, dataset: Dataset) -> bool:
    """Whether the label is the one that the prediction's own `orders` and `logprobs` give."""
    labels = option_labels(row["options"])
    if prediction.orders and prediction.orders[ORDERS.index(tuple(labels))] != prediction.label:
        return False
    logprobs = logprobs_by_label(prediction, labels)
    if not logprobs:
        return True
    highest = max(logprobs.values())
    likeliest = [dataset.collapse(label) for label in logprobs if logprobs[label] == highest]
    return prediction.label in likeliest


def _rows_missing_logprobs(result: Result) -> list[int]:
    """Return the indices of the answered rows that lack the logprobs which their method records.

    A local model scores every option. An API run with logprobs may lack them for as many answers
    as its log says that it read from text.
    """
    counts = {p.index: _count_logprobs(p) for p in result.predictions if p.label}
    if result.method in _LOCAL_METHODS:
        return [index for index, count in counts.items() if count < len(LETTERS)]
    missing = [index for index, count in counts.items() if count == 0]
    read_from_text = result.run.get("read_from_text") or 0
    if result.method == TOP_LOGPROBS and len(missing) > read_from_text:
        return missing
    return []


def _count_logprobs(prediction: Prediction) -> int:
    return sum(value is not None and math.isfinite(value) for value in prediction.logprobs or ())
