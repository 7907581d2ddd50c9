"""`belcb submit`: adding result files to a store, and checking what a store holds."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResultEntry, eval_result_entries_to_yaml

from belcb.base.errors import UserError
from belcb.base.files import write_text
from belcb.base.hub import Remote, dataset_url
from belcb.base.paths import HUB_FOLDER
from belcb.evaluation.results.record import (
    PREDICTIONS,
    Result,
    is_lighteval_summary,
    read_result,
    result_files,
    results_by_key,
    results_folder,
)
from belcb.publishing.options import SubmitOptions
from belcb.publishing.store import Accepted, Changes, ResultStore
from belcb.publishing.tables import EDITIONS, Tables, shows
from belcb.report.model_info import is_hosted
from belcb.report.privacy import last_part


def find_results(path: Path) -> dict[Path, Result]:
    """Read a result file, or those of a workspace, a launch's output or a folder of results.

    Partial runs and trials are skipped, unless there is nothing else.
    """
    if not path.exists():
        raise UserError(f"No file or folder {path}. Name a result file or a workspace.")
    if path.is_file() and is_lighteval_summary(path):
        raise UserError(
            f"{path} is lighteval's summary, which has no predictions. "
            "Name the launch's --output_dir instead."
        )
    files = result_files(results_folder(path)) if path.is_dir() else [path]
    results = {file: read_result(file) for file in files}
    if not results:
        raise UserError(
            f"{path} holds no result with predictions. Run `belcb eval MODEL --out {path}`, "
            "or the `accelerate launch` command of the dataset card."
        )
    full = {file: r for file, r in results.items() if not (r.partial or r.dataset.trial)}
    if not full:
        return results
    for file in sorted(results.keys() - full.keys()):
        logging.getLogger(__name__).warning("Skipped %s: it is a partial run or a trial.", file)
    return full


def submit(
    store: ResultStore, results: dict[Path, Result], options: SubmitOptions
) -> dict[str, Any]:
    """Verify all the results, then write them. Returns the command's JSON value."""
    models = {result.model for result in results.values()}
    if (options.name or options.eval_results) and len(models) > 1:
        flag = "--name" if options.name else "--eval-results"
        raise UserError(f"{flag} fits one model, and these results are of several. Name one file.")
    new, wholes = _accept_all(store, results, options.name)
    changes = _changes(store, new, options.replace)
    eval_files = {}
    if options.eval_results:
        for entry in (*new.values(), *wholes):
            file = options.eval_results / ".eval_results" / f"{Path(entry.path).stem}.yaml"
            eval_files[file] = _eval_result(entry, store.remote)
    listed = [_describe(entry, store.shown(store.folder / path)) for path, entry in new.items()]
    listed += [_describe(entry, file=None) for entry in wholes]
    status = "dry-run"
    url = None
    if not options.dry_run:
        status = "submitted" if changes else "unchanged"
        names = ", ".join(sorted({entry.result.model for entry in new.values()}))
        url = store.write(changes, f"Add results of {names}"[:200], options.pull_request)
        for file, text in eval_files.items():
            write_text(file, text)
    changed = [*map(store.shown, changes), *map(str, eval_files)]
    return {"status": status, "results": listed, "changed": changed, "url": url}


def _accept_all(
    store: ResultStore, results: dict[Path, Result], name: str | None
) -> tuple[dict[str, Accepted], list[Accepted]]:
    """Verify the results, and return two collections.

    The first holds the entries to store, by their path within results/. The second holds the
    results on datasets of parts, which have no file of their own.
    """
    new: dict[str, Accepted] = {}
    wholes: list[Accepted] = []
    stored = results_by_key(store.folder)
    for path, result in results.items():
        if result.model.startswith(f"{PREDICTIONS}:") and result.method != PREDICTIONS:
            raise UserError(f"{path} hides that its answers come from a file. Submit it unedited.")
        renamed = result.model_copy(update={"model": name or public_name(result)})
        accepted = store.accept(renamed, path)
        if accepted.dataset.parts:
            wholes.append(accepted)
        for entry in store.in_parts(accepted, path):
            earlier = stored.get(entry.result.spec.key)
            file = earlier.path.name if earlier and earlier.path else entry.result.file_name
            first = new.setdefault(f"{entry.edition}/{file}", entry)
            if differs(first.result, entry.result):
                raise UserError(
                    f"{path}: another of these files is the same run of {entry.result.model}, "
                    "with other answers. Submit one of them, or each under its own --name."
                )
    return new, wholes


def _describe(entry: Accepted, file: str | None) -> dict[str, Any]:
    result = entry.result
    return {
        "model": result.model,
        "edition": entry.edition,
        "metrics": result.metrics,
        "file": file,
    }


def check(store: ResultStore, *, refresh: bool, pull_request: bool) -> dict[str, Any]:
    """Verify every file and, if all are valid, every table. Returns the command's JSON value."""
    table_names = store.tables()
    results, problems = _read_stored(store)
    stale: dict[str, str] = {}
    url = None
    if not problems:
        tables = _tables_of(store, results)
        hub_changes = _hub_folder_changes(store, results)
        stale = _stale(store, tables, hub_changes)
        if refresh and stale:
            changes = {**store.redrawn(tables, table_names), **hub_changes}
            url = store.write(changes, "Refresh the results tables", pull_request)
        else:
            remedy = "Run the same command with --refresh."
            problems = [f"{subject} is out of date. {remedy}" for subject in stale.values()]
    titles = dict.fromkeys(store.title(name) for name in table_names if name != EDITIONS)
    return {
        "passed": not problems,
        "results": len(results),
        "faults": problems,
        "tables": list(titles),
        "refreshed": list(stale) if refresh else [],
        "url": url,
    }


