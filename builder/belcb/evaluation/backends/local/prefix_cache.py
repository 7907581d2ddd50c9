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

# A forward pass has a fixed cost of about this many tokens, so a smaller saving is not worth one.
WORTH_A_PASS = 64
# Stops transformers copying the keys for each head, which only GPU kernels need.
_SHARED_KEYS = "TRANSFORMERS_SDPA_FORCE_GQA"


class Encoded(NamedTuple):
    """The tokens before the answer, and the tokens of each choice."""

    context: Any
    choices: tuple[tuple[int, ...], ...]


@dataclass(eq=False)
class Query:
    """One row of a pass. It gives the `logprobs` of choices that begin after token `start`."""

    tokens: Any
    start: int
    logprobs: dict[tuple[int, ...], float] = field(default_factory=dict)


# Called with each batch of queries once their `logprobs` are filled in.
OnScored = Callable[[list[Query]], None]


class PrefixRunner:
    """Scores choices with a causal model.

    In its methods, `cache` holds the keys and values of the queries' first `cached` tokens.
    """

    def __init__(self, model: Any, limits: Limits) -> None:
        self.model = model
        self.limits = limits
        self._last_block = LastBlock(model)
        inner = next((m for m in model.modules() if isinstance(m, PreTrainedModel)), model)
        self._forward_parameters = inspect.signature(inner.forward).parameters
        self._head = inner.get_output_embeddings()
        self._cache_argument = "cache" if "cache" in self._forward_parameters else "past_key_values"

    def run(
        self, items: Mapping[K, Encoded], answered: Callable[[dict[K, list[float]]], Any]
    ) -> None:
        """Find each choice's log-probability, from one row that runs through all its tokens.

        After each batch, `answered` gets the items whose last choice that batch scored.
        """
        queries, queries_of_item = _plan_queries(items)
        items_of_query = defaultdict(list)
        for key, item_queries in queries_of_item.items():
            for query in item_queries:
                items_of_query[query].append(key)
        unscored = set(queries)

        def report_finished_items(batch: list[Query]) -> None:
            unscored.difference_update(batch)
            finished = {}
            for key in chain.from_iterable(items_of_query[query] for query in batch):
                if unscored.isdisjoint(queries_of_item[key]):
                    pairs = zip(queries_of_item[key], items[key].choices, strict=True)
                    finished[key] = [query.logprobs[choice] for query, choice in pairs]
            answered(finished)

        with ExitStack() as restore:
            if self.model.device.type == "cpu" and _SHARED_KEYS not in os.environ:
                os.environ[_SHARED_KEYS] = "1"
                restore.callback(os.environ.pop, _SHARED_KEYS, None)
            self._run(queries, report_finished_items)

    def _run(self, queries: Sequence[Query], on_scored: OnScored) -> None:
        """Score all the queries in the quickest way that gives this model's plain scores."""
        longest = max((query.tokens for query in queries), key=len)
        plain_logprobs = self._probe(longest[:8])
        self._last_block.try_layers(lambda: self._logprobs([Query(longest[:4], 3)], 0, None)[0])
        if _needs_whole_texts(self.model, len(longest)):
            # Padding would change the scores, and so would a longer sequence run earlier.
            for query in sorted(queries, key=lambda query: len(query.tokens)):
                self._run_leaves([query], 0, None, on_scored)
            return
        remaining = sorted(queries, key=lambda query: query.tokens)
        window = self._shared_cache_window(longest, plain_logprobs)
        if window is not None:
            if len(remaining) > 1 and len(longest) < window and _can_pack(self.model):
                remaining = self._run_packed(remaining, on_scored)
            if remaining:
                remaining = self._run_branches(remaining, 0, None, on_scored)
        self._run_leaves(remaining, 0, None, on_scored)

    def _run_packed(self, queries: list[Query], on_scored: OnScored) -> list[Query]:
        """Score sorted queries in packs. If the model fails the first pack, return the rest."""
        common = common_length(queries[0].tokens, queries[-1].tokens)
        cached = min(common, *(query.start for query in queries))
        cache = self._extended_cache(queries[0].tokens[:cached], 0, None) if cached else None
        tails = [query.tokens[cached:] for query in queries]
        is_trusted = False
        for span in pack_spans(tails, self.limits):
            batch = queries[span]
            pack = Pack(tails[span], cached)
            if len(batch) == 1:
                self._record(batch, self._logprobs(batch, cached, cache))
            elif is_trusted:
                self._record(batch, self._packed_logprobs(batch, pack, cache))
            elif logprobs := self._checked_logprobs(batch, pack, cache):
                self._record(batch, logprobs)
                is_trusted = True
            else:
                return queries[span.start :]
            on_scored(batch)
        return []

    def _checked_logprobs(self, queries: list[Query], pack: Pack, cache: Any) -> Any:
        """The pack's logprobs, or None if the model rejects or ignores its mask or positions."""
        try:
            packed = self._packed_logprobs(queries, pack, cache)
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            if is_out_of_memory(error):
                raise
            return None
        [alone] = self._logprobs(queries[-1:], pack.cached, cache)
        return packed if alike(packed[-1], alone, self.model) else None

    def _run_branches(
        self, queries: list[Query], cached: int, cache: Any, on_scored: OnScored
    ) -> list[Query]:
        """Score the sorted queries that gain from a longer cache, and return the rest."""
        first, last = queries[0].tokens, queries[-1].tokens
        common = common_length(first, last)
        if len(queries) == 1 or common == len(last):
            return queries
        shared = min(common, *(query.start for query in queries))  # A cache holds no logits.
        saved_tokens = (shared - cached) * (len(queries) - 1)
        extends_cache = saved_tokens >= WORTH_A_PASS
        if extends_cache:
            cache = self._extended_cache(first[cached:shared], cached, cache)
            cached = shared
        leaves = []
        for _, branch in groupby(queries, key=lambda query: query.tokens[common : common + 1]):
            leaves += self._run_branches(list(branch), cached, cache, on_scored)
        if not extends_cache:
            return leaves
        self._run_leaves(leaves, cached, cache, on_scored)
        return []

    def _run_leaves(
        self, queries: list[Query], cached: int, cache: Any, on_scored: OnScored
    ) -> None:
        for batch in self.limits.batches(queries, lambda query: len(query.tokens)):
            self._record(batch, self._logprobs(batch, cached, cache))
            on_scored(batch)

    def _record(self, queries: list[Query], logprobs: Any) -> None:
        """Give each choice of each query the sum of its tokens' log-probabilities."""
        for query, rows in zip(queries, logprobs, strict=True):
            for choice in query.logprobs:
                query.logprobs[choice] = rows[range(len(choice)), list(choice)].sum().item()

    def _extended_cache(self, tokens: Any, cached: int, cache: Any) -> Any:
        """A new cache that also holds `tokens`."""
        if cache is not None:  # A layer replaces its tensors, so only the layers are copied.
            cache = copy.copy(cache)
            cache.layers = list(map(copy.copy, cache.layers))
        output, _ = self._forward([tokens], cached, cache, [], use_cache=True)
        return output["cache"] if "cache" in output else output.get("past_key_values")

    def _logprobs(self, queries: list[Query], cached: int, cache: Any) -> Any:
        """For each query, the float32 log-probabilities after each token from its `start` on."""
        spans = [range(query.start - cached, len(query.tokens) - cached) for query in queries]
        tails = [query.tokens[cached:] for query in queries]
        lent = _LentCache(cache) if cached else None
        _, logits = self._forward(tails, cached, lent, spans, use_cache=cached > 0)
        return logits.float().log_softmax(-1).split(list(map(len, spans)))

    def _packed_logprobs(self, queries: list[Query], pack: Pack, cache: Any) -> Any:
        cached = pack.cached
        lent = _LentCache(cache) if cached else None
        spans = [path[q.start - cached :] for q, path in zip(queries, pack.paths, strict=True)]
        arguments = pack.arguments() | {"use_cache": cached > 0}
        columns = list(chain(*spans))
        with pack.attending():
            _, logits = self._forward([pack.tokens], cached, lent, [columns], **arguments)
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
        is_narrowed = False

        def narrow(_: Any, inputs: Any) -> Any:
            nonlocal is_narrowed
            is_narrowed = True
            return inputs[0][rows, columns][None]

        with ExitStack() as hooks:
            hooks.enter_context(self._last_block.reading(tokens.shape, (rows, columns)))
            if self._head is not None and "logits_to_keep" in self._forward_parameters:
                hooks.enter_context(self._head.register_forward_pre_hook(narrow))
            output = self.model(**arguments)
        logits = output.logits[0] if is_narrowed else output.logits[rows, columns]
        return output, logits

    def _probe(self, tokens: Any) -> Any:
        """A plain pass's logprobs. A model that sees ahead would see its answer, so is refused."""
        half = len(tokens) // 2
        other_ending = tokens[:half] + tokens[: len(tokens) - half]
        plain, changed = self._logprobs([Query(tokens, 0), Query(other_ending, 0)], 0, None)
        if not alike(plain[:half], changed[:half], self.model):
            raise ValueError("it reads a text in both directions, so it cannot continue one")
        return plain

    def _shared_cache_window(self, longest: Any, plain_logprobs: Any) -> float | None:
        """The cache's narrowest sliding window, or inf. None means that no cache is shared.

        Only a plain key-value cache is shared, and only if it gives `plain_logprobs`, which are
        from one pass over the first eight tokens of `longest`.
        """
        if self._cache_argument not in self._forward_parameters or len(longest) < WORTH_A_PASS:
            return None
        probes = [Query(longest[:8], 7), Query(longest[:6], 5)]
        try:
            cache = self._extended_cache(longest[:4], 0, None)
            if not _is_plain_cache(cache):
                return None
            window = min(getattr(layer, "sliding_window", math.inf) for layer in cache.layers)
            shared_logprobs = torch.cat(self._logprobs(probes, 4, cache))
        except (RuntimeError, AttributeError):  # The model reaches into its cache.
            return None
        expected = plain_logprobs[[probe.start for probe in probes]]
        return window if alike(shared_logprobs, expected, self.model) else None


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


