"""A result in a few lines, for the terminal."""

from collections import Counter
from pathlib import Path

from belcb.dataset import Dataset
from belcb.evaluation.prompt import ORDERS
from belcb.items import LETTERS
from belcb.results import Result

NAMES = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1"}


def summary(result: Result, dataset: Dataset, path: Path) -> str:
    count = len(result.predictions)
    items = f"{count} of {result.dataset.rows}" if result.partial else str(count)
    notes = [f"{items} items", result.method, *result.conditions]
    notes += [f"{result.setup.shots}-shot"] if result.setup.shots else []
    notes += ["without the premise"] if result.setup.without_premise else []
    lines = [f"{result.model} on {result.dataset.name} ({', '.join(notes)})"]
    for key, name in NAMES.items():
        error = result.metrics.get(f"{key}_stderr")
        spread = "" if error is None else f" ± {error:.3f}"
        lines.append(f"  {name:<10}{result.metrics[key]:.3f}{spread}")
    lines.append("Chance is 0.333. The last three are macro averages; ± is one standard error.")
    if unanswered := result.run.get("unanswered"):
        lines.append(f"{unanswered} items got no answer and count as wrong.")
    if trained_on := result.run.get("trained_on"):
        lines.append(f"Fine-tuned on {trained_on}.")
    if result.setup.all_orders:
        lines.append(_orders(result, dataset))
    return "\n".join([*lines, f"Wrote {path}"])


def _orders(result: Result, dataset: Dataset) -> str:
    gold = {row["index"]: row["label"] for row in dataset.test}
    answers = [
        (gold[prediction.index], order, label)
        for prediction in result.predictions
        for order, label in zip(ORDERS, prediction.orders or (), strict=True)
    ]
    right = sum(label == truth for truth, _, label in answers) / len(answers)
    steady = sum(len(set(p.orders or ())) == 1 for p in result.predictions)
    letters = Counter(order.index(label) for _, order, label in answers if label)
    shares = ", ".join(f"{name} {letters[n] / len(answers):.0%}" for n, name in enumerate(LETTERS))
    return (
        f"Under all six orders: accuracy {right:.3f}; letters {shares}; "
        f"{steady} of {len(result.predictions)} items keep their label."
    )
