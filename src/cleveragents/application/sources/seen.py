"""What model calls were shown. One reading of a context serves every earlier call whose context it only adds to."""

import json
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, Literal, NamedTuple

from cleveragents.application import queries
from cleveragents.application.sources.tokens import keys_in
from cleveragents.codec.contexts.growth import added_items, list_end
from cleveragents.codec.dialects import Part, read_message, read_parts
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall

Speaker = Literal["prompt", "user", "tool", "model"]

_LISTS = ("messages", "input", "contents")
_KEPT_BY_PROVIDER = ("previous_response_id", "conversation", "conversation_id")
_SPEAKERS: dict[str, Speaker] = {"user": "user", "assistant": "model", "tool": "tool"}
_READINGS_KEPT = 8
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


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


class _Reading:
    """A context, which can grow into a later one that only adds messages to it.

    Attributes:
        first: By key, the first passage with it, and the number of messages up to and including that one.
        lengths: By the hash of each context that this one begins with, how many messages that has.
        is_partial: As `Seen.is_partial`.
        count: Of its messages.
    """

    def __init__(self, request: Iterable[Passage], *, is_partial: bool) -> None:
        self.first: dict[str, tuple[int, Passage]] = {}
        self.lengths: dict[str, int] = {}
        self.is_partial, self.count = is_partial, 0
        self._calls: dict[str | None, ToolCall] = {}
        # The JSON before the end of its last message, by its hash and size, and the JSON after that.
        self._start, self._size, self._ending = sha256(), 0, b""
        for passage in request:
            self._note(passage)

    def surround(self, start: bytes, ending: bytes) -> None:
        """Give the JSON around the messages, before the first is added."""
        self._start, self._size, self._ending = sha256(start), len(start), ending

    def add(self, text: bytes, calls: Sequence[ToolCall], passages: Sequence[Passage]) -> None:
        """Add a message, with its JSON."""
        self.count += 1
        self._calls |= {call.id: call for call in calls if call.id}
        for passage in passages:
            asked = passage.call and self._calls.get(passage.call.id)
            self._note(passage._replace(call=asked) if asked else passage)
        if self._ending:
            self._start.update(added := text if self.count == 1 else b"," + text)
            self._size += len(added)
            whole = self._start.copy()
            whole.update(self._ending)
            self.lengths[f"sha256:{whole.hexdigest()}"] = self.count

    def added_in(self, data: bytes) -> list[Any] | None:
        """The messages that a context has after these, or None if it differs in any other way."""
        size, ending = self._size, self._ending
        if not (ending and data.startswith(b",", size) and data.endswith(ending)):
            return None
        if sha256(memoryview(data)[:size]).digest() != self._start.digest():
            return None
        return added_items(data[size : -len(ending)], was_empty=False)

    def _note(self, passage: Passage) -> None:
        self.first.update(dict.fromkeys(passage.keys.difference(self.first), (self.count, passage)))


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
        self._fields: dict[bytes, Passage] = {}
        self._messages: dict[bytes, tuple[Sequence[ToolCall], list[Passage]]] = {}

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
        latest = next(reversed(self._readings), None)
        if latest and (messages := self._readings[latest].added_in(data)):
            reading, encoded = self._readings.pop(latest), list(map(_compact, messages))
        else:
            name, messages, request = _split(queries.parsed_context(data))
            reading = _Reading(self._of_request(request), is_partial=any(map(request.get, _KEPT_BY_PROVIDER)))
            encoded = list(map(_compact, messages))
            if messages and (end := list_end(data, name)) is not None:
                reading.surround(data[: end - sum(map(len, encoded)) - len(encoded) + 1], data[end:])
        for message, text in zip(messages, encoded, strict=True):
            key = sha256(text).digest()
            if key not in self._messages:
                self._messages[key] = _read_message(message)
            reading.add(text, *self._messages[key])
        reading.lengths[digest] = reading.count
        return reading

    def _of_request(self, request: Mapping[str, Any]) -> Iterator[Passage]:
        for field in request.items():
            key = sha256(_compact(field)).digest()
            if key not in self._fields:
                self._fields[key] = Passage("prompt", keys_in(field[1]))
            yield self._fields[key]


def _compact(data: Any) -> bytes:
    return _ENCODER.encode(data).encode()


def _split(context: Any) -> tuple[str, list[Any], Mapping[str, Any]]:
    """The name of the list of messages, that list, and the rest of the request."""
    if not isinstance(context, dict):
        return ("", context, {}) if isinstance(context, list) else ("", [], {"": context})
    name = next((name for name in _LISTS if isinstance(context.get(name), list)), "")
    return name, context.pop(name) if name else [], context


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
