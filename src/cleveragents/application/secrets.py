"""Fingerprints of the texts that redaction changes. Replay tells by them what looks alike once it is redacted."""

from typing import Any

from cleveragents.application.fingerprints import salted
from cleveragents.application.redaction import Redactor
from cleveragents.codec.storable import storable
from cleveragents.domain.json_walk import map_json


class Secrets:
    """Of one conversation. A request repeats the one before it, so only its new texts are looked at."""

    def __init__(self, plan_id: str, redactor: Redactor) -> None:
        self._plan_id, self._redactor = plan_id, redactor
        self._sent: set[str] = set()

    def of(self, value: Any) -> list[int]:
        return self._fingerprints(self._texts(value))

    def peek(self, request: Any) -> list[int]:
        return self._fingerprints(self._texts(request) - self._sent)

    def note_sent(self, request: Any) -> None:
        self._sent = self._texts(request)

    def _texts(self, value: Any) -> set[str]:
        texts: set[str] = set()

        def note(item: Any) -> Any:
            if isinstance(item, str):
                texts.add(item)
            return item

        if self._redactor.is_set:
            map_json(storable(value), note, unchanged=(), convert_key=note)
        return texts

    def _fingerprints(self, texts: set[str]) -> list[int]:
        changed = (text for text in texts if self._redactor.text(text) != text)
        return sorted(salted(self._plan_id, text.encode(errors="surrogatepass")) for text in changed)
