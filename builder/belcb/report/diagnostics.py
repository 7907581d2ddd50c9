"""Where a model's errors come from: slices of the data, favourite letters, misplaced confidence."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from belcb.base.formatting import Phrase
from belcb.base.statistics import Estimate, rank_correlation, share
from belcb.data.dataset import Dataset, Row, option_labels, tag_of
from belcb.data.items import LABELS, LETTERS, ORDERS, UNREAD_LIMIT, Label
from belcb.data.tags import Tag
from belcb.evaluation.results.pairs import pair_accuracy
from belcb.evaluation.results.record import Prediction

BINS = 10
UNSTATED = Phrase("(not stated)")
SOURCE = Tag(name="source", title="Source")
LENGTH = Tag(name="premise_length", title="Premise length")
REVIEW = Tag(name="review", title="Review status")
WRITER = Tag(name="writer", title="Writer")


@dataclass(frozen=True)
class ScoredItem:
    """A row of a dataset with a model's prediction for it."""

    row: Row
    prediction: Prediction
    dataset: Dataset

    @cached_property
    def right(self) -> bool:
        return self.prediction.label == self.row["label"]

    @cached_property
    def options(self) -> list[str]:
        """The dataset's label for each letter. With two labels, one of them has two letters."""
        return [self.dataset.collapse(label) for label in option_labels(self.row["options"])]

    @cached_property
    def letter(self) -> str | None:
        """The letter that was chosen, where the prediction shows it."""
        matches = [i for i, option in enumerate(self.options) if option == self.prediction.label]
        if len(matches) == 1:
            return LETTERS[matches[0]]
        logprobs = self.logprobs
        if matches and logprobs:
            return LETTERS[max(matches, key=lambda index: logprobs[index])]
        return None

    @cached_property
    def logprobs(self) -> list[float] | None:
        """Each letter's log-probability. A letter that an API did not list has probability 0."""
        values = [-math.inf if value is None else value for value in self.prediction.logprobs or ()]
        return values if self.prediction.label and any(map(math.isfinite, values)) else None

    @cached_property
    def probabilities(self) -> dict[str, float]:
        """Each label's probability, normalised over the options. Empty if the model gave none."""
        logprobs = self.logprobs or []
        weights = [math.exp(value - max(logprobs)) for value in logprobs]
        by_label: dict[str, float] = defaultdict(float)
        for label, weight in zip(self.options, weights, strict=False):
            by_label[label] += weight / sum(weights)
        return dict(by_label)

    @property
    def confidence(self) -> float | None:
        """The probability that the model gave to its own answer."""
        return self.probabilities.get(self.prediction.label or "")


@dataclass(frozen=True)
class LetterUse:
    """How often a letter is `chosen`, how often it is correct (`due`), and the accuracy then."""

    chosen: Estimate
    due: float
    accuracy: Estimate | None


@dataclass(frozen=True)
class OrderEffect:
    """The results of a run under all six option orders. A `stable` item keeps one label in all."""

    chosen: dict[str, Estimate]
    stable: Estimate
    accuracy: Estimate
    worst: float
    best: float


