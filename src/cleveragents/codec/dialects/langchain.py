"""LangChain's messages: dumped, wrapped by `messages_to_dict` or `dumpd`, or with a role as the recorder stores them.

The content of the model's message is in LangChain's standard blocks, or in those of its provider.
"""

from cleveragents.codec.dialects import anthropic, responses
from cleveragents.codec.dialects.chat import CHAT
from cleveragents.codec.dialects.fields import (
    Data,
    blocks,
    call_id,
    error_text,
    first,
    kind,
    mapping,
    mappings,
    string,
    tool_call,
)
from cleveragents.codec.dialects.model import Answer, Dialect, Message, ToolResult, role_named
from cleveragents.domain.messages import text_of

_OWN_FIELDS = ("additional_kwargs", "invalid_tool_calls", "response_metadata")
# These blocks repeat what the message lists under `tool_calls`.
_REPEATED_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call", "tool_use", "function_call", "custom_tool_call")


def unwrapped(message: Data) -> Data:
    """The message inside what `messages_to_dict` or `dumpd` gives. Any other stays as it is."""
    if "content" in message or "content" not in (inner := mapping(first(message, "data", "kwargs"))):
        return message
    match message:
        # LangChain.js and early versions of `dumpd` tell the type only by the name of the class.
        case {"type": "constructor", "id": [*_, str(class_name)]}:
            return {"type": class_name.removesuffix("Chunk").removesuffix("Message").lower(), **inner}
    return {"type": message.get("type"), **inner}


def _is_reply(data: Data) -> bool:
    message = unwrapped(data)
    return kind(message) in ("ai", "AIMessageChunk") and "content" in message


def _read_reply(data: Data) -> Answer:
    message = unwrapped(data)
    about = mapping(message.get("response_metadata"))
    ending = responses.ending_of(about) or first(about, "finish_reason", "stop_reason", "stopReason", "done_reason")
    # This is all that LangChain keeps of a refusal that Chat Completions streamed.
    is_refusal = about.get("normalized_finish_reason") == "refusal"
    return Answer.from_message(
        anthropic.with_explanation(_read_assistant(message), about),
        data,
        usage=message.get("usage_metadata") or first(about, "token_usage", "usage"),
        ending="refusal" if is_refusal else ending,
        served_by=first(about, "model_name", "model"),
        response_id=about.get("id") or _providers_id(string(message.get("id"))),
    )


def _providers_id(message_id: str) -> str | None:
    """LangChain makes up an id for a message that has none."""
    return None if message_id.startswith(("lc_", "run-")) else message_id


def _marks(data: Data) -> bool:
    message = unwrapped(data)
    if "role" not in message:
        return "content" in message and role_named(message.get("type")) != "other"
    return (
        any(name in message for name in _OWN_FIELDS)
        or (message["role"] == "tool" and "status" in message)
        or any("args" in call for call in mappings(message.get("tool_calls")))
        or any(_is_standard(block) or responses.RESPONSES.marks(block) for block in mappings(message.get("content")))
    )


def _is_standard(block: Data) -> bool:
    return kind(block) in ("server_tool_call", "non_standard")


def _read_message(data: Data) -> Message:
    message = unwrapped(data)
    role, content = role_named(first(message, "role", "type")), message.get("content")
    if role == "assistant":
        return _read_assistant(message)
    if role == "tool":
        failed, name = message.get("status") == "error", string(message.get("name")) or None
        error = error_text(content) if failed else None
        return Message(
            role, results=[ToolResult(call_id(message.get("tool_call_id")), content, not failed, error, name)]
        )
    given = [block for block in mappings(content) if kind(block) == "mcp_approval_response"]
    approvals = [approval for block in given for approval in responses.RESPONSES.read_message(block).approvals]
    if not approvals:
        return anthropic.ANTHROPIC.read_message({"role": role, "content": content})
    said = [block for block in blocks(content) if block not in given]
    return Message(role if said else "tool", text_of(said), approvals=approvals)


def _read_assistant(message: Data) -> Message:
    extra, content = mapping(message.get("additional_kwargs")), [*map(_own_form, blocks(message.get("content")))]
    # The first form of LangChain's Responses messages keeps the provider's items beside the content.
    beside = mappings([extra.get("reasoning")]) + mappings(extra.get("tool_outputs"))
    pieces = [_read_block(block) for block in beside + content if kind(block) not in _REPEATED_CALLS]
    if not any(piece.reasoning for piece in pieces):
        pieces.append(Message("assistant", reasoning=string(first(extra, "reasoning_content", "reasoning"))))
    if refusal := string(extra.get("refusal")):
        pieces.append(Message("assistant", "" if any(piece.text for piece in pieces) else refusal, refused=True))
    repeats = {call_id(first(block, "call_id", "id")): block for block in content if kind(block) in _REPEATED_CALLS}
    calls = []
    for call in mappings(message.get("tool_calls")) + mappings(message.get("invalid_tool_calls")):
        block = repeats.get(call_id(call.get("id")), {})
        namespace = first({**mapping(block.get("extras")), **block}, "namespace", "toolset_name")
        calls.append(tool_call(call.get("name"), call.get("args"), call.get("id"), namespace=namespace))
    listed = {call.id for call in calls}
    # A computer call may be both an item of the content and a listed call.
    pieces = [piece for piece in pieces if piece.results or not any(call.id in listed for call in piece.calls)]
    unlisted = [_read_block(block) for key, block in repeats.items() if not calls and key]
    if not calls and not unlisted and (extra.get("tool_calls") or extra.get("function_call")):
        # Early versions have the calls only as OpenAI sent them.
        calls = list(CHAT.read_message({**extra, "role": "assistant"}).calls)
    return Message.from_pieces([*pieces, *unlisted, Message("assistant", calls=calls)])


def _own_form(block: Data) -> Data:
    """LangChain wraps a provider's block for which it has no standard one."""
    return mapping(block.get("value")) if kind(block) == "non_standard" else block


def _read_block(block: Data) -> Message:
    name, extras = kind(block), mapping(block.get("extras"))
    if name in ("server_tool_call", "tool_call", "invalid_tool_call"):
        server = first(extras, "server_label", "server_name")
        call = tool_call(
            extras.get("tool_name") or block.get("name"), block.get("args"), block.get("id"), server=server
        )
        return Message("assistant", calls=[call])
    if name == "server_tool_result":
        failed, output = block.get("status") == "error", block.get("output")
        error = error_text(first(extras, "error", "error_code") or output) if failed else None
        return Message("assistant", results=[ToolResult(call_id(block.get("tool_call_id")), output, not failed, error)])
    if name == "image" and string(block.get("id")).startswith("ig_"):
        item = {**extras, "type": "image_generation_call", "id": block["id"], "result": block.get("base64")}
        return responses.RESPONSES.read_message(item)
    if name == "reasoning" and "reasoning" in block:
        return Message("assistant", reasoning=string(block["reasoning"]))
    if name == "refusal":
        return Message("assistant", string(block.get("refusal")), refused=True)
    if responses.RESPONSES.marks(block):
        return responses.RESPONSES.read_message(block)
    if block.get("partial_json") and not block.get("input"):
        # LangChain leaves the arguments of a streamed call that Anthropic runs as the text that it joined.
        block = {**block, "input": block["partial_json"]}
    return anthropic.read_block(block)


LANGCHAIN = Dialect("LangChain", _is_reply, _read_reply, _marks, _read_message)
