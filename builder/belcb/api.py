"""The Python API. Each function imports what it needs, so that none pays for another's."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from belcb import loading, results
from belcb.dataset import Dataset
from belcb.errors import UserError
from belcb.paths import BENCHMARKS, DEFAULT_OUT, Workspace, default_dataset
from belcb.results import Result

if TYPE_CHECKING:
    from belcb.analysis.compare import Comparison
    from belcb.evaluation.runner import Model
    from belcb.pipeline import Built


def load_dataset(dataset: str | Path | None = None) -> Dataset:
    """`core`, an edition or a twin by name, a workspace, a dataset folder or a Hub id.

    The default is what BELCB_DATASET names, or else `core`.
    """
    if (spec := default_dataset() if dataset is None else _spec(dataset)) == "all":
        raise UserError(f"'all' is several datasets. Take each in turn: {', '.join(BENCHMARKS)}.")
    return loading.load_dataset(spec)


def evaluate(
    model: "Model | Path",
    dataset: str | Path | Dataset | None = None,
    *,
    out: str | Path | None = None,
    **options: Any,
) -> Result:
    """Score a model. Without `out` no result is written, and an API's replies are kept in `out/`.

    `model` is whatever `belcb eval` takes, a loaded `(model, tokenizer)` pair, which is left as
    it came, or a function from premise and hypothesis to a label. `options` are those of
    `belcb eval`, such as `limit=30`.
    """
    from belcb.evaluation.runner import run_all
    from belcb.evaluation.task import Task
    from belcb.options import Options

    chosen = Options.checked(**options)
    task = Task(dataset if isinstance(dataset, Dataset) else load_dataset(dataset), chosen)
    workspace = None if out is None else Workspace(Path(out))
    [outcome] = run_all([str(model) if isinstance(model, Path) else model], [task], workspace)
    return outcome.unwrap()


def compare(a: Result | str | Path, b: Result | str | Path) -> "Comparison":
    """A's accuracy less B's, on the items that both share. Each is a result or its file."""
    from belcb.analysis.compare import compare_results

    first, second = (r if isinstance(r, Result) else results.read_result(Path(r)) for r in (a, b))
    return compare_results(first, second)


def build(
    spec: str | Path,
    out: str | Path = DEFAULT_OUT,
    *,
    wait: bool = True,
    max_cost_usd: float | None = None,
) -> "Built":
    """Build an edition or a config in the workspace `out`, or resume that build."""
    from belcb import pipeline

    return pipeline.build(_spec(spec), Workspace(Path(out)), wait=wait, max_cost_usd=max_cost_usd)


def read_results(folder: str | Path = DEFAULT_OUT) -> list[Result]:
    """The results in a workspace, or in a folder of result files."""
    from belcb.evaluation.check import add_missing_metrics

    stored = results.read_results(results.results_folder(Path(folder)))
    add_missing_metrics(stored)
    return stored


def write_report(
    folder: str | Path = DEFAULT_OUT, *, out: str | Path | None = None, submitted: bool = False
) -> Path:
    """Write the report on a workspace or a folder of results, and return its page."""
    from belcb.analysis.report import report_on

    return report_on(Path(folder), out=Path(out) if out else None, submitted=submitted).html


def _spec(spec: str | Path) -> str:
    """A `Path` is never an edition's name or a Hub id."""
    if not isinstance(spec, str | Path):
        kind = type(spec).__name__
        raise UserError(f"Expected a name or a path, not a {kind}. Save it, and name the file.")
    return str(spec.absolute()) if isinstance(spec, Path) else spec