@dataclass(frozen=True)
class Bin:
    low: float
    high: float
    n: int
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Calibration:
    """`ece` is the expected calibration error. `brier` sums over the labels, from 0 to 2."""

    n: int
    confidence: float
    accuracy: float
    ece: float
    brier: float
    bins: list[Bin]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """What a run's answers show beyond accuracy. `reads_prompt` says that it was shown letters."""

    answers: list[ScoredItem]
    dataset: Dataset
    reads_prompt: bool = field(default=False, kw_only=True)

    @cached_property
    def constant(self) -> str | None:
        """The one label or letter that a model gives wherever it answers, if the truth varies."""
        answered = [answer for answer in self.answers if answer.prediction.label]
        labels = {answer.prediction.label for answer in answered}
        letters = {answer.letter for answer in answered}
        for predicted, gold_column in ((labels, "label"), (letters, "answer")):
            if len(predicted) == 1 and len({tag_of(a.row, gold_column) for a in answered}) > 1:
                return predicted.pop()
        return None

    @cached_property
    def groups_right(self) -> Estimate | None:
        """The share of the groups of several items in which every item is right."""
        sizes = Counter(row["group_id"] for row in self.dataset.test if row["group_id"])
        groups = defaultdict(list)
        for answer in self.answers:
            groups[answer.row["group_id"]].append(answer)
        complete = [
            group for name, group in groups.items() if len(group) > 1 and len(group) == sizes[name]
        ]
        right = [all(answer.right for answer in group) for group in complete]
        return share_of(right, [group[0] for group in complete]) if complete else None

    @cached_property
    def pair_accuracy(self) -> Estimate | None:
        return pair_accuracy((answer.row, answer.prediction) for answer in self.answers)

    @cached_property
    def rating_correlation(self) -> Estimate | None:
        """The rank correlation of the mean rating with P(entailment) minus P(contradiction).

        None unless nearly every answer has both: the rest would not be a fair sample.
        """
        if not any(tag.name == "rating" for tag in self.dataset.tags):
            return None
        rated = [a for a in self.answers if tag_of(a.row, "rating") and a.probabilities]
        if self.dataset.labels != LABELS or len(rated) < (1 - UNREAD_LIMIT) * len(self.answers):
            return None
        probabilities = [answer.probabilities for answer in rated]
        return rank_correlation(
            [round(p[Label.ENTAILMENT] - p[Label.CONTRADICTION], 12) for p in probabilities],
            [float(tag_of(answer.row, "rating")) for answer in rated],
            [answer.row["article_id"] for answer in rated],
        )

    @cached_property
    def traps(self) -> dict[Tag, Estimate | None]:
        """How often the answer is the label in a trap's tag, on the rows where that is wrong."""
        return {tag: self._trap_rate(tag.name) for tag in self.dataset.tags if tag.trap}

    def _trap_rate(self, column: str) -> Estimate | None:
        exposed = [a for a in self.answers if tag_of(a.row, column) not in ("", a.row["label"])]
        trapped = [answer.prediction.label == tag_of(answer.row, column) for answer in exposed]
        return share_of(trapped, exposed) if exposed else None

    @cached_property
    def without_prior(self) -> Estimate | None:
        """Accuracy once each letter's, then each label's, mean log-probability is taken away.

        The means use no gold label, but they presume that the labels are about equally common.
        An answer that came without probabilities stays as it is.
        """
        scored = [answer for answer in self.answers if answer.logprobs]
        if len(scored) < len(LETTERS):
            return None
        new_labels = iter(self._labels_without_prior(scored))
        right = [
            next(new_labels) == answer.row["label"] if answer.logprobs else answer.right
            for answer in self.answers
        ]
        return share_of(right, self.answers)

    def _labels_without_prior(self, answers: Sequence[ScoredItem]) -> list[str]:
        by_letter = np.array([answer.logprobs for answer in answers])
        # A letter that an API did not list is as unlikely as any that it did.
        by_letter = np.maximum(by_letter, by_letter[np.isfinite(by_letter)].min())
        if self.reads_prompt:
            by_letter -= by_letter.mean(axis=0)
        labels = self.dataset.labels
        options = np.array([answer.options for answer in answers])
        # A label's probability is the sum over the letters that stand for it.
        masked = [np.where(options == label, by_letter, -np.inf) for label in labels]
        by_label = np.logaddexp.reduce(masked, axis=2).T
        centred = (by_label - by_label.mean(axis=0)).round(9)
        return [labels[index] for index in centred.argmax(axis=1)]

    @cached_property
    def breakdowns(self) -> dict[str, dict[str, Estimate]]:
        """Accuracy by each facet that the rows have."""
        rows = [answer.row for answer in self.answers]
        return {
            facet.name: {
                name: accuracy([self.answers[i] for i in part]) for name, part in parts.items()
            }
            for facet, parts in slices(rows, self.dataset).items()
        }

    @cached_property
    def letters(self) -> dict[str, LetterUse]:
        """How each letter is used. Empty with two labels, where no single letter is correct."""
        if self.dataset.labels != LABELS:
            return {}
        chosen = [answer.letter for answer in self.answers]
        uses = {}
        for index, letter in enumerate(LETTERS):
            due = [answer for answer in self.answers if answer.row["answer_index"] == index]
            uses[letter] = LetterUse(
                chosen=share_of([choice == letter for choice in chosen], self.answers),
                due=len(due) / len(self.answers),
                accuracy=accuracy(due) if due else None,
            )
        return uses

    @cached_property
    def orders(self) -> OrderEffect | None:
        per_item = [answer.prediction.orders or [] for answer in self.answers]
        if not all(per_item):
            return None
        predicted = np.array(per_item, dtype=object)  # items × orders
        gold = np.array([[answer.row["label"]] for answer in self.answers], dtype=object)
        right = predicted == gold
        chosen = {}
        if self.dataset.labels == LABELS:
            labels_by_letter = np.array(ORDERS, dtype=object).T
            for letter, labels in zip(LETTERS, labels_by_letter, strict=True):
                chosen[letter] = share_of((predicted == labels).mean(axis=1).tolist(), self.answers)
        stable = [None not in labels and len(set(labels)) == 1 for labels in per_item]
        return OrderEffect(
            chosen=chosen,
            stable=share_of(stable, self.answers),
            accuracy=share_of(right.mean(axis=1).tolist(), self.answers),
            worst=float(right.mean(axis=0).min()),
            best=float(right.mean(axis=0).max()),
        )

    @cached_property
    def calibration(self) -> Calibration | None:
        """The calibration of the answers that have probabilities.

        It uses ten bins of equal width (Guo et al. 2017).
        """
        scored = [answer for answer in self.answers if answer.probabilities]
        if not scored:
            return None
        confidence = np.array([answer.confidence for answer in scored])
        right = np.array([answer.right for answer in scored])
        errors = [
            probability - (1 if label == answer.row["label"] else 0)
            for answer in scored
            for label, probability in answer.probabilities.items()
        ]
        bins = _bins(confidence, right)
        return Calibration(
            n=len(scored),
            confidence=float(confidence.mean()),
            accuracy=float(right.mean()),
            ece=sum(part.n * abs(part.accuracy - part.confidence) for part in bins) / len(scored),
            brier=float(np.square(errors).sum() / len(scored)),
            bins=bins,
        )


