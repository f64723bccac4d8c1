"""Find what a model was told between two of its turns, from the contexts of those turns."""

import json
from typing import Any

from cleveragents.codec.contexts.growth import MESSAGES, added_items, messages_end
from cleveragents.codec.dialects import read_message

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
    messages = [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    if messages and isinstance(context, dict) and context.get("system"):
        messages.insert(0, {"role": "system", "content": context["system"]})
    return messages


def new_messages(earlier: list[Message], messages: list[Message]) -> list[Message]:
    """The messages that are new since ``earlier``."""
    if messages[: len(earlier)] == earlier:
        return messages[len(earlier) :]
    # The history was trimmed or rewritten. What follows the last reply is new even if it was said before.
    replies = (index for index in reversed(range(len(messages))) if _role(messages[index]) == "assistant")
    last_reply, known = next(replies, len(messages)), set(map(json.dumps, earlier))
    return [
        message
        for index, message in enumerate(messages)
        if index > last_reply or not (json.dumps(message) in known or _role(message) == "tool")
    ]


def _role(message: Message) -> str | None:
    said = read_message(message)
    return said.role if said else None
