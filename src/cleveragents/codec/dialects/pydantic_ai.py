"""Pydantic AI's messages, each a request or a response made of parts."""

from cleveragents.codec.dialects.fields import (
    Data,
    call_id,
    error_text,
    first,
    kind,
    mapping,
    mappings,
    string,
    tool_call,
)
from cleveragents.codec.dialects.model import Answer, Dialect, Message, Role, ToolResult
from cleveragents.domain.texts import join_text


def _is_reply(data: Data) -> bool:
    return _marks(data) and data["kind"] == "response"


def _read_reply(data: Data) -> Answer:
    counts, details = mapping(data.get("usage")), mapping(data.get("provider_details"))
    usage = {
        "input_tokens": counts.get("input_tokens"),
        "output_tokens": counts.get("output_tokens"),
        "cached_tokens": counts.get("cache_read_tokens"),
        "cache_write_tokens": counts.get("cache_write_tokens"),
        "cache_write_1h_tokens": counts.get("cache_write_1h_tokens"),
        "reasoning_tokens": counts.get("output_reasoning_tokens")
        or mapping(counts.get("details")).get("reasoning_tokens"),
    }
    message = _read_message(data)
    # Pydantic AI calls a refusal "content_filter", and keeps the provider's own word among the details.
    refused = message.refused or details.get("finish_reason") == "refusal"
    ending = "abandoned" if data.get("state") == "interrupted" else data.get("finish_reason")
    return Answer.from_message(
        message,
        data,
        usage=usage,
        ending="refusal" if refused else ending or details.get("finish_reason"),
        served_by=data.get("model_name"),
        response_id=data.get("provider_response_id"),
    )


def _marks(message: Data) -> bool:
    return message.get("kind") in ("request", "response") and isinstance(message.get("parts"), list)


def _read_message(message: Data) -> Message:
    parts = mappings(message.get("parts"))
    if message.get("kind") == "response":
        return _read_response(parts, string(mapping(message.get("provider_details")).get("refusal")))
    said = [_user_text(part.get("content")) for part in parts if part.get("part_kind") == "user-prompt"]
    system = join_text("\n\n", (string(p.get("content")) for p in parts if p.get("part_kind") == "system-prompt"))
    results = [_result(part) for part in parts if _is_result(part)]
    if system and not said and not results:
        return Message("system", system)
    role: Role = "user" if said else "tool" if results else "other"
    return Message(role, join_text("\n", said), results=results, instructions=system)


def _read_response(parts: list[Data], refusal: str) -> Message:
    pieces, gap = [], ""
    for part in parts:
        name = string(part.get("part_kind"))
        if name in ("text", "speech"):
            # As in Pydantic AI, neighbouring texts run together, and others are paragraphs.
            pieces += [Message("assistant", gap), Message("assistant", string(first(part, "content", "transcript")))]
        elif name == "thinking":
            pieces.append(Message("assistant", reasoning=string(part.get("content"))))
        elif name.endswith("tool-call"):
            namespace = mapping(part.get("provider_details")).get("namespace")
            call = tool_call(part.get("tool_name"), part.get("args"), part.get("tool_call_id"), namespace=namespace)
            pieces.append(Message("assistant", calls=[call]))
        elif _is_result(part):
            pieces.append(Message("assistant", results=[_result(part)]))
        gap = "\n\n" if name != "text" and (gap or any(piece.text for piece in pieces[-2:])) else ""
    if refusal:
        pieces.append(Message("assistant", "" if any(piece.text for piece in pieces) else refusal, refused=True))
    return Message.from_pieces(pieces)


def _user_text(content: object) -> str:
    if isinstance(content, list):
        return join_text("\n", map(_user_text, content))
    item = mapping(content)
    return content if isinstance(content, str) else string(item.get("content")) or f"[{item.get('kind', 'data')}]"


def _is_result(part: Data) -> bool:
    name = string(part.get("part_kind"))
    return name.endswith("tool-return") or (name == "retry-prompt" and bool(part.get("tool_name")))


def _result(part: Data) -> ToolResult:
    content, outcome = part.get("content"), part.get("outcome") or "success"
    result = ToolResult(call_id(part.get("tool_call_id")), content, True, name=string(part.get("tool_name")) or None)
    if outcome != "success" or part.get("part_kind") == "retry-prompt":
        return result._replace(success=False, error=error_text(content), was_denied=outcome == "denied")
    # The outcome of a tool that the provider ran is "success" whatever the provider said, which is in the content.
    said = mapping(content) if part.get("part_kind") == "builtin-tool-return" else {}
    if said.get("error") or said.get("is_error") or said.get("return_code"):
        return result._replace(success=False, error=error_text(said.get("error") or said.get("stderr") or said))
    if said.get("status") == "failed" or kind(said).endswith("_error"):
        return result._replace(success=False, error=error_text(said))
    return result


PYDANTIC_AI = Dialect("Pydantic AI", _is_reply, _read_reply, _marks, _read_message)
