"""Pick the files that are imported, so that one that is part of another counts once."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cleveragents.domain.errors import ValidationError
from cleveragents.formats.archive import is_archive
from cleveragents.formats.documents import reading
from cleveragents.formats.format import Source
from cleveragents.formats.registry import is_recognised, possible_parents, related_files


@dataclass(frozen=True)
class SkippedFile:
    """A file of an imported folder that gave no run, or not all of its runs.

    Attributes:
        path: The file.
        reason: Why, in words that name the file.
        is_broken: Whether it is of a known format, and was refused. Any other file just holds no runs.
    """

    path: Path
    reason: str
    is_broken: bool = False


def files_with_runs(folder: Path, skip: Callable[[SkippedFile], object]) -> list[Path]:
    """The files in and below the folder, by name, less those that are read as part of another."""
    paths = list(_files(folder, skip))
    unknown: dict[Path, str] = {}
    claimed: set[str] = set()
    for path in paths:
        source = Source(path)
        try:
            with reading(path):
                if is_archive(path):
                    continue
            if not is_recognised(source):
                raise ValidationError(f"{path} is in no known format")
        except ValidationError as error:
            unknown[path] = str(error)
            continue
        # A file that another has claimed claims none, or two that refer to each other would both be left out.
        if os.path.realpath(path) not in claimed:
            # Importing the file reports whatever is wrong with it.
            with suppress(ValidationError, RecursionError):
                claimed |= set(map(os.path.realpath, related_files(source))) - {os.path.realpath(path)}
    paths = [path for path in paths if os.path.realpath(path) not in claimed]
    for path in paths:
        if path in unknown:
            skip(SkippedFile(path, unknown[path]))
    return [path for path in paths if path not in unknown]


def main_source(path: Path) -> Source:
    """The log that this one is read as part of, if that is at hand, and otherwise the file itself."""
    source, own = Source(path), os.path.realpath(path)
    # Importing the file reports whatever is wrong with it, and warns if its parent's log was not read.
    with suppress(ValidationError, RecursionError):
        for parent in possible_parents(source):
            if own in map(os.path.realpath, related_files(Source(parent))):
                return Source(parent)
    return source


def _files(folder: Path, skip: Callable[[SkippedFile], object]) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        skip(SkippedFile(Path(error.filename), f"cannot read {error.filename}: {error.strerror}", is_broken=True))

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if name != ".git")
        for path in (Path(parent, name) for name in folders):
            if path.is_symlink():
                skip(SkippedFile(path, f"{path} is a link to a folder"))
        for path in (Path(parent, name) for name in sorted(names)):
            if path.is_file():
                yield path
            else:
                skip(SkippedFile(path, f"{path} is a pipe, a device or a broken link"))
