"""Running a model's linear layers through oneDNN, which ships with torch.

For float32 on x86, torch calls MKL. On some AMD processors that takes more than twice as long as
oneDNN does for the same product at the same precision; on others the two are level.
"""

import os
from typing import Any

import torch


class _OneDnnLinear(torch.nn.Linear):
    """For inference only: the operator has no gradient."""

    def forward(self, values: Any) -> Any:
        return torch.ops.mkldnn._linear_pointwise(values, self.weight, self.bias, "none", [], "")


def use_onednn(model: Any) -> None:
    """Leaves alone a layer that is quantised, offloaded, or not in float32 on the CPU."""
    mkl, onednn = torch.backends.mkl, torch.backends.mkldnn
    if not (mkl.is_available() and onednn.is_available() and onednn.enabled):
        return
    # oneDNN and torch each keep 1,024 kernels, some 200 MB, though a batch's shapes seldom recur.
    for capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(capacity, "16")
    for layer in model.modules():
        if (
            type(layer) is torch.nn.Linear
            and type(layer.weight) is torch.nn.Parameter
            and (layer.weight.device.type, layer.weight.dtype) == ("cpu", torch.float32)
        ):
            layer.__class__ = _OneDnnLinear
