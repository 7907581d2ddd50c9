"""A result on a dataset of parts counts for each part, and results on all parts count for it.

The whole's log keeps under `parts` what each part's log says differently, so nothing is lost by
joining results and splitting them again.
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
_ADDED_UP = (
    *("seconds", "ties", "resumed", "unanswered", "cost_usd", "input_tokens", "output_tokens"),
    *("replies", "from_journal", "follow_ups", "read_from_text"),
)
_OF_ONE_PART = ("inputs", "examples", "letter_probability", "unknown_tokens")


def split(result: Result, whole: Dataset) -> Iterator[Result]:
    """A sound result's share of each part that it reaches."""
    said = {prediction.index: prediction for prediction in result.predictions}
    shared: dict[str, Any] = {key: value for key, value in result.run.items() if key != PARTS}
    for part, places in zip(whole.parts, _places(whole), strict=True):
        predictions = [
            said[place].model_copy(update={"index": index})
            for index, place in places.items()
            if place in said
        ]
        if predictions:
            log = shared | result.run.get(PARTS, {}).get(part.config_name, {})
            method = log.pop("method", result.method)
            yield _remade(result, part, predictions, method, log)


def sound_shares(result: Result) -> list[Result]:
    """A stored result's shares. One that is damaged, or whose dataset is gone, has none."""
    with suppress(UserError):
        if not find_damage(result, result.items):
            return list(split(result, result.items))
    return []


def join(results: Sequence[Result], whole: Dataset) -> Result:
    """From one model's results on the parts, in their order. A limited run lacks the last ones."""
    predictions = [
        prediction.model_copy(update={"index": places[prediction.index]})
        for result, places in zip(results, _places(whole), strict=False)
        for prediction in result.predictions
    ]
    methods = {result.method for result in results}
    method = methods.pop() if len(methods) == 1 else WRITTEN_ANSWER
    log = _joined_log([result.run for result in results])
    shared, log[PARTS] = {**log, "method": method}, {}
    for part, result in zip(whole.parts, results, strict=False):
        own = {**result.run, "method": result.method}
        log[PARTS][part.config_name] = {k: v for k, v in own.items() if shared.get(k) != v}
    return _remade(results[0], whole, predictions, method, log)


def joined(results: Sequence[Result], whole: Dataset) -> Iterator[Result]:
    """A result on the whole for each model and setup that has a full one on every part."""
    runs: dict[tuple[str, bool], dict[str, Result]] = defaultdict(dict)
    for result in (result for result in results if not result.partial):
        setup = result.spec.key_without_dataset, result.setup.all_orders
        runs[setup].setdefault(result.dataset.fingerprint, result)
    fingerprints = [part.fingerprint for part in whole.parts]
    for (key, all_orders), by_dataset in runs.items():
        if not all_orders and not by_dataset.keys().isdisjoint(fingerprints):
            held = runs.get((key, True), {}).items()  # A run in all orders holds the plain one.
            by_dataset = {**{dataset: _in_one_order(r) for dataset, r in held}, **by_dataset}
        if by_dataset.keys() >= set(fingerprints):
            yield join([by_dataset[fingerprint] for fingerprint in fingerprints], whole)


def _in_one_order(result: Result) -> Result:
    predictions = [p.model_copy(update={"orders": None}) for p in result.predictions]
    setup = result.setup.model_copy(update={"all_orders": False})
    return result.model_copy(update={"predictions": predictions, "setup": setup})


def with_shares(results: Iterable[Result]) -> Iterator[Result]:
    """Each sound result, after its shares of the parts that it covers in full."""
    for result in results:
        for share in split(result, result.items):
            share.path = result.path
            if not share.partial:
                yield share
        yield result


def _places(whole: Dataset) -> Iterator[dict[int, int]]:
    """For each part, where its rows stand in the whole."""
    start = 0
    for part in whole.parts:
        yield {row["index"]: place for place, row in enumerate(part.test, start)}
        start += len(part.test)


def _joined_log(logs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Counts are added up, and warnings gathered. Otherwise the latest part speaks for all."""
    scorings = sorted(logs, key=lambda log: str(log.get("date")))
    whole = {
        key: value for log in scorings for key, value in log.items() if key not in _OF_ONE_PART
    }
    for key in whole.keys() & _ADDED_UP:
        counts = [log.get(key) for log in scorings]
        is_known = all(isinstance(count, int | float) for count in counts)
        whole[key] = round(sum(filter(None, counts)), 6) if is_known else None
    if "no_answer" in whole:
        causes: Counter[str] = Counter()
        for log in scorings:
            causes.update(log.get("no_answer"))
        whole["no_answer"] = dict(causes)
    for key in whole.keys() & {"warnings", "served_by"}:
        listed = (log[key] for log in scorings if isinstance(log.get(key), list))
        whole[key] = list(dict.fromkeys(str(text) for texts in listed for text in texts))
    return whole


def _remade(
    like: Result, dataset: Dataset, predictions: list[Prediction], method: str, log: dict[str, Any]
) -> Result:
    result = Result(
        model=like.model,
        dataset=dataset.ref,
        method=method,
        prompt_version=like.prompt_version,
        setup=like.setup,
        metrics=metrics_of(predictions, dataset),
        run=cast(RunLog, log),
        predictions=predictions,
    )
    result.items = dataset
    return result
