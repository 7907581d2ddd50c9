"""Belarusian CB for lighteval: does a text entail a hypothesis, contradict it, or neither?

`cb_task` scores `core`, whose accuracy is the Belarusian CB score.
The model reads prompts/oz.toml, and its answer is the likeliest of the letters A, B and C.
The metrics are accuracy and macro precision, recall and F1 over the three labels, each with a
standard error clustered by article.

    accelerate launch lighteval --model_args "pretrained=MODEL" \\
        --tasks "community|belarusian_evals:cb_task"
"""

from typing import Any

from belcb.data.items import LETTERS
from belcb.data.names import default_dataset
from belcb.evaluation.adapter.task import LABEL_METRICS, details
from belcb.evaluation.adapter.workarounds import Doc, TaskConfig


def prompt(row: dict[str, Any], task_name: str = "") -> Doc:
    """`row` has the dataset's columns, and under `prompt` all that the model is to read."""
    return Doc(
        task_name=task_name,
        query=row["prompt"],
        choices=list(LETTERS),
        gold_index=row["answer_index"],
        specific=details(row),
    )


def task(name: str, dataset: str) -> TaskConfig:
    """`dataset` is whatever `belcb eval --dataset` takes, such as words:en, a table or all."""
    return TaskConfig(
        name=f"belarusian_evals:{name}",
        prompt_function=prompt,
        hf_repo=dataset,
        hf_subset="default",
        hf_avail_splits=["test", "validation"],
        evaluation_splits=["test"],
        few_shots_split="validation",
        metrics=[LABEL_METRICS],
        version=1,
    )


TASKS_TABLE = [
    task("cb_task", default_dataset()),
    task("cb_core", "core"),
    task("cb_natural", "natural"),
    task("cb_open", "open"),
    task("cb_commitment", "commitment"),
    task("cb_frames", "frames"),
    task("cb_words", "words"),
    task("cb_all", "all"),
]
