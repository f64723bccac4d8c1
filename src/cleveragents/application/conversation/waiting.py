"""Tells a call that waits for a person from one that may have run. Neither has an outcome."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from cleveragents.application.conversation.events import WAITS_FOR_PERSON, Verdict
from cleveragents.application.conversation.mapping import earlier_call, is_event
from cleveragents.application.redaction import Redactor
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall, TurnMetadata

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

_PAGE = 1000


def pause_holding(svc: DecisionService, call: Decision, *, before: int | None = None) -> Decision | None:
    """The unanswered pause at which a call waits for a person. Without one, a call with no outcome may have run.

    A pause holds the calls that it names, and those whose sub-agent it is in. A review of a call that it names answers
    it, and so does a resumption. With `before`, the plan is read as it was before that sequence number.
    """
    inside = {call.decision_id}
    holding: dict[int, Decision] = {}
    for decision in _after(svc, call):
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


def _after(svc: DecisionService, call: Decision) -> Iterator[Decision]:
    after = call.sequence_number
    while True:
        page = svc.list_decisions(call.plan_id, after=after, limit=_PAGE)
        yield from page
        # Only a damaged number can fail to rise, and it must not make the loop endless.
        if len(page) < _PAGE or page[-1].sequence_number <= after:
            return
        after = page[-1].sequence_number


def pause_before(svc: DecisionService, call: Decision) -> Decision | None:
    """The unanswered pause that names the call itself, so that it has not begun. One whose sub-agent waits has."""
    pause = pause_holding(svc, call)
    return pause if pause and names(pause, call) else None


def ever_held(decisions: Iterable[Decision]) -> set[int]:
    """The numbers of the calls that some pause names. Only these can be waiting to run."""
    events = (TurnMetadata.from_metadata(each.metadata) for each in decisions if is_event(each))
    return {number for event in events for number in event.waiting_calls or ()}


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


def may_have_run(svc: DecisionService, call: Decision, *, first_answer: int | None) -> bool:
    """Whether an earlier run may have begun a call that it gave no outcome.

    `first_answer` is the sequence number of the present run's first review or resumption.
    """
    if pause_holding(svc, call, before=first_answer):
        return False
    # A call that gets its first review now was waiting for it, even if no pause could be recorded.
    first = next(iter(reviews_behind(svc, call)), None)
    return first is None or first_answer is None or first.sequence_number < first_answer


def reviews_behind(svc: DecisionService, call: Decision) -> list[Decision]:
    """The reviews of a call and of those that it repeats or replaces, oldest first."""
    reviews = reviews_of(svc, call)
    while number := earlier_call(call):
        found = svc.list_decisions(call.plan_id, after=number - 1, limit=1)
        if not found or not found[0].sequence_number == number < call.sequence_number:
            break
        call = found[0]
        reviews = reviews_of(svc, call) + reviews
    return reviews


def same_verdicts(svc: DecisionService, call: Decision, verdict: Verdict, arguments: Any) -> list[Decision]:
    """The latest reviews that say this already, newest first. None do if a pause asks about the call anew."""
    redactor, same = Redactor(svc.settings), []
    for review in reversed(reviews_behind(svc, call)):
        if verdict == review.chosen_option == "edited":
            details = svc.get_context(review.decision_id)
            edit = details.get("arguments") if isinstance(details, dict) else None
            agrees = edit in (arguments, redactor.data(arguments, "arguments"))
        elif review.chosen_option == "edited":
            # The call that an edit made has the edited arguments, so the same edit now reads as an approval.
            agrees = verdict == "approved" and review.parent_decision_id != call.decision_id
        else:
            agrees = verdict == review.chosen_option
        if not agrees:
            break
        same.append(review)
    since = svc.list_decisions(call.plan_id, after=same[0].sequence_number) if same else []
    return [] if any(_asks_about(svc, each, call) for each in since) else same


def _asks_about(svc: DecisionService, decision: Decision, call: Decision) -> bool:
    """A pause does not name a call that may have run as waiting, but its context shows that it asks about it."""
    if not (is_event(decision) and decision.chosen_option == WAITS_FOR_PERSON):
        return False
    details = svc.get_context(decision.decision_id)
    return names(decision, call) or (isinstance(details, dict) and call.sequence_number in details.get("calls", ()))


def following(svc: DecisionService, earlier: Decision, made: ToolCall) -> tuple[ToolCall, list[str]]:
    """A call that repeats or replaces an earlier one, marked so, and the id of the review that it rests on, if any."""
    number = earlier.sequence_number
    has_run = svc.get_decision(earlier.decision_id).is_effect
    link = TurnMetadata(runs_again=number) if has_run else TurnMetadata(in_place_of=number)
    marked = made.model_copy(update={"metadata": {**(made.metadata or {}), **link.to_metadata()}})
    return marked, [review.decision_id for review in reviews_behind(svc, earlier)[-1:]]
