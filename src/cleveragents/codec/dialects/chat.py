"""OpenAI's Chat Completions, and the servers that copy it."""

from collections.abc import Mapping

from cleveragents.codec.dialects.fields import Data, blocks, call_id, error_text, kind, mapping, mappings, string
from cleveragents.codec.dialects.model import Answer, Dialect, Message, ToolResult, role_named
from cleveragents.domain.messages import text_of
from cleveragents.domain.models.core.turn import read_chat_message


def _is_reply(data: Data) -> bool:
    return isinstance(_choice(data).get("message"), Mapping)


def _read_reply(data: Data) -> Answer:
    choice = _choice(data)
    return Answer.from_message(
        _read_assistant(mapping(choice.get("message"))),
        data,
        usage=data.get("usage"),
        ending=choice.get("finish_reason"),
        served_by=data.get("model"),
        response_id=data.get("id"),
    )


def _choice(data: Data) -> Data:
    return next(iter(mappings(data.get("choices"))), {})


def _marks(message: Data) -> bool:
    return message.get("role") in ("tool", "function") or bool(
        message.get("tool_calls") or message.get("function_call")
    )


def _read_message(message: Data) -> Message:
    role, content = role_named(message.get("role")), message.get("content")
    if role == "assistant":
        return _read_assistant(message)
    if role != "tool":
        return Message(role, text_of(content))
    # The API has no `is_error`, but logs often add it.
    failed = message.get("is_error")
    result = ToolResult(
        call_id(message.get("tool_call_id")),
        content,
        success=not failed if isinstance(failed, bool) else None,
        error=error_text(content) if failed is True else None,
        name=string(message.get("name")) or None,
    )
    return Message(role, results=[result])


def _read_assistant(message: Data) -> Message:
    text, calls, reasoning = read_chat_message(
        {
            **message,
            "tool_calls": [_well_typed(call) for call in mappings(message.get("tool_calls"))],
            "function_call": message.get("function_call") and _named(mapping(message["function_call"])),
        }
    )
    refused = bool(message.get("refusal")) or any(kind(part) == "refusal" for part in blocks(message.get("content")))
    return Message("assistant", text, calls, reasoning=reasoning, refused=refused)


def _well_typed(call: Data) -> Data:
    function = mapping(call.get("function") or call.get("custom")) or call
    return {"id": call_id(call.get("id")), "function": _named(function)}


def _named(function: Data) -> Data:
    return {**function, "name": string(function.get("name"))}


CHAT = Dialect("OpenAI chat", _is_reply, _read_reply, _marks, _read_message)
