"""Find the messages of a span, in whichever convention it has them. The dialects read the messages themselves."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cleveragents.codec.dialects import dialect_of_reply, is_message
from cleveragents.codec.dialects.fields import Data, first, mapping, mappings, string
from cleveragents.formats.otlp.spans import PARTIAL, Span

Message = dict[str, Any]

_ROLES_OF_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CUT_SHORT = "the span's messages are not whole JSON; raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT if it cut them"


@dataclass
class Content:
    """What a span shows of a request and its reply.

    Attributes:
        sent: The request's messages. None if the span does not have them.
        answered: The reply's messages, likewise.
        whole_reply: The reply as its provider gave it, if the span has that.
        request: The system prompt and the tools, where they are apart from the messages.
        partial: Why `sent` is not all that the model saw.
        unread: The text that should have held the reply, if it could not be read.
    """

    sent: list[Message] | None = None
    answered: list[Message] | None = None
    whole_reply: Data | None = None
    request: dict[str, Any] = field(default_factory=dict)
    partial: str | None = None
    unread: Any = None

    @property
    def has_reply(self) -> bool:
        return self.answered is not None or self.whole_reply is not None

    def fill_from(self, other: "Content") -> None:
        """Take what this lacks from another account of the same request."""
        if other.sent is not None and (self.sent is None or (self.partial and not other.partial)):
            self.sent, self.partial = other.sent, other.partial
        if not self.has_reply:
            self.answered, self.whole_reply = other.answered, other.whole_reply
        if self.sent is None:
            self.partial = self.partial or other.partial
        self.request, self.unread = other.request | self.request, self.unread or other.unread


def content_of(span: Span) -> Content:
    content = _genai(span)
    for read in (_openinference, _events, _numbered, _adk):
        content.fill_from(read(span))
    return content


def decoded(value: Any) -> Any:
    """The object or list that a text holds as JSON. Anything else stays as it is."""
    if not (isinstance(value, str) and value.lstrip().startswith(("{", "["))):
        return value
    try:
        return json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return value


def with_details(span: Span) -> Data:
    """Its attributes, and those that an emitter has put on events to keep content apart."""
    merged = dict(span.attributes)
    for event in span.events:
        if event.name == "gen_ai.client.inference.operation.details":
            merged |= event.attributes
    return merged


def _messages(value: Any) -> list[Message] | None:
    is_list = isinstance(value, list) and all(isinstance(each, dict) for each in value)
    return value if is_list else None


def _genai(span: Span) -> Content:
    attributes = with_details(span)
    given_input, given_output = attributes.get("gen_ai.input.messages"), attributes.get("gen_ai.output.messages")
    content = Content(_messages(decoded(given_input)), _messages(decoded(given_output)), partial=span.text(PARTIAL))
    if given_input is not None and content.sent is None:
        content.partial = _CUT_SHORT
    if content.answered is None:
        content.unread = given_output
    if content.sent is not None and (instructions := decoded(attributes.get("gen_ai.system_instructions"))):
        parts = _messages(instructions) or [{"type": "text", "content": instructions}]
        # Some emitters give the instructions in both places.
        if not any(each.get("role") == "system" and each.get("parts") == parts for each in content.sent):
            content.sent = [{"role": "system", "parts": parts}, *content.sent]
    if tools := decoded(attributes.get("gen_ai.tool.definitions")):
        content.request["tools"] = tools
    return content


def _openinference(span: Span) -> Content:
    if "openinference.span.kind" not in span.attributes:
        return Content()
    given_input, given_output = (decoded(span.attributes.get(key)) for key in ("input.value", "output.value"))
    body, content = mapping(given_input), Content()
    whole = _messages(first(body, "messages", "input"))
    if whole and all(map(is_message, whole)):
        content.sent = whole
        content.request = {key: body[key] for key in ("system", "instructions", "tools") if body.get(key)}
    elif listed := _listed(span.attributes, "llm.input_messages."):
        content.sent, content.partial = [_from_openinference(each) for each in listed], _dropped_attributes(span)
    elif prompt := _prompt_in(given_input):
        content.sent = [{"role": "user", "content": prompt}]
    if tools := [decoded(each.get("tool.json_schema")) for each in _listed(span.attributes, "llm.tools.")]:
        content.request.setdefault("tools", tools)
    if dialect_of_reply(given_output):
        content.whole_reply = given_output
    elif listed := _listed(span.attributes, "llm.output_messages."):
        content.answered = [_from_openinference(each) for each in listed]
    elif is_message(given_output):
        content.answered = [given_output]
    elif isinstance(given_output, str) and given_output and span.text("output.mime_type") != "application/json":
        content.answered = [{"role": "assistant", "content": given_output}]
    else:
        content.unread = given_output
    return content


def _prompt_in(value: Any) -> str:
    if isinstance(value, str):
        return "" if value.startswith("{") or value == "__REDACTED__" else value
    return string(first(mapping(value), "input", "prompt", "task"))


def _from_openinference(fields: Data) -> Message:
    parts = [
        {"type": "text", "text": part["message_content.text"]}
        if "message_content.text" in part
        else {key.removeprefix("message_content."): value for key, value in part.items()}
        for part in _listed(fields, "message.contents.")
    ]
    calls = [
        _call(each.get("tool_call.id"), each.get("tool_call.function.name"), each.get("tool_call.function.arguments"))
        for each in _listed(fields, "message.tool_calls.")
    ]
    if name := fields.get("message.function_call_name"):
        calls.append(_call(None, name, fields.get("message.function_call_arguments_json")))
    return _chat_message(
        fields.get("message.role"),
        fields.get("message.content", parts or None),
        tool_calls=calls,
        tool_call_id=fields.get("message.tool_call_id"),
        name=fields.get("message.name"),
    )


def _numbered(span: Span) -> Content:
    """OpenLLMetry's earlier form, as in `gen_ai.prompt.0.content`."""

    def message(fields: Data, role: str) -> Message:
        calls = [_call(c.get("id"), c.get("name"), c.get("arguments")) for c in _listed(fields, "tool_calls.")]
        others = {key: fields.get(key) for key in ("tool_call_id", "finish_reason")}
        return _chat_message(fields.get("role", role), fields.get("content"), tool_calls=calls, **others)

    sent = [message(each, "user") for each in _listed(span.attributes, "gen_ai.prompt.")]
    answered = [message(each, "assistant") for each in _listed(span.attributes, "gen_ai.completion.")]
    tools = _listed(span.attributes, "llm.request.functions.")
    request = {"tools": tools} if tools else {}
    return Content(sent or None, answered or None, None, request, _dropped_attributes(span))


