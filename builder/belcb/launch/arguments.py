"""Reading lighteval's model arguments and task strings."""

from pathlib import Path
from typing import Any

from belcb.errors import UserError

EXAMPLE = '--model_args "pretrained=MODEL" --tasks "community|belarusian_evals:cb_task"'
_RENAMED = {"pretrained": "model_name", "override_chat_template": "chat_template"}


def split_positionals(
    words: list[str], model_args: str | None, tasks: str | None
) -> tuple[str, str]:
    """Model arguments and tasks, whether they came as flags or after `accelerate`."""
    if words[:1] in (["vllm"], ["sglang"], ["endpoint"]):
        raise UserError(
            f"The {words[0]} back end is reached through its server: "
            'use "model_name=openai:NAME,base_url=URL".'
        )
    rest = words[1:] if words[:1] == ["accelerate"] else list(words)
    model_args = model_args or (rest.pop(0) if rest else None)
    tasks = tasks or (rest.pop(0) if rest else None)
    if rest or not model_args or not tasks:
        raise UserError(f"Give one model and one task string, as in {EXAMPLE}.")
    return model_args, tasks


def read_model_args(text: str) -> tuple[str, dict[str, Any]]:
    """The model and its options, from `key=value,...` or from lighteval's YAML file."""
    given = _read_yaml(Path(text)) if text.endswith((".yaml", ".yml")) else _read_pairs(text)
    settings = {_RENAMED.get(key, key): value for key, value in given.items()}
    if not (model := settings.pop("model_name", None)):
        raise UserError(f"The model arguments name no model. Write them as in {EXAMPLE}.")
    if (revision := settings.pop("revision", "main")) != "main":
        model = f"{model}@{revision}"
    if str(settings.pop("model_parallel", False)).lower() == "true":
        settings.setdefault("device_map", "auto")
    if settings.get("dtype") == "4bit":
        settings.update(dtype="auto", load_in_4bit=True)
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
        if len(parts) > 1 and not parts[1].isdecimal():
            parts = parts[1:]
        name, *numbers = parts
        if len(numbers) > 2 or not all(number.isdecimal() for number in numbers):
            raise UserError(f"Cannot read the task '{task}'. Write it as NAME or \"NAME|SHOTS\".")
        tasks.append((name, int(numbers[0]) if numbers else 0))
    return list(dict.fromkeys(tasks))


def _read_pairs(text: str) -> dict[str, Any]:
    pairs = (pair.partition("=") for pair in text.split(",") if pair.strip())
    return {key.strip(): value.strip() if equals else True for key, equals, value in pairs}


def _read_yaml(path: Path) -> dict[str, Any]:
    import yaml

    try:
        return dict(yaml.safe_load(path.read_bytes())["model_parameters"])
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path} needs a YAML table `model_parameters` with `model_name`."
        ) from error
