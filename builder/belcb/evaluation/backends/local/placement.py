"""Where a model's weights go, and at what precision. It is settled before they are downloaded."""

import os
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import product
from typing import Any

import psutil
import torch
from transformers.pytorch_utils import Conv1D
from transformers.quantizers import AutoHfQuantizer

from belcb.base.errors import UserError
from belcb.base.formatting import gigabytes, one_line
from belcb.evaluation.backends.local.checkpoints import Checkpoint
from belcb.evaluation.backends.local.downloads import weight_files
from belcb.evaluation.backends.local.errors import explained, loading
from belcb.evaluation.options import Options

SPREADS = ("auto", "balanced", "balanced_low_0", "sequential")
# What each device keeps free for activations. They grow far more slowly than weights do.
_SPARE_SHARE = 0.1
_MOST_SPARE_BYTES = 4e9
_FOUR_BIT_BYTES = 0.5 + 4 / 64  # Each 64 weights share a float32 scale.
# For a model that is too large, from the least loss of precision or speed to the most.
_REMEDIES: dict[str, dict[str, Any]] = {
    "--dtype auto": {"dtype": "auto"},
    "--device-map auto": {"device_map": "auto"},
    "--load-in-4bit": {"load_in_4bit": True},
    "--device-map auto --dtype bfloat16": {"device_map": "auto", "dtype": "bfloat16"},
}


@dataclass(frozen=True)
class Placement:
    """Where and how a model is loaded.

    `spread` is a device map over the GPUs. `problem` says why it cannot be loaded, if so.
    """

    device: Any
    dtype: str
    quantized: bool
    spread: str | None
    bytes_needed: float = 0
    problem: str = ""

    @property
    def precision(self) -> str:
        return f"quantised, {self.dtype}" if self.quantized else self.dtype

    @property
    def devices(self) -> str:
        is_spread = self.spread and self.device.type == "cuda"
        return f"{torch.cuda.device_count()} GPUs" if is_spread else str(self.device)


class Weights:
    """The size of a checkpoint's weights, counted on an empty model on the meta device."""

    def __init__(self, checkpoint: Checkpoint, auto_class: Any) -> None:
        self.checkpoint = checkpoint
        with torch.device("meta"), loading(checkpoint.source):
            own_code = checkpoint.runs_own_code
            empty = auto_class.from_config(checkpoint.config, trust_remote_code=own_code)
        self.count = empty.num_parameters()
        head = empty.get_output_embeddings()
        is_tied = head is not None and head.weight is empty.get_input_embeddings().weight
        if is_tied and checkpoint.read("config.json").get("tie_word_embeddings") is False:
            self.count += head.weight.numel()  # T5's are tied until loading finds them different.
        # Some layers overflow in float16, as T5's `wo` does, so they stay whole and in float32.
        float32_names = set(empty._keep_in_fp32_modules or ())
        self._float32_count = 0
        self._convertible_count = 0
        for name, layer in empty.named_modules():
            if float32_names.intersection(name.split(".")):
                self._float32_count += sum(p.numel() for p in layer.parameters(recurse=False))
            # bitsandbytes converts only these. Mixtral's experts, 97% of it, are of neither type.
            elif type(layer) in (torch.nn.Linear, Conv1D) and layer is not head:
                self._convertible_count += layer.weight.numel()

    def size(self, dtype: str, *, quantized: bool) -> float:
        if self.checkpoint.is_quantized:
            return sum(file.size for file in weight_files(self.checkpoint))
        in_four_bits = self._convertible_count if quantized else 0
        in_float32 = self._float32_count if dtype == "float16" else 0
        others = (self.count - in_four_bits - in_float32) * getattr(torch, dtype).itemsize
        return float(others + in_four_bits * _FOUR_BIT_BYTES + in_float32 * 4)


def choose_device(options: Options, default: Any) -> Any:
    if options.device_map and _local_processes() > 1:
        raise UserError(
            "device_map spreads one model over a machine's GPUs. Start one process on each machine."
        )
    if not options.device_map or options.device_map in SPREADS:
        return default
    remedy = f"Leave it out, or give a device that torch has, or one of: {', '.join(SPREADS)}."
    with explained(f"Cannot use the device_map {options.device_map}", remedy):
        return torch.empty(0, device=options.device_map).device


