"""The record of one call of the runner."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from agents import ItemHelpers, ModelRefusalError, ModelResponse, ToolOutputGuardrailData
from agents.tool_context import ToolContext

from cleveragents.application.conversation import events
from cleveragents.codec.dialects import last_user_text
from cleveragents.codec.sent_messages import SentMessages
from cleveragents.codec.storable import storable
from cleveragents.domain.messages import parse_arguments
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.openai_agents.attempts import Attempt
from cleveragents.integrations.openai_agents.requests import request_for, results_of, since_last_reply
from cleveragents.integrations.openai_agents.runner import Review, RunnerView
from cleveragents.integrations.openai_agents.stand_in import StandIn
from cleveragents.integrations.openai_agents.tools import Execution
from cleveragents.integrations.openai_agents.watch import Trip, Watch
from cleveragents.integrations.recording.exchange import Request, Result
from cleveragents.integrations.recording.recorder import Recorder
from cleveragents.integrations.recording.track import Track
from cleveragents.integrations.recording.waiting import record_waiting


@dataclass
class RecordedRun:
    """Its plain methods write to the store, so they are called off the event loop."""

    recorder: Recorder
    track: Track
    watch: Watch
    view: RunnerView = field(default_factory=RunnerView)
    request: Request | None = None  # The one that waits for its reply.
    handoffs: Mapping[str, str] = field(default_factory=dict)  # The agent that each handoff tool leads to.
    actor: str | None = None
    # Each has a context of its own, while call ids may repeat. They are found by that context's identity.
    _executions: dict[int, Execution] = field(default_factory=dict)
    _turn: list[Decision] = field(default_factory=list)
    _has_blocked_a_tool: bool = False
    _sent: SentMessages = field(default_factory=SentMessages)

    @property
    def stand_in(self) -> StandIn:
        """Only for a run that is inside a block."""
        assert self.watch.stand_in
        return self.watch.stand_in

    async def execution(self, context: ToolContext[Any]) -> Execution | None:
        if id(context) not in self._executions:
            made = ToolCall(context.tool_name, parse_arguments(context.tool_arguments), context.tool_call_id)
            decision = self.track.claim_at_once(made) or await self.recorder.in_thread(
                self.track, self.track.claim, made, lambda: last_user_text(context.turn_input)
            )
            if decision:
                self._executions[id(context)] = Execution(decision, context, is_held_back=bool(self.watch.stand_in))
        return self._executions.get(id(context))

    async def claim_local(self, call_id: str) -> Decision:
        """Inside a block, the decision for a shell, an editor, a computer or a custom tool that is about to run."""

        def claim() -> Decision:
            self.track.settle(())  # This reads the calls of a run that paused.
            if call := self.track.waiting(call_id):
                return self.track.claim(self.track.call_of(call))
            raise self.stand_in.track.escape("a call that no recorded reply holds", "run the agent from its start")

        for execution in self._executions.values():
            if execution.context.tool_call_id == call_id and not execution.is_finished:
                execution.is_held_back = False
                return execution.decision
        claimed = await self.recorder.in_thread(self.track, claim)
        assert claimed
        return claimed

    def branch_for(self, guardrail: str) -> Track:
        """The track of an agent that a guardrail runs. That may begin before this run's first request."""
        if self.actor is None:
            resumed = Request({}, self.watch.agent_name, has_history=True)
            self.track.asked(resumed if self.watch.state else self._given_input())
        return self.track.branch(guardrail, None)

    def finish(self, execution: Execution, result: Result) -> None:
        execution.is_finished = True
        self.track.finish(execution.decision, result)

    def reviewed(self, reviews: list[Review]) -> None:
        self.track.settle(())  # This reads the calls of the run that paused.
        for review in reviews:
            if (call := self.track.waiting(review.call_id)) and review.tool in (None, self.track.call_of(call).name):
                self.track.reviewed(call, "approved" if review.approved else "rejected", review.reason)

    def asked(self, request: Request) -> None:
        latest = since_last_reply(request.context["messages"])
        if answers := [each for message in latest for each in message.approvals]:
            self.reviewed([Review(each.call_id or "", None, each.approved, each.reason) for each in answers])
        self.track.asked(request)
        # The runner runs a call once, however often the model repeats it under one id.
        for execution in self._executions.values():
            if execution.is_finished and (twin := self.track.waiting(execution.context.tool_call_id)):
                self.track.finish(twin, Result("not run: it repeats another call"))
        if self.watch.stand_in:
            self.watch.stand_in.expect(request)

    def answered(self, response: ModelResponse | None) -> None:
        """Record each try at the request. `response` is what the runner accepted, if anything."""
        request, self.request, attempts = self.request, None, self.watch.attempts
        if request is None:
            return
        if self.watch.stand_in:
            self.watch.stand_in.request = None
        if response:
            if not attempts or attempts[-1].error:
                attempts = [*attempts, Attempt(request.started_at)]
            attempts[-1].response = response
        self._executions, self._turn, self._has_blocked_a_tool = {}, [], False
        if checked := self._sent.copy_if_plain(request.context["messages"], self.track.run.svc.settings):
            request = replace(request, context=request.context | {"messages": checked})
        for attempt in attempts:
            answer = attempt.answer()
            if attempt.error or not attempt.response:
                self.track.failed(request, attempt.error or "the stream ended early", answer.reply)
            else:
                results = results_of([*answer.results.values(), *answer.earlier_results])
                self._turn = self.track.answered(request, answer.reply, results)

    def handed_off(self, to_agent: str) -> None:
        waiting = self.track.unfinished()
        calls = [each for each in waiting if self.handoffs.get(self.track.call_of(each).name) == to_agent] or waiting
        if calls:
            self.track.finish(calls[0], Result({"assistant": to_agent}, True))
            self.track.handoff(calls[0], to_agent)

    async def tool_blocked(self, data: Any, trip: Trip) -> None:
        def record(execution: Execution) -> None:
            if isinstance(data, ToolOutputGuardrailData):
                self.finish(execution, execution.returned(data.output))
            execution.is_finished = self._has_blocked_a_tool = True
            self.track.blocked(execution.decision, trip.guardrail, trip.message, trip.details)

        if execution := await self.execution(data.context):
            await self.recorder.harmlessly(self.track, record, execution)

    async def ended(self, error: BaseException | None) -> None:
        if error or self.request or self.watch.trips or self.track.run.gaps:
            await self.recorder.harmlessly(self.track, self._end, error)
        if self.watch.paused_for is not None:
            await self.recorder.harmlessly(self.track, self._paused, self.watch.paused_for)

    def _given_input(self) -> Request:
        return request_for({}, self.watch.agent_name, storable(ItemHelpers.input_to_new_input_list(self.watch.input)))

    def _paused(self, call_ids: list[str | None]) -> None:
        # A run that is resumed with no answer stops at the pause that is recorded already.
        if not (self.actor or self.watch.reviews or self._executions):
            return
        # A sub-agent marks its own pause, unless it is not recorded.
        unmarked = [each.context.tool_call_id for each in self._executions.values() if not each.has_subagent]
        waiting = [call for call in self.track.unfinished() if self.track.call_of(call).id in (*call_ids, *unmarked)]
        record_waiting(self.track, self.actor or self.watch.agent_name, waiting)

    def _end(self, error: BaseException | None) -> None:
        if error is not None and error is self.track.run.failure:
            return
        if self.actor is None and self.watch.state is None:
            self.track.asked(self._given_input())
        is_explained = bool(self.request and self.watch.attempts and self.watch.attempts[-1].error)
        is_explained |= isinstance(error, ModelRefusalError)
        is_explained |= self._has_blocked_a_tool and type(error).__name__.endswith("TripwireTriggered")
        # No hook gets a reply that the runner rejects, as it does one with an empty call id.
        self.answered(None)
        for execution in self._executions.values() if error else ():
            if not execution.is_finished:
                self.finish(execution, result := execution.interrupted())
                is_explained |= result.success is False
        for trip in self.watch.trips:
            latest: list[Decision | None] = [*(self.track.unfinished() or self._turn[-1:])]
            for stopped in latest or [None]:
                self.track.blocked(stopped, trip.guardrail, details=trip.details)
        if error and not is_explained and not self.watch.trips:
            self.track.happened(events.failure(self.actor or self.watch.agent_name, type(error).__name__))
        self.track.mark_gaps()
