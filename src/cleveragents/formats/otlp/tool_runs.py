"""Read a tool's span as a call and its result, and find the model's call that it answers."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from cleveragents.codec.dialects import ToolResult, match_results
from cleveragents.codec.dialects.fields import first, mapping, mappings, tool_call
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.formats.otlp.content import decoded, with_details
from cleveragents.formats.otlp.spans import RESULT_TYPE, Span
from cleveragents.formats.transcript import ActionResult

_ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", "input.value", "traceloop.entity.input")
_RESULTS = ("gen_ai.tool.call.result", "tool_response", "output.value", "traceloop.entity.output")


def call_of(span: Span) -> ToolCall:
    name = span.text("gen_ai.tool.name", "tool.name", "traceloop.entity.name") or span.name
    arguments = first(span.attributes, *_ARGUMENTS)
    if arguments is None:
        arguments = _on_event(span, "gen_ai.tool.message", "content") or _of_adk(span, "tool_call_args")
    call_id = first(span.attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id")
    return tool_call(name.removeprefix("execute_tool ") or "unknown", arguments, call_id)


def result_of(span: Span) -> ActionResult:
    """Its `content` is None if the span does not have what the tool returned."""
    error = span.error or ("failed" if span.text("gen_ai.tool.status") == "error" else None)
    success = error is None if span.knows("success") else None
    return ActionResult(
        _returned(span), success, error if span.knows("error") else None, span.started_at, span.ended_at
    )


def plain_result(value: Any) -> Any:
    """A result that is one block of text as that text, and any other as it is."""
    match value:
        case [{"text": str(text), **others}] if others in ({}, {"type": "text"}):
            return text
    return value


def find_call(calls: Sequence[ToolCall], ran: ToolCall) -> int | None:
    """Which of the model's calls a tool's span is for. Its id may be missing, or be the framework's own."""

    def likeness(index: int) -> tuple[bool, bool]:
        return bool(ran.id) and calls[index].id == ran.id, calls[index].arguments == ran.arguments

    fitting = [index for index, call in enumerate(calls) if call.name == ran.name or (ran.id and call.id == ran.id)]
    return max(fitting, key=likeness, default=None)


def pair_results(calls: Sequence[ToolCall], told: Sequence[ToolResult]) -> tuple[dict[int, ToolResult], int]:
    """The results that a model was told, by their call's index, and how many belong to none of the calls."""
    matched, others = match_results(calls, told)
    # Google ADK numbers the calls and the results apart, so that the ids differ and may even cross.
    is_numbered = all(
        call_id is None or call_id.startswith(call.name)
        for call, result in zip(calls, told, strict=False)
        for call_id in (call.id, result.call_id)
    )
    if others and is_numbered and len(told) == len(calls):
        return dict(enumerate(told)), 0
    return matched, len(others)


def _returned(span: Span) -> Any:
    value = first(span.attributes, *_RESULTS)
    match span.text(RESULT_TYPE), value:
        case "text", _:
            return value
        case "json", str():
            with suppress(ValueError):
                return json.loads(value)
    if value is None:
        value = _on_event(span, "gen_ai.choice", "message") or _of_adk(span, "tool_response")
    if value is None:
        messages = mappings(decoded(with_details(span).get("gen_ai.output.messages")))
        parts = (part for message in messages for part in mappings(message.get("parts")))
        value = first(mapping(next(parts, None)), "response", "result")
    return plain_result(decoded(value))


def _of_adk(span: Span, name: str) -> Any:
    """With content off, Google ADK writes an empty object."""
    return decoded(span.attributes.get(f"gcp.vertex.agent.{name}")) or None


def _on_event(span: Span, name: str, key: str) -> Any:
    return next((event.attributes.get(key) for event in span.events if event.name == name), None)
