"""What `belcb build` is asked to build: a stored edition, or a config for a live build."""

from contextlib import AbstractContextManager, closing
from pathlib import Path

from belcb.base.errors import UserError
from belcb.base.files import read_json
from belcb.base.paths import EditionFolder, Workspace
from belcb.building.config import Config, load_config
from belcb.data.dataset import provenance_path
from belcb.data.names import CORE, CORE_PARTS, edition_names, find_edition, find_twin, is_shipped
from belcb.data.provenance import Provenance
from belcb.providers.broker import Broker


def resolve(spec: str) -> EditionFolder | Config:
    if spec.partition(":")[0] == CORE:
        parts = " or ".join(CORE_PARTS)
        raise UserError(f"{CORE} has no rows of its own to build. Build {parts}.")
    if twin := find_twin(spec):
        twin_edition, _language = twin
        return twin_edition
    if edition := find_edition(spec):
        return edition
    if Path(spec).is_file():
        return load_config(Path(spec))
    raise UserError(
        f"'{spec}' is neither an edition ({', '.join(edition_names())}) nor a config file."
    )


def broker_for(
    source: EditionFolder | Config,
    workspace: Workspace,
    cap: float | None,
    *,
    wait: bool = True,
    dry_run: bool = False,
) -> AbstractContextManager[Broker]:
    """A broker with the given spending cap, or else the config's."""
    if cap is None and isinstance(source, Config):
        cap = source.max_cost_usd
    return closing(Broker(workspace, cap, wait=wait, dry_run=dry_run))


def protect_own_build(spec: str, workspace: Workspace) -> None:
    """Refuse to replace a user's own build with a shipped edition, which builds anywhere."""
    path = workspace.dataset / provenance_path()
    if is_shipped(spec) and path.exists():
        name = read_json(path, Provenance, "Remove it, or choose another --out.").name
        if not is_shipped(name):
            raise UserError(f"{workspace.root} holds your own build, {name}. Choose another --out.")
