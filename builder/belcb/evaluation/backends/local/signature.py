"""Signatures: short hashes that tell models apart by their weights, and are quick at any size."""

import hashlib
import json
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, BinaryIO

# A folder up to this size is hashed whole. In a larger one, only the smaller files are.
WHOLE_FOLDER_BYTES = 2**31
_WHOLE_FILE_BYTES = 2**24
_SAMPLE_BYTES = 4096
_SPREAD_SAMPLES = 4096
# A safetensors file starts with the size of its JSON header.
_HEADER_SIZE_BYTES = 8
_LARGEST_HEADER_BYTES = 10**8
_MODEL_FILES = (".safetensors", ".bin", ".json", ".model", ".tiktoken", ".txt", ".jinja", ".py")
_TRAINER_FILES = ("trainer_state.json", "training_args.bin", "optimizer*", "*_results.json")


def folder_signature(folder: Path) -> str:
    """Hash the weights, config, tokenizer and code, but not the folder's name or file times."""
    sizes = {
        path: path.stat().st_size
        for path in sorted(folder.iterdir())
        if path.is_file()
        and path.suffix in _MODEL_FILES
        and not any(fnmatch(path.name, pattern) for pattern in _TRAINER_FILES)
    }
    total = sum(sizes.values())
    signature = hashlib.sha256()
    for path, size in sizes.items():
        signature.update(f"{path.name} {size}".encode())
        with path.open("rb") as file:
            if total <= WHOLE_FOLDER_BYTES or size <= _WHOLE_FILE_BYTES:
                signature.update(hashlib.file_digest(file, "sha256").digest())
                continue
            tensors = list(_tensor_middles(file)) if path.suffix == ".safetensors" else []
            for offset in sorted([*tensors, *range(0, size, total // _SPREAD_SAMPLES)]):
                file.seek(offset)
                signature.update(file.read(_SAMPLE_BYTES))
    return signature.hexdigest()[:16]


def _tensor_middles(file: BinaryIO) -> Iterator[int]:
    """Where to sample each tensor, so that training any one of them changes the signature."""
    header_size = int.from_bytes(file.read(_HEADER_SIZE_BYTES), "little")
    tensors = json.loads(file.read(min(header_size, _LARGEST_HEADER_BYTES)))
    tensors.pop("__metadata__", None)
    for tensor in tensors.values():
        start, end = tensor["data_offsets"]
        yield _HEADER_SIZE_BYTES + header_size + max(start, (start + end - _SAMPLE_BYTES) // 2)


def memory_signature(model: Any, tokenizer: Any) -> str:
    """Hash a loaded model, from evenly spaced weights of each of its tensors."""
    adapters_off = [getattr(part, "disable_adapters", None) is True for part in model.modules()]
    signature = hashlib.sha256(f"{adapters_off} {tokenizer.chat_template}".encode())
    for weights in model.parameters():
        if not weights.is_meta:  # A meta tensor's values are offloaded.
            stride = weights.numel() // _SPREAD_SAMPLES + 1
            sample = weights.detach().flatten()[::stride]
            signature.update(sample.float().cpu().numpy().tobytes())
    return signature.hexdigest()[:16]
