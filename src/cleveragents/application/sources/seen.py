"""What model calls were shown. One reading of a context serves every earlier call whose context it only adds to."""

import json
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from cleveragents.application import queries
from cleveragents.application.sources.tokens import keys_in
from cleveragents.codec.contexts.growth import list_end
from cleveragents.codec.dialects import Part, read_message, read_parts
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall

Speaker = Literal["prompt", "user", "tool", "model"]

_LISTS = ("messages", "input", "contents")
_KEPT_BY_PROVIDER = ("previous_response_id", "conversation", "conversation_id")
_SPEAKERS: dict[str, Speaker] = {"user": "user", "assistant": "model", "tool": "tool"}
_READINGS_KEPT = 8


class Passage(NamedTuple):
    """What one speaker says in one message.

    Attributes:
        speaker: Who says it.
        keys: The keys of its tokens.
        text: A user's words.
        call: For a result, its call as far as the context shows it.
    """

    speaker: Speaker
    keys: frozenset[str]
    text: str = ""
    call: ToolCall | None = None


class _Reading(NamedTuple):
    first: dict[str, tuple[int, Passage]]  # By key, with the number of messages up to and including that one.
    lengths: dict[str, int]  # By the hash of each context that this one begins with, how many messages it has.
    is_partial: bool


class Seen(NamedTuple):
    """What one model call was shown: the first `length` messages of a reading."""

    reading: _Reading
    length: int

    def first_with(self, key: str) -> Passage | None:
        length, passage = self.reading.first.get(key, (0, None))
        return passage if length <= self.length else None

    @property
    def is_partial(self) -> bool:
        """Whether the provider kept the earlier messages, so that the model saw more than the request holds."""
        return self.reading.is_partial


class Contexts:
    """Reads contexts on demand. Asked from a conversation's last turn to its first, it reads one."""

    def __init__(self, read: Callable[[Decision], bytes | None]) -> None:
        self.count = 0  # Of the contexts read so far.
        self._read = read
        self._readings: OrderedDict[str, _Reading] = OrderedDict()
        self._passages: dict[bytes, list[Passage]] = {}
        self._calls: dict[bytes, Sequence[ToolCall]] = {}

    def seen_by(self, decision: Decision) -> Seen | None:
        """None if no context was kept."""
        if decision.context_snapshot is None:
            return None
        digest = decision.context_snapshot.hot_context_hash
        for name, reading in reversed(self._readings.items()):
            if digest in reading.lengths:
                self._readings.move_to_end(name)
                return Seen(reading, reading.lengths[digest])
        if (data := self._read(decision)) is None:
            return None
        self.count += 1
        reading = self._readings[digest] = self._reading(data, digest)
        if len(self._readings) > _READINGS_KEPT:
            self._readings.popitem(last=False)
        return Seen(reading, reading.lengths[digest])

    def keep_latest_only(self) -> None:
        """Free the readings that a longer conversation is about to make useless."""
        while len(self._readings) > 1:
            self._readings.popitem(last=False)

    def _reading(self, data: bytes, digest: str) -> _Reading:
        name, messages, request = _split(queries.parsed_context(data))
        encoded = [_compact(message) for message in messages]
        found = [(0, passage) for passage in self._of_request(request)]
        calls: dict[str | None, ToolCall] = {}
        for length, (message, text) in enumerate(zip(messages, encoded, strict=True), 1):
            key = sha256(text).digest()
            if key not in self._passages:
                self._calls[key], self._passages[key] = _read_message(message)
            calls |= {call.id: call for call in self._calls[key] if call.id}
            for passage in self._passages[key]:
                asked = passage.call and calls.get(passage.call.id)
                found.append((length, passage._replace(call=asked) if asked else passage))
        first: dict[str, tuple[int, Passage]] = {}
        for entry in reversed(found):
            first.update(dict.fromkeys(entry[1].keys, entry))
        lengths = dict(_beginnings(data, name, encoded)) | {digest: len(messages)}
        return _Reading(first, lengths, any(request.get(field) for field in _KEPT_BY_PROVIDER))

    def _of_request(self, request: Mapping[str, Any]) -> Iterator[Passage]:
        for field in request.items():
            key = sha256(_compact(field)).digest()
            if key not in self._passages:
                self._passages[key] = [Passage("prompt", keys_in(field[1]))]
            yield from self._passages[key]


def _compact(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode()


def _split(context: Any) -> tuple[str, list[Any], Mapping[str, Any]]:
    """The name of the list of messages, that list, and the rest of the request."""
    if not isinstance(context, dict):
        return ("", context, {}) if isinstance(context, list) else ("", [], {"": context})
    name = next((name for name in _LISTS if isinstance(context.get(name), list)), "")
    return name, context.pop(name) if name else [], context


def _beginnings(data: bytes, name: str, messages: Sequence[bytes]) -> Iterator[tuple[str, int]]:
    """The hash that the context would have if it ended after each message, and the number of messages until then."""
    end = list_end(data, name) if messages else None
    if end is None:
        return
    hasher, ending = sha256(data[: end - sum(map(len, messages)) - len(messages) + 1]), data[end:]
    for length, message in enumerate(messages, 1):
        hasher.update(message if length == 1 else b"," + message)
        whole = hasher.copy()
        whole.update(ending)
        yield f"sha256:{whole.hexdigest()}", length


def _read_message(item: Any) -> tuple[Sequence[ToolCall], list[Passage]]:
    """The calls that a message makes, and its passages."""
    message, drawn = read_message(item), read_parts(item)
    if drawn is None:
        return (), [Passage("prompt", keys_in(item))]
    results = message.results if message else ()
    system = [part for part in drawn.parts if part.kind in ("system", "instructions")]
    told = [part for part in drawn.parts if part.kind in ("result", "error")]
    own = [part for part in drawn.parts if part.kind not in ("system", "instructions", "result", "error")]
    passages = [Passage("prompt", keys_in(_contents(system)))] if system else []
    passages += [
        Passage("tool", keys_in([result.value, result.error]), call=ToolCall(result.name or "", id=result.call_id))
        for result in results
    ]
    if not results:
        passages += [Passage("tool", keys_in(_contents([part])), call=ToolCall(part.name or "")) for part in told]
    if own and not (results and drawn.role == "tool"):
        speaker = _SPEAKERS.get(drawn.role, "prompt")
        said = Passage(speaker, keys_in(_contents(own)), message.text if message and speaker == "user" else "")
        # A tool that the provider ran may repeat what the model's own call, in the same message, gave it.
        if speaker == "model" and results and message:
            passages.insert(0, Passage("model", keys_in([call.arguments for call in message.calls])))
        passages.append(said)
    return message.calls if message else (), passages


def _contents(parts: Sequence[Part]) -> list[Any]:
    return [[part.value, _contents(part.inner)] for part in parts if part.kind != "image"]
