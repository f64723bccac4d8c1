"""OpenAI's Responses, in which a message, a thought, a call and a result are each an item of their own."""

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
from cleveragents.codec.dialects.model import Answer, Approval, Dialect, Message, ToolResult, role_named
from cleveragents.domain.messages import text_of
from cleveragents.domain.texts import join_text

_ARGUMENTS = ("arguments", "input", "action", "actions", "operation", "queries", "code")
_RESULTS = ("output", "outputs", "results", "result", "tools")
# The provider runs these tools, and puts the result in the call's own item.
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_SAYS_SUCCESS = ("apply_patch_call_output", "program_output", "tool_search_output")
_OTHER_ITEMS = ("reasoning", "program", "item_reference", "compaction", "reasoning_deadline", "current_time_reminder")
_MCP_ITEMS = ("mcp_list_tools", "mcp_approval_request", "mcp_approval_response")
_PARTS = ("input_text", "input_image", "input_file", "output_text")
_BOOKKEEPING = ("type", "id", "call_id", "status", "execution", "caller", "created_by", "name", "namespace", "index")


def _is_reply(data: Data) -> bool:
    output = data.get("output")
    if not isinstance(output, list):
        return False
    return data.get("object") == "response" or (bool(output) and all(kind(mapping(item)) for item in output))


def _read_reply(data: Data) -> Answer:
    return Answer.from_message(
        Message.from_pieces(map(_read_item, mappings(data.get("output")))),
        data,
        usage=data.get("usage"),
        ending=ending_of(data),
        served_by=data.get("model"),
        response_id=first(data, "id", "response_id"),
    )


def ending_of(response: Data) -> object:
    """The provider's word for why a response ended."""
    return mapping(response.get("incomplete_details")).get("reason") or response.get("status")


def _marks(item: Data) -> bool:
    name = kind(item)
    if "role" in item:
        return any(kind(part) in _PARTS for part in mappings(item.get("content")))
    return name in _OTHER_ITEMS or name.endswith(("_call", "_output")) or name in _MCP_ITEMS


def _read_item(item: Data) -> Message:
    name = kind(item)
    if name == "reasoning":
        thoughts = blocks(item.get("content")) or blocks(item.get("summary"))
        return Message("assistant", reasoning=join_text("\n\n", filter(None, map(text_of, thoughts))))
    if name == "mcp_approval_response":
        approved, reason = item.get("approve") is True, string(item.get("reason"))
        return Message("tool", approvals=[Approval(call_id(item.get("approval_request_id")), approved, reason)])
    if name.endswith("_call") or name in ("program", "mcp_approval_request"):
        return _read_call(item)
    if name.endswith("_output"):
        # A local shell's output has the call's id as its own.
        given = first(item, "call_id", "id") if name == "local_shell_call_output" else item.get("call_id")
        tool = "tool_search" if name == "tool_search_output" else string(item.get("name")) or None
        return Message(
            "tool", results=[_result(item, given, status_is_outcome=name in _SAYS_SUCCESS)._replace(name=tool)]
        )
    role, parts = role_named(item.get("role")), blocks(item.get("content"))
    if role != "assistant":
        return Message(role, text_of(item.get("content")) if "role" in item else "")
    return Message(role, join_text("", map(text_of, parts)), refused=any(kind(part) == "refusal" for part in parts))


def _read_call(item: Data) -> Message:
    name = kind(item)
    if item.get("approval_request_id"):
        # The request for approval was the model's call, so this is only what came of it.
        return Message("assistant", results=[_result(item, item["approval_request_id"], status_is_outcome=True)])
    call = tool_call(
        item.get("name") or name.removesuffix("_call"),
        _arguments(item),
        first(item, "call_id", "id"),
        namespace=item.get("namespace"),
        server=item.get("server_label"),
        needs_approval=name == "mcp_approval_request",
    )
    results = [_result(item, call.id, status_is_outcome=True)] if name in _HOSTED else []
    return Message("assistant", calls=[call], results=results)


def _arguments(item: Data) -> object:
    if kind(item) == "image_generation_call":
        return {"prompt": item["revised_prompt"]} if item.get("revised_prompt") else None
    given = first(item, *_ARGUMENTS)
    if given is not None or kind(item) in _HOSTED:
        return given
    return {name: value for name, value in item.items() if name not in _BOOKKEEPING and value is not None} or None


def _result(item: Data, given_id: object, *, status_is_outcome: bool) -> ToolResult:
    """`status_is_outcome` means that "completed" is said of the tool. Otherwise it is said of the item alone."""
    value, status = first(item, *_RESULTS), item.get("status")
    if item.get("error") or status == "failed":
        return ToolResult(call_id(given_id), value, False, error_text(item.get("error") or item.get("output")))
    return ToolResult(call_id(given_id), value, True if status_is_outcome and status == "completed" else None)


RESPONSES = Dialect("OpenAI Responses", _is_reply, _read_reply, _marks, _read_item)
