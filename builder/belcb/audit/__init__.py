"""Can the labels be had without reading? Balance, duplicates, leakage and shortcut probes."""

from belcb.audit import balance, cues, duplicates, probes, readings
from belcb.audit.findings import Audit, worst_items
from belcb.dataset import Dataset

__all__ = ["Audit", "audit"]


def audit(dataset: Dataset, worst: int = 10) -> Audit:
    """Check the test split, and name the `worst` items. The same rows give the same audit."""
    rows = dataset.test
    commitment = dataset.provenance.recipe == "commitment" or all(row["predicate"] for row in rows)
    checks = [
        *balance.checks(rows),
        *duplicates.checks(dataset),
        *cues.checks(rows),
        *probes.checks(rows, commitment=commitment),
        *readings.checks(rows, dataset.provenance.readings, commitment=commitment),
    ]
    return Audit(
        dataset.name, dataset.fingerprint, len(rows), checks, worst_items(rows, checks, worst)
    )
