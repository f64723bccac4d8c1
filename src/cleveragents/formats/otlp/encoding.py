"""Write attributes as OTLP JSON has them, and messages as the GenAI conventions do."""

import json
from collections.abc import Mapping
from typing import Any

from cleveragents.codec.dialects import GENAI, Message, dialect_of_messages, read_message
from cleveragents.codec.dialects.fields import mapping
from cleveragents.domain.json_values import present

Json = dict[str, Any]


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def key_values(attributes: Mapping[str, Any]) -> list[Json]:
    return [{"key": key, "value": _any_value(value)} for key, value in present(attributes).items()]


def _any_value(value: Any) -> Json:
    match value:
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case list() | tuple():
            return {"arrayValue": {"values": [_any_value(each) for each in value]}}
    return {"stringValue": str(value)}


def genai_messages(message: Json) -> list[Json]:
    """A message of any dialect. Its instructions, if it has any, make a message of their own."""
    if dialect_of_messages([message]) is GENAI:
        return [message]
    said = read_message(message)
    if said is None or said.role == "other":
        return [{"role": str(message.get("role", "user")), "parts": [{"type": "data", "content": message}]}]
    instructions = [genai_message(Message("system", said.instructions))] if said.instructions else []
    return [*instructions, genai_message(said)]


def genai_message(said: Message) -> Json:
    parts: list[Json] = [{"type": "reasoning", "content": said.reasoning}] if said.reasoning else []
    if said.text or not (said.calls or said.results):
        parts.append({"type": "text", "content": said.text})
    for call in said.calls:
        parts.append(present({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}))
    for result in said.results:
        parts.append(present({"type": "tool_call_response", "id": result.call_id}) | {"response": result.value})
    return {"role": said.role, "parts": parts}


def tool_definition(tool: Any) -> Any:
    """The conventions have a function's name and parameters at the top, where the providers differ."""
    fields = dict(mapping(mapping(tool).get("function")) or mapping(tool))
    for key in ("input_schema", "parameters_json_schema", "params_json_schema"):
        if key in fields:
            fields["parameters"] = fields.pop(key)
    return {"type": "function"} | fields if fields else tool
