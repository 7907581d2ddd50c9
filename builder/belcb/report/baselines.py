"""What a score must beat, and what it could reach: shortcuts, a constant, and a fresh reader."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from belcb.base.formatting import Phrase
from belcb.data.dataset import Dataset, Row
from belcb.evaluation.results.record import Prediction
from belcb.recipes import recipe_of
from belcb.recipes.lookup import Lookup, in_folds
from belcb.report.diagnostics import ScoredItem, commonest
from belcb.report.entries import Entry, extent

BEST_SHORTCUTS = Phrase("Best shortcut on each part")
FRESH_READER = Phrase("Fresh model reader")
FRESH_READER_NOTE = Phrase(
    "The fresh reader is a model like the items' writer, so it scores near 100% by "
    "construction. It saw a sample."
)


@dataclass(frozen=True)
class Baseline:
    """A baseline's predicted labels, by row id.

    `name` is the same on every dataset. `reader` is the model that gave the labels, if one did.
    """

    name: str
    method: str
    labels: Mapping[str, Any]
    reader: str = ""

    def on(self, rows: Sequence[Row], dataset: Dataset) -> Entry | None:
        """Its leaderboard entry on these rows, or None if it answers none of them."""
        answers = []
        for row in rows:
            if row["id"] in self.labels:
                label = self.labels[row["id"]]
                prediction = Prediction(index=row["index"], id=row["id"], label=label)
                answers.append(ScoredItem(row, prediction, dataset))
        if not answers:
            return None
        setup = tuple(extent(answers, dataset))
        return Entry(
            answers, dataset, self.name, self.method, baseline=True, setup=setup, reader=self.reader
        )

    def hits(self, dataset: Dataset) -> int:
        return sum(self.labels.get(row["id"]) == row["label"] for row in dataset.test)


def shortcuts(dataset: Dataset) -> list[Baseline]:
    """The baselines that predict a label without the skill that the dataset tests."""
    if not dataset.parts:
        return [*_blind_readings(dataset), *_lookups(dataset)]
    labels: dict[str, Any] = {}
    for part in dataset.parts:
        if not (best := best_of(shortcuts(part), part)):
            return []
        labels |= best.labels
    return [Baseline(BEST_SHORTCUTS, Phrase("recorded answers"), labels)]


def best_of(baselines: Sequence[Baseline], dataset: Dataset) -> Baseline | None:
    return max(baselines, key=lambda baseline: baseline.hits(dataset), default=None)


def majority(rows: Sequence[Row], dataset: Dataset) -> Baseline:
    label, _ = commonest(rows, dataset)
    method = Phrase("always {label}", label=Phrase(label))
    return Baseline(Phrase("Majority label"), method, {row["id"]: label for row in rows})


def fresh_reader(dataset: Dataset) -> Baseline:
    """The answers of a model that read whole items which it had no part in choosing.

    Each part of the dataset contributes its largest such reading.
    """
    labels: dict[str, Any] = {}
    for part in dataset.parts or [dataset]:
        readings = [r.labels for r in part.provenance.readings if r.with_premise and not r.ablated]
        if readings:
            largest = max(readings, key=len)
            labels.update(largest)
    return Baseline(FRESH_READER, Phrase("recorded reading"), labels)


def _blind_readings(dataset: Dataset) -> Iterator[Baseline]:
    ablation = recipe_of(dataset).ablation
    ablated = Phrase(ablation.title if ablation else "part of the premise hidden")
    for reading in dataset.provenance.readings:
        if reading.ablated or not reading.with_premise:
            hidden = ablated if reading.with_premise else Phrase("premise-blind")
            name = Phrase("Model reader, {lack}", lack=hidden)
            yield Baseline(name, _how_read(reading.reader), reading.labels, reading.reader)


def _how_read(reader: str) -> str:
    """The method of a reading. An exchange's name is made up by its user, so it is not shown."""
    if reader.startswith("exchange:"):
        return Phrase("recorded reading")
    return Phrase("recorded reading by {model}", model=reader)


def _lookups(dataset: Dataset) -> Iterator[Baseline]:
    """The audit's lookups, on the same folds. They test Belarusian wording, so a twin has none."""
    if dataset.provenance.original:
        return
    recipe = recipe_of(dataset)
    for probe in recipe.probes:
        if not probe.lookup:
            continue
        rows, folds = in_folds(dataset.test, recipe)
        predicted, _ = Lookup.of(probe)(rows, folds)
        labels = {row["id"]: label for row, label in zip(rows, predicted, strict=True)}
        yield Baseline(Phrase(probe.title), Phrase("learnt on the other groups"), labels)
