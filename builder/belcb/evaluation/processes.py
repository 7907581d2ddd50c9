"""The processes of one `accelerate launch`, which take each step of a run together."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from belcb.base.errors import UserError

T = TypeVar("T")


class Processes:
    """All the launched processes, or with `alone` only this one. A lone process needs no setup."""

    def __init__(self, *, alone: bool = False) -> None:
        self.count = 1
        self.rank = 0
        self._state = None
        if not alone and int(os.environ.get("WORLD_SIZE", 1)) > 1:
            import torch
            from accelerate import PartialState

            # One process may finish its share long before another.
            timeout = timedelta(hours=12)
            self._state = PartialState(cpu=not torch.accelerator.is_available(), timeout=timeout)
            self.count = self._state.num_processes
            self.rank = self._state.process_index

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> Any:
        import torch

        if self._state:
            return self._state.device
        if os.environ.get("ACCELERATE_USE_CPU", "").lower() == "true":
            return torch.device("cpu")
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")

    def on_each(self, step: Callable[[], T]) -> list[T]:
        """Run the step on every process, and return all their values.

        If it fails on one process, it fails on all. Otherwise that process would go on to the next
        run, and the others would gather that run's answers as this one's.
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
        """Run the step on the main process only, and return its value on every process."""
        return self.on_each(step if self.is_main else lambda: None)[0]
