"""LLaMA-Factory's messages, in which each block has a `type` and a `value`, and a call is JSON text."""

from cleveragents.codec.dialects.fields import Data, kind, mapping, mappings, string, tool_call
from cleveragents.codec.dialects.model import Dialect, Message, ToolResult
from cleveragents.domain.messages import parse_arguments


def _marks(message: Data) -> bool:
    return "role" in message and any(
        kind(block) in ("text", "reasoning", "tool_call") and isinstance(block.get("value"), str)
        for block in mappings(message.get("content"))
    )


def _read_message(message: Data) -> Message:
    said = Message.spoken_by(message.get("role"), map(_read_block, mappings(message.get("content"))))
    is_result = said.role == "tool" and message.get("content")
    return Message("tool", results=[ToolResult(None, said.text)]) if is_result else said


def _read_block(block: Data) -> Message:
    value = string(block.get("value"))
    if kind(block) == "tool_call":
        call = mapping(parse_arguments(value))
        return Message("assistant", calls=[tool_call(call.get("name"), call.get("arguments"), None)])
    if kind(block) == "reasoning":
        return Message("assistant", reasoning=value)
    return Message("assistant", value if kind(block) == "text" else "")


LLAMA_FACTORY = Dialect.of_messages("LLaMA-Factory", _marks, _read_message)
