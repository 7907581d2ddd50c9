"""`belcb build`: an edition or a config in, a workspace with its dataset out."""

from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from belcb.config import Config, load_config
from belcb.construction.assembly import Material
from belcb.construction.editions import read_edition
from belcb.construction.live import LiveBuild
from belcb.construction.selection import Rules
from belcb.corpus.language import load_identifier
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.providers.broker import Broker
from belcb.providers.journal import Journal
from belcb.providers.service import load_sdk
from belcb.resources import EditionFolder, edition_names, find_edition
from belcb.workspace import Workspace

if TYPE_CHECKING:
    from belcb.audit import Audit

# In the journal: how the last build chose its rows, so that a saved edition chooses the same.
RULES = "rules"


@dataclass(frozen=True)
class Built:
    """`requests` were sent by this run, while `spent_usd` covers the whole journal."""

    dataset: Dataset
    audit: "Audit"
    requests: int
    spent_usd: float


def resolve(spec: str) -> EditionFolder | Config:
    if edition := find_edition(spec):
        return edition
    if Path(spec).is_file():
        return load_config(Path(spec))
    raise UserError(
        f"'{spec}' is neither an edition ({', '.join(edition_names())}) nor a config file."
    )


def build(spec: str, workspace: Workspace, *, wait: bool = True) -> Built:
    """Build or resume. With `wait=False`, a batch that is still running raises Pending."""
    source = resolve(spec)
    cap = source.max_cost_usd if isinstance(source, Config) else None
    with Journal(workspace.journal) as journal:
        broker = Broker(workspace, journal, max_cost_usd=cap, wait=wait)
        if isinstance(source, Config):
            material = _run_live(source, broker, journal)
        else:
            material = read_edition(source)
        from belcb.construction.finishing import finish

        dataset, report = finish(material, spec, workspace, journal)
        journal.put(RULES, {RULES: _edition_keys(material.rules)})
    return Built(dataset, report, broker.sent, broker.spent_usd)


def _edition_keys(rules: Rules) -> dict[str, object]:
    sizes = rules.plan.model_dump(include={"seed", "per_label", "validation_per_label"})
    return {**sizes, "readers": rules.readers, "drop_guessed": rules.drop_guessed}


def _run_live(config: Config, broker: Broker, journal: Journal) -> Material:
    # A new build checks every key before it pays anyone. A finished one needs no key at all.
    if not broker.spent_usd:
        for stage in config.stages:
            broker.preflight(stage)
    # Each takes a second or two to load, and none is needed before the first replies.
    broker.chores += [
        load_identifier,
        *(partial(load_sdk, s.provider) for s in config.stages if s.provider != "exchange"),
        partial(import_module, "belcb.construction.finishing"),
    ]
    return LiveBuild(config, broker, journal).run()
