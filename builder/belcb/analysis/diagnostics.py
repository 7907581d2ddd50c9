"""Where a model's errors come from: slices of the data, favourite letters, misplaced confidence."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.special import softmax

from belcb.analysis.intervals import Estimate, share
from belcb.dataset import Row, option_labels
from belcb.items import LABELS, LETTERS
from belcb.results import Prediction

ORDERS = tuple(permutations(LABELS))
BINS = 10
FACETS = {
    "source": "Source",
    "kind": "Kind of reasoning",
    "predicate_class": "Predicate class",
    "operator": "Operator",
    "person": "Person",
    "premise_length": "Premise length",
    "review": "Review status",
    "writer": "Writer",
}
UNSTATED = "(not stated)"


@dataclass(frozen=True)
class Answer:
    row: Row
    prediction: Prediction

    @property
    def right(self) -> bool:
        return self.prediction.label == self.row["label"]

    @property
    def letter(self) -> str | None:
        label = self.prediction.label
        return LETTERS[option_labels(self.row["options"]).index(label)] if label else None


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
    """`ece` is the expected calibration error. `brier` sums over the options, from 0 to 2."""

    n: int
    confidence: float
    accuracy: float
    ece: float
    brier: float
    bins: list[Bin]


def accuracy(answers: Sequence[Answer]) -> Estimate:
    return _share([answer.right for answer in answers], answers)


def no_answer(answers: Sequence[Answer]) -> Estimate:
    return _share([answer.prediction.label is None for answer in answers], answers)


def groups_right(answers: Sequence[Answer], sizes: dict[str, int]) -> Estimate | None:
    """Among groups of several items that were answered in full. `sizes` is by group id."""
    groups = defaultdict(list)
    for answer in answers:
        groups[answer.row["group_id"]].append(answer)
    whole = [group for key, group in groups.items() if key and 1 < len(group) == sizes[key]]
    if not whole:
        return None
    return _share([all(a.right for a in group) for group in whole], [group[0] for group in whole])


def breakdowns(answers: Sequence[Answer]) -> dict[str, dict[str, Estimate]]:
    """Accuracy by each of `FACETS` that the rows have."""
    return {
        facet: {name: accuracy(part) for name, part in slices.items()}
        for facet, slices in _slices(answers).items()
    }


def majorities(answers: Sequence[Answer]) -> dict[str, dict[str, tuple[str, float]]]:
    """Each slice's commonest label and its share, for the facets where some slice is uneven."""

    def commonest(part: Sequence[Answer]) -> tuple[str, float]:
        counts = Counter(answer.row["label"] for answer in part)
        label = max(LABELS, key=counts.__getitem__)
        return label.value, counts[label] / len(part)

    found = {
        facet: {name: commonest(part) for name, part in slices.items()}
        for facet, slices in _slices(answers).items()
    }
    even = 1 / len(LABELS)
    return {facet: own for facet, own in found.items() if any(s > even for _, s in own.values())}


def _slices(answers: Sequence[Answer]) -> dict[str, Mapping[str, Sequence[Answer]]]:
    """A sole writer is not a breakdown."""
    found: dict[str, Mapping[str, Sequence[Answer]]] = {}
    for facet in FACETS:
        slices = _by_length(answers) if facet == "premise_length" else _by_column(answers, facet)
        if set(slices) != {UNSTATED} and (facet != "writer" or len(slices) > 1):
            found[facet] = slices
    return found


def letter_bias(answers: Sequence[Answer]) -> dict[str, LetterUse]:
    chosen = [answer.letter for answer in answers]
    uses = {}
    for at, letter in enumerate(LETTERS):
        due = [answer for answer in answers if answer.row["answer_index"] == at]
        uses[letter] = LetterUse(
            chosen=_share([choice == letter for choice in chosen], answers),
            due=len(due) / len(answers),
            accuracy=accuracy(due) if due else None,
        )
    return uses


def order_effect(answers: Sequence[Answer]) -> OrderEffect | None:
    runs = [answer.prediction.orders or [] for answer in answers]
    if not all(runs):
        return None
    said = np.array(runs, dtype=object)
    right = said == np.array([[answer.row["label"]] for answer in answers], dtype=object)
    behind = np.array(ORDERS, dtype=object).T
    return OrderEffect(
        chosen={
            letter: _share((said == labels).mean(axis=1).tolist(), answers)
            for letter, labels in zip(LETTERS, behind, strict=True)
        },
        stable=_share([None not in run and len(set(run)) == 1 for run in runs], answers),
        accuracy=_share(right.mean(axis=1).tolist(), answers),
        worst=float(right.mean(axis=0).min()),
        best=float(right.mean(axis=0).max()),
    )


def probabilities(prediction: Prediction) -> list[float] | None:
    """Over the three options alone, in option order. A letter that an API did not list gets 0."""
    logprobs = [-np.inf if value is None else value for value in prediction.logprobs or []]
    if prediction.label is None or not np.isfinite(logprobs).any():
        return None
    return [float(value) for value in softmax(logprobs)]


def confidence(answer: Answer) -> float | None:
    """The probability that the model gave to its own answer."""
    chances, letter = probabilities(answer.prediction), answer.letter
    return chances[LETTERS.index(letter)] if chances and letter else None


def calibration(answers: Sequence[Answer]) -> Calibration | None:
    """Over the answers that have probabilities, in ten bins of equal width (Guo et al. 2017)."""
    rated = [(answer, found) for answer in answers if (found := probabilities(answer.prediction))]
    if not rated:
        return None
    sure = np.array([confidence(answer) for answer, _ in rated])
    right = np.array([answer.right for answer, _ in rated])
    truth = np.eye(len(LETTERS))[[answer.row["answer_index"] for answer, _ in rated]]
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
        brier=float(((np.array([found for _, found in rated]) - truth) ** 2).sum(axis=1).mean()),
        bins=bins,
    )


def _share(values: Sequence[float], answers: Sequence[Answer]) -> Estimate:
    return share(values, [answer.row["article_id"] for answer in answers])


def _by_column(answers: Sequence[Answer], column: str) -> dict[str, list[Answer]]:
    slices = defaultdict(list)
    for answer in answers:
        slices[str(answer.row.get(column) or UNSTATED)].append(answer)
    return dict(sorted(slices.items()))


def _by_length(answers: Sequence[Answer]) -> dict[str, list[Answer]]:
    """Thirds by premise length, shortest first. Equal lengths stay together."""
    lengths = np.array([len(answer.row["premise"]) for answer in answers])
    thirds = np.searchsorted(np.quantile(lengths, [1 / 3, 2 / 3], method="lower"), lengths)
    slices = {}
    for third in np.unique(thirds):
        held = np.flatnonzero(thirds == third)
        span = "–".join(map(str, sorted({lengths[held].min(), lengths[held].max()})))
        slices[f"{span} characters"] = [answers[at] for at in held.tolist()]
    return slices
