"""`accelerate launch -m belcb.launch`: lighteval's arguments, in old and current spelling."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from belcb import cli
from belcb.cli.common import AsJson, emit, note
from belcb.launch.arguments import read_model_args, read_tasks, split_positionals
from belcb.workspace import DEFAULT_OUT, Workspace

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _flag(name: str, text: str) -> typer.models.OptionInfo:
    """Old lighteval wrote its flags with underscores."""
    return Option(*dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"]), help=text)


@app.command()
def launch(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[accelerate] [MODEL_ARGS TASKS]")
    ] = None,
    model_args: Annotated[str | None, _flag("model-args", "pretrained=MODEL,key=value")] = None,
    tasks: Annotated[str | None, _flag("tasks", "Such as belarusian_evals:cb_task")] = None,
    custom_tasks: Annotated[str, _flag("custom-tasks", "The task file.")] = "belarusian_evals",
    output_dir: Annotated[Path, _flag("output-dir", "The workspace folder.")] = DEFAULT_OUT,
    use_chat_template: Annotated[bool, _flag("use-chat-template", "Insist on it.")] = False,
    override_batch_size: Annotated[int, _flag("override-batch-size", "Items in one pass.")] = 0,
    max_samples: Annotated[int | None, _flag("max-samples", "Score the first rows.")] = None,
    save_details: Annotated[bool, _flag("save-details", "Write lighteval's details.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score a model on Belarusian CB through lighteval.

    Beside the model, the model arguments take revision, dtype, batch_size, batch_tokens,
    device_map, load_in_4bit, trust_remote_code, override_chat_template, max_length, labels,
    without_premise, name, base_url and max_cost_usd.
    """
    from belcb.evaluation.options import Options
    from belcb.evaluation.summary import summary
    from belcb.launch.running import run_tasks

    model_args, tasks = split_positionals(words or [], model_args, tasks)
    model, settings = read_model_args(model_args)
    if use_chat_template:
        settings["chat_template"] = True
    if override_batch_size > 0:  # lighteval wrote "choose for me" as -1.
        settings["batch_size"] = override_batch_size
    options, workspace = Options.checked(**settings, limit=max_samples), Workspace(output_dir)
    done = run_tasks(model, options, read_tasks(tasks), custom_tasks, workspace, save_details)
    if done:
        texts = [summary(r, dataset, workspace.results / r.file_name) for r, dataset in done]
        values = [result.model_dump(mode="json") for result, _ in done]
        emit(values[0] if len(values) == 1 else values, "\n\n".join(texts), as_json=as_json)
        note(f"Next: belcb report {output_dir}")


def main() -> None:
    cli.main(app, "accelerate launch -m belcb.launch")