def _adk(span: Span) -> Content:
    """Google ADK's own attributes, which are all that its earlier releases write."""
    request, response = (
        mapping(decoded(span.attributes.get(f"gcp.vertex.agent.llm_{side}"))) for side in ("request", "response")
    )
    config = mapping(request.get("config"))
    rest = {"system": config.get("system_instruction"), "tools": config.get("tools")}
    return Content(
        _messages(request.get("contents")) or None,
        _messages([response.get("content")]),
        request={key: value for key, value in rest.items() if value},
    )


def _events(span: Span) -> Content:
    sent, answered = [], []
    for name, attributes in span.events:
        fields = mapping(decoded(attributes.get("gen_ai.event.content"))) or attributes
        if name in _ROLES_OF_EVENTS and not fields.keys().isdisjoint(("content", "tool_calls")):
            sent.append(_from_event(fields, _ROLES_OF_EVENTS[name]))
        elif name == "gen_ai.choice" and (message := decoded(fields.get("message"))):
            body = message if isinstance(message, Mapping) else {"content": fields["message"]}
            answered.append(_from_event(body, "assistant") | {"finish_reason": fields.get("finish_reason")})
    lost = f"{span.dropped_events} of the span's events were dropped; raise OTEL_SPAN_EVENT_COUNT_LIMIT"
    return Content(sent or None, answered or None, partial=lost if span.dropped_events else None)


def _from_event(fields: Data, role: str) -> Message:
    blocks = _messages(decoded(fields.get("content")))
    # A user's text may be JSON too, so only what looks like a provider's blocks is taken for them.
    if blocks and all("type" in each or len(each) == 1 for each in blocks):
        # Strands names the event after the tool, but in Bedrock's messages it is the user who brings results.
        has_results = any("toolResult" in each for each in blocks)
        return {"role": "user" if has_results else role, "content": blocks}
    calls, call_id = mappings(decoded(fields.get("tool_calls"))), fields.get("id") if role == "tool" else None
    return _chat_message(role, fields.get("content"), tool_calls=calls, tool_call_id=call_id)


def _chat_message(role: Any, content: Any, **others: Any) -> Message:
    # These are the words of Gemini and smolagents.
    role = {"model": "assistant", "tool-call": "assistant", "tool-response": "user"}.get(string(role), role)
    return {"role": role, "content": content} | {key: value for key, value in others.items() if value}


def _call(call_id: Any, name: Any, arguments: Any) -> Message:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _listed(attributes: Data, prefix: str) -> list[Data]:
    """The items of a list that was flattened to keys such as `prefix0.role`."""
    items: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key.removeprefix(prefix).partition(".")
            if number.isdecimal() and len(number) < 10:
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]


def _dropped_attributes(span: Span) -> str | None:
    lost = f"{span.dropped_attributes} of the span's attributes were dropped; raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
    return lost if span.dropped_attributes else None
