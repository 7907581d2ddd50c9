"""Giving a raw encoder or seq2seq model an inference head, with transformers' Trainer."""

import os
import random
import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, set_seed

from belcb.base.errors import UserError
from belcb.base.files import write_text
from belcb.base.hashing import digest
from belcb.data.items import LABELS, Item, Label
from belcb.evaluation.backends.local.checkpoints import Checkpoint
from belcb.evaluation.backends.local.head import named_classes, pair_limit
from belcb.evaluation.backends.local.training import (
    CONFIG_KEY,
    PAIRS_FILE,
    TrainingRecord,
    pair_key,
)
from belcb.evaluation.finetuning.trainer import ResumingTrainer
from belcb.evaluation.finetuning.training_sets import TrainingSet
from belcb.evaluation.options import Training

MAX_TOKENS = 512
UNFINISHED = "unfinished-training"  # Stays in the model's folder until all is saved.


def finetune(
    model: str, sets: Sequence[TrainingSet], folder: Path, training: Training
) -> tuple[TrainingRecord, dict[str, float]]:
    """Train a model that `belcb eval` can score, and save it in `folder`.

    Returns its training record, and the loss and duration of the training.
    """
    unfinished = folder / UNFINISHED
    if (folder / "config.json").exists() and not unfinished.exists():
        raise UserError(f"{folder} already holds a model. Remove it, or choose another --out.")
    checkpoint = Checkpoint.open(model, trust_remote_code=training.trust_remote_code)
    if checkpoint.adapter:
        raise UserError(f"{model} is an adapter. Merge it into its base with peft, and tune that.")
    folder.mkdir(parents=True, exist_ok=True)
    drawn = [_draw(training_set, training) for training_set in sets]
    items = [item for training_set in drawn for item in training_set.items]
    set_seed(training.seed)
    tokenizer = checkpoint.tokenizer()
    # A head that already knows the three labels keeps its order, and so what it has learnt.
    classes = named_classes(checkpoint.config) or LABELS
    network = _with_head(checkpoint, tokenizer, classes)
    examples = _tokenize(items, network, tokenizer, classes)
    # Training resumes only with the same weights, examples, settings and number of processes.
    run_key = digest(
        checkpoint.signature(), examples, training.model_dump(), os.environ.get("WORLD_SIZE")
    )[:16]
    with redirect_stdout(sys.stderr):
        trainer = ResumingTrainer(network, tokenizer, examples, training, unfinished / run_key)
        metrics = trainer.finish()
    if not all(weights.isfinite().all() for weights in trainer.model.parameters()):
        shutil.rmtree(unfinished, ignore_errors=True)
        raise UserError("Training diverged, and nothing was saved. Lower --learning-rate.")

    record = _record(model, checkpoint, drawn, training, trainer)
    setattr(trainer.model.config, CONFIG_KEY, record.model_dump())
    if trainer.is_world_process_zero():
        new_keys = {pair_key(item.premise, item.hypothesis) for item in items}
        keys = checkpoint.seen_pairs() | new_keys
        write_text(folder / PAIRS_FILE, "".join(f"{key}\n" for key in sorted(keys)))
        trainer.model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        shutil.rmtree(unfinished)
    return record, metrics


def _draw(training_set: TrainingSet, training: Training) -> TrainingSet:
    if not training.limit or training.limit >= len(training_set.items):
        return training_set
    sample = random.Random(training.seed).sample(training_set.items, training.limit)
    return TrainingSet(training_set.name, sample)


def _tokenize(
    items: Sequence[Item], network: Any, tokenizer: Any, classes: Sequence[Label]
) -> list[dict[str, Any]]:
    """Return the training examples. An overlong pair loses the end of its longer text."""
    max_tokens = min(pair_limit(network, tokenizer) or MAX_TOKENS, MAX_TOKENS)
    settings = {"truncation": True, "max_length": max_tokens, "split_special_tokens": True}
    return [
        {**tokenizer(item.premise, item.hypothesis, **settings), "label": classes.index(item.label)}
        for item in items
    ]


def _with_head(checkpoint: Checkpoint, tokenizer: Any, classes: Sequence[Label]) -> Any:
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
    # Training in another language would move that language's embeddings away from Belarusian's.
    model.get_input_embeddings().requires_grad_(False)
    return model


def _record(
    model: str, checkpoint: Checkpoint, sets: list[TrainingSet], training: Training, trainer: Any
) -> TrainingRecord:
    earlier = checkpoint.training
    data = " and ".join(f"{len(drawn.items):,} pairs of {drawn.name}" for drawn in sets)
    return TrainingRecord(
        base_model=earlier.base_model if earlier else model,
        base_revision=earlier.base_revision if earlier else checkpoint.commit,
        data=f"{earlier.data}, then {data}" if earlier else data,
        examples=sum(len(drawn.items) for drawn in sets),
        steps=trainer.state.global_step,
        epochs=round(trainer.state.epoch, 3),
        batch_size=trainer.args.train_batch_size * trainer.args.world_size,
        learning_rate=training.learning_rate,
        seed=training.seed,
    )
