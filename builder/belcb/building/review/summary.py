"""A review's published figures: coverage, and agreement with the labels and between people."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict
from statistics import fmean
from typing import Any

from belcb.base.formatting import percent, with_interval
from belcb.base.statistics import Correlation, rank_correlation, share
from belcb.building.candidates import Status
from belcb.building.review.decide import disputed_items
from belcb.building.review.records import FORMAT_VERSION, Mark, Reviews, SheetItem, votes_by_item
from belcb.building.selection import Rulings


def summarise(reviews: Reviews, decided: Rulings, test: Collection[str]) -> dict[str, Any]:
    """The review's counts and figures. They are published, so they hold no reviewer's text."""
    votes = reviews.votes
    withdrawn = reviews.withdrawn
    withdrawn_names = {
        a.reviewer for (recorded, _, _), a in reviews.answers.items() if recorded in withdrawn
    }
    cast = {(a.item_id, a.reviewer) for a in reviews.answers.values() if a.mark.is_vote}
    counted = sum(map(len, votes.values()))
    disputed = {c.group.id for c in reviews.pool.candidates if disputed_items(c)}
    fixed = {c.new_id for c in reviews.corrections} & reviews.items.keys()
    candidates, readers = reviews.pool.candidates, reviews.pool.plan.readers
    unjudged = {c.group.id for c in candidates if c.objection(readers) == Status.NO_VERDICT}
    # Alpha is over the items that two or more people labelled. "Unclear" is a fourth label.
    labels = [[mark.label for mark in marks.values() if mark.label] for marks in votes.values()]
    figures = {
        "format_version": FORMAT_VERSION,
        "imports": len(reviews.imports),
        "reviewers": len({reviewer for marks in votes.values() for reviewer in marks}),
        "reviewers_withdrawn": len(withdrawn_names),
        "answers": counted,
        "set_aside": len(cast) - counted,
        "test_items": len(test),
        "reviewed": sum(item in votes for item in test),
        "reviewed_twice": sum(len(votes.get(item, ())) > 1 for item in test),
        "groups_rejected": len(decided.rejected),
        "groups_restored": len(decided.confirmed & disputed),
        "corrections": len(fixed),
        "corrections_unjudged": sum(reviews.items[item].group_id in unjudged for item in fixed),
        "agreement": sample_agreement(reviews, test),
        "alpha": {"value": nominal_alpha(labels), "n": sum(len(unit) > 1 for unit in labels)},
    }
    return {**figures, "findings": _findings(figures)}


def sample_agreement(reviews: Reviews, test: Collection[str]) -> dict[str, Any] | None:
    """Agreement on the random sample as it was drawn, or None without one.

    Items that were later rejected, relabelled or rewritten stay in, with the label as drawn:
    leaving them out would remove the very disagreements that are being counted. A sample is
    dropped only when most of the split that it came from is gone: it describes another dataset.
    """
    sheets = {
        key: sheet
        for key, sheet in reviews.sheets.items()
        if sheet.drawn_from and fmean(item in reviews.items for item in sheet.drawn_from) >= 0.5
    }
    answers = [a for a in reviews.answers.values() if a.sheet_id in sheets and a.mark.label]
    if not (votes := votes_by_item(answers)):
        return None
    returned = [sheet for key, sheet in sheets.items() if any(a.sheet_id == key for a in answers)]
    drawn = {entry.id: entry for sheet in reversed(returned) for entry in sheet.entries}
    # Each item weighs the same, however many people answered it.
    right = [fmean(m.label == drawn[item].label for m in votes[item].values()) for item in votes]
    unnatural = [fmean(m.natural is False for m in marks.values()) for marks in votes.values()]
    frame = {item for sheet in returned for item in sheet.drawn_from}
    return {
        **asdict(share(right, [drawn[item].article_id for item in votes])),
        "unnatural": fmean(unnatural),
        "drawn": len(drawn),
        "represents": len(frame.intersection(test)),
        **_rating_correlation(votes, drawn),
    }


def _rating_correlation(
    votes: Mapping[str, Mapping[str, Mark]], drawn: Mapping[str, SheetItem]
) -> dict[str, Any]:
    """The rank correlation of people's mean rating with the models'. Empty without ratings."""
    people, models, articles = [], [], []
    for item, marks in votes.items():
        ratings = [mark.rating for mark in marks.values() if mark.rating is not None]
        if ratings and (mean := drawn[item].rating) is not None:
            people.append(fmean(ratings))
            models.append(mean)
            articles.append(drawn[item].article_id)
    correlation = rank_correlation(people, models, articles)
    return {"rating_correlation": asdict(correlation)} if correlation else {}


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


def _findings(summary: Mapping[str, Any]) -> list[str]:
    reviewed, items = summary["reviewed"], summary["test_items"]
    lines = [
        f"Coverage: {reviewed} of {items} test items ({percent(reviewed / items)}%), "
        f"{summary['reviewed_twice']} of them by two or more people.",
        f"Reviewers: {summary['reviewers']}. Answers: {summary['answers']}. "
        f"Set aside because the text changed: {summary['set_aside']}.",
    ]
    if count := summary["reviewers_withdrawn"]:
        lines.append(f"Reviewers whose answers were withdrawn, and count nowhere: {count}.")
    if count := summary["corrections"]:
        lines.append(
            f"Hypotheses that a maintainer corrected: {count}. "
            f"Of these, left out until they are judged: {summary['corrections_unjudged']}."
        )
    if summary["answers"]:
        lines += [
            *_agreement(summary["agreement"], items),
            _alpha(summary["alpha"]),
            f"Groups rejected: {summary['groups_rejected']}. "
            f"Disputed groups confirmed: {summary['groups_restored']}.",
        ]
    return lines


def _agreement(agreement: Mapping[str, Any] | None, items: int) -> list[str]:
    if not agreement:
        return ["Agreement with the labels: not measured, for want of a labelled random sample."]
    low, high = agreement["ci95_low"], agreement["ci95_high"]
    interval = "no interval" if low is None else f"95% interval {percent(low)} to {percent(high)}"
    lines = [
        f"Agreement with the labels: {percent(agreement['value'])}% ({interval}), "
        f"on {agreement['n']} answered of {agreement['drawn']} randomly drawn items, "
        "including any removed since. "
        f"Called unnatural: {percent(agreement['unnatural'])}%."
    ]
    if rated := agreement.get("rating_correlation"):
        rho = with_interval(Correlation(**rated))
        lines.append(
            f"Rank correlation with the models' mean rating: {rho}, on {rated['n']} items."
        )
    if newer := items - agreement["represents"]:
        lines.append(
            f"Test items that joined after the draw, and are outside that figure: {newer}."
        )
    return lines


def _alpha(alpha: Mapping[str, Any]) -> str:
    if not alpha["n"]:
        return "Krippendorff's alpha: not measured, since no item has labels from two people."
    if alpha["value"] is None:
        return "Krippendorff's alpha: undefined, since every shared item got the same label."
    return f"Krippendorff's alpha between reviewers: {alpha['value']:.3f}, on {alpha['n']} items."
