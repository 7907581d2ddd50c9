"""Loading a checkpoint's weights and adapter, on the right device and at a precision that fits."""

import os
from importlib.util import find_spec
from typing import Any

import psutil
import torch
from transformers import BitsAndBytesConfig

from belcb.errors import UserError
from belcb.evaluation.backends.checkpoints import Checkpoint, Location, explained, loading
from belcb.options import Options

# The share of memory that weights may take. The rest is for activations and the KV cache.
WEIGHTS_SHARE = 0.85
_SPREADS = ("auto", "balanced", "balanced_low_0", "sequential")
# For a model that is too large, from the least loss of precision or speed to the most.
_REMEDIES: dict[str, dict[str, Any]] = {
    "--dtype bfloat16": {"dtype": "bfloat16"},
    "--device-map auto": {"device_map": "auto"},
    "--load-in-4bit": {"load_in_4bit": True},
    "--device-map auto --dtype bfloat16": {"device_map": "auto", "dtype": "bfloat16"},
}


def choose_device(options: Options, default: Any) -> Any:
    if options.device_map and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        raise UserError(
            "device_map spreads one model over a machine's GPUs. Start one process on each machine."
        )
    if not options.device_map or options.device_map in _SPREADS:
        return default
    remedy = f"Leave it out, or give a device that torch has, or one of: {', '.join(_SPREADS)}."
    with explained(f"Cannot use the device_map {options.device_map}", remedy):
        return torch.empty(0, device=options.device_map).device


def load_weights(
    checkpoint: Checkpoint, auto_class: Any, options: Options, device: Any, dtype_name: str
) -> Any:
    """The model, ready to score."""
    dtype, spread = getattr(torch, dtype_name), options.device_map in _SPREADS
    settings = {"dtype": dtype, "device_map": options.device_map if spread else {"": device}}
    if options.load_in_4bit:
        if not find_spec("bitsandbytes"):
            raise UserError("4-bit loading needs bitsandbytes. Run `pip install bitsandbytes`.")
        settings["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    if checkpoint.adapter:
        # transformers would attach an adapter that lies beside the weights, and check neither.
        settings.update(adapter_kwargs={"subfolder": "no-adapter"}, config=checkpoint.config)
    model, report = checkpoint.load(auto_class, output_loading_info=True, **settings)
    missing = sorted(report["missing_keys"])
    if checkpoint.adapter:
        model, supplied = _adapted(model, checkpoint.adapter)
        missing = [key for key in missing if not any(name.endswith(key) for name in supplied)]
    if missing:
        raise UserError(
            f"{checkpoint.source} lacks {len(missing)} weights, such as {missing[0]}, which would "
            "be random. Name a whole checkpoint, or train a head with `belcb finetune`."
        )
    return model.eval()


def _adapted(model: Any, adapter: Location) -> tuple[Any, list[str]]:
    """The model under the adapter, and the names of the adapter's weights."""
    from peft import PeftModel, load_peft_weights

    remedy = "Check its base model, or merge the two with peft's merge_and_unload and save that."
    with explained(f"Cannot apply the adapter {adapter.source}", remedy):
        weights = load_peft_weights(adapter.source, "cpu", revision=adapter.revision)
        table = model.get_input_embeddings()
        own = next(name for name, module in model.named_modules() if module is table)
        for name in (f"{own}.weight", f"{own}.base_layer.weight"):
            if (saved := weights.get(f"base_model.model.{name}")) is not None:
                model.resize_token_embeddings(len(saved), mean_resizing=False)  # Added tokens.
        # By default peft only warns of weights that fit nowhere, and the base's scores come out.
        settings = {"revision": adapter.revision, "strict_adapter_check": "error"}
        return PeftModel.from_pretrained(model, adapter.source, **settings), list(weights)


def choose_dtype(
    checkpoint: Checkpoint, auto_class: Any, options: Options, device: Any
) -> tuple[str, str | None]:
    """The precision to load at, and why the model cannot fit if it cannot. Nothing is fetched."""
    if getattr(checkpoint.config, "quantization_config", None):
        own = str(checkpoint.config.dtype or "float32").removeprefix("torch.")
        return own if options.dtype == "auto" else options.dtype, None
    with torch.device("meta"), loading(checkpoint.source):
        own_code = checkpoint.runs_own_code
        count = auto_class.from_config(
            checkpoint.config, trust_remote_code=own_code
        ).num_parameters()
    dtype, size, room = _plan(count, options, device)
    if size <= room:
        return dtype, None
    remedy = "Serve it from a larger machine or quantised, and score it as openai:NAME."
    for flags, change in reversed(_REMEDIES.items()):
        _, needed, free = _plan(count, options.model_copy(update=change), device)
        remedy = f"It fits with {flags}." if needed <= free else remedy
    return dtype, (
        f"{checkpoint.source} is too large: its weights need {size / 1e9:.1f} GB and there is room "
        f"for {room / 1e9:.1f} GB. {remedy}"
    )


def _plan(parameters: int, options: Options, device: Any) -> tuple[str, float, float]:
    """A dtype, its weights' bytes, and the bytes open to them.

    It is float32 where that fits, since bfloat16 moves log-probabilities enough to change answers.
    """
    name, room = options.dtype, free_memory(device, options) * WEIGHTS_SHARE
    if name == "auto":
        full = device.type == "cpu" if options.load_in_4bit else parameters * 4 <= room
        name = "float32" if full else "bfloat16"
    return name, parameters * (0.6 if options.load_in_4bit else getattr(torch, name).itemsize), room


def free_memory(device: Any, options: Options) -> float:
    """Bytes open to this process. A device map may use every GPU, and then main memory."""
    main = psutil.virtual_memory().available
    if device.type != "cuda":
        return main / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if options.device_map not in _SPREADS:
        return float(torch.cuda.mem_get_info(device)[0])
    gpus = sum(torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count()))
    # Counting main memory under `auto` would choose float32 there over bfloat16 on the GPUs.
    return float(gpus if options.dtype == "auto" else gpus + main)
