"""Read JSON and JSON Lines files, and say where in them something is wrong."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import pydantic

from cleveragents.domain.errors import ValidationError
from cleveragents.domain.times import parse_time

_EPOCH_TIME = pydantic.TypeAdapter(datetime)


class Document(NamedTuple):
    """One JSON value of a file, and its place as an error message names it."""

    place: str
    value: Any


def read_documents(path: Path, warnings: list[str] | None = None, *, lenient: bool = False) -> Iterator[Document]:
    """Yield each value of a JSON Lines file as it is read, or the one of a JSON file, with its place.

    If `lenient`, the values end quietly at a broken line after the first, which is for telling a file's format.
    """
    with reading(path), path.open("rb") as raw, TextIOWrapper(raw, encoding="utf-8-sig") as stream:
        try:
            yield from _documents(path, stream, lenient)
        except UnicodeDecodeError as error:
            byte = raw.tell() - len(error.object) + error.start + 1
            raise ValidationError(
                f"{path}, byte {byte}: this is not UTF-8 text; decompress the file, or save it as UTF-8"
            ) from None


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


def _documents(path: Path, stream: TextIO, lenient: bool) -> Iterator[Document]:
    lines = ((number, line) for number, line in enumerate(stream, 1) if line.strip())
    number, line = next(lines, (0, ""))
    if not line:
        raise ValidationError(f"{path} is empty; save the run again")
    try:
        first = _parse(path, number, line)
    except ValidationError:
        yield Document(str(path), _parse(path, number, line + stream.read()))
        return
    yield Document(f"{path}, line {number}", first)
    for number, line in lines:
        try:
            value = _parse(path, number, line)
        except ValidationError:
            if lenient:
                return
            raise
        yield Document(f"{path}, line {number}", value)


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
