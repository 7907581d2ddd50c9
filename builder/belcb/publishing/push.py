"""`belcb push`: make a Hub repository hold exactly these editions, in one commit."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi

from belcb.analysis.leaderboard import read_results
from belcb.dataset import provenance_path
from belcb.errors import UserError
from belcb.loading import config_names
from belcb.publishing import hub
from belcb.publishing.ledger import README, RESULTS
from belcb.publishing.release import Edition, stage
from belcb.results import Result

_TAG = re.compile(r"(?!main$|.*\.lock$)\w+([.-]\w+)*", re.ASCII)
# What a push owns. Any other file in the repository is left alone.
_OURS = ("data/", "provenance/", provenance_path(), f"{RESULTS}/")


@dataclass(frozen=True)
class Target:
    """`remove` names the configs that may leave the repository."""

    repo: str
    tag: str | None = None
    private: bool = False
    pull_request: bool = False
    remove: tuple[str, ...] = ()
    message: str | None = None
    dry_run: bool = False

    def check(self) -> None:
        hub.check_name(self.repo)
        if self.tag is not None and not _TAG.fullmatch(self.tag):
            raise UserError(f"'{self.tag}' cannot be a tag. Use one such as v1.0.")
        if self.tag and self.pull_request:
            raise UserError(
                "A pull request cannot be tagged. Merge it, then push again with --tag."
            )
        if not self.dry_run:
            hub.require_token()


@dataclass(frozen=True)
class Pushed:
    """`files` gives each file's size. A dry run has no `sent`, and knows of nothing to remove."""

    files: dict[str, int]
    card: str
    removed: list[str] = field(default_factory=list)
    sent: hub.Sent | None = None


def push(
    editions: Mapping[str, Edition], target: Target, submitted: Path, note: Callable[[str], None]
) -> Pushed:
    """The card's tables show the results in `submitted` and those already in the repository."""
    repo = target.repo
    remote = None if target.dry_run else hub.look_up(repo)
    theirs = _survey(remote, editions, target) if remote else []
    if target.pull_request and not (remote or target.dry_run):
        raise UserError(f"{hub.not_found(repo)} A pull request needs an existing one.")
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        stage(editions, [*theirs, *read_results(submitted)], repo, folder, note)
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path for path in paths}
        sizes = {name: path.stat().st_size for name, path in files.items()}
        card = files[README].read_text(encoding="utf-8")
        if target.dry_run:
            return Pushed(sizes, card)
        removed = (
            [f for f in remote.files if f.startswith(_OURS) and f not in files] if remote else []
        )
        if not remote:
            with hub.explained(repo):
                HfApi().create_repo(repo, repo_type="dataset", private=target.private or None)
        message = target.message or f"Publish {', '.join(editions)}"
        parent = remote.commit if remote else None
        sent = hub.commit(repo, parent, message, files, removed, pull_request=target.pull_request)
    if target.tag:
        _tag(repo, target.tag, sent.commit)
    return Pushed(sizes, card, removed, sent)


def _survey(remote: hub.Remote, editions: Mapping[str, Edition], target: Target) -> list[Result]:
    """Refuse a push that would not do what was meant. Returns the repository's results."""
    repo = remote.repo
    if target.private and not remote.private:
        raise UserError(
            f"{repo} exists and is public. Make it private in its settings, or drop --private."
        )
    if target.tag:
        with hub.explained(repo):
            refs = HfApi().list_repo_refs(repo, repo_type="dataset")
        if target.tag in (ref.name for ref in (*refs.tags, *refs.branches)):
            raise UserError(f"{repo} already has {target.tag}, and tags stay put. Choose another.")
    folder = remote.download([README, f"{RESULTS}/*.json"])
    has_data = any(not path.startswith(".") and "/" in path for path in remote.files) or any(
        path.endswith((".parquet", ".jsonl", ".csv")) for path in remote.files
    )
    for config in config_names(folder) if has_data else ():
        if config not in editions and config not in target.remove:
            raise UserError(
                f"{repo} holds the config '{config}', which this push would remove. To keep it, "
                f"list {repo}:{config} among the datasets; to remove it, pass --remove {config}."
            )
    return read_results(folder / RESULTS)


def _tag(repo: str, tag: str, commit: str) -> None:
    try:
        with hub.explained(repo):
            HfApi().create_tag(repo, tag=tag, revision=commit, repo_type="dataset")
    except UserError as error:
        raise UserError(f"Commit {commit[:8]} is published, but not tagged. {error}") from error
