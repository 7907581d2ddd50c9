"""What the labels depend on: proofs from the rows, and the stored answers of fresh readers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from belcb.building.audit.findings import READ_AGAIN, Check, share_check
from belcb.data.dataset import Row
from belcb.data.items import CHANCE, LABELS
from belcb.data.provenance import Reading
from belcb.recipes.recipe import Ablation, Recipe, Targets

_DISPUTE_WEIGHT = 5.0


def checks(rows: Sequence[Row], readings: Sequence[Reading], recipe: Recipe) -> list[Check]:
    """Check the ablation and the stored readings, on the rows that are still in the split.

    A missing label counts against the set: it is no agreement, and no sign of a hard item.
    """
    gold = {row["id"]: row["label"] for row in rows}
    targets, ablation = recipe.targets, recipe.ablation
    results: list[Check] = []
    if ablation and ablation.by_construction:
        results.append(_proof(rows, ablation))
    for reading in sorted(readings, key=lambda r: (r.with_premise, not r.ablated)):
        right = {id_: label == gold[id_] for id_, label in reading.labels.items() if id_ in gold}
        if not right:
            continue
        if reading.ablated:
            results.append(_with_unread(_ablated(reading, right, gold, ablation), reading, gold))
        elif reading.with_premise:
            results += _with_premise(reading, right, targets)
        elif any(reading.labels[id_] for id_ in right):
            blind = _without_premise(reading, right, targets.without_premise)
            results.append(_with_unread(blind, reading, gold))
    if all(check.key != "premise_blind" for check in results):
        check = Check("premise_blind", "Reading without premises", "none recorded")
        if _best(rows, lambda row: row["hypothesis"]) * len(LABELS) == len(rows):
            check = replace(check, result="one third, by construction", passed=True, value=CHANCE)
        results.insert(0, check)
    return results


def _with_unread(check: Check, reading: Reading, gold: dict[str, str]) -> Check:
    """Withhold a pass if the gate would fail with every item that replaced a read one guessed."""
    removed = reading.labels.keys() - gold.keys()
    added = gold.keys() - reading.labels.keys()
    unread = min(len(removed), len(added))
    if not unread or not check.passed or check.limit is None:
        return check
    worst = (len(check.blame) + unread) / (check.details["items"] + unread)
    check = replace(check, result=f"{check.result}; {unread} newer items unread")
    return check if worst <= check.limit else replace(check, passed=None, gate=READ_AGAIN)


def _best(rows: Sequence[Row], sees: Callable[[Row], Hashable]) -> int:
    """The most rows that anyone can get right who sees only this of each."""
    labels: dict[Hashable, Counter[str]] = defaultdict(Counter)
    for row in rows:
        labels[sees(row)][row["label"]] += 1
    return sum(max(counts.values()) for counts in labels.values())


def _proof(rows: Sequence[Row], ablation: Ablation) -> Check:
    """Gate that no reader can beat chance once the ablation is applied."""
    rows = [row for row in rows if row["label"] in ablation.labels]
    best = _best(rows, lambda row: (ablation.apply(row["premise"], row), row["hypothesis"]))
    share = best / max(len(rows), 1)
    chance = 1 / len(ablation.labels)
    return Check(
        "ablation",
        f"Best possible score with {ablation.title}",
        f"{share:.1%} of {len(rows)}{_among(ablation)}",
        gate=f"= {chance:.1%}",
        passed=best * len(ablation.labels) == len(rows),
        value=share,
        limit=chance,
    )


def _ablated(
    reading: Reading, right: dict[str, bool], gold: dict[str, str], ablation: Ablation | None
) -> Check:
    """Score a reading of ablated premises. Without a target it only informs: `_proof` gates."""
    title = f"Reading with {ablation.title if ablation else 'an ablation'} ({reading.reader})"
    if ablation and ablation.target:
        return _guessed("ablated_reading", title, reading, right, ablation.target)
    share = sum(right.values()) / len(right)
    result = f"{share:.1%} of {len(right)}"
    if ablation and ablation.labels != LABELS:
        hits = [hit for id_, hit in right.items() if gold[id_] in ablation.labels]
        if hits:
            result += f"; {sum(hits) / len(hits):.1%} of {len(hits)}{_among(ablation)}"
    return Check("ablated_reading", title, result, value=share, details={"items": len(right)})


def _among(ablation: Ablation) -> str:
    return "" if ablation.labels == LABELS else f" {' and '.join(ablation.labels)} items"


def _without_premise(reading: Reading, right: dict[str, bool], target: float) -> Check:
    title = f"Reading without premises ({reading.reader})"
    check = _guessed("premise_blind", title, reading, right, target)
    blank = len(right) - check.details["items"]
    return replace(check, result=f"{check.result}, {blank} unanswered") if blank else check


def _guessed(
    key: str, title: str, reading: Reading, right: dict[str, bool], target: float
) -> Check:
    """Gate the share of a blind reader's answers that are right."""
    blame = {item_id: 1.0 for item_id, hit in right.items() if hit}
    answered = sum(reading.labels[item_id] is not None for item_id in right)
    return share_check(key, title, len(blame), answered or len(right), target, blame)


def _with_premise(reading: Reading, right: dict[str, bool], targets: Targets) -> list[Check]:
    """Agreement and naturalness. They measure quality, not a shortcut, so they only inform."""

    def report(key: str, title: str, count: int, aim: str, blamed: list[str]) -> Check:
        share = count / len(right)
        return Check(
            key,
            f"{title}, reading with premises ({reading.reader})",
            f"{share:.1%} of {len(right)}",
            f"none; the aim is {aim}",
            value=share,
            details={"items": len(right), "ids": blamed[:100]},
            blame=dict.fromkeys(blamed, _DISPUTE_WEIGHT),
        )

    disputed = [item_id for item_id, hit in right.items() if not hit]
    unnatural = [item_id for item_id in dict.fromkeys(reading.unnatural) if item_id in right]
    agreed = len(right) - len(disputed)
    at_least, at_most = f"≥ {targets.agreement:.0%}", f"≤ {targets.unnatural:.0%}"
    return [
        report("agreement", "Agreement", agreed, at_least, disputed),
        report("unnatural", "Called unnatural", len(unnatural), at_most, unnatural),
    ]
