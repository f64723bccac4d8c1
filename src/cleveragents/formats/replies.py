"""A model's reply in no framework's terms, and readers for OpenAI's chat format."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from cleveragents.application.redaction import join_text


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool. ``arguments`` is any JSON data."""

    name: str
    arguments: Any = None
    id: str | None = None
    metadata: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Reply:
    """What a model answered in one turn. ``usage`` has ``input_tokens``, ``output_tokens`` and so on."""

    text: str = ""
    calls: Sequence[ToolCall] = ()
    reasoning: str | None = None
    usage: Mapping[str, Any] | None = None

    @classmethod
    def from_chat(cls, message: Mapping[str, Any] | BaseModel, usage: Mapping[str, Any] | None = None) -> Reply:
        """Read an assistant message in OpenAI's chat format, as a dict or as the client returns it."""
        fields = message.model_dump() if isinstance(message, BaseModel) else message
        calls = [_chat_call(call) for call in fields.get("tool_calls") or ()]
        if fields.get("function_call"):
            calls.append(_chat_call({"function": fields["function_call"]}))
        reasoning = text_of(fields.get("reasoning_content") or fields.get("reasoning"))
        return cls(text_of(fields.get("content") or fields.get("refusal")), calls, reasoning or None, usage)


def text_of(content: Any) -> str:
    """The text of a message's content; a part that is not text becomes its type, such as ``[image]``."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, Mapping):
        text = content.get("text")
        return text if isinstance(text, str) else f"[{content.get('type', 'data')}]"
    return join_text("\n", map(text_of, content)) if isinstance(content, list | tuple) else str(content)


def last_user_text(messages: Sequence[Any]) -> str:
    """The text of the last message whose role is ``user``; empty if there is none."""
    spoken = (m for m in reversed(messages) if isinstance(m, Mapping) and m.get("role") == "user")
    return text_of(next(spoken, {}).get("content"))


def parse_arguments(arguments: Any) -> Any:
    """Decode arguments given as the text of a JSON object. Whatever else a model wrote is kept as it is."""
    if not isinstance(arguments, str):
        return arguments
    try:
        parsed = json.loads(arguments)
        # NaN, 1e999 and half a surrogate pair all parse, yet cannot be stored.
        json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return arguments
    return parsed if isinstance(parsed, dict) else arguments


def _chat_call(call: Mapping[str, Any]) -> ToolCall:
    function = call.get("function") or call.get("custom") or call
    arguments = parse_arguments(function.get("arguments", function.get("input")))
    return ToolCall(function.get("name") or "", arguments, call.get("id"))
