"""The balance of labels, right letters, sources and tags: would a constant answer score well?"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from belcb.building.audit.findings import Check, share_check
from belcb.data.dataset import Dataset, Row, tag_of
from belcb.data.items import CHANCE, LABELS, LETTERS

_TARGET = 0.35
_SHOWN = 8


def checks(dataset: Dataset) -> list[Check]:
    rows = dataset.test
    results = [_labels(dataset)]
    if dataset.labels == LABELS:  # With two labels, no one letter is the right one.
        results.append(_letters(rows))
    if sources := Counter(row["source"] for row in rows if row["source"]):
        results.append(_spread("sources", "Sources", sources))
    for tag in dataset.tags:
        values = (tag_of(row, tag.name) for row in rows)
        counts = Counter(value for value in values if value)
        key = tag.name + ("es" if tag.name.endswith("s") else "s")
        if tag.sliced:
            results.append(_spread(key, tag.title, counts))
        else:
            results.append(Check(key, tag.title, f"{len(counts)} different", value=len(counts)))
    return results


def _labels(dataset: Dataset) -> Check:
    """Gate each label's share. Labels are chosen, not drawn, so it allows for rounding alone."""
    rows = dataset.test
    counts = dict.fromkeys(map(str, dataset.labels), 0) | Counter(row["label"] for row in rows)
    share = max(counts.values()) / len(rows)
    limit = dataset.chance + max(_TARGET - CHANCE, 0.7 / len(rows))
    return Check(
        "labels",
        "Labels",
        _listed(counts),
        gate=f"each ≤ {limit:.1%}",
        passed=share <= limit,
        value=share,
        limit=limit,
        details=counts,
    )


def _letters(rows: Sequence[Row]) -> Check:
    counts = dict.fromkeys(LETTERS, 0) | Counter(row["answer"] for row in rows)
    check = share_check("letters", "Right letters", max(counts.values()), len(rows), _TARGET, {})
    return replace(check, result=_listed(counts), gate=f"each {check.gate}", details=counts)


def _spread(key: str, title: str, counts: Counter[str]) -> Check:
    ordered = dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))
    return Check(key, title, _listed(ordered), details=ordered)


def _listed(counts: Mapping[str, int]) -> str:
    parts = [f"{name} {count}" for name, count in counts.items()]
    return ", ".join(parts[:_SHOWN]) + (", …" if len(parts) > _SHOWN else "")
