"""What the scorers of local models share: loading, the length limit, batches and sanity checks."""

import gc
import math
import os
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch

from belcb.base.errors import UserError
from belcb.base.hashing import digest
from belcb.base.progress import progress_bar
from belcb.evaluation.backends.local.checkpoints import Checkpoint
from belcb.evaluation.backends.local.downloads import disk_problem, free_up_disk, weight_files
from belcb.evaluation.backends.local.errors import explained, is_out_of_memory
from belcb.evaluation.backends.local.kernels import quickest_kernels
from belcb.evaluation.backends.local.placement import Weights, choose_device, place
from belcb.evaluation.backends.local.training import pair_key
from belcb.evaluation.backends.local.weights import load_weights
from belcb.evaluation.options import Options
from belcb.evaluation.processes import Processes
from belcb.evaluation.scorer import Answer, Needs, Question, Scorer

T = TypeVar("T")
# Takes some questions' log-probabilities, in option order, as soon as they are known.
Answered = Callable[[Mapping[Question, list[float]]], None]

# Fixed, so that nothing probes memory. On a CPU, larger batches are no quicker.
CPU_BATCH_TOKENS = 2560
PACK_TOKENS = 1536
GPU_BATCH_TOKENS = 16384
_FEWEST_BATCH_TOKENS = 64
MANY_UNKNOWN = 0.02


@dataclass(frozen=True)
class Limits:
    """The most tokens and items in one pass."""

    tokens: int
    items: int | None

    @property
    def pack_tokens(self) -> int:
        return min(self.tokens, PACK_TOKENS)

    def batches(self, items: Sequence[T], length: Callable[[T], int]) -> Iterator[list[T]]:
        """Yield batches that fit once padded, longest first. An item over the limit goes alone."""
        ordered = sorted(items, key=length, reverse=True)
        start = 0
        while start < len(ordered):
            fit = self.tokens // length(ordered[start])
            size = max(1, min(fit, self.items or fit))
            yield ordered[start : start + size]
            start += size


