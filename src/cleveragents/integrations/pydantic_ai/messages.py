"""Pydantic AI's messages, replies and tool results as JSON data that it can read back."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cache
from itertools import takewhile
from operator import attrgetter
from typing import Any

from pydantic_ai.messages import (
    BaseToolReturnPart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelResponse,
    ToolCallPart,
    ToolReturn,
    is_multi_modal_content,
    tool_return_ta,
)

from cleveragents.codec.conversions import Fields
from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.dialects import PYDANTIC_AI, Message, ToolResult
from cleveragents.codec.storable import class_name, storable
from cleveragents.domain.json_walk import SCALARS
from cleveragents.domain.messages import parse_arguments
from cleveragents.domain.models.core.turn import Reply, ToolCall
from cleveragents.integrations.recording.exchange import Result, Results, token_usage

# These fields of a message's parts are not sent to the model.
_UNSENT = frozenset({"timestamp", "metadata", "dynamic_ref", "ui_visibility", "answered_by"})
# A run sets these on each response. The errors of failed attempts can quote a key.
_SET_BY_THE_RUN = {
    "run_id",
    "conversation_id",
    "timestamp",
    "request_timestamp",
    "duration",
    "history_digest",
    "failed_attempts",
}


def as_sent(message: ModelMessage) -> dict[str, Any]:
    return {"kind": message.kind, "parts": [*map(_part, message.parts)]}


def sent_fields(message: ModelMessage) -> Fields:
    """All that `as_sent` reads of a message."""
    found: Fields = (message.kind,)
    for part in message.parts:
        kind: type = type(part)
        found += _reader(kind)(part)
    return found


def read_part(part: Any) -> Message:
    """Read one part of a request."""
    return PYDANTIC_AI.read_message({"kind": "request", "parts": [_part(part)]})


def read_response(response: ModelResponse) -> tuple[Reply, Results]:
    """The reply, and the results of the tools that the provider ran itself."""
    answer = PYDANTIC_AI.read_reply(_native(response))
    results = [*answer.earlier_results, *(answer.results[index] for index in sorted(answer.results))]
    reply = answer.reply
    changes: dict[str, Any] = {"finish_reason": "abandoned"} if response.state == "incomplete" else {}
    changes["usage"] = token_usage(reply.usage)
    return reply.model_copy(update=changes), [(each.call_id, _result(each)) for each in results]


def read_call(part: ToolCallPart) -> ToolCall:
    return ToolCall(part.tool_name, storable(parse_arguments(part.args)), part.tool_call_id)


def latest_parts(messages: Sequence[ModelMessage]) -> list[Any]:
    """The parts since the model's last message, in order. Earlier turns may have used the same call ids."""
    latest = list(takewhile(lambda message: message.kind == "request", reversed(messages)))
    return [part for message in reversed(latest) for part in message.parts]


def latest_results(messages: Sequence[ModelMessage]) -> Results:
    parts = (part for part in latest_parts(messages) if isinstance(part, BaseToolReturnPart))
    return [(part.tool_call_id, result_in(part)) for part in parts]


def result_in(part: BaseToolReturnPart) -> Result:
    if part.outcome != "success":
        return Result(None, False, part.model_response_str(wrap_if_error=False))
    return returned(ToolReturn(part.content, metadata=part.metadata))


def returned(value: Any) -> Result:
    """What a tool returned. The native form has any other fields of a `ToolReturn`, and says which items are files."""
    native = {}
    if isinstance(value, ToolReturn):
        others = {name: getattr(value, name) for name in ("content", "metadata", "tools")}
        native = {name: storable(each) for name, each in others.items() if each is not None}
        value = value.return_value
    items = value if type(value) in (list, tuple) else [value]
    if files := [at for at, item in enumerate(items) if is_multi_modal_content(item)]:
        native["files"] = files
    return Result(_as_told(value), True, native=native or None)


def _result(read: ToolResult) -> Result:
    return Result(read.value, read.success, read.error)


def _native(response: ModelResponse) -> dict[str, Any]:
    (envelope,) = ModelMessagesTypeAdapter.dump_python(
        [replace(response, parts=[])], exclude={0: _SET_BY_THE_RUN}, exclude_defaults=True, warnings=False
    )
    if response.provider_url:
        envelope |= without_credentials({"provider_url": response.provider_url})
    return {**storable(envelope), **as_sent(response)}


def _part(part: Any) -> dict[str, Any]:
    sent = {}
    for name in _sent_names(part.__class__):
        if (value := getattr(part, name)) is not None or name == "content":
            if type(value) not in SCALARS:
                is_result = name == "content" and isinstance(part, BaseToolReturnPart)
                value = _as_told(value) if is_result else storable(value)
            sent[name] = value
    return sent


def _as_told(result: Any) -> Any:
    """A tool's result as the model is told it: under its aliases, and without its excluded fields."""
    if type(result) in SCALARS or is_multi_modal_content(result) or hasattr(result, "__next__"):
        return storable(result)
    if type(result) in (list, tuple):
        return [_as_told(item) for item in result]
    if type(result) is dict:
        keys = result if all(type(key) is str for key in result) else _dumped(dict.fromkeys(result))
        if len(keys) == len(result):
            return dict(zip(keys, map(_as_told, result.values()), strict=True))
    return _dumped(result)


def _dumped(value: Any) -> Any:
    return storable(tool_return_ta.dump_python(value, mode="json", by_alias=True, fallback=class_name))


@cache
def _reader(kind: type) -> Callable[[Any], Fields]:
    return attrgetter("__class__", *_sent_names(kind))


@cache
def _sent_names(kind: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(kind) if field.name not in _UNSENT and field.name[0] != "_")
