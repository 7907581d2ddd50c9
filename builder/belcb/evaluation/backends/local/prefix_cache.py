"""The likelihood of choices after many contexts, computing each shared prefix once.

Sorted sequences form a tree: the instruction, under it each premise, under that each hypothesis.
A branch is run once and its KV cache is handed down. Leaves are batched by length and padded on
the right, where a causal model cannot see the padding, so no mask or position needs adjusting.
On a CPU, where the model allows it, the branches under the instruction are run in packs instead.
"""

import copy
import inspect
import math
import os
from array import array
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any, NamedTuple, TypeVar

import torch
from transformers import PreTrainedModel
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from belcb.evaluation.backends.local.errors import is_out_of_memory
from belcb.evaluation.backends.local.kernels import is_float32_on_cpu
from belcb.evaluation.backends.local.layers import LastBlock
from belcb.evaluation.backends.local.packing import Pack, common_length, pack_spans
from belcb.evaluation.backends.local.scorer import Limits, alike, padded

K = TypeVar("K")

# A pass has a fixed cost of about this many tokens, so a smaller saving is not worth one.
WORTH_A_PASS = 64
# Stops transformers copying the keys for each head, which only GPU kernels need.
_SHARED_KEYS = "TRANSFORMERS_SDPA_FORCE_GQA"


class Encoded(NamedTuple):
    """The tokens before the answer, and each choice's own."""

    context: Any
    choices: tuple[tuple[int, ...], ...]


@dataclass(eq=False)
class Query:
    """One row of a pass. It gives the `logprobs` of choices that begin after token `start`."""

    tokens: Any
    start: int
    logprobs: dict[tuple[int, ...], float] = field(default_factory=dict)


