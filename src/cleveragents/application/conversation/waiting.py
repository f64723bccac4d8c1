"""Tells a call that waits for a person from one that may have run. Neither has an outcome."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cleveragents.application.conversation.mapping import is_event
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import TurnMetadata

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


def pause_holding(svc: DecisionService, call: Decision, *, before: int | None = None) -> Decision | None:
    """The unanswered pause at which a call waits for a person. Without one, a call with no outcome may have run.

    A pause holds the calls that it names, and those whose sub-agent it is in. A review of a call that it names answers
    it, and so does a resumption. With `before`, the plan is read as it was before that sequence number.
    """
    later = svc.list_decisions(call.plan_id, after=call.sequence_number)
    inside = {call.decision_id}
    holding: dict[int, Decision] = {}
    for decision in later:
        if before is not None and decision.sequence_number >= before:
            break
        if decision.parent_decision_id in inside:
            inside.add(decision.decision_id)
        if not is_event(decision):
            continue
        about = TurnMetadata.from_metadata(decision.metadata)
        if about.event == "paused" and (decision.decision_id in inside or names(decision, call)):
            # A run that pauses again has left its earlier pause.
            holding = {number: pause for number, pause in holding.items() if not names(pause, call)}
            holding[decision.sequence_number] = decision
        elif about.event == "resumed" and about.answers_pause is not None:
            holding.pop(about.answers_pause, None)
        elif about.event == "review" and decision.parent_decision_id and holding:
            reviewed = svc.get_decision(decision.parent_decision_id)
            holding = {number: pause for number, pause in holding.items() if not names(pause, reviewed)}
    return next(reversed(holding.values()), None)


def names(pause: Decision, call: Decision) -> bool:
    """Whether the pause lists the call among those that wait."""
    return call.sequence_number in (TurnMetadata.from_metadata(pause.metadata).waiting_calls or ())


def reviews_of(svc: DecisionService, call: Decision) -> list[Decision]:
    """What people have said to a call, oldest first."""
    later = svc.list_decisions(call.plan_id, after=call.sequence_number)
    children = (each for each in later if each.parent_decision_id == call.decision_id)
    return [each for each in children if TurnMetadata.from_metadata(each.metadata).event == "review"]


def editor_of(svc: DecisionService, call: Decision) -> str | None:
    """Who last changed a call in a review, if anybody did."""
    edits = [review for review in reviews_of(svc, call) if review.chosen_option == "edited"]
    return edits[-1].actor if edits else None
