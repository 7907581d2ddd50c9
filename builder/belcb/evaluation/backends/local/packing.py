"""Several sequences as one row, in which the tokens that they begin with alike stand once.

Such a row has no padding, and is long enough for a processor's products to run at full speed.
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
    """The row after `cached` tokens. `paths` has each sequence's columns in it."""

    def __init__(self, tails: Sequence[Sequence[int]], cached: int) -> None:
        self.cached, self.tokens, self.positions = cached, list[int](), list[int]()
        self.paths: list[list[int]] = []
        self._blocks: list[_Block] = []
        for tail, shared in zip(tails, _shared_lengths(tails), strict=True):
            self._add(tail, shared)

    def _add(self, tail: Sequence[int], shared: int) -> None:
        start = len(self.tokens)
        self.tokens += tail[shared:]
        self.positions += range(self.cached + shared, self.cached + len(tail))
        inherited = self.paths[-1][:shared] if shared else []
        self.paths.append([*inherited, *range(start, len(self.tokens))])
        if new := len(tail) - shared:
            keys = torch.tensor([*range(self.cached), *(self.cached + c for c in self.paths[-1])])
            later = torch.full((new, len(keys)), torch.finfo(torch.float32).min)
            bias = later.triu(len(keys) - new + 1)
            self._blocks.append(_Block(slice(start, start + new), keys, bias))

    def arguments(self) -> dict[str, Any]:
        """What tells a model that the row is no plain sequence."""
        self._mask = torch.zeros(1, 1, len(self.tokens), self.cached + len(self.tokens)).bool()
        for tokens, keys, bias in self._blocks:
            self._mask[0, 0, tokens, keys] = bias == 0
        return {"attention_mask": self._mask, "position_ids": torch.tensor([self.positions])}

    def attending(self) -> AbstractContextManager[Any]:
        """Within it, attention under the mask computes only what the mask lets through."""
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
    """Which of the sorted tails go together. One over the limit goes alone."""
    shared, start = [*_shared_lengths(tails), -1], 0
    while start < len(tails):
        end, size = start + 1, len(tails[start])
        while end < len(tails) and end - start != limits.items:
            if (size := size + len(tails[end]) - shared[end]) > limits.pack_tokens:
                break
            end += 1
        # What two packs share is computed twice, so the cut comes where that is least.
        end = min(range(end, (start + end) // 2, -1), key=lambda cut: shared[cut])
        yield slice(start, end)
        start = end


def _shared_lengths(tails: Sequence[Sequence[int]]) -> list[int]:
    """How many tokens each begins with like the one before."""
    return [0, *starmap(common_length, pairwise(tails))]


def common_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
