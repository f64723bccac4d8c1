"""The times that saved messages carry."""

from contextlib import suppress
from datetime import datetime, timedelta

import pydantic

from cleveragents.codec.dialects.fields import Data, call_id, mapping, mappings
from cleveragents.codec.dialects.langchain import unwrapped
from cleveragents.domain.models.core.turn import Timing
from cleveragents.formats.documents import utc_time_or_none

_TIME_KEYS = ("request_timestamp", "timestamp", "created_at", "createdAt", "created", "create_time", "createTime")
_HOLDERS = ("response_metadata", "additional_kwargs", "extra")
_DURATION = pydantic.TypeAdapter(timedelta)


def time_in(fields: Data, *keys: str) -> str | None:
    """The first of these fields that can be read as a time. Any other stays the producer's own data."""
    for key in keys:
        if time := utc_time_or_none(fields.get(key)):
            return time
    return None


def time_of(given: Data) -> str | None:
    """When a message was written, or a reply was asked for."""
    message = unwrapped(given)
    holders = [message, *(mapping(message[key]) for key in _HOLDERS if key in message)]
    for holder in holders + mappings(message.get("parts"))[-1:]:
        if time := time_in(holder, *_TIME_KEYS):
            return time
    return None


def result_times(message: Data) -> dict[str | None, datetime]:
    """When the results in a message were written, by call id. The time under None is the message's own."""
    times = {call_id(part.get("tool_call_id")): time_in(part, "timestamp") for part in mappings(message.get("parts"))}
    return {key: datetime.fromisoformat(time) for key, time in (times | {None: time_of(message)}).items() if time}


def timing_of(reply: Data) -> Timing | None:
    """The start and end of a request, where its reply tells both."""
    start, end = time_in(reply, "request_timestamp", "created_at"), time_in(reply, "completed_at")
    with suppress(ValueError, OverflowError):
        if start and (end or reply.get("duration") is not None):
            began = datetime.fromisoformat(start)
            ended = datetime.fromisoformat(end) if end else began + _DURATION.validate_python(reply["duration"])
            return Timing(started_at=began, ended_at=ended)
    return None
