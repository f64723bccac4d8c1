"""Fingerprints of the texts that redaction changes. Replay tells by them what looks alike once it is redacted."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from cleveragents.application.fingerprints import salted
from cleveragents.application.redaction import Redactor
from cleveragents.codec.storable import storable
from cleveragents.domain.json_walk import map_json
from cleveragents.domain.sequences import shared_length


class RequestSecrets(NamedTuple):
    """What redaction hides of one request.

    Attributes:
        new: The fingerprints that the request before it did not have.
        whole: One fingerprint for all of them, or None if nothing is hidden.
    """

    new: list[int]
    whole: int | None


class _Text(NamedTuple):
    place: str  # Two secrets that change places must not look like the same two.
    text: str


class Secrets:
    """Of one conversation. A request repeats the one before it, so only its new texts are redacted."""

    def __init__(self, plan_id: str, redactor: Redactor, learn: Callable[[str, str], None] | None = None) -> None:
        """`learn` is told each text that redaction changes, and what it becomes."""
        self._plan_id, self._redactor, self._learn = plan_id, redactor, learn
        self._sent: dict[_Text, int | None] = {}

    def of(self, value: Any) -> list[int]:
        return _sorted(self._fingerprints(value))

    def peek(self, request: Any) -> RequestSecrets:
        every, sent = _sorted(self._fingerprints(request)), set(self._sent.values())
        whole = salted(self._plan_id, repr(every).encode()) if every else None
        return RequestSecrets([each for each in every if each not in sent], whole)

    def note_sent(self, request: Any) -> None:
        self._sent = self._fingerprints(request)

    def _fingerprints(self, value: Any) -> dict[_Text, int | None]:
        texts = _texts(storable(value)) if self._redactor.is_set else ()
        return {each: self._sent[each] if each in self._sent else self._fingerprint(each) for each in texts}

    def _fingerprint(self, found: _Text) -> int | None:
        text, shown = found.text, self._redactor.text(found.text)
        if shown == text:
            return None
        if self._learn:
            self._learn(text, shown)
        # The text around a secret is compared as it is stored, where `ignore` applies to it.
        start = shared_length(text, shown)
        end = len(text) - shared_length(text[start:][::-1], shown[start:][::-1])
        return salted(self._plan_id, f"{found.place}\0{text[start:end]}".encode(errors="surrogatepass"))


def _sorted(fingerprints: Mapping[_Text, int | None]) -> list[int]:
    return sorted({each for each in fingerprints.values() if each is not None})


def _texts(value: Any) -> Iterator[_Text]:
    """A text's place is the argument or the message that it is in."""
    parts = {str(name): [name, part] for name, part in value.items()} if isinstance(value, dict) else {"": [value]}
    if isinstance(value, dict) and isinstance(value.get("messages"), list):
        del parts["messages"]
        parts |= {f"messages {at}": [message] for at, message in enumerate(value["messages"])}
    for place, part in parts.items():
        yield from (_Text(place, text) for text in _strings(part))


def _strings(value: Any) -> list[str]:
    strings = []

    def note(item: Any) -> Any:
        if isinstance(item, str):
            strings.append(item)
        return item

    map_json(value, note, unchanged=(), convert_key=note)
    return strings
