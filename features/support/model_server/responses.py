"""The wire format of OpenAI's Responses."""

import json

from . import chat
from .script import CodeRun, ImageGeneration, McpApproval, McpCall, WebSearch, pieces

error = chat.error


def body(reply, request):
    reason = "max_output_tokens" if reply.cut_off else "content_filter" if reply.filtered else None
    output = list(_items(reply, request.number))
    if reason and output and output[-1]["type"] in ("message", "function_call"):
        output[-1]["status"] = "incomplete"
    usage = reply.usage
    return {
        "id": reply.id or f"resp_{request.number}",
        "object": "response",
        "created_at": chat.CREATED,
        "model": reply.model or request.body["model"],
        "service_tier": reply.service_tier or "default",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "error": None,
        "output": output,
        "instructions": request.body.get("instructions"),
        "previous_response_id": request.body.get("previous_response_id"),
        "parallel_tool_calls": request.body.get("parallel_tool_calls", True),
        "tool_choice": request.body.get("tool_choice", "auto"),
        "tools": request.body.get("tools", []),
        "usage": {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_written},
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        },
    }


def _items(reply, number):
    if thinking := reply.thinking:
        summary = [{"type": "summary_text", "text": thinking.text}] if thinking.text else []
        yield {"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": thinking.signature}
    for index, tool in enumerate(reply.hosted):
        yield _hosted_item(tool, f"{number}_{index}")
    content = []
    if reply.text is not None:
        content.append({"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []})
    if reply.refusal is not None:
        content.append({"type": "refusal", "refusal": reply.refusal})
    if content:
        yield {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": content}
    for index, call in enumerate(reply.calls):
        yield {
            "type": "function_call",
            "id": f"fc_{number}_{index}",
            "call_id": call.id_or(f"call_{number}_{index}"),
            "name": call.name,
            "arguments": call.arguments_text,
            "status": "completed",
            **({"namespace": call.namespace} if call.namespace else {}),
        }


def _hosted_item(tool, suffix):
    match tool:
        case McpApproval():
            return {
                "type": "mcp_approval_request",
                "id": tool.id or f"mcpr_{suffix}",
                "name": tool.name,
                "arguments": json.dumps(tool.arguments),
                "server_label": tool.server_label,
            }
        case McpCall():
            item = {"type": "mcp_call", "id": f"mcp_{suffix}", "name": tool.name, "server_label": "shop"}
            item |= {"arguments": json.dumps(tool.arguments), "error" if tool.failed else "output": tool.says}
        case WebSearch():
            sources = [] if tool.failed else [{"type": "url", "url": url} for url in tool.urls]
            action = {"type": "search", "query": tool.query, "queries": [tool.query], "sources": sources}
            item = {"type": "web_search_call", "id": f"ws_{suffix}", "action": action}
        case CodeRun():
            item = {
                "type": "code_interpreter_call",
                "id": f"ci_{suffix}",
                "container_id": "cntr_1",
                "code": tool.code,
                "outputs": [{"type": "logs", "logs": tool.output}] if tool.output else [],
            }
        case ImageGeneration():
            item = {
                "type": "image_generation_call",
                "id": f"ig_{suffix}",
                "revised_prompt": tool.prompt,
                "output_format": "png",
                "result": None if tool.failed else tool.base64,
            }
        case _:
            raise ValueError(f"Responses has no hosted tool like {tool!r}")
    return {**item, "status": "failed" if tool.failed else "completed"}


def events(response, request):
    for position, event in enumerate(_response_events(response)):
        yield {**event, "sequence_number": position}


def _event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def _response_events(response):
    begun = response | {"status": "in_progress", "output": []} | dict.fromkeys(("usage", "incomplete_details", "error"))
    yield _event("created", response=begun)
    yield _event("in_progress", response=begun)
    for index, item in enumerate(response["output"]):
        yield _event("output_item.added", output_index=index, item=_begun(item))
        for event in _item_events(item):
            yield {**event, "output_index": index, "item_id": item["id"]}
        yield _event("output_item.done", output_index=index, item=item)
    yield _event(response["status"], response=response)


def _begun(item):
    empty = {
        "message": {"content": []},
        "reasoning": {"summary": [], "encrypted_content": None},
        "function_call": {"arguments": ""},
        "mcp_call": {"arguments": "", "output": None, "error": None},
        "code_interpreter_call": {"code": "", "outputs": []},
        "image_generation_call": {"result": None},
    }
    return item | empty.get(item["type"], {}) | ({"status": "in_progress"} if "status" in item else {})


def _text_events(kind, key, holder, **fields):
    for piece in pieces(holder[key]):
        yield _event(f"{kind}.delta", delta=piece, **fields)
    yield _event(f"{kind}.done", **{key: holder[key]}, **fields)


def _item_events(item):
    match kind := item["type"]:
        case "message":
            for index, part in enumerate(item["content"]):
                key, extra = ("refusal", {}) if part["type"] == "refusal" else ("text", {"logprobs": []})
                yield _event("content_part.added", content_index=index, part={**part, key: ""})
                yield from _text_events(part["type"], key, part, content_index=index, **extra)
                yield _event("content_part.done", content_index=index, part=part)
        case "reasoning":
            for index, part in enumerate(item["summary"]):
                yield _event("reasoning_summary_part.added", summary_index=index, part={**part, "text": ""})
                yield from _text_events("reasoning_summary_text", "text", part, summary_index=index)
                yield _event("reasoning_summary_part.done", summary_index=index, part=part)
        case "function_call":
            yield from _text_events("function_call_arguments", "arguments", item)
        case "mcp_call":
            yield from _text_events("mcp_call_arguments", "arguments", item)
        case "web_search_call" | "code_interpreter_call" | "image_generation_call":
            yield _event(f"{kind}.in_progress")
            if kind == "code_interpreter_call":
                yield from _text_events("code_interpreter_call_code", "code", item)
            if item["status"] == "completed":
                yield _event(f"{kind}.completed")


def error_event(message, position):
    return {"type": "error", "code": "server_error", "message": message, "param": None, "sequence_number": position}


def tool_results(request_body):
    items = request_body.get("input", ())
    return [item["output"] for item in items if isinstance(item, dict) and item.get("type") == "function_call_output"]
