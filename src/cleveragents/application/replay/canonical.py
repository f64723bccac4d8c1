"""A request without what differs between two runs that ask the same: ids, clocks and how it travels."""

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from cleveragents.codec import json_data
from cleveragents.domain.json_values import present
from cleveragents.domain.json_walk import map_json
from cleveragents.domain.messages import parse_arguments
from cleveragents.domain.sequences import shared_length

_TRANSPORT = frozenset(
    {"stream", "streaming", "stream_options", "stream_usage", "include_usage", "timeout", "request_timeout"}
    | {"default_request_timeout", "max_retries", "retry", "base_url", "prompt_cache_key", "openai_prompt_cache_key"}
)
_PASSED_ON_SETTINGS = ("extra_args", "extra_body", "model_kwargs")
_IDS = frozenset({"id", "call_id", "tool_call_id", "tool_use_id", "response_id", "approval_request_id"})
_NOT_SAID = frozenset({"timestamp", "usage", "index"})
ARGUMENT_KEYS = ("args", "arguments", "input", "partial_json")
"""Where the dialects keep a call's arguments, as data or as JSON text."""


class Canonical(NamedTuple):
    """A request in its canonical form.

    Attributes:
        fields: The request.
        digests: For each number of messages, from none to all, the hash of that many.
        key: Equal for equal requests.
    """

    fields: dict[str, Any]
    digests: list[bytes]
    key: bytes


class Canonicaliser:
    """A request mostly begins as the one before it did, so only the rest is worked out again."""

    def __init__(self, ignore: Sequence[re.Pattern[str]]) -> None:
        self._ignore = ignore
        self._given: list[bytes] = []
        self._messages: list[Any] = []
        self._digests = [b""]
        self._numbers: dict[str, int] = {}
        self._numbered = [0]  # How many ids had appeared, for each number of messages.

    def request(self, context: Mapping[str, Any]) -> Canonical:
        """`context` is in its stored form."""
        given = [comparable(message) for message in context.get("messages") or ()]
        same = shared_length(given, self._given)
        self._given, self._messages = given, self._messages[:same]
        self._digests, self._numbered = self._digests[: same + 1], self._numbered[: same + 1]
        while len(self._numbers) > self._numbered[-1]:
            self._numbers.popitem()
        for message in (context.get("messages") or ())[same:]:
            self._messages.append(canonical := self._structure(message))
            self._digests.append(sha256(self._digests[-1] + comparable(canonical)).digest())
            self._numbered.append(len(self._numbers))
        rest = {name: value for name, value in context.items() if name != "messages"}
        rest = self.data({name: value for name, value in (rest | {"settings": _settings(rest)}).items() if value})
        key = sha256(self._digests[-1] + comparable(rest)).digest()
        return Canonical(rest | {"messages": list(self._messages)}, list(self._digests), key)

    def call(self, tool: str, arguments: Any) -> bytes:
        return comparable([tool, self.data(arguments)])

    def data(self, value: Any) -> Any:
        """What a user, a tool or a model's arguments say. An id in there is content like any other."""
        return map_json(value, self._text, unchanged=()) if self._ignore else value

    def _text(self, value: Any) -> Any:
        if isinstance(value, str):
            for pattern in self._ignore:
                value = pattern.sub("[ignored]", value)
        return value

    def _structure(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._structure(item) for item in value]
        if not isinstance(value, dict):
            return self._text(value)
        # Only the model's own content is made of blocks with ids.
        has_blocks = value.get("role") == "assistant"
        kept = {}
        for name in sorted(value.keys() - _NOT_SAID):
            if (item := value[name]) is None:
                continue
            if name in _IDS and isinstance(item, str) and value.get("type") != "item_reference":
                kept[name] = self._numbers.setdefault(item, len(self._numbers))
            elif name in ARGUMENT_KEYS:
                kept[name] = self.data(parse_arguments(item))
            elif name in ("output", "result") or (name == "content" and not has_blocks):
                kept[name] = self.data(item)
            else:
                kept[name] = self._structure(item)
        return kept


def _settings(context: Mapping[str, Any]) -> Any:
    def without_transport(settings: Any) -> Any:
        if not isinstance(settings, dict):
            return settings
        kept = {name: value for name, value in settings.items() if name not in _TRANSPORT}
        kept |= {name: without_transport(kept[name]) or None for name in _PASSED_ON_SETTINGS if name in kept}
        return present(kept)

    return without_transport(context.get("settings"))


def comparable(value: Any) -> bytes:
    # Bytes are compared and not values, since to Python 1, 1.0 and True are equal.
    return json_data.dumps(value, sort_keys=True)
