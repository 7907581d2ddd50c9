"""The one check that a result passes before it is reported, submitted or taken as done."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from belcb import migrate
from belcb.base.errors import UserError
from belcb.base.statistics import headline
from belcb.data.dataset import Dataset, Row, option_labels
from belcb.data.items import LETTERS, ORDERS
from belcb.evaluation.methods import METHODS
from belcb.evaluation.results.pairs import pair_metrics
from belcb.evaluation.results.record import HEAD, TOP_LOGPROBS, Prediction, Result

# Servers round, and the spellings of one letter add up, so a logprob can be a little over 0.
_ROUNDING = 0.01
_LIKELIHOODS = {HEAD, *(way + m.scoring for m in METHODS.values() for way in ("", "decoder-"))}


def find_damage(result: Result, dataset: Dataset) -> str | None:
    """What shows that a result is damaged or was edited, if anything does."""
    return next(_faults(result, dataset), None)


def metrics_of(predictions: Sequence[Prediction], dataset: Dataset) -> dict[str, float | None]:
    said = {prediction.index: prediction for prediction in predictions}
    rows = [row for row in dataset.test if row["index"] in said]
    gold, articles = [row["label"] for row in rows], [row["article_id"] for row in rows]
    metrics = headline(gold, [said[row["index"]].label for row in rows], articles, dataset.labels)
    return metrics | pair_metrics((row, said[row["index"]]) for row in rows)


def add_missing_metrics(results: Iterable[Result]) -> None:
    """Give each sound result the metrics that its file lacks, where its dataset is at hand."""
    datasets: dict[str, Dataset] = {}
    for result in results:
        with suppress(UserError):
            dataset = datasets.get(repr(result.dataset)) or result.items
            result.items = datasets[repr(result.dataset)] = dataset
            if not find_damage(result, dataset):
                result.metrics = metrics_of(result.predictions, dataset) | result.metrics


def _faults(result: Result, dataset: Dataset) -> Iterator[str]:
    """Each check relies on those before it."""
    if not result.predictions:
        yield "it has no predictions"
    if not result.model.strip():
        yield "it names no model"
    rows = {row["index"]: row for row in dataset.test}
    for prediction in result.predictions:
        row = rows.pop(prediction.index, None)
        if row is None or row["id"] != prediction.id:
            yield f"its prediction for row {prediction.index} is repeated or is for another item"
        elif not _well_formed(prediction, dataset):
            yield (
                f"its prediction for row {prediction.index} has an impossible label, or malformed "
                "logprobs or orders"
            )
        elif not _consistent(prediction, row, dataset):
            yield (
                f"its label for row {prediction.index} is not the one that its logprobs or orders "
                "give, so it was edited"
            )
    if bare := _lost_logprobs(result):
        yield f"row {bare[0]} lacks the logprobs that {result.method} records, so it was edited"
    found = metrics_of(result.predictions, dataset)
    answered = {prediction.index for prediction in result.predictions}
    gold = {row["label"] for row in dataset.test if row["index"] in answered}
    for name, claimed in migrate.stated_metrics(result, len(gold) / len(dataset.labels)).items():
        if name not in found:
            yield f"its metric '{name}' cannot be recomputed"
        value = found[name]
        if claimed is not None and not (value is not None and abs(claimed - value) <= 1e-6):
            actual = "none" if value is None else f"{value:.6f}"
            yield (
                f"it states {name} {claimed:.6f}, but its predictions give {actual}, so it was "
                "edited"
            )


def _well_formed(prediction: Prediction, dataset: Dataset) -> bool:
    logprobs, orders = prediction.logprobs, prediction.orders
    return (
        {prediction.label, *(orders or ())} <= {*dataset.labels, None}
        and (logprobs is None or len(logprobs) == len(LETTERS))
        and all(value is None or value <= _ROUNDING for value in logprobs or ())
        and (orders is None or len(orders) == len(ORDERS))
    )


def _consistent(prediction: Prediction, row: Row, dataset: Dataset) -> bool:
    labels = option_labels(row["options"])
    if prediction.orders and prediction.orders[ORDERS.index(tuple(labels))] != prediction.label:
        return False
    given = zip(labels, prediction.logprobs or (), strict=False)
    listed = {label: value for label, value in given if value is not None}
    top = max(listed.values(), default=None)
    return not listed or prediction.label in (
        dataset.collapse(x) for x in listed if listed[x] == top
    )


def _lost_logprobs(result: Result) -> list[int]:
    """A local model scores every option. An API run counts the answers that it read as text."""
    listed = {
        p.index: sum(value is not None and math.isfinite(value) for value in p.logprobs or ())
        for p in result.predictions
        if p.label
    }
    if result.method in _LIKELIHOODS:
        return [index for index, count in listed.items() if count < len(LETTERS)]
    bare = [index for index, count in listed.items() if not count]
    explained = len(bare) <= (result.run.get("read_from_text") or 0)
    return bare if result.method == TOP_LOGPROBS and not explained else []
