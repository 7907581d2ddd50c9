"""`belcb push`: make a Hub repository hold exactly these editions, in one commit."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import datasets
from huggingface_hub import HfApi

from belcb.base import hub
from belcb.base.errors import UserError
from belcb.base.files import write_text
from belcb.base.paths import SUBMITTED_RESULTS, Workspace
from belcb.building.audit import Audit, audit
from belcb.building.review.status import require_applied
from belcb.data.dataset import Dataset, provenance_path
from belcb.data.folder import config_names
from belcb.data.licences import licence_problem
from belcb.data.load import load_dataset
from belcb.data.names import BENCHMARKS, CORE
from belcb.evaluation.harnesses.export import eval_yaml, with_prompts
from belcb.evaluation.results.parts import PARTS, sound_shares
from belcb.evaluation.results.record import Result, read_results, results_by_key
from belcb.publishing.card import repository_pages
from belcb.publishing.folder import write_repository
from belcb.publishing.metadata import LICENCE_FILE, is_our_licence
from belcb.publishing.options import PushOptions
from belcb.publishing.store import ABOUT, README, RESULTS, store_of
from belcb.publishing.submit import differs, public_name

_TAG = re.compile(r"(?!main$|.*\.lock$)\w+([.-]\w+)*", re.ASCII)
# What a push owns. Any other file in the repository is left alone.
_OURS = ("data/", "provenance/", provenance_path(), f"{RESULTS}/")


def push(specs: Sequence[str], repo: str, target: PushOptions) -> dict[str, Any]:
    """The card shows the repository's results, the submitted ones and the workspace's.

    Returns the JSON value.
    """
    hub.check_access(repo, writes=not target.dry_run)
    if target.tag is not None and not _TAG.fullmatch(target.tag):
        raise UserError(f"'{target.tag}' cannot be a tag. Use one such as v1.0.")
    if target.pull_request and (target.tag or target.private is False):
        raise UserError("A pull request cannot be tagged or made public. Merge it, and push again.")
    if not (submitted := target.results or SUBMITTED_RESULTS).is_dir():
        raise UserError(f"{submitted} is not a folder. Give --results a folder of result files.")
    editions = read_editions(specs, target.ignore_audit)
    configs = {dataset.config_name: dataset for dataset, _ in editions}
    if both := sorted(configs.keys() & target.remove):
        raise UserError(f"{both[0]} is both to be published and to be removed. Choose one.")
    remote = None if target.dry_run else hub.look_up(repo)
    theirs = _survey(remote, configs, target) if remote else None
    if target.pull_request and not (remote or target.dry_run):
        raise UserError(f"{hub.not_found(repo)} A pull request needs an existing one.")
    results = [*(read_results(theirs / RESULTS) if theirs else ()), *read_results(submitted)]
    files = hub_files(editions, [*_scored_beside(configs.values()), *results], repo)
    remote = remote or hub.Remote(repo)
    owned = (*_OURS, *(f"{ABOUT}/{config}.md" for config in target.remove))
    if theirs and (licence := theirs / LICENCE_FILE).exists():
        if is_our_licence(licence):
            owned += (LICENCE_FILE,)
        else:
            files.pop(LICENCE_FILE, None)
    removed = [path for path in remote.files if path.startswith(owned) and path not in files]
    status, commit, url = "dry-run", None, None
    is_private = remote.private or not remote.commit
    if not target.dry_run:
        if not remote.commit:
            with hub.explained(repo):
                HfApi().create_repo(repo, repo_type="dataset", private=True)
        message = target.message or f"Publish {', '.join(configs)}"
        commit, url = remote.send(message, files, removed, pull_request=target.pull_request)
        status = "pull-request" if target.pull_request else "published"
        if target.tag:
            _tag(repo, target.tag, commit)
        if target.private is False and is_private:
            with hub.explained(repo):
                HfApi().update_repo_settings(repo, repo_type="dataset", private=False)
            is_private = False
    return {
        "status": "unchanged" if commit and commit == remote.commit else status,
        **{"repo": repo, "commit": commit, "url": url, "tag": target.tag},
        "private": None if target.dry_run else is_private,
        "configs": {
            dataset.config_name: {"rows": {s: len(rows) for s, rows in dataset.splits.items()}}
            | {"fingerprint": found.fingerprint, "audit": found.passed, "verdict": found.verdict}
            for dataset, found in editions
        },
        "files": {path: len(content) for path, content in files.items()},
        "removed": removed,
        "card": files[README].decode(),
    }


def hub_files(
    editions: Sequence[tuple[Dataset, Audit]], results: Iterable[Result], address: str
) -> dict[str, bytes]:
    """All that a repository is to hold, by path. `address` is what its card tells users to load."""
    configs = {dataset.config_name: with_prompts(dataset) for dataset, _ in editions}
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        kept = _write_results(results, configs, folder)
        write_repository(configs, folder, repository_pages(editions, kept, address))
        write_text(folder / "eval.yaml", eval_yaml(configs))
        _prove(configs, folder)
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _named(specs: Sequence[str]) -> Iterator[tuple[str, Dataset]]:
    """`all` starts with core, and a dataset of parts brings them along, unless they came before."""
    expanded = [one for s in specs for one in ([CORE, *BENCHMARKS] if s == "all" else [s])]
    loaded = [(spec, load_dataset(spec, extra_columns=True)) for spec in expanded]
    parts = {(p.config_name, p.fingerprint) for _, dataset in loaded for p in dataset.parts}
    seen: set[tuple[str, str]] = set()
    for spec, dataset in loaded:
        for one in (dataset, *dataset.parts):
            if (identity := (one.config_name, one.fingerprint)) not in parts & seen:
                yield spec, one
            seen.add(identity)


def read_editions(specs: Sequence[str], ignore_audit: bool = False) -> list[tuple[Dataset, Audit]]:
    """Refuses what may not, or should not, be published."""
    editions: list[tuple[Dataset, Audit]] = []
    for spec, loaded in _named(specs):
        dataset = _unplaced(loaded)
        config = dataset.config_name
        if any(other.config_name.lower() == config.lower() for other, _ in editions):
            raise UserError(f"Two of the datasets are named {config}. Change `name` in a config.")
        if any(other.fingerprint == dataset.fingerprint for other, _ in editions):
            raise UserError(f"{spec} has the same test rows as another of the datasets. Drop one.")
        licences = ((row["source"], row["licence"]) for row in dataset.all_rows)
        if fault := licence_problem(licences, "rows"):
            raise UserError(f"{dataset.name} may not be published: {fault}")
        for workspace in () if dataset.provenance.original else _workspaces_around(dataset):
            require_applied(workspace)
        if not ((found := audit(dataset)).passed or ignore_audit):
            raise UserError(
                f"{config}: {found.verdict} See `belcb audit {spec}`, or pass --ignore-audit to "
                "publish it with the failure on its card."
            )
        editions.append((dataset, found))
    return editions


def _unplaced(dataset: Dataset) -> Dataset:
    """Without the Hub address that it was read from."""
    return replace(dataset, address="", revision=None, parts=tuple(map(_unplaced, dataset.parts)))


def _workspaces_around(dataset: Dataset) -> list[Workspace]:
    """The folders that may be its workspace, as `out` is for out, out/dataset or its data/."""
    if not dataset.path:
        return []
    return [Workspace(folder) for folder in (Path(dataset.path), *Path(dataset.path).parents[:2])]


def _scored_beside(datasets: Iterable[Dataset]) -> Iterator[Result]:
    """The full runs in each dataset's own workspace. One on core may be wider than the push."""
    for dataset in datasets:
        if dataset.path and (workspace := Workspace.find(Path(dataset.path))):
            for result in results_by_key(workspace.results).values():
                if not result.partial:
                    result.model = public_name(result)
                    yield from sound_shares(result) if PARTS in result.run else [result]


