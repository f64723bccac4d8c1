"""One writer at a time on a SQLite file, across threads and processes, with nobody left to starve.

SQLite's own lock is not enough. Its waiters sleep for ever longer while a busy writer keeps taking it, and
before 3.51.3 a checkpoint that races a write can lose commits (sqlite.org/wal.html, "The WAL-Reset Bug").
"""

import errno
import os
import random
import sys
import time
import weakref
from pathlib import Path
from typing import ClassVar, Protocol

from cleveragents.application.locks import FairLock, ForkAware, no_fork
from cleveragents.infrastructure.database.sqlite.inherited import adopt_connections

_TURNSTILE, _WRITER = 0, 1
# How long a process may keep coming back for the lock before it queues at the turnstile again.
_TURN_SECONDS = 0.005

if sys.platform == "win32":
    import msvcrt

    def _set(file: int, byte: int, locked: bool) -> None:
        os.lseek(file, byte, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    from fcntl import LOCK_EX, LOCK_NB, LOCK_UN, lockf

    def _set(file: int, byte: int, locked: bool) -> None:
        lockf(file, LOCK_EX | LOCK_NB if locked else LOCK_UN, 1, byte)


class OpenCommit(Protocol):
    members: dict[object, None]

    def end(self) -> None: ...


class WriteLock(ForkAware):
    """One for each file in a process: closing any descriptor of a file drops all the process's locks on it."""

    _registry: ClassVar["weakref.WeakValueDictionary[Path, WriteLock]"] = weakref.WeakValueDictionary()

    @classmethod
    def of(cls, database: Path | None) -> "WriteLock":
        if database is None:
            return cls(None)
        with no_fork():
            return cls._registry.get(database) or cls._registry.setdefault(database, cls(database))

    def __init__(self, database: Path | None) -> None:
        self._database = database
        self._file: int | None = None
        self.line = FairLock()  # Of this process's writers.
        # A transaction that earlier holders have left open for later ones to share. The file stays locked meanwhile.
        self.shared: OpenCommit | None = None
        self._turn_ends = 0.0
        self._held: set[int] = set()
        # Set in a child that was forked while a connection to the file was in use.
        self.unsafe = False
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self.line, self.shared, self._held = FairLock(), None, set()
        if self._database and not adopt_connections(self._database):
            self.unsafe = True

    def acquire(self, owner: object, timeout: float) -> bool:
        """Call `release` afterwards whatever this returns or raises."""
        start = time.monotonic()
        if not self.line.acquire(owner, timeout):
            return False
        if self._database is None or self.shared or (start < self._turn_ends and self._try(_WRITER)):
            return True
        # Only the holder of the turnstile may go for the lock, so the last writer cannot snatch it back.
        deadline = start + timeout
        if not (self._wait(_TURNSTILE, deadline, 0.002) and self._wait(_WRITER, deadline, 0.0002)):
            return False
        self._drop(_TURNSTILE)
        self._turn_ends = time.monotonic() + _TURN_SECONDS
        return True

    def release(self, owner: object) -> None:
        if self.line.is_held_by(owner):
            if self.shared:
                self.end_shared_commit()
            for byte in tuple(self._held):
                self._drop(byte)
        self.line.release(owner)
        # All its members have given up, each while another was still ahead.
        if self.shared and self.line.is_free() and self.line.acquire(owner, 0):
            self.release(owner)

    def end_shared_commit(self) -> None:
        """For the holder."""
        if self.shared:
            self.shared.end()
            self.shared = None

    def close_file(self) -> None:
        """Unless the lock is in use. Whoever next needs the file opens it again."""
        owner = object()
        try:
            if self.line.acquire(owner, 0) and self._file is not None and not self.shared:
                self._held.clear()
                self._file = None
                self._close()
        finally:
            self.release(owner)

    def _wait(self, byte: int, deadline: float, pause: float) -> bool:
        while not self._try(byte):
            if time.monotonic() > deadline:
                return False
            time.sleep(pause * _jitter())
            pause = min(pause * 1.05, 0.005)
        return True

    def _try(self, byte: int) -> bool:
        file = self._open() if self._file is None else self._file
        self._held.add(byte)
        try:
            _set(file, byte, True)
        except OSError as error:
            self._held.discard(byte)
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            return False
        return True

    def _drop(self, byte: int) -> None:
        assert self._file is not None
        _set(self._file, byte, False)
        self._held.discard(byte)

    def _open(self) -> int:
        assert self._database is not None
        like = self._database.stat()
        if not os.access(self._database, os.W_OK):
            # A lock file made by a mere reader would shut the database's owner out.
            raise PermissionError(errno.EACCES, "it is read-only")
        # Read and write for whoever may write the database.
        mode = 0o600 | (like.st_mode & 0o066)
        self._file = os.open(f"{self._database}-lock", os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), mode)
        self._close = weakref.finalize(self, os.close, self._file)
        if sys.platform != "win32" and os.geteuid() in (0, os.fstat(self._file).st_uid):
            os.fchmod(self._file, mode)
            if os.geteuid() == 0:
                os.fchown(self._file, like.st_uid, like.st_gid)
        return self._file


def _jitter() -> float:
    # Not the shared generator: a host may have seeded it, and forked children would sleep in step.
    return random.SystemRandom().uniform(0.5, 1.5)
