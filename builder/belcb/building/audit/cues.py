"""What can be seen in an item without understanding it: length, negation, overlap and words."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from belcb.base.belarusian.language import NOT_BELARUSIAN, check_language
from belcb.building.audit.findings import FALSE_ALARM, Check
from belcb.data.dataset import Row
from belcb.data.items import LABELS, words
from belcb.recipes.recipe import Probe

_NEGATION = re.compile(
    r"не|ні|без|няма|нельга|ні(?:колі|хто|што|чога|кога|кому|дзе|куды|як|водз?і?н)\w*"
)
_STEM = 5


def is_negated(text: str) -> bool:
    return any(map(_NEGATION.fullmatch, words(text)))


def word_overlap(row: Row) -> float:
    """The share of the hypothesis's words that the premise has."""
    own, known = words(row["hypothesis"]), _vocabulary(row["premise"])
    return sum(word in known for word in own) / max(len(own), 1)


@lru_cache(maxsize=4)  # the rows of a group are adjacent
def _vocabulary(premise: str) -> frozenset[str]:
    return frozenset(words(premise))


def overlap_features(row: Row) -> list[float]:
    own, given = words(row["hypothesis"]), words(row["premise"])
    known, stems, pairs = set(given), {word[:_STEM] for word in given}, set(pairwise(given))
    new = [word for word in own if word not in known]
    size = max(len(own), 1)
    return [
        1 - len(new) / size,
        sum(word[:_STEM] in stems for word in own) / size,
        sum(pair in pairs for pair in pairwise(own)) / size,
        len(new),
        not new,
        any(word[0].isdigit() for word in new),
        len(own),
        len(row["hypothesis"]),
    ]


# A word fails the audit if it is beyond luck, and also common and one-sided enough to matter.
_MIN_ROWS_SHARE = 0.01
_MIN_LABEL_SHARE = 0.5
_MIN_ROWS = 3
# A word in this share of the rows is common, and belongs to a label that has this share of it.
_COMMON, _OWNED = 0.03, 0.8
_SHOWN = 5
_CUE_WEIGHT = 5.0


class _Word(NamedTuple):
    p_value: float  # corrected for the number of words and labels tried (Bonferroni)
    word: str
    label: str
    hits: int
    items: int


def checks(rows: Sequence[Row], probes: Sequence[Probe]) -> list[Check]:
    return [
        _by_label(
            "length", "Words in a hypothesis", rows, lambda r: len(words(r["hypothesis"])), ".1f"
        ),
        *_negation(rows),
        _by_label("overlap", "Words taken from the premise", rows, word_overlap, ".0%"),
        _giveaways(rows),
        *(_one_sided(rows, probe) for probe in probes if probe.balanced_words),
    ]


def _negation(rows: Sequence[Row]) -> Iterator[Check]:
    """The words that it looks for are Belarusian, so other texts get no line."""
    sample = [row["hypothesis"] for row in rows[:: len(rows) // 50 + 1]]
    if check_language(" ".join(sample)) != NOT_BELARUSIAN:
        title = "Hypotheses with negation"
        yield _by_label("negation", title, rows, lambda row: is_negated(row["hypothesis"]), ".0%")


def _by_label(
    key: str, title: str, rows: Sequence[Row], measure: Callable[[Row], float], style: str
) -> Check:
    values: dict[str, list[float]] = {label.value: [] for label in LABELS}
    for row in rows:
        values.setdefault(row["label"], []).append(measure(row))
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


def _one_sided(rows: Sequence[Row], probe: Probe) -> Check:
    """A stricter rule for text that was written to a design: luck is no excuse."""
    common = {
        word: counts
        for word, counts in _labels_by_word(rows, probe.sees).items()
        if counts.total() >= max(_COMMON * len(rows), 2 * _MIN_ROWS)
    }
    ranked = sorted(
        common, key=lambda word: (-max(common[word].values()) / common[word].total(), word)
    )
    tops = [(word, *common[word].most_common(1)[0], common[word].total()) for word in ranked]
    owned = sum(hits > _OWNED * total for *_, hits, total in tops)
    result = "; ".join("«{}» {} {} of {}".format(*top) for top in tops[:_SHOWN]) or "none"
    title, gate = "Common words that lean most to a label", f"each ≤ {_OWNED:.0%}"
    return Check(f"{probe.key}_words", title, result, gate, not owned, owned, 0)


def _labels_by_word(rows: Sequence[Row], text: Callable[[Row], str]) -> dict[str, Counter[str]]:
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for word in set(words(text(row))):
            labels[word][row["label"]] += 1
    return labels


def _ranked_words(rows: Sequence[Row]) -> list[_Word]:
    """Each word with its commonest label, the least likely by luck first."""
    labels = _labels_by_word(rows, lambda row: row["hypothesis"])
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
