"""Loading a transformers checkpoint: its config, tokenizer and weights, on the right device."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import psutil
import torch
from huggingface_hub.errors import GatedRepoError
from safetensors import SafetensorError
from transformers import AutoConfig, AutoTokenizer, BitsAndBytesConfig, modeling_utils
from transformers.utils import cached_file

from belcb.errors import UserError
from belcb.evaluation.onednn import use_onednn
from belcb.evaluation.options import Options

# The share of memory that weights may take. The rest is for activations and the KV cache.
WEIGHTS_SHARE = 0.85


@dataclass(frozen=True)
class Checkpoint:
    """A folder, or a Hub id with an optional `@revision`."""

    source: str
    revision: str | None
    trust_remote_code: bool
    config: Any

    @classmethod
    def open(cls, model: str, *, trust_remote_code: bool = False) -> Self:
        folder = Path(model).expanduser()
        source, _, revision = (str(folder), "", "") if folder.is_dir() else model.partition("@")
        if folder.is_dir() and not (folder / "config.json").is_file():
            raise UserError(f"{model} has no config.json. Name a folder that holds a whole model.")
        with _explained(model):
            config = AutoConfig.from_pretrained(
                source, revision=revision or None, trust_remote_code=trust_remote_code
            )
        return cls(source, revision or None, trust_remote_code, config)

    @property
    def commit(self) -> str | None:
        """The Hub commit that the files came from."""
        if Path(self.source).is_dir():
            return None
        path = cached_file(
            self.source, "config.json", revision=self.revision, local_files_only=True
        )
        return Path(path).parent.name

    def load(self, auto_class: Any, **settings: Any) -> Any:
        with _explained(self.source):
            return auto_class.from_pretrained(
                self.source,
                revision=self.revision,
                trust_remote_code=self.trust_remote_code,
                **settings,
            )

    def tokenizer(self) -> Any:
        tokenizer = self.load(AutoTokenizer)
        if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise UserError(f"{self.source} has no tokenizer files. Save them beside the weights.")
        return tokenizer


def pair_limit(model: Any, tokenizer: Any) -> int | None:
    """The most tokens that a classifier reads. RoBERTa's positions start after its padding id."""
    if not (positions := getattr(model.config, "max_position_embeddings", None)):
        return None
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return min(positions - (0 if padding is None else padding + 1), tokenizer.model_max_length)


def load_weights(checkpoint: Checkpoint, auto_class: Any, options: Options, device: Any) -> Any:
    """The model, ready to score. One that cannot fit is refused before its weights are fetched."""
    if options.device_map and int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > 1:
        raise UserError(
            "device_map spreads one model over a machine's GPUs. Start one process on each machine."
        )
    settings: dict[str, Any] = {"device_map": options.device_map or {"": device}}
    settings["dtype"] = dtype = _choose_dtype(checkpoint, auto_class, options, device)
    if options.load_in_4bit:
        if not find_spec("bitsandbytes"):
            raise UserError("4-bit loading needs bitsandbytes. Run `pip install bitsandbytes`.")
        settings["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=dtype
        )
    with _read_tensor_by_tensor():
        model, report = checkpoint.load(auto_class, output_loading_info=True, **settings)
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"{checkpoint.source} lacks {len(missing)} weights, such as {missing[0]}, which would "
            "be random. Name a whole checkpoint, or train a head with `belcb finetune`."
        )
    use_onednn(model)
    return model.eval()


def _choose_dtype(checkpoint: Checkpoint, auto_class: Any, options: Options, device: Any) -> Any:
    """float32 where it fits, since bfloat16 moves log-probabilities enough to change answers."""
    names = ["float32", "bfloat16"] if options.dtype == "auto" else [options.dtype]
    if getattr(checkpoint.config, "quantization_config", None):
        return options.dtype
    if options.load_in_4bit and options.dtype == "auto" and device.type != "cpu":
        names = ["bfloat16"]
    with torch.device("meta"), _explained(checkpoint.source):
        outline = auto_class.from_config(
            checkpoint.config, trust_remote_code=checkpoint.trust_remote_code
        )
    parameters, room = outline.num_parameters(), free_memory(device, options) * WEIGHTS_SHARE
    for dtype in (getattr(torch, name) for name in names):
        size = parameters * (0.6 if options.load_in_4bit else dtype.itemsize)
        if size <= room:
            return dtype
    raise UserError(
        f"{checkpoint.source} is too large: its weights need {size / 1e9:.1f} GB and there is room "
        f"for {room / 1e9:.1f} GB. Try --device-map auto or --load-in-4bit, or serve it with vLLM."
    )


def free_memory(device: Any, options: Options) -> float:
    """Bytes open to this process. A device map may use every GPU, and then main memory."""
    main = psutil.virtual_memory().available
    if device.type != "cuda":
        return main / int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    if not options.device_map:
        return float(torch.cuda.mem_get_info(device)[0])
    gpus = sum(torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count()))
    # Counting main memory under `auto` would choose float32 there over bfloat16 on the GPUs.
    return float(gpus if options.dtype == "auto" else gpus + main)


@contextmanager
def _read_tensor_by_tensor() -> Iterator[None]:
    """As transformers does on Windows. A mapped file stays resident beside its float32 copy."""
    mapped = modeling_utils.safe_open

    def unmapped(*arguments: Any, **settings: Any) -> Any:
        return mapped(*arguments, **settings | {"backend": "pread"})

    modeling_utils.safe_open = unmapped
    try:
        yield
    finally:
        modeling_utils.safe_open = mapped


@contextmanager
def _explained(model: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        if isinstance(error.__cause__, GatedRepoError):
            raise UserError(
                f"{model} is gated. Accept its licence on the Hub, then set HF_TOKEN."
            ) from error
        if "trust_remote_code" in str(error):
            raise UserError(
                f"{model} runs code of its own. Read it, then pass --trust-remote-code."
            ) from error
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        raise UserError(
            f"Cannot load the model {model}: {cause}. Give a model folder, a Hub id that you can "
            "reach, or an API model such as openai:NAME."
        ) from error
