"""The JSON objects of an export: a header, labels, then entries, each after the chunks and values that it needs."""

from base64 import b64decode
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field
from pydantic_core import PydanticCustomError

from cleveragents.codec import large_values
from cleveragents.codec.contexts import delta
from cleveragents.domain.arguments import NO_LIMIT
from cleveragents.domain.errors import (
    CorruptRecordError,
)
from cleveragents.domain.journal import Entry
from cleveragents.domain.models.core.base import FrozenModel

FORMAT = "cleveragents"
VERSION = 2

Count = Annotated[int, Field(ge=0, le=NO_LIMIT)]
Text = Annotated[str, Field(pattern=r"^[^\x00]+$")]


def _bytes_in(encoding: str, decode: Callable[[str], bytes]) -> BeforeValidator:
    def read(text: Any) -> bytes:
        try:
            return decode(text)
        except (ValueError, TypeError):
            raise PydanticCustomError("encoding", "must be {encoding} text", {"encoding": encoding}) from None

    return BeforeValidator(read)


Hex = Annotated[bytes, _bytes_in("hexadecimal", bytes.fromhex)]
Base64 = Annotated[bytes, _bytes_in("base64", lambda text: b64decode(text, validate=True))]


class _Record(FrozenModel):
    model_config = ConfigDict(strict=True, defer_build=True)


class HeaderRecord(_Record):
    format: Literal["cleveragents"]
    version: int
    plan_id: str
    head: str


class LabelRecord(_Record):
    label: str
    text: str
    given_at: Count


class ChunkRecord(_Record):
    chunk: Hex
    data: Base64


class ValueRecord(_Record):
    value: Text


class EntryRecord(_Record):
    position: Count
    kind: Literal["recorded", "superseded", "outcome", "snapshot", "erased", "started", "rewritten"]
    decision_id: Text
    created_at: Count
    link: Text | None = None
    depends_on: Text | None = None
    body: Text | None = None
    data: Text | None = None
    context_hash: Hex | None = None
    snapshot: Text | None = None
    seal: Hex
    digest: Hex
    context_base: Count | None = None
    context_delta: Base64 | None = None
    native: Base64 | None = None
    original_seal: Hex | None = None


def value_keys(entry: Entry) -> list[str]:
    try:
        return large_values.keys_in(entry.data)
    except (ValueError, TypeError, AttributeError):
        raise CorruptRecordError(f"entry {entry.position} is damaged; run verify()") from None


def missing_value(entry: Entry) -> CorruptRecordError:
    return CorruptRecordError(f"entry {entry.position} needs a value that is missing")


def missing_chunk(entry: Entry) -> CorruptRecordError:
    return CorruptRecordError(f"entry {entry.position} needs a chunk that is missing")


def delta_header(entry: Entry) -> delta.Header | None:
    if not entry.context_delta or delta.is_continuation(entry.context_delta):
        return None
    try:
        return delta.unpack(entry.context_delta)
    except (ValueError, TypeError):
        raise CorruptRecordError(f"the context of entry {entry.position} is damaged") from None
