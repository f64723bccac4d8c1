"""Find what a model was told between two of its turns, from the contexts of those turns."""

import json
from typing import Any

from cleveragents.codec.contexts.growth import MESSAGES, added_items, messages_end

Message = dict[str, Any]


class ContextReader:
    """Parses one agent's contexts in turn: of one that only adds messages to the last, just those."""

    def __init__(self) -> None:
        self._data = b""
        self._context: Any = None
        self._messages_end: int | None = None

    def read(self, data: bytes | None) -> Any:
        """The context that `data` holds. It shares its earlier messages with the one read before it."""
        if data is None:
            return None
        end, context = self._messages_end, self._context
        if end is not None and (added := added_items(self._data, end, data)):
            context = context + added if isinstance(context, list) else {**context, MESSAGES: context[MESSAGES] + added}
            end += len(data) - len(self._data)
        else:
            context, end = json.loads(data), messages_end(data)
        self._data, self._context, self._messages_end = data, context, end
        return context


def messages_in(context: Any) -> list[Message]:
    """The messages of a request or of a bare list. Any other context has none."""
    items = context.get("messages") if isinstance(context, dict) else context
    messages: list[Message] = []
    for item in items if isinstance(items, list) else ():
        if isinstance(item, dict):
            messages += [item] if "role" in item else _prompt_parts(item) or [item]
    if messages and isinstance(context, dict) and context.get("system"):
        messages.insert(0, {"role": "system", "content": context["system"]})
    return messages


def new_messages(earlier: list[Message], messages: list[Message]) -> list[Message]:
    """The messages that are new since ``earlier``."""
    if messages[: len(earlier)] == earlier:
        return messages[len(earlier) :]
    # The history was trimmed or rewritten. What follows the last reply is new even if it was said before.
    last_reply = max((i for i, message in enumerate(messages) if _is_reply(message)), default=len(messages))
    known = set(map(json.dumps, earlier))
    return [
        message
        for index, message in enumerate(messages)
        if index > last_reply or not (message.get("role") == "tool" or json.dumps(message) in known)
    ]


def _prompt_parts(item: Message) -> list[Message]:
    """Pydantic AI's messages have parts instead of a role."""
    messages = []
    for part in item["parts"] if isinstance(item.get("parts"), list) else ():
        match part:
            case {"part_kind": "system-prompt" | "user-prompt" as kind, "content": str(text)}:
                messages.append({"role": kind.removesuffix("-prompt"), "content": text})
    return messages


def _is_reply(message: Message) -> bool:
    match message:
        case {"role": "assistant"} | {"type": "function_call"} | {"kind": "response"}:
            return True
    return False
