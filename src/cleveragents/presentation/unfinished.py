"""Calls whose own record does not tell whether their tool ran, completed from the rest of their plan."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from typing import TYPE_CHECKING

from pydantic import Field

from cleveragents.application.conversation.events import WAITS_FOR_PERSON
from cleveragents.application.conversation.standing import is_frameworks_task
from cleveragents.application.conversation.waiting import pause_holding
from cleveragents.domain.errors import CorruptRecordError, DecisionNotFoundError
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import STOPPED, TurnMetadata, was_not_run

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

_PAGE = 200


class ShownDecision(Decision):
    """A decision with what other decisions tell of it."""

    speaker: str | None = Field(default=None, description="For a correction, the agent whose turn it replaces.")


class HeldCall(ShownDecision):
    """A call that has no outcome because the run paused for a person before it ended."""

    @property
    def is_effect(self) -> bool:
        return False


def completed(svc: DecisionService, decisions: Iterable[Decision]) -> Iterator[Decision]:
    """The decisions of one plan as views show them. They may have been read without their results."""
    completer: Completer | None = None
    for decision in decisions:
        completer = completer or Completer(svc, decision.plan_id)
        yield completer.shown(decision)


def calls_awaiting_a_person(svc: DecisionService, plan_id: str) -> list[Decision]:
    """The standing calls at which the plan's run is paused for a person, oldest first."""
    standing = (each for each in svc.iter_decisions(plan_id, results=False) if not each.is_superseded)
    held = [each for each in completed(svc, standing) if isinstance(each, HeldCall)]
    return [call for call in held if (pause := pause_holding(svc, call)) and pause.chosen_option == WAITS_FOR_PERSON]


class Completer:
    """Reads the rest of a plan only for the few calls that need it, and no part of it twice.

    Give it decisions in sequence order, unless it is told the ids of all the calls that are `held`.
    """

    def __init__(self, svc: DecisionService, plan_id: str, held: Container[str] | None = None) -> None:
        self._svc, self._plan_id, self._held = svc, plan_id, held
        self._searched_until = self._last_pause = -1
        self._is_frameworks: bool | None = None

    def shown(self, decision: Decision) -> Decision:
        is_call = decision.decision_type == DecisionType.TOOL_INVOCATION and "tool" in decision.metadata
        if not (is_call or decision.is_correction):
            return decision
        try:
            return self.with_speaker(self.complete(decision) if is_call else decision)
        except (CorruptRecordError, DecisionNotFoundError):
            return decision  # Its own record is still true, and says that the effect is unknown.

    def complete(self, call: Decision) -> Decision:
        outcome = call.outcome
        if outcome is None:
            return HeldCall.model_construct(**vars(call)) if self._is_held(call) else call
        # Only its result says that a call never ran or was stopped. Imported calls look alike, and are many.
        is_silent = outcome.success is None and outcome.result is None and outcome.started_at is None
        if is_silent and (call.is_superseded or self._has_framework()):
            whole = self._svc.get_decision(call.decision_id)
            result = whole.outcome.result if whole.outcome else None
            return whole if result == STOPPED or was_not_run(result, None, has_started=False) else call
        return call

    def with_speaker(self, decision: Decision) -> Decision:
        """A correction's own actor is whoever corrected it."""
        original = decision
        while original.corrects_decision_id or original.metadata.get("in_place_of"):
            earlier = self._replaced_by(original) if decision.is_correction else None
            if earlier is None or earlier.sequence_number >= original.sequence_number:
                return decision
            original = earlier
        if original is decision:
            return decision
        kind = HeldCall if isinstance(decision, HeldCall) else ShownDecision
        return kind.model_construct(**vars(decision)).model_copy(update={"speaker": original.actor})

    def _replaced_by(self, decision: Decision) -> Decision | None:
        if decision.corrects_decision_id:
            try:
                return self._svc.get_decision(decision.corrects_decision_id)
            except DecisionNotFoundError:
                return None
        number = TurnMetadata.from_metadata(decision.metadata).in_place_of
        return None if number is None else next(iter(self._page(number - 1, 1)), None)

    def _has_framework(self) -> bool:
        if self._is_frameworks is None:
            self._is_frameworks = any(map(is_frameworks_task, self._page(-1, 1)))
        return self._is_frameworks

    def _is_held(self, call: Decision) -> bool:
        if self._held is not None:
            return call.decision_id in self._held
        return not call.is_started and self._may_wait(call) and pause_holding(self._svc, call) is not None

    def _may_wait(self, call: Decision) -> bool:
        """A framework's plan has few calls without an outcome. In any other, a pause must follow soon."""
        if self._has_framework():
            return True
        if self._searched_until < call.sequence_number + _PAGE:
            after = max(self._searched_until, call.sequence_number)
            pauses = (each for each in self._page(after, _PAGE) if each.metadata.get("event") == "paused")
            self._last_pause = max((each.sequence_number for each in pauses), default=self._last_pause)
            self._searched_until = after + _PAGE
        return self._last_pause > call.sequence_number

    def _page(self, after: int, limit: int) -> list[Decision]:
        return self._svc.list_decisions(self._plan_id, after=None if after < 0 else after, limit=limit)
