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
from belcb.building.audit import Audit
from belcb.building.audit import audit as run_audit
from belcb.building.review.status import require_applied
from belcb.data.dataset import Dataset, provenance_path
from belcb.data.folder import config_names
from belcb.data.licences import licence_problem
from belcb.data.load import load_dataset
from belcb.data.names import BENCHMARKS, CORE
from belcb.evaluation.harnesses.export import eval_yaml, with_prompts
from belcb.evaluation.results.parts import PARTS, valid_part_results
from belcb.evaluation.results.record import Result, read_results, results_by_key
from belcb.publishing.card import repository_pages
from belcb.publishing.folder import write_repository
from belcb.publishing.metadata import LICENCE_FILE, is_our_licence
from belcb.publishing.options import PushOptions
from belcb.publishing.store import ABOUT, README, RESULTS, store_of
from belcb.publishing.submit import differs, public_name

_TAG = re.compile(r"(?!main$|.*\.lock$)\w+([.-]\w+)*", re.ASCII)
# The path prefixes that a push owns. Any other file in the repository is left alone.
_OWNED_PATHS = ("data/", "provenance/", provenance_path(), f"{RESULTS}/")


def push(specs: Sequence[str], repo: str, options: PushOptions) -> dict[str, Any]:
    """Publish the datasets, and return the command's JSON value.

    The card shows the repository's results, the submitted ones and the workspace's.
    """
    hub.check_access(repo, writes=not options.dry_run)
    if options.tag is not None and not _TAG.fullmatch(options.tag):
        raise UserError(f"'{options.tag}' cannot be a tag. Use one such as v1.0.")
    if options.pull_request and (options.tag or options.private is False):
        raise UserError("A pull request cannot be tagged or made public. Merge it, and push again.")
    submitted = options.results or SUBMITTED_RESULTS
    if not submitted.is_dir():
        raise UserError(f"{submitted} is not a folder. Give --results a folder of result files.")
    editions = read_editions(specs, options.ignore_audit)
    configs = {dataset.config_name: dataset for dataset, _ in editions}
    if both := sorted(configs.keys() & options.remove):
        raise UserError(f"{both[0]} is both to be published and to be removed. Choose one.")

    remote = None if options.dry_run else hub.look_up(repo)
    remote_copy = _check_and_download(remote, configs, options) if remote else None
    if options.pull_request and not (remote or options.dry_run):
        raise UserError(f"{hub.not_found(repo)} A pull request needs an existing one.")
    remote = remote or hub.Remote(repo)

    results = read_results(remote_copy / RESULTS) if remote_copy else []
    results += read_results(submitted)
    files = hub_files(editions, [*_workspace_results(configs.values()), *results], repo)
    owned = (*_OWNED_PATHS, *(f"{ABOUT}/{config}.md" for config in options.remove))
    if remote_copy and (remote_copy / LICENCE_FILE).exists():
        if is_our_licence(remote_copy / LICENCE_FILE):
            owned += (LICENCE_FILE,)
        else:
            files.pop(LICENCE_FILE, None)
    removed = [path for path in remote.files if path.startswith(owned) and path not in files]

    summary = {
        "status": "dry-run",
        "repo": repo,
        "commit": None,
        "url": None,
        "tag": options.tag,
        "private": None,
        "configs": {dataset.config_name: _describe(dataset, audit) for dataset, audit in editions},
        "files": {path: len(content) for path, content in files.items()},
        "removed": removed,
        "card": files[README].decode(),
    }
    if options.dry_run:
        return summary
    message = options.message or f"Publish {', '.join(configs)}"
    return summary | _send(remote, message, files, removed, options)


def _describe(dataset: Dataset, audit: Audit) -> dict[str, Any]:
    return {
        "rows": {split: len(rows) for split, rows in dataset.splits.items()},
        "fingerprint": dataset.fingerprint,
        "audit": audit.passed,
        "verdict": audit.verdict,
    }


def _send(
    remote: hub.Remote,
    message: str,
    files: Mapping[str, bytes],
    removed: Sequence[str],
    options: PushOptions,
) -> dict[str, Any]:
    """Create the repository if it is new, commit, tag, and only then make it public if asked."""
    repo = remote.repo
    is_new = not remote.commit
    if is_new:
        with hub.explained(repo):
            HfApi().create_repo(repo, repo_type="dataset", private=True)
    commit, url = remote.send(message, files, removed, pull_request=options.pull_request)
    if options.tag:
        _tag(repo, options.tag, commit)
    is_private = remote.private or is_new
    if options.private is False and is_private:
        with hub.explained(repo):
            HfApi().update_repo_settings(repo, repo_type="dataset", private=False)
        is_private = False
    status = "pull-request" if options.pull_request else "published"
    if commit and commit == remote.commit:
        status = "unchanged"
    return {"status": status, "commit": commit, "url": url, "private": is_private}


def hub_files(
    editions: Sequence[tuple[Dataset, Audit]], results: Iterable[Result], address: str
) -> dict[str, bytes]:
    """Return every file of the repository, by path. Its card tells users to load `address`."""
    configs = {dataset.config_name: with_prompts(dataset) for dataset, _ in editions}
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        kept = _write_results(results, configs, folder)
        write_repository(configs, folder, repository_pages(editions, kept, address))
        write_text(folder / "eval.yaml", eval_yaml(configs))
        _check_loadable(configs, folder)
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _load_with_parts(specs: Sequence[str]) -> Iterator[tuple[str, Dataset]]:
    """Yield each dataset and then its parts, with the spec that named it. No part comes twice."""
    expanded: list[str] = []
    for spec in specs:
        expanded += [CORE, *BENCHMARKS] if spec == "all" else [spec]
    loaded = [(spec, load_dataset(spec, extra_columns=True)) for spec in expanded]
    parts = {(part.config_name, part.fingerprint) for _, whole in loaded for part in whole.parts}
    seen_parts = set()
    for spec, whole in loaded:
        for dataset in (whole, *whole.parts):
            identity = (dataset.config_name, dataset.fingerprint)
            if identity not in seen_parts:
                yield spec, dataset
            if identity in parts:
                seen_parts.add(identity)


