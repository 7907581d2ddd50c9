"""A checkpoint's weight files: how large they are, and making room for them on the disk."""

import logging
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants, hf_hub_download, scan_cache_dir
from huggingface_hub.errors import DryRunError, EntryNotFoundError

from belcb.base.errors import UserError
from belcb.base.formatting import gigabytes
from belcb.evaluation.backends.local.checkpoints import Checkpoint
from belcb.evaluation.backends.local.errors import is_gated, loading
from belcb.evaluation.unfinished import Unfinished

_NAMES = ("model.safetensors", "pytorch_model.bin")  # In the order that transformers tries them.
_SPARE = 1.05  # Results need a little room too.


class WeightFile(NamedTuple):
    path: str
    size: int
    to_download: bool


def weight_files(checkpoint: Checkpoint) -> list[WeightFile]:
    """The files that loading will read. The Hub is asked for their sizes, and sends no weights."""
    with loading(checkpoint.source):
        find = partial(_find, checkpoint.source, checkpoint.commit)
        for name in _NAMES:
            if single_file := find(name):
                return [single_file]
            if weight_map := checkpoint.read(f"{name}.index.json").get("weight_map"):
                shards = [find(shard) for shard in sorted(set(weight_map.values()))]
                return [shard for shard in shards if shard]
    return []


def _find(source: str, commit: str | None, name: str) -> WeightFile | None:
    if not commit:
        path = Path(source, name)
        return WeightFile(str(path), path.stat().st_size, False) if path.is_file() else None
    try:
        file = hf_hub_download(source, name, revision=commit, dry_run=True)
    except (DryRunError, EntryNotFoundError) as error:
        if is_gated(error):
            raise
        return None
    return WeightFile(file.local_path, file.file_size or 0, file.will_download)


def free_disk() -> int:
    cache = Path(constants.HF_HUB_CACHE).absolute()
    return shutil.disk_usage(next(path for path in (cache, *cache.parents) if path.exists())).free


def disk_problem(name: str, files: Sequence[WeightFile], unfinished: Unfinished) -> str:
    """Why the disk could not take the files, even without this run's other downloads."""
    free_bytes = free_disk()
    free_bytes += sum(Path(path).stat().st_size for path in _removable(files, unfinished))
    needed = _bytes_needed(files)
    if needed <= free_bytes:
        return ""
    return (
        f"Downloading {name} needs {gigabytes(needed)} of disk, and there is room for "
        f"{gigabytes(free_bytes)}. Free some, or set HF_HUB_CACHE to a folder on a larger disk."
    )


def free_up_disk(name: str, files: Sequence[WeightFile], unfinished: Unfinished) -> None:
    """Where the disk would fill, remove weights that this run downloaded, the earliest first."""
    new_paths = [file.path for file in files if file.to_download]
    if not new_paths:
        return
    if problem := disk_problem(name, files, unfinished):
        raise UserError(problem)
    for path in _removable(files, unfinished):
        if _bytes_needed(files) <= free_disk():
            break
        logging.getLogger(__name__).warning("Removing %s, to make room for %s.", path, name)
        _remove(Path(path))
        unfinished.mark_downloads([path], removable=False)
    unfinished.mark_downloads(new_paths, removable=True)


def _bytes_needed(files: Sequence[WeightFile]) -> float:
    return _SPARE * sum(file.size for file in files if file.to_download)


def _removable(needed: Sequence[WeightFile], unfinished: Unfinished) -> list[str]:
    """The paths of this run's downloads that are not `needed`, in the order to remove them.

    First come the partial files that a killed process left, which the Hub's client never resumes.
    """
    kept = {file.path for file in needed}
    downloaded = unfinished.downloads()
    repositories = {Path(path).parents[2] for path in downloaded}
    parts = [str(part) for folder in repositories for part in folder.glob("blobs/*.incomplete")]
    return parts + [path for path in downloaded if path not in kept and Path(path).exists()]


def _remove(path: Path) -> None:
    """Remove a file through the Hub's client, which keeps content that another revision shares."""
    if path.suffix == ".incomplete":
        path.unlink()
        return
    cache = scan_cache_dir(constants.HF_HUB_CACHE)
    entry = path.parent.resolve() / path.name
    files = (file for repo in cache.repos for version in repo.revisions for file in version.files)
    cache.delete_files(*(file for file in files if file.file_path == entry)).execute()
