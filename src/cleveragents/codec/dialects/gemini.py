"""Gemini's contents, with the camelCase keys of its API or the snake_case ones of its Python client."""

from typing import Any

from pydantic.alias_generators import to_camel

from cleveragents.codec.dialects.fields import Data, blocks, call_id, error_text, mapping, mappings, string, tool_call
from cleveragents.codec.dialects.model import Answer, Dialect, Message, ToolResult

_CODE_TOOL = "code_execution"


def _get(data: Data, name: str) -> Any:
    return data[name] if name in data else data.get(to_camel(name))


def _is_reply(data: Data) -> bool:
    # The pieces of a stream have the same shape, but no reason for ending.
    return bool(_get(_candidate(data), "finish_reason"))


def _read_reply(data: Data) -> Answer:
    candidate = _candidate(data)
    return Answer.from_message(
        _read_message({**mapping(candidate.get("content")), "role": "model"}),
        data,
        usage=_usage(mapping(_get(data, "usage_metadata"))),
        ending=_get(candidate, "finish_reason"),
        served_by=_get(data, "model_version"),
        response_id=_get(data, "response_id"),
    )


def _candidate(data: Data) -> Data:
    return next(iter(mappings(data.get("candidates"))), {})


def _usage(counts: Data) -> Data:
    thoughts = _get(counts, "thoughts_token_count")
    # Gemini leaves the thoughts out of its count of the answer.
    written = [count for count in (_get(counts, "candidates_token_count"), thoughts) if isinstance(count, int)]
    return {
        "input_tokens": _get(counts, "prompt_token_count"),
        "output_tokens": sum(written) if written else None,
        "cached_tokens": _get(counts, "cached_content_token_count"),
        "reasoning_tokens": thoughts,
    }


def _marks(message: Data) -> bool:
    if "role" not in message or not message.get("parts") or message.get("content"):
        return False
    return any("type" not in part for part in mappings(message["parts"])) or not mappings(message["parts"])


def _read_message(message: Data) -> Message:
    return Message.spoken_by(message.get("role"), map(_read_part, blocks(message.get("parts"))))


def _read_part(part: Data) -> Message:
    if call := mapping(_get(part, "function_call")):
        return Message("assistant", calls=[tool_call(call.get("name"), call.get("args"), call.get("id"))])
    if code := mapping(_get(part, "executable_code")):
        return Message("assistant", calls=[tool_call(_CODE_TOOL, code, None)])
    if result := mapping(_get(part, "function_response")):
        value, name = result.get("response"), string(result.get("name")) or None
        error = error_text(mapping(value).get("error") or None)
        return Message(
            "tool", results=[ToolResult(call_id(result.get("id")), value, False if error else None, error, name)]
        )
    if ran := mapping(_get(part, "code_execution_result")):
        success = ran.get("outcome") == "OUTCOME_OK"
        return Message("tool", results=[ToolResult(None, ran.get("output"), success, name=_CODE_TOOL)])
    text = string(part.get("text"))
    return Message("assistant", reasoning=text) if part.get("thought") else Message("assistant", text)


GEMINI = Dialect("Gemini", _is_reply, _read_reply, _marks, _read_message)
