"""Choosing each split from the candidates: exactly so many of each label, evenly by source."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from belcb.base.hashing import digest
from belcb.building.candidates import Candidate, CandidatePool, Status
from belcb.building.config import EditionPlan
from belcb.data.items import LABELS, Group
from belcb.recipes import RECIPES

_ELIGIBLE = ""  # The status of a candidate that nothing drops, until its split is chosen.
_OPEN_TO_REVIEW = (_ELIGIBLE, Status.DISPUTED, Status.UNNATURAL)
_UNLISTED_SHARE = 1e-9  # A tag value that the recipe's mix does not name is taken last.


@dataclass(frozen=True)
class Rulings:
    """What native review decided: on groups by id, on each item's status, and in summary."""

    rejected: frozenset[str] = frozenset()
    confirmed: frozenset[str] = frozenset()
    status: Mapping[str, str] = field(default_factory=dict)
    summary: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Selection:
    """Each split's groups in row order, and what came of every candidate.

    A candidate's status is a `Status`, or its `drop_reason`. `lacking` says how many items of each
    label a short split lacks.
    """

    splits: dict[str, list[Group]]
    status: dict[Candidate, str]
    lacking: dict[str, int]


def select(pool: CandidatePool, rulings: Rulings | None = None) -> Selection:
    """Choose the splits. One may come out short, and then stays balanced.

    Articles are assigned to a split before reviews count, so that a review never moves a test item
    into the few-shot examples.
    """
    plan = pool.plan
    rulings = rulings or Rulings()
    rejected = rulings.rejected.union(plan.rejected)
    confirmed = rulings.confirmed.union(plan.confirmed)

    validation_articles = _validation_articles(pool.unreviewed.candidates, plan)
    status = {c: _reviewed_status(c, plan, rejected, confirmed) for c in pool.candidates}
    eligible = [c for c in status if status[c] == _ELIGIBLE]
    for_test = [c for c in eligible if _article(c) not in validation_articles]
    for_validation = [c for c in eligible if _article(c) in validation_articles]

    splits, lacking = {}, {}
    for split, reserve, candidates, per_label in (
        (Status.TEST, Status.RESERVE, for_test, plan.per_label),
        (Status.VALIDATION, Status.VALIDATION_RESERVE, for_validation, plan.validation_per_label),
    ):
        chosen = _take_balanced(_ranked(candidates, confirmed), per_label, plan)
        status |= dict.fromkeys(candidates, reserve) | dict.fromkeys(chosen, split)
        splits[split.value] = [c.group for c in _in_row_order(chosen, split, plan)]
        chosen_per_label = sum(len(c.group.items) for c in chosen) // len(LABELS)
        if shortfall := per_label - chosen_per_label:
            lacking[split.value] = shortfall
    return Selection(splits, status, lacking)


def _unreviewed_status(candidate: Candidate, plan: EditionPlan) -> str:
    """Why the checks or the models drop a candidate, or else `_ELIGIBLE`."""
    if objection := candidate.objection(plan.readers):
        return objection
    return Status.GUESSED if plan.drop_guessed and candidate.guessed else _ELIGIBLE


def _reviewed_status(
    candidate: Candidate, plan: EditionPlan, rejected: frozenset[str], confirmed: frozenset[str]
) -> str:
    """Reviewers may reject an eligible group, or overrule a validator on label or wording."""
    status = _unreviewed_status(candidate, plan)
    if status not in _OPEN_TO_REVIEW:
        return status
    if candidate.group.id in rejected:
        return Status.REJECTED if status == _ELIGIBLE else status
    return _ELIGIBLE if candidate.group.id in confirmed else status


def _validation_articles(candidates: Sequence[Candidate], plan: EditionPlan) -> set[str]:
    """The articles that are held out for the validation split, drawn in seeded order."""
    eligible = [c for c in candidates if _unreviewed_status(c, plan) == _ELIGIBLE]
    ordered = sorted(eligible, key=lambda c: digest(plan.seed, _article(c)))
    if RECIPES[plan.recipe].find:  # Found items are scarce: leave the best articles for testing.
        worst_first = sorted(eligible, key=_weakness, reverse=True)
        least_weakness = {_article(c): _weakness(c) for c in worst_first}
        ordered.sort(key=lambda c: least_weakness[_article(c)], reverse=True)
    return {_article(c) for c in _take_balanced(ordered, plan.validation_per_label, plan)}


def _ranked(candidates: Sequence[Candidate], confirmed: frozenset[str]) -> list[Candidate]:
    """Confirmed by reviewers first, guessed last, and each article once before any twice."""

    def rank(candidate: Candidate) -> tuple[bool, float]:
        return candidate.group.id not in confirmed, _weakness(candidate)

    spread = _interleave(sorted(candidates, key=rank), _article)
    return sorted(spread, key=rank)


def _weakness(candidate: Candidate) -> float:
    """How often it was guessed. In a group of several items, a few right guesses are luck."""
    is_more_than_luck = candidate.guessed or len(candidate.group.items) == 1
    return candidate.guessability if is_more_than_luck else 0.0


def _take_balanced(
    ranked: Sequence[Candidate], per_label: int, plan: EditionPlan
) -> list[Candidate]:
    """Take the best of each source in turn, up to `per_label` or the scarcest label's supply."""
    if mix := RECIPES[plan.recipe].mix:
        tag, shares = mix
        ranked = _mixed(ranked, tag, shares)
    supply = Counter(label for candidate in ranked for label in candidate.group.labels)
    scarcest = min(supply[label] for label in LABELS)
    free_places = dict.fromkeys(LABELS, min(per_label, scarcest))
    taken = []
    for candidate in _interleave(ranked, _labels_and_source):
        needed = Counter(candidate.group.labels)
        if all(free_places[label] >= count for label, count in needed.items()):
            taken.append(candidate)
            for label in candidate.group.labels:
                free_places[label] -= 1
    return taken


def _mixed(ranked: Sequence[Candidate], tag: str, shares: Mapping[str, float]) -> list[Candidate]:
    """Reorder so that every prefix has the tag's values in these proportions."""
    seen: Counter[str] = Counter()
    places = {}
    for candidate in ranked:
        value = candidate.group.items[0].features.get(tag, "")
        seen[value] += 1
        places[candidate] = (seen[value] - 0.5) / shares.get(value, _UNLISTED_SHARE)
    return sorted(ranked, key=places.__getitem__)


def _in_row_order(chosen: Sequence[Candidate], split: Status, plan: EditionPlan) -> list[Candidate]:
    """A seeded order in which labels and sources take turns."""
    shuffled = sorted(chosen, key=lambda c: digest(plan.seed, c.group.id))
    # Rated items stand alone, so with labels in turn a row's position would give its label away.
    if split == Status.TEST and RECIPES[plan.recipe].raters:
        return shuffled
    return _interleave(shuffled, _labels_and_source)


def _article(candidate: Candidate) -> str:
    return candidate.group.origin.article_id


def _labels_and_source(candidate: Candidate) -> Hashable:
    return candidate.group.labels, candidate.group.origin.source


def _interleave(
    candidates: Iterable[Candidate], key: Callable[[Candidate], Hashable]
) -> list[Candidate]:
    """The first candidate of each key, then the second of each, and so on."""
    queues: dict[Hashable, list[Candidate]] = {}
    for candidate in candidates:
        queues.setdefault(key(candidate), []).append(candidate)
    return [candidate for turn in zip_longest(*queues.values()) for candidate in turn if candidate]
