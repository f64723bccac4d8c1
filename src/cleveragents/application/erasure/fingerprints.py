"""Takes out of a plan the fingerprints against which a guess at the erased text could be tested."""

import secrets
from collections.abc import Callable, Container
from typing import Any, NamedTuple

from cleveragents.application.erasure.fields import Opened
from cleveragents.application.erasure.hidden import HiddenText, fingerprint_of
from cleveragents.application.fingerprints import WIPED
from cleveragents.domain.journal import ERASED, OUTCOME
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.models.core.turn import TurnMetadata

_KEYS = (
    "fingerprint",
    "secrets",
    "request_secrets",
    "request_fingerprint",
    "import_fingerprint",
    "import_key",
    "text_fingerprints",
)


class _Step(NamedTuple):
    key: int
    unexplained: list[int]  # Its fingerprints that may be of more than is stored.


class Fingerprints:
    """A fingerprint may come before the entry that shows it to be of the text, so all are read before any changes."""

    def __init__(self, plan_id: str, hidden: HiddenText) -> None:
        self._plan_id, self._hidden = plan_id, hidden
        self.masked_in: set[str] = set()  # The decisions that hold the text's mask and a fingerprint of the text.
        self._steps: dict[str, _Step] = {}  # By decision.
        self._of_the_text: set[int] = set()
        self._perhaps_of_the_text: dict[int, set[int]] = {}  # By the key of a step that held it.
        self._new_keys: dict[int, tuple[int, list[str]]] = {}  # By a key's fingerprint, a random one and its parts.
        self._guarded_keys: set[int] = set()
        self.import_fingerprint: int | None = None

    @property
    def has_unknown_key(self) -> bool:
        """Whether a deleted irreversible step has left the fingerprint of a key that is no longer there to see."""
        return not self._guarded_keys <= self._new_keys.keys()

    def note(self, old: Opened, new: Opened, context: Callable[[], Any]) -> bool:
        """`new` is the entry with the text replaced, and `context` gives the old one's. Returns whether it has any."""
        if old.entry.kind == ERASED and old.body and not old.body.get("erased_key"):
            self._guarded_keys.add(old.body["key"])
            return True
        if old.entry.kind == OUTCOME:
            return bool(old.body.get("text_fingerprints"))
        if not (old.entry.is_decision and any(f'"{key}":' in (old.data or "") for key in _KEYS)):
            return False
        turn, hidden, plan_id = TurnMetadata.from_metadata(old.metadata), self._hidden, self._plan_id
        self.import_fingerprint = self.import_fingerprint or turn.import_fingerprint
        said = old.body["chosen_option"] if turn.tool is None else turn.arguments
        if hidden.is_among(plan_id, said, turn.secrets) or (
            hidden.is_masked and turn.request_secrets and hidden.is_among(plan_id, context(), turn.request_secrets)
        ):
            self.masked_in.add(old.entry.decision_id)
        self._note_step(old, new, context)
        return True

    def _note_step(self, old: Opened, new: Opened, context: Callable[[], Any]) -> None:
        step, hidden, plan_id = StepMetadata.from_metadata(old.metadata), self._hidden, self._plan_id
        if step.fingerprint is None:
            return
        key, given = step.fingerprint
        parts = StepMetadata.from_metadata(new.metadata).erased_key
        if step.step and hidden.explains(plan_id, step.step, key):
            parts = step.step.split(hidden.mask)
            self.masked_in.add(old.entry.decision_id)
        if parts and not step.erased_key:
            self._new_keys.setdefault(key, (secrets.randbits(63), parts))
        unexplained: list[int] = []
        self._steps[old.entry.decision_id] = _Step(key, unexplained)
        if new.entry.context_hash != old.entry.context_hash:
            self._of_the_text.add(given)
        elif fingerprint_of(plan_id, stored := context()) != given:
            unexplained.append(given)
            if hidden.explains(plan_id, stored, given):
                self._of_the_text.add(given)
                self.masked_in.add(old.entry.decision_id)
        # What is bound to a function is in its fingerprint, and is stored nowhere.
        work = step.function_fingerprint and step.function_fingerprint.work
        if work and work != fingerprint_of(plan_id, ["act", new.body["chosen_option"]]):
            unexplained.append(work)

    def settle(self, changed: Container[str]) -> None:
        """Once every entry is noted, with the decisions that held the text."""
        for decision_id, step in self._steps.items():
            if decision_id in changed:
                self._perhaps_of_the_text.setdefault(step.key, set()).update(step.unexplained)

    def wiped(self, opened: Opened) -> Opened:
        """For an entry of a plan that held the text."""
        if opened.entry.kind == ERASED:
            key, parts = self._new_keys.get(opened.body["key"], (None, None))
            return opened._replace(body=opened.body | {"key": key, "erased_key": parts}) if parts else opened
        if opened.entry.kind == OUTCOME:
            return opened._replace(body=opened.body | {"text_fingerprints": None})
        stored = opened.metadata
        metadata = stored | self._of_step(StepMetadata.from_metadata(stored)) | _of_turn(stored)
        return opened if metadata == stored else opened.with_metadata(metadata)

    def _of_step(self, step: StepMetadata) -> dict[str, Any]:
        if step.fingerprint is None:
            return {}
        key, given = step.fingerprint
        doubtful = self._perhaps_of_the_text.get(key, ())
        if given in self._of_the_text or given in doubtful:
            given = WIPED
        key, parts = self._new_keys.get(key, (key, None))
        new: dict[str, Any] = {"fingerprint": [key, given]}
        if parts:
            new["erased_key"] = parts
        if step.function_fingerprint and step.function_fingerprint.work in doubtful:
            new["function_fingerprint"] = [WIPED, step.function_fingerprint.module]
        if step.option_fingerprints and "function_fingerprint" in new:
            new["option_fingerprints"] = [WIPED] * len(step.option_fingerprints)
        return new


def _of_turn(metadata: dict[str, Any]) -> dict[str, Any]:
    """These are of a whole run, or of text that redaction kept out, so any of them may be of this text."""
    turn = TurnMetadata.from_metadata(metadata)

    def wiped(prints: list[Any] | None) -> list[int] | None:
        return [WIPED] if prints and all(type(each) is int for each in prints) else None

    return TurnMetadata(
        secrets=wiped(turn.secrets),
        text_fingerprints=wiped(turn.text_fingerprints),
        request_secrets=wiped(turn.request_secrets),
        request_fingerprint=turn.request_fingerprint and WIPED,
        import_fingerprint=turn.import_fingerprint and WIPED,
        import_key=turn.import_key and WIPED,
        import_occasion=turn.import_occasion and WIPED,
    ).to_metadata()
