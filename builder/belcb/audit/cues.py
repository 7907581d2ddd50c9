"""Single signs that go with a label: length, negation, overlap, and words."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from belcb.audit.features import is_negated, word_overlap, words
from belcb.audit.findings import FALSE_ALARM, Check
from belcb.dataset import Row
from belcb.items import LABELS

# A word fails the audit if it is beyond luck, and also common and one-sided enough to matter.
_MIN_ROWS_SHARE = 0.01
_MIN_LABEL_SHARE = 0.5
_MIN_ROWS = 3
_SHOWN = 5
_CUE_WEIGHT = 5.0


class _Word(NamedTuple):
    p_value: float  # corrected for the number of words and labels tried (Bonferroni)
    word: str
    label: str
    hits: int
    items: int


def checks(rows: Sequence[Row]) -> list[Check]:
    return [
        _by_label(
            "length", "Words in a hypothesis", rows, lambda r: len(words(r["hypothesis"])), ".1f"
        ),
        _by_label(
            "negation",
            "Hypotheses with negation",
            rows,
            lambda r: is_negated(r["hypothesis"]),
            ".0%",
        ),
        _by_label("overlap", "Words taken from the premise", rows, word_overlap, ".0%"),
        _giveaways(rows),
    ]


def _by_label(
    key: str, title: str, rows: Sequence[Row], measure: Callable[[Row], float], style: str
) -> Check:
    values: dict[str, list[float]] = {label.value: [] for label in LABELS}
    for row in rows:
        values[row["label"]].append(measure(row))
    means = {label: fmean(found) for label, found in values.items() if found}
    result = ", ".join(f"{label} {mean:{style}}" for label, mean in means.items())
    return Check(key, title, result, details=means)


def _giveaways(rows: Sequence[Row]) -> Check:
    ranked = _ranked_words(rows)
    cues = [
        found
        for found in ranked
        if found.p_value < FALSE_ALARM
        and found.items >= _MIN_ROWS_SHARE * len(rows)
        and found.hits >= _MIN_LABEL_SHARE * found.items
    ]
    shown = list(dict.fromkeys(cues + ranked))[:20]
    result = "; ".join(f"«{w.word}» {w.label} {w.hits} of {w.items}" for w in shown[:_SHOWN])
    pairs = {(found.word, found.label) for found in cues}
    blame = {
        row["id"]: _CUE_WEIGHT
        for row in (rows if cues else ())
        if any((word, row["label"]) in pairs for word in words(row["hypothesis"]))
    }
    return Check(
        "giveaway_words",
        "Words that most give a label away",
        result or "none",
        "none beyond luck",
        passed=not cues,
        value=len(cues),
        limit=0,
        details={"words": [found._asdict() for found in shown]},
        blame=blame,
    )


def _ranked_words(rows: Sequence[Row]) -> list[_Word]:
    """Each word with its commonest label, the least likely by luck first."""
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for word in set(words(row["hypothesis"])):
            labels[word][row["label"]] += 1
    base = Counter(row["label"] for row in rows)
    tried = [
        (word, *max(counts.items(), key=lambda pair: (pair[1], pair[0])), counts.total())
        for word, counts in labels.items()
        if counts.total() >= _MIN_ROWS
    ]
    leaning = [entry for entry in tried if entry[2] * len(rows) > base[entry[1]] * entry[3]]
    if not leaning:
        return []
    _, top, hits, items = zip(*leaning, strict=True)
    luck = binom.sf(np.array(hits) - 1, items, [base[label] / len(rows) for label in top])
    ranked = sorted(zip(luck.tolist(), leaning, strict=True))
    return [_Word(min(1.0, p * len(tried) * len(LABELS)), *entry) for p, entry in ranked]
