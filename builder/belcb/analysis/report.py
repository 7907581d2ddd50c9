"""`belcb report`: from a folder of results to `index.html` and `report.md`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from belcb.analysis.gather import LeftOut, gather
from belcb.analysis.leaderboard import Board, read_results
from belcb.analysis.markdown import render_markdown
from belcb.analysis.page import render_page
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.files import write_text
from belcb.loading import load_dataset, read_folder
from belcb.resources import SUBMITTED_RESULTS
from belcb.results import Result
from belcb.workspace import DEFAULT_OUT, Workspace


@dataclass(frozen=True)
class Report:
    html: Path
    markdown: Path
    boards: list[Board]
    left_out: list[LeftOut]


def write_report(workspace: Workspace, datasets: Sequence[Dataset] = ()) -> Path:
    """Report on a workspace's results, and return the page. `datasets` need not be looked for."""
    known = [*datasets, *_own_dataset(workspace)]
    return _write(_some(read_results(workspace.results), workspace.root), known, workspace).html


def report_on(
    folder: Path, *, out: Path | None = None, datasets: Sequence[str] = (), submitted: bool = False
) -> Report:
    """`folder` is a workspace, which gets the report, or a bare folder of results, which does not.

    The report quotes premises, and a folder of submitted results must hold none.
    """
    if not folder.is_dir() and (folder.exists() or not submitted):
        raise UserError(f"{folder} is not a folder. Name a workspace or a folder of results.")
    workspace = _workspace_of(folder)
    results = read_results(workspace.results if workspace else folder)
    known = [*map(load_dataset, datasets), *(_own_dataset(workspace) if workspace else [])]
    unrelated: list[Result] = []
    if submitted:
        ours = {result.dataset.fingerprint for result in results}
        for theirs in read_results(SUBMITTED_RESULTS):
            wanted = not ours or theirs.dataset.fingerprint in ours
            (results if wanted else unrelated).append(theirs)
    target = Workspace(out) if out else workspace or Workspace(DEFAULT_OUT)
    reason = "it is a submitted result on other items than yours."
    others = [LeftOut(result.model, result.dataset.name, reason) for result in unrelated]
    return _write(_some(results, folder), known, target, others)


def _workspace_of(folder: Path) -> Workspace | None:
    inside, around = Workspace(folder), Workspace(folder.resolve().parent)
    if any(path.exists() for path in (inside.results, inside.dataset, inside.journal)):
        return inside
    if around.results == folder.resolve() and around.dataset.is_dir():
        return around
    return None


def _own_dataset(workspace: Workspace) -> list[Dataset]:
    return [read_folder(workspace.dataset)] if workspace.dataset.is_dir() else []


def _some(results: list[Result], folder: Path) -> list[Result]:
    if not results:
        raise UserError(f"{folder} holds no results. Run `belcb eval MODEL --out {folder}` first.")
    return results


def _write(
    results: list[Result], known: list[Dataset], target: Workspace, others: Sequence[LeftOut] = ()
) -> Report:
    boards, left_out = gather(results, known)
    if not boards:
        first = left_out[0]
        raise UserError(
            f"No result can be reported. {first.model} on {first.dataset}: {first.reason}"
        )
    left_out += others
    report = Report(target.report / "index.html", target.report / "report.md", boards, left_out)
    write_text(report.html, render_page(boards, left_out))
    write_text(report.markdown, render_markdown(boards, left_out))
    return report
