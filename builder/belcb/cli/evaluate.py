"""From a model to a result: `belcb run`, `eval` and `finetune`."""

import shlex
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

import belcb
from belcb.base.errors import Pending, UserError
from belcb.base.paths import DEFAULT_OUT, Workspace
from belcb.cli.common import Out, command, emit, note
from belcb.cli.plan import DryRun, emit_plan, plan_text
from belcb.data.names import CORE, default_dataset, expand_all
from belcb.evaluation.options import Options, Training, label_order

if TYPE_CHECKING:
    from belcb.evaluation.outcome import RunOutcome
    from belcb.evaluation.results.record import Result
    from belcb.evaluation.task import Task

app = typer.Typer()

FIRST_MODEL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
MODEL_HELP = (
    "A Hub id (org/name or org/name@revision), a folder, predictions:FILE, or openai:, anthropic:, "
    "gemini:, mistral: or exchange: plus a name."
)
Datasets = Annotated[
    list[str] | None,
    typer.Option(
        "--dataset",
        help="An edition, a twin such as words:en, a table, a folder, a Hub id, or `all` for the "
        "four editions. Repeatable. Default: BELCB_DATASET, or core.",
        metavar="D",
    ),
]


@command(app)
def run(
    out: Out = DEFAULT_OUT,
    model: Annotated[
        list[str] | None,
        typer.Option(help="Score this model in place of the small one. May be repeated."),
    ] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Score the first N rows.")] = None,
) -> None:
    """Score a small model on core, and show it beside the submitted results.

    It needs no keys, and downloads only the model.
    """
    from belcb.report.formats.terminal import your_tables
    from belcb.report.write import report_on

    dataset = belcb.load_dataset(CORE)
    results = []
    for name in model or [FIRST_MODEL]:
        note(f"Scoring {name} on {CORE}")
        results.append(belcb.evaluate(name, dataset, out=out, limit=limit))
    note("Writing the report")
    report = report_on(out, submitted=True)
    for left_out in report.left_out:
        note(str(left_out))
    summary = {
        "dataset": CORE,
        "results": [result.model_dump(mode="json", exclude={"predictions"}) for result in results],
        "report": report.html,
    }
    lines = [
        *(table + "\n" for table in your_tables(report.boards, results)),
        f"Open {report.html} in a browser for the errors and the other editions.",
        f"To add a model: belcb eval MODEL --out {shlex.quote(str(out))}",
        f"Then: belcb report {shlex.quote(str(out))} --submitted",
    ]
    emit(summary, "\n".join(lines))


@command(app, "eval")
def evaluate(
    models: Annotated[list[str], typer.Argument(help=MODEL_HELP, metavar="MODEL...")],
    options: Options,
    datasets: Datasets = None,
    out: Out = DEFAULT_OUT,
    dry_run: DryRun = False,
) -> None:
    """Score models on datasets. Runs that --out already holds are skipped."""
    from belcb.evaluation.outcome import raise_if_only_waiting
    from belcb.evaluation.processes import Processes
    from belcb.evaluation.runner import run_all

    models = list(dict.fromkeys(models))
    tasks = tasks_of(datasets, options, len(models))
    workspace = Workspace(out)
    if dry_run:
        emit_plan(models, tasks, workspace)
        return
    if len(models) == len(tasks) == 1:
        [outcome] = run_all(models, tasks, workspace)
        report_results([outcome.unwrap()], out)
        if outcome.state == "done":
            note("This run was done earlier. --rerun repeats it.")
        return
    by_model = run_models(models, tasks, workspace)
    if not Processes().is_main:  # Failing here would end the main process, which may be busy.
        return
    outcomes = [outcome for model in models for outcome in by_model[model]]
    raise_if_only_waiting(outcomes)
    report_results([outcome.result for outcome in outcomes if outcome.result], out, as_list=True)
    errors = [
        f"{outcome.model} on {outcome.dataset}: {outcome.reason}"
        for outcome in outcomes
        if outcome.error and not isinstance(outcome.error, Pending)
    ]
    if errors:
        raise UserError(f"Not everything was scored. {' '.join(errors)}")


def tasks_of(datasets: list[str] | None, options: Options, model_count: int) -> "list[Task]":
    from belcb.evaluation.task import Task

    if options.name and model_count > 1:
        raise UserError("--name fits one model. Leave it out, or score one model at a time.")
    specs = expand_all(datasets or [default_dataset()])
    return [Task(spec, options) for spec in specs]


def run_models(
    models: list[str], tasks: "list[Task]", workspace: Workspace
) -> "dict[str, list[RunOutcome]]":
    """Run each model on each task. Several are planned first, so that problems show early."""
    from belcb.evaluation.plan import make_plan
    from belcb.evaluation.processes import Processes
    from belcb.evaluation.runner import run_all
    from belcb.evaluation.schedule import run_plan

    if len(models) == 1:
        return {models[0]: list(map(_announced, run_all(models, tasks, workspace)))}
    processes = Processes()
    plan = processes.on_main(lambda: make_plan(models, tasks, workspace))
    if processes.is_main:
        note(plan_text(plan) + "\n")
    return run_plan(plan, tasks, workspace, _announced)


def _announced(outcome: "RunOutcome") -> "RunOutcome":
    if outcome.state == "failed":
        traceback.print_exception(outcome.error)
    note(f"{outcome.model} on {outcome.dataset}: {outcome.state}. {outcome.reason}".strip())
    return outcome


def report_results(results: "list[Result]", out: Path, *, as_list: bool = False) -> None:
    from belcb.data.load import combined_datasets
    from belcb.evaluation.results.parts import join_complete_runs
    from belcb.report.formats.terminal import summary

    values = [result.model_dump(mode="json") for result in results]
    asked = {result.spec.key for result in results}
    wholes = combined_datasets([result.items for result in results])
    on_wholes = [result for whole in wholes for result in join_complete_runs(results, whole)]
    implied = [result for result in on_wholes if result.spec.key not in asked]
    text = "\n\n".join(map(summary, [*results, *implied]))
    emit(values if as_list or len(values) > 1 else values[0], text)
    if results:
        note(f"Next: belcb report {out}")


@command(app)
def finetune(
    model: Annotated[str, typer.Argument(help="A Hub id or a folder.", metavar="MODEL")],
    training: Training,
    train: Annotated[
        list[str] | None,
        Option(
            help="A file, a Hub id, or an edition or dataset folder for its validation split. "
            "May be repeated. Default: facebook/xnli:ru.",
            metavar="D",
        ),
    ] = None,
    out: Annotated[
        Path | None, Option(help="The new model's folder. Default: out/NAME-nli.", metavar="DIR")
    ] = None,
) -> None:
    """Train an inference head on a raw encoder or seq2seq model."""
    from belcb.evaluation.finetuning.finetune import finetune
    from belcb.evaluation.finetuning.training_sets import DEFAULT_TRAIN, read_training_set

    order = label_order(training.labels) if training.labels else None
    sets = [read_training_set(spec, order) for spec in train or [DEFAULT_TRAIN]]
    folder = out or DEFAULT_OUT / f"{Path(model.partition('@')[0]).name}-nli"
    record, metrics = finetune(model, sets, folder, training)
    loss, seconds = metrics["loss"], metrics["seconds"]
    emit(
        {"model": str(folder), "training": record.model_dump(), "loss": loss, "seconds": seconds},
        f"Trained on {record.data}: {record.steps} steps in {seconds:.0f} s, mean loss "
        f"{loss:.3f} (guessing gives 1.099).\nWrote {folder}. Next: belcb eval {folder}",
    )
