"""Next-token log-probabilities for many sequences, computing each shared prefix once.

Sorted sequences form a tree: the instruction, under it each premise, under that each hypothesis.
A branch is run once and its KV cache is handed down. Leaves are batched by length and padded on
the right, where a causal model cannot see the padding, so no mask or position needs adjusting.
"""

import copy
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from belcb.evaluation.local import padded

# A pass has a fixed cost of about this many tokens, so a smaller saving is not worth one.
WORTH_A_PASS = 64


@dataclass(eq=False)
class Query:
    """`logprobs` receives the log-probability of each `wanted` token after `tokens`."""

    tokens: Any
    wanted: list[int] = field(default_factory=list)
    logprobs: dict[int, float] = field(default_factory=dict)


Batcher = Callable[[Sequence[Query], Callable[[Query], int]], Iterator[list[Query]]]


class PrefixRunner:
    def __init__(self, model: Any, batches: Batcher, progress: Callable[[int], Any]) -> None:
        self.model, self.batches, self.progress = model, batches, progress
        self._accepted = inspect.signature(model.forward).parameters
        self._cache_argument = "cache" if "cache" in self._accepted else "past_key_values"

    def run(self, queries: Sequence[Query]) -> None:
        if _rescales(self.model.config, max(len(query.tokens) for query in queries)):
            # Padding would change the scores, and so would a longer sequence run earlier.
            for query in sorted(queries, key=lambda query: len(query.tokens)):
                self._run_leaves([query], 0, None)
            return
        ordered = sorted(queries, key=lambda query: query.tokens)
        if self._can_share(ordered):
            ordered = self._run_branches(ordered, 0, None)
        self._run_leaves(ordered, 0, None)

    def _run_branches(self, queries: list[Query], cached: int, cache: Any) -> list[Query]:
        """Finish the queries that gain from a longer cache than this one, and return the rest."""
        first, last = queries[0].tokens, queries[-1].tokens
        common = common_length(first, last)
        if len(queries) == 1 or common == len(last):
            return queries
        shared = min(common, len(first) - 1)  # Each query keeps a token to be scored on.
        extend = (shared - cached) * (len(queries) - 1) >= WORTH_A_PASS
        if extend:
            cached, cache = shared, self._extended(first[cached:shared], cached, cache)
        leaves = [
            leaf
            for _, branch in groupby(queries, key=lambda query: query.tokens[common : common + 1])
            for leaf in self._run_branches(list(branch), cached, cache)
        ]
        if not extend:
            return leaves
        self._run_leaves(leaves, cached, cache)
        return []

    def _run_leaves(self, queries: list[Query], cached: int, cache: Any) -> None:
        for batch in self.batches(queries, lambda query: len(query.tokens)):
            rows = self._logprobs([query.tokens[cached:] for query in batch], cached, cache)
            for query, row in zip(batch, rows, strict=True):
                query.logprobs = dict(zip(query.wanted, row[query.wanted].tolist(), strict=True))
            self.progress(len(batch))

    def _extended(self, tokens: Any, cached: int, cache: Any) -> Any:
        output = self._forward([tokens], cached, copy.deepcopy(cache), keep=[0], use_cache=True)
        return output["cache"] if "cache" in output else output.get("past_key_values")

    def _logprobs(self, tails: list[Any], cached: int, cache: Any) -> Any:
        """For each tail, the float32 log-probabilities of the token after it."""
        ends = sorted({len(tail) - 1 for tail in tails})
        lent = _LentCache(cache) if cached else None
        logits = self._forward(tails, cached, lent, keep=ends, use_cache=cached > 0).logits
        if "logits_to_keep" not in self._accepted:
            logits = logits[:, ends]
        last = [ends.index(len(tail) - 1) for tail in tails]
        return logits[range(len(tails)), last].float().log_softmax(-1)

    def _forward(
        self, tails: list[Any], cached: int, cache: Any, *, keep: list[int], use_cache: bool
    ) -> Any:
        tokens = padded(tails, tails[0][-1], self.model.device)
        mask = tokens.new_ones(len(tails), cached + tokens.shape[1])
        arguments = {"input_ids": tokens, "attention_mask": mask, "use_cache": use_cache}
        if cache is not None:
            arguments[self._cache_argument] = cache
        if "logits_to_keep" in self._accepted:
            # Left on the CPU, an index suits whichever device holds the last layer.
            arguments["logits_to_keep"] = torch.tensor(keep)
        return self.model(**arguments)

    def _can_share(self, queries: list[Query]) -> bool:
        """Only a plain key-value cache is shared, and only if it gives a whole pass's scores."""
        longest = max((query.tokens for query in queries), key=len)
        if self._cache_argument not in self._accepted or len(longest) < WORTH_A_PASS:
            return False
        cache = self._extended(longest[:4], 0, None)
        plain = (DynamicLayer, DynamicSlidingWindowLayer)
        if type(cache) is not DynamicCache or any(type(one) not in plain for one in cache.layers):
            return False
        whole = self._logprobs([longest[:8], longest[:6]], 0, None)
        try:
            shared = self._logprobs([longest[4:8], longest[4:6]], 4, cache)
        except (RuntimeError, AttributeError):  # The model reaches into its cache.
            return False
        tolerance = 0.001 if self.model.dtype == torch.float32 else 0.2
        return bool((shared - whole).abs().nanmean() < tolerance)


class _LentCache(DynamicCache):
    """Shows one prefix to a whole batch and keeps nothing, so that it is never copied."""

    def __init__(self, cache: Any) -> None:
        self.__dict__.update(cache.__dict__)

    def update(
        self, key_states: Any, value_states: Any, layer_idx: int, *args: Any, **kwargs: Any
    ) -> Any:
        layer = copy.copy(self.layers[layer_idx])
        layer.keys = layer.keys.expand(len(key_states), -1, -1, -1)
        layer.values = layer.values.expand(len(key_states), -1, -1, -1)
        return layer.update(key_states, value_states, *args, **kwargs)


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _rescales(config: Any, longest: int) -> bool:
    """Whether positions are encoded by a sequence's whole length, as in Phi-3 past 4,096 tokens."""
    text = config.get_text_config()
    rope = getattr(text, "rope_parameters", None) or {}
    if rope.get("rope_type") not in ("longrope", "dynamic"):
        return False
    return bool(
        longest > rope.get("original_max_position_embeddings", text.max_position_embeddings)
    )