class PrefixRunner:
    """Scores choices with a causal model."""

    def __init__(self, model: Any, limits: Limits) -> None:
        self.model, self.limits, self._last_block = model, limits, LastBlock(model)
        inner = next((m for m in model.modules() if isinstance(m, PreTrainedModel)), model)
        self._accepted = inspect.signature(inner.forward).parameters
        self._head = inner.get_output_embeddings()
        self._cache_argument = "cache" if "cache" in self._accepted else "past_key_values"

    def run(
        self, items: Mapping[K, Encoded], answered: Callable[[dict[K, list[float]]], Any]
    ) -> None:
        """Each choice's log-probability, from one row that runs through all its tokens.

        After each batch, `answered` gets the items whose last choice that batch scored.
        """
        queries: dict[object, Query] = {}

        def ask(context: Any, choice: tuple[int, ...], others: Sequence[tuple[int, ...]]) -> Query:
            # A choice's last token is never read, so another choice's row may serve it too.
            stem = max((c[:-1] for c in others if c[: len(choice) - 1] == choice[:-1]), key=len)
            query = Query(context + array("i", stem), len(context) - 1)
            query = queries.setdefault((context.tobytes(), stem), query)
            query.logprobs[choice] = torch.nan
            return query

        asked = {key: [(ask(text, c, own), c) for c in own] for key, (text, own) in items.items()}
        served, unscored = defaultdict(list), set(queries.values())
        for key, choices in asked.items():
            for query, _ in choices:
                served[query].append(key)

        def finish(batch: list[Query]) -> None:
            unscored.difference_update(batch)
            touched = (key for query in batch for key in served[query])
            whole = (key for key in touched if unscored.isdisjoint(q for q, _ in asked[key]))
            answered({key: [query.logprobs[c] for query, c in asked[key]] for key in whole})

        self._finish = finish
        with ExitStack() as restore:
            if self.model.device.type == "cpu" and _SHARED_KEYS not in os.environ:
                os.environ[_SHARED_KEYS] = "1"
                restore.callback(os.environ.pop, _SHARED_KEYS, None)
            self._run(list(queries.values()))

    def _run(self, queries: Sequence[Query]) -> None:
        longest = max((query.tokens for query in queries), key=len)
        whole = self._probe(longest[:8])
        self._last_block.try_layers(lambda: self._logprobs([Query(longest[:4], 3)], 0, None)[0])
        if _needs_whole_texts(self.model, len(longest)):
            # Padding would change the scores, and so would a longer sequence run earlier.
            for query in sorted(queries, key=lambda query: len(query.tokens)):
                self._run_leaves([query], 0, None)
            return
        ordered = sorted(queries, key=lambda query: query.tokens)
        if self._can_share(longest, whole):
            if self._run_packed(ordered):
                return
            ordered = self._run_branches(ordered, 0, None)
        self._run_leaves(ordered, 0, None)

    def _run_packed(self, queries: list[Query]) -> bool:
        """Finish them all in packs, or else leave the unfinished ones in the list."""
        is_sdpa = self.model.config.get_text_config()._attn_implementation == "sdpa"
        fits_window = max(len(query.tokens) for query in queries) < self._window
        if not (is_float32_on_cpu(self.model) and is_sdpa and fits_window and queries[1:]):
            return False
        common = common_length(queries[0].tokens, queries[-1].tokens)
        cached = min(common, *(query.start for query in queries))
        cache = self._extended(queries[0].tokens[:cached], 0, None) if cached else None
        tails, is_trusted = [query.tokens[cached:] for query in queries], False
        for span in pack_spans(tails, self.limits):
            batch, pack = queries[span], Pack(tails[span], cached)
            if not batch[1:]:
                self._record(batch, self._logprobs(batch, cached, cache))
            elif is_trusted:
                self._record(batch, self._packed_logprobs(batch, pack, cache))
            elif logprobs := self._checked_logprobs(batch, pack, cache):
                self._record(batch, logprobs)
                is_trusted = True
            else:
                del queries[: span.start]
                return False
        return True

    def _checked_logprobs(self, queries: list[Query], pack: Pack, cache: Any) -> Any:
        """None for a model that takes no mask or positions from us, or ignores them."""
        try:
            packed = self._packed_logprobs(queries, pack, cache)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            if is_out_of_memory(error):
                raise
            return None
        [alone] = self._logprobs(queries[-1:], pack.cached, cache)
        return packed if alike(packed[-1], alone, self.model) else None

    def _run_branches(self, queries: list[Query], cached: int, cache: Any) -> list[Query]:
        """Finish the queries that gain from a longer cache than this one, and return the rest."""
        first, last = queries[0].tokens, queries[-1].tokens
        common = common_length(first, last)
        if len(queries) == 1 or common == len(last):
            return queries
        shared = min(common, *(query.start for query in queries))  # A cache holds no logits.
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
        for batch in self.limits.batches(queries, lambda query: len(query.tokens)):
            self._record(batch, self._logprobs(batch, cached, cache))

    def _record(self, queries: list[Query], logprobs: Any) -> None:
        for query, rows in zip(queries, logprobs, strict=True):
            for choice in query.logprobs:
                query.logprobs[choice] = rows[range(len(choice)), list(choice)].sum().item()
        self._finish(queries)

    def _extended(self, tokens: Any, cached: int, cache: Any) -> Any:
        if cache is not None:  # A layer replaces its tensors, so only the layers are copied.
            cache = copy.copy(cache)
            cache.layers = list(map(copy.copy, cache.layers))
        output, _ = self._forward([tokens], cached, cache, [], use_cache=True)
        return output["cache"] if "cache" in output else output.get("past_key_values")

    def _logprobs(self, queries: list[Query], cached: int, cache: Any) -> Any:
        """For each query, the float32 log-probabilities after each token from its `start` on."""
        spans = [range(query.start - cached, len(query.tokens) - cached) for query in queries]
        tails, lent = [q.tokens[cached:] for q in queries], _LentCache(cache) if cached else None
        _, logits = self._forward(tails, cached, lent, spans, use_cache=cached > 0)
        return logits.float().log_softmax(-1).split(list(map(len, spans)))

    def _packed_logprobs(self, queries: list[Query], pack: Pack, cache: Any) -> Any:
        cached, lent = pack.cached, _LentCache(cache) if pack.cached else None
        spans = [path[q.start - cached :] for q, path in zip(queries, pack.paths, strict=True)]
        arguments = pack.arguments() | {"use_cache": cached > 0}
        with pack.attending():
            _, logits = self._forward(
                [pack.tokens], cached, lent, [list(chain(*spans))], **arguments
            )
        return logits.float().log_softmax(-1).split(list(map(len, spans)))

    def _forward(
        self, tails: list[Any], cached: int, cache: Any, spans: Sequence[Sequence[int]], **more: Any
    ) -> tuple[Any, Any]:
        """The model's output, and the logits at each row's span. No others are computed."""
        tokens = padded(tails, tails[0][-1], self.model.device)
        mask = tokens.new_ones(len(tails), cached + tokens.shape[1])
        arguments = {"input_ids": tokens, "attention_mask": mask, **more}
        if cache is not None:
            arguments[self._cache_argument] = cache
        # Counted from the end, since prompt tuning puts tokens of its own in front.
        rows = [row for row, span in enumerate(spans) for _ in span]
        columns = [column - tokens.shape[1] for span in spans for column in span]
        narrowed = []

        def narrow(_: Any, inputs: Any) -> Any:
            narrowed.append(True)
            return inputs[0][rows, columns][None]

        with ExitStack() as hooks:
            hooks.enter_context(self._last_block.reading(tokens.shape, (rows, columns)))
            if self._head is not None and "logits_to_keep" in self._accepted:
                hooks.enter_context(self._head.register_forward_pre_hook(narrow))
            output = self.model(**arguments)
        return output, output.logits[0] if narrowed else output.logits[rows, columns]

    def _probe(self, tokens: Any) -> Any:
        """Plain scores. A model that sees ahead would see its answer, so it is refused."""
        half = len(tokens) // 2
        probes = [Query(tokens, 0), Query(tokens[:half] + tokens[: len(tokens) - half], 0)]
        one, other = self._logprobs(probes, 0, None)
        if not alike(one[:half], other[:half], self.model):
            raise ValueError("it reads a text in both directions, so it cannot continue one")
        return one

    def _can_share(self, longest: Any, whole: Any) -> bool:
        """Only a plain key-value cache is shared, and only if it gives a whole pass's scores."""
        if self._cache_argument not in self._accepted or len(longest) < WORTH_A_PASS:
            return False
        probes = [Query(longest[:8], 7), Query(longest[:6], 5)]
        try:
            cache = self._extended(longest[:4], 0, None)
            plain = (DynamicLayer, DynamicSlidingWindowLayer)
            if type(cache) is not DynamicCache or any(type(x) not in plain for x in cache.layers):
                return False
            self._window = min(getattr(layer, "sliding_window", math.inf) for layer in cache.layers)
            shared = torch.cat(self._logprobs(probes, 4, cache))
        except (RuntimeError, AttributeError):  # The model reaches into its cache.
            return False
        return alike(shared, whole[[7, 5]], self.model)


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


def _needs_whole_texts(model: Any, longest: int) -> bool:
    """Some adapters add or seek tokens, and Phi-3 encodes positions anew past 4,096 tokens."""
    for adapter in getattr(model, "peft_config", {}).values():
        if adapter.is_prompt_learning or getattr(adapter, "alora_invocation_tokens", None):
            return True
    text = model.config.get_text_config()
    rope = getattr(text, "rope_parameters", None) or {}
    if rope.get("rope_type") not in ("longrope", "dynamic"):
        return False
    return bool(
        longest > rope.get("original_max_position_embeddings", text.max_position_embeddings)
    )
