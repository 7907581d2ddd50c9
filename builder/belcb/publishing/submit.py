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
    is_lightevals,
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
    """A folder is a workspace, a launch's output or a folder of results. Its trials are skipped."""
    if not path.exists():
        raise UserError(f"No file or folder {path}. Name a result file or a workspace.")
    if path.is_file() and is_lightevals(path):
        raise UserError(
            f"{path} is lighteval's summary, which has no predictions. "
            "Name the launch's --output_dir instead."
        )
    files = result_files(results_folder(path)) if path.is_dir() else [path]
    if not (found := {file: read_result(file) for file in files}):
        raise UserError(
            f"{path} holds no result with predictions. Run `belcb eval MODEL --out {path}`, "
            "or the `accelerate launch` command of the dataset card."
        )
    full = {file: r for file, r in found.items() if not (r.partial or r.dataset.trial)} or found
    for file in sorted(found.keys() - full.keys()):
        logging.getLogger(__name__).warning("Skipped %s: it is a partial run or a trial.", file)
    return full


def submit(
    store: ResultStore, results: dict[Path, Result], options: SubmitOptions
) -> dict[str, Any]:
    """Verify all the results before anything is written. Returns the command's JSON value."""
    name, eval_results, dry_run = options.name, options.eval_results, options.dry_run
    if (name or eval_results) and len({result.model for result in results.values()}) > 1:
        flag = "--name" if name else "--eval-results"
        raise UserError(f"{flag} fits one model, and these results are of several. Name one file.")
    new: dict[str, Accepted] = {}
    wholes: list[Accepted] = []
    stored = results_by_key(store.folder)
    for path, result in results.items():
        if result.model.startswith(f"{PREDICTIONS}:") and result.method != PREDICTIONS:
            raise UserError(f"{path} hides that its answers come from a file. Submit it unedited.")
        given = store.accept(result.model_copy(update={"model": name or public_name(result)}), path)
        wholes += [given] if given.dataset.parts else []
        for entry in store.in_parts(given, path):
            earlier = stored.get(entry.result.spec.key)
            file = earlier.path.name if earlier and earlier.path else entry.result.file_name
            if differs(new.setdefault(f"{entry.edition}/{file}", entry).result, entry.result):
                raise UserError(
                    f"{path}: another of these files is the same run of {entry.result.model}, "
                    "with other answers. Submit one of them, or each under its own --name."
                )
    changes, url = _changes(store, new, options.replace), None
    entries = {
        eval_results / ".eval_results" / f"{Path(e.path).stem}.yaml": _eval_result(e, store.remote)
        for e in (*new.values(), *wholes)
        if eval_results
    }
    files = [*(store.shown(store.folder / path) for path in new), *(None for _ in wholes)]
    if not dry_run:
        models = ", ".join(sorted({entry.result.model for entry in new.values()}))
        url = store.write(changes, f"Add results of {models}"[:200], options.pull_request)
        for path, text in entries.items():
            write_text(path, text)
    return {
        "status": "dry-run" if dry_run else "submitted" if changes else "unchanged",
        "results": [
            {"model": e.result.model, "edition": e.edition, "metrics": e.result.metrics}
            | {"file": file}
            for e, file in zip((*new.values(), *wholes), files, strict=True)
        ],
        "changed": [*map(store.shown, changes), *map(str, entries)],
        "url": url,
    }


def check(store: ResultStore, *, refresh: bool, pull_request: bool) -> dict[str, Any]:
    """Verify every file and, if all are sound, every table. Returns the command's JSON value."""
    tables, results, faults, url = store.tables(), [], [], None
    files: dict[str, Path] = {}
    for path in store.files():
        try:
            results.append(entry := store.read(path))
            if (first := files.setdefault(entry.result.spec.key, path)) != path:
                raise UserError(f"{path}: it is the same run as {first.name}. Delete one.")
        except UserError as error:
            faults.append(store.shown(error))
    stale: dict[str, str] = {}
    if not faults:
        drawn, copied = _tables_of(store, results), _copied(store, results)
        stale = _stale(store, drawn, copied)
    if refresh and stale:
        changes = {**store.redrawn(drawn, tables), **copied}
        url = store.write(changes, "Refresh the results tables", pull_request)
    else:
        remedy = "Run the same command with --refresh."
        faults += [f"{what} is out of date. {remedy}" for what in stale.values()]
    titles = list(dict.fromkeys(store.title(name) for name in tables if name != EDITIONS))
    found = {"passed": not faults, "results": len(results), "faults": faults, "tables": titles}
    return found | {"refreshed": list(stale) if refresh else [], "url": url}


def _stale(store: ResultStore, drawn: Tables, copied: Changes) -> dict[str, str]:
    """The name of all that a refresh would change, each with its words for a message."""
    stale = {}
    for name in store.tables():
        for page in store.redrawn(drawn, [name]):
            stale[store.title(name)] = f"{store.shown(page)}: the table of {store.title(name)}"
    if copied:
        stale[f"{HUB_FOLDER}/"] = f"{HUB_FOLDER}/: its copy of the results"
    return stale


def _tables_of(store: ResultStore, results: Sequence[Accepted]) -> Tables:
    return Tables([entry.result for entry in results], store.configs)


def _copied(store: ResultStore, results: Sequence[Accepted]) -> Changes:
    """What keeps a checkout's Hub folder in step: its result files, and its pages' tables."""
    if not (copy := store.hub_folder):
        return {}
    fingerprints = {dataset.fingerprint for dataset in copy.configs}
    own = [entry for entry in results if entry.result.dataset.fingerprint in fingerprints]
    wanted = {copy.folder / entry.path: entry.result.text() for entry in own}
    present = {path: path.read_bytes() for path in copy.files()}
    return {
        **{path: None for path in present if path not in wanted},
        **{path: text for path, text in wanted.items() if present.get(path) != text.encode()},
        **copy.redrawn(_tables_of(copy, own), copy.tables()),
    }


def _changes(store: ResultStore, new: dict[str, Accepted], replace: bool) -> Changes:
    """The new text of each file that differs. A run that is there takes its place in `new`."""
    changes = {}
    for path, entry in new.items():
        target, text = store.folder / path, entry.result.text()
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
    names = [n for n in store.tables() if any(shows(n, e, store.configs) for e in editions)]
    copied = (
        {dataset.config_name for dataset in store.hub_folder.configs} if store.hub_folder else ()
    )
    # Only the results that these tables show are read, so no other edition's text is fetched.
    others = [
        store.read(store.folder / path)
        for path in (file.relative_to(store.folder) for file in store.files())
        if path.as_posix() not in new
        and (path.parts[0] in copied or any(shows(n, path.parts[0], store.configs) for n in names))
    ]
    results = [*others, *new.values()]
    redrawn = store.redrawn(_tables_of(store, results), names)
    return {**changes, **redrawn, **_copied(store, results)}


def _eval_result(entry: Accepted, remote: Remote | None) -> str:
    """The `.eval_results` file by which a model's own repository shows its score."""
    result, ref = entry.result, entry.dataset if entry.dataset.revision else entry.measured_on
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
    """A relative path looks like a Hub id, and only its submitter's machine can tell."""
    started_in = [Path.cwd(), *(result.path.resolve().parents if result.path else ())]
    folders = (place / result.model for place in started_in if not result.run.get("revision"))
    local = next((folder for folder in folders if (folder / "config.json").is_file()), None)
    return last_part(str(local.resolve())) if local else result.model


def differs(first: Result, second: Result) -> bool:
    return [p.label for p in first.predictions] != [p.label for p in second.predictions]
