"""The host's own connections to a SQLite file, in a forked child.

SQLite counts its file locks by process, and a fork copies the count but not the locks. While an inherited
connection is open, the child's new ones therefore lock nothing, and a parent that closes takes itself for
the last user and deletes the write-ahead log from under them. Taking the locks makes the count true again.
"""

import os
from contextlib import suppress
from pathlib import Path

# The shared locks that an idle connection in WAL mode holds, as length and start.
_DATABASE_LOCK = (510, 0x40000002)
_INDEX_LOCK = (1, 128)
_WAL_FLAG_AT, _WAL_FLAG = 18, b"\2"


def adopt_connections(database: Path) -> bool:
    """False if the parent has already closed, and the child cannot use the file safely."""
    from fcntl import LOCK_NB, LOCK_SH, lockf

    file = _descriptor_of(database)
    try:
        if file is None or os.pread(file, 1, _WAL_FLAG_AT) != _WAL_FLAG:
            return True
        lockf(file, LOCK_SH | LOCK_NB, *_DATABASE_LOCK)
        index = _descriptor_of(Path(f"{database}-shm"))
        if index is not None:
            lockf(index, LOCK_SH | LOCK_NB, *_INDEX_LOCK)
        return index is not None
    except OSError:
        return False


def _descriptor_of(path: Path) -> int | None:
    # The file may not exist yet, and the listing's own descriptor is closed by the time it is looked at.
    with suppress(OSError):
        wanted = path.stat()
        for descriptor in Path("/dev/fd").iterdir():
            with suppress(OSError):
                if os.path.samestat(os.fstat(int(descriptor.name)), wanted):
                    return int(descriptor.name)
    return None
