"""The journal: whatever was paid for, fetched or reviewed, written as it arrives."""

import json
import logging
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from belcb import migrate
from belcb.base.errors import Pending, UserError
from belcb.base.hashing import digest

FORMAT_VERSION = 2


class Journal(AbstractContextManager["Journal"]):
    """JSON values by kind and key, in SQLite. Threads and processes may share one.

    With no path it is kept in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._mutex = threading.RLock()
        if path is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
        with self._access():
            self._db = sqlite3.connect(
                path or ":memory:", timeout=60, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare()
        except UserError:
            self.close()
            raise

    def _prepare(self) -> None:
        with self._access():
            [version] = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise UserError(f"{self.path} has journal format {version}. Upgrade belcb to open it.")
        if version == 0:
            # SQLite does not wait for another process that is changing the journal mode.
            with self.lock(""), self._access():
                self._db.executescript(
                    "PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS entries (kind TEXT NOT"
                    " NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, key));"
                    f" PRAGMA user_version = {FORMAT_VERSION}"
                )
        elif version == 1:
            with self.transaction():
                migrate.journal_of_format_1(self)
                self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def get(self, kind: str, keys: Iterable[str]) -> dict[str, Any]:
        """The entries that exist among `keys`."""
        query = "SELECT value FROM entries WHERE kind = ? AND key = ?"
        with self._access():
            rows = {key: self._db.execute(query, (kind, key)).fetchone() for key in keys}
        return {key: json.loads(row[0]) for key, row in rows.items() if row}

    def all(self, kind: str) -> dict[str, Any]:
        """Every entry of a kind, in the order written."""
        query = "SELECT key, value FROM entries WHERE kind = ? ORDER BY rowid"
        with self._access():
            return {key: json.loads(value) for key, value in self._db.execute(query, (kind,))}

    def since(self, kind: str, last_row_id: int) -> Iterator[tuple[int, str, Any]]:
        """The entries written after the row id `last_row_id`, each as its row id, key and value.

        SQLite can reuse a deleted row's id, so use this only for a kind that is never deleted.
        """
        query = "SELECT rowid, key, value FROM entries WHERE rowid > ? AND +kind = ? ORDER BY rowid"
        with self._access():
            for row_id, key, value in self._db.execute(query, (last_row_id, kind)):
                yield row_id, key, json.loads(value)

    def put(self, kind: str, entries: Mapping[str, Any]) -> None:
        """Add or replace entries, all or none. A lone surrogate, which UTF-8 lacks, becomes `?`."""
        texts = {key: json.dumps(value, ensure_ascii=False) for key, value in entries.items()}
        rows = [(kind, key, text.encode(errors="replace").decode()) for key, text in texts.items()]
        if rows:
            with self.transaction():
                self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)

    def delete(self, kind: str, key: str) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM entries WHERE kind = ? AND key = ?", (kind, key))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the writes together or not at all. No other thread or process writes meanwhile."""
        with self._access():
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN IMMEDIATE")
                yield

    @contextmanager
    def lock(self, activity: str, *, wait: bool = True) -> Iterator[None]:
        """Let one command at a time do `activity`, such as "building", in a workspace.

        A killed command releases the lock at once.
        """
        if self.path is None:
            yield
            return
        lock = FileLock(self.path.with_name(f".{digest(activity)[:8]}.lock"))
        try:
            lock.acquire(timeout=1 if wait else 0)
        except Timeout:
            busy = f"Another command is {activity or 'starting'} in {self.path.parent}."
            if not wait:
                raise Pending(f"{busy} Run this one again when it has finished.") from None
            logging.getLogger(__name__).warning("%s This one waits for it.", busy)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _access(self) -> Iterator[None]:
        try:
            with self._mutex:
                yield
        except sqlite3.DatabaseError as error:
            raise UserError(self._explain(error)) from error

    def _explain(self, error: sqlite3.DatabaseError) -> str:
        code = getattr(error, "sqlite_errorname", "")
        if code in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            return f"{self.path} is not a journal ({error}). Restore it, or choose another --out."
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return (
                f"No space left for {self.path}, or its disk fails ({error}). "
                "Free some space, and the same command resumes."
            )
        return (
            f"{self.path} cannot be written ({error}). "
            "Check its permissions and the disk's space, then run again."
        )

    def close(self) -> None:
        self._db.close()

    def __exit__(self, *_: object) -> None:
        self.close()
