"""Finds the fingerprints of a text that `Settings.redact` kept out of the store."""

from typing import Any

from cleveragents.application.redaction import Redactor
from cleveragents.application.runs import arguments
from cleveragents.application.secrets import Secrets
from cleveragents.domain.json_walk import map_json
from cleveragents.domain.settings import LARGEST_VALUE


class HiddenText:
    """It tests a guess as a reader of the database could: it puts the text where its mask is, and hashes that."""

    def __init__(self, text: str, redactor: Redactor) -> None:
        self._text, self._redactor = text, redactor
        self.mask = redactor.text(text)

    @property
    def is_masked(self) -> bool:
        return self.mask not in ("", self._text)

    def explains(self, plan_id: str, stored: Any, fingerprint: int) -> bool:
        """Whether it is what was masked in a step's key or arguments."""
        real = self._unmasked(stored)
        return real != stored and fingerprint_of(plan_id, real) == fingerprint

    def is_among(self, plan_id: str, stored: Any, secrets: list[Any] | None) -> bool:
        """Whether it is what was masked in a turn's choice, arguments or request."""
        if not secrets or (real := self._unmasked(stored)) == stored:
            return False
        return any(each in secrets for each in Secrets(plan_id, self._redactor).of(real))

    def _unmasked(self, stored: Any) -> Any:
        def unmask(item: Any) -> Any:
            return item.replace(self.mask, self._text) if isinstance(item, str) else item

        return map_json(stored, unmask, unchanged=(), convert_key=unmask) if self.is_masked else stored


def fingerprint_of(plan_id: str, value: Any) -> int:
    return arguments.fingerprint(plan_id, value, "value", LARGEST_VALUE)
