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
        ordered = sorted(queries, key=lambda query: query.tokens)
        if self._can_share(max(len(query.tokens) for query in queries)):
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
            output = self._forward([first[cached:shared]], cached, cache, keep=1, use_cache=True)
            cached, cache = shared, _cache_of(output)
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
            tails = [query.tokens[cached:] for query in batch]
            ends = sorted({len(tail) - 1 for tail in tails})
            logits = self._forward(tails, cached, cache, keep=ends, use_cache=cached > 0).logits
            if "logits_to_keep" not in self._accepted:
                logits = logits[:, ends]
            for row, (query, tail) in enumerate(zip(batch, tails, strict=True)):
                logprobs = logits[row, ends.index(len(tail) - 1)].float().log_softmax(-1)
                query.logprobs = dict(
                    zip(query.wanted, logprobs[query.wanted].tolist(), strict=True)
                )
            self.progress(len(batch))

    def _forward(
        self, tails: list[Any], cached: int, cache: Any, *, keep: int | list[int], use_cache: bool
    ) -> Any:
        tokens = padded(tails, tails[0][-1], self.model.device)
        mask = tokens.new_ones(len(tails), cached + tokens.shape[1])
        arguments = {"input_ids": tokens, "attention_mask": mask, "use_cache": use_cache}
        if cache is not None:
            arguments[self._cache_argument] = fork = copy.deepcopy(cache)
            if len(tails) > 1:
                fork.batch_repeat_interleave(len(tails))
        if "logits_to_keep" in self._accepted:
            # Left on the CPU, an index suits whichever device holds the last layer.
            arguments["logits_to_keep"] = keep if isinstance(keep, int) else torch.tensor(keep)
        return self.model(**arguments)

    def _can_share(self, longest: int) -> bool:
        """Only plain key-value caches can be forked. Other models get whole sequences."""
        if self._cache_argument not in self._accepted or _rescales(self.model.config, longest):
            return False
        cache = _cache_of(self._forward([[1, 1]], 0, None, keep=1, use_cache=True))
        plain = (DynamicLayer, DynamicSlidingWindowLayer)
        return type(cache) is DynamicCache and all(type(layer) in plain for layer in cache.layers)


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _cache_of(output: Any) -> Any:
    return output["cache"] if "cache" in output else output.get("past_key_values")


def _rescales(config: Any, longest: int) -> bool:
    """Whether positions are encoded by a sequence's whole length, as in Phi-3 past 4,096 tokens."""
    text = config.get_text_config()
    rope = getattr(text, "rope_parameters", None) or {}
    if rope.get("rope_type") not in ("longrope", "dynamic"):
        return False
    return bool(
        longest > rope.get("original_max_position_embeddings", text.max_position_embeddings)
    )
