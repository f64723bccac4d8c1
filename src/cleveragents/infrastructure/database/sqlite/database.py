"""A SQLite database: its connections, their settings, its errors, and forks."""

import errno
import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from cleveragents.application.locks import FairLock
from cleveragents.domain.errors import (
    CannotWriteError,
    CleverAgentsError,
    ConnectionLostError,
    CorruptRecordError,
    ReadOnlyError,
    StorageError,
    duplicate,
    lock_timeout,
)
from cleveragents.infrastructure.database.connection import Connection
from cleveragents.infrastructure.database.database import OUTDATED_VIEW, Database
from cleveragents.infrastructure.database.sqlite.engine import own_engine
from cleveragents.infrastructure.database.sqlite.read_only import ReadOnlyAccess, UnlockedConnection
from cleveragents.infrastructure.database.sqlite.write_lock import WriteLock
from cleveragents.infrastructure.database.urls import file_of

T = TypeVar("T")

_FORK_PATIENCE = 5.0
# A short log is soon used again from its start, and a commit that does not lengthen it syncs twice as fast.
# The size limit gives back the log of a large commit.
_LOG_PRAGMAS = {"journal_size_limit": 8 * 1024 * 1024, "wal_autocheckpoint": 500}
_ADVICE: dict[str, tuple[str, type[StorageError]]] = {
    "NOTADB": ("is not a SQLite database; check the path", StorageError),
    "CANTOPEN": ("cannot be opened; check that it is a file in a folder that you may write to", StorageError),
    "READONLY": ("is read-only; nothing was changed. Check the permissions of the file and its folder", ReadOnlyError),
    "FULL": ("the disk is full; nothing was changed. Free some space and try again", CannotWriteError),
    "IOERR": ("could not be read or written; check the disk, its free space and any file size limit", CannotWriteError),
}


