"""A row of the leaderboard: a model's run or a baseline, scored afresh from its predictions."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from belcb.analysis import models
from belcb.analysis.diagnostics import ORDERS, Answer, groups_right, no_answer
from belcb.analysis.intervals import Estimate
from belcb.analysis.metrics import Scores, scores
from belcb.dataset import Dataset, Reading, Row
from belcb.items import LABELS, LETTERS, Label
from belcb.results import Prediction, Result

CHANCE = 1 / len(LABELS)
ALL_ORDERS = "also in six orders"


@dataclass(frozen=True, eq=False)
class Entry:
    """`setup` sets the run apart from a plain one. `marks` is the model's part in the data."""

    name: str
    method: str
    answers: list[Answer]
    dataset: Dataset
    baseline: bool = False
    setup: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    result: Result | None = None

    @property
    def title(self) -> str:
        return f"{self.name} [{', '.join(self.setup)}]" if self.setup else self.name

    @property
    def labels(self) -> list[Label | None]:
        return [answer.prediction.label for answer in self.answers]

    @property
    def clusters(self) -> list[str]:
        return [answer.row["article_id"] for answer in self.answers]

    @cached_property
    def right(self) -> list[bool]:
        return [answer.right for answer in self.answers]

    @cached_property
    def scores(self) -> Scores:
        gold = [Label(answer.row["label"]) for answer in self.answers]
        return scores(gold, self.labels, self.clusters)

    @cached_property
    def groups_right(self) -> Estimate | None:
        return groups_right(self.answers, Counter(row["group_id"] for row in self.dataset.test))

    @cached_property
    def no_answer(self) -> Estimate:
        return no_answer(self.answers)

    @property
    def above_chance(self) -> bool:
        return (self.scores.accuracy.ci95_low or 0) > CHANCE

    @property
    def warnings(self) -> list[str]:
        if self.result is None:
            return []
        stored = self.result.run.get("warnings") or []
        found = [str(text) for text in stored] if isinstance(stored, list) else [str(stored)]
        for name in ("accuracy", "precision", "recall", "f1"):
            claimed, value = self.result.metrics.get(name), getattr(self.scores, name).value
            if claimed is not None and not math.isclose(claimed, value, abs_tol=1e-6):
                found.append(
                    f"The file says {name} {claimed:.4f}; its predictions give {value:.4f}."
                )
        return found


def mismatch(result: Result, dataset: Dataset) -> str | None:
    """Why a result's predictions cannot be joined to the rows, if they cannot."""
    ids = {row["index"]: row["id"] for row in dataset.test}
    if not result.predictions:
        return "it has no predictions"
    for prediction in result.predictions:
        if ids.pop(prediction.index, None) != prediction.id:
            return f"its prediction for row {prediction.index} is repeated or is for another item"
        if not _well_formed(prediction):
            return f"its prediction for row {prediction.index} has malformed logprobs or orders"
    return None


def from_result(result: Result, dataset: Dataset) -> Entry:
    by_index = {prediction.index: prediction for prediction in result.predictions}
    answers = [Answer(r, by_index[r["index"]]) for r in dataset.test if r["index"] in by_index]
    trained_on, base = models.training(result), models.base_model(result)
    unnamed = base and models.bare_name(base) not in result.model.casefold()
    setup = {
        "premise-blind": result.setup.without_premise,
        f"{result.setup.shots}-shot": result.setup.shots,
        ALL_ORDERS: result.setup.all_orders,
        **dict.fromkeys(result.conditions, True),
        f"based on {base}": unnamed,
        f"fine-tuned on {trained_on}": trained_on,
        _extent(len(answers), dataset): len(answers) < len(dataset.test),
    }
    return Entry(
        result.model,
        result.method,
        answers,
        dataset,
        baseline=result.setup.without_premise,
        setup=tuple(tag for tag, applies in setup.items() if applies),
        marks=tuple(models.involvement(models.aliases(result), dataset.provenance)),
        result=result,
    )


def baselines(rows: Sequence[Row], dataset: Dataset) -> list[Entry]:
    """The majority label, and each premise-blind reading that the dataset records."""
    counts = Counter(row["label"] for row in rows)
    commonest = max(LABELS, key=lambda label: counts[label])
    answers = [_answer(row, commonest) for row in rows]
    majority = Entry("Majority label", f"always {commonest}", answers, dataset, baseline=True)
    blind = [reading for reading in dataset.provenance.readings if not reading.with_premise]
    read = [_from_reading(reading, rows, dataset) for reading in blind]
    return [*(entry for entry in read if entry.answers), majority]


def _from_reading(reading: Reading, rows: Sequence[Row], dataset: Dataset) -> Entry:
    answers = [_answer(r, reading.labels[r["id"]]) for r in rows if r["id"] in reading.labels]
    extent = [_extent(len(answers), dataset)] if len(answers) < len(dataset.test) else []
    return Entry(
        reading.reader,
        "recorded reading",
        answers,
        dataset,
        baseline=True,
        setup=("premise-blind", *extent),
        marks=tuple(models.involvement([reading.reader], dataset.provenance)),
    )


def _well_formed(prediction: Prediction) -> bool:
    logprobs, orders = prediction.logprobs, prediction.orders
    return (
        (logprobs is None or len(logprobs) == len(LETTERS))
        and (orders is None or len(orders) == len(ORDERS))
        and all(value is None or value < math.inf for value in logprobs or [])
    )


def _answer(row: Row, label: Label | None) -> Answer:
    return Answer(row, Prediction(index=row["index"], id=row["id"], label=label))


def _extent(count: int, dataset: Dataset) -> str:
    return f"{count} of {len(dataset.test)} items"
