"""What the checks found, for a person, the card or a program."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from scipy.stats import binom

from belcb.base.formatting import escape, markdown_table
from belcb.data.dataset import Row
from belcb.data.items import CHANCE

FORMAT_VERSION = 1
SURFACE_TARGET = 0.40
# How often luck alone may fail a gate.
FALSE_ALARM = 0.0005
# A plain defect outweighs any number of lucky guesses.
DEFECT_WEIGHT = 100.0
_FAILED_GATE_WEIGHT = 3  # Blame counts so many times more where it comes from a failed gate.
_FEW_ITEMS = 100  # Below this, guessing alone can score half as much again as chance.
READ_AGAIN = "needs a new reading"


@dataclass(frozen=True)
class Check:
    """One line of the audit. `passed` is None where it only informs, or cannot be measured.

    `blame` weighs the test rows behind the finding, by id.
    """

    key: str
    title: str
    result: str
    gate: str = ""
    passed: bool | None = None
    value: float | None = None
    limit: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)
    blame: Mapping[str, float] = field(default_factory=dict, repr=False)

    @property
    def outcome(self) -> str:
        return {True: "pass", False: "FAIL", None: ""}[self.passed]


@dataclass(frozen=True)
class Suspect:
    id: str
    group_id: str
    label: str
    hypothesis: str
    checks: list[str]


@dataclass(frozen=True)
class Audit:
    dataset: str
    fingerprint: str
    items: int
    checks: list[Check]
    worst: list[Suspect]

    @property
    def passed(self) -> bool:
        return all(check.passed is not False for check in self.checks)

    @property
    def verdict(self) -> str:
        gates = [check for check in self.checks if check.passed is not None]
        if failed := [f"{check.title} ({check.result})" for check in gates if not check.passed]:
            more = f"; and {len(failed) - 3} more" if len(failed) > 3 else ""
            return (
                f"Audit failed {len(failed)} of {len(gates)} gates: {'; '.join(failed[:3])}{more}."
            )
        if any(check.gate == READ_AGAIN for check in self.checks):
            caveat = " Too many items are newer than the blind readings: see `belcb edition read`."
        elif not any(check.key.endswith("premise_blind") for check in gates):
            caveat = " No premise-blind reading is recorded."
        else:
            caveat = ""
        if self.items < _FEW_ITEMS:
            caveat += " On so few items, a pass says little."
        return f"Audit passed all {len(gates)} gates on {self.items} items.{caveat}"

    def markdown(self) -> str:
        rows = [[escape(c.title), escape(c.result), c.gate, c.outcome] for c in self.checks]
        return markdown_table(["Check", "Result", "Gate", "Outcome"], ["---"] * 4, rows)

    def text(self) -> str:
        """The checks and the worst items, for a terminal."""
        width = max(len(check.title) for check in self.checks)
        lines = []
        for check in self.checks:
            gate = f"  [{check.gate}]" if check.gate else ""
            lines.append(f"{check.outcome:4}  {check.title:{width}}  {check.result}{gate}")
        if self.worst:
            lines += ["", "Items to look at first:"]
        for item in self.worst:
            lines.append(f"  {item.id}  {item.label:13}  {item.hypothesis}")
            lines.append(f"  {'':{len(item.id)}}  {', '.join(item.checks)}")
        return "\n".join([*lines, "", self.verdict])

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "dataset": {"name": self.dataset, "fingerprint": self.fingerprint},
            "items": self.items,
            "passed": self.passed,
            "verdict": self.verdict,
            "checks": [{k: v for k, v in vars(c).items() if k != "blame"} for c in self.checks],
            "worst": [asdict(item) for item in self.worst],
        }


def share_check(
    key: str,
    title: str,
    hits: int,
    total: int,
    target: float,
    blame: Mapping[str, float],
    chance: float = CHANCE,
) -> Check:
    """Gate a share that should stay near chance. The limit rises if luck could exceed `target`."""
    target += chance - CHANCE
    limit = max(target, float(binom.isf(FALSE_ALARM, total, chance)) / total)
    gate = f"≤ {limit:.1%}" + (f" ({target:.0%} on a larger set)" if limit > target else "")
    share = hits / total
    details = {"items": total, "target": target}
    result = f"{share:.1%} of {total}"
    return Check(key, title, result, gate, share <= limit, share, limit, details, blame)


def worst_items(rows: Sequence[Row], checks: Sequence[Check], count: int) -> list[Suspect]:
    weights: dict[str, float] = defaultdict(float)
    found_by: dict[str, list[str]] = defaultdict(list)
    for check in checks:
        for item_id, weight in check.blame.items():
            weights[item_id] += weight * (_FAILED_GATE_WEIGHT if check.passed is False else 1)
            found_by[item_id].append(check.key)
    blamed = {row["id"]: row for row in rows if row["id"] in weights}
    worst = sorted(blamed.values(), key=lambda row: (-round(weights[row["id"]], 3), row["id"]))
    return [
        Suspect(row["id"], row["group_id"], row["label"], row["hypothesis"], found_by[row["id"]])
        for row in worst[:count]
    ]
