"""Models with a three-way inference head. They read premise and hypothesis, not the prompt."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from transformers import AutoModelForSequenceClassification

from belcb.base.errors import UserError
from belcb.data.items import LABELS, Label, parse_label
from belcb.evaluation.backends.local.layers import LastBlock, float32_logits, nearby_positions
from belcb.evaluation.backends.local.scorer import Answered, LocalScorer, alike
from belcb.evaluation.options import label_order
from belcb.evaluation.results.record import HEAD
from belcb.evaluation.scorer import Question

Pair = tuple[str, str]


class HeadScorer(LocalScorer):
    """A classifier with a class for each label."""

    method = HEAD
    auto_class = AutoModelForSequenceClassification

    def configure(self) -> None:
        self.classes = self._classes()
        self.run["classes"] = [label.value for label in self.classes]
        self.encoded: dict[Pair, Any] = {}

    def context_length(self) -> int | None:
        return pair_limit(self.model, self.tokenizer)

    def encode(self, question: Question) -> Sequence[int]:
        pair = (question.premise, question.hypothesis)
        self.encoded[pair] = self.tokenizer(*pair, split_special_tokens=True, verbose=False).data
        return self.encoded[pair]["input_ids"]

    def logprobs(self, questions: Sequence[Question], answered: Answered) -> None:
        questions_of_pair = defaultdict(list)
        for question in questions:
            questions_of_pair[question.premise, question.hypothesis].append(question)
        pairs = list(questions_of_pair)
        self._last_block = LastBlock(self.model)
        shortest = min(pairs, key=self._length)
        self._last_block.try_layers(lambda: self._classify([shortest]))
        if self._pads_safely(shortest):
            batches = self.limits.batches(pairs, self._length)
        else:
            batches = ([pair] for pair in pairs)
        with float32_logits(self._output_layer(), range(len(self.classes))):
            for batch in batches:
                scores = {}
                for pair, row in zip(batch, self._classify(batch).tolist(), strict=True):
                    for question in questions_of_pair[pair]:
                        scores[question] = [
                            row[self.classes.index(label)] for label in question.labels
                        ]
                answered(scores)

    def _output_layer(self) -> Any:
        """The last layer with three outputs: an adapter keeps the base's head before its own."""
        layers = [m for m in self.model.modules() if getattr(m, "out_features", 0) == len(LABELS)]
        return layers[-1] if layers else None

    def _length(self, pair: Pair) -> int:
        return len(self.encoded[pair]["input_ids"])

    def _classify(self, pairs: list[Pair], extra_padding: int = 0) -> Any:
        """The log-probability of each class for each pair. A single pair is not padded."""
        is_batch = len(pairs) > 1
        inputs = self.tokenizer.pad(
            [self.encoded[pair] for pair in pairs],
            padding="max_length" if is_batch else False,
            max_length=max(map(self._length, pairs)) + extra_padding if is_batch else None,
            padding_side="right",
            return_tensors="pt",
        )
        first_tokens = range(len(pairs)), [0] * len(pairs)
        reading = self._last_block.reading(inputs["input_ids"].shape, first_tokens)
        with reading, nearby_positions(self.model):
            return self.model(**inputs.to(self.model.device)).logits.float().log_softmax(-1)

    def _pads_safely(self, pair: Pair) -> bool:
        """Whether padding leaves the scores unchanged.

        A decoder's head finds a text's end by a padding token, which may be unset or the wrong one.
        """
        try:
            batched = self._classify([pair, pair], extra_padding=8)
        except (ValueError, RuntimeError, IndexError):
            return False
        return alike(batched, self._classify([pair]), self.model)

    def _classes(self) -> tuple[Label, ...]:
        """The label of each output. Heads differ in their order, so it is never assumed."""
        names = [name for _, name in sorted(self.checkpoint.config.id2label.items())]
        if len(names) != len(LABELS):
            raise UserError(
                f"The head of {self.name} has {len(names)} classes, not the three labels. "
                "Train another with `belcb finetune`."
            )
        if self.options.labels:
            return label_order(self.options.labels)
        classes = named_classes(self.checkpoint.config)
        if not classes:
            raise UserError(
                f"The classes of {self.name} are called {', '.join(map(str, names))}. Give their "
                "order from its card, as in --labels entailment,neutral,contradiction."
            )
        return classes


def named_classes(config: Any) -> tuple[Label, ...] | None:
    """The label of each output, if the config's class names are the three labels."""
    names = [str(name) for _, name in sorted(config.id2label.items())]
    named = tuple(label for name in names if (label := parse_label(name)))
    return named if len(names) == len(LABELS) and set(named) == set(LABELS) else None


def pair_limit(model: Any, tokenizer: Any) -> int | None:
    """The most tokens that a classifier reads. RoBERTa's positions start after its padding id."""
    positions = getattr(model.config, "max_position_embeddings", None)
    if not positions:
        return None
    embeddings = getattr(model.base_model, "embeddings", None)
    table = getattr(embeddings, "position_embeddings", None)
    padding_id = getattr(table, "padding_idx", None)
    if padding_id is not None:
        positions -= padding_id + 1
    return min(positions, tokenizer.model_max_length)
