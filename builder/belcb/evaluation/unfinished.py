"""What an interrupted command needs to resume: local models' answers, and what it downloaded.

Each is an append-only file of JSON lines, so that the processes of several machines can share a
workspace, and a killed process spoils at most the line that it was writing.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from belcb.base.hashing import digest
from belcb.base.paths import Workspace


class Unfinished:
    """The saved progress of a command that scores `models`. Without a workspace, none is kept."""

    def __init__(self, workspace: Workspace | None, models: Sequence[object] = ()) -> None:
        self._folder = workspace.unfinished if workspace else None
        names = sorted(model for model in models if isinstance(model, str))  # Only these download.
        self._downloads = f"downloads-{digest(names)[:16]}"

    def answers(self, run: str) -> dict[str, list[float]]:
        """Return a run's log-probabilities so far, by question."""
        return {key: scores for batch in self._read(run) for key, scores in batch.items()}

    def add_answers(self, run: str, answers: Mapping[str, Sequence[float]], rank: int) -> None:
        self._add(f"{run}.{rank}", answers)

    def drop_answers(self, run: str) -> None:
        self._drop(run)

    def downloads(self) -> list[str]:
        """Return the paths of the weights that were not in the Hub's cache before this command."""
        is_ours: dict[str, bool] = {}
        for marks in self._read(self._downloads):
            is_ours.update(marks)  # A path's latest mark counts.
        return [path for path in is_ours if is_ours[path]]

    def mark_downloads(self, paths: Sequence[str], *, removable: bool) -> None:
        self._add(self._downloads, dict.fromkeys(paths, removable))

    def drop_downloads(self) -> None:
        """Forget the downloads. Once everything is scored, they belong to the user."""
        self._drop(self._downloads)

    def _files(self, name: str) -> list[Path]:
        return sorted(self._folder.glob(f"{name}.*")) if self._folder else []

    def _read(self, name: str) -> Iterator[Any]:
        for path in self._files(name):
            for line in path.read_bytes().splitlines():
                with suppress(ValueError):
                    yield json.loads(line)

    def _add(self, name: str, value: object) -> None:
        if self._folder:
            self._folder.mkdir(exist_ok=True)
            with (self._folder / f"{name}.jsonl").open("a", encoding="ascii") as file:
                file.write(f"\n{json.dumps(value)}")  # The last line may have been cut short.

    def _drop(self, name: str) -> None:
        for path in self._files(name):
            path.unlink(missing_ok=True)
