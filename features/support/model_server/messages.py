"""The wire format of Anthropic's Messages."""

import json

from .script import CodeRun, WebSearch, pieces

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def body(reply, request):
    usage, stop_reason = reply.usage, _stop_reason(reply)
    refusal = {"type": "refusal", "category": None, "explanation": reply.refusal}
    return {
        "id": reply.id or f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": reply.model or request.body["model"],
        "content": list(_blocks(reply, request.number)),
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "stop_details": refusal if stop_reason == "refusal" else None,
        "usage": {
            # Unlike OpenAI, Anthropic leaves cached tokens out of the input.
            "input_tokens": usage.input - usage.cached - usage.cache_written,
            "cache_read_input_tokens": usage.cached,
            "cache_creation_input_tokens": usage.cache_written,
            "output_tokens": usage.output,
            "output_tokens_details": {"thinking_tokens": usage.reasoning},
            "service_tier": reply.service_tier or "standard",
        },
    }


def _stop_reason(reply):
    if reply.cut_off:
        return "max_tokens"
    if reply.filtered or reply.refusal is not None:
        return "refusal"
    return "tool_use" if reply.calls else "end_turn"


def _blocks(reply, number):
    if reply.thinking and reply.thinking.text:
        yield {"type": "thinking", "thinking": reply.thinking.text, "signature": reply.thinking.signature}
    elif reply.thinking:
        yield {"type": "redacted_thinking", "data": reply.thinking.signature}
    for index, tool in enumerate(reply.hosted):
        yield from _hosted_blocks(tool, f"srvtoolu_{number}_{index}")
    if reply.text is not None:
        yield {"type": "text", "text": reply.text}
    for index, call in enumerate(reply.calls):
        # Messages holds arguments as an object, so broken JSON is a fault of the script.
        arguments = json.loads(call.arguments_text)
        yield {"type": "tool_use", "id": call.id_or(f"toolu_{number}_{index}"), "name": call.name, "input": arguments}


def _hosted_blocks(tool, use_id):
    match tool:
        case WebSearch():
            name, arguments = "web_search", {"query": tool.query}
            result = [
                {"type": "web_search_result", "url": url, "title": tool.query, "encrypted_content": "cGFnZQ=="}
                for url in tool.urls
            ]
        case CodeRun():
            name, arguments = "code_execution", {"code": tool.code}
            result = {
                "type": "code_execution_result",
                "stdout": tool.output,
                "stderr": "",
                "return_code": 0,
                "content": [],
            }
        case _:
            raise ValueError(f"Messages has no hosted tool like {tool!r}; use Responses")
    if tool.failed:
        result = {"type": f"{name}_tool_result_error", "error_code": "unavailable"}
    yield {"type": "server_tool_use", "id": use_id, "name": name, "input": arguments}
    yield {"type": f"{name}_tool_result", "tool_use_id": use_id, "content": result}


def events(message, request):
    ending = {key: message[key] for key in ("stop_reason", "stop_sequence", "stop_details")}
    first_usage = {**message["usage"], "output_tokens": 1, "output_tokens_details": None}
    yield {"type": "message_start", "message": message | dict.fromkeys(ending) | {"content": [], "usage": first_usage}}
    for index, block in enumerate(message["content"]):
        empty, deltas = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    totals = {key: count for key, count in message["usage"].items() if key != "service_tier"}
    yield {"type": "message_delta", "delta": ending, "usage": totals}
    yield {"type": "message_stop"}


def _split(block):
    """Return the fields that are empty when a block starts, and the deltas that fill them."""
    match block["type"]:
        case "text":
            return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(block["text"])]
        case "thinking":
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(block["thinking"])]
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
            return {"thinking": "", "signature": ""}, deltas
        case "tool_use" | "server_tool_use" | "mcp_tool_use":
            text = json.dumps(block["input"])
            return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(text)]
    return {}, []


def error(status, message):
    return {"type": "error", "error": {"type": ERROR_TYPES.get(status, "api_error"), "message": message}}


def error_event(message, position):
    return error(529, message)


def tool_results(request_body):
    lists = [message["content"] for message in request_body["messages"] if isinstance(message["content"], list)]
    return [block.get("content") for blocks in lists for block in blocks if block["type"] == "tool_result"]
