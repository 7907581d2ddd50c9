"""Whether a favourite label, letter or source would pay."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from belcb.audit.findings import CHANCE, Check, share_check
from belcb.dataset import Row
from belcb.items import LABELS, LETTERS

_TARGET = 0.35
_SHOWN = 8


def checks(rows: Sequence[Row]) -> list[Check]:
    found = [_labels(rows), _letters(rows)]
    if sources := Counter(row["source"] for row in rows if row["source"]):
        found.append(_spread("sources", "Sources", sources))
    if kinds := Counter(row["kind"] for row in rows if row["kind"]):
        found.append(_spread("kinds", "Kinds of reasoning", kinds))
    if operators := Counter(row["operator"] for row in rows if row["operator"]):
        classes = Counter(row["predicate_class"] for row in rows)
        predicates = len({row["predicate"] for row in rows})
        found.append(_spread("operators", "Operators", operators))
        found.append(_spread("predicate_classes", f"Classes of {predicates} predicates", classes))
    return found


def _labels(rows: Sequence[Row]) -> Check:
    """Labels are chosen, not drawn, so only rounding is allowed for."""
    counts = {label.value: 0 for label in LABELS} | Counter(row["label"] for row in rows)
    share = max(counts.values()) / len(rows)
    limit = max(_TARGET, CHANCE + 0.7 / len(rows))
    gate = f"each ≤ {limit:.1%}"
    return Check("labels", "Labels", _listed(counts), gate, share <= limit, share, limit, counts)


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
