"""A model is sent its whole history at every turn, so only the messages that are new are copied and checked."""

from typing import Any

import orjson

from cleveragents.codec.json_data import CheckedList, size_if_plain
from cleveragents.domain.json_walk import map_json
from cleveragents.domain.settings import Settings


class SentMessages:
    """A copy of the latest messages, since a program may change its own in place."""

    _known: CheckedList

    def __init__(self) -> None:
        self._forget()

    def copy_if_plain(self, messages: Any, settings: Settings) -> CheckedList | None:
        """None unless they are a list of JSON data. Copies share their earlier messages, so none may be changed."""
        if type(messages) is not list:
            return None
        if not self._begin_equal(messages):
            self._forget()
        new = messages[len(self._known) :]
        size = size_if_plain(new, settings.max_context_bytes)
        if size is None or not (json := _json_of(messages)):
            return None
        # Python takes 1, 1.0 and True for equal, and ignores the order of keys. JSON does neither.
        if self._known and not _begins_with(json, self._known.json):
            self._forget()
            return self.copy_if_plain(messages, settings)
        self._known = CheckedList([*self._known, *map_json(new)], self._known.size + size, json)
        return self._known

    def _begin_equal(self, messages: list[Any]) -> bool:
        try:
            return messages[: len(self._known)] == self._known
        except (TypeError, ValueError):
            return False  # One now holds something other than JSON data, such as an array.

    def _forget(self) -> None:
        self._known = CheckedList([], 0, b"[]")


def _json_of(messages: list[Any]) -> bytes | None:
    """None if they hold a subclass, or something that cannot be stored."""
    try:
        # A copy, because orjson leaves its bytes in a much larger allocation.
        return bytes(memoryview(orjson.dumps(messages, option=orjson.OPT_PASSTHROUGH_SUBCLASS)))
    except TypeError:
        return None


def _begins_with(json: bytes, earlier: bytes) -> bool:
    """Whether the items of one JSON array are the first of another."""
    end = len(earlier) - 1
    return json.startswith(memoryview(earlier)[:end]) and json[end] in b",]"
