"""Giving a raw encoder or seq2seq model an inference head, with transformers' Trainer."""

import random
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import (
    AutoModelForSequenceClassification,
    DataCollatorWithPadding,
    Trainer,
    TrainingArguments,
    set_seed,
)

from belcb.errors import UserError
from belcb.evaluation.checkpoints import Checkpoint, pair_limit
from belcb.evaluation.training_data import TrainingSet
from belcb.evaluation.training_record import (
    CONFIG_KEY,
    TrainingRecord,
    pair_key,
    save_pairs,
    seen_pairs,
)
from belcb.items import LABELS, Item, Label, parse_label

MAX_TOKENS = 512


@dataclass(frozen=True)
class Training:
    """`limit` draws that many examples from each set. `max_steps` overrides `epochs`."""

    epochs: float = 2
    max_steps: int | None = None
    batch_size: int = 16
    learning_rate: float = 2e-5
    limit: int | None = None
    seed: int = 1
    trust_remote_code: bool = False


@dataclass(frozen=True)
class Trained:
    """Of several processes, only the main one has `saved` the model."""

    record: TrainingRecord
    loss: float
    seconds: float
    saved: bool


def finetune(model: str, sets: Sequence[TrainingSet], folder: Path, training: Training) -> Trained:
    """Train, and save in `folder` a model that `belcb eval` can score."""
    if (folder / "config.json").exists():
        raise UserError(f"{folder} already holds a model. Remove it, or choose another --out.")
    checkpoint = Checkpoint.open(model, trust_remote_code=training.trust_remote_code)
    folder.mkdir(parents=True, exist_ok=True)
    drawn = [_draw(found, training) for found in sets]
    items = [item for found in drawn for item in found.items]
    set_seed(training.seed)
    tokenizer = checkpoint.tokenizer()
    classes = _classes(checkpoint)
    network = _with_head(checkpoint, tokenizer, classes)
    limit = min(pair_limit(network, tokenizer) or MAX_TOKENS, MAX_TOKENS)

    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        trainer = Trainer(
            model=network,
            args=_arguments(training, scratch),
            train_dataset=_Examples(items, classes, tokenizer, limit),
            data_collator=DataCollatorWithPadding(tokenizer),
            processing_class=tokenizer,
        )
        outcome = trainer.train()
    if not all(weights.isfinite().all() for weights in trainer.model.parameters()):
        raise UserError("Training diverged, and nothing was saved. Lower --learning-rate.")

    record = _record(model, checkpoint, drawn, training, trainer)
    setattr(trainer.model.config, CONFIG_KEY, record.model_dump())
    if main := trainer.is_world_process_zero():
        pairs = (pair_key(item.premise, item.hypothesis) for item in items)
        save_pairs(folder, [*seen_pairs(checkpoint), *pairs])
        trainer.model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return Trained(record, outcome.training_loss, outcome.metrics["train_runtime"], main)


class _Examples(torch.utils.data.Dataset):
    """Tokenised as they are drawn. An overlong pair loses the end of its longer text."""

    def __init__(self, items: list[Item], classes: list[Label], tokenizer: Any, limit: int) -> None:
        self.items, self.classes, self.tokenizer, self.limit = items, classes, tokenizer, limit

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> dict[str, Any]:
        item = self.items[index]
        settings = {"truncation": True, "max_length": self.limit, "split_special_tokens": True}
        inputs = self.tokenizer(item.premise, item.hypothesis, **settings)
        return {**inputs, "labels": self.classes.index(item.label)}


def _draw(found: TrainingSet, training: Training) -> TrainingSet:
    if not training.limit or training.limit >= len(found.items):
        return found
    return TrainingSet(found.name, random.Random(training.seed).sample(found.items, training.limit))


def _classes(checkpoint: Checkpoint) -> list[Label]:
    """A head that already knows the three labels keeps its order, and so what it has learnt."""
    names = [str(name) for _, name in sorted(checkpoint.config.id2label.items())]
    named = [label for name in names if (label := parse_label(name))]
    return named if len(names) == len(LABELS) and set(named) == set(LABELS) else list(LABELS)


def _with_head(checkpoint: Checkpoint, tokenizer: Any, classes: list[Label]) -> Any:
    if tokenizer.pad_token_id is None:
        raise UserError(
            f"{checkpoint.source} has no padding token. Fine-tune an encoder or a seq2seq model; "
            "`belcb eval` scores a causal one as it is."
        )
    model = checkpoint.load(
        AutoModelForSequenceClassification,
        dtype=torch.float32,
        id2label=dict(enumerate(label.value for label in classes)),
        label2id={label.value: number for number, label in enumerate(classes)},
        ignore_mismatched_sizes=True,
    )
    # Training in another language would move its words away from the Belarusian ones.
    model.get_input_embeddings().requires_grad_(False)
    return model


def _arguments(training: Training, scratch: str) -> Any:
    gpu = torch.cuda.is_available()
    return TrainingArguments(
        output_dir=scratch,
        num_train_epochs=training.epochs,
        max_steps=training.max_steps or -1,
        per_device_train_batch_size=training.batch_size,
        learning_rate=training.learning_rate,
        warmup_steps=0.1,
        weight_decay=0.01,
        seed=training.seed,
        bf16=gpu and torch.cuda.is_bf16_supported(),
        dataloader_pin_memory=gpu,
        logging_steps=0.05,
        save_strategy="no",
        report_to="none",
    )


def _record(
    model: str, checkpoint: Checkpoint, sets: list[TrainingSet], training: Training, trainer: Any
) -> TrainingRecord:
    earlier, state = TrainingRecord.of(checkpoint), trainer.state
    data = " and ".join(f"{len(found.items):,} pairs of {found.name}" for found in sets)
    return TrainingRecord(
        base_model=earlier.base_model if earlier else model,
        base_revision=earlier.base_revision if earlier else checkpoint.commit,
        data=f"{earlier.data}, then {data}" if earlier else data,
        examples=sum(len(found.items) for found in sets),
        steps=state.global_step,
        epochs=round(state.epoch, 3),
        batch_size=trainer.args.train_batch_size * trainer.args.world_size,
        learning_rate=training.learning_rate,
        seed=training.seed,
    )
