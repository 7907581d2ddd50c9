"""Hooks on a model's layers for the time of a run: to skip unread work, and to keep precision."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from accelerate.utils import align_module_device

# The row and the column of each token whose output is read. Columns may count from the end.
Places = tuple[Sequence[int], Sequence[int]]


class LastBlock:
    """Past its keys and values, a model's last block need not compute tokens that nobody reads.

    Which layers those are is found by trial: the unread tokens' outputs are set to NaN, and a layer
    counts only if none of that reaches the scores.
    """

    def __init__(self, model: Any) -> None:
        self.layers: list[Any] = []
        depth = getattr(model.config.get_text_config(), "num_hidden_layers", None)
        stacks = [
            module
            for module in model.modules()
            if isinstance(module, torch.nn.ModuleList) and len(module) == depth
        ]
        self._untried: list[Any] = []
        on_cpu = model.device.type == "cpu"  # On a GPU, the gain is too small for a trial.
        if len(stacks) == 1 and on_cpu:
            last_block = stacks[0][-1]
            self._untried = [m for m in last_block.modules() if type(m) is torch.nn.Linear]
        self._filler = 0.0

    def try_layers(self, scores: Callable[[], Any]) -> None:
        """Find the `layers` that may skip tokens. `scores` makes a short pass under `reading`."""
        skippable = []
        self._filler = torch.nan
        for layer in self._untried:
            self.layers = [layer]
            calls: list[None] = []
            with layer.register_forward_hook(lambda *_, calls=calls: calls.append(None)):
                is_unread = not scores().isnan().any()
            # One that is called twice also serves something else, which may have the tokens' shape.
            if is_unread and len(calls) == 1:
                skippable.append(layer)
        self.layers = skippable
        self._untried = []
        self._filler = 0.0

    @contextmanager
    def reading(self, shape: Sequence[int], places: Places) -> Iterator[None]:
        """For one pass over tokens of that shape, have `layers` compute only the `places`."""
        rows, columns = (torch.tensor(place, dtype=torch.long) for place in places)
        narrowed = set()

        def narrow(layer: Any, inputs: Any) -> Any:
            if inputs and inputs[0].shape[:-1] == tuple(shape):
                narrowed.add(layer)
                return inputs[0][rows, columns]

        def widen(layer: Any, _: Any, output: Any) -> Any:
            if layer in narrowed:
                narrowed.remove(layer)
                whole = output.new_full((*shape, output.shape[-1]), self._filler)
                return whole.index_put_((rows, columns), output)

        with ExitStack() as hooks:
            for layer in self.layers:
                hooks.enter_context(layer.register_forward_pre_hook(narrow))
                hooks.enter_context(layer.register_forward_hook(widen))
            yield


@contextmanager
def nearby_positions(model: Any) -> Iterator[None]:
    """Show disentangled attention only the middle of its table of distances.

    Each layer scores each token against the whole table, but a short text reaches only the middle.
    """

    def show_middle(half: int, layer: Any, args: Any, kwargs: Any) -> Any:
        table = kwargs.get("rel_embeddings")
        distances = kwargs.get("relative_pos")
        if table is None or distances is None:
            return None
        layer.pos_ebd_size = reach = min(int(distances.abs().max()) + 1, half)
        return args, kwargs | {"rel_embeddings": table[half - reach : half + reach]}

    with ExitStack() as undo:
        for layer in model.modules():
            if half := getattr(layer, "pos_ebd_size", None):
                hook = layer.register_forward_pre_hook(partial(show_middle, half), with_kwargs=True)
                undo.enter_context(hook)
                undo.callback(setattr, layer, "pos_ebd_size", half)
        yield


@contextmanager
def float32_logits(head: Any, outputs: Collection[int]) -> Iterator[None]:
    """Recompute the logits of these few `outputs` in float32.

    bfloat16 rounds logits to steps of up to 0.125, and so makes ties.
    """
    with ExitStack() as hooks:
        if type(head) is torch.nn.Linear and head.weight.dtype in (torch.bfloat16, torch.float16):
            chosen = sorted(outputs)
            weight = _rows_of(head, "weight", chosen)
            bias = _rows_of(head, "bias", chosen)

            def recompute(_: Any, inputs: Any, output: Any) -> Any:
                logits = output.float()
                states = inputs[0].to(weight.device, torch.float32)
                exact = torch.nn.functional.linear(states, weight, bias)
                logits[..., chosen] = exact.to(logits.device)
                return logits

            hooks.enter_context(head.register_forward_hook(recompute))
        yield


def _rows_of(layer: Any, name: str, rows: list[int]) -> Any:
    with align_module_device(layer):  # A device map may have offloaded it.
        values = getattr(layer, name)
        return None if values is None else values[rows].float()
