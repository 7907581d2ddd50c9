"""`belcb report`: from a folder of results to the page, the Markdown and the exported files."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

from belcb import migrate
from belcb.analysis.entries import Entry, from_result
from belcb.analysis.export import export
from belcb.analysis.leaderboard import Board, arrange
from belcb.analysis.markdown import render_markdown
from belcb.analysis.overview import Edition, editions
from belcb.analysis.page import render_page
from belcb.analysis.privacy import without_paths
from belcb.analysis.sections import MODEL, Table
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.evaluation.check import fault_of
from belcb.files import write_text
from belcb.formatting import Phrase
from belcb.loading import dataset_of, load_dataset, read_folder
from belcb.paths import DEFAULT_OUT, SUBMITTED_RESULTS, Workspace
from belcb.results import Result, read_results


@dataclass(frozen=True)
class LeftOut:
    """A result that is on no board, and why."""

    model: str
    dataset: str
    reason: str

    def __str__(self) -> str:
        return f"Left out {self.model} on {self.dataset}: {self.reason}"


@dataclass(frozen=True)
class Report:
    """What was written. `files` are the exported tables and plots."""

    html: Path
    markdown: Path
    editions: list[Edition]
    left_out: list[LeftOut]
    files: list[Path]

    @property
    def boards(self) -> list[Board]:
        return [board for edition in self.editions for board in edition.boards]


def gather(
    results: Sequence[Result], known: Sequence[Dataset] = ()
) -> tuple[list[Board], list[LeftOut]]:
    """Boards for all results. Of two results of one run, the earlier in `results` stays.

    A dataset not among `known` is loaded by the name in the result.
    """
    datasets = {dataset.fingerprint: dataset for dataset in reversed(known)}
    missing: dict[str, str] = {}
    runs: dict[str, dict[Hashable, Entry]] = defaultdict(dict)
    left_out = []
    for result in migrate.without_repeated(results):
        ref = result.dataset
        if ref.fingerprint not in datasets and repr(ref) not in missing:
            try:
                datasets[ref.fingerprint] = dataset_of(ref, known)
            except UserError as error:
                missing[repr(ref)] = str(error)
        if (dataset := datasets.get(ref.fingerprint)) is None:
            reason = missing[repr(ref)]
        elif fault := fault_of(result, dataset):
            reason = f"{fault}. Run the model again."
        else:
            entry = from_result(result, dataset)
            kept = runs[ref.fingerprint].setdefault(result.spec.key, entry)
            if kept.labels == entry.labels:
                continue
            ours, theirs = (e.result and e.result.path for e in (entry, kept))
            reason = (
                f"{ours} is the same run as {theirs}, which is shown, but has other answers. "
                "Delete one of them, or run one again under another --name."
            )
        left_out.append(LeftOut(result.model, ref.name, reason))
    return [board for own in runs.values() for board in arrange(list(own.values()))], left_out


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
    html, markdown, found = target / "index.html", target / "report.md", editions(boards)
    write_text(html, render_page(found, gone))
    write_text(markdown, render_markdown(found, gone))
    return Report(html, markdown, found, left_out, export(found, gone, target))
