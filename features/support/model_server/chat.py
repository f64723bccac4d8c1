"""The wire format of OpenAI's Chat Completions."""

from .script import pieces

CREATED = 1_750_000_000


def body(reply, request):
    if reply.hosted:
        raise ValueError("Chat Completions has no tools that the provider runs; use Responses or Messages")
    message = {"role": "assistant", "content": reply.text, "refusal": reply.refusal}
    if reply.thinking and reply.thinking.text:
        message["reasoning_content"] = reply.thinking.text
    if reply.calls:
        message["tool_calls"] = [
            {
                "id": call.id_or(f"call_{request.number}_{index}"),
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments_text},
            }
            for index, call in enumerate(reply.calls)
        ]
    usage = reply.usage
    return {
        "id": reply.id or f"chatcmpl-{request.number}",
        "object": "chat.completion",
        "created": CREATED,
        "model": reply.model or request.body["model"],
        "service_tier": reply.service_tier or "default",
        "choices": [{"index": 0, "message": message, "finish_reason": _finish_reason(reply), "logprobs": None}],
        "usage": {
            "prompt_tokens": usage.input,
            "completion_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_written},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
        },
    }


def _finish_reason(reply):
    if reply.cut_off:
        return "length"
    if reply.filtered:
        return "content_filter"
    return "tool_calls" if reply.calls else "stop"


def events(completion, request):
    chunk = {**completion, "object": "chat.completion.chunk", "usage": None}
    for choice in completion["choices"]:
        for delta in _deltas(choice["message"]):
            yield {**chunk, "choices": [{"index": choice["index"], "delta": delta, "finish_reason": None}]}
        yield {**chunk, "choices": [{"index": choice["index"], "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if (request.body.get("stream_options") or {}).get("include_usage"):
        yield {**chunk, "choices": [], "usage": completion["usage"]}
    yield "[DONE]"


def _deltas(message):
    yield {"role": "assistant", "content": None if message.get("content") is None else ""}
    for key in ("reasoning_content", "content", "refusal"):
        for piece in pieces(message.get(key) or ""):
            yield {key: piece}
    for index, call in enumerate(message.get("tool_calls") or ()):
        yield {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": ""}}]}
        for piece in pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def error(status, message):
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = {401: "invalid_api_key", 429: "rate_limit_exceeded"}.get(status)
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def error_event(message, position):
    return error(500, message)


def tool_results(request_body):
    return [message["content"] for message in request_body["messages"] if message["role"] == "tool"]
