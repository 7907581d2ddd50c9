"""Made-up results, for tests of the statistics and the report. No model gave these answers."""

import math
import random

from belcb.analysis.metrics import headline
from belcb.dataset import Dataset, Provenance, option_labels
from belcb.items import LABELS, Group, Item, Label, Origin
from belcb.publishing.rows import to_rows
from belcb.results import DatasetRef, Prediction, Result
from support.data import synthetic_hypothesis, synthetic_passage


def result_of(dataset, model, labels, *, confidence=None, **fields):
    """`labels` answers the first rows. `confidence` gives the probability of each answer."""
    rows = dataset.test[: len(labels)]
    predictions = [
        Prediction(index=row["index"], id=row["id"], label=label)
        for row, label in zip(rows, labels, strict=True)
    ]
    for row, prediction, sure in zip(rows, predictions, confidence or [], strict=False):
        prediction.logprobs = [
            math.log(sure if option == prediction.label else (1 - sure) / 2)
            for option in option_labels(row["options"])
        ]
    ref = DatasetRef(name=dataset.name, fingerprint=dataset.fingerprint, rows=len(dataset.test))
    gold, articles = [row["label"] for row in rows], [row["article_id"] for row in rows]
    fields = {"method": "letters", "prompt_version": "v1", **fields}
    metrics = headline(gold, labels, articles)
    return Result(model=model, dataset=ref, metrics=metrics, predictions=predictions, **fields)


def truth(dataset):
    return [Label(row["label"]) for row in dataset.test]


def answers_of(dataset, skill, seed=0, silent=0.0):
    """Knows the label with probability `skill`, and otherwise guesses."""
    rng = random.Random(seed)
    return [
        None if rng.random() < silent else label if rng.random() < skill else rng.choice(LABELS)
        for label in truth(dataset)
    ]


def commitment_dataset(groups=8):
    """Each group is one hypothesis under three premises."""
    made = []
    for number in range(groups):
        hypothesis = synthetic_hypothesis(random.Random(number))
        items = tuple(
            Item(
                synthetic_passage(3 * number + at),
                hypothesis,
                label,
                {
                    "predicate": ("ведаць", "думаць")[number % 2],
                    "predicate_class": ("factive", "neg-raising")[number % 2],
                    "operator": ("negation", "question", "modal", "conditional")[(number + at) % 4],
                },
            )
            for at, label in enumerate(LABELS)
        )
        made.append(Group(items, Origin("written", f"written:{number}"), "exchange:synthetic"))
    provenance = Provenance(name="synthetic-commitment", recipe="commitment")
    return Dataset({"test": to_rows(made)}, provenance)
