"""Can the labels be had without reading? Balance, duplicates, leakage and shortcut probes."""

from dataclasses import replace

from belcb.building.audit import balance, cues, duplicates, probes, readings
from belcb.building.audit.findings import Audit, Check, worst_items
from belcb.data.dataset import Dataset
from belcb.recipes import recipe_of

__all__ = ["Audit", "audit"]


def audit(dataset: Dataset, worst: int = 10) -> Audit:
    """Check the test split, and name the `worst` items. The same rows give the same audit."""
    rows = dataset.test
    part_checks = [
        replace(check, key=f"{part.config_name}.{check.key}", title=f"{part.name}: {check.title}")
        for part in dataset.parts
        for check in _checks(part)
    ]
    checks = part_checks or _checks(dataset)
    return Audit(
        dataset.name, dataset.fingerprint, len(rows), checks, worst_items(rows, checks, worst)
    )


def _checks(dataset: Dataset) -> list[Check]:
    rows, recipe = dataset.test, recipe_of(dataset)
    if dataset.provenance.original:  # A twin: these checks rely on the Belarusian wording.
        recipe = replace(recipe, probes=(), ablation=None)
    return [
        *balance.checks(dataset),
        *duplicates.checks(dataset),
        *cues.checks(rows, recipe.probes),
        *probes.checks(rows, recipe),
        *readings.checks(rows, dataset.provenance.readings, recipe),
    ]
