"""What a review came to: for the next build, an edition's board and `belcb review status`."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any

from belcb.base.errors import UserError
from belcb.base.files import write_text
from belcb.base.formatting import percent, with_interval
from belcb.base.journal import Journal
from belcb.base.paths import EditionFolder, Workspace
from belcb.base.statistics import Correlation, rank_correlation, share
from belcb.building.candidates import Status
from belcb.building.editions.store import freeze, last_build, read_edition, write_edition
from belcb.building.review.corrections import corrected
from belcb.building.review.decide import REJECTED, decide, disputed_items
from belcb.building.review.records import (
    FORMAT_VERSION,
    Correction,
    Import,
    Mark,
    ReviewAnswer,
    Reviews,
    SheetItem,
    latest_votes,
    open_reviews,
    votes_by_item,
)
from belcb.building.selection import Rulings, select
from belcb.data.edition import PublishedReview, read_frozen
from belcb.data.folder import read_folder

BUILD = "build"  # In the journal: what the workspace last built.


def rulings(reviews: Reviews) -> Rulings | None:
    """What `assemble` needs to apply the reviews. None if they change nothing."""
    if not reviews.votes and not any(c.original for c in reviews.pool.candidates):
        return None
    found = decide(reviews)
    test = {item.id for group in select(reviews.pool, found).splits["test"] for item in group.items}
    # Of an empty split there is nothing to summarise, and `assemble` refuses it.
    return replace(found, summary=summarise(reviews, found, test)) if test else found


def status(workspace: Workspace, *, with_answers: bool = False) -> dict[str, Any]:
    """The summary for the last build's split. `applied` says whether it had every answer."""
    with open_reviews(workspace) as reviews:
        dataset, decided = read_folder(workspace.dataset), decide(reviews)
    built = dataset.provenance.applied_review
    found = summarise(reviews, decided, {row["id"] for row in dataset.test})
    found["applied"] = (
        built["imports"] == found["imports"] if built.get("imports") else not reviews.votes
    )
    found["applied"] &= corrected(reviews.pool, reviews.corrections) is reviews.pool
    found["by_reviewer"] = _by_reviewer(reviews, with_names=with_answers)
    return found | {"details": _details(reviews, decided)} if with_answers else found


def require_applied(workspace: Workspace) -> None:
    """Rows that reviewers have since rejected or corrected must not leave the workspace."""
    if not workspace.journal.exists():
        return
    with Journal(workspace.journal) as journal:
        is_reviewed = journal.all(Import.kind) or journal.all(Correction.kind)
        spec = journal.all(BUILD).get("spec", "EDITION|CONFIG")
    if is_reviewed and not status(workspace)["applied"]:
        raise UserError(
            f"{workspace.root} has reviews that its dataset does not reflect. Apply them first: "
            f"belcb build {spec} --out {workspace.root}"
        )


def save_edition(workspace: Workspace, folder: EditionFolder) -> int:
    """Store a finished build with what reviewers decided, and return its number of candidates."""
    if any(folder.root.glob("*")):
        raise UserError(f"{folder.root} is an edition already, or holds files. Name a new folder.")
    require_applied(workspace)
    with open_reviews(workspace) as reviews:
        plan, decided = reviews.pool.plan, decide(reviews)
    plan.rejected = sorted(decided.rejected.union(plan.rejected))
    plan.confirmed = sorted(decided.confirmed.union(plan.confirmed))
    kept = [c for c in reviews.pool.candidates if c.drop_reason != Status.REWRITTEN]
    write_edition(folder, plan, dict.fromkeys(kept, ""))
    fingerprint, built = freeze(folder).fingerprint, read_folder(workspace.dataset)
    if summary := built.provenance.applied_review:
        marks = {row["id"]: row["review"] for row in built.all_rows if row["review"] != "none"}
        _store_review(folder, fingerprint, summary | {"imports": 0}, marks)
    return len(kept)


def _store_review(
    edition: EditionFolder, fingerprint: str, summary: dict[str, Any], marks: Mapping[str, str]
) -> None:
    stored = PublishedReview(fingerprint=fingerprint, summary=summary, status=dict(marks))
    write_text(edition.review, stored.model_dump_json(indent=1) + "\n")


def publish(workspace: Workspace, edition: EditionFolder) -> dict[str, Any]:
    """Store the figures with the edition whose rows were sampled. Its rows, and results, stay."""
    last_build(workspace)
    dataset = read_frozen(edition)
    labels = {row["id"]: row["label"] for row in dataset.test}
    with Journal(workspace.journal) as journal:
        reviews = Reviews(journal, read_edition(edition))
    # A sample that was drawn after reviews had changed the split is no sample of the edition.
    reviews.sheets = {
        key: sheet
        for key, sheet in reviews.sheets.items()
        if sheet.drawn_from == sorted(labels)
        and all(labels[e.id] == e.label for e in sheet.entries)
    }
    decided = decide(reviews)
    summary = summarise(reviews, Rulings(), labels)
    if not summary["agreement"] or summary["agreement"]["ci95_low"] is None:
        raise UserError(
            f"{workspace.root} has too few answers to a random sample of {dataset.name}'s rows. "
            "Import more, from a --sample that was exported while it held the unchanged edition."
        )
    rejected = sum(decided.status.get(item) == REJECTED for item in labels)
    summary["rows_unchanged"] = True
    summary["findings"][-1] = f"No row was changed. Test items that reviewers rejected: {rejected}."
    _store_review(edition, dataset.fingerprint, summary, decided.status)
    return summary


