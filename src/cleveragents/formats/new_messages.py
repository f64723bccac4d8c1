"""Find what a model was told between two of its turns, from the contexts of those turns."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from cleveragents.application.context_series import GrowingContext
from cleveragents.codec.contexts.growth import MESSAGES
from cleveragents.codec.dialects import read_message

Message = dict[str, Any]


class News(NamedTuple):
    """How a context differs from the one before it.

    Attributes:
        messages: Those that are new. If the context was replaced, all of them.
        is_replacement: Whether something new stands where the conversation began.
        kept: Those messages of a replacement that the earlier context had too.
        summary: In a replacement, the new message that stands before the rest of the earlier conversation.
    """

    messages: Sequence[Message] = ()
    is_replacement: bool = False
    kept: Sequence[Message] = ()
    summary: Message | None = None


class Listener:
    """Follows one agent's contexts. One that only adds messages to the last costs just those."""

    def __init__(self) -> None:
        self._seen: list[Message] = []
        self._context: GrowingContext | None = None
        self._length = 0

    def begin(self, messages: list[Message]) -> News:
        """Take these as the first messages, unless there have been some."""
        return News() if self._seen else self._compare(messages, was_replaced=False, has_replied=False)

    def hear(self, context: GrowingContext | None, *, was_replaced: bool, has_replied: bool) -> News:
        """`was_replaced` says that a compaction is on record, and `has_replied` that a turn is."""
        if context is None or context.items is None:
            return News()
        if context is self._context and not was_replaced:
            added = messages_in(context.items[self._length :])
            self._seen += added
            self._length = len(context.items)
            return News(added)
        if not (messages := messages_in(context.value)):
            return News()
        self._context, self._length = context, len(context.items)
        return self._compare(messages, was_replaced=was_replaced, has_replied=has_replied)

    def _compare(self, messages: list[Message], *, was_replaced: bool, has_replied: bool) -> News:
        earlier, self._seen = self._seen, messages[:]
        if not was_replaced and messages[: len(earlier)] == earlier:
            return News(messages[len(earlier) :])
        known = set(map(json.dumps, earlier))
        is_known = [json.dumps(message) in known for message in messages]
        replies = (index for index in reversed(range(len(messages))) if _role(messages[index]) == "assistant")
        last_reply = next(replies, None)
        newcomer = _newcomer(earlier, messages, is_known) if has_replied else None
        if was_replaced or newcomer is not None:
            kept = [each for each, is_old in zip(messages[:last_reply], is_known, strict=False) if is_old]
            return News(messages, is_replacement=True, kept=kept, summary=None if last_reply is None else newcomer)
        # The history was trimmed or edited. What follows the last reply is new even if it was said before.
        return News(
            [
                message
                for index, message in enumerate(messages)
                if (last_reply is not None and index > last_reply) or not (is_known[index] or _role(message) == "tool")
            ]
        )


def messages_in(context: Any) -> list[Message]:
    """The messages of a request or of a bare list. Any other context has none."""
    items = context.get(MESSAGES) if isinstance(context, dict) else context
    messages = [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    if messages and isinstance(context, dict) and (system := context.get("system") or context.get("instructions")):
        messages.insert(0, {"role": "system", "content": system})
    return messages


def _newcomer(earlier: list[Message], messages: list[Message], is_known: list[bool]) -> Message | None:
    """The new message that has taken the place of the conversation's start, if one has."""
    old_start, start = _after_system(earlier), _after_system(messages)
    if old_start == len(earlier) or start == len(messages):
        return None
    # A framework may rewrite its own fields of a message, so the start is recognised by what it says.
    opening = read_message(earlier[old_start])
    if any(read_message(each) == opening for each in messages[start : start + 2]):
        return None
    if start > old_start and not is_known[start - 1]:
        return messages[start - 1]
    return messages[start] if not is_known[start] and _role(messages[start]) == "user" else None


def _after_system(messages: list[Message]) -> int:
    return next((index for index, message in enumerate(messages) if _role(message) != "system"), len(messages))


def _role(message: Message) -> str | None:
    said = read_message(message)
    return said.role if said else None
