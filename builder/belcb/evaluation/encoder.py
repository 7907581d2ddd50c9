"""Models with a three-way inference head. They read premise and hypothesis, not the prompt."""

from collections.abc import Callable, Sequence
from typing import Any

from transformers import AutoModelForSequenceClassification

from belcb.errors import UserError
from belcb.evaluation.checkpoints import pair_limit
from belcb.evaluation.local import LocalScorer
from belcb.evaluation.scorer import Question
from belcb.items import LABELS, Label, parse_label

Pair = tuple[str, str]


class EncoderScorer(LocalScorer):
    method = "inference-head"
    auto_class = AutoModelForSequenceClassification

    def configure(self) -> None:
        if self.options.shots:
            raise UserError(f"{self.name} reads no prompt, so it takes no examples. Use 0 shots.")
        self.classes = self._classes()
        self.run["classes"] = [label.value for label in self.classes]
        self.inputs: dict[Pair, Any] = {}

    def context_length(self) -> int | None:
        return pair_limit(self.model, self.tokenizer)

    def encode(self, question: Question) -> Sequence[int]:
        pair = (question.premise, question.hypothesis)
        self.inputs[pair] = self.tokenizer(*pair, split_special_tokens=True, verbose=False).data
        return self.inputs[pair]["input_ids"]

    def logprobs(
        self, questions: Sequence[Question], progress: Callable[[float], Any]
    ) -> list[list[float]]:
        pairs = list(dict.fromkeys((q.premise, q.hypothesis) for q in questions))
        scores: dict[Pair, dict[Label, float]] = {}
        for batch in self.batches(pairs, lambda pair: len(self.inputs[pair]["input_ids"])):
            inputs = self.tokenizer.pad(
                [self.inputs[pair] for pair in batch], padding_side="right", return_tensors="pt"
            )
            logits = self.model(**inputs.to(self.model.device)).logits
            for pair, row in zip(batch, logits.float().log_softmax(-1).tolist(), strict=True):
                scores[pair] = dict(zip(self.classes, row, strict=True))
            progress(len(batch) * len(questions) / len(pairs))
        return [[scores[q.premise, q.hypothesis][label] for label in q.labels] for q in questions]

    def _classes(self) -> tuple[Label, ...]:
        """The label of each output. Heads differ in their order, so it is never assumed."""
        names = [name for _, name in sorted(self.checkpoint.config.id2label.items())]
        if len(names) != len(LABELS):
            raise UserError(
                f"The head of {self.name} has {len(names)} classes, not the three labels. "
                "Train another with `belcb finetune`."
            )
        named = tuple(label for name in names if (label := parse_label(str(name))))
        if set(named) != set(LABELS) and not self.options.labels:
            raise UserError(
                f"The classes of {self.name} are called {', '.join(map(str, names))}. Give their "
                "order from its card, as in --labels entailment,neutral,contradiction."
            )
        return self.options.labels or named
