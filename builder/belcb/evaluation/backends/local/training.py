"""What `belcb finetune` stores with a model: how it was trained, and on which pairs."""

from pydantic import BaseModel

from belcb.base.hashing import digest

CONFIG_KEY = "belcb_training"
PAIRS_FILE = "training-pairs.txt"


class TrainingRecord(BaseModel):
    """A run of `belcb finetune`, as stored in config.json. `data` names its sets in words."""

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


def pair_key(premise: str, hypothesis: str) -> str:
    """Hash a pair's letters and digits alone, so that other quotes or spacing hide nothing."""
    texts = ["".join(filter(str.isalnum, text.casefold())) for text in (premise, hypothesis)]
    return digest(*texts)[:16]
