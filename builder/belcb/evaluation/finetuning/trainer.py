"""transformers' Trainer, made to go on after an interruption as if there had been none."""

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
    """It saves its state in `folder` every few minutes, and starts from the latest one there."""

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
        self.add_callback(_SavesInTime(self.accelerator))

    def finish(self) -> dict[str, float]:
        """The mean loss over all steps, and the seconds that those of this command took."""
        metrics = self.train(resume_from_checkpoint=self._latest_save()).metrics
        total, step = 0.0, 0
        for entry in (entry for entry in self.state.log_history if "loss" in entry):
            total += entry["loss"] * (entry["step"] - step)
            step = entry["step"]
        return {"loss": total / step, "seconds": metrics["train_runtime"]}

    def _latest_save(self) -> str | None:
        """The state's file is written last, so a save that was cut short has none that reads."""
        steps = {}
        for file in Path(self.args.output_dir).glob("checkpoint-*/trainer_state.json"):
            with suppress(ValueError):
                steps[TrainerState.load_from_json(file).global_step] = str(file.parent)
        return steps[max(steps)] if steps else None

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        lengths = [len(example["input_ids"]) for example in self.train_dataset]
        return _ByLength(lengths, self.args.train_batch_size, self)


class _ByLength(torch.utils.data.Sampler):
    """Batches of like length, which need little padding, in an order that follows the epoch."""

    def __init__(self, lengths: list[int], batch_size: int, trainer: Any) -> None:
        self.lengths, self.batch_size, self.trainer = lengths, batch_size, trainer

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        seed = 1000 * self.trainer.args.seed + int(self.trainer.state.epoch or 0)
        generator = torch.Generator().manual_seed(seed)
        return iter(get_length_grouped_indices(self.lengths, self.batch_size, generator=generator))


class _SavesInTime(TrainerCallback):
    """Each save and the last step are logged too, so that the log has every step's loss."""

    def __init__(self, accelerator: Any) -> None:
        self.accelerator, self.last_save = accelerator, time.monotonic()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        is_last = state.global_step >= state.max_steps
        if time.monotonic() - self.last_save >= SECONDS_BETWEEN_SAVES and not is_last:
            self.accelerator.set_trigger()  # All processes must save at the same step.
        if self.accelerator.check_trigger():
            control.should_save = control.should_log = True
        control.should_log |= is_last

    def on_save(self, *_: Any, **__: Any) -> None:
        self.last_save = time.monotonic()
