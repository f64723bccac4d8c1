"""A recorded reply, as a model would give it: whole, or as the events of a stream."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import agents
import openai
from agents import Model, ModelResponse, Usage
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types import responses

from cleveragents.application.replay.tickets import Ticket
from cleveragents.integrations.recording.raised import exception_from, failed_request

_Event = tuple[type[openai.BaseModel], str, dict[str, Any]]
_WHEN_BEGUN: dict[str, dict[str, Any]] = {
    "message": {"content": []},
    "function_call": {"arguments": ""},
    "reasoning": {"summary": []},
}


def whole_reply(ticket: Ticket) -> ModelResponse:
    response = responses.Response.model_construct(output=_output(ticket))
    return ModelResponse(response.output, Usage(), _response_id(ticket), **_turn_decision(ticket))


def reply_events(ticket: Ticket, model: str) -> Iterator[Any]:
    output = _output(ticket)
    response: dict[str, Any] = {
        "id": _response_id(ticket),
        "object": "response",
        "created_at": 0,
        "model": model,
        "tools": [],
    }
    begun = response | {"status": "in_progress", "output": []}
    events: list[_Event] = [(responses.ResponseCreatedEvent, "created", {"response": begun})]
    for place, item in enumerate(output):
        events += [(kind, name, fields | {"output_index": place}) for kind, name, fields in _item_events(item)]
    ended = response | {"status": "completed", "output": output}
    events.append((responses.ResponseCompletedEvent, "completed", {"response": ended}))
    for number, (kind, name, fields) in enumerate(events):
        event: Any = kind.model_construct(type=f"response.{name}", sequence_number=number, **fields)
        decision = _turn_decision(ticket) if name == "completed" else None
        yield Model.with_turn_decision(event, **decision) if decision else event


def _output(ticket: Ticket) -> list[dict[str, Any]]:
    if ticket.failure is not None:
        raise _error_of(ticket.failure)
    output: list[dict[str, Any]] = list((ticket.native or {}).get("output", ()))
    if ticket.text is None or not (ticket.text or output):
        return output
    messages = [item for item in output if item.get("type") == "message"]
    last = messages[-1] if messages else {"type": "message", "id": FAKE_RESPONSES_ID, "role": "assistant"}
    said = {"status": "completed", "content": [{"type": "output_text", "text": ticket.text, "annotations": []}]}
    return [*(item for item in output if item.get("type") != "message"), last | said]


def _response_id(ticket: Ticket) -> str | None:
    found: str | None = (ticket.native or {}).get("response_id")
    return found


def _turn_decision(ticket: Ticket) -> dict[str, Any]:
    return {name: value for name, value in (ticket.native or {}).items() if name in ("end_turn", "checkpoint_reason")}


def _error_of(failure: str) -> Exception:
    """It is of the client's own class, since a program that falls back on another model catches that."""
    plain = failed_request(failure)
    name, status = type(plain).__name__, failure.partition("(status ")[2].rstrip(")")
    module = next((each.__name__ for each in (openai, agents) if name in vars(each)), "builtins")
    fields = {"message": str(plain), "status_code": int(status) if status.isdecimal() else None}
    return exception_from({"raised": f"{module}:{name}", "fields": fields}, f"{name}: {plain}") or plain


def _item_events(item: dict[str, Any]) -> Iterator[_Event]:
    kind, own = item.get("type", ""), {"item_id": item.get("id")}
    yield responses.ResponseOutputItemAddedEvent, "output_item.added", {"item": item | _WHEN_BEGUN.get(kind, {})}
    if kind == "function_call":
        name, text = "function_call_arguments", item["arguments"]
        yield responses.ResponseFunctionCallArgumentsDeltaEvent, f"{name}.delta", own | {"delta": text}
        yield responses.ResponseFunctionCallArgumentsDoneEvent, f"{name}.done", own | {"arguments": text}
    elif kind == "reasoning":
        for place, part in enumerate(item.get("summary") or ()):
            yield from _summary_events(part, own | {"summary_index": place})
    elif kind == "message":
        for place, part in enumerate(item.get("content") or ()):
            yield from _content_events(part, own | {"content_index": place})
    yield responses.ResponseOutputItemDoneEvent, "output_item.done", {"item": item}


def _summary_events(part: dict[str, Any], own: dict[str, Any]) -> Iterator[_Event]:
    name, text = "reasoning_summary", part.get("text")
    yield responses.ResponseReasoningSummaryPartAddedEvent, f"{name}_part.added", own | {"part": part | {"text": ""}}
    yield responses.ResponseReasoningSummaryTextDeltaEvent, f"{name}_text.delta", own | {"delta": text}
    yield responses.ResponseReasoningSummaryTextDoneEvent, f"{name}_text.done", own | {"text": text}
    yield responses.ResponseReasoningSummaryPartDoneEvent, f"{name}_part.done", own | {"part": part}


def _content_events(part: dict[str, Any], own: dict[str, Any]) -> Iterator[_Event]:
    field = "refusal" if part.get("type") == "refusal" else "text"
    text = part.get(field)
    yield responses.ResponseContentPartAddedEvent, "content_part.added", own | {"part": part | {field: ""}}
    if field == "refusal":
        yield responses.ResponseRefusalDeltaEvent, "refusal.delta", own | {"delta": text}
        yield responses.ResponseRefusalDoneEvent, "refusal.done", own | {"refusal": text}
    else:
        yield responses.ResponseTextDeltaEvent, "output_text.delta", own | {"delta": text, "logprobs": []}
        yield responses.ResponseTextDoneEvent, "output_text.done", own | {"text": text, "logprobs": []}
    yield responses.ResponseContentPartDoneEvent, "content_part.done", own | {"part": part}
