"""What the labels hang on: proofs from the rows, and the stored answers of fresh readers."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from belcb.building.audit.findings import READ_AGAIN, Check, share_check
from belcb.data.dataset import Row
from belcb.data.items import CHANCE, LABELS
from belcb.data.provenance import Reading
from belcb.recipes.recipe import Ablation, Recipe, Targets

_DISPUTE_WEIGHT = 5.0


def checks(rows: Sequence[Row], readings: Sequence[Reading], recipe: Recipe) -> list[Check]:
    """A reading counts only for rows that are still in the split.

    A missing label counts against the set: it is no agreement, and no sign of a hard item.
    """
    gold = {row["id"]: row["label"] for row in rows}
    found: list[Check] = []
    targets, ablation = recipe.targets, recipe.ablation
    if ablation and ablation.by_construction:
        found.append(_proof(rows, ablation))
    for reading in sorted(
        readings, key=lambda reading: (reading.with_premise, not reading.ablated)
    ):
        right = {id_: label == gold[id_] for id_, label in reading.labels.items() if id_ in gold}
        if right and reading.ablated:
            found.append(_with_unread(_ablated(reading, right, gold, ablation), reading, gold))
        elif right and reading.with_premise:
            found += _with_premise(reading, right, targets)
        elif any(reading.labels[id_] for id_ in right):
            blind = _without_premise(reading, right, targets.without_premise)
            found.append(_with_unread(blind, reading, gold))
    if all(check.key != "premise_blind" for check in found):
        check = Check("premise_blind", "Reading without premises", "none recorded")
        if _best(rows, lambda row: row["hypothesis"]) * len(LABELS) == len(rows):
            check = replace(check, result="one third, by construction", passed=True, value=CHANCE)
        found.insert(0, check)
    return found


def _with_unread(check: Check, reading: Reading, gold: dict[str, str]) -> Check:
    """Items that replaced read ones may all be easy to guess. If that would fail, it is no pass."""
    unread = min(len(reading.labels.keys() - gold.keys()), len(gold.keys() - reading.labels.keys()))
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
    rows, ways = [row for row in rows if row["label"] in ablation.labels], len(ablation.labels)
    best = _best(rows, lambda row: (ablation.apply(row["premise"], row), row["hypothesis"]))
    title, share = f"Best possible score with {ablation.title}", best / max(len(rows), 1)
    result = f"{share:.1%} of {len(rows)}{_among(ablation)}"
    return Check(
        "ablation", title, result, f"= {1 / ways:.1%}", best * ways == len(rows), share, 1 / ways
    )


def _ablated(
    reading: Reading, right: dict[str, bool], gold: dict[str, str], ablation: Ablation | None
) -> Check:
    """Without a target it informs: where the ablation holds by construction, that is the gate."""
    share = sum(right.values()) / len(right)
    title = f"Reading with {ablation.title if ablation else 'an ablation'} ({reading.reader})"
    result = f"{share:.1%} of {len(right)}"
    if ablation and ablation.target:
        return _guessed("ablated_reading", title, reading, right, ablation.target)
    if (
        ablation
        and (part := [hit for id_, hit in right.items() if gold[id_] in ablation.labels])
        and _among(ablation)
    ):
        result += f"; {sum(part) / len(part):.1%} of {len(part)}{_among(ablation)}"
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


def _with_premise(reading: Reading, right: dict[str, bool], targets: Targets) -> Iterator[Check]:
    """These two inform: they measure the labels' quality, not a shortcut to them."""
    disputed = dict.fromkeys(
        (item_id for item_id, hit in right.items() if not hit), _DISPUTE_WEIGHT
    )
    unnatural = dict.fromkeys(filter(right.__contains__, reading.unnatural), _DISPUTE_WEIGHT)
    agreement, most = targets.agreement, targets.unnatural
    for key, title, count, aim, blame in (
        ("agreement", "Agreement", len(right) - len(disputed), f"≥ {agreement:.0%}", disputed),
        ("unnatural", "Called unnatural", len(unnatural), f"≤ {most:.0%}", unnatural),
    ):
        share = count / len(right)
        yield Check(
            key,
            f"{title}, reading with premises ({reading.reader})",
            f"{share:.1%} of {len(right)}",
            f"none; the aim is {aim}",
            value=share,
            details={"items": len(right), "ids": list(blame)[:100]},
            blame=blame,
        )
