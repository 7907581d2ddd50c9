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


@dataclass(frozen=True)
class Baseline:
    """Answers by row id. `name` says how they were got, in the same words on every dataset.

    `reader` is the model that gave them, if one did.
    """

    name: str
    method: str
    labels: Mapping[str, Any]
    reader: str = ""

    def on(self, rows: Sequence[Row], dataset: Dataset) -> Entry | None:
        """None if it answers none of the rows."""
        answers = [
            ScoredItem(row, Prediction(index=row["index"], id=row["id"], label=label), dataset)
            for row in rows
            if row["id"] in self.labels
            for label in [self.labels[row["id"]]]
        ]
        if not answers:
            return None
        setup = tuple(extent(answers, dataset))
        return Entry(answers, dataset, self.name, self.method, True, setup, reader=self.reader)

    def hits(self, dataset: Dataset) -> int:
        return sum(self.labels.get(row["id"]) == row["label"] for row in dataset.test)


def shortcuts(dataset: Dataset) -> list[Baseline]:
    """The ways to a label that skip what the dataset tests."""
    if not dataset.parts:
        return [*_blind_readings(dataset), *_lookups(dataset)]
    labels: dict[str, Any] = {}
    for part in dataset.parts:
        if not (best := best_of(shortcuts(part), part)):
            return []
        labels |= best.labels
    return [Baseline(BEST_SHORTCUTS, Phrase("recorded answers"), labels)]


def best_of(ways: Sequence[Baseline], dataset: Dataset) -> Baseline | None:
    return max(ways, key=lambda way: way.hits(dataset), default=None)


def majority(rows: Sequence[Row], dataset: Dataset) -> Baseline:
    name, (label, _) = Phrase("Majority label"), commonest(rows, dataset)
    method = Phrase("always {label}", label=Phrase(label))
    return Baseline(name, method, {row["id"]: label for row in rows})


def fresh_reader(dataset: Dataset) -> Baseline:
    """A model's reading of whole items that it had no part in choosing: each part's largest."""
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
            lack = ablated if reading.with_premise else Phrase("premise-blind")
            name = Phrase("Model reader, {lack}", lack=lack)
            yield Baseline(name, _how_read(reading.reader), reading.labels, reading.reader)


def _how_read(reader: str) -> str:
    """A name for exchange files is one that its user made up, and tells a reader nothing."""
    if reader.startswith("exchange:"):
        return Phrase("recorded reading")
    return Phrase("recorded reading by {model}", model=reader)


def _lookups(dataset: Dataset) -> Iterator[Baseline]:
    """The audit's lookups, on the same folds. They are about the Belarusian wording."""
    if dataset.provenance.original:
        return
    recipe = recipe_of(dataset)
    for probe in (probe for probe in recipe.probes if probe.lookup):
        rows, folds = in_folds(dataset.test, recipe)
        predicted, _ = Lookup.of(probe)(rows, folds)
        labels = {row["id"]: label for row, label in zip(rows, predicted, strict=True)}
        name = Phrase(probe.title)
        yield Baseline(name, Phrase("learnt on the other groups"), labels)
