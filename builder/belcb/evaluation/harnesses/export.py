"""Scoring without this package: rows with their whole prompt, and other harnesses' task files."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from belcb.base.errors import UserError
from belcb.base.files import json_lines, write_text
from belcb.base.hashing import digest
from belcb.base.paths import HUB_FOLDER, is_hub_folder
from belcb.base.templates import text_templates
from belcb.data.dataset import CANARY, Dataset
from belcb.data.folder import read_folder
from belcb.data.items import LETTERS
from belcb.data.names import CORE, CORE_PARTS
from belcb.evaluation.options import DEFAULT_METHOD, DEFAULT_PROMPT, Options
from belcb.evaluation.prompt import load_prompt, render
from belcb.evaluation.task import Task

LIGHTEVAL_FILE = "belarusian_cb.py"
LIGHTEVAL_SUITE = "belarusian_cb"
TEMPLATES = text_templates(Path(__file__).parent)
_LANGUAGES = {"be": "belarusian", "en": "english", "ru": "russian"}


def export(datasets: Sequence[Dataset], folder: Path, options: Options) -> list[dict[str, Any]]:
    """Write each dataset's rows and task files, and return a JSON summary of each export.

    The files are named after the task, so that one folder can hold several.
    """
    prompt_name = load_prompt(options.prompt, options.method).name
    suffixes = []
    if prompt_name != DEFAULT_PROMPT:
        suffixes += ["prompt", prompt_name]
    if options.method != DEFAULT_METHOD:
        suffixes.append(options.method)
    tasks: dict[str, Dataset] = {}
    for dataset in datasets:
        task = re.sub(r"\W+", "_", "_".join(["cb", dataset.config_name, *suffixes])).lower()
        if tasks.setdefault(task, dataset) is not dataset:
            raise UserError(f"Two of the datasets would be {task}. Export each to its own folder.")
    return [_export(task, dataset, folder, options) for task, dataset in tasks.items()]


def _export(task: str, dataset: Dataset, folder: Path, options: Options) -> dict[str, Any]:
    asked = Task(dataset, options)
    prompt = asked.prompt
    records = [
        {
            **row,
            "prompt": question.prompt,
            "choices": question.choices,
            "choice_labels": [dataset.collapse(label) for label in question.labels],
            "canary": CANARY,
        }
        for row, question in zip(asked.rows, asked.questions, strict=True)
    ]
    version = f"{dataset.fingerprint}-{prompt.version}"
    pattern = repr(answer_pattern(sorted(asked.questions[0].choices)))
    texts = {f"{task}.jsonl": json_lines(records)}
    for name, template in (
        (f"{task}.yaml", "lm_eval.yaml"),
        ("lm_eval_hooks.py", "lm_eval_hooks.py"),
        (f"{task}.py", "inspect.py"),
    ):
        texts[name] = TEMPLATES.get_template(f"{template}.j2").render(
            task=task, version=version, letters=options.method == DEFAULT_METHOD, pattern=pattern
        )
    for name, text in texts.items():
        write_text(folder / name, text)
    return {
        "task": task,
        "dataset": dataset.name,
        "rows": len(records),
        "fingerprint": dataset.fingerprint,
        "prompt_version": prompt.version,
        "files": [str(folder / name) for name in texts],
    }


def hub_location(dataset: Dataset) -> tuple[str, str | None] | None:
    """Return the repository or folder known to hold exactly these rows, and its commit."""
    if dataset.address:
        return dataset.address.partition(":")[0], dataset.revision
    if dataset.path is None:  # It is one that we ship.
        edition = dataset.provenance.name.partition(":")[0]
        return (HUB_FOLDER, None) if edition in (CORE, *CORE_PARTS) else None
    folder = dataset.path.removesuffix(f":{dataset.config_name}")
    return (folder, None) if is_hub_folder(Path(folder)) else None


def export_for_lighteval(
    datasets: Sequence[Dataset], folder: Path, repo: str, revision: str | None = None
) -> list[str]:
    """Write a task file that reads the pushed datasets from `repo`, and return its task names."""
    if Path(repo).is_dir():
        for dataset in datasets:
            if read_folder(Path(repo), dataset.config_name).fingerprint != dataset.fingerprint:
                raise UserError(
                    f"{repo} holds other items than {dataset.name}. Name another --repo."
                )
    prompt_version = load_prompt().version
    versions = {
        dataset.config_name: int(digest(dataset.fingerprint, prompt_version)[:6], 16)
        for dataset in datasets
    }
    languages = {dataset.provenance.language.partition("-")[0] for dataset in datasets}
    text = TEMPLATES.get_template("lighteval.py.j2").render(
        repo=json.dumps(repo, ensure_ascii=False),
        repo_in_text=re.sub(r"[^\w./-]+", "-", repo),
        revision=repr(revision),
        versions=versions,
        languages=sorted(_LANGUAGES[code] for code in languages if code in _LANGUAGES),
    )
    write_text(folder / LIGHTEVAL_FILE, text)
    return [f"{LIGHTEVAL_SUITE}:{config}" for config in versions]


def with_prompts(dataset: Dataset) -> Dataset:
    """Return the dataset with a `prompt` column: all that a model is shown by default."""
    splits: dict[str, Any] = {
        name: [{**row, "prompt": render(row)} for row in rows]
        for name, rows in dataset.splits.items()
    }
    return replace(dataset, splits=splits)


def eval_yaml(configs: Iterable[str]) -> str:
    """Return the Hub's benchmark file. The Hub allows only inspect-ai's generating solvers."""
    template = TEMPLATES.get_template("eval.yaml.j2")
    return template.render(configs=configs, pattern=answer_pattern(LETTERS))


def answer_pattern(choices: Sequence[str]) -> str:
    """Return a pattern for a reply whose first line is one choice. Nothing looser matches."""
    spelled = "|".join(re.escape(c) if c in LETTERS else f"(?i:{re.escape(c)})" for c in choices)
    return rf"(?m)\A\W*(?:(?i:адказ|answer)\W+)?({spelled})(?:[.)] \w+)?[^\w\n?]*$"
