"""Float32 products through oneDNN, which ships with torch, on a processor where that is quicker.

torch's default is MKL. The two are level on some processors, and on others MKL takes more than
twice as long. Each is timed once, and the precision is the same.
"""

import os
import timeit
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# How many times quicker oneDNN must be to replace torch's kernel.
_WORTH_FOR_LAYERS = 1.15
# torch's own attention is one fused step, so it takes a larger gain to beat it.
_WORTH_FOR_ATTENTION = 1.5
# Below this many multiplications, the cost of a call to oneDNN outweighs its gain.
SMALLEST_PRODUCT = 2**21
_LARGEST_KEPT_BYTES = 29 * 2**20
_PLAIN = (torch.Tensor, torch.nn.Parameter)


def quickest_kernels(model: Any) -> AbstractContextManager[Any]:
    """A context in which this thread's large products use the quicker kernel.

    The model is not changed.
    """
    if not is_float32_on_cpu(model):
        return nullcontext()
    # Once it has freed a block this large, glibc keeps smaller ones. Otherwise it hands each
    # layer's activations back to the system, and every page of the next layer's must be faulted in.
    torch.empty(_LARGEST_KEPT_BYTES, dtype=torch.uint8)
    kernels = quicker_kernels()
    return Replaced(kernels) if kernels else nullcontext()


def is_float32_on_cpu(model: Any) -> bool:
    return bool(model.device.type == "cpu" and model.dtype == torch.float32)


class Replaced(TorchFunctionMode):
    """A context in which `kernels` stand in for torch functions.

    A kernel takes its function's arguments, and returns None where it does not apply.
    """

    def __init__(self, kernels: dict[Any, Callable[..., Any]]) -> None:
        self.kernels = kernels

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        kernel = self.kernels.get(function)
        result = kernel(*args, **kwargs) if kernel else None
        return function(*args, **kwargs) if result is None else result


@cache
def quicker_kernels() -> dict[Any, Callable[..., Any]]:
    """The kernels that are quicker on this machine, keyed by the torch function they replace."""
    if not (torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()):
        return {}
    # oneDNN and torch each keep 1,024 kernels, some 200 MB, though a batch's shapes seldom recur.
    for capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(capacity, "64")
    gain = _gain()
    kernels: dict[Any, Callable[..., Any]] = {}
    if gain > _WORTH_FOR_LAYERS:
        kernels |= {functional.linear: linear, torch.addmm: addmm}
    if gain > _WORTH_FOR_ATTENTION:
        kernels[functional.scaled_dot_product_attention] = attention
    return kernels


def _gain() -> float:
    """How many times quicker oneDNN is. The two take turns, so that a busy moment slows both."""
    values, weight = torch.ones(512, 768), torch.ones(1024, 768)
    mkl_seconds, onednn_seconds = [], []
    for _ in range(8):
        mkl_seconds.append(timeit.timeit(partial(functional.linear, values, weight), number=1))
        onednn_seconds.append(timeit.timeit(partial(_product, values, weight), number=1))
    return min(mkl_seconds) / min(onednn_seconds)


def linear(input: Any, weight: Any, bias: Any = None) -> Any:
    if not _are_plain(input, weight, bias) or input.dim() < 2 or weight.dim() != 2:
        return None
    if input.numel() * len(weight) < SMALLEST_PRODUCT or (bias is not None and bias.dim() != 1):
        return None
    return _product(input, weight, bias)


def addmm(input: Any, mat1: Any, mat2: Any, **scales: Any) -> Any:
    """GPT-2 and its kin write a linear layer this way."""
    if scales or input.shape != mat2.shape[1:]:
        return None
    return linear(mat1, mat2.T, input)


def attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """Two products and a softmax for each key head, taking all its query heads at once."""
    if dropout_p or is_causal or query.dim() != 4 or not _are_plain(query, key, value):
        return None
    rows, heads, length, width = query.shape
    key_rows, key_heads, keys, _ = key.shape
    group = heads // key_heads
    if key_rows != rows or group * length * keys * width < SMALLEST_PRODUCT:
        return None
    if scale is None:
        scale = width**-0.5
    scaled = (query * scale).unflatten(1, (key_heads, group))
    bias = None if attn_mask is None else _as_bias(attn_mask).expand(rows, heads, length, keys)
    output = query.new_empty(rows, length, heads, value.shape[-1]).transpose(1, 2)
    for row in range(rows):
        for head in range(key_heads):
            query_heads = slice(head * group, (head + 1) * group)
            scores = _product(scaled[row, head], key[row, head])
            if bias is not None:
                scores += bias[row, query_heads]
            torch.softmax(scores, -1, out=scores)
            output[row, query_heads] = _product(scores, value[row, head].T)
    return output


def _as_bias(mask: Any) -> Any:
    """The mask as an additive bias. -inf would make NaN of a padding token that sees nothing."""
    lowest = torch.finfo(torch.float32).min
    return torch.where(mask, 0.0, lowest) if mask.dtype == torch.bool else mask


def _product(values: Any, weight: Any, bias: Any = None) -> Any:
    """`values` times the transposed weight. oneDNN has no quick kernel for a weight with gaps."""
    dense = weight if weight.T.is_contiguous() else weight.contiguous()
    return torch.ops.mkldnn._linear_pointwise(values, dense, bias, "none", [], "")


def _are_plain(*tensors: Any) -> bool:
    return all(
        type(tensor) in _PLAIN and tensor.dtype == torch.float32 and tensor.is_cpu
        for tensor in tensors
        if tensor is not None
    )
