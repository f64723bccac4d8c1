"""Reading a SQLite file where nothing may be written.

In WAL mode even a reader makes files beside the database, and an older format has to be migrated before it
can be read. So the file is opened as immutable, or a private copy is read in its place. Neither takes part in
SQLite's locking, so each statement is followed by a check that the file has not changed.
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

Signature = tuple[tuple[int, int, int] | None, ...]


class UnlockedConnection(sqlite3.Connection):
    file: Path
    signature: Signature

    def is_outdated(self) -> bool:
        return _signature(self.file) != self.signature


class _Copy(NamedTuple):
    folder: "tempfile.TemporaryDirectory[str]"
    file: Path
    signature: Signature  # Of the original, when it was copied.


class ReadOnlyAccess:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._log, self._log_index = Path(f"{file}-wal"), Path(f"{file}-shm")
        self._copy: _Copy | None = None

    def connect(self) -> UnlockedConnection | None:
        """None where an ordinary connection will do."""
        if self._copy is None and self._has_unreadable_log():
            self.switch_to_copy(lambda _: None)
        if copy := self._copy:
            return self._unlocked(copy.file, copy.signature)
        if os.access(self.file.parent, os.W_OK) or (self._log.exists() and self._log_index.exists()):
            return None
        return self._unlocked(self.file, _signature(self.file))

    def switch_to_copy(self, upgrade: Callable[[Path], object]) -> None:
        """From now on read a private copy, which `upgrade` may change first."""
        folder = tempfile.TemporaryDirectory(prefix="cleveragents-")
        copy = _Copy(folder, Path(folder.name, "copy.db"), _signature(self.file))
        if self._has_unreadable_log():
            shutil.copyfile(self.file, copy.file)
            shutil.copyfile(self._log, f"{copy.file}-wal")
        else:
            # Not as files: closing a descriptor of a database in use drops this process's locks on it.
            source = self.connect() or sqlite3.connect(self.file)
            with closing(source), closing(sqlite3.connect(copy.file)) as target:
                source.backup(target)
        upgrade(copy.file)
        with closing(sqlite3.connect(copy.file)) as target:
            target.execute("PRAGMA journal_mode = DELETE")  # An immutable connection would not look in the log.
        self._copy = copy

    def drop_outdated_copy(self) -> bool:
        copy = self._copy
        return copy is not None and copy.signature != _signature(self.file) and self.drop_copy()

    def drop_copy(self) -> bool:
        copy, self._copy = self._copy, None
        if copy:
            copy.folder.cleanup()
        return copy is not None

    def _has_unreadable_log(self) -> bool:
        """Whether commits wait in a log whose index is missing and cannot be made."""
        _, log = _signature(self.file)
        return log is not None and not self._log_index.exists() and not os.access(self.file.parent, os.W_OK)

    def _unlocked(self, source: Path, signature: Signature) -> UnlockedConnection:
        uri = f"{source.as_uri()}?mode=ro&immutable=1"
        connection = sqlite3.connect(
            uri, uri=True, isolation_level=None, check_same_thread=False, factory=UnlockedConnection
        )
        connection.file, connection.signature = self.file, signature
        return connection


def _signature(file: Path) -> Signature:
    """What any commit changes, of the file and of its log. An empty log is as good as none."""

    def of(path: Path) -> tuple[int, int, int] | None:
        try:
            found = path.stat()
        except FileNotFoundError:
            return None
        return (found.st_ino, found.st_size, found.st_mtime_ns) if found.st_size else None

    return of(file), of(Path(f"{file}-wal"))