def _read_stored(store: ResultStore) -> tuple[list[Accepted], list[str]]:
    """Return the stored results that verify, and a message for each invalid or repeated file."""
    results = []
    problems = []
    file_of_run: dict[str, Path] = {}
    for path in store.files():
        try:
            entry = store.read(path)
            results.append(entry)
            first = file_of_run.setdefault(entry.result.spec.key, path)
            if first != path:
                raise UserError(f"{path}: it is the same run as {first.name}. Delete one.")
        except UserError as error:
            problems.append(store.shown(error))
    return results, problems


def _stale(store: ResultStore, tables: Tables, hub_changes: Changes) -> dict[str, str]:
    """Map the name of each thing that a refresh would change to its description in a message."""
    stale = {}
    for name in store.tables():
        for page in store.redrawn(tables, [name]):
            stale[store.title(name)] = f"{store.shown(page)}: the table of {store.title(name)}"
    if hub_changes:
        stale[f"{HUB_FOLDER}/"] = f"{HUB_FOLDER}/: its copy of the results"
    return stale


def _tables_of(store: ResultStore, results: Sequence[Accepted]) -> Tables:
    return Tables([entry.result for entry in results], store.configs)


def _hub_folder_changes(store: ResultStore, results: Sequence[Accepted]) -> Changes:
    """Return the changes that bring a checkout's Hub folder up to date: results and tables."""
    copy = store.hub_folder
    if not copy:
        return {}
    fingerprints = {dataset.fingerprint for dataset in copy.configs}
    relevant = [entry for entry in results if entry.result.dataset.fingerprint in fingerprints]
    wanted = {copy.folder / entry.path: entry.result.text() for entry in relevant}
    present = {path: path.read_bytes() for path in copy.files()}
    return {
        **{path: None for path in present if path not in wanted},
        **{path: text for path, text in wanted.items() if present.get(path) != text.encode()},
        **copy.redrawn(_tables_of(copy, relevant), copy.tables()),
    }


def _changes(store: ResultStore, new: dict[str, Accepted], replace: bool) -> Changes:
    """Return the new text of each file that the submission changes.

    Unless `replace`, a run that is already stored stays, and overwrites its entry in `new`.
    """
    changes = {}
    for path, entry in new.items():
        target = store.folder / path
        text = entry.result.text()
        if target.exists() and not replace:
            if differs(read_result(target), entry.result):
                raise UserError(
                    f"{entry.result.model} already has this run on {entry.edition}, with other "
                    f"answers ({path}). Pass --replace, or set yours apart with --name."
                )
            new[path] = store.read(target)
        elif not target.exists() or target.read_bytes() != text.encode():
            changes[target] = text
    editions = {entry.edition for entry in new.values()}
    table_names = [
        name
        for name in store.tables()
        if any(shows(name, edition, store.configs) for edition in editions)
    ]
    results = [*_other_results(store, table_names, new), *new.values()]
    redrawn = store.redrawn(_tables_of(store, results), table_names)
    return {**changes, **redrawn, **_hub_folder_changes(store, results)}


def _other_results(
    store: ResultStore, table_names: Sequence[str], new: dict[str, Accepted]
) -> list[Accepted]:
    """Read the stored results outside `new` that these tables or the Hub folder show.

    The rest are not read, so that no other edition's text is fetched.
    """
    hub_configs = store.hub_folder.configs if store.hub_folder else ()
    copied = {dataset.config_name for dataset in hub_configs}
    results = []
    for file in store.files():
        path = file.relative_to(store.folder)
        if path.as_posix() in new:
            continue
        edition = path.parts[0]
        if edition in copied or any(shows(name, edition, store.configs) for name in table_names):
            results.append(store.read(file))
    return results


def _eval_result(entry: Accepted, remote: Remote | None) -> str:
    """Return the `.eval_results` file by which a model's own repository shows its score."""
    result = entry.result
    ref = entry.dataset if entry.dataset.revision else entry.measured_on
    if is_hosted(result.model):
        raise UserError(f"{result.model} has no repository. Leave --eval-results out.")
    if result.setup.without_premise:
        raise UserError("A premise-blind run is not the model's score. Name the plain run's file.")
    if not (remote or ref.revision):
        raise UserError("An .eval_results entry names a dataset on the Hub. Name it with --repo.")
    repo = remote.repo if remote else ref.name.partition(":")[0]
    record = EvalResultEntry(
        dataset_id=repo,
        task_id=entry.edition,
        value=round(result.metrics["accuracy"] or 0, 6),
        dataset_revision=remote.commit if remote else ref.revision,
        date=result.run.get("date"),
        source_url=dataset_url(repo),
        notes=f"Accuracy from 0 to 1, {result.setup.shots}-shot, {result.method}, "
        f"prompt {result.setup.prompt}, version {result.prompt_version}",
    )
    return yaml.safe_dump(eval_result_entries_to_yaml([record]), sort_keys=False)


def public_name(result: Result) -> str:
    """Return the name to publish a model under. A local model goes by its folder's name.

    A relative path looks like a Hub id, and only the submitter's machine can tell them apart.
    """
    working_folders = [Path.cwd()]
    if result.path:
        working_folders += result.path.resolve().parents
    if not result.run.get("revision"):
        for folder in working_folders:
            model_folder = folder / result.model
            if (model_folder / "config.json").is_file():
                return last_part(str(model_folder.resolve()))
    return result.model


def differs(first: Result, second: Result) -> bool:
    return [p.label for p in first.predictions] != [p.label for p in second.predictions]