def summarise(reviews: Reviews, decided: Rulings, test: Collection[str]) -> dict[str, Any]:
    """Counts and figures only. This is published, so it holds nothing that a reviewer typed."""
    votes, answers, withdrawn = reviews.votes, reviews.answers.items(), reviews.withdrawn
    cast = {(a.item_id, a.reviewer) for _, a in answers if a.mark.is_vote}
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
        "reviewers_withdrawn": len({a.reviewer for (who, *_), a in answers if who in withdrawn}),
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

    Items that were later rejected, relabelled or rewritten stay in, with their label of then:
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
    """Of people's mean rating with the models'. Empty where they did not rate."""
    people, models, articles = [], [], []
    for item, marks in votes.items():
        ratings = [mark.rating for mark in marks.values() if mark.rating is not None]
        if ratings and (mean := drawn[item].rating) is not None:
            people.append(fmean(ratings))
            models.append(mean)
            articles.append(drawn[item].article_id)
    found = rank_correlation(people, models, articles)
    return {"rating_correlation": asdict(found)} if found else {}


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


def _agreement(found: Mapping[str, Any] | None, items: int) -> list[str]:
    if not found:
        return ["Agreement with the labels: not measured, for want of a labelled random sample."]
    low, high = found["ci95_low"], found["ci95_high"]
    interval = "no interval" if low is None else f"95% interval {percent(low)} to {percent(high)}"
    lines = [
        f"Agreement with the labels: {percent(found['value'])}% ({interval}), on {found['n']} "
        f"answered of {found['drawn']} randomly drawn items, including any removed since. "
        f"Called unnatural: {percent(found['unnatural'])}%."
    ]
    if rated := found.get("rating_correlation"):
        rho = with_interval(Correlation(**rated))
        lines.append(
            f"Rank correlation with the models' mean rating: {rho}, on {rated['n']} items."
        )
    if newer := items - found["represents"]:
        lines.append(
            f"Test items that joined after the draw, and are outside that figure: {newer}."
        )
    return lines


def _alpha(found: Mapping[str, Any]) -> str:
    if not found["n"]:
        return "Krippendorff's alpha: not measured, since no item has labels from two people."
    if found["value"] is None:
        return "Krippendorff's alpha: undefined, since every shared item got the same label."
    return f"Krippendorff's alpha between reviewers: {found['value']:.3f}, on {found['n']} items."


def _by_reviewer(reviews: Reviews, *, with_names: bool) -> list[dict[str, Any]]:
    """Each reviewer's agreement: with our labels on random and on chosen items, and with others."""
    random = {key for key, sheet in reviews.sheets.items() if sheet.drawn_from}
    drawn = {
        (a.item_id, a.reviewer)
        for a in reviews.answers.values()
        if a.sheet_id in random and a.mark.label
    }
    tallies: dict[str, dict[str, list[float]]] = {}
    for item, marks in reviews.votes.items():
        for who, mark in marks.items():
            tally = tallies.setdefault(who, {"random": [], "chosen": [], "others": []})
            if mark.label:
                ours = reviews.items[item].label
                tally["random" if (item, who) in drawn else "chosen"].append(mark.label == ours)
                if others := [m.label for other, m in marks.items() if other != who and m.label]:
                    tally["others"].append(others.count(mark.label) / len(others))
    return [
        {
            "code": reviews.codes[who],
            **({"name": who} if with_names else {}),
            **{k: {"value": fmean(v) if v else None, "n": len(v)} for k, v in tally.items()},
        }
        for who, tally in sorted(tallies.items(), key=lambda entry: reviews.codes[entry[0]])
    ]


def _details(reviews: Reviews, decided: Rulings) -> list[dict[str, Any]]:
    """Every standing answer, with its reviewer and comment: for the maintainer's eyes only.

    An answer that its reviewer has since `replaced` is listed only for the sake of its comment.
    """
    latest = latest_votes(reviews.answers.values())

    def is_replaced(answer: ReviewAnswer) -> bool:
        return answer.is_vote and answer is not latest[answer.reviewer, answer.item_id]

    known = {e.id: e for sheet in reviews.sheets.values() for e in sheet.entries} | reviews.items
    return [
        {
            "id": a.item_id,
            "hypothesis": known[a.item_id].hypothesis,
            "item_label": known[a.item_id].label.value,
            "item_rating": known[a.item_id].rating,
            "status": decided.status.get(a.item_id, "none"),
            "set_aside": a.edited or a.item_id not in reviews.items,
            "replaced": is_replaced(a),
            "reviewer": a.reviewer,
            **asdict(a.mark),
        }
        for a in sorted(reviews.answers.values(), key=lambda answer: answer.item_id)
        if a.mark != Mark() and a.item_id in known and (a.mark.comment or not is_replaced(a))
    ]
