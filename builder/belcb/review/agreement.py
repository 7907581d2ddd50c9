"""How far reviewers agree with the labels, and with each other."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict
from statistics import fmean
from typing import Any

from belcb.analysis.intervals import share
from belcb.review.records import Entry, Mark, Reviews, votes_by_item


def sample_agreement(
    reviews: Reviews, current: Collection[str], test: Collection[str]
) -> dict[str, Any] | None:
    """Agreement on the random sample as it was drawn, or None without one.

    Items that were later rejected, relabelled or rewritten stay in, with their label of then:
    leaving them out would remove the very disagreements that are being counted. A sample is
    dropped only when most of the split that it came from is gone: it describes another dataset.
    """
    sheets = {
        key: sheet
        for key, sheet in reviews.sheets.items()
        if sheet.drawn_from and fmean(item in current for item in sheet.drawn_from) >= 0.5
    }
    answers = [a for a in reviews.answers() if a.sheet_id in sheets and a.mark.label]
    votes = votes_by_item(answers)
    if not votes:
        return None
    answered = {answer.sheet_id for answer in answers}
    returned = [sheet for key, sheet in sheets.items() if key in answered]
    drawn: dict[str, Entry] = {}
    for sheet in returned:
        drawn = sheet.by_id | drawn
    # Each item weighs the same, however many people answered it.
    right = [fmean(m.label == drawn[item].label for m in votes[item].values()) for item in votes]
    unnatural = [fmean(m.natural is False for m in marks.values()) for marks in votes.values()]
    frame = {item for sheet in returned for item in sheet.drawn_from}
    return {
        **asdict(share(right, [drawn[item].article_id for item in votes])),
        "unnatural": fmean(unnatural),
        "drawn": len(drawn),
        "represents": len(frame.intersection(test)),
    }


def between_reviewers(votes: Iterable[Mapping[str, Mark]]) -> dict[str, Any]:
    """Alpha over the items that two or more people labelled. "Unclear" is a fourth label."""
    units = [[mark.label for mark in marks.values() if mark.label] for marks in votes]
    units = [unit for unit in units if len(unit) > 1]
    return {"value": nominal_alpha(units), "n": len(units)}


def nominal_alpha(units: Iterable[Collection[str]]) -> float | None:
    """Krippendorff's alpha (Hayes and Krippendorff 2007) from each unit's values.

    None where it is undefined: no unit has two values, or all values are the same.
    """

    def unlike_pairs(counts: Counter[str]) -> int:
        return counts.total() ** 2 - sum(count**2 for count in counts.values())

    pairable = [Counter(unit) for unit in units if len(unit) > 1]
    overall = sum(pairable, Counter[str]())
    if not unlike_pairs(overall):
        return None
    observed = sum(unlike_pairs(unit) / (unit.total() - 1) for unit in pairable)
    return 1 - observed * (overall.total() - 1) / unlike_pairs(overall)
