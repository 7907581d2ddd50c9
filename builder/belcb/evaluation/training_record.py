"""What `belcb finetune` trained a model on. It is kept with the model, and results repeat it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from pydantic import BaseModel
from transformers.utils import cached_file

from belcb.evaluation.checkpoints import Checkpoint
from belcb.files import write_text
from belcb.items import digest

CONFIG_KEY = "belcb_training"
PAIRS_FILE = "training-pairs.txt"


class TrainingRecord(BaseModel):
    """Stored in the model's config.json. `data` names the training sets in words."""

    format_version: int = 1
    base_model: str
    base_revision: str | None
    data: str
    examples: int
    steps: int
    epochs: float
    batch_size: int
    learning_rate: float
    seed: int

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> Self | None:
        stored = getattr(checkpoint.config, CONFIG_KEY, None)
        return cls.model_validate(stored) if stored else None


def pair_key(premise: str, hypothesis: str) -> str:
    """Follows letters and digits alone, so that other quotes or spacing hide nothing."""
    return digest(*("".join(filter(str.isalnum, t.casefold())) for t in (premise, hypothesis)))[:16]


def seen_pairs(checkpoint: Checkpoint) -> set[str]:
    if not TrainingRecord.of(checkpoint):
        return set()
    path = cached_file(checkpoint.source, PAIRS_FILE, revision=checkpoint.revision)
    return set(Path(path).read_text(encoding="ascii").split())


def save_pairs(folder: Path, keys: Iterable[str]) -> None:
    write_text(folder / PAIRS_FILE, "".join(f"{key}\n" for key in sorted(set(keys))))