def _survey(remote: hub.Remote, configs: Mapping[str, Dataset], target: PushOptions) -> Path:
    """Refuse a push that would not do what was meant. Returns a copy of its results and licence."""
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
    folder = hub.download(repo, remote.commit, [README, LICENCE_FILE, f"{RESULTS}/*.json"])
    has_data = any(not path.startswith(".") and "/" in path for path in remote.files) or any(
        path.endswith((".parquet", ".jsonl", ".csv")) for path in remote.files
    )
    for config in config_names(folder) if has_data else ():
        if config not in configs and config not in target.remove:
            raise UserError(
                f"{repo} holds the config '{config}', which this push would remove. To keep it, "
                f"list {repo}:{config} among the datasets; to remove it, pass --remove {config}."
            )
    return folder


def _tag(repo: str, tag: str, commit: str) -> None:
    try:
        with hub.explained(repo):
            HfApi().create_tag(repo, tag=tag, revision=commit, repo_type="dataset")
    except UserError as error:
        raise UserError(f"Commit {commit[:8]} is published, but not tagged. {error}") from error


def _write_results(
    results: Iterable[Result], configs: Mapping[str, Dataset], folder: Path
) -> list[Result]:
    """Store the sound results on these configs. Of two results of one run, the later stays."""
    store = store_of(folder, list(configs.values()))
    accepted: dict[str, Result] = {}
    fingerprints = {dataset.fingerprint for dataset in configs.values()}
    for result in (result for result in results if result.dataset.fingerprint in fingerprints):
        try:
            where = f"Left out the result of {result.model}"
            for entry in store.in_parts(store.accept(result, where), where):
                if entry.path in accepted and differs(accepted[entry.path], entry.result):
                    logging.getLogger(__name__).warning(
                        "%s has two results on %s, with other answers. The submitted one stays: "
                        "use `belcb submit --replace` to change it.",
                        result.model,
                        entry.edition,
                    )
                accepted[entry.path] = entry.result
                write_text(store.folder / entry.path, entry.result.text())
        except UserError as error:
            logging.getLogger(__name__).warning("%s", error)
    return [accepted[path] for path in sorted(accepted)]


def _prove(configs: Iterable[str], folder: Path) -> None:
    """`datasets` must load every config, the first one under no name."""
    datasets.disable_progress_bars()
    with TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        for number, config in enumerate(configs):
            try:
                datasets.load_dataset(str(folder), config if number else None, cache_dir=cache)
            except (ValueError, datasets.exceptions.DatasetsError) as error:
                cause = " ".join(str(error.__cause__ or error).split())[:200].rstrip(".")
                raise UserError(
                    f"`datasets` cannot load {config} ({cause}), so nothing was sent. "
                    "Check its name and any columns that you added."
                ) from error
