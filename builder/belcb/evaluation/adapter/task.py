"""The parts of the lighteval task that the task file assembles: item details and metrics."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from belcb.base.statistics import headline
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
    """What scorers and metrics need of a row, beside its prompt."""
    keys = ("index", "id", "options", "premise", "hypothesis", "article_id", "group_id")
    labels = list(map(str, row.get("labels", LABELS)))
    return {key: row[key] for key in keys if key in row} | {"labels": labels}


def predicted_label(doc: Doc, response: ModelResponse) -> Label | None:
    """Our scorers name their letter, or none. lighteval's own models only give likelihoods."""
    labels = option_labels(doc.specific["options"])
    if response.text:
        return dict(zip(LETTERS, labels, strict=True)).get(response.text[0])
    if any(map(math.isnan, response.logprobs)):
        return None
    return labels[response.logprobs.index(max(response.logprobs))]


class ItemOutcome(SampleLevelComputation):
    """One item's gold and predicted label, with all else that the metrics need of it."""

    def compute(self, doc: Doc, model_response: ModelResponse, **_: Any) -> dict[str, Any]:
        row, labels = doc.specific, doc.specific["labels"]
        found = option_labels(row["options"])[doc.gold_index], predicted_label(doc, model_response)
        gold, predicted = (collapse(label, labels) for label in found)
        return {
            "gold": gold,
            "predicted": predicted,
            "article": row["article_id"],
            "labels": labels,
            "hypothesis": row.get("hypothesis", ""),
            "options": row["options"],
            "logprobs": list(model_response.logprobs),
        }


def label_metrics(outcomes: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Returning a dict keeps lighteval from adding its own error bars, which are too small."""
    gold, predicted, articles = (
        [outcome[key] for outcome in outcomes] for key in ("gold", "predicted", "article")
    )
    metrics = headline(gold, predicted, articles, outcomes[0]["labels"])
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
