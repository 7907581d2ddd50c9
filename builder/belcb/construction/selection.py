"""Choosing each split from the candidates: exactly so many of each label, evenly by source."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from belcb.config import Plan
from belcb.construction.candidates import Candidate, Fate
from belcb.items import LABELS, Group, digest

_SPLITS = ((Fate.TEST, Fate.RESERVE), (Fate.VALIDATION, Fate.VALIDATION_RESERVE))


@dataclass(frozen=True)
class Rulings:
    """What native review decided: on groups by id, on each item's status, and in summary."""

    rejected: frozenset[str] = frozenset()
    confirmed: frozenset[str] = frozenset()
    status: Mapping[str, str] = field(default_factory=dict)
    summary: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Rules:
    plan: Plan
    readers: int = 1
    drop_guessed: bool = True

    def size(self, split: str) -> int:
        return self.plan.per_label if split == Fate.TEST else self.plan.validation_per_label


def select(
    candidates: Sequence[Candidate], rules: Rules, rulings: Rulings | None = None
) -> dict[str, list[Group]]:
    """Return each split's groups in row order, and set every candidate's fate.

    A split may come out short, and then stays balanced. Articles are assigned to a split before
    reviews count, so that a review never moves a test item into the few-shot examples.
    """
    rulings = rulings or Rulings()
    for candidate in candidates:
        guessed = Fate.GUESSED if rules.drop_guessed and candidate.guessed else ""
        candidate.fate = candidate.objection(rules.readers) or guessed
    held_out = _validation_articles([c for c in candidates if not c.fate], rules)
    for candidate in candidates:
        _apply(rulings, candidate)

    splits = {}
    for split, reserve in _SPLITS:
        pool = [
            c
            for c in candidates
            if not c.fate and (c.group.origin.article_id in held_out) == (split == Fate.VALIDATION)
        ]
        chosen = _take(_ranked(pool, rulings), rules.size(split))
        for fate, members in ((reserve, pool), (split, chosen)):
            for candidate in members:
                candidate.fate = fate
        chosen.sort(key=lambda c: digest(rules.plan.seed, c.group.id))
        mixed = _interleave(chosen, lambda c: (c.group.labels, c.group.origin.source))
        splits[split.value] = [candidate.group for candidate in mixed]
    return splits


def shortfall(splits: Mapping[str, Sequence[Group]], rules: Rules) -> dict[str, int]:
    """How many items of each label the short splits lack."""
    lacking = {
        split: rules.size(split) - sum(len(group.items) for group in groups) // len(LABELS)
        for split, groups in splits.items()
    }
    return {split: count for split, count in lacking.items() if count > 0}


def _apply(rulings: Rulings, candidate: Candidate) -> None:
    if candidate.fate in ("", Fate.DISPUTED, Fate.UNNATURAL):
        if candidate.group.id in rulings.rejected:
            candidate.fate = candidate.fate or Fate.REJECTED
        elif candidate.group.id in rulings.confirmed:
            candidate.fate = ""


def _validation_articles(sound: Sequence[Candidate], rules: Rules) -> set[str]:
    by_article = sorted(sound, key=lambda c: digest(rules.plan.seed, c.group.origin.article_id))
    return {c.group.origin.article_id for c in _take(by_article, rules.size(Fate.VALIDATION))}


def _ranked(pool: Sequence[Candidate], rulings: Rulings) -> list[Candidate]:
    """Confirmed by reviewers first, guessed last, and each article once before any twice."""

    def merit(candidate: Candidate) -> tuple[bool, float]:
        guessability = candidate.guessability if candidate.guessed else 0.0
        return candidate.group.id not in rulings.confirmed, guessability

    spread = _interleave(sorted(pool, key=merit), lambda c: c.group.origin.article_id)
    return sorted(spread, key=merit)


def _take(ranked: Sequence[Candidate], per_label: int) -> list[Candidate]:
    """The best of each source in turn, until every label has as many as all of them can have."""
    supply = Counter(label for candidate in ranked for label in candidate.group.labels)
    room = dict.fromkeys(LABELS, min(per_label, *(supply[label] for label in LABELS)))
    taken = []
    for candidate in _interleave(ranked, lambda c: (c.group.labels, c.group.origin.source)):
        if all(room[label] for label in candidate.group.labels):
            taken.append(candidate)
            for label in candidate.group.labels:
                room[label] -= 1
    return taken


def _interleave(
    candidates: Iterable[Candidate], key: Callable[[Candidate], Hashable]
) -> list[Candidate]:
    queues: dict[Hashable, list[Candidate]] = {}
    for candidate in candidates:
        queues.setdefault(key(candidate), []).append(candidate)
    return [candidate for turn in zip_longest(*queues.values()) for candidate in turn if candidate]
