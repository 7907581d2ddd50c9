"""The processes of one `accelerate launch`, which take each step of a run together."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from belcb.base.errors import UserError

T = TypeVar("T")


class Processes:
    """Those that were launched, or with `alone` this one. A lone process sets up nothing."""

    def __init__(self, *, alone: bool = False) -> None:
        self.count, self.rank, self._state = 1, 0, None
        if not alone and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            import torch
            from accelerate import PartialState

            # One process may finish its share long before another.
            patience = timedelta(hours=12)
            self._state = PartialState(cpu=not torch.accelerator.is_available(), timeout=patience)
            self.count, self.rank = self._state.num_processes, self._state.process_index

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> Any:
        import torch

        if self._state:
            return self._state.device
        on_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true"
        found = None if on_cpu else torch.accelerator.current_accelerator(check_available=True)
        return found or torch.device("cpu")

    def on_each(self, step: Callable[[], T]) -> list[T]:
        """What the step gives on each process. If it fails on one, it fails on all.

        Otherwise that one would go on to the next run, and hand its answers to this one.
        """
        if self.count == 1:
            return [step()]
        from accelerate.utils import gather_object

        try:
            value = step()
        except Exception as error:
            gather_object([(None, f"Process {self.rank} failed: {error}")])
            raise
        outcomes = gather_object([(value, "")])
        for _, failure in outcomes:
            if failure:
                raise UserError(failure)
        return [value for value, _ in outcomes]

    def on_main(self, step: Callable[[], Any]) -> Any:
        """What the step gives on the main process, which alone takes it."""
        return self.on_each(step if self.is_main else lambda: None)[0]
