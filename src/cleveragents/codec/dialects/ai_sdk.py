"""The messages of Vercel's AI SDK: those for the model, with `content`, and those for the page, with `parts`."""

from cleveragents.codec.dialects.fields import (
    Data,
    call_id,
    error_text,
    first,
    kind,
    mapping,
    mappings,
    string,
    tool_call,
)
from cleveragents.codec.dialects.model import Dialect, Message, ToolResult

_OUTPUT_TYPES = ("text", "json", "content", "error-text", "error-json")


def _marks(message: Data) -> bool:
    if "role" not in message or "additional_kwargs" in message:
        return False
    return any(map(kind, mappings(message.get("parts")))) or any(
        (kind(part).startswith("tool-") and "toolCallId" in part) or (kind(part) == "reasoning" and "text" in part)
        for part in mappings(message.get("content"))
    )


def _read_message(message: Data) -> Message:
    parts = mappings(message.get("parts")) or mappings(message.get("content"))
    return Message.spoken_by(message.get("role"), map(_read_part, parts))


def _read_part(part: Data) -> Message:
    name = kind(part)
    if name == "reasoning":
        return Message("assistant", reasoning=string(first(part, "text", "reasoning")))
    if name in ("tool-result", "tool-error"):
        return Message("tool", results=[_result(part)])
    tool = mapping(part.get("toolInvocation")) or part
    if "toolCallId" not in tool or name.startswith("tool-approval-"):
        return Message("assistant", string(part.get("text")))
    # A part for the page has the tool's name in its type, and holds the result beside the call.
    tool_name = tool.get("toolName") or (name.removeprefix("tool-") if "state" in tool else None)
    call = tool_call(tool_name, first(tool, "input", "args"), tool["toolCallId"])
    has_ended = tool.get("state") in ("result", "output-available", "output-error", "output-denied")
    return Message("assistant", calls=[call], results=[_result(tool)] if has_ended else [])


def _result(part: Data) -> ToolResult:
    value = first(part, "output", "result", "errorText", "error")
    form = kind(mapping(value)) if kind(part) == "tool-result" else ""
    if form in _OUTPUT_TYPES:
        value = value.get("value")
    result = ToolResult(call_id(part.get("toolCallId")), value, name=string(part.get("toolName")) or None)
    if form.startswith("error-") or part.get("isError") or kind(part) == "tool-error" or part.get("errorText"):
        return result._replace(success=False, error=error_text(value))
    was_denied = form == "execution-denied" or part.get("state") == "output-denied"
    return result._replace(success=False, was_denied=True) if was_denied else result


AI_SDK = Dialect.of_messages("AI SDK", _marks, _read_message)
