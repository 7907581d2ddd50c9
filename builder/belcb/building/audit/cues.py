"""What can be seen in an item without understanding it: length, negation, overlap and words."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from scipy.stats import binom

from belcb.base.belarusian.language import NOT_BELARUSIAN, check_language
from belcb.building.audit.findings import FALSE_ALARM, Check
from belcb.data.dataset import Row
from belcb.data.items import LABELS, words
from belcb.recipes.recipe import Probe

_NEGATION = re.compile(
    r"не|ні|без|няма|нельга|ні(?:колі|хто|што|чога|кога|кому|дзе|куды|як|водз?і?н)\w*"
)
_STEM_LENGTH = 5


def is_negated(text: str) -> bool:
    return any(map(_NEGATION.fullmatch, words(text)))


def word_overlap(row: Row) -> float:
    """The share of the hypothesis's words that the premise has."""
    hypothesis = words(row["hypothesis"])
    known = _vocabulary(row["premise"])
    return sum(word in known for word in hypothesis) / max(len(hypothesis), 1)


@lru_cache(maxsize=4)  # the rows of a group are adjacent
def _vocabulary(premise: str) -> frozenset[str]:
    return frozenset(words(premise))


def overlap_features(row: Row) -> list[float]:
    hypothesis, premise = words(row["hypothesis"]), words(row["premise"])
    known = set(premise)
    stems = {word[:_STEM_LENGTH] for word in premise}
    bigrams = set(pairwise(premise))
    new = [word for word in hypothesis if word not in known]
    size = max(len(hypothesis), 1)
    return [
        1 - len(new) / size,
        sum(word[:_STEM_LENGTH] in stems for word in hypothesis) / size,
        sum(bigram in bigrams for bigram in pairwise(hypothesis)) / size,
        len(new),
        float(not new),
        float(any(word[0].isdigit() for word in new)),
        len(hypothesis),
        len(row["hypothesis"]),
    ]


# A word fails the audit if it is beyond luck, and also common and one-sided enough to matter.
_MIN_ROWS_SHARE = 0.01
_MIN_LABEL_SHARE = 0.5
_MIN_ROWS = 3
_COMMON_SHARE = 0.03  # A word in this share of the rows is common.
_MAX_LABEL_SHARE = 0.8  # A common word is one-sided if one label has more of its rows than this.
_SHOWN = 5
_IN_DETAILS = 20
_CUE_WEIGHT = 5.0


class _Word(NamedTuple):
    """A word that is in so many `items`, of which `hits` have its commonest `label`."""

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
    """Negation by label. The words looked for are Belarusian, so other languages get no check."""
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
    means = {label: fmean(measures) for label, measures in values.items() if measures}
    result = ", ".join(f"{label} {mean:{style}}" for label, mean in means.items())
    return Check(key, title, result, details=means)


def _giveaways(rows: Sequence[Row]) -> Check:
    p_values = _p_values(rows)
    cues = [
        word
        for word, p_value in p_values.items()
        if p_value < FALSE_ALARM
        and word.items >= _MIN_ROWS_SHARE * len(rows)
        and word.hits >= _MIN_LABEL_SHARE * word.items
    ]
    shown = list(dict.fromkeys([*cues, *p_values]))[:_IN_DETAILS]
    blame = {}
    if pairs := {(cue.word, cue.label) for cue in cues}:
        for row in rows:
            if any((word, row["label"]) in pairs for word in words(row["hypothesis"])):
                blame[row["id"]] = _CUE_WEIGHT
    return Check(
        "giveaway_words",
        "Words that most give a label away",
        _listed(shown),
        "none beyond luck",
        passed=not cues,
        value=len(cues),
        limit=0,
        details={"words": [{"p_value": p_values[word], **word._asdict()} for word in shown]},
        blame=blame,
    )


def _one_sided(rows: Sequence[Row], probe: Probe) -> Check:
    """Gate common words in text that was written to a design, with no allowance for luck."""
    min_rows = max(_COMMON_SHARE * len(rows), 2 * _MIN_ROWS)
    common = []
    for word, counts in _labels_by_word(rows, probe.sees).items():
        if counts.total() >= min_rows:
            [(label, hits)] = counts.most_common(1)
            common.append(_Word(word, label, hits, counts.total()))
    common.sort(key=lambda w: (-w.hits / w.items, w.word))
    one_sided = sum(word.hits > _MAX_LABEL_SHARE * word.items for word in common)
    return Check(
        f"{probe.key}_words",
        "Common words that lean most to a label",
        _listed(common),
        gate=f"each ≤ {_MAX_LABEL_SHARE:.0%}",
        passed=not one_sided,
        value=one_sided,
        limit=0,
    )


def _listed(ranked: Sequence[_Word]) -> str:
    parts = [f"«{w.word}» {w.label} {w.hits} of {w.items}" for w in ranked[:_SHOWN]]
    return "; ".join(parts) or "none"


def _labels_by_word(rows: Sequence[Row], text: Callable[[Row], str]) -> dict[str, Counter[str]]:
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        for word in set(words(text(row))):
            labels[word][row["label"]] += 1
    return labels


def _p_values(rows: Sequence[Row]) -> dict[_Word, float]:
    """The words that lean to a label, each with its binomial p-value, the lowest first.

    The p-values are corrected for the number of words and labels tried (Bonferroni).
    """
    tried = []
    for word, counts in _labels_by_word(rows, lambda row: row["hypothesis"]).items():
        if counts.total() >= _MIN_ROWS:
            hits, label = max((count, label) for label, count in counts.items())
            tried.append(_Word(word, label, hits, counts.total()))
    rows_with = Counter(row["label"] for row in rows)
    # A word leans to a label if hits / items is above the label's base rate.
    leaning = [word for word in tried if word.hits * len(rows) > rows_with[word.label] * word.items]
    if not leaning:
        return {}
    uncorrected = binom.sf(
        [word.hits - 1 for word in leaning],
        [word.items for word in leaning],
        [rows_with[word.label] / len(rows) for word in leaning],
    )
    ranked = sorted(zip(uncorrected.tolist(), leaning, strict=True))
    return {word: min(1.0, p_value * len(tried) * len(LABELS)) for p_value, word in ranked}
