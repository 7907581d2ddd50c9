"""transformers' Trainer, made to resume after an interruption as if there had been none."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from transformers import Trainer, TrainerCallback, TrainerState, TrainingArguments
from transformers.trainer_pt_utils import get_length_grouped_indices

from belcb.evaluation.backends.local.placement import gpu_has_bfloat16
from belcb.evaluation.options import Training

SECONDS_BETWEEN_SAVES = 300.0


class ResumingTrainer(Trainer):
    """A Trainer that saves its state in `folder` every few minutes, and resumes from the latest."""

    def __init__(
        self, network: Any, tokenizer: Any, examples: list[Any], training: Training, folder: Path
    ) -> None:
        arguments = TrainingArguments(
            output_dir=str(folder),
            num_train_epochs=training.epochs,
            max_steps=training.max_steps or -1,
            per_device_train_batch_size=training.batch_size,
            learning_rate=training.learning_rate,
            warmup_steps=0.1,
            weight_decay=0.01,
            seed=training.seed,
            bf16=gpu_has_bfloat16(),
            dataloader_pin_memory=torch.cuda.is_available(),
            logging_steps=0.05,
            save_strategy="no",
            save_total_limit=1,
            report_to="none",
        )
        super().__init__(network, arguments, train_dataset=examples, processing_class=tokenizer)
        self.add_callback(_TimedSaves(self.accelerator))

    def finish(self) -> dict[str, float]:
        """Train to the end. Return the mean loss over all steps, and this command's seconds."""
        metrics = self.train(resume_from_checkpoint=self._latest_save()).metrics
        total_loss = 0.0
        last_step = 0
        for entry in self.state.log_history:
            if "loss" in entry:  # It is the mean over the steps since the previous entry.
                total_loss += entry["loss"] * (entry["step"] - last_step)
                last_step = entry["step"]
        return {"loss": total_loss / last_step, "seconds": metrics["train_runtime"]}

    def _latest_save(self) -> str | None:
        """Return the folder of the latest complete save, if there is one.

        The state file is written last, so a save that was cut short has no readable one.
        """
        folders_by_step = {}
        for file in Path(self.args.output_dir).glob("checkpoint-*/trainer_state.json"):
            with suppress(ValueError):
                folders_by_step[TrainerState.load_from_json(file).global_step] = str(file.parent)
        return folders_by_step[max(folders_by_step)] if folders_by_step else None

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        lengths = [len(example["input_ids"]) for example in self.train_dataset]
        return _LengthGroupedSampler(lengths, self.args.train_batch_size, self)


class _LengthGroupedSampler(torch.utils.data.Sampler):
    """Batches examples of similar length, to save padding. The seed and epoch fix the order."""

    def __init__(self, lengths: list[int], batch_size: int, trainer: Any) -> None:
        self.lengths, self.batch_size, self.trainer = lengths, batch_size, trainer

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        seed = 1000 * self.trainer.args.seed + int(self.trainer.state.epoch or 0)
        generator = torch.Generator().manual_seed(seed)
        return iter(get_length_grouped_indices(self.lengths, self.batch_size, generator=generator))


class _TimedSaves(TrainerCallback):
    """Saves every few minutes. It logs at each save and at the end, so no step's loss is lost."""

    def __init__(self, accelerator: Any) -> None:
        self.accelerator = accelerator
        self.last_save = time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        is_last = state.global_step >= state.max_steps
        if time.monotonic() - self.last_save >= SECONDS_BETWEEN_SAVES and not is_last:
            self.accelerator.set_trigger()  # All processes must save at the same step.
        if self.accelerator.check_trigger():
            control.should_save = control.should_log = True
        if is_last:
            control.should_log = True

    def on_save(self, *_: Any, **__: Any) -> None:
        self.last_save = time.monotonic()
