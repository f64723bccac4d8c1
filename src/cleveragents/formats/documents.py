"""Read JSON and JSON Lines files, and say where in them something is wrong."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pydantic

from cleveragents.domain.errors import ValidationError
from cleveragents.domain.times import parse_time

_EPOCH_TIME = pydantic.TypeAdapter(datetime)
_UNDECODED = re.compile("[\udc80-\udcff]")
# The first two or three bytes of an emoji, or a surrogate that was encoded by itself.
_HALF_IN_BYTES = re.compile("(?P<half>\udcf0\udc9f[\udc80-\udcbf]?|\udced[\udca0-\udcbf][\udc80-\udcbf])")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
# An escaped backslash and a whole pair are matched too, so that no part of them is taken for a half.
_HALF_IN_ESCAPES = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_START_OF_TOKEN = re.compile(r"[\w.+\\-]*")


class Document(NamedTuple):
    """One JSON value of a file, and its place as an error message names it."""

    place: str
    value: Any


def documents_in(array: list[Any], place: str) -> Iterator[Document]:
    """The items of an array, each with its own place."""
    return (Document(f"{place}: [{index}]", item) for index, item in enumerate(array))


def read_documents(path: Path, warnings: list[str] | None = None, *, lenient: bool = False) -> Iterator[Document]:
    """Yield each value of a JSON Lines file as it is read, or the one of a JSON file, with its place.

    Given `warnings`, it leaves out what a crash or a careless cut has damaged, and says so there.
    If `lenient`, the values end quietly at a broken line after the first, which is for telling a file's format.
    """
    # Bytes that are not UTF-8 are let through here, so that a torn last line costs no other.
    with reading(path), path.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
        yield from _documents(_Text(path, warnings), stream, lenient)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ValidationError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def at(place: str) -> Iterator[None]:
    """Add a place in the source file to whatever the block refuses."""
    try:
        yield
    except ValidationError as error:
        raise ValidationError(f"{place}: {error}") from None
    except pydantic.ValidationError as error:
        # Pydantic's own message quotes the content.
        first = error.errors()[0]
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in first["loc"])
        cause = "should be an object" if first["type"] == "model_type" else first["msg"]
        cause = cause.removeprefix("Value error, ").removeprefix("Input ").replace("Field required", "is missing")
        raise ValidationError(f"{place}: {field.lstrip('.') or 'the value'} {cause}") from None


def keyword(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def utc_time(value: Any) -> str:
    """Spell a time as ISO 8601 in UTC, which is also assumed where it has no offset."""
    try:
        moment = parse_time(value) if isinstance(value, str) else _EPOCH_TIME.validate_python(value)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        raise ValueError("is not a time that can be read in one way; write it as 2026-01-31T09:30:00Z") from None


def utc_time_or_none(value: Any) -> str | None:
    """The same, for a time that may be missing or unreadable."""
    try:
        return None if value is None else utc_time(value)
    except ValueError:
        return None


class _Line(NamedTuple):
    number: int
    offset: int  # In bytes.
    text: str


class _Text:
    """Reads the text of one file, and mends it if there is somewhere to say so."""

    def __init__(self, path: Path, warnings: list[str] | None) -> None:
        self.path, self._warnings = path, warnings

    def lines(self, stream: TextIO, first_number: int = 1) -> Iterator[_Line]:
        offset = 0
        for number, text in enumerate(stream, first_number):
            line = _Line(number, offset, text)
            offset += len(text) if text.isascii() else len(_bytes_of(text))
            if "\0" in text and (kept := text.strip("\0\r\n")) != text.strip("\r\n") and "\0" not in kept:
                is_mended = self.warn(number, "NUL bytes were left out; a crash leaves them behind")
                line = line._replace(text=kept + "\n" * text.endswith("\n")) if is_mended else line
            yield line

    def rest(self, stream: TextIO, last: _Line) -> str:
        """All that follows the line that was read last."""
        text = stream.read()
        if "\0" not in text:
            return text
        return "".join(line.text for line in self.lines(io.StringIO(text, newline=""), last.number + 1))

    def value(self, line: _Line) -> Any:
        text = line.text
        if not text.isascii() and _UNDECODED.search(text):
            text = self._without_halves(line.number, text, _HALF_IN_BYTES)
            if bad := _UNDECODED.search(text):
                byte = line.offset + len(_bytes_of(text[: bad.start()])) + 1
                raise ValidationError(
                    f"{self.path}, byte {byte}: this is not UTF-8 text; decompress the file, or save it as UTF-8"
                )
        if _SURROGATE_ESCAPE.search(text):
            text = self._without_halves(line.number, text, _HALF_IN_ESCAPES)
        return _parse(self.path, line.number, text)

    def warn(self, number: int, what: str) -> bool:
        """Tell whether the damage may be passed over."""
        if self._warnings is not None:
            self._warnings.append(f"{self.path}, line {number}: {what}")
        return self._warnings is not None

    def _without_halves(self, number: int, text: str, pattern: re.Pattern[str]) -> str:
        first = next((found for found in pattern.finditer(text) if found["half"]), None)
        if first and self.warn(number + text.count("\n", 0, first.start()), "half a character became U+FFFD"):
            return pattern.sub(lambda found: "\ufffd" if found["half"] else found[0], text)
        return text


def _bytes_of(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _documents(text: _Text, stream: TextIO, lenient: bool) -> Iterator[Document]:
    path = text.path
    lines = (line for line in text.lines(stream) if line.text.removeprefix("\ufeff").strip())
    if not (first := next(lines, None)):
        raise ValidationError(f"{path} is empty; save the run again")
    try:
        value = text.value(first)
    except ValidationError:
        # A large file that is no JSON is refused without reading it all.
        if not first.text.lstrip("\ufeff \t").startswith(("{", "[")):
            raise
        yield Document(str(path), text.value(first._replace(text=first.text + text.rest(stream, first))))
        return
    yield Document(f"{path}, line {first.number}", value)
    for line in lines:
        try:
            value = text.value(line)
        except ValidationError:
            is_torn = _is_cut_short(line.text) and next(lines, None) is None
            if lenient or (is_torn and text.warn(line.number, "the last line is cut short, and was left out")):
                return
            raise
        yield Document(f"{path}, line {line.number}", value)


def _is_cut_short(text: str) -> bool:
    """Whether it is the start of an object or an array, and nothing else is wrong with it."""
    text = text.strip()
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        is_at_end = error.msg.startswith("Unterminated") or _START_OF_TOKEN.fullmatch(text, error.pos)
        return text.startswith(("{", "[")) and error.msg != "Extra data" and bool(is_at_end)
    except (RecursionError, ValueError):
        return False
    return False


def _parse(path: Path, first_line: int, text: str) -> Any:
    try:
        # Files joined with cat have a byte order mark on later lines too.
        return json.loads(text.removeprefix("\ufeff").rstrip())
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise ValidationError(f"{path}, {place}: not valid JSON; {_explain(error)}") from None
    except (RecursionError, ValueError):
        raise ValidationError(f"{path}, line {first_line}: nested too deeply, or a number is too long") from None


def _explain(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if after.startswith("```"):
        return "remove the Markdown code fence"
    if after.startswith(("//", "/*", "#")):
        return "remove the comment"
    if after == "," or "trailing comma" in error.msg or (before.endswith(",") and after.startswith(("]", "}"))):
        return "remove the trailing comma"
    if not after or error.msg.startswith("Unterminated"):
        return "it ends too soon, so it may have been cut short"
    if error.msg == "Extra data":
        return "more follows the first value; for JSON Lines, put each value on one line"
    return error.msg.removesuffix(" at").lower()
