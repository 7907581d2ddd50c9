"""`belcb report`: from a folder of results to the page, the Markdown and the exported files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from belcb.base.errors import UserError
from belcb.base.files import write_text
from belcb.base.formatting import Phrase
from belcb.base.paths import DEFAULT_OUT, SUBMITTED_RESULTS, Workspace
from belcb.data.folder import read_folder
from belcb.data.load import load_dataset
from belcb.evaluation.results.record import Result, read_results
from belcb.report.boards import Board
from belcb.report.formats.files import export
from belcb.report.formats.html import render_page
from belcb.report.formats.markdown import render_markdown
from belcb.report.gather import LeftOut, gather
from belcb.report.layout import Layout
from belcb.report.overview import BoardGroup, group_boards
from belcb.report.privacy import without_paths
from belcb.report.sections import MODEL, Table


@dataclass(frozen=True)
class Report:
    """What was written. `files` are the exported tables and plots.

    `own_results` are those from the folder, without the submitted ones.
    """

    html: Path
    markdown: Path
    layout: Layout
    left_out: list[LeftOut]
    files: list[Path]
    own_results: list[Result]

    @property
    def editions(self) -> Sequence[BoardGroup]:
        return self.layout.editions

    @property
    def boards(self) -> list[Board]:
        return [board for group in self.editions for board in group.boards]


def report_on(
    folder: Path,
    *,
    out: Path | None = None,
    datasets: Sequence[str] = (),
    submitted: bool = False,
) -> Report:
    """Write the report on the results in `folder`.

    A workspace gets the report itself. A bare folder of results does not, because the report
    quotes premises, and a folder of submitted results must hold none.
    """
    only_submitted = submitted and not folder.exists()
    if not folder.is_dir() and not only_submitted:
        raise UserError(f"{folder} is not a folder. Name a workspace or a folder of results.")
    workspace = Workspace.find(folder)
    own_results = read_results(workspace.results if workspace else folder)
    own_results.sort(key=lambda result: result.run.get("date", ""), reverse=True)
    known = [load_dataset(spec) for spec in datasets]
    if workspace and workspace.dataset.is_dir():
        known.append(read_folder(workspace.dataset))
    results = own_results + read_results(SUBMITTED_RESULTS) if submitted else own_results
    if not results:
        raise UserError(f"{folder} holds no results. Run `belcb eval MODEL --out {folder}` first.")
    boards, left_out = gather(results, known)
    if not boards:
        raise UserError(f"No result can be reported. {left_out[0]}")
    if out or not workspace:
        workspace = Workspace(out or DEFAULT_OUT)
    html = workspace.report / "index.html"
    markdown = workspace.report / "report.md"
    layout = Layout(group_boards(boards), _left_out_table(left_out))
    write_text(html, render_page(layout))
    write_text(markdown, render_markdown(layout))
    files = export(layout, workspace.report)
    return Report(html, markdown, layout, left_out, files, own_results)


def _left_out_table(left_out: Sequence[LeftOut]) -> Table | None:
    header = [MODEL, Phrase("Dataset"), Phrase("Why")]
    rows = [without_paths([result.model, result.dataset, result.reason]) for result in left_out]
    return Table("left-out", Phrase("Results left out"), header, rows, names=3) if rows else None
