"""Anthropic's Messages, in which thoughts, calls and results are blocks of a message's content."""

from dataclasses import replace

from cleveragents.codec.dialects.fields import (
    Data,
    blocks,
    call_id,
    error_text,
    kind,
    mapping,
    mappings,
    string,
    tool_call,
)
from cleveragents.codec.dialects.model import Answer, Dialect, Message, ToolResult, role_named
from cleveragents.domain.messages import text_of


def _is_reply(data: Data) -> bool:
    return data.get("role") == "assistant" and "stop_reason" in data and isinstance(data.get("content"), list)


def _read_reply(data: Data) -> Answer:
    return Answer.from_message(
        with_explanation(_read_message(data), data),
        data,
        usage=data.get("usage"),
        ending=data.get("stop_reason"),
        served_by=data.get("model"),
        response_id=data.get("id"),
    )


def with_explanation(message: Message, about: Data) -> Message:
    """A refusal that has no text of its own takes the explanation that the provider gives beside it."""
    if about.get("stop_reason") != "refusal" or message.text:
        return message
    return replace(message, text=string(mapping(about.get("stop_details")).get("explanation")), refused=True)


def _marks(message: Data) -> bool:
    return "role" in message and any(map(_is_own_block, mappings(message.get("content"))))


def _is_own_block(block: Data) -> bool:
    """Whether it is a thought, a call or a result in Anthropic's form."""
    is_thought = kind(block) == "redacted_thinking" or isinstance(block.get("thinking"), str)
    return is_thought or kind(block).endswith("tool_use") or _is_result(block)


def _read_message(message: Data) -> Message:
    role, content = role_named(message.get("role")), blocks(message.get("content"))
    if role == "assistant":
        return Message.from_pieces(map(read_block, content))
    results = [_result(block) for block in content if _is_result(block)]
    said = [block for block in content if not _is_result(block)]
    return Message("tool" if results and not said else role, text_of(said), results=results)


def read_block(block: Data) -> Message:
    """One block of the model's message."""
    if kind(block).endswith("tool_use"):
        where = {"namespace": block.get("toolset_name"), "server": block.get("server_name")}
        return Message("assistant", calls=[tool_call(block.get("name"), block.get("input"), block.get("id"), **where)])
    if _is_result(block):
        return Message("assistant", results=[_result(block)])
    return Message("assistant", string(block.get("text")), reasoning=string(block.get("thinking")))


def _is_result(block: Data) -> bool:
    return kind(block).endswith("tool_result") and (kind(block) == "tool_result" or "tool_use_id" in block)


def _result(block: Data) -> ToolResult:
    given_id, content = call_id(block.get("tool_use_id")), block.get("content")
    is_hosted = kind(block) != "tool_result"
    if block.get("is_error") is True or (is_hosted and kind(mapping(content)).endswith("_error")):
        return ToolResult(given_id, content, False, error_text(content))
    if is_hosted and (code := mapping(content).get("return_code")):
        return ToolResult(given_id, content, False, string(mapping(content).get("stderr")) or f"exit code {code}")
    return ToolResult(given_id, content, True if is_hosted or block.get("is_error") is False else None)


ANTHROPIC = Dialect("Anthropic", _is_reply, _read_reply, _marks, _read_message)
