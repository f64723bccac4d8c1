"""What a foreign format gives the registry, and what it gets to read from."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from cleveragents.formats.documents import Document, read_documents
from cleveragents.formats.transcript import Run

_HEAD_LENGTH = 50


@dataclass
class Source:
    """A file that is being imported.

    Attributes:
        path: The file.
        warnings: What was lost in reading it. Each goes to the run that is yielded next, or else to the last.
        is_early: Whether it has a log in which nobody has spoken yet, which is no fault.
    """

    path: Path
    warnings: list[str] = field(default_factory=list)
    is_early: bool = False

    @cached_property
    def head(self) -> list[Any]:
        """The first few JSON values, of which there is at least one."""
        return [document.value for document in islice(read_documents(self.path, [], lenient=True), _HEAD_LENGTH)]

    def documents(self, path: Path | None = None) -> Iterator[Document]:
        """Each JSON value of this file, or of a related one, as it is read."""
        return read_documents(path or self.path, self.warnings)

    def note_early(self) -> None:
        """Note a log that has not begun."""
        self.is_early = True
        self.warnings.append(f"{self.path}: the log has no prompt or reply of its own yet, so it adds nothing")

    def take_warnings(self) -> list[str]:
        """The warnings since the last call, each once."""
        taken = list(dict.fromkeys(self.warnings))
        self.warnings.clear()
        return taken


def _no_files(*_: object) -> Iterable[Path]:
    return ()


@dataclass(frozen=True)
class FileFormat:
    """A format whose runs are spread over the values of a file, as in a log.

    Attributes:
        description: What such a file is, for the message that refuses an unknown one.
        recognises: Whether a file that begins with these values is of this format.
        read: The file's runs.
        related: The other files that `read` takes in. A folder's import does not read them by themselves.
        parents: The files that may have this one among their related files.
    """

    description: str
    recognises: Callable[[list[Any]], bool]
    read: Callable[[Source], Iterable[Run]]
    related: Callable[[Source], Iterable[Path]] = _no_files
    parents: Callable[[Source], Iterable[Path]] = _no_files


@dataclass(frozen=True)
class ValueFormat:
    """A format in which one JSON value is one run. A file may hold it alone, on a line, or in an array.

    Attributes:
        description: What such a value is, for the message that refuses an unknown one.
        recognises: Whether a value is of this format.
        read: The value's run.
        related: The other files that `read` takes in. A folder's import does not read them by themselves.
    """

    description: str
    recognises: Callable[[Any], bool]
    read: Callable[[Document, Source], Run]
    related: Callable[[Document, Source], Iterable[Path]] = _no_files
