"""`belcb eval`: score one model."""

from typing import Annotated

import typer
from typer import Option

from belcb.cli.common import AsJson, DatasetSpec, Out, emit, note
from belcb.workspace import DEFAULT_OUT, Workspace

app = typer.Typer()

MODEL_HELP = (
    "A Hub id (org/name or org/name@revision), a folder, or openai:, anthropic:, gemini:, "
    "mistral: or exchange: plus a name."
)
TrustRemoteCode = Annotated[
    bool, Option("--trust-remote-code", help="Run the code in the model's repository.")
]


@app.command("eval")
def evaluate(
    model: Annotated[str, typer.Argument(help=MODEL_HELP, metavar="MODEL")],
    dataset: DatasetSpec = "starter",
    out: Out = DEFAULT_OUT,
    limit: Annotated[int | None, Option(help="Score the first N rows.", metavar="N")] = None,
    shots: Annotated[int, Option(help="Show N validation rows as examples.", metavar="N")] = 0,
    without_premise: Annotated[
        bool, Option("--without-premise", help="Hide the premise: the premise-blind baseline.")
    ] = False,
    all_orders: Annotated[
        bool, Option("--all-orders", help="Also ask in the five other option orders.")
    ] = False,
    name: Annotated[str | None, Option(help="The model's name in the result.")] = None,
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
    max_cost_usd: Annotated[
        float | None, Option(help="Stop before an API model costs more.", metavar="USD")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on a dataset."""
    from belcb.evaluation.runner import Options, run_task
    from belcb.evaluation.summary import summary
    from belcb.loading import load_dataset

    options = Options.checked(
        name=name,
        limit=limit,
        shots=shots,
        without_premise=without_premise,
        all_orders=all_orders,
        batch_size=batch_size,
        batch_tokens=batch_tokens,
        dtype=dtype,
        device_map=device_map,
        load_in_4bit=load_in_4bit,
        trust_remote_code=trust_remote_code,
        chat_template=chat_template,
        max_length=max_length,
        labels=labels,
        base_url=base_url,
        api_settings=api_settings or (),
        max_cost_usd=max_cost_usd,
    )
    rows, workspace = load_dataset(dataset), Workspace(out)
    result, run = run_task(model, rows, workspace, options)
    if run.is_main_process():
        text = summary(result, rows, workspace.results / result.file_name)
        emit(result.model_dump(mode="json"), text, as_json=as_json)
        note(f"Next: belcb report {out}")
