"""What can be known of a re-run without starting one."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cleveragents.application.conversation.mapping import is_event, with_arguments
from cleveragents.application.replay.tape import Tape
from cleveragents.application.replay.tickets import ticket_for
from cleveragents.domain.errors import BusinessRuleViolation
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import NOT_STARTED, STOPPED

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


def read_tape(svc: DecisionService, plan_id: str) -> Tape:
    """Raises `BusinessRuleViolation` if the plan lacks what replay needs."""
    return svc._backend.read.plan(plan_id, Tape)


def obstacle_to_arguments(tape: Tape, call: Decision, arguments: Any) -> str | None:
    """Why a re-run could not give a call these arguments, if it could not."""
    turn = tape.turn_of(call)
    if turn is None or call not in turn.parts:
        return "the program made this call, and not the model; correct its result, or the model's call before it"
    corrected = with_arguments(call, arguments)
    # Only this call is tried, since another of the turn may still wait for a better correction.
    parts = [corrected if now == call else given for given, now in zip(turn.given, turn.parts, strict=True)]
    try:
        ticket_for(tape, replace(turn, parts=parts), 0)
    except BusinessRuleViolation:
        return "the model's stored reply does not hold these arguments as data; correct the result instead"
    return None


def doubt_about(original: Decision) -> str | None:
    """Why a re-run may not carry out a correction of this decision. That depends on the program."""
    outcome = original.outcome
    if original.call:
        if outcome is None or outcome.started_at or outcome.reused_from or original.is_correction:
            return None
        if outcome.result in (NOT_STARTED, STOPPED):
            return None
        return (
            "your program started no tool for this call, as when the provider runs it or it is rejected. "
            "If that happens again, correct the reply that follows instead"
        )
    if is_event(original) or original.decision_type in (DecisionType.SUBPLAN_SPAWN, DecisionType.ERROR_RECOVERY):
        return "this step is no call, reply or user's turn, so your program must itself do it differently"
    return None
