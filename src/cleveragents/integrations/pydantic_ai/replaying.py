"""The hooks that a run's recorder gains inside a `replay` or `rerun` block."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelRetry
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.output import OutputContext

from cleveragents.application.conversation.waiting import reviews_of
from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.tickets import GivenResult, Ticket
from cleveragents.domain.models.core.decision import Decision
from cleveragents.integrations.pydantic_ai import outcomes, unrecorded
from cleveragents.integrations.pydantic_ai.replayed_model import ReplayedModel
from cleveragents.integrations.pydantic_ai.run_changes import repeat_changes
from cleveragents.integrations.pydantic_ai.tools import ANSWER, ASKED, OUTPUT, UNCHECKED, Tools, answer_in
from cleveragents.integrations.pydantic_ai.turns import OUTPUT_CHECK, Turns
from cleveragents.integrations.recording.recorder import Recorder
from cleveragents.integrations.recording.replayed_track import ReplayedTrack

T = TypeVar("T")
open_blocks.intercept_with(unrecorded.refusing)


def with_replay(recorder: T) -> T:
    """Only a run in a block gets these hooks, since durable execution refuses a run's capability that wraps models."""
    own: type = type(recorder)
    recorder.__class__ = _replaying_class(own)
    vars(recorder)["_live"] = {}
    return recorder


