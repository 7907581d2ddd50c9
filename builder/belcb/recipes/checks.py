"""Checks in code, made before any verdict is paid for."""

import re

from belcb.base.belarusian.language import check_language
from belcb.base.belarusian.sentences import split_sentences
from belcb.data.items import Group, Item, words

MAX_HYPOTHESIS_CHARS = 300

_STATEMENT_END = re.compile(r"[.!][»”\")]?$")


def spaced(text: str) -> str:
    """The words alone, with a space around each, so that `in` finds whole words only."""
    return f" {' '.join(words(text))} "


def stems(text: str) -> set[str]:
    """Word beginnings, which survive a change of case or of у to ў."""
    return {word.replace("ў", "у")[:4] for word in words(text) if len(word) > 2}


def holds_clause(text: str, hypothesis: str) -> bool:
    """Whether `text` has most of the clause's stems: its form changes under a predicate."""
    clause = stems(hypothesis)
    return len(clause & stems(text)) >= 0.6 * len(clause)


def without_last_sentence(premise: str, _tags: object = None) -> str:
    return " ".join(split_sentences(premise)[:-1])


def check_statement(item: Item) -> str | None:
    """A hypothesis is one Belarusian statement."""
    text = item.hypothesis
    if len(text) > MAX_HYPOTHESIS_CHARS:
        return "hypothesis too long"
    if not _STATEMENT_END.search(text) or len(split_sentences(text)) != 1:
        return "hypothesis not one sentence"
    return "hypothesis not Belarusian" if check_language(text) else None


def check_inference(item: Item) -> str | None:
    if reason := check_statement(item):
        return reason
    if spaced(item.hypothesis) in spaced(item.premise):
        return "hypothesis copied from the premise"
    return None


def check_duplicates(group: Group, seen: set[str]) -> str | None:
    """`seen` holds the hypotheses of earlier groups, and gains this group's if they are new."""
    pairs = {(spaced(item.premise), spaced(item.hypothesis)) for item in group.items}
    hypotheses = {hypothesis for _, hypothesis in pairs}
    if len(pairs) < len(group.items) or not seen.isdisjoint(hypotheses):
        return "duplicate hypothesis"
    seen.update(hypotheses)
    return None
