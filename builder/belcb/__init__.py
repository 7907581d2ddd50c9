"""Belarusian CB: how well does a model understand Belarusian?

These six functions are the Python API. Each imports what it needs, which keeps `import belcb` and
`belcb --help` quick. docs/architecture.md is the map of the packages behind them.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from belcb.base.errors import UserError
from belcb.base.paths import DEFAULT_OUT, Workspace

if TYPE_CHECKING:
    from belcb.building.audit import Audit
    from belcb.building.pipeline import Built
    from belcb.data.dataset import Dataset
    from belcb.evaluation.backends import Model
    from belcb.evaluation.results.record import Result
    from belcb.report.compare import Comparison

__version__ = "0.3.0"
__all__ = ["build", "compare", "evaluate", "load_dataset", "read_results", "write_report"]


def load_dataset(dataset: str | Path | None = None) -> "Dataset":
    """Open `core`, an edition or a twin by name, a table, a workspace, a folder or a Hub id.

    The default is what BELCB_DATASET names, or else `core`.
    """
    from belcb.data import load, names

    spec = names.default_dataset() if dataset is None else _spec(dataset)
    if spec == "all":
        editions = ", ".join(names.BENCHMARKS)
        raise UserError(f"'all' is several datasets. Take each in turn: {editions}.")
    return load.load_dataset(spec)


def evaluate(
    model: "Model | Path",
    dataset: "str | Path | Dataset | None" = None,
    *,
    out: str | Path | None = None,
    **options: Any,
) -> "Result":
    """Score a model. Without `out` no result is written, and an API's replies are kept in `out/`.

    `model` is whatever `belcb eval` takes, a loaded `(model, tokenizer)` pair, which is left as
    it came, or a function from premise and hypothesis to a label. `options` are those of
    `belcb eval`, such as `limit=30`.
    """
    from belcb.data.dataset import Dataset
    from belcb.evaluation.options import Options
    from belcb.evaluation.runner import run_all
    from belcb.evaluation.task import Task

    checked_options = Options.checked(**options)
    if not isinstance(dataset, Dataset):
        dataset = load_dataset(dataset)
    if isinstance(model, Path):
        model = str(model)
    workspace = None if out is None else Workspace(Path(out))
    [outcome] = run_all([model], [Task(dataset, checked_options)], workspace)
    return outcome.unwrap()


def compare(a: "Result | str | Path", b: "Result | str | Path") -> "Comparison":
    """Return A's accuracy minus B's, on the items that both share. Each is a result or its file."""
    from belcb.evaluation.results.record import Result, read_result
    from belcb.report.compare import compare_results

    first = a if isinstance(a, Result) else read_result(Path(a))
    second = b if isinstance(b, Result) else read_result(Path(b))
    return compare_results(first, second)


def build(
    spec: str | Path,
    out: str | Path = DEFAULT_OUT,
    *,
    wait: bool = True,
    max_cost_usd: float | None = None,
) -> "Built":
    """Build an edition or a config in the workspace `out`, or resume that build."""
    from belcb.building import pipeline
    from belcb.publishing.card import workspace_pages
    from belcb.publishing.folder import write_dataset

    source = _spec(spec)
    workspace = Workspace(Path(out))

    def save(dataset: "Dataset", audit: "Audit") -> None:
        write_dataset(dataset, workspace.dataset, workspace_pages(dataset, audit, source))

    return pipeline.build(source, workspace, save, wait=wait, max_cost_usd=max_cost_usd)


def read_results(folder: str | Path = DEFAULT_OUT) -> "list[Result]":
    """Read the results in a workspace, or in a folder of result files."""
    from belcb.evaluation.results import check, record

    results = record.read_results(record.results_folder(Path(folder)))
    check.add_missing_metrics(results)
    return results


def write_report(
    folder: str | Path = DEFAULT_OUT, *, out: str | Path | None = None, submitted: bool = False
) -> Path:
    """Write the report on a workspace or a folder of results, and return its page."""
    from belcb.report.write import report_on

    return report_on(Path(folder), out=Path(out) if out else None, submitted=submitted).html


def _spec(spec: str | Path) -> str:
    """A `Path` is never an edition's name or a Hub id."""
    if not isinstance(spec, str | Path):
        kind = type(spec).__name__
        raise UserError(f"Expected a name or a path, not a {kind}. Save it, and name the file.")
    return str(spec.absolute()) if isinstance(spec, Path) else spec