class _Given(Exception):
    """Carries a value past the function that would have returned it, and past the hooks that have had their turn."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Replaying(Recorder, AbstractCapability[Any]):
    """The recorder's `before` hooks come last, so another capability can still stop a call, as it did when recorded."""

    _track: ReplayedTrack
    _turns: Turns
    _tools: Tools
    _live: dict[str, ExitStack]  # By call id, what ends when the call does.

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._step, self._turns.ticketed = ctx, None
        return await super().prepare_model_request(ctx, request_context)

    def get_wrapper_model(self, model: Model) -> Model:
        async def find_ticket() -> Ticket:
            ticket = await self.in_thread(self._track, self._turns.ticket, self._step, self._track)
            assert ticket
            return ticket

        return ReplayedModel(model, find_ticket)

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, call: ToolCallPart, handler: Any, **rest: Any) -> Any:
        async def run_or_give(args: Any) -> Any:
            try:
                with self._in_call(call.tool_call_id):
                    return await handler(args)
            except _Given as given:
                return given.value

        return await super().wrap_tool_execute(ctx, call=call, handler=run_or_give, **rest)

    async def before_tool_execute(self, ctx: RunContext[Any], *, call: ToolCallPart, **rest: Any) -> Any:
        args = await super().before_tool_execute(ctx, call=call, **rest)
        decision = self._tools.running[call.tool_call_id].decision
        given = await self.in_thread(self._track, self._decide, decision, call.tool_call_id, answer_in(ctx))
        if isinstance(given, Exception):
            raise given
        if given is None:
            self._live[call.tool_call_id].enter_context(open_blocks.really_running())
            return args
        if not given.is_corrected and (error := outcomes.error_in(given)):
            raise error
        value = outcomes.value_in(given)
        await repeat_changes(ctx, {} if given.is_corrected else given.native or {})
        if given.success is not False:
            ctx.usage.tool_calls += 1
        if ctx.root_capability and (given.is_corrected or UNCHECKED in (given.native or {})):
            value = await ctx.root_capability.after_tool_execute(ctx, call=call, result=value, **rest)
        raise _Given(value)

    async def wrap_output_process(self, ctx: RunContext[Any], *, handler: Any, **rest: Any) -> Any:
        async def run_or_give(output: Any) -> Any:
            try:
                with self._in_call(ctx.tool_call_id or ""):
                    return await handler(output)
            except _Given as given:
                return given.value

        return await super().wrap_output_process(ctx, handler=run_or_give, **rest)

    async def before_output_process(self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any) -> Any:
        """An output function that the model calls as a tool may have effects, and is replayed like one."""
        output = await super().before_output_process(ctx, output_context=output_context, output=output)
        if not (output_context.has_function and (call := output_context.tool_call)):
            return output
        if submitter := self._tools.running.get(ctx.tool_call_id or ""):
            if given := self._track.given(submitter.decision):
                raise _Given(self._output_in(given._replace(native=given.native["submitted"]), output_context))
            return output
        decision = self._track.waiting(call.tool_call_id)
        if ctx.partial_output:
            raise ModelRetry("Whether the function may run is known only when its call is whole.")
        if decision is None:
            raise self._track.escape(f"the output function of {call.tool_name!r}", "use run() or run_stream_events()")
        if retry := self._retry_then(decision):
            raise retry
        if given := await self.in_thread(self._track, self._track.given, decision):
            raise _Given(self._output_in(given, output_context))
        self._live[call.tool_call_id].enter_context(open_blocks.really_running())
        return output

    @contextmanager
    def _in_call(self, call_id: str) -> Iterator[None]:
        with ExitStack() as self._live[call_id]:
            yield
        self._live.pop(call_id, None)

    def _decide(self, call: Decision, call_id: str, answer: str | None) -> GivenResult | Exception | None:
        """The tool's recorded question, or else its recorded result, or None if it is to run."""
        session = self._track.session
        if asked := self._asked_then(call, call_id):
            # A tool that passes on its sub-agent's question needs that agent's state for the answer.
            session.enter_if_paused(call)
            if not session.runs(call):
                return outcomes.deferral_in(asked)
        given = self._track.given(call)
        if given and not given.is_corrected and (given.native or {}).get(ANSWER) != answer:
            session.answered_differently(call)
            return None
        return given

    def _events_then(self, call: Decision) -> list[Decision]:
        """The events of the recorded call that this one repeats, unless its function must be entered again."""
        tape, source = self._track.session.tape, self._track.session.source_of(call)
        return tape.events_about(source) if source and not tape.has_new_correction_beneath(source) else []

    def _asked_then(self, call: Decision, call_id: str) -> dict[str, Any] | None:
        """What the tool asked when it stopped at this point. A corrected result need not be waited for."""
        session, source = self._track.session, self._track.session.source_of(call)
        notes = [session.svc.get_context(event.decision_id) for event in self._events_then(call)]
        notes += [session.tape.native_result(source)] if source else []
        for note in filter(None, notes):
            asked = note.get(ASKED, {}).get(call_id)
            if asked and asked["reviews"] == len(reviews_of(session.rehearsal, call)):
                return asked if asked["kind"] == "approval" or not self._has_corrected_result(call) else None
        return None

    def _retry_then(self, call: Decision) -> ModelRetry | None:
        """The plan shows an output function's wish for another try as a guardrail, and not as its result."""
        for event in () if self._has_corrected_result(call) else self._events_then(call):
            kind, _, message = event.rationale.partition(": ")
            if event.actor == OUTPUT_CHECK and kind in ("ModelRetry", "ToolRetryError"):
                return ModelRetry(message)
        return None

    def _has_corrected_result(self, call: Decision) -> bool:
        source = self._track.session.source_of(call)
        return source is not None and self._track.session.tape.about(source).corrected == "result"

    def _output_in(self, given: GivenResult, output_context: OutputContext) -> Any:
        if given.is_corrected:
            return given.value
        if error := outcomes.error_in(given):
            raise error
        try:
            return outcomes.output_from((given.native or {})[OUTPUT], output_context.output_type)
        except (KeyError, ValueError):
            raise self._track.escape(
                f"what the output function {output_context.function_name!r} returned (decision {given.decision_id})",
                "have it return plain data, or a Pydantic model or dataclass from the top level of a module",
            ) from None


@cache
def _replaying_class(recorders: type) -> Any:
    return type(recorders.__name__, (_Replaying, recorders), {})
