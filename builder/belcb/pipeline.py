"""A whole build: candidates, reviews, selection, audit, and the dataset folder with its card."""

import shutil
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from pathlib import Path

from belcb.audit import Audit, audit
from belcb.config import Config, load_config
from belcb.construction.assembly import assemble
from belcb.construction.editions import read_edition, write_edition
from belcb.construction.live import LiveBuild
from belcb.construction.selection import select
from belcb.dataset import Dataset, Provenance, provenance_path
from belcb.errors import UserError
from belcb.files import read_json
from belcb.loading import load_dataset
from belcb.loading.frozen import with_review
from belcb.paths import (
    CORE,
    CORE_PARTS,
    EditionFolder,
    Workspace,
    edition_names,
    find_edition,
    find_twin,
    is_shipped,
)
from belcb.providers.broker import Broker
from belcb.providers.settings import profile_of
from belcb.publishing.card import workspace_pages
from belcb.publishing.folder import write_dataset
from belcb.review.corrections import judge_corrections
from belcb.review.records import Reviews
from belcb.review.status import BUILD, rulings


@dataclass(frozen=True)
class Built:
    """A finished build. `requests` were sent by this run; `spent_usd` covers the whole journal."""

    dataset: Dataset
    audit: Audit
    requests: int
    spent_usd: float


def resolve(spec: str) -> EditionFolder | Config:
    if spec.partition(":")[0] == CORE:
        parts = " or ".join(CORE_PARTS)
        raise UserError(f"{CORE} has no rows of its own to build. Build {parts}.")
    if twin := find_twin(spec):
        return twin[0]
    if edition := find_edition(spec):
        return edition
    if Path(spec).is_file():
        return load_config(Path(spec))
    raise UserError(
        f"'{spec}' is neither an edition ({', '.join(edition_names())}) nor a config file."
    )


def broker_for(
    source: EditionFolder | Config, workspace: Workspace, cap: float | None, **how: bool
) -> AbstractContextManager[Broker]:
    """The cap is the one given, or else the config's."""
    if cap is None and isinstance(source, Config):
        cap = source.max_cost_usd
    return closing(Broker(workspace, cap, **how))


def build(
    spec: str, workspace: Workspace, *, wait: bool = True, max_cost_usd: float | None = None
) -> Built:
    """Build or resume, one build at a time. With `wait=False`, waiting raises Pending instead."""
    source = resolve(spec)
    with (
        broker_for(source, workspace, max_cost_usd, wait=wait) as broker,
        broker.journal.lock("building", wait=wait),
    ):
        _protect_own_build(spec, workspace)
        if find_twin(spec):
            return _write_twin(spec, workspace)
        journal, config = broker.journal, source if isinstance(source, Config) else None
        if isinstance(source, Config):
            if not broker.budget.spent:  # A new build checks every key before it pays anyone.
                for stage in source.stages:
                    profile_of(stage).key()
            pool = LiveBuild(source, broker).run()
        else:
            pool = read_edition(source)
        pool, waiting = judge_corrections(Reviews(journal, pool), config, broker)
        reviewed = rulings(Reviews(journal, pool))
        dataset = assemble(pool, reviewed)
        if isinstance(source, EditionFolder):
            dataset = with_review(dataset, source)
        report = audit(dataset)
        write_dataset(dataset, workspace.dataset, workspace_pages(dataset, report, spec))
        write_edition(workspace.last_build, pool.plan, select(pool, reviewed).status)
        journal.put(BUILD, {"spec": spec})
        if waiting:
            raise waiting
        return Built(dataset, report, broker.sent, broker.budget.spent)


def _protect_own_build(spec: str, workspace: Workspace) -> None:
    """A shipped edition can be built anywhere, so it never replaces what a user has made."""
    path = workspace.dataset / provenance_path()
    if is_shipped(spec) and path.exists():
        name = read_json(path, Provenance, "Remove it, or choose another --out.").name
        if not is_shipped(name):
            raise UserError(f"{workspace.root} holds your own build, {name}. Choose another --out.")


def _write_twin(spec: str, workspace: Workspace) -> Built:
    """A twin is laid over frozen rows, so it has no candidates, and reviews do not change it."""
    dataset = load_dataset(spec)
    report = audit(dataset)
    write_dataset(dataset, workspace.dataset, workspace_pages(dataset, report, spec))
    shutil.rmtree(workspace.last_build.root, ignore_errors=True)
    return Built(dataset, report, 0, 0.0)
