"""The parts of the lighteval task that the task file assembles: item details and metrics."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from belcb.base.statistics import classification_metrics
from belcb.data.dataset import option_labels
from belcb.data.items import LABELS, LETTERS, Label, collapse
from belcb.evaluation.adapter.workarounds import (
    CorpusLevelMetric,
    Doc,
    ModelResponse,
    SampleLevelComputation,
    SamplingMethod,
)
from belcb.evaluation.results.pairs import Answered, pair_metrics
from belcb.evaluation.results.record import Prediction


def details(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return what scorers and metrics need of a row, besides its prompt."""
    keys = ("index", "id", "options", "premise", "hypothesis", "article_id", "group_id")
    labels = list(map(str, row.get("labels", LABELS)))
    return {key: row[key] for key in keys if key in row} | {"labels": labels}


def predicted_label(doc: Doc, response: ModelResponse) -> Label | None:
    """Return the label that a response chose, or None for no answer.

    Our scorers respond with a letter or an empty text. lighteval's own models give only logprobs.
    """
    labels = option_labels(doc.specific["options"])
    if response.text:
        return dict(zip(LETTERS, labels, strict=True)).get(response.text[0])
    if any(map(math.isnan, response.logprobs)):
        return None
    return labels[response.logprobs.index(max(response.logprobs))]


class ItemOutcome(SampleLevelComputation):
    """One item's gold and predicted label, with all else that the metrics need of it."""

    def compute(self, doc: Doc, model_response: ModelResponse, **_: Any) -> dict[str, Any]:
        row = doc.specific
        labels = row["labels"]
        gold = option_labels(row["options"])[doc.gold_index]
        return {
            "gold": collapse(gold, labels),
            "predicted": collapse(predicted_label(doc, model_response), labels),
            "article": row["article_id"],
            "labels": labels,
            "hypothesis": row.get("hypothesis", ""),
            "options": row["options"],
            "logprobs": list(model_response.logprobs),
        }


def label_metrics(outcomes: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Return a dict of metrics, so that lighteval omits its error bars, which are too small."""
    gold = [outcome["gold"] for outcome in outcomes]
    predicted = [outcome["predicted"] for outcome in outcomes]
    articles = [outcome["article"] for outcome in outcomes]
    metrics = classification_metrics(gold, predicted, articles, outcomes[0]["labels"])
    metrics |= pair_metrics(map(_answered, outcomes))
    return {name: value for name, value in metrics.items() if value is not None}


def _answered(outcome: Mapping[str, Any]) -> Answered:
    row = {**outcome, "label": outcome["gold"], "article_id": outcome["article"]}
    return row, Prediction(index=0, id="", label=outcome["predicted"], logprobs=outcome["logprobs"])


LABEL_METRICS = CorpusLevelMetric(
    metric_name="accuracy",
    higher_is_better=True,
    category=SamplingMethod.LOGPROBS,
    sample_level_fn=ItemOutcome(),
    corpus_level_fn=label_metrics,
)
