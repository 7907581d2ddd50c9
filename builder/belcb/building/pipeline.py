"""From articles to a dataset. `belcb build` and `belcb.build` both run `build`."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass

from belcb.base.paths import EditionFolder, Workspace
from belcb.building.assembly import assemble
from belcb.building.audit import Audit, audit
from belcb.building.config import Config
from belcb.building.editions.store import read_edition, write_edition
from belcb.building.generate import generate_candidates
from belcb.building.review.corrections import judge_corrections
from belcb.building.review.records import Reviews
from belcb.building.review.status import BUILD, rulings
from belcb.building.selection import select
from belcb.building.spec import broker_for, protect_own_build, resolve
from belcb.data.dataset import Dataset
from belcb.data.edition import with_review
from belcb.data.load import load_dataset
from belcb.data.names import find_twin

Save = Callable[[Dataset, Audit], None]  # Writes the dataset folder and its card.


@dataclass(frozen=True)
class Built:
    """A finished build. `requests` were sent by this run; `spent_usd` covers the whole journal."""

    dataset: Dataset
    audit: Audit
    requests: int
    spent_usd: float


def build(
    spec: str, workspace: Workspace, save: Save, *, wait: bool, max_cost_usd: float | None
) -> Built:
    """Build or resume, one build at a time. With `wait=False`, waiting raises Pending instead."""
    source = resolve(spec)
    with (
        broker_for(source, workspace, max_cost_usd, wait=wait) as broker,
        broker.journal.lock("building", wait=wait),
    ):
        protect_own_build(spec, workspace)
        if find_twin(spec):
            return _copy_twin(spec, workspace, save)

        # 1. Sample articles, have items written and validated. An edition has these stored.
        config = source if isinstance(source, Config) else None
        if isinstance(source, Config):
            pool = generate_candidates(source, broker)
        else:
            pool = read_edition(source)

        # 2. Apply what native speakers corrected, rejected and confirmed.
        pool, waiting = judge_corrections(Reviews(broker.journal, pool), config, broker)
        reviewed = rulings(Reviews(broker.journal, pool))

        # 3. Select a balanced set, and make its rows.
        dataset = assemble(pool, reviewed)
        if isinstance(source, EditionFolder):
            dataset = with_review(dataset, source)

        # 4. Look for shortcuts to the label, and save the dataset and every candidate.
        findings = audit(dataset)
        save(dataset, findings)
        write_edition(workspace.last_build, pool.plan, select(pool, reviewed).status)
        broker.journal.put(BUILD, {"spec": spec})
        if waiting:
            raise waiting
        return Built(dataset, findings, broker.sent, broker.budget.spent)


def _copy_twin(spec: str, workspace: Workspace, save: Save) -> Built:
    """A twin is laid over frozen rows, so it has no candidates, and reviews do not change it."""
    dataset = load_dataset(spec)
    findings = audit(dataset)
    save(dataset, findings)
    shutil.rmtree(workspace.last_build.root, ignore_errors=True)
    return Built(dataset, findings, requests=0, spent_usd=0.0)