def place(weights: Weights, options: Options, device: Any) -> Placement:
    """The first placement that fits, of those that the options leave open."""
    name = weights.checkpoint.source
    chosen, free_bytes = _first_fit(weights, options, device)
    if chosen.bytes_needed > free_bytes:
        problem = (
            f"{name} is too large: its weights need {gigabytes(chosen.bytes_needed)} "
            f"({chosen.precision}) and there is room for {gigabytes(free_bytes)}. "
            + _remedy(weights, options, device)
        )
        return replace(chosen, problem=problem)
    return replace(chosen, problem=_missing_package(weights.checkpoint) if chosen.quantized else "")


def _missing_package(checkpoint: Checkpoint) -> str:
    name = checkpoint.source
    if not checkpoint.is_quantized:
        remedy = f"Loading {name} in 4 bits needs bitsandbytes. Run `pip install bitsandbytes`."
        return "" if find_spec("bitsandbytes") else remedy
    with suppress(Exception):  # Loading reports any other error, and knows more.
        try:
            settings = deepcopy(checkpoint.config.quantization_config)
            AutoHfQuantizer.from_config(settings, pre_quantized=True).validate_environment()
        except ImportError as error:
            return f"{name} is quantised. {one_line(str(error))}"
    return ""


def _first_fit(weights: Weights, options: Options, device: Any) -> tuple[Placement, float]:
    """The first placement that fits, or else the last one, with the bytes that are free for it."""
    for candidate in _candidates(weights.checkpoint, options, device):
        size = weights.size(candidate.dtype, quantized=candidate.quantized)
        free_bytes = _bytes_for_weights(candidate, options)
        if size <= free_bytes:
            break
    return replace(candidate, bytes_needed=size), free_bytes


def _candidates(checkpoint: Checkpoint, options: Options, device: Any) -> Iterator[Placement]:
    """Yield placements from the most precise down, since each step down can change answers."""
    on_gpu = device.type == "cuda"
    is_auto_dtype = options.dtype == "auto"
    if options.load_in_4bit or checkpoint.is_quantized:
        quantizations = [True]
    elif on_gpu and is_auto_dtype:
        quantizations = [False, True]
    else:
        quantizations = [False]
    spreads = [options.device_map if options.device_map in SPREADS else None]
    may_spread = on_gpu and not options.device_map and _local_processes() == 1
    if may_spread and torch.cuda.device_count() > 1:
        spreads.append("auto")
    for quantized, spread in product(quantizations, spreads):
        dtypes = _dtypes(checkpoint, device, quantized) if is_auto_dtype else [options.dtype]
        yield from (Placement(device, dtype, quantized, spread) for dtype in dtypes)


def _dtypes(checkpoint: Checkpoint, device: Any, quantized: bool) -> list[str]:
    half = "bfloat16" if device.type != "cuda" or gpu_has_bfloat16() else "float16"
    if checkpoint.is_quantized:
        stored = str(checkpoint.config.dtype or "float32").removeprefix("torch.")
        return [half if stored == "bfloat16" else stored]
    if quantized:
        return ["float32" if device.type == "cpu" else half]
    return ["float32", half]


def gpu_has_bfloat16() -> bool:
    """Whether the GPU has native bfloat16. An older card, such as the T4, only emulates it."""
    return bool(torch.cuda.is_available() and torch.cuda.is_bf16_supported(False))


def _remedy(weights: Weights, options: Options, device: Any) -> str:
    for flags, change in _REMEDIES.items():
        other, free_bytes = _first_fit(weights, options.model_copy(update=change), device)
        if other.bytes_needed <= free_bytes:
            return f"It fits with {flags}."
    return "Serve it from a larger machine or quantised, and score it as openai:NAME."


def _bytes_for_weights(placement: Placement, options: Options) -> float:
    devices = [placement.device]
    if placement.spread and placement.device.type == "cuda":
        devices = [torch.device("cuda", number) for number in range(torch.cuda.device_count())]
        # Main memory is slow, so it counts only on request. Quantised layers cannot go there.
        if options.device_map and options.dtype != "auto" and not placement.quantized:
            devices.append(torch.device("cpu"))
    free_on_each = map(free_memory, devices)
    return sum(free - min(free * _SPARE_SHARE, _MOST_SPARE_BYTES) for free in free_on_each)


def free_memory(device: Any) -> float:
    """The bytes available to this process, including those that torch has reserved but not used."""
    if device.type != "cuda":
        return psutil.virtual_memory().available / _local_processes()
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free, _ = torch.cuda.mem_get_info(device)
    return float(free + unused)


def _local_processes() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))
