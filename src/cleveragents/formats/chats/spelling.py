"""Respell the messages of programs that only rename or wrap what a dialect has, so that its reader can take them."""

import json
from contextlib import suppress
from typing import Any

from cleveragents.codec.dialects.fields import kind, mapping
from cleveragents.formats.documents import keyword
from cleveragents.formats.transcript import Message

_OTHER_NAMES = {
    "toolCalls": "tool_calls",
    "toolCallId": "tool_call_id",
    "functionCall": "function_call",
    "reasoningContent": "reasoning_content",
    "isError": "is_error",
}
_SHAREGPT_ROLES = {"human": "user", "gpt": "assistant", "chatgpt": "assistant", "observation": "tool"}


def respelled(item: Any) -> list[Any]:
    """The messages that an item of a chat stands for. Most stand for themselves."""
    match item:
        case [str(role), content]:
            return respelled({"role": role, "content": content})
        case {"role": _}:
            return _steps(_with_usual_keys(item))
        case {"from": str(), "value": _}:
            return [_from_sharegpt(item)]
        # The Agents SDK for JavaScript has its own names for the items of the Responses API.
        case {"type": "function_call" | "function_call_result", "callId": given_id, **rest}:
            name = "function_call" if item["type"] == "function_call" else "function_call_output"
            return [{"type": name, "call_id": given_id, **rest}]
    return [item]


def _with_usual_keys(given: Message) -> Message:
    message = {**given, "role": keyword(given["role"])}
    if "content" not in message and "parts" not in message:
        if isinstance(message.get("message"), dict):
            inner = message.pop("message")
            message = inner | message
        elif key := next((key for key in ("text", "message", "value") if isinstance(message.get(key), str)), None):
            message["content"] = message.pop(key)
    for other, usual in _OTHER_NAMES.items():
        if other in message and not message.get(usual):
            message[usual] = message.pop(other)
    match message:
        case {"tool_call_ids": [only]} if "tool_call_id" not in message:
            del message["tool_call_ids"]
            message["tool_call_id"] = only
    return message


def _steps(message: Message) -> list[Message]:
    """The AI SDK keeps all the turns of one answer in one message, with a part that marks where each begins."""
    steps: list[list[Any]] = []
    for part in message["parts"] if isinstance(message.get("parts"), list) else ():
        if not steps or kind(mapping(part)) == "step-start":
            steps.append([])
        steps[-1].append(part)
    if len(steps) < 2:
        return [message]
    return [{"role": message["role"], "parts": parts} for parts in steps[:-1]] + [{**message, "parts": steps[-1]}]


def _from_sharegpt(item: Message) -> Message:
    speaker, value = keyword(item["from"]), item["value"]
    rest = {key: each for key, each in item.items() if key not in ("from", "value")}
    if speaker != "function_call":
        return _with_usual_keys({**rest, "role": _SHAREGPT_ROLES.get(speaker, speaker), "content": value})
    with suppress(ValueError):
        value = json.loads(value) if isinstance(value, str) else value
    calls = [{"type": "function", "function": call} for call in (value if isinstance(value, list) else [value])]
    return {**rest, "role": "assistant", "content": None, "tool_calls": calls}
