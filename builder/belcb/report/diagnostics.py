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
        """The dataset's label behind each letter. Of two labels, one stands behind two letters."""
        return [self.dataset.collapse(label) for label in option_labels(self.row["options"])]

    @cached_property
    def letter(self) -> str | None:
        """The letter that was chosen, where the prediction shows it."""
        logprobs, label = self.logprobs, self.prediction.label
        places = [at for at, option in enumerate(self.options) if option == label]
        if len(places) > 1 and logprobs:
            places = [max(places, key=logprobs.__getitem__)]
        return LETTERS[places[0]] if len(places) == 1 else None

    @cached_property
    def logprobs(self) -> list[float] | None:
        """A letter that an API did not list has probability 0."""
        found = [-math.inf if value is None else value for value in self.prediction.logprobs or ()]
        return found if self.prediction.label and any(map(math.isfinite, found)) else None

    @cached_property
    def probabilities(self) -> dict[str, float]:
        """Each label's, over the options alone. Empty if the model gave none."""
        logprobs, found = self.logprobs or [], defaultdict[str, float](float)
        weights = [math.exp(value - max(logprobs)) for value in logprobs]
        for label, weight in zip(self.options, weights, strict=False):
            found[label] += weight / sum(weights)
        return dict(found)

    @property
    def confidence(self) -> float | None:
        """The probability that the model gave to its own answer."""
        return self.probabilities.get(self.prediction.label or "")


@dataclass(frozen=True)
class LetterUse:
    """How often a letter is `chosen`, how often it is `due`, and the accuracy when it is due."""

    chosen: Estimate
    due: float
    accuracy: Estimate | None


