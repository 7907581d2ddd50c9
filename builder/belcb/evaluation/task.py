"""The parts of the lighteval task that the task file assembles: item details and metrics."""

from collections.abc import Mapping, Sequence
from typing import Any

from belcb.analysis.metrics import headline
from belcb.dataset import option_labels
from belcb.evaluation.workarounds import (
    CorpusLevelMetric,
    Doc,
    ModelResponse,
    SampleLevelComputation,
    SamplingMethod,
)
from belcb.items import LETTERS, Label


def details(row: Mapping[str, Any]) -> dict[str, Any]:
    """What scorers and metrics need of a row, beside its prompt."""
    keys = ("index", "id", "options", "premise", "hypothesis", "article_id", "group_id")
    return {key: row[key] for key in keys if key in row}


def predicted_label(doc: Doc, response: ModelResponse) -> Label | None:
    """Our scorers name their letter, or none. lighteval's own models only give likelihoods."""
    labels = option_labels(doc.specific["options"])
    if response.text:
        return dict(zip(LETTERS, labels, strict=True)).get(response.text[0])
    return labels[response.logprobs.index(max(response.logprobs))]


class Outcome(SampleLevelComputation):
    """One item's gold label, predicted label and article."""

    def compute(self, doc: Doc, model_response: ModelResponse, **_: Any) -> dict[str, Any]:
        return {
            "gold": option_labels(doc.specific["options"])[doc.gold_index],
            "predicted": predicted_label(doc, model_response),
            "article": doc.specific["article_id"],
        }


def label_metrics(outcomes: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Returning a dict keeps lighteval from adding its own error bars, which are too small."""
    gold, predicted, articles = (
        [outcome[key] for outcome in outcomes] for key in ("gold", "predicted", "article")
    )
    metrics = headline(gold, predicted, articles)
    return {name: value for name, value in metrics.items() if value is not None}


LABEL_METRICS = CorpusLevelMetric(
    metric_name="accuracy",
    higher_is_better=True,
    category=SamplingMethod.LOGPROBS,
    sample_level_fn=Outcome(),
    corpus_level_fn=label_metrics,
)
