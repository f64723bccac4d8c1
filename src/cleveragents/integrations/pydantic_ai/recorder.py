"""The capability, whose hooks tell a run's `Turns` and `Tools` what happens."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple, Self

from pydantic_ai import AgentRunResult, CallToolsNode, DeferredToolRequests, ModelRequestNode, RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, ModelFallback, RetryOnModelErrors
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    ModelAPIError,
    ModelRetry,
    SkipModelRequest,
    ToolRetryError,
)
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import OutputContext

from cleveragents.domain.models.core.decision import Decision
from cleveragents.integrations.pydantic_ai import outcomes
from cleveragents.integrations.pydantic_ai.messages import read_call
from cleveragents.integrations.pydantic_ai.replaying import with_replay
from cleveragents.integrations.pydantic_ai.requests import request_with
from cleveragents.integrations.pydantic_ai.tools import ANSWER, Execution, Tools, answer_in
from cleveragents.integrations.pydantic_ai.turns import CAPABILITY, OUTPUT_CHECK, Turns
from cleveragents.integrations.recording.exchange import Result, now
from cleveragents.integrations.recording.labels import labels_of
from cleveragents.integrations.recording.recorder import Recorder
from cleveragents.integrations.recording.replayed_track import ReplayedTrack
from cleveragents.integrations.recording.track import Track


class _RunningCall(NamedTuple):
    """The tool call that this task is running. An agent that the tool starts is recorded under it."""

    track: Track
    decision: Decision


_running_call: ContextVar[_RunningCall | None] = ContextVar("running_call", default=None)


class DecisionRecorder(Recorder, AbstractCapability[Any]):
    """A capability that records each model turn and tool call. Agents and concurrent runs may share one.

    An agent that a tool runs becomes a subtree if it has a recorder too.

    Args:
        svc: The service to record in, plain or async.
        plan_id: The plan for every run. Without it, the plan is the run's `conversation_id`.
        on_error: "raise" stops the run when a step cannot be recorded. "log" logs that and lets the run go on.

    Raises:
        ValidationError: An argument cannot be used as given.
    """

    __eq__, __hash__ = object.__eq__, object.__hash__
    _framework = "Pydantic AI"
    _track: Track
    _turns: Turns
    _tools: Tools
    _history: list[ModelMessage] | None = None
    _output: Any = None  # As it was before the hooks of other capabilities.
    _has_output = False

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds a live service, so no agent spec can name it."""

    def get_ordering(self) -> CapabilityOrdering:
        # The recorder sits nearest the model, to see a reply before another capability rewrites or rejects it.
        # These two are innermost as well, and would hide the error of an attempt that they repeat.
        return CapabilityOrdering(position="innermost", wrapped_by=[ModelFallback, RetryOnModelErrors])

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        recorder, outer = copy.copy(self), _running_call.get()
        if outer and self.can_nest_in(outer.track):
            recorder._track = outer.track.subagent(outer.decision)
        else:
            labels = labels_of(ctx.user_id, metadata=ctx.metadata)
            recorder._track = self.begin(str(ctx.run_id), ctx.conversation_id, lasting=not self.plan_id, labels=labels)
        recorder._turns, recorder._tools = Turns(recorder._track), Tools(recorder._track)
        return with_replay(recorder) if isinstance(recorder._track, ReplayedTrack) else recorder

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        self._history = ctx.messages
        if isinstance(node, ModelRequestNode):
            self._turns.begin_step()
        elif isinstance(node, CallToolsNode):
            if node.tool_call_results:
                await self.in_thread(self._track, self._tools.resumed, node, ctx.user_id)
            elif self._turns.lacks_reply:
                await self.in_thread(self._track, self._turns.supplied, ctx, node.model_response)
        return node

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> ModelResponse:
        # The hooks of other capabilities run inside the handler, so this sees what they do to a request or a reply.
        turns = self._turns
        turns.planned = request_context
        try:
            response: ModelResponse = await handler(request_context)
        except Exception as error:
            if not (turns.unanswered or isinstance(error, SkipModelRequest)):
                await self._blocked(ctx, CAPABILITY, error)
            raise
        if turns.was_rewritten(response):
            await self.in_thread(self._track, turns.rewritten, response)
        return response

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        def catch_up() -> None:
            self._turns.asked_again(ctx.messages)
            self._tools.told(ctx.messages)
            request = request_with(ctx, request_context.messages)
            if self.on_error == "raise":
                self._track.asked(request)
            if self._tools.resumed_with_prompt:
                self._tools.resumed_with_prompt = False
                self._track.conversation.user(request.user_text)

        # A run that cannot be recorded stops here, before it pays for another reply.
        track, self._history = self._track, ctx.messages
        if not track.is_settled or track.run.failure or self._turns.may_be_rejected or self._tools.resumed_with_prompt:
            await self.in_thread(track, catch_up)
        # The run goes on to fill in this very object, so it ends up as what was sent.
        self._turns.unanswered, self._turns.started_at = request_context, now()
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self._turns.unanswered, self._turns.lacks_reply = None, False
        await self.in_thread(self._track, self._turns.answered, ctx, request_context, response, now())
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        self._turns.unanswered = None
        await self.in_thread(self._track, self._turns.failed, ctx, request_context, error)
        raise error

    async def on_tool_validate_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, error: Exception, **_: Any
    ) -> Any:
        self._turns.explained.append(error)
        await self.in_thread(self._track, self._track.settle, [(call.tool_call_id, Result.raised(error))])
        raise error

    async def wrap_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        try:
            valid = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            # A call with wrong arguments has its outcome by now, so one that still waits was stopped by a hook.
            if self._track.waiting(call.tool_call_id):
                self._turns.explained.append(error)
                await self.in_thread(self._track, self._tools.stopped, call.tool_call_id, error)
            raise
        if tool_def.kind == "function":
            self._tools.due.add(call.tool_call_id)
        return valid

    async def wrap_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, args: Any, handler: Any, **_: Any
    ) -> Any:
        track, tools, made = self._track, self._tools, read_call(call)
        tools.due.discard(call.tool_call_id)
        if ctx.tool_call_approved:
            # No public field tells a hook whom a handler named.
            await self.in_thread(track, tools.approved, made, getattr(ctx, "_answered_by", None))
        decision = track.claim_at_once(made) or await self.in_thread(track, track.claim, made)
        if not decision:
            return await handler(args)
        execution = tools.running[call.tool_call_id] = Execution(decision, {ANSWER: answer_in(ctx)})
        try:
            with _running(track, decision):
                value = await handler(args)
        except BaseException as error:
            self._turns.explained.append(error)
            await self.harmlessly(track, tools.raised, execution, error)
            raise
        finally:
            tools.running.pop(call.tool_call_id, None)
        await self.harmlessly(track, tools.returned, execution, value)
        return value

    async def before_tool_execute(self, ctx: RunContext[Any], *, call: ToolCallPart, args: Any, **_: Any) -> Any:
        if execution := self._tools.running.get(call.tool_call_id):
            execution.has_started = True
            self._tools.changes.begin(ctx, call.tool_call_id)
        return args

    async def on_tool_execute_error(
        self, ctx: RunContext[Any], *, call: ToolCallPart, error: Exception, **_: Any
    ) -> Any:
        if execution := self._tools.running.get(call.tool_call_id):
            execution.error = error
        raise error

    async def after_tool_execute(self, ctx: RunContext[Any], *, call: ToolCallPart, result: Any, **_: Any) -> Any:
        if execution := self._tools.running.get(call.tool_call_id):
            execution.has_returned, execution.value = True, result
            execution.notes |= self._tools.changes.made_by(ctx, call.tool_call_id)
        return result

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any, handler: Any
    ) -> Any:
        # An output function that runs another agent is Pydantic AI's handoff.
        call, self._output = self._track.waiting(ctx.tool_call_id or ""), None
        try:
            with _running(self._track, call):
                processed = await handler(output)
        except Exception as error:
            if ctx.partial_output:
                raise
            if isinstance(error, ModelRetry | ToolRetryError) or not output_context.has_function or self._output:
                await self._blocked(ctx, OUTPUT_CHECK, error, call)
            elif call and ctx.tool_call_id not in self._tools.running:
                # The output function has failed, as a tool may.
                self._turns.explained.append(error)
                await self.harmlessly(self._track, self._track.finish, call, outcomes.failure(error, ""))
            raise
        if not ctx.partial_output:
            if made := output_context.tool_call:
                self._tools.accepted(ctx.tool_call_id, made, processed, from_function=output_context.has_function)
            await self._check_output(processed)
        return processed

    async def after_output_process(self, ctx: RunContext[Any], *, output: Any, **_: Any) -> Any:
        self._output = output
        return output

    async def on_run_error(self, ctx: RunContext[Any], *, error: BaseException) -> AgentRunResult[Any]:
        if not self._track.run.failure:
            # This hook's context has the messages that the run began with.
            await self.harmlessly(self._track, self._end, replace(ctx, messages=self._history or ctx.messages), error)
        raise error

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        self._has_output, self._output = True, result.output
        turns, run = self._turns, self._track.run
        if run.failure:
            raise run.failure
        if self._track.is_waiting or run.gaps or turns.unanswered or turns.lacks_reply:
            await self.harmlessly(self._track, self._end, replace(ctx, messages=result.all_messages()), None)
        if isinstance(result.output, DeferredToolRequests):
            await self.harmlessly(self._track, self._tools.paused, ctx.agent.name if ctx.agent else None, result.output)
        return result

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> AgentRunResult[Any]:
        try:
            result: AgentRunResult[Any] = await handler()
        except Exception as error:
            # No other hook hears of an error from another capability's `after_run`.
            if self._has_output:
                await self._blocked(ctx, CAPABILITY, error)
            raise
        await self._check_output(result.output)
        return result

    async def _check_output(self, delivered: Any) -> None:
        if isinstance(self._output, str) and isinstance(delivered, str) and self._output not in delivered:
            await self.harmlessly(self._track, self._turns.output_replaced, delivered)

    async def _blocked(self, ctx: RunContext[Any], by: str, error: Exception, call: Decision | None = None) -> None:
        # A hook may ask a model of its own, whose failure is no verdict.
        if not (self._track.run.failure or isinstance(error, ModelAPIError) or self._turns.explains(error)):
            await self.harmlessly(self._track, self._turns.blocked, ctx, by, error, call)

    def _end(self, ctx: RunContext[Any], error: BaseException | None) -> None:
        self._tools.ended(ctx.messages)
        self._turns.ended(ctx, error)
        self._track.mark_gaps()


@contextmanager
def _running(track: Track, call: Decision | None) -> Iterator[None]:
    token = _running_call.set(_RunningCall(track, call) if call else _running_call.get())
    try:
        yield
    finally:
        _running_call.reset(token)
