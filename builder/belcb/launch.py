"""`accelerate launch -m belcb.launch`: lighteval's arguments, in old and current spelling."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from belcb import cli
from belcb.base.errors import UserError
from belcb.base.files import MAX_SETTINGS_BYTES, parse, read_text
from belcb.base.paths import DEFAULT_OUT, Workspace
from belcb.cli.common import command
from belcb.cli.evaluate import report_results
from belcb.evaluation.options import Options

EXAMPLE = '--model_args "pretrained=MODEL" --tasks "community|belarusian_evals:cb_task"'
_RENAMED = {"pretrained": "model_name", "override_chat_template": "chat_template"}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _flag(name: str, text: str) -> typer.models.OptionInfo:
    """An option that may also be spelt with underscores, as old lighteval wrote its flags."""
    spellings = dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"])
    return Option(*spellings, help=text)


@command(app)
def launch(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[accelerate] [MODEL_ARGS TASKS]")
    ] = None,
    model_args: Annotated[
        list[str] | None, _flag("model-args", "pretrained=MODEL,key=value")
    ] = None,
    tasks: Annotated[list[str] | None, _flag("tasks", "Such as belarusian_evals:cb_task")] = None,
    custom_tasks: Annotated[str, _flag("custom-tasks", "The task file.")] = "belarusian_evals",
    output_dir: Annotated[Path, _flag("output-dir", "The workspace folder.")] = DEFAULT_OUT,
    use_chat_template: Annotated[bool, _flag("use-chat-template", "Insist on it.")] = False,
    override_batch_size: Annotated[int, _flag("override-batch-size", "Items in one pass.")] = 0,
    max_samples: Annotated[int | None, _flag("max-samples", "Score the first rows.")] = None,
    save_details: Annotated[bool, _flag("save-details", "Write lighteval's details.")] = False,
) -> None:
    """Score a model on Belarusian CB through lighteval.

    Beside the model, the model arguments take revision, tokenizer, dtype, batch_size, batch_tokens,
    device_map, load_in_4bit, trust_remote_code, override_chat_template, max_length, labels,
    prompt, method, without_premise, name, base_url, key_variable and max_cost_usd.
    """
    from belcb.evaluation.adapter.launching import run_tasks

    model_text, tasks_text = split_positionals(words or [], model_args or [], tasks or [])
    model, settings = read_model_args(model_text)
    if use_chat_template:
        settings["chat_template"] = True
    if override_batch_size > 0:  # lighteval wrote "choose for me" as -1.
        settings["batch_size"] = override_batch_size
    options = Options.checked(**settings, limit=max_samples)
    workspace = Workspace(output_dir)
    done = run_tasks(model, options, read_tasks(tasks_text), custom_tasks, workspace, save_details)
    if done:
        report_results(done, output_dir)


def split_positionals(words: list[str], models: list[str], tasks: list[str]) -> tuple[str, str]:
    """Model arguments and tasks, whether they came as flags or after `accelerate`."""
    backend = words[0] if words else ""
    if backend in ("vllm", "sglang", "endpoint"):
        raise UserError(
            f"The {backend} back end is reached through its server: "
            'use "model_name=openai:NAME,base_url=URL".'
        )
    rest = words[1:] if backend == "accelerate" else list(words)
    if rest and not models:
        models = [rest.pop(0)]
    if rest and not tasks:
        tasks = [rest.pop(0)]
    if rest or len(models) != 1 or not tasks:
        raise UserError(f"Give one model and one task string, as in {EXAMPLE}.")
    return models[0], ",".join(tasks)


def read_model_args(text: str) -> tuple[str, dict[str, Any]]:
    """The model and its options, from `key=value,...` or from lighteval's YAML file."""
    arguments = _read_yaml(Path(text)) if text.endswith((".yaml", ".yml")) else _read_pairs(text)
    settings = {_RENAMED.get(key, key): value for key, value in arguments.items()}
    model = settings.pop("model_name", None)
    if not model:
        raise UserError(f"The model arguments name no model. Write them as in {EXAMPLE}.")
    revision = settings.pop("revision", "main")
    if revision != "main":
        model = f"{model}@{revision}"
    if str(settings.pop("model_parallel", False)).lower() == "true":
        settings.setdefault("device_map", "auto")
    if settings.get("dtype") == "4bit":
        settings.update(dtype="auto", load_in_4bit=True)
    if variable := settings.pop("key_variable", None):
        settings["api_settings"] = [f"key_variable={variable}"]
    if misplaced := {"limit", "shots", "all_orders"} & set(settings):
        raise UserError(
            f"{min(misplaced)} is not a model argument. Use --max-samples, a task string such as "
            '"belarusian_evals:cb_open|3", or `belcb eval --all-orders`.'
        )
    return str(model), settings


def read_tasks(text: str) -> list[tuple[str, int]]:
    """Each task's name and number of shots, from `[suite|]name[|shots[|truncate]]`."""
    tasks = []
    for task in text.split(","):
        parts = [part.strip() for part in task.split("|")]
        has_suite = len(parts) > 1 and not parts[1].isdecimal()
        name, *numbers = parts[1:] if has_suite else parts
        if len(numbers) > 2 or not all(number.isdecimal() for number in numbers):
            raise UserError(f"Cannot read the task '{task}'. Write it as NAME or \"NAME|SHOTS\".")
        tasks.append((name, int(numbers[0]) if numbers else 0))
    return tasks


def _read_pairs(text: str) -> dict[str, Any]:
    """Read `key=value,...`. A key without a value is True."""
    pairs = (pair.partition("=") for pair in text.split(",") if pair.strip())
    return {key.strip(): value.strip() if equals else True for key, equals, value in pairs}


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        return dict(parse(read_text(path, MAX_SETTINGS_BYTES), path, "YAML")["model_parameters"])
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} needs a YAML table `model_parameters` with `model_name`."
        ) from error


def main() -> None:
    cli.main(app, "accelerate launch -m belcb.launch")


if __name__ == "__main__":
    main()
