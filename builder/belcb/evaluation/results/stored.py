"""The results that a workspace holds, in files of their own or within a dataset of parts."""

from collections.abc import Iterator
from pathlib import Path

from belcb.base.paths import Workspace
from belcb.evaluation.results.parts import PARTS, join, sound_shares, split
from belcb.evaluation.results.record import Result, RunSpec, results_by_key


class StoredResults:
    """Without a workspace, it holds and keeps nothing."""

    def __init__(self, workspace: Workspace | None) -> None:
        self.workspace = workspace
        self.files = results_by_key(workspace.results) if workspace else {}

    def find(self, spec: RunSpec) -> Result | None:
        """The result of that run. It has no `path` if it is a share of a larger one."""
        shares = (share for _, own in self._wholes(spec) for share in own)
        return self.files.get(spec.key) or next((s for s in shares if s.spec.key == spec.key), None)

    def save(self, result: Result) -> Result:
        """Any other file that holds answers of this run gets the new ones too."""
        if not self.workspace:
            return result
        folder = self.workspace.results
        self._write(result, folder)
        shares = list(split(result, result.items)) or [result]
        for share in shares:
            if share is not result and share.spec.key in self.files:
                self._write(share, folder)
        new = {share.spec.key: share for share in shares}
        for whole, old in list(self._wholes(result.spec)):
            if whole is not result and any(share.spec.key in new for share in old):
                current = [new.get(share.spec.key, share) for share in old]
                self._write(join(current, whole.items), folder)
        return result

    def _write(self, result: Result, folder: Path) -> None:
        earlier = self.files.get(result.spec.key)
        result.save(folder, earlier.path if earlier else None)
        self.files[result.spec.key] = result

    def _wholes(self, spec: RunSpec) -> Iterator[tuple[Result, list[Result]]]:
        """That model's results on datasets of parts, each with its shares."""
        for result in self.files.values():
            if PARTS in result.run and result.spec.key_without_dataset == spec.key_without_dataset:
                yield result, sound_shares(result)
