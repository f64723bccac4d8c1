"""Takes out of a plan the fingerprints against which a guess at the erased text could be tested."""

import secrets
from collections.abc import Container
from typing import Any

from cleveragents.application.erasure.fields import Opened
from cleveragents.application.fingerprints import WIPED
from cleveragents.application.runs import arguments
from cleveragents.domain.journal import ERASED
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.domain.settings import LARGEST_VALUE

_KEYS = ("fingerprint", "secrets", "request_secrets", "request_fingerprint", "import_fingerprint")


class Fingerprints:
    """A fingerprint may come before the entry that shows it to be of the text, so all are read before any changes."""

    def __init__(self, plan_id: str) -> None:
        self._plan_id = plan_id
        self._steps: dict[str, list[int]] = {}  # By decision, those that may be of more than is stored.
        self._of_the_text: set[int] = set()
        self._new_keys: dict[int, tuple[int, list[str]]] = {}  # By a key's fingerprint, a random one and its parts.
        self._guarded_keys: set[int] = set()
        self.import_fingerprint: int | None = None

    @property
    def has_unknown_key(self) -> bool:
        """Whether a deleted irreversible step has left the fingerprint of a key that is no longer there to see."""
        return not self._guarded_keys <= self._new_keys.keys()

    def note(self, old: Opened, new: Opened) -> bool:
        """`new` is the entry with the text replaced. Returns whether it has any fingerprint."""
        if old.entry.kind == ERASED and old.body and not old.body.get("erased_key"):
            self._guarded_keys.add(old.body["key"])
            return True
        if not (old.entry.is_decision and any(f'"{key}":' in (old.data or "") for key in _KEYS)):
            return False
        stored = old.metadata
        self.import_fingerprint = self.import_fingerprint or TurnMetadata.from_metadata(stored).import_fingerprint
        step = StepMetadata.from_metadata(stored)
        if step.fingerprint is None:
            return True
        if (parts := StepMetadata.from_metadata(new.metadata).erased_key) and not step.erased_key:
            self._new_keys.setdefault(step.fingerprint.key, (secrets.randbits(63), parts))
        unexplained = self._steps[old.entry.decision_id] = []
        if new.entry.context_hash != old.entry.context_hash:
            self._of_the_text.add(step.fingerprint.arguments)
        elif old.entry.context_delta is None or step.reused_from:
            unexplained.append(step.fingerprint.arguments)
        # What is bound to a function is in its fingerprint, and is stored nowhere.
        name = new.body["chosen_option"]
        if step.function_fingerprint and step.function_fingerprint.work != self._of([name]):
            unexplained.append(step.function_fingerprint.work)
        return True

    def settle(self, changed: Container[str]) -> None:
        """Once every entry is noted, with the decisions that held the text."""
        for decision_id, unexplained in self._steps.items():
            if decision_id in changed:
                self._of_the_text.update(unexplained)

    def wiped(self, opened: Opened) -> Opened:
        """For an entry of a plan that held the text."""
        if opened.entry.kind == ERASED:
            key, parts = self._new_keys.get(opened.body["key"], (None, None))
            return opened._replace(body=opened.body | {"key": key, "erased_key": parts}) if parts else opened
        stored = opened.metadata
        metadata = stored | self._of_step(StepMetadata.from_metadata(stored)) | _of_turn(stored)
        return opened if metadata == stored else opened.with_metadata(metadata)

    def _of_step(self, step: StepMetadata) -> dict[str, Any]:
        if step.fingerprint is None:
            return {}
        key, given = step.fingerprint
        key, _ = self._new_keys.get(key, (key, None))
        new: dict[str, Any] = {"fingerprint": [key, WIPED if given in self._of_the_text else given]}
        if step.function_fingerprint and step.function_fingerprint.work in self._of_the_text:
            new["function_fingerprint"] = [WIPED, step.function_fingerprint.module]
        if step.option_fingerprints and "function_fingerprint" in new:
            new["option_fingerprints"] = [WIPED] * len(step.option_fingerprints)
        return new

    def _of(self, value: Any) -> int:
        return arguments.fingerprint(self._plan_id, value, "function", LARGEST_VALUE)


def _of_turn(metadata: dict[str, Any]) -> dict[str, Any]:
    """These are of a whole run, or of text that redaction kept out, so any of them may be of this text."""
    turn = TurnMetadata.from_metadata(metadata)

    def wiped(prints: list[Any] | None) -> list[int] | None:
        return [WIPED] if prints and all(type(each) is int for each in prints) else None

    return TurnMetadata(
        secrets=wiped(turn.secrets),
        request_secrets=wiped(turn.request_secrets),
        request_fingerprint=turn.request_fingerprint and WIPED,
        import_fingerprint=turn.import_fingerprint and WIPED,
    ).to_metadata()
