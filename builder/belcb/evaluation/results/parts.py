"""Splitting and joining the results on a dataset that is made of parts, such as `core`.

A result on the whole dataset holds a result on each part, called its share, and results on all
the parts make one on the whole. The whole's log keeps under `parts` whatever differs in each
part's log, so nothing is lost by joining results and splitting them again.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Final, cast

from belcb.base.errors import UserError
from belcb.data.dataset import Dataset
from belcb.evaluation.results.check import find_damage, metrics_of
from belcb.evaluation.results.record import WRITTEN_ANSWER, Prediction, Result, RunLog

PARTS: Final = "parts"
# The log keys that `_joined_log` adds up, combines as lists, or leaves to the parts' own logs.
_SUMMED_KEYS = {
    "seconds",
    "ties",
    "resumed",
    "unanswered",
    "cost_usd",
    "input_tokens",
    "output_tokens",
    "replies",
    "from_journal",
    "follow_ups",
    "read_from_text",
}
_LIST_KEYS = {"warnings", "served_by"}
_PER_PART_KEYS = {"inputs", "examples", "letter_probability", "unknown_tokens"}


def split(result: Result, whole: Dataset) -> Iterator[Result]:
    """Yield a sound result's share of each part in which it has predictions."""
    by_index = {prediction.index: prediction for prediction in result.predictions}
    shared: dict[str, Any] = {key: value for key, value in result.run.items() if key != PARTS}
    for part, index_in_whole in zip(whole.parts, _indices_in_whole(whole), strict=True):
        predictions = [
            by_index[whole_index].model_copy(update={"index": part_index})
            for part_index, whole_index in index_in_whole.items()
            if whole_index in by_index
        ]
        if predictions:
            log = shared | result.run.get(PARTS, {}).get(part.config_name, {})
            method = log.pop("method", result.method)
            yield _derived_result(result, part, predictions, method, log)


def valid_part_results(result: Result) -> list[Result]:
    """Return a stored result's shares, or none if it is damaged or its dataset is gone."""
    with suppress(UserError):
        if not find_damage(result, result.items):
            return list(split(result, result.items))
    return []


def join(results: Sequence[Result], whole: Dataset) -> Result:
    """Join one model's results on the parts, given in order. A limited run lacks the last ones."""
    predictions = [
        prediction.model_copy(update={"index": index_in_whole[prediction.index]})
        for result, index_in_whole in zip(results, _indices_in_whole(whole), strict=False)
        for prediction in result.predictions
    ]
    methods = {result.method for result in results}
    # The methods differ only if an API gave logprobs on some parts and not on others.
    method = methods.pop() if len(methods) == 1 else WRITTEN_ANSWER
    log = _joined_log([result.run for result in results])
    shared = {**log, "method": method}
    log[PARTS] = {}
    for part, result in zip(whole.parts, results, strict=False):
        part_log = {**result.run, "method": result.method}
        differences = {key: value for key, value in part_log.items() if shared.get(key) != value}
        log[PARTS][part.config_name] = differences
    return _derived_result(results[0], whole, predictions, method, log)


def join_complete_runs(results: Sequence[Result], whole: Dataset) -> Iterator[Result]:
    """Yield a result on the whole for each model and setup with a complete result on every part."""
    runs: dict[tuple[str, bool], dict[str, Result]] = defaultdict(dict)
    for result in results:
        if not result.partial:
            by_dataset = runs[result.spec.key_without_dataset, result.setup.all_orders]
            by_dataset.setdefault(result.dataset.fingerprint, result)
    fingerprints = [part.fingerprint for part in whole.parts]
    for (key, all_orders), by_dataset in runs.items():
        has_some_part = any(fingerprint in by_dataset for fingerprint in fingerprints)
        if has_some_part and not all_orders:
            # A run in all orders contains the plain run, so it can stand in for a missing part.
            for fingerprint, result in runs.get((key, True), {}).items():
                by_dataset.setdefault(fingerprint, _in_one_order(result))
        if all(fingerprint in by_dataset for fingerprint in fingerprints):
            yield join([by_dataset[fingerprint] for fingerprint in fingerprints], whole)


def _in_one_order(result: Result) -> Result:
    predictions = [p.model_copy(update={"orders": None}) for p in result.predictions]
    setup = result.setup.model_copy(update={"all_orders": False})
    return result.model_copy(update={"predictions": predictions, "setup": setup})


def with_part_results(results: Iterable[Result]) -> Iterator[Result]:
    """Yield each sound result, preceded by its shares of the parts that it covers in full."""
    for result in results:
        for share in split(result, result.items):
            share.path = result.path
            if not share.partial:
                yield share
        yield result


def _indices_in_whole(whole: Dataset) -> Iterator[dict[int, int]]:
    """Yield, for each part, a map from its rows' indices to their indices in the whole."""
    start = 0
    for part in whole.parts:
        yield {row["index"]: place for place, row in enumerate(part.test, start)}
        start += len(part.test)


def _joined_log(logs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge the parts' logs: add up counts, combine lists, and otherwise take the latest value."""
    logs = sorted(logs, key=lambda log: str(log.get("date")))
    whole = {key: value for log in logs for key, value in log.items() if key not in _PER_PART_KEYS}
    for key in whole.keys() & _SUMMED_KEYS:
        counts = [log.get(key) for log in logs]
        is_known = all(isinstance(count, int | float) for count in counts)
        whole[key] = round(sum(count for count in counts if count), 6) if is_known else None
    if "no_answer" in whole:
        causes: Counter[str] = Counter()
        for log in logs:
            causes.update(log.get("no_answer"))
        whole["no_answer"] = dict(causes)
    for key in whole.keys() & _LIST_KEYS:
        lists = [log[key] for log in logs if isinstance(log.get(key), list)]
        whole[key] = list(dict.fromkeys(str(text) for texts in lists for text in texts))
    return whole


def _derived_result(
    source: Result,
    dataset: Dataset,
    predictions: list[Prediction],
    method: str,
    log: dict[str, Any],
) -> Result:
    """Build a result on `dataset` with the model, prompt and setup of `source`."""
    result = Result(
        model=source.model,
        dataset=dataset.ref,
        method=method,
        prompt_version=source.prompt_version,
        setup=source.setup,
        metrics=metrics_of(predictions, dataset),
        run=cast(RunLog, log),
        predictions=predictions,
    )
    result.items = dataset
    return result