class LocalScorer(Scorer):
    """A transformers model. A subclass sets `auto_class`, `encode` and `logprobs`."""

    parallel = True
    auto_class: Any
    model: Any  # None until a run needs the weights.
    _was_loaded = False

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
            self._weights = Weights(checkpoint, self.auto_class)
            self.placement = place(self._weights, options, choose_device(options, processes.device))
            dtype, quantized = self.placement.dtype, self.placement.quantized
        else:
            dtype = str(self.model.dtype).removeprefix("torch.")
            quantized = checkpoint.is_quantized
        self.run.update(checkpoint.facts(options.tokenizer), dtype=dtype, quantized=quantized)
        if settings := self._setting_tags():
            self.run["settings"] = settings

    def _setting_tags(self) -> list[str]:
        """What sets this model apart from others of the same name."""
        tags = []
        if adapter := self.run.get("adapter", {}).get("name"):
            tags.append(f"adapter {adapter}")
        if tokenizer := self.run.get("tokenizer"):
            tags.append(f"tokenizer {tokenizer}")
        if self.checkpoint.loaded:  # It keeps its base's name, however it has been trained since.
            tags.append("in memory")
        return tags

    def configure(self) -> None:
        """Settle how the model is asked, or refuse it, before the weights are loaded."""

    @abstractmethod
    def encode(self, question: Question) -> Sequence[int]:
        """The tokens that the model reads."""

    @abstractmethod
    def logprobs(self, questions: Sequence[Question], answered: Answered) -> None:
        """Score each question once, a batch at a time."""

    def context_length(self) -> int | None:
        config = self.checkpoint.config.get_text_config()
        limit = getattr(config, "max_position_embeddings", getattr(config, "max_seq_len", None))
        return limit if limit and limit > 0 else None

    def needs(self, questions: Sequence[Question]) -> Needs:
        self._refuse_seen(questions)
        files = weight_files(self.checkpoint)
        placement = self.placement
        problems = [
            "" if files else f"No weights of {self.name} were found. Check its name and files.",
            placement.problem,
            disk_problem(self.name, files, self.unfinished),
        ]
        return Needs(
            access="yes",
            parameters=self._weights.count,
            download_bytes=sum(file.size for file in files if file.to_download),
            memory_bytes=round(placement.bytes_needed),
            precision=placement.precision,
            devices=placement.devices,
            problems=list(filter(None, problems)),
        )

    def check_resources(self) -> None:
        if self.model is not None:
            return
        if self.placement.problem:
            raise UserError(self.placement.problem)
        if os.environ.get("LOCAL_RANK", "0") == "0":  # One process looks after each disk.
            free_up_disk(self.name, weight_files(self.checkpoint), self.unfinished)

    def _load(self) -> Any:
        agreed = replace(self.placement, dtype=self.run["dtype"], quantized=self.run["quantized"])
        self._was_loaded = True  # A load that fails partway also leaves memory to free.
        return load_weights(self.checkpoint, self.auto_class, agreed)

    def prepare(self, questions: Sequence[Question]) -> None:
        self._refuse_seen(questions)
        if self.model is None:
            self.model = self._load()
        expects_quantized = self.options.load_in_4bit or self.checkpoint.is_quantized
        if self.run["quantized"] and not expects_quantized:
            self.warn(f"{self.name} fits only in 4 bits, which can change its answers.")
        default_tokens = CPU_BATCH_TOKENS if self.model.device.type == "cpu" else GPU_BATCH_TOKENS
        self.limits = Limits(self.options.batch_tokens or default_tokens, self.options.batch_size)
        self.run.update(
            parameters=self.model.num_parameters(),
            device=self.model.device.type,
            processes=self.processes.count,
        )
        self.tokens = {question: self.encode(question) for question in questions}
        self._refuse_long()
        self._check_vocabulary()

    def score(self, questions: Sequence[Question]) -> list[Answer]:
        """Store each answer as it comes, and reuse those of an interrupted run."""
        keys = {q: digest(q.prompt, q.labels, q.premise, q.hypothesis)[:16] for q in questions}
        known = self.unfinished.answers(self.run_key)
        self.run["resumed"] = resumed = sum(key in known for key in keys.values())
        progress = progress_bar(
            "Scoring", len(keys), quiet=not self.processes.is_main, done=resumed
        )

        def answered(scores: Mapping[Question, list[float]]) -> None:
            new = {keys[question]: values for question, values in scores.items()}
            known.update(new)
            finite = {key: values for key, values in new.items() if math.isfinite(sum(values))}
            self.unfinished.add_answers(self.run_key, finite, self.processes.rank)
            progress.update(len(scores))

        remedy = "Check its config.json, or serve it and score it as openai:NAME."
        explaining_errors = explained(f"Cannot score {self.name}", remedy)
        inference = _inference(self.model, borrowed=bool(self.checkpoint.loaded))
        with explaining_errors, progress, inference, quickest_kernels(self.model):
            while remaining := [question for question, key in keys.items() if key not in known]:
                self._score_or_shrink(remaining, answered)
        return [Answer.likeliest(known[keys[question]]) for question in questions]

    def _score_or_shrink(self, questions: Sequence[Question], answered: Answered) -> None:
        """Score the questions. If memory runs out, halve the batches for the next try."""
        try:
            return self.logprobs(questions, answered)
        except Exception as error:
            if not is_out_of_memory(error) or self.limits.tokens <= _FEWEST_BATCH_TOKENS:
                raise
        self.limits = replace(self.limits, tokens=self.limits.tokens // 2)
        _free_memory()

    def cleanup(self) -> None:
        """Free the weights, so that the next model has room."""
        self.model = None
        self.tokens = {}
        if self._was_loaded:
            _free_memory()

    def _refuse_seen(self, questions: Sequence[Question]) -> None:
        """Refuse a model trained on test items. They can reach a training file in many ways."""
        seen = self.checkpoint.seen_pairs()
        leaked = {q.id for q in questions if seen and pair_key(q.premise, q.hypothesis) in seen}
        if leaked:
            raise UserError(
                f"{self.name} was trained on {len(leaked)} of these test items, such as "
                f"{min(leaked)}. Train it again without them."
            )

    def _refuse_long(self) -> None:
        limit = self.options.max_length or self.context_length()
        too_long = [q for q, tokens in self.tokens.items() if limit and len(tokens) > limit]
        if not too_long:
            return
        first = too_long[0]
        ids = list(dict.fromkeys(question.id for question in self.tokens))
        remedies = []
        if self.options.max_length:
            remedies.append("a larger --max-length")
        if self.options.shots:
            remedies.append("fewer shots")
        if first.id != ids[0]:
            remedies.append(f"--limit {ids.index(first.id)} for the items before it")
        remedies.append("a dataset of shorter items, or a model with a longer context")
        raise UserError(
            f"{len({question.id for question in too_long})} of {len(ids)} items are too long. Item "
            f"{first.id} takes {len(self.tokens[first])} tokens, and {self.name} reads at most "
            f"{limit}. Use {', '.join(remedies)}."
        )

    def _check_vocabulary(self) -> None:
        vocab_size = getattr(self.model.config.get_text_config(), "vocab_size", None)
        if vocab_size and max(map(max, self.tokens.values())) >= vocab_size:
            raise UserError(
                f"The tokenizer has tokens that {self.name} lacks. Name the one that it was "
                "trained with in --tokenizer, or save the model with its new embeddings."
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


def _free_memory() -> None:
    gc.collect()  # A model under a device map is full of cycles, which would keep it alive.
    torch.cuda.empty_cache()


@contextmanager
def _inference(model: Any, *, borrowed: bool) -> Iterator[None]:
    """Run the model in eval mode, without gradients.

    A borrowed model may be in training, so it gets its modes back, and no inference tensor.
    """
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
    rows = [list(tokens) + [value] * (width - len(tokens)) for tokens in sequences]
    return torch.tensor(rows, device=device)
