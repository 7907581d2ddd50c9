"""Made-up results, for tests of the statistics and the report. No model gave these answers."""

import math
import random

from belcb.base.paths import Workspace
from belcb.base.statistics import classification_metrics
from belcb.base.templates import fill, load_template
from belcb.data.dataset import Dataset, option_labels
from belcb.data.items import LABELS, Group, Item, Origin
from belcb.data.provenance import Provenance
from belcb.data.rows import to_rows
from belcb.evaluation.results.record import Prediction, Result
from belcb.publishing.folder import write_dataset
from belcb.report.gather import gather
from support.data import synthetic_dataset, synthetic_hypothesis, synthetic_passage

HOSTILE = (
    "=</script><script>window.hacked=1</script><img src=x onerror='window.hacked=1'><!-- \"> "
    "{{label}} {{ 7*7 }} | [link](x) ![image](x) **bold**\n\n# heading \u2028 " + "ў" * 90
)


def result_of(dataset, model, labels, *, confidence=None, **fields):
    """`labels` answers the first rows. `confidence` gives the probability of each answer."""
    rows = dataset.test[: len(labels)]
    predictions = [
        Prediction(index=row["index"], id=row["id"], label=label)
        for row, label in zip(rows, labels, strict=True)
    ]
    for row, prediction, sure in zip(rows, predictions, confidence or [], strict=False):
        options = [dataset.collapse(option) for option in option_labels(row["options"])]
        chosen = options.index(prediction.label)
        prediction.logprobs = [
            math.log(sure if at == chosen else (1 - sure) / 2) for at in range(3)
        ]
    ref = dataset.ref.model_copy(update={"revision": None, "path": None})
    gold, articles = [row["label"] for row in rows], [row["article_id"] for row in rows]
    fields = {"method": "letters", "prompt_version": "v1", **fields}
    metrics = classification_metrics(gold, labels, articles, dataset.labels)
    return Result(model=model, dataset=ref, metrics=metrics, predictions=predictions, **fields)


def boards(dataset, results):
    """The leaderboards of the results that were measured on this dataset."""
    own = [result for result in results if result.dataset.fingerprint == dataset.fingerprint]
    return gather(own, [dataset])[0]


def truth(dataset):
    return [dataset.labels[dataset.labels.index(row["label"])] for row in dataset.test]


def answers_of(dataset, skill, seed=0, silent=0.0):
    """Knows the label with probability `skill`, and otherwise guesses."""
    rng = random.Random(seed)
    return [
        None
        if rng.random() < silent
        else label
        if rng.random() < skill
        else rng.choice(dataset.labels)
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


def twin_of(dataset, language="en", without=0):
    """The same items under another text, less the first `without` of them."""
    rows = [
        row
        | {"index": index, "id": f"{row['id']}-{language}", "original_id": row["id"]}
        | {"questions": f"{language}: {row['questions']}", "language": language}
        for index, row in enumerate(dataset.test[without:])
    ]
    about = {"name": f"{dataset.name}:{language}", "language": language}
    about |= {"original": dataset.fingerprint, "readings": [], "review": {}}
    return Dataset({"test": rows}, dataset.provenance.model_copy(update=about))


def hostile_workspace(root):
    """Markup in every text that a dataset or a result can carry."""
    dataset, workspace = synthetic_dataset(4), Workspace(root)
    for row in dataset.test[:3]:
        row.update(dict.fromkeys(("premise", "source", "kind", "licence", "review"), HOSTILE))
        row.update(hypothesis=f"{HOSTILE} {row['index']}", url="javascript:window.hacked=1")
        row["questions"] = fill(load_template("question"), row)
    lists = dict.fromkeys(("limits", "attribution", "writers", "validators"), (HOSTILE,))
    dataset = Dataset(dataset.splits, Provenance(name=HOSTILE, description=HOSTILE, **lists))
    write_dataset(dataset, workspace.dataset)
    run = {"warnings": [HOSTILE], "trained_on": HOSTILE, "revision": "abc"}
    fields = {"method": HOSTILE, "prompt_version": HOSTILE}
    result_of(dataset, HOSTILE, [None] * 12, run=run, **fields).save(workspace.results)
    result_of(dataset, "plain", [None] * 3 + truth(dataset)[3:], **fields).save(workspace.results)
    damaged = result_of(dataset, f"{HOSTILE} 2", truth(dataset))
    damaged.predictions.clear()
    damaged.save(workspace.results)
    return workspace
