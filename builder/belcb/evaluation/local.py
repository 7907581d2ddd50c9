"""What the scorers of local models share: loading, the length limit, batches and sanity checks."""

import math
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any, TypeVar

import torch
from tqdm import tqdm

from belcb.errors import UserError
from belcb.evaluation.checkpoints import Checkpoint, load_weights
from belcb.evaluation.options import Options
from belcb.evaluation.scorer import Answer, Question, Scorer
from belcb.evaluation.training_record import TrainingRecord, pair_key, seen_pairs
from belcb.workspace import Workspace

T = TypeVar("T")

# Fixed, so that nothing probes memory. On a CPU, larger batches are no quicker.
CPU_BATCH_TOKENS = 2560
GPU_BATCH_TOKENS = 16384
MANY_UNKNOWN = 0.02
LITTLE_PROBABILITY = 0.01


class LocalScorer(Scorer):
    """A subclass names its `auto_class`, and defines `encode` and `logprobs`."""

    parallel = True
    auto_class: Any

    def __init__(
        self, model: str, options: Options, workspace: Workspace, checkpoint: Checkpoint
    ) -> None:
        super().__init__(model, options, workspace)
        self.checkpoint, self.tokenizer = checkpoint, checkpoint.tokenizer()
        self.training = TrainingRecord.of(checkpoint)
        self.configure()
        self.model = load_weights(checkpoint, self.auto_class, options, self.processes.device)
        self.max_length = options.max_length or self.context_length()
        on_cpu = self.model.device.type == "cpu"
        self.batch_tokens = options.batch_tokens or (
            CPU_BATCH_TOKENS if on_cpu else GPU_BATCH_TOKENS
        )
        self.tokens: dict[Question, Sequence[int]] = {}
        self.run.update(
            revision=checkpoint.commit,
            parameters=self.model.num_parameters(),
            dtype=str(self.model.dtype).removeprefix("torch."),
            quantized=bool(getattr(self.model, "is_quantized", False)),
            device=self.model.device.type,
            processes=self.processes.num_processes,
        )
        if self.training:
            self.run.update(trained_on=self.training.data, training=self.training.model_dump())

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
        for question in questions:
            self.tokens[question] = tokens = self.encode(question)
            if self.max_length and len(tokens) > self.max_length:
                raise UserError(
                    f"Item {question.id} takes {len(tokens)} tokens and {self.name} reads at most "
                    f"{self.max_length}. Use fewer shots or a model with a longer context."
                )
        self._check_vocabulary()

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        bar = tqdm(
            total=len(questions),
            desc="Scoring",
            bar_format="{l_bar}{bar}| {n:.0f}/{total} [{elapsed}<{remaining}]",
            disable=not self.processes.is_main_process,
            mininterval=0.1 if sys.stderr.isatty() else 30,
        )
        try:
            with bar, torch.inference_mode():
                scores = self.logprobs(questions, lambda n: bar.update(min(n, bar.total - bar.n)))
        except torch.OutOfMemoryError as error:
            raise UserError(
                f"{self.name} ran out of memory. Lower --batch-size, or use --dtype bfloat16."
            ) from error
        return [Answer.likeliest(logprobs) for logprobs in scores]

    def cleanup(self) -> None:
        """Free the weights, so that the next model has room."""
        self.model, self.tokens = None, {}
        if torch.cuda.is_available():
            torch.cuda.empty_cache()

    def batches(self, items: Sequence[T], length: Callable[[T], int]) -> Iterator[list[T]]:
        return batches(items, length, self.batch_tokens, self.options.batch_size)

    def check_letters(self, answers: Sequence[Answer], remedy: str) -> None:
        """A model that would not write a letter here is only ranked on noise."""
        mass = fmean(sum(math.exp(v or 0) for v in answer.logprobs or ()) for answer in answers)
        self.run["letter_probability"] = round(mass, 6)
        if mass < LITTLE_PROBABILITY:
            self.warn(
                f"The three letters hold only {mass:.2%} of the model's probability, so the score "
                f"says little. {remedy}"
            )

    def _refuse_seen(self, questions: Sequence[Question]) -> None:
        """Test items can reach a training file in many ways, so the check is made here."""
        seen = seen_pairs(self.checkpoint)
        leaked = {q.id for q in questions if seen and pair_key(q.premise, q.hypothesis) in seen}
        if leaked:
            raise UserError(
                f"{self.name} was trained on {len(leaked)} of these test items, such as "
                f"{min(leaked)}. Train it again without them."
            )

    def _check_vocabulary(self) -> None:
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


def batches(
    items: Sequence[T], length: Callable[[T], int], tokens: int, rows: int | None
) -> Iterator[list[T]]:
    """Longest first, as many as fit the budget once padded. An item over it goes alone."""
    ordered, start = sorted(items, key=length, reverse=True), 0
    while start < len(ordered):
        size = max(1, min(tokens // length(ordered[start]), rows or len(ordered)))
        yield ordered[start : start + size]
        start += size


def padded(sequences: Sequence[Sequence[int]], value: int, device: Any) -> Any:
    """One tensor, padded on the right."""
    width = max(map(len, sequences))
    return torch.tensor([[*s, *[value] * (width - len(s))] for s in sequences], device=device)
