"""What the scorers of local models share: loading, the length limit, batches and sanity checks."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from belcb.errors import UserError
from belcb.evaluation.backends.checkpoints import Checkpoint, explained, pair_key
from belcb.evaluation.backends.weights import choose_device, choose_dtype, load_weights
from belcb.evaluation.processes import Processes
from belcb.evaluation.scorer import Answer, Question, Scorer
from belcb.options import Options
from belcb.progress import progress_bar

T = TypeVar("T")

# Fixed, so that nothing probes memory. On a CPU, larger batches are no quicker.
CPU_BATCH_TOKENS = 2560
GPU_BATCH_TOKENS = 16384
MANY_UNKNOWN = 0.02


class LocalScorer(Scorer):
    """A transformers model. A subclass sets `auto_class`, `encode` and `logprobs`."""

    parallel = True
    auto_class: Any
    model: Any  # None until a run needs the weights.

    def __init__(
        self, model: str, options: Options, processes: Processes, checkpoint: Checkpoint
    ) -> None:
        super().__init__(model, options, processes)
        self.checkpoint = checkpoint
        self.tokenizer = checkpoint.tokenizer(options.tokenizer, chat=options.chat_template)
        self.tokens: dict[Question, Sequence[int]] = {}
        self.configure()
        self.model = checkpoint.loaded[0] if checkpoint.loaded else None
        if self.model is None:
            self._device = choose_device(options, processes.device)
            dtype, self._too_large = choose_dtype(
                checkpoint, self.auto_class, options, self._device
            )
        else:
            dtype = str(self.model.dtype).removeprefix("torch.")
        quantized = options.load_in_4bit or getattr(checkpoint.config, "quantization_config", None)
        self.run.update(checkpoint.facts(options.tokenizer), dtype=dtype, quantized=bool(quantized))
        added = {
            "adapter": self.run.get("adapter", {}).get("name"),
            "tokenizer": self.run.get("tokenizer"),
        }
        settings = [f"{part} {name}" for part, name in added.items() if name]
        if checkpoint.loaded:  # It keeps its base's name, however it has been trained since.
            settings.append("in memory")
        if settings:
            self.run["settings"] = settings

    def configure(self) -> None:
        """Settle how the model is asked, or refuse it, before the weights are loaded."""

    @abstractmethod
    def encode(self, question: Question) -> Sequence[int]:
        """The tokens that the model reads."""

    @abstractmethod
    def logprobs(
        self, questions: Sequence[Question], progress: Callable[[float], Any]
    ) -> list[list[float]]:
        """Each question's log-probabilities in option order. `progress` takes questions done."""

    def context_length(self) -> int | None:
        config = self.checkpoint.config.get_text_config()
        limit = getattr(config, "max_position_embeddings", getattr(config, "max_seq_len", None))
        return limit if limit and limit > 0 else None

    def prepare(self, questions: Sequence[Question]) -> None:
        self._refuse_seen(questions)
        if self.model is None:
            if self._too_large:
                raise UserError(self._too_large)
            self.model = load_weights(
                self.checkpoint, self.auto_class, self.options, self._device, self.run["dtype"]
            )
        self.run.update(
            parameters=self.model.num_parameters(),
            device=self.model.device.type,
            processes=self.processes.count,
        )
        self.tokens = {question: self.encode(question) for question in questions}
        self._refuse_long()
        self._check_vocabulary()

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        progress = progress_bar("Scoring", len(questions), quiet=not self.processes.is_main)
        remedy = "Check its config.json, or serve it and score it as openai:NAME."
        failing = explained(f"Cannot score {self.name}", remedy)
        with failing, progress, _inference(self.model, borrowed=bool(self.checkpoint.loaded)):
            return list(map(Answer.likeliest, self.logprobs(questions, progress.update)))

    def cleanup(self) -> None:
        """Free the weights, so that the next model has room."""
        self.model, self.tokens = None, {}
        torch.cuda.empty_cache()

    def batches(self, items: Sequence[T], length: Callable[[T], int]) -> Iterator[list[T]]:
        """Longest first, as many as fit the budget once padded. An item over it goes alone."""
        ordered, start = sorted(items, key=length, reverse=True), 0
        usual = CPU_BATCH_TOKENS if self.model.device.type == "cpu" else GPU_BATCH_TOKENS
        while start < len(ordered):
            fit = (self.options.batch_tokens or usual) // length(ordered[start])
            size = max(1, min(fit, self.options.batch_size or fit))
            yield ordered[start : start + size]
            start += size

    def _refuse_seen(self, questions: Sequence[Question]) -> None:
        """Test items can reach a training file in many ways, so the check is made here."""
        seen = self.checkpoint.seen_pairs()
        leaked = {q.id for q in questions if seen and pair_key(q.premise, q.hypothesis) in seen}
        if leaked:
            raise UserError(
                f"{self.name} was trained on {len(leaked)} of these test items, such as "
                f"{min(leaked)}. Train it again without them."
            )

    def _refuse_long(self) -> None:
        limit = self.options.max_length or self.context_length()
        if not (long := [q for q, tokens in self.tokens.items() if limit and len(tokens) > limit]):
            return
        ids = list(dict.fromkeys(question.id for question in self.tokens))
        remedies = {
            "a larger --max-length": self.options.max_length,
            "fewer shots": self.options.shots,
            f"--limit {ids.index(long[0].id)} for the items before it": long[0].id != ids[0],
            "a dataset of shorter items, or a model with a longer context": True,
        }
        raise UserError(
            f"{len({question.id for question in long})} of {len(ids)} items are too long. Item "
            f"{long[0].id} takes {len(self.tokens[long[0]])} tokens, and {self.name} reads at most "
            f"{limit}. Use {', '.join(remedy for remedy, helps in remedies.items() if helps)}."
        )

    def _check_vocabulary(self) -> None:
        known = getattr(self.model.config.get_text_config(), "vocab_size", None)
        if self.options.tokenizer and known and max(map(max, self.tokens.values())) >= known:
            raise UserError(
                f"The tokenizer {self.options.tokenizer} has tokens that {self.name} lacks. "
                "Name the one that it was trained with."
            )
        unknown = self.tokenizer.unk_token_id
        # Byte-level tokenizers know every text, and reuse a start or end token as `unk`.
        if unknown in (None, self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            return
        texts = self.tokens.values()
        share = sum(tokens.count(unknown) for tokens in texts) / sum(map(len, texts))
        self.run["unknown_tokens"] = round(share, 4)
        if share > MANY_UNKNOWN:
            self.warn(
                f"{share:.0%} of the tokens are unknown to the tokenizer, so the model cannot "
                "read much of the text."
            )


@contextmanager
def _inference(model: Any, *, borrowed: bool) -> Iterator[None]:
    """A borrowed model may be in training: it gets its modes back, and no inference tensor."""
    modes = {module: module.training for module in model.modules()}
    try:
        with torch.no_grad() if borrowed else torch.inference_mode():
            model.eval()
            yield
    finally:
        for module, training in modes.items():
            module.training = training


def alike(one: Any, other: Any, model: Any) -> bool:
    """Whether two tensors of log-probabilities differ by no more than the model's rounding."""
    tolerance = 0.001 if model.dtype == torch.float32 else 0.2
    return not (one - other).abs().nanmean() >= tolerance


def padded(sequences: Sequence[Sequence[int]], value: int, device: Any) -> Any:
    """One tensor, padded on the right."""
    width = max(map(len, sequences))
    return torch.tensor([[*s, *[value] * (width - len(s))] for s in sequences], device=device)
