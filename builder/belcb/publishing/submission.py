"""`belcb submit`: from result files to the changes that add them to a ledger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from belcb.errors import UserError
from belcb.publishing.ledger import Accepted, Ledger
from belcb.publishing.privacy import last_part
from belcb.results import Result, is_lightevals, read_result
from belcb.workspace import Workspace


@dataclass(frozen=True)
class Submission:
    """`changes` holds the new text of each file that differs, results before the README."""

    results: list[Accepted]
    changes: dict[Path, str]


def find_results(paths: Sequence[Path], note: Callable[[str], None]) -> dict[Path, Result]:
    """A folder is a workspace, a launch's output or a folder of results. Its trials are skipped."""
    found: dict[Path, Result] = {}
    for path in paths:
        if not path.exists():
            raise UserError(f"No file or folder {path}. Name a result file or a workspace.")
        if path.is_dir():
            found |= _in_folder(path, note)
        elif is_lightevals(path):
            raise UserError(
                f"{path} is lighteval's summary, which has no predictions. "
                "Name the launch's --output_dir instead."
            )
        else:
            found[path] = read_result(path)
    return found


def prepare(
    ledger: Ledger, results: dict[Path, Result], *, name: str | None = None, replace: bool = False
) -> Submission:
    """Verify all the results before anything is written."""
    if name and len({result.model for result in results.values()}) > 1:
        raise UserError("--name fits one model, and these results are of several. Name one file.")
    new: dict[str, Accepted] = {}
    for path, result in results.items():
        entry = ledger.accept(result.model_copy(update={"model": name or _name(result)}), path)
        if _differs(new.setdefault(entry.path, entry).result, entry.result):
            raise UserError(
                f"{path}: another of these files is the same run of {entry.result.model}, with "
                "other answers. Submit one of them, or each under its own --name."
            )
    changes = {}
    for entry in new.values():
        target, text = ledger.folder / entry.path, entry.result.text()
        if target.exists() and not replace:
            if _differs(read_result(target), entry.result):
                raise UserError(
                    f"{entry.result.model} already has this run on {entry.edition}, with other "
                    f"answers ({entry.path}). Pass --replace, or set yours apart with --name."
                )
            new[entry.path] = ledger.read(target)
        elif not target.exists() or target.read_bytes() != text.encode():
            changes[target] = text
    editions = {entry.edition for entry in new.values()} & set(ledger.tables().values())
    others = [
        ledger.read(path)
        for edition in sorted(editions)
        for path in ledger.files(edition)
        if path.relative_to(ledger.folder).as_posix() not in new
    ]
    if (text := ledger.text_with([*others, *new.values()], editions)) != ledger.text():
        changes[ledger.readme] = text
    return Submission(list(new.values()), changes)


def _in_folder(folder: Path, note: Callable[[str], None]) -> dict[Path, Result]:
    inner = Workspace(folder).results
    files = sorted((inner if inner.is_dir() else folder).glob("[!.]*.[jJ][sS][oO][nN]"))
    found = {path: read_result(path) for path in files if not is_lightevals(path)}
    if not found:
        raise UserError(
            f"{folder} holds no result with predictions. Run `belcb eval MODEL --out {folder}`, "
            "or the `accelerate launch` command of the dataset card."
        )
    full = {path: result for path, result in found.items() if not result.partial}
    for path in sorted(found.keys() - full.keys()) if full else ():
        note(f"Skipped {path}: it is a partial run.")
    return full or found


def _name(result: Result) -> str:
    """A relative path looks like a Hub id, and only its submitter's machine can tell."""
    local = not result.run.get("revision") and Path(result.model, "config.json").is_file()
    return last_part(str(Path(result.model).resolve())) if local else result.model


def _differs(first: Result, second: Result) -> bool:
    return [p.label for p in first.predictions] != [p.label for p in second.predictions]
