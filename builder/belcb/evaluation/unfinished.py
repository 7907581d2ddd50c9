"""What an interrupted command needs to go on: local models' answers, and what it downloaded.

Each is a file of JSON lines that is only added to, so that the processes of several machines can
share a workspace, and a kill spoils at most the line being written.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from belcb.base.hashing import digest
from belcb.base.paths import Workspace


class Unfinished:
    """For a command that scores these models. Without a workspace, it keeps nothing."""

    def __init__(self, workspace: Workspace | None, models: Sequence[object] = ()) -> None:
        self._folder = workspace.unfinished if workspace else None
        names = sorted(model for model in models if isinstance(model, str))  # Only these download.
        self._downloads = f"downloads-{digest(names)[:16]}"

    def answers(self, run: str) -> dict[str, list[float]]:
        """A run's log-probabilities so far, by question."""
        return {key: scores for batch in self._read(run) for key, scores in batch.items()}

    def add_answers(self, run: str, answers: Mapping[str, Sequence[float]], rank: int) -> None:
        self._add(f"{run}.{rank}", answers)

    def drop_answers(self, run: str) -> None:
        self._drop(run)

    def downloads(self) -> list[str]:
        """The paths of the weights that were not in the Hub's cache before this command."""
        latest = {path: own for paths in self._read(self._downloads) for path, own in paths.items()}
        return [path for path, is_own in latest.items() if is_own]

    def mark_downloads(self, paths: Sequence[str], *, own: bool) -> None:
        self._add(self._downloads, dict.fromkeys(paths, own))

    def drop_downloads(self) -> None:
        """Once all is scored, what the command downloaded is the user's."""
        self._drop(self._downloads)

    def _read(self, name: str) -> Iterator[Any]:
        for path in sorted(self._folder.glob(f"{name}.*")) if self._folder else ():
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):
                    yield json.loads(line)

    def _add(self, name: str, value: object) -> None:
        if self._folder:
            self._folder.mkdir(exist_ok=True)
            with (self._folder / f"{name}.jsonl").open("a", encoding="ascii") as file:
                file.write(f"\n{json.dumps(value)}")  # The last line may have been cut short.

    def _drop(self, name: str) -> None:
        for path in self._folder.glob(f"{name}.*") if self._folder else ():
            path.unlink(missing_ok=True)