class SqliteDatabase(Database):
    most_warm = 8

    def __init__(self, source: sa.URL | sa.Engine, location: str, *, create: bool, timeout: float) -> None:
        self.file = file_of(source if isinstance(source, sa.URL) else source.url)
        self.read_only = ReadOnlyAccess(self.file) if self.file and isinstance(source, sa.URL) else None
        engine = own_engine(source, self.read_only, timeout) if isinstance(source, sa.URL) else source
        self.write_lock = WriteLock.of(self.file)
        self.can_reconnect = self.file is not None  # A database in memory goes with its connection.
        self.errands: dict[object, Any] = {}  # By the writer that waits for each; see `SharedCommit`.
        self.has_erased = self.ran_out_of_space = False
        # Where all callers share one connection, they take turns with it.
        self._sole = FairLock() if isinstance(engine.pool, sa.StaticPool | sa.SingletonThreadPool) else None
        self._home = threading.get_ident()
        self._forking: threading.Event | None = None
        # On macOS only fullfsync reaches the disk.
        self._pragmas = {"synchronous": 2, "fullfsync": 1, "secure_delete": 1, "busy_timeout": int(timeout * 1000)}
        super().__init__(engine, location, owned=engine is not source, create=create, timeout=timeout)

    def check_out(self, user: object) -> sa.Connection:
        if self.file and not self.current_schemas and not self.file.exists():
            if not self.create:
                raise self.failure("does not exist; check the path")
            self._create_private_file(self.file)
        if self.read_only:
            if self.read_only.drop_outdated_copy():
                self.current_schemas.clear()
            _make_companions_writable(self.read_only.file)
        return super().check_out(user)

    def prepare(self, connection: Connection) -> None:
        driver = connection.driver
        if self.owned:
            # A connection to a read-only file stays read-only, even once the file is not.
            is_writable = not self.file or os.access(self.file, os.W_OK)
            connection.reusable = is_writable and not isinstance(driver, UnlockedConnection)
            connection.core.begin()
            set_pragmas(connection, self._pragmas | _LOG_PRAGMAS)
            return
        self.check_schema_choice(connection)
        mode = "isolation_level" if getattr(driver, "autocommit", -1) == -1 else "autocommit"
        before = getattr(driver, mode)
        if driver.in_transaction and before is not False:
            raise self.failure("the host's only connection is inside a transaction; commit it first")
        connection.host_settings[mode] = before
        setattr(driver, mode, None if mode == "isolation_level" else True)
        # The host's "begin" listeners run now and not again, and the transaction that one may open is ended.
        connection.core.begin()
        if driver.in_transaction:
            connection.cursor.execute("COMMIT")
        connection.host_settings["pragmas"] = swap_pragmas(connection, self._pragmas)

    def check_schema_choice(self, connection: Connection) -> None:
        names = connection.core.get_execution_options().get("schema_translate_map") or {}
        if names.get(None) not in (None, "main"):
            raise self.failure(
                "schema_translate_map names an attached SQLite database; give UnitOfWork that file's own path"
            )

    def restore(self, connection: Connection) -> None:
        settings = connection.host_settings
        set_pragmas(connection, settings.pop("pragmas", {}))
        for name, value in settings.items():
            setattr(connection.driver, name, value)

    def call(self, connection: Connection, action: Callable[..., T], *arguments: Any) -> T:
        if not isinstance(connection.driver, UnlockedConnection):
            return super().call(connection, action, *arguments)
        try:
            return super().call(connection, action, *arguments)
        finally:
            if connection.driver.is_outdated():
                raise self.failure("changed while it was being read from a read-only folder", ConnectionLostError)

    def admit(self, user: object) -> None:
        """Wait for a fork that is under way. From here until `give_back`, a fork waits for this user."""
        self.in_use[user] = None
        while forking := self._forking:
            del self.in_use[user]
            forking.wait()
            self.in_use[user] = None
        if self.write_lock.unsafe:
            raise self.failure(
                "this process was forked while a connection to it was in use, so writes here could be lost; "
                "fork outside transaction(), or start processes with the spawn method"
            )

    def borrow(self, user: object) -> Connection:
        if user not in self.in_use:
            self.admit(user)
        if self._sole:
            if isinstance(self.engine.pool, sa.SingletonThreadPool) and threading.get_ident() != self._home:
                raise self.failure('this Engine gives each thread its own database; use UnitOfWork("sqlite://")')
            if not self._sole.acquire(user, self.timeout):
                raise lock_timeout(self.timeout)
        connection = super().borrow(user)
        connection.thread = threading.get_ident()
        return connection

    def release_locks(self, user: object) -> None:
        self.write_lock.release(user)
        if self._sole:
            self._sole.release(user)

    def explain(self, error: BaseException, connection: Connection | None) -> CleverAgentsError:
        if isinstance(error, OSError):
            kind = ReadOnlyError if isinstance(error, PermissionError) or error.errno == errno.EROFS else StorageError
            return self.failure(f"cannot be written: {error.strerror}. Check the file, its folder and the disk", kind)
        code = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY_SNAPSHOT":
            return self.failure(OUTDATED_VIEW)
        if code in ("BUSY", "LOCKED"):
            return lock_timeout(self.timeout)
        if code == "CONSTRAINT" and "cleveragents_by_decision" in str(error):
            return duplicate(None)
        # The driver's own message quotes the text that it could not decode.
        if code == "CORRUPT" or isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode"):
            return self.failure("is damaged; restore a backup", CorruptRecordError)
        if "fts5" in str(error).lower():
            return self.failure(
                f"this Python's SQLite ({sqlite3.sqlite_version}) lacks the FTS5 extension, which search needs; "
                "use a build that has it, or PostgreSQL"
            )
        self.ran_out_of_space |= code in ("FULL", "IOERR")
        return self.failure(*_ADVICE.get(code, (str(error), StorageError)))

    def close(self) -> None:
        if self.file:
            super().close()
            self.write_lock.close_file()
        if self.read_only and self.read_only.drop_copy():
            self.current_schemas.clear()

    def before_fork(self) -> None:
        # A child that inherits an open connection believes it holds the parent's locks, and loses its
        # commits when the parent closes.
        if self.file:
            self._forking = threading.Event()
            self._wait_until_idle()
            super().close()
            if isinstance(self.engine.pool, sa.QueuePool) and not self.engine.pool.checkedout():
                self.engine.dispose()

    def after_fork_in_parent(self) -> None:
        forking, self._forking = self._forking, None
        if forking:
            forking.set()

    def after_fork_in_child(self) -> None:
        self._forking, self.has_erased, self.errands = None, False, {}
        if self.file:
            self.write_lock.unsafe |= any(self.in_use.values())
            super().after_fork_in_child()

    def _wait_until_idle(self) -> None:
        deadline, me = time.monotonic() + _FORK_PATIENCE, threading.get_ident()
        while (busy := list(self.in_use.values())) and time.monotonic() < deadline:
            if any(connection and connection.thread == me for connection in busy):
                return  # The fork is inside a transaction, so no wait can help.
            time.sleep(0.001)

    def _create_private_file(self, file: Path) -> None:
        # By a link, because closing a descriptor of the real name could drop another thread's locks on it.
        draft = file.with_name(f"{file.name}-{os.getpid()}-{threading.get_ident()}")
        try:
            draft.touch(0o600)
            try:
                with suppress(FileExistsError):
                    file.hardlink_to(draft)
            except OSError:  # This file system has no links.
                file.touch(0o600)
            draft.unlink()
        except OSError as error:
            raise self.failure(f"cannot be created: {error.strerror}. Check that its folder exists") from None


def set_pragmas(connection: Connection, pragmas: dict[str, Any]) -> None:
    for name, value in pragmas.items():
        connection.cursor.execute(f"PRAGMA {name} = {value}").fetchall()


def swap_pragmas(connection: Connection, wanted: dict[str, Any]) -> dict[str, Any]:
    """Set these pragmas, and return what `set_pragmas` needs to undo that."""
    connection.cursor.row_factory = None
    found = {name: value for name in wanted for (value,) in connection.cursor.execute(f"PRAGMA {name}").fetchall()}
    differing = {name: value for name, value in found.items() if value != wanted[name]}
    set_pragmas(connection, {name: wanted[name] for name in differing})
    if differing.get("secure_delete") == 2:  # It reads as 2, but setting 2 would mean "on".
        differing["secure_delete"] = "FAST"
    return differing


def _make_companions_writable(file: Path) -> None:
    """Reading a file while it was read-only leaves its log and index behind, read-only like it."""
    if os.access(file, os.W_OK):
        for companion in (f"{file}-wal", f"{file}-shm"):
            if not os.access(companion, os.W_OK):
                with suppress(OSError):  # It is absent, or not ours; then a write says that it is read-only.
                    shutil.copymode(file, companion)
