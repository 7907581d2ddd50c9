"""Packing several sequences into one row, in which each shared prefix appears once.

Such a row has no padding, and is long enough for a CPU's matrix products to run at full speed.
Each token keeps its own position, and attends only to the tokens of its own sequence.
"""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import torch
from torch.nn.functional import scaled_dot_product_attention

from belcb.evaluation.backends.local.kernels import Replaced
from belcb.evaluation.backends.local.scorer import Limits


class _Block(NamedTuple):
    """The tokens that one sequence adds to the row, its keys, and the causal mask between them."""

    tokens: slice
    keys: Any
    bias: Any


class Pack:
    """A packed row that follows `cached` tokens. `paths` lists each sequence's columns in it."""

    def __init__(self, tails: Sequence[Sequence[int]], cached: int) -> None:
        self.cached = cached
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.paths: list[list[int]] = []
        self._blocks: list[_Block] = []
        for tail, shared in zip(tails, _shared_lengths(tails), strict=True):
            self._add(tail, shared)

    def _add(self, tail: Sequence[int], shared: int) -> None:
        start = len(self.tokens)
        self.tokens += tail[shared:]
        self.positions += range(self.cached + shared, self.cached + len(tail))
        inherited = self.paths[-1][:shared] if shared else []
        path = [*inherited, *range(start, len(self.tokens))]
        self.paths.append(path)
        if added := len(tail) - shared:
            keys = torch.tensor([*range(self.cached), *(self.cached + column for column in path)])
            masked = torch.full((added, len(keys)), torch.finfo(torch.float32).min)
            bias = masked.triu(len(keys) - added + 1)
            self._blocks.append(_Block(slice(start, start + added), keys, bias))

    def arguments(self) -> dict[str, Any]:
        """The attention mask and positions that tell a model how the row is packed."""
        self._mask = torch.zeros(1, 1, len(self.tokens), self.cached + len(self.tokens)).bool()
        for tokens, keys, bias in self._blocks:
            self._mask[0, 0, tokens, keys] = bias == 0
        return {"attention_mask": self._mask, "position_ids": torch.tensor([self.positions])}

    def attending(self) -> AbstractContextManager[Any]:
        """A context in which attention under the mask computes only what the mask lets through."""
        return Replaced({scaled_dot_product_attention: self._attention})

    def _attention(
        self, query: Any, key: Any, value: Any, attn_mask: Any = None, **more: Any
    ) -> Any:
        if attn_mask is not self._mask:
            return None
        outputs = (
            scaled_dot_product_attention(
                query[:, :, tokens],
                key.index_select(2, keys),
                value.index_select(2, keys),
                bias,
                **more,
            ).transpose(1, 2)
            for tokens, keys, bias in self._blocks
        )
        return torch.cat(list(outputs), 1).transpose(1, 2)


def pack_spans(tails: Sequence[Sequence[int]], limits: Limits) -> Iterator[slice]:
    """Yield the slice of the sorted tails for each pack. A tail over the limit goes alone."""
    shared = [*_shared_lengths(tails), -1]  # The -1 makes the very end the best place to cut.
    start = 0
    while start < len(tails):
        end = start + 1
        size = len(tails[start])
        while end < len(tails) and end - start != limits.items:
            size += len(tails[end]) - shared[end]
            if size > limits.pack_tokens:
                break
            end += 1
        # What two packs share is computed twice, so the cut comes where that is least.
        cuts_in_second_half = range(end, (start + end) // 2, -1)
        end = min(cuts_in_second_half, key=lambda cut: shared[cut])
        yield slice(start, end)
        start = end


def _shared_lengths(tails: Sequence[Sequence[int]]) -> list[int]:
    """The length of the prefix that each tail shares with the one before."""
    return [0, *starmap(common_length, pairwise(tails))]


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    """The length of the common prefix."""
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
