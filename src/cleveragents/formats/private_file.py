"""Write a file that only its owner can read, whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from cleveragents.domain.errors import StorageError, ValidationError

_SQLITE_HEADER = b"SQLite format 3\0"


@contextmanager
def private_file(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a stream whose content replaces ``path`` once the block has ended well and is on disk."""
    try:
        _check_replaceable(Path(path))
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


def _check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if not path.is_file():
        raise ValidationError(f"{path} is a folder, pipe or device; give the name of a file")
    if is_database(path):
        raise ValidationError(f"{path} is a SQLite database and would be lost; give another name")


def is_database(path: Path) -> bool:
    """Whether an existing file is a SQLite database or part of one."""
    # Closing any descriptor of a database in use drops this process's locks on it, so that one is not opened.
    stem = os.path.realpath(path).removesuffix("-wal").removesuffix("-shm")
    if Path(f"{stem}-wal").exists():
        return True
    with path.open("rb") as stream:
        return stream.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def _sync_folder(folder: Path) -> None:
    """A rename survives a power cut only once its folder is synced, which Windows does not offer."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
