"""`belcb eval`: score models on datasets."""

import os
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from belcb.cli.common import AsJson, Datasets, MaxCost, MethodName, Out, PromptSpec, emit, note
from belcb.paths import DEFAULT_OUT, Workspace, expand_all

if TYPE_CHECKING:
    from belcb.evaluation.runner import RunOutcome
    from belcb.evaluation.task import Task
    from belcb.results import Result

app = typer.Typer()

MODEL_HELP = (
    "A Hub id (org/name or org/name@revision), a folder, predictions:FILE, or openai:, anthropic:, "
    "gemini:, mistral: or exchange: plus a name."
)
TrustRemoteCode = Annotated[
    bool, Option("--trust-remote-code", help="Run the code in the model's repository.")
]


@app.command("eval")
def evaluate(
    context: typer.Context,
    models: Annotated[list[str], typer.Argument(help=MODEL_HELP, metavar="MODEL...")],
    datasets: Datasets = None,
    out: Out = DEFAULT_OUT,
    limit: Annotated[int | None, Option(help="Score the first N rows.", metavar="N")] = None,
    shots: Annotated[int, Option(help="Show N validation rows as examples.", metavar="N")] = 0,
    prompt: PromptSpec = "oz",
    method: MethodName = "letters",
    without_premise: Annotated[
        bool, Option("--without-premise", help="Hide the premise: the premise-blind baseline.")
    ] = False,
    all_orders: Annotated[
        bool, Option("--all-orders", help="Also ask in the five other option orders.")
    ] = False,
    name: Annotated[str | None, Option(help="The model's name in the result.")] = None,
    tokenizer: Annotated[
        str | None,
        Option(
            help="The model whose tokenizer to use, for a checkpoint without one.", metavar="MODEL"
        ),
    ] = None,
    batch_size: Annotated[
        int | None, Option(help="At most N items in one pass.", metavar="N")
    ] = None,
    batch_tokens: Annotated[
        int | None, Option(help="At most N tokens in one pass.", metavar="N")
    ] = None,
    dtype: Annotated[
        str, Option(help="float32, bfloat16, float16, or auto: float32 where it fits.")
    ] = "auto",
    device_map: Annotated[
        str | None, Option(help="Spread the model over GPUs: auto, balanced or sequential.")
    ] = None,
    load_in_4bit: Annotated[
        bool, Option("--load-in-4bit", help="Quantise the weights. Needs bitsandbytes.")
    ] = False,
    trust_remote_code: TrustRemoteCode = False,
    chat_template: Annotated[
        bool | None, Option(help="By default it is used where the model has one.")
    ] = None,
    max_length: Annotated[
        int | None, Option(help="The context length, if the config's is wrong.", metavar="N")
    ] = None,
    labels: Annotated[
        str | None,
        Option(help="A head's unnamed classes in order, e.g. entailment,neutral,contradiction."),
    ] = None,
    base_url: Annotated[
        str | None, Option(help="An API model's address, such as a vLLM server.", metavar="URL")
    ] = None,
    api_settings: Annotated[
        list[str] | None,
        Option("--set", help="An API model's setting, e.g. concurrency=4.", metavar="KEY=VALUE"),
    ] = None,
    max_cost_usd: MaxCost = None,
    rerun: Annotated[bool, Option("--rerun", help="Also repeat the runs that are done.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score models on datasets. Runs that --out already holds are skipped."""
    from belcb.errors import Pending, UserError
    from belcb.evaluation.runner import run_all

    tasks, models = tasks_of(context, datasets), list(dict.fromkeys(models))
    if name and len(models) > 1:
        raise UserError("--name fits one model. Leave it out, or score one model at a time.")
    outcomes = run_all(models, tasks, Workspace(out))
    if len(models) == len(tasks) == 1:
        [outcome] = outcomes
        report_results([outcome.unwrap()], out, as_json=as_json)
        if outcome.state == "done":
            note("This run was done earlier. --rerun repeats it.")
        return
    results, waiting, errors = [], [], []
    for outcome in outcomes:
        announce(outcome.model, outcome)
        if outcome.result:
            results.append(outcome.result)
        elif isinstance(outcome.error, Pending):
            waiting.append(outcome.error)
        else:
            errors.append(f"{outcome.model} on {outcome.dataset}: {outcome.reason}")
    if waiting and not errors:
        files = tuple(dict.fromkeys(file for pending in waiting for file in pending.files))
        raise Pending(str(waiting[-1]), requests=sum(p.requests for p in waiting), files=files)
    report_results(results, out, as_json=as_json, as_list=True)
    if errors:
        raise UserError(f"Not everything was scored. {' '.join(errors)}")


def tasks_of(context: typer.Context, datasets: list[str] | None) -> "list[Task]":
    """A task for each dataset, under the command's options."""
    from belcb.evaluation.options import Options
    from belcb.evaluation.task import Task

    given = {key: value for key, value in context.params.items() if key in Options.model_fields}
    options = Options.checked(**given)
    specs = expand_all(datasets or [os.environ.get("BELCB_DATASET") or "starter"])
    return [Task(spec, options) for spec in specs]


def announce(name: str, outcome: "RunOutcome") -> None:
    if outcome.state == "failed":
        traceback.print_exception(outcome.error)
    note(f"{name} on {outcome.dataset}: {outcome.state}. {outcome.reason}".strip())


def report_results(
    results: "list[Result]", out: Path, *, as_json: bool, as_list: bool = False
) -> None:
    from belcb.analysis.summary_text import summary

    values = [result.model_dump(mode="json") for result in results]
    emit(
        values if as_list or values[1:] else values[0],
        "\n\n".join(map(summary, results)),
        as_json=as_json,
    )
    if results:
        note(f"Next: belcb report {out}")