@dataclass(frozen=True)
class OrderEffect:
    """From a run under all six option orders. `stable` items get one label under all six."""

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
    """What a run's answers show beyond their accuracy. `reads_prompt` if it was shown letters."""

    answers: list[ScoredItem]
    dataset: Dataset
    reads_prompt: bool = field(default=False, kw_only=True)

    @cached_property
    def constant(self) -> str | None:
        """The one label or letter that a model gives wherever it answers, if the truth varies."""
        given = [answer for answer in self.answers if answer.prediction.label]
        for said, truth in (
            ({answer.prediction.label for answer in given}, "label"),
            ({answer.letter for answer in given}, "answer"),
        ):
            if len(said) == 1 and len({tag_of(answer.row, truth) for answer in given}) > 1:
                return said.pop()
        return None

    @cached_property
    def groups_right(self) -> Estimate | None:
        """The share of the groups of several items in which every item is right."""
        sizes = Counter(row["group_id"] for row in self.dataset.test if row["group_id"])
        groups = defaultdict(list)
        for answer in self.answers:
            groups[answer.row["group_id"]].append(answer)
        whole = [own for name, own in groups.items() if len(own) == sizes[name] > 1]
        right = [all(answer.right for answer in own) for own in whole]
        return share_of(right, [own[0] for own in whole]) if whole else None

    @cached_property
    def pair_accuracy(self) -> Estimate | None:
        return pair_accuracy((answer.row, answer.prediction) for answer in self.answers)

    @cached_property
    def rating_correlation(self) -> Estimate | None:
        """Of the mean rating with the probability of entailment less that of contradiction.

        None unless nearly every answer has both: the rest would be no fair sample.
        """
        if not any(tag.name == "rating" for tag in self.dataset.tags):
            return None
        rated = [a for a in self.answers if tag_of(a.row, "rating") and a.probabilities]
        if self.dataset.labels != LABELS or len(rated) < (1 - UNREAD_LIMIT) * len(self.answers):
            return None
        chances = [answer.probabilities for answer in rated]
        return rank_correlation(
            [round(p[Label.ENTAILMENT] - p[Label.CONTRADICTION], 12) for p in chances],
            [float(tag_of(answer.row, "rating")) for answer in rated],
            [answer.row["article_id"] for answer in rated],
        )

    @cached_property
    def traps(self) -> dict[Tag, Estimate | None]:
        """How often the answer is the label in a trap's tag, on the rows where that is wrong."""
        traps = {}
        for tag in (tag for tag in self.dataset.tags if tag.trap):
            open_to = [
                a for a in self.answers if tag_of(a.row, tag.name) not in ("", a.row["label"])
            ]
            fell = [answer.prediction.label == tag_of(answer.row, tag.name) for answer in open_to]
            traps[tag] = share_of(fell, open_to) if open_to else None
        return traps

    @cached_property
    def without_prior(self) -> Estimate | None:
        """Accuracy once each letter's, then each label's, mean log-probability is taken away.

        The means use no gold label, but they presume that the labels are about equally common.
        An answer that came without probabilities stays as it is.
        """
        rated = [answer for answer in self.answers if answer.logprobs]
        if len(rated) < len(LETTERS):
            return None
        by_letter = np.array([answer.logprobs for answer in rated])
        # A letter that an API did not list is as unlikely as any that it did.
        by_letter = np.maximum(by_letter, by_letter[np.isfinite(by_letter)].min())
        if self.reads_prompt:
            by_letter -= by_letter.mean(axis=0)
        labels, options = self.dataset.labels, np.array([answer.options for answer in rated])
        behind = [np.where(options == label, by_letter, -np.inf) for label in labels]
        by_label = np.logaddexp.reduce(behind, axis=2).T
        chosen = iter((by_label - by_label.mean(axis=0)).round(9).argmax(axis=1))
        right = [
            labels[next(chosen)] == a.row["label"] if a.logprobs else a.right for a in self.answers
        ]
        return share_of(right, self.answers)

    @cached_property
    def breakdowns(self) -> dict[str, dict[str, Estimate]]:
        """Accuracy by each facet that the rows have."""
        return {
            facet.name: {
                name: accuracy([self.answers[at] for at in part]) for name, part in parts.items()
            }
            for facet, parts in slices(
                [answer.row for answer in self.answers], self.dataset
            ).items()
        }

    @cached_property
    def letters(self) -> dict[str, LetterUse]:
        """Empty with two labels, where no single letter is due."""
        if self.dataset.labels != LABELS:
            return {}
        chosen = [answer.letter for answer in self.answers]
        uses = {}
        for at, letter in enumerate(LETTERS):
            due = [answer for answer in self.answers if answer.row["answer_index"] == at]
            uses[letter] = LetterUse(
                chosen=share_of([choice == letter for choice in chosen], self.answers),
                due=len(due) / len(self.answers),
                accuracy=accuracy(due) if due else None,
            )
        return uses

    @cached_property
    def orders(self) -> OrderEffect | None:
        runs = [answer.prediction.orders or [] for answer in self.answers]
        if not all(runs):
            return None
        said = np.array(runs, dtype=object)
        right = said == np.array([[answer.row["label"]] for answer in self.answers], dtype=object)
        behind = np.array(ORDERS, dtype=object).T
        return OrderEffect(
            chosen={
                letter: share_of((said == labels).mean(axis=1).tolist(), self.answers)
                for letter, labels in zip(LETTERS, behind, strict=True)
                if self.dataset.labels == LABELS
            },
            stable=share_of([None not in run and len(set(run)) == 1 for run in runs], self.answers),
            accuracy=share_of(right.mean(axis=1).tolist(), self.answers),
            worst=float(right.mean(axis=0).min()),
            best=float(right.mean(axis=0).max()),
        )

    @cached_property
    def calibration(self) -> Calibration | None:
        """Over the answers with probabilities, in ten bins of equal width (Guo et al. 2017)."""
        rated = [answer for answer in self.answers if answer.probabilities]
        if not rated:
            return None
        sure = np.array([answer.confidence for answer in rated])
        right = np.array([answer.right for answer in rated])
        errors = [
            p - (label == a.row["label"]) for a in rated for label, p in a.probabilities.items()
        ]
        edges = np.linspace(0, 1, BINS + 1)
        places = np.searchsorted(edges[1:-1], sure)
        bins = [
            Bin(at / BINS, (at + 1) / BINS, int(held.sum()), sure[held].mean(), right[held].mean())
            for at in range(BINS)
            if (held := places == at).any()
        ]
        return Calibration(
            n=len(rated),
            confidence=float(sure.mean()),
            accuracy=float(right.mean()),
            ece=sum(part.n * abs(part.accuracy - part.confidence) for part in bins) / len(rated),
            brier=float(np.square(errors).sum() / len(rated)),
            bins=bins,
        )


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
    """The positions of the rows under each value of each facet. A sole writer is no facet."""
    tags = [*(tag for tag in dataset.tags if tag.sliced), *[LENGTH] * dataset.has_text]
    found = {}
    for facet in (SOURCE, *tags, REVIEW, WRITER):
        parts = _by_length(rows) if facet == LENGTH else _by_column(rows, facet.name)
        if set(parts) != {UNSTATED} and (facet != WRITER or len(parts) > 1):
            found[facet] = parts
    return found


def majorities(rows: Sequence[Row], dataset: Dataset) -> dict[str, dict[str, tuple[str, float]]]:
    """Each slice's commonest label and its share, for the facets where some slice is uneven."""
    found = {
        facet.name: {
            name: commonest([rows[at] for at in part], dataset) for name, part in parts.items()
        }
        for facet, parts in slices(rows, dataset).items()
    }
    return {
        facet: own
        for facet, own in found.items()
        if any(s > dataset.chance for _, s in own.values())
    }


def _by_column(rows: Sequence[Row], column: str) -> dict[str, list[int]]:
    parts = defaultdict(list)
    for at, row in enumerate(rows):
        parts[tag_of(row, column) or UNSTATED].append(at)
    return {Phrase(value): held for value, held in sorted(parts.items())}


def _by_length(rows: Sequence[Row]) -> dict[str, list[int]]:
    """Thirds by premise length, shortest first. Equal lengths stay together."""
    lengths = np.array([len(row["premise"]) for row in rows])
    thirds = np.searchsorted(np.quantile(lengths, [1 / 3, 2 / 3], method="lower"), lengths)
    parts: dict[str, list[int]] = {}
    for held in (np.flatnonzero(thirds == third) for third in np.unique(thirds)):
        span = "–".join(map(str, sorted({lengths[held].min(), lengths[held].max()})))
        parts[Phrase("{span} characters", span=span)] = held.tolist()
    return parts
