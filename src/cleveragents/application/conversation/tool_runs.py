"""Follows a plain loop's tool calls from review to result, so that each execution has a decision of its own."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.conversation import begun, events, waiting
from cleveragents.application.conversation.mapping import earlier_call, is_event, utterances_of_reply
from cleveragents.application.conversation.mending import Mender
from cleveragents.application.conversation.place import standing_in
from cleveragents.application.conversation.scribe import Occasion, Scribe
from cleveragents.codec.storable import storable
from cleveragents.domain.errors import StorageError, ValidationError
from cleveragents.domain.messages import parse_arguments
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import BLOCKED_BY, EDITED, REJECTED, Reply, ToolCall

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

logger = logging.getLogger("cleveragents")


class _CallNow(NamedTuple):
    decision: Decision  # Its latest, as that is stored.
    call_id: str | None  # As the program knows it.
    has_events: bool  # Whether any has followed it. If not, it has no pause or review to look for.


class ToolRuns(Scribe):
    """The part of `Conversation` that lies between a turn and the results of its calls."""

    _follows_tools = True  # A recorder's track does that itself.

    def __init__(self, svc: DecisionService, plan_id: str, actor: str | None, thread: str | None) -> None:
        super().__init__(svc, plan_id, actor, thread)
        # All three go by decision id.
        self._watched: set[str] = set()  # The calls that it knew not to have begun, until they have a result.
        self._started_at: dict[str, datetime] = {}
        self._further: dict[str, str] = {}  # The ids of the calls that it recorded in place of these.

    def start(self, call: str | Decision, arguments: Any = None) -> Decision:
        """Say that a call's tool is about to run. This times it, and gives each execution a decision of its own.

        A call gets a further decision if its arguments differ, if it has run, or if another process may have begun it.

        Args:
            call: The id of a waiting call or of one in the last turn, or its decision.
            arguments: What the tool is given, if that may not be what the model asked for.

        Returns:
            The decision of this execution, which the call's id names from now on.

        Raises:
            ValidationError: There is no such call.
            StorageError: An outcome is held, and the store still does not take it. Do not run the tool.
        """
        self._write_held_outcomes()
        found, call_id, has_events = self._call_now(call)
        _call_in(found)
        edit = self._edit_of(found, arguments)
        if has_events and not found.outcome and (pause := waiting.pause_before(self.svc, found)):
            actor = "user" if pause.chosen_option == events.WAITS_FOR_PERSON else self.actor
            self._note_answer(self._mended_event(events.resumption(pause, actor), None))
        if edit is not None or found.outcome or begun.may_have_begun(self.svc, found, has_events=has_events):
            found = self._record_further(found, call_id, edit)
        elif call_id:
            self._place.waiting[call_id] = found  # Of calls that share an id, it names the one that runs.
        begun.note_begun(found)
        self._watched.add(found.decision_id)
        self._started_at[found.decision_id] = datetime.now(UTC)
        return found

    def review(
        self, call: str | Decision, *, approved: bool, actor: str = "user", reason: str = "", arguments: Any = None
    ) -> Decision:
        """Record that a person let a call run, changed it, or rejected it. A call that is not run has unknown success.

        Args:
            call: The id of a waiting call or of one in the last turn, or its decision.
            approved: Whether it may run.
            actor: Who decided.
            reason: Why.
            arguments: What it may run with. If they differ, the id names a further decision, which is the actor's.

        Returns:
            A `user_intervention` under the call, on which the next turn rests. If this actor's verdict is on record
            already, as after a crash, it is that one.

        Raises:
            ValidationError: There is no such call, or arguments come with a rejection.
            BusinessRuleViolation: A call that is rejected has an outcome already.
        """
        if arguments is not None and not approved:
            raise ValidationError("a rejected call does not run; leave out arguments, or pass approved=True")
        self._write_held_outcomes()
        found, call_id, _ = self._call_now(call)
        edit = self._edit_of(found, arguments)
        verdict: events.Verdict = "rejected" if not approved else "approved" if edit is None else "edited"
        for review in waiting.same_verdicts(self.svc, found, verdict, edit):
            if review.actor in (actor, self._redactor.text(actor)):
                self._place.previous = list(dict.fromkeys([*self._place.previous, review.decision_id]))
                return review
        with self.svc._backend.blocks.open(brief=True):
            review = self._mended_event(events.review(verdict, reason, edit, actor), found)
            self._note_answer(review)
            if not approved:
                self._stop(found, call_id, REJECTED, None)
            elif edit is not None:
                self._record_further(found, call_id, edit)
        return review

    def block(self, call: str | Decision, guardrail: str, reason: str = "") -> Decision:
        """Record that a guardrail stopped a call or an answer, which gets a failed outcome unless it has one.

        Args:
            call: The id of a waiting call or of one in the last turn, or the decision of a call or an answer.
            guardrail: Its name.
            reason: Why.

        Returns:
            An `invariant_enforced` under what was stopped. The next turn rests on it.

        Raises:
            ValidationError: There is no such call.
        """
        self._write_held_outcomes()
        found, call_id, _ = self._call_now(call)
        with self.svc._backend.blocks.open(brief=True):
            event = self._mended_event(events.guardrail(guardrail, reason, None), found)
            if not found.outcome:
                self._stop(found, call_id, None, BLOCKED_BY + guardrail)
        return event

    def pause(self, *, for_person: bool = True) -> Decision | None:
        """Record that the calls which have not begun wait, so that another process does not take them for crashed.

        Args:
            for_person: Whether they wait for a person, and not just for their turn in a queue.

        Returns:
            The pause, or None if no call is known not to have begun.

        Raises:
            StorageError: The store does not take it.
        """
        self._write_held_outcomes()
        if not (idle := [call for call in self._unfinished() if not begun.may_have_begun(self.svc, call)]):
            return None
        pause = self._mended_event(events.pause_for(idle, self.actor, for_person=for_person), None)
        for call in idle:
            begun.forget(call)
        return pause

    def _finish(
        self,
        call: str | Decision,
        result: Any,
        success: bool | None,
        error: str | None,
        started_at: datetime | None = None,
        ended_at: datetime | None = None,
        native: Any = None,
        *,
        ends_now: bool = True,
    ) -> Decision:
        found = self._find(call)
        while (next_id := self._further.get(found.decision_id)) and (further := self._place.standing([next_id])):
            call = found = further[0]
        if began := self._started_at.get(found.decision_id):
            started_at = started_at or min(began, ended_at or began)
            ended_at = ended_at or (max(started_at, datetime.now(UTC)) if ends_now else None)
        unseen = self._follows_tools and bool(found.call) and found.decision_id not in self._watched
        content = self._outcome(result, success, error, started_at, ended_at, native, after_resume=unseen)
        # What is written in a transaction must not outlast its rollback.
        may_hold = self._follows_tools and not self.svc.in_transaction
        held = self.svc._backend.held_outcomes
        try:
            found = self._change(
                lambda: self._write_outcome(self._find(call).decision_id, content, may_hold=may_hold), call
            )
        except StorageError as failure:
            if not (may_hold and held.holds(found.decision_id)):
                raise
            logger.warning("The outcome of decision %s is held for later: %s", found.decision_id, failure)
            self._place.stop_waiting_for(found)
        else:
            self._place.note_result(found)
        self._watched.discard(found.decision_id)
        self._started_at.pop(found.decision_id, None)
        begun.forget(found)
        return found

    def _finish_as_told(self, call: Decision, result: Any, *, success: bool | None, error: str | None) -> Decision:
        """Messages do not say when a tool ended."""
        return self._finish(call, result, success, error, ends_now=False)

    def _stop(self, call: Decision, call_id: str | None, result: str | None, error: str | None) -> None:
        """Say that a call does not run. One that may have run already keeps no outcome, so a further one says it."""
        self._started_at.pop(call.decision_id, None)
        is_doubtful = call.call and not call.outcome and begun.may_have_begun(self.svc, call)
        if is_doubtful and call.decision_id not in self._watched:
            call = self._record_further(call, call_id, None)
        self._watched.add(call.decision_id)
        self._finish(call, result, None, error)

    def _record_further(self, earlier: Decision, call_id: str | None, edit: Any) -> Decision:
        asked = _call_in(earlier)
        actor = (edit is not None and waiting.editor_of(self.svc, earlier)) or earlier.actor
        parent = self.svc.get_decision(earlier.parent_decision_id) if earlier.parent_decision_id else None

        def record(_messages: Any, _model: Any, _request: Any, reply: Reply, metadata: Mapping[str, Any]) -> Decision:
            with self.svc._backend.blocks.open(brief=True):
                if not earlier.outcome and not begun.may_have_begun(self.svc, earlier):
                    self._write_outcome(earlier.decision_id, self._outcome(EDITED, None, None, None, None, None))
                marked, reviews = waiting.following(self.svc, earlier, reply.calls[0])
                (said,) = utterances_of_reply(Reply(calls=[marked]), self._redactor)
                occasion = Occasion(earlier.question, parent, actor, depends_on=[earlier.decision_id, *reviews])
                return self._record(occasion, said, metadata)

        made = asked if edit is None else asked.model_copy(update={"arguments": edit})
        further = self._with_mending(record, None, None, {}, Reply(calls=[made]), {})
        self._place.note_further(earlier, further, call_id)
        self._further[earlier.decision_id] = further.decision_id
        self._note_not_begun([further])
        return further

    def _call_now(self, call: str | Decision) -> _CallNow:
        place = self._place
        if isinstance(call, str):
            call_id: str | None = call
            runs, has_events = self._read_checked(lambda plan: _since(plan, self._call_named(plan, call)))
        else:
            self._check_with_store()
            named = (key for key, each in place.waiting.items() if each.decision_id == call.decision_id)
            call_id = next(named, call.call.id if call.call else None)
            runs, has_events = self.svc._backend.read.plan(
                call.plan_id, partial(_since, call=call), cache_suffices=True
            )
        for earlier, later in pairwise(runs):
            place.note_further(earlier, later, None if later.outcome else call_id)
        return _CallNow(runs[-1], call_id, has_events)

    def _call_named(self, plan: CachedPlan, call_id: str) -> Decision:
        place, ids = self._place, (call_id, self._redactor.text(call_id))
        turn = standing_in(plan, (each.decision_id for each in place.turn if (made := each.call) and made.id in ids))
        # Calls that share an id are taken in their order.
        due = [each for each in turn if not each.outcome and each.decision_id not in self._started_at]
        return due[0] if due else turn[-1] if turn and call_id not in place.waiting else place.waiting_call(call_id)

    def _edit_of(self, call: Decision, arguments: Any) -> Any:
        """The arguments as JSON data, or None unless they differ from the call's."""
        asked = _call_in(call).arguments if arguments is not None else None
        if arguments is None or (given := storable(parse_arguments(arguments))) == asked:
            return None
        as_stored = self._redactor.data(Mender(self.svc.settings).field(given, "arguments"), "arguments")
        return None if as_stored == asked else given

    def _unfinished(self) -> list[Decision]:
        known = [*self._place.turn, *self._place.waiting.values()]
        calls = self._place.standing(dict.fromkeys(each.decision_id for each in known))
        return [each for each in calls if each.call and not each.outcome]

    def _note_not_begun(self, turn: Iterable[Decision]) -> None:
        for call in turn if self._follows_tools else ():
            if call.call and not call.outcome:
                self._watched.add(call.decision_id)
                begun.note_idle(call, call)

    def _note_answer(self, answer: Decision) -> None:
        """The calls that waited for this answer have not begun, though the plan no longer shows that."""
        for call in self._unfinished():
            if not begun.may_have_begun(self.svc, call, answer):
                self._watched.add(call.decision_id)
                begun.note_idle(call, answer)

    def _write_held_outcomes(self) -> None:
        # In a transaction they would be lost with its rollback.
        if self._follows_tools and not self.svc.in_transaction:
            self.svc._backend.held_outcomes.flush()


def _since(plan: CachedPlan, call: Decision) -> tuple[list[Decision], bool]:
    """The call as it is stored and those that took its place in turn, and whether any event has followed it."""
    runs = [plan.decision(call.decision_id)]
    following = plan.recorded_from(runs[0].sequence_number + 1)
    for later in following:
        if earlier_call(later) == runs[-1].sequence_number and not later.is_superseded:
            runs.append(plan.decision(later.decision_id))
    return runs, any(map(is_event, following))


def _call_in(decision: Decision) -> ToolCall:
    if not decision.call:
        raise ValidationError("this decision is no tool call; pass a call's id, or its decision from turn()")
    return decision.call
