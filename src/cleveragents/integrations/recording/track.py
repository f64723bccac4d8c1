"""One agent's part in one run: when it begins a task, and which decision each thing that happens belongs to."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cleveragents.application.conversation import events
from cleveragents.application.conversation.labels import handoff_to
from cleveragents.application.conversation.mapping import read_text
from cleveragents.application.conversation.waiting import editor_of, following, pause_before, same_verdicts
from cleveragents.application.redaction import Redactor
from cleveragents.codec.storable import storable
from cleveragents.domain.errors import StorageError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import BLOCKED_BY, EDITED, REJECTED, Reply, Timing, ToolCall
from cleveragents.integrations.recording import outside_blocks
from cleveragents.integrations.recording.calls import Call, Calls, handed_over
from cleveragents.integrations.recording.conversation import RecordedConversation
from cleveragents.integrations.recording.exchange import LastSent, Request, Result, Results, now
from cleveragents.integrations.recording.lanes import Lanes
from cleveragents.integrations.recording.run import AgentRun

logger = logging.getLogger("cleveragents")


class Track:
    """Its conversation is opened on first use, since that reads the plan."""

    def __init__(
        self, run: AgentRun, open_conversation: Callable[[bool], RecordedConversation], lasting: bool = True
    ) -> None:
        self.run = run
        self.user_input: str | None = None
        """What the user said, where the run's input shows it. Its first request may be a router's or a summariser's."""
        self.lanes = Lanes()
        self.last_sent = LastSent()
        self.on_opening: Callable[[RecordedConversation], None] | None = None
        """Moves the conversation, for a run that does not carry on from the latest stored turn."""
        self._lasting = lasting
        self._may_resume = True
        self._open = open_conversation
        self._opened: RecordedConversation | None = None
        self._parent: Track | None = None
        self._calls = Calls()
        self._redactor = Redactor(run.svc.settings)
        self._greeted = False
        self._resumed = True
        """True until the run records a turn of its own; till then its sub-agents may be paused ones."""

    @property
    def conversation(self) -> RecordedConversation:
        with self.run.lock:
            if self._opened is None:
                # A call whose outcome is still held would look as if it had not run.
                self.run.svc._backend.held_outcomes.flush()
                opened = self._open(self._may_resume)
                if self.on_opening:
                    self.on_opening(opened)
                self._opened = opened
                self._calls = Calls(self._opened.last_turn)
                self.run.label_once(carries_on=opened.prompt is not None)
            self._opened.record_in(self.lanes)
            return self._opened

    @property
    def is_waiting(self) -> bool:
        return bool(self._calls.unfinished())

    @property
    def is_settled(self) -> bool:
        """Whether a request can bring nothing new, and nothing stands in its way."""
        return self._greeted and not self.is_waiting and not self.run.svc._backend.held_outcomes.holds_any

    def unfinished(self) -> list[Decision]:
        """The calls that are known to lack a result. This never blocks."""
        return [call.decision for call in self._calls.unfinished()]

    def not_begun(self) -> list[Decision]:
        """The calls that a pause would hold, here and in the agent that this is a branch of."""
        idle = (call for call in self._calls.unfinished() if call.started_at is None)
        own = [call.decision for call in idle if not self._may_have_run(call)]
        return own + (self._parent.not_begun() if self._parent else [])

    def waiting(self, call_id: str) -> Decision | None:
        """The first of `unfinished` with this id."""
        return next((call.decision for call in self._calls.unfinished() if call.made.id == call_id), None)

    def call_of(self, decision: Decision) -> ToolCall:
        """The call that a decision records: as it was made if this run made it, else as it is stored."""
        call = self._calls.of(decision)
        return call.made if call else decision.call or ToolCall("")

    def asked(self, request: Request) -> None:
        """Record what a request shows: the user's turn that began the run, and results no hook reported."""
        with self.run.lock:
            self._before_more_effects()
            if not self._greeted:
                self._greet(request)
            self.conversation.actor = request.actor
            if self.is_waiting:
                self.settle(request.results())
            self.mark_gaps()

    def answered(self, request: Request, reply: Reply, results: Results = ()) -> list[Decision]:
        """Record a turn, and the ``results`` of the calls that the provider ran itself."""
        timing = reply.timing or Timing(started_at=request.started_at, ended_at=max(now(), request.started_at))
        reply, results = reply.model_copy(update={"timing": timing}), list(results)
        with self.run.lock:
            self.asked(request)
            self._resumed = False
            done = {call_id for call_id, _ in results}
            # With nothing left to run, the text is the answer, and no rationale for the calls.
            answer = reply.text if reply.calls and all(call.id in done for call in reply.calls) else ""
            turn = self._turn(reply.model_copy(update={"text": ""}) if answer else reply, request)
            self.settle(results)
            if answer:
                turn += self._turn(Reply(answer, finish_reason=reply.finish_reason), request)
            return turn

    def failed(self, request: Request, error: BaseException | str, partial: Reply | None = None) -> None:
        """Record a request that got no whole reply. ``partial`` is what a broken stream had brought."""
        # A client's message can quote its key or address, so only the kind of failure is kept.
        status = getattr(error, "status_code", None)
        kind = error if isinstance(error, str) else type(error).__name__
        summary = kind + (f" (status {status})" if isinstance(status, int) else "")
        timing = Timing(started_at=request.started_at, ended_at=max(now(), request.started_at))
        with self.run.lock:
            self.asked(request)
            partial = partial or Reply()
            partial = partial.model_copy(update={"timing": partial.timing or timing})
            self.conversation.failure(error=summary, partial=partial, **request.context)

    def has_recorded(self, calls: Iterable[ToolCall]) -> bool:
        """Whether each of these calls has a decision of this run that it can run under. This never blocks."""
        ready = [call.made for call in self._calls.unfinished() if call.is_exact]
        return all(any((made.name, made.arguments) == (each.name, each.arguments) for each in ready) for made in calls)

    def claim_at_once(self, made: ToolCall) -> Decision | None:
        """``claim`` for the usual case, in which there is nothing to read or write. This never blocks."""
        if not self.run.lock.acquire(blocking=False):
            return None
        try:
            call = self._calls.match(made)
            return self._start(call) if call and call.is_exact and not self._is_edited(call, made) else None
        finally:
            self.run.lock.release()

    def claim(
        self, made: ToolCall, task: Callable[[], str] = str, asked_as: Decision | None = None, editor: str | None = None
    ) -> Decision:
        """The decision for a tool that is about to run. A retried, edited or unasked call gets its own.

        So does one that an earlier run may have begun, whose decision is left without an outcome.

        ``asked_as`` is the model's call, where the caller knows it. An edited call may look more like another.
        ``editor`` is whoever could have changed a stored call without a review.
        """
        with self.run.lock:
            text = "" if self._greeted or made.id else task()
            if text:
                self._greet(Request({}, None, text, user_spoke=True))
            conversation, actor = self.conversation, None
            known = self._calls.of(asked_as) if asked_as else None
            if call := known if known and not known.is_finished else self._calls.match(made):
                self._greeted = True
                is_edited, actor = self._is_edited(call, made), call.decision.actor
                if not call.is_exact:
                    self._end_wait(call.decision)
                reviewer = editor_of(self.run.svc, call.decision) if is_edited else None
                if not reviewer and self._may_have_run(call):
                    call.is_finished = True
                elif is_edited:
                    actor = reviewer or (None if call.is_exact else editor) or actor
                    self.finish(call.decision, Result(EDITED))
                else:
                    call.made, call.is_exact = made, True
                    return self._start(call)
            if made.id and not (call or self.run.session):
                outside_blocks.check_not_refused(conversation, made)
            self._before_more_effects()
            if not self._greeted:
                self._greet(Request({}, None, task(), has_history=True))
            self.mark_gaps()
            marked = made
            if earlier := call or self._calls.last_finished_like(made):
                marked, reviews = following(self.run.svc, earlier.decision, made)
                conversation.rest_also_on(reviews)
            decision = conversation.call_by(actor, marked)
            self._calls.add(call := Call(decision, made, is_exact=True))
            return self._start(call)

    def release(self, decision: Decision) -> None:
        """The tool stopped without a result, as to wait for a person. It may be claimed again, and is timed anew."""
        if call := self._calls.of(decision):
            call.started_at = None

    def finish(self, decision: Decision, result: Result) -> None:
        """A busy store does not make this fail: the outcome is held, and the run stops before it does more."""
        ended_at = now()
        with self.run.lock:
            call = self._calls.of(decision)
            started_at = call.started_at if call else None
            if call:
                call.is_finished = True
            result = result._replace(value=storable(result.value), native=storable(result.native))
            try:
                self.conversation.finish(decision, result, started_at, started_at and max(started_at, ended_at))
            except StorageError as error:
                logger.warning("The outcome of decision %s is held for later: %s", decision.decision_id, error)

    def settle(self, results: Results) -> None:
        """Record those of the results whose calls still lack one."""
        with self.run.lock:
            self.conversation  # noqa: B018 (opening it reads the stored calls)
            for call, result in list(self._calls.answered_by(results)):
                self.finish(call.decision, result)

    def reviewed(
        self,
        call: Decision,
        verdict: events.Verdict,
        reason: str = "",
        arguments: Any = None,
        actor: str | None = None,
        asked: Any = None,
    ) -> Decision:
        """Record what a person said to a call. A rejected call did not fail, so its success stays unknown.

        ``asked`` is what its tool put to them, where no pause has that.
        A run that recovers from a crash brings the stored verdict again, which is no new review.
        """
        with self.run.lock:
            self._greeted = True
            self.release(call)
            conversation, arguments = self.conversation, storable(arguments)
            same = same_verdicts(self.run.svc, call, verdict, arguments)
            if same and self.run.is_before(review := same[0]):
                conversation.rest_also_on([review.decision_id])
            else:
                event = events.review(verdict, reason, arguments, actor or self.run.person, asked)
                self.run.note_answer(review := conversation.event(event, call))
            # A call can still wait after the turn that asked for it.
            if call.call and call.outcome is None and not self._calls.of(call):
                self._calls.add(Call(call, call.call, is_exact=False))
            if verdict == "rejected" and not (same and call.outcome):
                self.finish(call, Result(REJECTED))
            return review

    def blocked(self, what: Decision | None, guardrail: str, reason: str = "", details: Any = None) -> Decision:
        """Record that a guardrail stopped an answer, a call that has no result yet, or with None the run itself."""
        with self.run.lock:
            event = self.conversation.event(events.guardrail(guardrail, reason, storable(details)), what)
            # An outcome that is held for later is not in the plan yet.
            is_finished = (call := what and self._calls.of(what)) and call.is_finished
            if what and not is_finished and self.run.svc.get_decision(what.decision_id).outcome is None:
                self.release(what)
                self.finish(what, Result(None, False, BLOCKED_BY + guardrail))
            return event

    def happened(self, event: events.Event, task: Callable[[], str] = str) -> Decision:
        """Record an event of the run as a whole, such as `events.failure`. ``task`` is for a run that has none yet."""
        with self.run.lock:
            if not self._greeted:
                self._greet(Request({}, None, task(), has_history=event.kind == "resumed"))
            conversation = self.conversation
            if event.kind == "paused":
                named = self.not_begun() if event.waiting is None else event.waiting
                doubtful = [call.decision for call in self._calls.unfinished() if self._may_have_run(call)]
                event = event._replace(waiting=[call for call in named if call not in doubtful])
            decision = conversation.event(event._replace(details=storable(event.details)), None)
            if event.kind == "resumed":
                self.run.note_answer(decision)
            return decision

    def carried_on(self, pause: Decision) -> None:
        """Record that a pause ends with no answer. The run's first request may still show a new turn of the user."""
        with self.run.lock:
            self.run.note_answer(self.conversation.event(events.resumption(pause, self.run.person), None))

    def mark_gaps(self) -> None:
        """Say in the plan that steps are missing here, if any are. Call it at the end of a run too."""
        with self.run.lock:
            if self.run.gaps and self._greeted:
                self.conversation.event(events.gap(self.run.gaps), None)
                self.run.gaps = []
                # The store takes writes again, so held outcomes need not wait for their next try.
                with suppress(StorageError):
                    self.run.svc._backend.held_outcomes.flush()

    def handoff(self, call: Decision, actor: str) -> None:
        with self.run.lock:
            self.conversation.handoff(call, actor)

    def subagent(self, call: Decision) -> Track:
        """The track of an agent that one of this track's tools runs."""
        return type(self)(self.run, lambda _: self.conversation.subagent(call, resume=self._resumed))

    def branch(self, name: str, under: Decision | None) -> Track:
        """The track of an agent that the program runs, such as a subgraph."""
        track = type(self)(self.run, lambda _: self.conversation.branch(name, under=under, resume=self._resumed))
        track._parent = self
        return track

    def join(self) -> None:
        with self.run.lock:
            if self._parent and self._opened:
                self.lanes.current = self.lanes.outside_tasks()
                self._parent.conversation.join(self.conversation)

    def _before_more_effects(self) -> None:
        if self.run.stops_on_error:
            self.run.svc._backend.held_outcomes.flush()

    def _may_have_run(self, call: Call) -> bool:
        return (
            not call.is_exact and call.decision.decision_id not in handed_over and self.run.may_have_run(call.decision)
        )

    def _end_wait(self, call: Decision) -> None:
        """A call must not read as waiting once its tool has begun. A sub-agent's pause is answered in the sub-agent."""
        if pause := pause_before(self.run.svc, call):
            self.carried_on(pause)

    def _start(self, call: Call) -> Decision:
        handed_over.take(call.decision.decision_id)
        call.started_at = now()
        return call.decision

    def _turn(self, reply: Reply, request: Request) -> list[Decision]:
        turn = self.conversation.turn(reply=reply, **request.context)
        self._calls.begin_turn(Call(*pair, is_exact=True) for pair in zip(turn, reply.calls, strict=False))
        return turn

    def _is_edited(self, call: Call, made: ToolCall) -> bool:
        """Whether a person or middleware has changed the tool or the arguments that the model gave."""
        asked = call.made.arguments
        if made.name != call.made.name and self._redactor.text(made.name) != call.made.name:
            return True
        if not (made.id is not None and isinstance(asked, dict) and isinstance(made.arguments, dict)):
            return False
        return bool(asked != (made.arguments if call.is_exact else self._redactor.data(made.arguments, "arguments")))

    def _greet(self, request: Request) -> None:
        """Record the user's turn that began the run, unless the run takes up an earlier one."""
        if self._parent and not self._parent._greeted:
            self._parent._greet(request)
        if self.user_input is not None:
            request = replace(request, user_text=self.user_input, user_spoke=True)
        self._may_resume = self._lasting or request.has_history
        conversation, text = self.conversation, request.user_text
        conversation.actor = request.actor
        if not self.run.session:
            outside_blocks.warn_of_open_correction(conversation, request)
        outer = self._parent.conversation.prompt if self._parent else None
        if not conversation.prompt:
            repeats_outer = outer and self._says(outer, text)
            conversation.user(handoff_to(request.actor or "a sub-agent", self._redactor) if repeats_outer else text)
            self._resumed = False
        # A run that is tried again after a failure repeats the user's turn.
        elif request.user_spoke and not outer and (conversation.answered or not self._says(conversation.prompt, text)):
            conversation.user(text)
            self._resumed = False
        self._greeted = True

    def _says(self, prompt: Decision, text: str) -> bool:
        return read_text(prompt) in (text, self._redactor.text(text))
