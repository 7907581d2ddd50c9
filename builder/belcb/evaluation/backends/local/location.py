"""Where a model's files are: in a folder, or on the Hub at one commit."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers.utils import cached_file, resolve_revision

from belcb.evaluation.backends.local.errors import explained, loading
from belcb.evaluation.backends.local.signature import folder_signature


@dataclass(frozen=True)
class Location:
    """A folder, or a Hub id at a revision."""

    source: str
    revision: str | None = None

    @staticmethod
    def of(name: str) -> "Location":
        """Resolve the revision once, so that all files come from one commit, or the cache."""
        path = Path(name).expanduser()
        if path.exists():
            return Location(str(path))
        repo, _, revision = name.partition("@")
        return Location(repo, resolve_revision(repo, revision or None))

    @property
    def name(self) -> str:
        """The Hub id or the folder's last part, since a result must not hold a machine's paths."""
        return Path(self.source).resolve().name if Path(self.source).is_dir() else self.source

    def signature(self) -> str:
        """Its commit, or a folder's signature."""
        if Path(self.source).is_dir():
            with loading(self.source):
                return folder_signature(Path(self.source))
        return getattr(self.revision, "resolved", None) or f"{self.source}@{self.revision}"

    def file(self, name: str) -> Path | None:
        with suppress(OSError):
            path = cached_file(self.source, name, revision=self.revision)
            return Path(path) if path else None
        return None

    def read(self, name: str) -> dict[str, Any]:
        """A JSON file's fields. A missing file has none."""
        with explained(f"Cannot load the model's {name} in {self.source}", "Save it again."):
            path = self.file(name)
            return dict(json.loads(path.read_bytes())) if path else {}

    def commit_of(self, name: str) -> str | None:
        """The Hub commit that a fetched file came from."""
        if Path(self.source).is_dir():
            return None
        path = cached_file(self.source, name, revision=self.revision, local_files_only=True)
        return Path(path).parent.name
