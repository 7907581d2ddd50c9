"""What can be seen in an item without understanding it."""

import re
from functools import lru_cache
from itertools import pairwise

from belcb.dataset import Row

_WORD = re.compile(r"\w+(?:['’ʼ]\w+)*")
_NEGATION = re.compile(
    r"не|ні|без|няма|нельга|ні(?:колі|хто|што|чога|кога|кому|дзе|куды|як|водз?і?н)\w*"
)
_STEM = 5


def words(text: str) -> list[str]:
    """Lower-case words. An initial ў, which only follows from the word before, counts as у."""
    return _WORD.findall(f" {text}".lower().replace(" ў", " у"))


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
