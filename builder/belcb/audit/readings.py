"""Figures from the stored readings of models that had no part in choosing the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from belcb.audit.findings import Check, share_check
from belcb.dataset import Reading, Row

BLIND_TARGET = 0.45
AGREEMENT_TARGET = 0.97
COMMITMENT_AGREEMENT_TARGET = 0.92
UNNATURAL_TARGET = 0.03
_DISPUTE_WEIGHT = 5.0


def checks(rows: Sequence[Row], readings: Sequence[Reading], *, commitment: bool) -> list[Check]:
    """A reading counts only for rows that are still in the split.

    A missing label counts against the set: it is no agreement, and no sign of a hard item.
    """
    gold = {row["id"]: row["label"] for row in rows}
    found: list[Check] = []
    for reading in sorted(readings, key=lambda reading: reading.with_premise):
        right = {id_: label == gold[id_] for id_, label in reading.labels.items() if id_ in gold}
        if right and reading.with_premise:
            found += _with_premise(reading, right, commitment)
        elif any(reading.labels[id_] for id_ in right):
            found.append(_without_premise(reading, right))
    if all(check.key != "premise_blind" for check in found):
        found.insert(0, Check("premise_blind", "Reading without premises", "none recorded"))
    return found


def _without_premise(reading: Reading, right: dict[str, bool]) -> Check:
    title = f"Reading without premises ({reading.reader})"
    blame = {item_id: 1.0 for item_id, hit in right.items() if hit}
    blank = sum(reading.labels[item_id] is None for item_id in right)
    answered = len(right) - blank
    check = share_check("premise_blind", title, len(blame), answered, BLIND_TARGET, blame)
    return replace(check, result=f"{check.result}, {blank} unanswered") if blank else check


def _with_premise(reading: Reading, right: dict[str, bool], commitment: bool) -> Iterator[Check]:
    """These two inform: they measure the labels' quality, not a shortcut to them."""
    disputed = dict.fromkeys(
        (item_id for item_id, hit in right.items() if not hit), _DISPUTE_WEIGHT
    )
    unnatural = dict.fromkeys(filter(right.__contains__, reading.unnatural), _DISPUTE_WEIGHT)
    agreement = COMMITMENT_AGREEMENT_TARGET if commitment else AGREEMENT_TARGET
    for key, title, count, aim, blame in (
        ("agreement", "Agreement", len(right) - len(disputed), f"≥ {agreement:.0%}", disputed),
        ("unnatural", "Called unnatural", len(unnatural), f"≤ {UNNATURAL_TARGET:.0%}", unnatural),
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
