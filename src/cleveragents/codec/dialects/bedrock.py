"""Amazon Bedrock's Converse, in which a block's only key tells its kind."""

from cleveragents.codec.dialects.fields import Data, call_id, error_text, mapping, mappings, string, tool_call
from cleveragents.codec.dialects.model import Answer, Dialect, Message, ToolResult
from cleveragents.domain.messages import text_of

_OWN_KEYS = ("toolUse", "toolResult", "reasoningContent", "citationsContent", "guardContent", "cachePoint")


def _is_reply(data: Data) -> bool:
    return "stopReason" in data and "message" in mapping(data.get("output"))


def _read_reply(data: Data) -> Answer:
    return Answer.from_message(
        _read_message(mapping(data["output"]["message"])),
        data,
        usage=_usage(mapping(data.get("usage"))),
        ending=data.get("stopReason"),
        served_by=None,
        response_id=mapping(data.get("ResponseMetadata")).get("RequestId"),
    )


def _usage(counts: Data) -> Data:
    """The counts under Anthropic's names, since Bedrock too leaves cached tokens out of the input."""
    return {
        "input_tokens": counts.get("inputTokens"),
        "output_tokens": counts.get("outputTokens"),
        "cache_read_input_tokens": counts.get("cacheReadInputTokens"),
        "cache_creation_input_tokens": counts.get("cacheWriteInputTokens"),
    }


def _marks(message: Data) -> bool:
    return "role" in message and any(key in block for block in mappings(message.get("content")) for key in _OWN_KEYS)


def _read_message(message: Data) -> Message:
    return Message.spoken_by(message.get("role"), map(_read_block, mappings(message.get("content"))))


def _read_block(block: Data) -> Message:
    if call := mapping(block.get("toolUse")):
        return Message("assistant", calls=[tool_call(call.get("name"), call.get("input"), call.get("toolUseId"))])
    if result := mapping(block.get("toolResult")):
        content, success = result.get("content"), {"success": True, "error": False}.get(string(result.get("status")))
        error = error_text(content) if success is False else None
        return Message("tool", results=[ToolResult(call_id(result.get("toolUseId")), content, success, error)])
    if thought := mapping(block.get("reasoningContent")):
        return Message("assistant", reasoning=string(mapping(thought.get("reasoningText")).get("text")))
    if cited := mapping(block.get("citationsContent")):
        return Message("assistant", text_of(cited.get("content")))
    guarded = mapping(mapping(block.get("guardContent")).get("text"))
    return Message("assistant", string((guarded or block).get("text")))


BEDROCK = Dialect("Bedrock", _is_reply, _read_reply, _marks, _read_message)
