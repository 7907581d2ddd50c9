"""One evaluation: choose the scorer, run the lighteval task, and record the result."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from belcb import __version__
from belcb.dataset import Dataset, Row, option_labels
from belcb.errors import UserError
from belcb.evaluation.options import Options
from belcb.evaluation.prompt import ORDERS, prompt_version, render, rows_to_ask
from belcb.items import Label, digest
from belcb.providers.settings import is_api_model
from belcb.results import DatasetRef, Prediction, Result
from belcb.workspace import Workspace

if TYPE_CHECKING:
    from belcb.evaluation.scorer import Scorer
    from belcb.evaluation.workarounds import TaskRun

__all__ = ["Options", "evaluate", "run_task"]

TASK_MODULE = "belarusian_evals"
TASK = "belarusian_evals:cb_task"


def evaluate(
    model: str, dataset: Dataset, workspace: Workspace, options: Options | None = None
) -> Result:
    """Score a model on the test split, and save the result in `workspace.results`."""
    return run_task(model, dataset, workspace, options or Options())[0]


def run_task(
    model: str, dataset: Dataset, workspace: Workspace, options: Options, task: Any = None
) -> tuple[Result, "TaskRun"]:
    """The same for any task of a task file. It also returns lighteval's finished pipeline."""
    rows = rows_to_ask(dataset, options)
    workspace.results.mkdir(parents=True, exist_ok=True)  # Fail before the scoring, not after.
    scorer = load_scorer(model, options, workspace)

    from belcb.evaluation.workarounds import TaskRun, task_table

    run = TaskRun(task or task_table(TASK_MODULE)[TASK], rows, scorer, workspace.root)
    run.evaluate()
    if options.shots:  # The fingerprint covers the test split alone.
        scorer.run["examples"] = [example["id"] for example in rows[0]["examples"]]
    result = _result(scorer, dataset, run, _version_of(rows, run))
    if run.is_main_process():
        result.save(workspace.results)
    return result, run


def load_scorer(model: str, options: Options, workspace: Workspace) -> "Scorer":
    if is_api_model(model):
        from belcb.evaluation.api import ApiScorer

        return ApiScorer(model, options, workspace)
    if options.base_url or options.api_settings:
        raise UserError(f"--base-url and --set are for API models. Write it as openai:{model}.")
    from belcb.evaluation.families import local_scorer

    return local_scorer(model, options, workspace)


def _version_of(rows: list[dict[str, Any]], run: "TaskRun") -> str:
    """A task file with a prompt of its own must not pass for the benchmark's."""
    queries = [doc.query for doc in run.docs]
    if queries == [render(row) for row in rows]:
        return prompt_version()
    return f"custom-{digest(queries)[:8]}"


def _result(scorer: "Scorer", dataset: Dataset, run: "TaskRun", prompt: str) -> Result:
    from belcb.analysis.metrics import headline

    options = scorer.options
    rows = dataset.test[: options.limit]
    predictions = _predictions(rows, run, all_orders=options.all_orders)
    gold, articles = [Label(row["label"]) for row in rows], [row["article_id"] for row in rows]
    packages = {name: version(name) for name in ("lighteval", "transformers", "torch")}
    return Result(
        model=options.name or scorer.name,
        dataset=DatasetRef(
            name=dataset.name,
            fingerprint=dataset.fingerprint,
            rows=len(dataset.test),
            revision=dataset.revision,
        ),
        method=scorer.method,
        prompt_version=prompt,
        setup=options.setup,
        metrics=headline(gold, [prediction.label for prediction in predictions], articles),
        run={
            **scorer.run,
            "unanswered": sum(prediction.label is None for prediction in predictions),
            "date": datetime.now(UTC).isoformat(timespec="seconds"),
            "versions": {"belcb": __version__, **packages},
        },
        predictions=predictions,
    )


def _predictions(rows: list[Row], run: "TaskRun", *, all_orders: bool) -> list[Prediction]:
    from belcb.evaluation.task import predicted_label

    answered = {
        (doc.specific["index"], *option_labels(doc.specific["options"])): (
            predicted_label(doc, response),
            response.logprobs or None,
        )
        for doc, response in zip(run.docs, run.responses, strict=True)
    }
    predictions = []
    for row in rows:
        index = row["index"]
        label, logprobs = answered[(index, *option_labels(row["options"]))]
        orders = [answered[(index, *order)][0] for order in ORDERS] if all_orders else None
        predictions.append(
            Prediction(index=index, id=row["id"], label=label, logprobs=logprobs, orders=orders)
        )
    return predictions
