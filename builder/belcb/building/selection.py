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
    plan, rulings = pool.plan, rulings or Rulings()
    rejected = rulings.rejected.union(plan.rejected)
    confirmed = rulings.confirmed.union(plan.confirmed)
    rulings = Rulings(rejected, confirmed)

    def loss(c: Candidate) -> str:
        guessed = plan.drop_guessed and c.guessed
        return c.objection(plan.readers) or (Status.GUESSED if guessed else "")

    held_out = _validation_articles([c for c in pool.unreviewed.candidates if not loss(c)], plan)
    status = {c: _reviewed(loss(c), c.group.id, rulings) for c in pool.candidates}
    splits, lacking = {}, {}
    for split, reserve, size in (
        (Status.TEST, Status.RESERVE, plan.per_label),
        (Status.VALIDATION, Status.VALIDATION_RESERVE, plan.validation_per_label),
    ):
        sound = [
            c
            for c, found in status.items()
            if not found and (c.group.origin.article_id in held_out) == (split == Status.VALIDATION)
        ]
        chosen = _take(_ranked(sound, rulings), size, plan)
        status |= dict.fromkeys(sound, reserve) | dict.fromkeys(chosen, split)
        chosen.sort(key=lambda c: digest(plan.seed, c.group.id))
        # Rated items stand alone, so with the labels in turn a row's place would give its own away.
        if split != Status.TEST or not RECIPES[plan.recipe].raters:
            chosen = _interleave(chosen, lambda c: (c.group.labels, c.group.origin.source))
        splits[split.value] = [candidate.group for candidate in chosen]
        if short := size - sum(len(c.group.items) for c in chosen) // len(LABELS):
            lacking[split.value] = short
    return Selection(splits, status, lacking)


def _reviewed(status: str, group: str, rulings: Rulings) -> str:
    if status in ("", Status.DISPUTED, Status.UNNATURAL):
        if group in rulings.rejected:
            return status or Status.REJECTED
        if group in rulings.confirmed:
            return ""
    return status


def _validation_articles(sound: Sequence[Candidate], plan: EditionPlan) -> set[str]:
    by_article = sorted(sound, key=lambda c: digest(plan.seed, c.group.origin.article_id))
    if RECIPES[plan.recipe].find:  # Found items are scarce: spare the articles with the best.
        worst_first = sorted(sound, key=_weakness, reverse=True)
        best = {c.group.origin.article_id: _weakness(c) for c in worst_first}
        by_article.sort(key=lambda c: best[c.group.origin.article_id], reverse=True)
    return {c.group.origin.article_id for c in _take(by_article, plan.validation_per_label, plan)}


def _ranked(pool: Sequence[Candidate], rulings: Rulings) -> list[Candidate]:
    """Confirmed by reviewers first, guessed last, and each article once before any twice."""

    def merit(candidate: Candidate) -> tuple[bool, float]:
        return candidate.group.id not in rulings.confirmed, _weakness(candidate)

    spread = _interleave(sorted(pool, key=merit), lambda c: c.group.origin.article_id)
    return sorted(spread, key=merit)


def _weakness(candidate: Candidate) -> float:
    """How often it was guessed. In a group of several items, a few right guesses are luck."""
    counts = candidate.guessed or len(candidate.group.items) == 1
    return candidate.guessability if counts else 0.0


def _take(ranked: Sequence[Candidate], per_label: int, plan: EditionPlan) -> list[Candidate]:
    """The best of each source in turn, until every label has as many as all of them can have."""
    if mix := RECIPES[plan.recipe].mix:
        ranked = _mixed(ranked, *mix)
    supply = Counter(label for candidate in ranked for label in candidate.group.labels)
    room = dict.fromkeys(LABELS, min(per_label, *(supply[label] for label in LABELS)))
    taken = []
    for candidate in _interleave(ranked, lambda c: (c.group.labels, c.group.origin.source)):
        if all(room[label] >= n for label, n in Counter(candidate.group.labels).items()):
            taken.append(candidate)
            for label in candidate.group.labels:
                room[label] -= 1
    return taken


def _mixed(ranked: Sequence[Candidate], tag: str, shares: Mapping[str, float]) -> list[Candidate]:
    """An order in which every opening part has the tag's values in these proportions."""
    seen: Counter[str] = Counter()
    places = {}
    for candidate in ranked:
        seen[value := candidate.group.items[0].features.get(tag, "")] += 1
        places[candidate] = (seen[value] - 0.5) / shares.get(value, 1e-9)
    return sorted(ranked, key=places.__getitem__)


def _interleave(
    candidates: Iterable[Candidate], key: Callable[[Candidate], Hashable]
) -> list[Candidate]:
    queues: dict[Hashable, list[Candidate]] = {}
    for candidate in candidates:
        queues.setdefault(key(candidate), []).append(candidate)
    return [candidate for turn in zip_longest(*queues.values()) for candidate in turn if candidate]