def _plan_queries(items: Mapping[K, Encoded]) -> tuple[list[Query], dict[K, list[Query]]]:
    """The distinct queries, and for each item the query that scores each of its choices."""
    distinct: dict[object, Query] = {}
    queries_of_item: dict[K, list[Query]] = {}
    for key, (context, choices) in items.items():
        queries_of_item[key] = []
        for choice in choices:
            # A choice's last token is never read, so another choice's row may serve it too.
            stems = (other[:-1] for other in choices if other[: len(choice) - 1] == choice[:-1])
            stem = max(stems, key=len)
            query = Query(context + array("i", stem), len(context) - 1)
            query = distinct.setdefault((context.tobytes(), stem), query)
            query.logprobs[choice] = torch.nan
            queries_of_item[key].append(query)
    return list(distinct.values()), queries_of_item


def _is_plain_cache(cache: Any) -> bool:
    plain = (DynamicLayer, DynamicSlidingWindowLayer)
    return type(cache) is DynamicCache and all(type(layer) in plain for layer in cache.layers)


def _can_pack(model: Any) -> bool:
    is_sdpa = model.config.get_text_config()._attn_implementation == "sdpa"
    return is_float32_on_cpu(model) and is_sdpa


def _needs_whole_texts(model: Any, longest: int) -> bool:
    """Whether each text must be run alone and whole.

    Some adapters add or seek tokens, and Phi-3 encodes positions anew past 4,096 tokens.
    """
    for adapter in getattr(model, "peft_config", {}).values():
        if adapter.is_prompt_learning or getattr(adapter, "alora_invocation_tokens", None):
            return True
    config = model.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") not in ("longrope", "dynamic"):
        return False
    trained_length = rope.get("original_max_position_embeddings", config.max_position_embeddings)
    return bool(longest > trained_length)