def _bins(confidence: np.ndarray, right: np.ndarray) -> list[Bin]:
    """The confidence bins that hold at least one answer."""
    inner_edges = np.linspace(0, 1, BINS + 1)[1:-1]
    bin_indices = np.searchsorted(inner_edges, confidence)
    bins = []
    for index in range(BINS):
        inside = bin_indices == index
        if inside.any():
            low, high = index / BINS, (index + 1) / BINS
            count = int(inside.sum())
            bins.append(Bin(low, high, count, confidence[inside].mean(), right[inside].mean()))
    return bins


def share_of(values: Sequence[float], answers: Sequence[ScoredItem]) -> Estimate:
    """The mean of a value for each answer, clustered by the answers' articles."""
    return share(values, [answer.row["article_id"] for answer in answers])


def accuracy(answers: Sequence[ScoredItem]) -> Estimate:
    return share_of([answer.right for answer in answers], answers)


def commonest(rows: Sequence[Row], dataset: Dataset) -> tuple[str, float]:
    """The commonest label and its share: what the best constant answer gets."""
    counts = Counter(row["label"] for row in rows)
    label = max(dataset.labels, key=counts.__getitem__)
    return label, counts[label] / len(rows)


def slices(rows: Sequence[Row], dataset: Dataset) -> dict[Tag, dict[str, list[int]]]:
    """The positions of the rows under each value of each facet.

    A facet that no row states is left out, and so is the writer if there is only one.
    """
    tags = [tag for tag in dataset.tags if tag.sliced]
    if dataset.has_text:
        tags.append(LENGTH)
    by_facet = {}
    for facet in (SOURCE, *tags, REVIEW, WRITER):
        parts = _by_length(rows) if facet == LENGTH else _by_column(rows, facet.name)
        if set(parts) != {UNSTATED} and (facet != WRITER or len(parts) > 1):
            by_facet[facet] = parts
    return by_facet


def majorities(rows: Sequence[Row], dataset: Dataset) -> dict[str, dict[str, tuple[str, float]]]:
    """Each slice's commonest label and its share, for the facets where some slice is uneven."""
    by_facet = {
        facet.name: {
            name: commonest([rows[i] for i in part], dataset) for name, part in parts.items()
        }
        for facet, parts in slices(rows, dataset).items()
    }
    return {
        facet: by_slice
        for facet, by_slice in by_facet.items()
        if any(label_share > dataset.chance for _, label_share in by_slice.values())
    }


def _by_column(rows: Sequence[Row], column: str) -> dict[str, list[int]]:
    parts = defaultdict(list)
    for index, row in enumerate(rows):
        parts[tag_of(row, column) or UNSTATED].append(index)
    return {Phrase(value): indices for value, indices in sorted(parts.items())}


def _by_length(rows: Sequence[Row]) -> dict[str, list[int]]:
    """Split the rows into thirds by premise length, shortest first. Equal lengths stay together."""
    lengths = np.array([len(row["premise"]) for row in rows])
    thirds = np.searchsorted(np.quantile(lengths, [1 / 3, 2 / 3], method="lower"), lengths)
    parts: dict[str, list[int]] = {}
    for third in np.unique(thirds):
        indices = np.flatnonzero(thirds == third)
        shortest, longest = lengths[indices].min(), lengths[indices].max()
        span = str(shortest) if shortest == longest else f"{shortest}–{longest}"
        parts[Phrase("{span} characters", span=span)] = indices.tolist()
    return parts
