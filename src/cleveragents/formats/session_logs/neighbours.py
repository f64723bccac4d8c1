"""Find the logs beside a log, which may hold its sub-agents or the session that it was forked from."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from cleveragents.domain.errors import ValidationError
from cleveragents.formats.documents import reading
from cleveragents.formats.format import Source
from cleveragents.formats.session_logs.lines import first_objects

T = TypeVar("T")


def is_inside(path: Path, folder: Path) -> bool:
    """Whether it is a regular file in or below the folder, after resolving symbolic links."""
    return path.is_file() and path.resolve().is_relative_to(folder.resolve())


def logs_in(folder: Path, describe: Callable[[Path, list[dict[str, Any]]], T | None]) -> Sequence[T]:
    """What `describe` makes of the first lines of each JSON Lines file in a folder."""
    with reading(folder):
        state = folder.stat()
        return _described(folder, (state.st_ino, state.st_mtime_ns, state.st_size), describe)


# Each log of a folder asks for its neighbours, so without the cache a folder would take quadratic time.
@lru_cache(maxsize=2048)
def _described(
    folder: Path, _version: object, describe: Callable[[Path, list[dict[str, Any]]], T | None]
) -> Sequence[T]:
    found = []
    for path in sorted(folder.glob("*.jsonl")):
        if not is_inside(path, folder):
            continue
        try:
            head = Source(path).head
        except ValidationError:
            continue  # A neighbour that is no log says nothing of this one, and is refused when it is imported itself.
        if head and (description := describe(path, first_objects(head))) is not None:
            found.append(description)
    return found