def read_editions(specs: Sequence[str], ignore_audit: bool = False) -> list[tuple[Dataset, Audit]]:
    """Load and audit the datasets, and refuse any that may not, or should not, be published."""
    editions: list[tuple[Dataset, Audit]] = []
    for spec, loaded in _load_with_parts(specs):
        dataset = _without_address(loaded)
        config = dataset.config_name
        if any(other.config_name.lower() == config.lower() for other, _ in editions):
            raise UserError(f"Two of the datasets are named {config}. Change `name` in a config.")
        if any(other.fingerprint == dataset.fingerprint for other, _ in editions):
            raise UserError(f"{spec} has the same test rows as another of the datasets. Drop one.")
        licences = ((row["source"], row["licence"]) for row in dataset.all_rows)
        if problem := licence_problem(licences, "rows"):
            raise UserError(f"{dataset.name} may not be published: {problem}")
        if not dataset.provenance.original:
            for workspace in _possible_workspaces(dataset):
                require_applied(workspace)
        audit = run_audit(dataset)
        if not (audit.passed or ignore_audit):
            raise UserError(
                f"{config}: {audit.verdict} See `belcb audit {spec}`, or pass --ignore-audit to "
                "publish it with the failure on its card."
            )
        editions.append((dataset, audit))
    return editions


def _without_address(dataset: Dataset) -> Dataset:
    """Forget the Hub address that a dataset and its parts were read from."""
    parts = tuple(map(_without_address, dataset.parts))
    return replace(dataset, address="", revision=None, parts=parts)


def _possible_workspaces(dataset: Dataset) -> list[Workspace]:
    """List where its workspace may be, since its path may be out, out/dataset or its data/."""
    if not dataset.path:
        return []
    path = Path(dataset.path)
    return [Workspace(folder) for folder in (path, *path.parents[:2])]


def _workspace_results(datasets: Iterable[Dataset]) -> Iterator[Result]:
    """Yield the full runs in each dataset's workspace.

    A run on core is split by part, since the push may hold only some of its parts.
    """
    for dataset in datasets:
        workspace = Workspace.find(Path(dataset.path)) if dataset.path else None
        if workspace:
            for result in results_by_key(workspace.results).values():
                if not result.partial:
                    result.model = public_name(result)
                    yield from valid_part_results(result) if PARTS in result.run else [result]


def _check_and_download(
    remote: hub.Remote, configs: Mapping[str, Dataset], options: PushOptions
) -> Path:
    """Refuse a push that would not do what was meant. Return a copy of the results and licence."""
    repo = remote.repo
    if options.private and not remote.private:
        raise UserError(
            f"{repo} exists and is public. Make it private in its settings, or drop --private."
        )
    if options.tag:
        with hub.explained(repo):
            refs = HfApi().list_repo_refs(repo, repo_type="dataset")
        if options.tag in (ref.name for ref in (*refs.tags, *refs.branches)):
            raise UserError(f"{repo} already has {options.tag}, and tags stay put. Choose another.")
    folder = hub.download(repo, remote.commit, [README, LICENCE_FILE, f"{RESULTS}/*.json"])
    if not any(map(_may_be_data, remote.files)):
        return folder
    for config in config_names(folder):
        if config not in configs and config not in options.remove:
            raise UserError(
                f"{repo} holds the config '{config}', which this push would remove. To keep it, "
                f"list {repo}:{config} among the datasets; to remove it, pass --remove {config}."
            )
    return folder


def _may_be_data(path: str) -> bool:
    in_visible_folder = "/" in path and not path.startswith(".")
    return in_visible_folder or path.endswith((".parquet", ".jsonl", ".csv"))


def _tag(repo: str, tag: str, commit: str) -> None:
    try:
        with hub.explained(repo):
            HfApi().create_tag(repo, tag=tag, revision=commit, repo_type="dataset")
    except UserError as error:
        raise UserError(f"Commit {commit[:8]} is published, but not tagged. {error}") from error


def _write_results(
    results: Iterable[Result], configs: Mapping[str, Dataset], folder: Path
) -> list[Result]:
    """Store the valid results on these configs. Of two results of one run, the later stays."""
    store = store_of(folder, list(configs.values()))
    accepted: dict[str, Result] = {}
    fingerprints = {dataset.fingerprint for dataset in configs.values()}
    for result in results:
        if result.dataset.fingerprint not in fingerprints:
            continue
        where = f"Left out the result of {result.model}"
        try:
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


def _check_loadable(configs: Iterable[str], folder: Path) -> None:
    """Check that `datasets` loads every config, and the first one without being given its name."""
    datasets.disable_progress_bars()
    with TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        for number, config in enumerate(configs):
            name = None if number == 0 else config
            try:
                datasets.load_dataset(str(folder), name, cache_dir=cache)
            except (ValueError, datasets.exceptions.DatasetsError) as error:
                cause = " ".join(str(error.__cause__ or error).split())[:200].rstrip(".")
                raise UserError(
                    f"`datasets` cannot load {config} ({cause}), so nothing was sent. "
                    "Check its name and any columns that you added."
                ) from error
