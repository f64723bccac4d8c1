"""Our own file format: a plan's journal as JSON Lines, lossless and verifiable."""

import codecs
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import CorruptRecordError, ValidationError
from cleveragents.domain.models.core.results import VerificationReport
from cleveragents.domain.settings import Settings

Progress = Callable[[int], object]
FilePath = str | os.PathLike[str]

_as_json = json.JSONEncoder(separators=(",", ":")).encode
_LONGEST_LINE = 1024**3
_SHORT_LINE = 1024 * 1024
# A byte of a decision takes up to six once it is escaped as ASCII.
_ESCAPED_BYTES = 6
# A record is one object of a few plain values. Parsing anything else could take fifty times its size in memory.
_is_flat = re.compile(rb'\{(?:[^"\[{}]{1,1000}+|"(?:[^"\\]++|\\.)*+"){0,200}+\}').fullmatch
_HEADER_BYTES = 64 * 1024


def write_archive(svc: DecisionService, plan_id: str, stream: BinaryIO, *, progress: Progress | None = None) -> int:
    """Write one consistent state of a plan to a stream, as JSON Lines.

    Args:
        svc: The service that holds the plan.
        plan_id: The plan.
        stream: Where to write, open in binary mode.
        progress: Called with the number of entries just written.

    Returns:
        The number of journal entries written.

    Raises:
        ResourceNotFoundError: There is no such plan.
        StorageError: The database failed.
    """
    entries = 0

    def write(record: dict[str, Any]) -> None:
        nonlocal entries
        # Records are written as ASCII, so that no editor or transfer can alter hashed text by re-encoding it.
        stream.write(_as_json(record).encode() + b"\n")
        if "position" in record:
            entries += 1
            if progress:
                progress(1)

    svc.dump_journal(plan_id, write)
    return entries


def is_archive(path: FilePath) -> bool:
    """Tell from its first line whether a file is an export in our own format.

    Args:
        path: The file.

    Returns:
        Whether it begins as one. `verify_archive` checks the rest.

    Raises:
        ValidationError: The file cannot be read.
    """
    with _open(path) as stream:
        start = stream.read(_HEADER_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    try:
        header = orjson.loads(start.partition(b"\n")[0])
    except ValueError:
        return False
    return isinstance(header, dict) and header.get("format") == "cleveragents"


def read_archive(svc: DecisionService, path: FilePath, *, progress: Progress | None = None) -> tuple[str, int]:
    """Verify and store an export in our own format, all or nothing.

    Args:
        svc: The service to store it in.
        path: The file.
        progress: Called with the number of lines just read.

    Returns:
        The plan's id, and how many of its decisions were new.

    Raises:
        ValidationError: The file cannot be read, is damaged or is past a limit.
        BusinessRuleViolation: The file contradicts what the service already holds.
        StorageError: The database failed.
    """
    line_number = 0
    longest = _longest_line(svc.settings)

    def records(stream: BinaryIO) -> Iterator[Any]:
        nonlocal line_number
        for line_number, line in enumerate(iter(lambda: stream.readline(longest + 1), b""), 1):  # noqa: B007
            if len(line) > longest:
                raise ValidationError(
                    f"the line is over the limit of {longest:,} bytes; if you trust the file, "
                    "raise max_decision_bytes in Settings"
                )
            if line := line.removeprefix(codecs.BOM_UTF8).strip():
                yield _parsed(line)
                if progress:
                    progress(1)
        line_number = 0

    with _open(path) as stream:
        try:
            return svc.load_journal(records(stream))
        except (ValidationError, CorruptRecordError) as error:
            place = f"{path}, line {line_number}" if line_number else path
            raise _BrokenFile(f"{place}: {error}") from None


def verify_archive(path: FilePath, *, head: str | None = None, settings: Settings | None = None) -> VerificationReport:
    """Check a file with no database.

    Args:
        path: A file that `export_plan` wrote.
        head: A saved head. The history up to it must be there too.
        settings: The limits to hold the file to. By default they are the widest, with the usual `max_expansion`.

    Returns:
        The report. A file that is past a limit is not `ok`, and its problem names the limit.

    Raises:
        ValidationError: The file cannot be read, or `head` is not a head.
    """
    with DecisionService(settings or Settings.widest(max_expansion=Settings().max_expansion)) as scratch:
        try:
            plan_id, _ = read_archive(scratch, path)
        except _BrokenFile as error:
            return VerificationReport(ok=False, problems=[str(error)], head=None, entries=0)
        return scratch.verify(plan_id, head=head)


class _BrokenFile(ValidationError):
    pass


def _longest_line(settings: Settings) -> int:
    # The edits of a context take a small part of its size, and its text is on other lines.
    longest = _SHORT_LINE + _ESCAPED_BYTES * settings.max_decision_bytes + settings.max_context_bytes // 8
    return min(longest, _LONGEST_LINE)


def _parsed(line: bytes) -> Any:
    if len(line) > _SHORT_LINE and not _is_flat(line):
        raise CorruptRecordError("the line is not a record of an export")
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise CorruptRecordError(f"column {error.colno} is not valid JSON in UTF-8") from None


def _open(path: FilePath) -> BinaryIO:
    try:
        return Path(path).open("rb")
    except OSError as error:
        raise ValidationError(f"{path}: cannot be read: {error.strerror}") from None
