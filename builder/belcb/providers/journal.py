"""The journal: whatever was paid for, fetched or reviewed, written as it arrives."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from belcb.errors import UserError

FORMAT_VERSION = 1


class Journal:
    """JSON values by kind and key, in SQLite. Threads may share one. `None` keeps it in memory."""

    def __init__(self, path: Path | None) -> None:
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        self._db = sqlite3.connect(path or ":memory:", check_same_thread=False, timeout=60)
        try:
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            self._db.close()
            raise UserError(
                f"{path} is not a journal ({error}). Restore it, or choose another --out."
            ) from error
        if version > FORMAT_VERSION:
            self._db.close()
            raise UserError(f"{path} has journal format {version}. Upgrade belcb to open it.")
        self._db.execute("PRAGMA journal_mode = WAL")
        if version == 0:
            self._db.execute(
                "CREATE TABLE IF NOT EXISTS entries (kind TEXT NOT NULL, key TEXT NOT NULL,"
                " value TEXT NOT NULL, PRIMARY KEY (kind, key))"
            )
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def get(self, kind: str, keys: Iterable[str]) -> dict[str, Any]:
        """The entries that exist among `keys`."""
        query = "SELECT value FROM entries WHERE kind = ? AND key = ?"
        with self._lock:
            rows = {key: self._db.execute(query, (kind, key)).fetchone() for key in keys}
        return {key: json.loads(row[0]) for key, row in rows.items() if row}

    def all(self, kind: str) -> dict[str, Any]:
        """Every entry of a kind, in the order written."""
        query = "SELECT key, value FROM entries WHERE kind = ? ORDER BY rowid"
        with self._lock:
            return {key: json.loads(value) for key, value in self._db.execute(query, (kind,))}

    def fields(self, kind: str, names: Sequence[str]) -> list[tuple[Any, ...]]:
        """Some scalar fields of every entry of a kind, without loading the rest."""
        columns = ", ".join("json_extract(value, ?)" for _ in names)
        query = f"SELECT {columns} FROM entries WHERE kind = ?"
        with self._lock:
            return self._db.execute(query, (*(f"$.{name}" for name in names), kind)).fetchall()

    def put(self, kind: str, entries: Mapping[str, Any]) -> None:
        """Add or replace entries: all of them, or none."""
        rows = [
            (kind, key, json.dumps(value, ensure_ascii=False)) for key, value in entries.items()
        ]
        with self._lock, self._db:
            self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
