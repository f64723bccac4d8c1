"""The foreign formats that can be imported. A new one is a module and a line in `FORMATS`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from cleveragents.domain.errors import ValidationError
from cleveragents.formats import atif_reader, chats
from cleveragents.formats.chats.unread import described
from cleveragents.formats.documents import Document, documents_in
from cleveragents.formats.format import FileFormat, Source, ValueFormat
from cleveragents.formats.otlp.reader import OTLP
from cleveragents.formats.session_logs import claude_code, codex, cursor, gemini_cli, pi
from cleveragents.formats.transcript import Run

# File formats are asked before value formats, and within each kind the first to recognise its input reads it.
FORMATS: tuple[FileFormat | ValueFormat, ...] = (
    claude_code.CLAUDE_CODE,
    codex.CODEX,
    cursor.CURSOR,
    gemini_cli.GEMINI_CLI,
    pi.PI,
    chats.EXCHANGES,
    chats.MESSAGE_LINES,
    chats.CHAT_VALUE,
    atif_reader.ATIF,
    OTLP,
)


def read_runs(source: Source) -> Iterator[Run]:
    """Yield a file's runs, each as soon as it has been read."""
    if whole := _file_format(source):
        yield from (replace(run, is_log=True) for run in whole.read(source))
        return
    for document in _values(source):
        _refuse_export(document)
        if not (found := _value_format(document.value)):
            raise ValidationError(f"{document.place}: {_not_a_run(document.value)}")
        yield found.read(document, source)


def is_recognised(source: Source) -> bool:
    """Whether some format takes the start of the file for its own."""
    return bool(_file_format(source) or _value_format(source.head[0]) or _holds_runs(source.head[0]))


def related_files(source: Source) -> Iterator[Path]:
    """The other files that are read as part of this one's runs."""
    if whole := _file_format(source):
        yield from whole.related(source)
        return
    for document in _values(source):
        if found := _value_format(document.value):
            yield from found.related(document, source)


def possible_parents(source: Source) -> Iterable[Path]:
    """The files that may have this one among their `related_files`."""
    return whole.parents(source) if (whole := _file_format(source)) else ()


def _file_format(source: Source) -> FileFormat | None:
    return next((each for each in FORMATS if isinstance(each, FileFormat) and each.recognises(source.head)), None)


def _value_format(value: Any) -> ValueFormat | None:
    return next((each for each in FORMATS if isinstance(each, ValueFormat) and each.recognises(value)), None)


def _holds_runs(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and (isinstance(value[0], list) or bool(_value_format(value[0])))


def _values(source: Source) -> Iterator[Document]:
    for place, value in source.documents():
        if _holds_runs(value):
            yield from documents_in(value, place)
        else:
            yield Document(place, value)


def _refuse_export(document: Document) -> None:
    match document.value:
        case {"format": "cleveragents"} | [{"format": "cleveragents"}, *_]:
            raise ValidationError(
                f"{document.place}: this export has been reformatted or joined to another file; "
                "it needs a file of its own, one record a line, with LF or CRLF line ends"
            )


def _not_a_run(value: Any) -> str:
    expected = ", ".join(each.description for each in FORMATS)
    return f"this is not a run, but {described(value)}; expected {expected}, or an export with its first line"
