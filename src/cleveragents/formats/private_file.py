"""Write a file that only its owner can read, whole or not at all."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cleveragents.domain.errors import StorageError, ValidationError

_SQLITE_HEADER = b"SQLite format 3\0"
_SQLITE_COMPANION = re.compile(r"-(wal|shm|journal)$")


@contextmanager
def private_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a stream whose content replaces ``path`` once the block has ended well and is on disk."""
    try:
        check_destination(Path(path))
        target = Path(os.path.realpath(path))
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".cleveragents-", suffix=".part")
        try:
            with os.fdopen(descriptor, "wb") as stream:
                yield stream
                stream.flush()
                os.fsync(descriptor)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
        _sync_folder(target.parent)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror}; check the folder and its space") from None


def check_destination(path: Path) -> None:
    """Raise `ValidationError` if writing to `path` would replace what is no plain file, or harm a database."""
    if path.exists() and not path.is_file():
        raise ValidationError(f"{path} is a folder, pipe or device; give the name of a file")
    if is_database(path):
        raise ValidationError(f"{path} belongs to a database; give another name, to keep the SQLite database whole")


def is_database(path: Path) -> bool:
    """Whether a path names a SQLite database, or a file that SQLite keeps or would create beside one."""
    file = Path(os.path.realpath(path))
    return _is_main_database_file(Path(_SQLITE_COMPANION.sub("", str(file)))) or _is_main_database_file(file)


def _is_main_database_file(file: Path) -> bool:
    if not file.is_file():
        return False
    # Closing any descriptor of a database drops this process's locks on it, so one that is in use is not opened.
    if Path(f"{file}-wal").exists():
        return True
    with file.open("rb") as stream:
        return stream.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def _sync_folder(folder: Path) -> None:
    """A rename survives a power cut only once its folder is synced, which Windows does not offer."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
