"""What a run knows of its plan: the attempts at each step, and which of its own steps have been corrected."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, NamedTuple

from cleveragents.domain.errors import DecisionNotFoundError, ValidationError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.step_metadata import Fingerprints, StepMetadata

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


class StoredAttempt(NamedTuple):
    """An earlier attempt at a step, or a correction of one, with what it is recognised by."""

    decision: Decision
    prints: Fingerprints


class _GivenStep(NamedTuple):
    """A step that this run has handed to its caller, with the ids of the steps that it was passed."""

    decision: Decision
    sources: list[str]


class StepHistory:
    """The steps of one plan, as one run sees them. It reads only what was recorded since it last looked."""

    def __init__(self, service: DecisionService, plan_id: str, repeat: Collection[str]) -> None:
        if isinstance(repeat, str) or not isinstance(repeat, Collection) or not all(isinstance(k, str) for k in repeat):
            raise ValidationError('repeat must be a set of step keys, such as {"welcome"}')
        self.service = service
        self.plan_id = plan_id
        self.repeat = frozenset(repeat)
        self.used_keys: dict[str, object] = {}
        self.in_transaction: Callable[[], bool] = lambda: service.in_transaction
        self._mutex = threading.Lock()
        self._read_to: int | None = None
        self._prints: dict[str, Fingerprints] = {}  # By decision id.
        self._attempts: dict[int, list[str]] = {}
        self._corrections: dict[int, Decision] = {}  # The latest of each step.
        self._given: dict[int, _GivenStep] = {}  # By the fingerprint of the key.

    def attempts(self, key_print: int) -> list[StoredAttempt]:
        """Each stored attempt at a step, newest first."""
        news = self.service.list_decisions(self.plan_id, after=self._read_to)
        with self._mutex:
            for decision in news:
                self._read_to = max(decision.sequence_number, self._read_to or 0)
                prints = self._prints.get(decision.corrects_decision_id or "") or _prints_of(decision)
                if prints and decision.decision_id not in self._prints:
                    self._prints[decision.decision_id] = prints
                    self._attempts.setdefault(prints.key, []).append(decision.decision_id)
                    if decision.is_correction:
                        self._corrections[prints.key] = decision
            ids = self._attempts.get(key_print, [])[::-1]
        return [StoredAttempt(found, self._prints[wanted]) for wanted in ids if (found := self.current(wanted))]

    def note_given(self, key_print: int, decision: Decision, sources: list[str]) -> None:
        """Remember a step that the run has handed to its caller."""
        self._given[key_print] = _GivenStep(decision, sources)

    def overtaken(self) -> set[str]:
        """This run's steps that have been corrected since, and those that it has built on them.

        Stored links would not do: an appended correction supersedes nothing, and a reused step names the
        attempts that it was first passed.
        """
        found = {
            self._given[key].decision.decision_id
            for key, correction in self._corrections.copy().items()
            if key in self._given and self._is_news(correction, self._given[key].decision)
        }
        for decision, sources in self._given.copy().values() if found else ():
            if not found.isdisjoint(sources):
                found.add(decision.decision_id)
        return found

    def _is_news(self, correction: Decision, used: Decision) -> bool:
        stored = correction.sequence_number > used.sequence_number and self.current(correction.decision_id)
        return bool(stored and not stored.is_superseded)

    def current(self, decision_id: str) -> Decision | None:
        """The decision as it now stands, or None if it has been deleted."""
        try:
            return self.service.get_decision(decision_id)
        except DecisionNotFoundError:
            return None


def _prints_of(decision: Decision) -> Fingerprints | None:
    return StepMetadata.from_metadata(decision.metadata).fingerprint
