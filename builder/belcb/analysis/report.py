"""`belcb report`: from a folder of results to the page, the Markdown and the exported files."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from belcb.analysis.export import export
from belcb.analysis.gather import LeftOut, gather
from belcb.analysis.layout import Layout
from belcb.analysis.leaderboard import Board
from belcb.analysis.markdown import render_markdown
from belcb.analysis.overview import Edition, editions
from belcb.analysis.page import render_page
from belcb.analysis.privacy import without_paths
from belcb.analysis.sections import MODEL, Table
from belcb.errors import UserError
from belcb.files import write_text
from belcb.formatting import Phrase
from belcb.loading import load_dataset, read_folder
from belcb.paths import DEFAULT_OUT, SUBMITTED_RESULTS, Workspace
from belcb.results import read_results


@dataclass(frozen=True)
class Report:
    """What was written. `files` are the exported tables and plots."""

    html: Path
    markdown: Path
    layout: Layout
    left_out: list[LeftOut]
    files: list[Path]

    @property
    def editions(self) -> Sequence[Edition]:
        return self.layout.editions

    @property
    def boards(self) -> list[Board]:
        return [board for edition in self.editions for board in edition.boards]


def report_on(
    folder: Path,
    *,
    out: Path | None = None,
    datasets: Sequence[str] = (),
    submitted: bool = False,
) -> Report:
    """`folder` is a workspace, which gets the report, or a bare folder of results, which does not.

    The report quotes premises, and a folder of submitted results must hold none.
    """
    if not folder.is_dir() and (folder.exists() or not submitted):
        raise UserError(f"{folder} is not a folder. Name a workspace or a folder of results.")
    workspace = Workspace.find(folder)
    results = read_results(workspace.results if workspace else folder)
    results.sort(key=lambda result: str(result.run.get("date") or ""), reverse=True)
    known = [load_dataset(spec) for spec in datasets]
    if workspace and workspace.dataset.is_dir():
        known.append(read_folder(workspace.dataset))
    if submitted:
        results += read_results(SUBMITTED_RESULTS)
    if not results:
        raise UserError(f"{folder} holds no results. Run `belcb eval MODEL --out {folder}` first.")
    boards, left_out = gather(results, known)
    if not boards:
        raise UserError(f"No result can be reported. {left_out[0]}")
    target = (Workspace(out) if out else workspace or Workspace(DEFAULT_OUT)).report
    header = [MODEL, Phrase("Dataset"), Phrase("Why")]
    rows = [without_paths(list(astuple(gone))) for gone in left_out]
    gone = Table("left-out", Phrase("Results left out"), header, rows, names=3) if rows else None
    html, markdown = target / "index.html", target / "report.md"
    layout = Layout(editions(boards), gone)
    write_text(html, render_page(layout))
    write_text(markdown, render_markdown(layout))
    return Report(html, markdown, layout, left_out, export(layout, target))
