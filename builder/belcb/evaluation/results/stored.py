"""The results that a workspace holds, in files of their own or within a dataset of parts."""

from collections.abc import Iterator
from pathlib import Path

from belcb.base.paths import Workspace
from belcb.evaluation.results.parts import PARTS, join, split, valid_part_results
from belcb.evaluation.results.record import Result, RunSpec, results_by_key


class StoredResults:
    """A workspace's results, by run key. Without a workspace, nothing is found or saved."""

    def __init__(self, workspace: Workspace | None) -> None:
        self.workspace = workspace
        self.files = results_by_key(workspace.results) if workspace else {}

    def find(self, spec: RunSpec) -> Result | None:
        """Return the result of that run. It has no `path` if it is a share of a larger result."""
        if spec.key in self.files:
            return self.files[spec.key]
        for _, shares in self._wholes(spec):
            for share in shares:
                if share.spec.key == spec.key:
                    return share
        return None

    def save(self, result: Result) -> Result:
        """Write the result, and update every other file that holds answers of the same run."""
        if not self.workspace:
            return result
        folder = self.workspace.results
        self._write(result, folder)
        shares = list(split(result, result.items)) or [result]

        # Update the parts of this result that have files of their own.
        for share in shares:
            if share is not result and share.spec.key in self.files:
                self._write(share, folder)

        # Update the results on other datasets that have one of these shares as a part.
        new_shares = {share.spec.key: share for share in shares}
        for whole, old_shares in list(self._wholes(result.spec)):
            if whole is not result and any(share.spec.key in new_shares for share in old_shares):
                current = [new_shares.get(share.spec.key, share) for share in old_shares]
                self._write(join(current, whole.items), folder)
        return result

    def _write(self, result: Result, folder: Path) -> None:
        earlier = self.files.get(result.spec.key)
        result.save(folder, earlier.path if earlier else None)
        self.files[result.spec.key] = result

    def _wholes(self, spec: RunSpec) -> Iterator[tuple[Result, list[Result]]]:
        """Yield the results of that model and setup on datasets of parts, each with its shares."""
        for result in self.files.values():
            if PARTS in result.run and result.spec.key_without_dataset == spec.key_without_dataset:
                yield result, valid_part_results(result)
