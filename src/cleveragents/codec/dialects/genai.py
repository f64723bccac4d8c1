"""The messages of OpenTelemetry's GenAI conventions, each a role and a list of typed parts."""

from cleveragents.codec.dialects.fields import Data, call_id, first, kind, mappings, string, tool_call
from cleveragents.codec.dialects.model import Answer, Dialect, Message, ToolResult, role_named
from cleveragents.domain.messages import text_of
from cleveragents.domain.texts import join_text

_CALLS = ("tool_call", "server_tool_call")
_RESULTS = ("tool_call_response", "server_tool_call_response")
_MEDIA = ("blob", "file", "uri")
PART_TYPES = ("text", "reasoning", "refusal", *_CALLS, *_RESULTS, *_MEDIA)


def _is_reply(data: Data) -> bool:
    return _marks(data) and "finish_reason" in data


def _read_reply(data: Data) -> Answer:
    # The usage and the model are attributes of the span, and not of the message.
    ending = data.get("finish_reason")
    return Answer.from_message(_read_assistant(data), data, usage=None, ending=ending, served_by=None, response_id=None)


def _marks(message: Data) -> bool:
    return "role" in message and any(
        kind(part) in PART_TYPES and "text" not in part for part in mappings(message.get("parts"))
    )


def _read_message(message: Data) -> Message:
    role, parts = role_named(message.get("role")), mappings(message.get("parts"))
    if role == "assistant":
        return _read_assistant(message)
    results = [_result(part) for part in parts if kind(part) in _RESULTS]
    said = [_words(part) for part in parts if kind(part) not in _RESULTS]
    return Message("tool" if results and not said else role, join_text("\n", said), results=results)


def _read_assistant(message: Data) -> Message:
    return Message.from_pieces(map(_read_part, mappings(message.get("parts"))))


def _read_part(part: Data) -> Message:
    name = kind(part)
    if name in _CALLS:
        arguments = first(part, "arguments", "server_tool_call")
        return Message("assistant", calls=[tool_call(part.get("name"), arguments, part.get("id"))])
    if name in _RESULTS:
        return Message("assistant", results=[_result(part)])
    if name == "reasoning":
        return Message("assistant", reasoning=string(part.get("content")))
    return Message("assistant", _words(part) if name in PART_TYPES else "", refused=name == "refusal")


def _words(part: Data) -> str:
    if kind(part) in ("text", "refusal"):
        return text_of(part.get("content"))
    return f"[{string(part.get('modality')) or kind(part) or 'data'}]"


def _result(part: Data) -> ToolResult:
    # Emitters that follow an early example in the conventions write `result`.
    value = first(part, "response", "result", "server_tool_call_response")
    return ToolResult(call_id(part.get("id")), value, name=string(part.get("name")) or None)


GENAI = Dialect("OpenTelemetry GenAI", _is_reply, _read_reply, _marks, _read_message)
