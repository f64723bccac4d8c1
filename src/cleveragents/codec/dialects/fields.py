"""Read fields of JSON data that may hold anything."""

import json
from collections.abc import Mapping
from typing import Any

from cleveragents.domain.messages import parse_arguments, text_of
from cleveragents.domain.models.core.turn import ToolCall

Data = Mapping[str, Any]


def string(value: object) -> str:
    """The value if it is text, and otherwise empty text."""
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Data:
    """The value if it is an object, and otherwise an empty one."""
    return value if isinstance(value, Mapping) else {}


def mappings(value: object) -> list[Data]:
    """The objects in a list."""
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list | tuple) else []


def blocks(content: object) -> list[Data]:
    """A message's content as a list of blocks, in which bare text is a text block."""
    items = content if isinstance(content, list | tuple) else [content]
    return mappings([{"type": "text", "text": item} if isinstance(item, str) else item for item in items])


def kind(data: Data) -> str:
    """The `type` of a block or an item."""
    return string(data.get("type"))


def first(data: Data, *names: str) -> Any:
    """The first of these fields that is set."""
    return next((data[name] for name in names if data.get(name) is not None), None)


def call_id(value: object) -> str | None:
    """A call's id as text. Some model servers number their calls."""
    return str(value) if type(value) is int else value if isinstance(value, str) else None


def tool_call(name: object, arguments: Any, given_id: object, **metadata: Any) -> ToolCall:
    """A call, with its arguments decoded and the metadata that is set."""
    kept = {key: value for key, value in metadata.items() if value}
    return ToolCall(string(name), parse_arguments(arguments), call_id(given_id), kept or None)


def error_text(error: Any) -> str | None:
    """A failure in words, from text, text blocks or an object that describes it."""
    if isinstance(error, Mapping):
        words = first(error, "message", "error_message", "error_code", "text", "content")
        return json.dumps(error, ensure_ascii=False, default=str) if words is None else error_text(words)
    if isinstance(error, list | tuple) and not all(isinstance(block.get("text"), str) for block in blocks(error)):
        return json.dumps(error, ensure_ascii=False, default=str)
    return text_of(error) or None
