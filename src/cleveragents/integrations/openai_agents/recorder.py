"""The hooks, and the plan or call that each run belongs to."""

from __future__ import annotations

import weakref
from typing import Any
from uuid import uuid4

from agents import (
    Agent,
    FunctionTool,
    ModelResponse,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Tool,
    get_current_span,
    get_current_trace,
)
from agents.tool_context import ToolContext

from cleveragents.integrations.openai_agents import runner
from cleveragents.integrations.openai_agents.requests import read_request
from cleveragents.integrations.openai_agents.run import RecordedRun
from cleveragents.integrations.openai_agents.stand_in import StandIn
from cleveragents.integrations.openai_agents.tools import Execution
from cleveragents.integrations.openai_agents.watch import Joiner, Watch, current
from cleveragents.integrations.openai_agents.wrappers import expect_request, install, is_watched
from cleveragents.integrations.recording.labels import labels_of
from cleveragents.integrations.recording.recorder import OnError, Recorder, Service
from cleveragents.integrations.recording.replayed_track import ReplayedTrack
from cleveragents.integrations.recording.track import Track

# This is kept outside the recorder, since a sub-agent's hooks may be another instance.
_executions_by_span: weakref.WeakKeyDictionary[object, tuple[Track, Execution]] = weakref.WeakKeyDictionary()


class DecisionRecorder(Recorder, Joiner, RunHooks[Any]):
    """Run hooks that record each model turn and tool call. Concurrent runs may share them.

    Pass the recorder to `as_tool(hooks=...)` too: the SDK does not hand hooks down to sub-agents.

    Args:
        svc: The service to record in, plain or async.
        plan_id: The plan for every run. Without it, the plan is the run's session, conversation, group or trace id,
            else a new id.
        on_error: "raise" stops the run when a step cannot be recorded. "log" logs that and lets the run go on.

    Raises:
        ValidationError: An argument cannot be used as given.
    """

    _framework = "OpenAI Agents"

    def __init__(self, svc: Service, plan_id: str | None = None, *, on_error: OnError = "raise") -> None:
        super().__init__(svc, plan_id, on_error=on_error)
        with self.guard():
            install()

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[Any],
    ) -> None:
        if not (run := await self._join(current.get())):
            return
        if run.request:
            # New input can make the runner give up a request and ask again.
            await self.in_thread(run.track, run.answered, None)
        run.request, run.actor = None, agent.name
        with self.guard(run.track):
            sent = run.view.request(context)
            run.request = read_request(agent, system_prompt, list(input_items), sent, run.track.last_sent)
            run.handoffs = {handoff.tool_name: handoff.agent_name for handoff in sent["handoffs"]}
            expect_request(run.watch, sent["model"])
            if run.watch.stand_in and not is_watched(sent["model"]):
                what = f"a request to {type(sent['model']).__name__}, whose methods are not those of its class,"
                raise run.watch.stand_in.track.escape(what, "define them in a subclass of Model")
        if run.request and (run.watch.stand_in or not run.track.is_settled):
            await self.in_thread(run.track, run.asked, run.request)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        if run := await self._join(current.get()):
            await self.in_thread(run.track, run.answered, response)

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool) -> None:
        # A shell or computer tool's hooks do not name the call. The next request has its result.
        if not (run := await self._join(current.get())) or not isinstance(context, ToolContext):
            return
        execution = await run.execution(context)
        with self.guard(run.track):
            if execution and isinstance(tool, FunctionTool):
                execution.tool = tool
                execution.watch_for_failure(tool)
                if (span := get_current_span()) and span.span_data.type == "function":
                    _executions_by_span[span] = run.track, execution

    async def on_tool_end(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object) -> None:
        if not isinstance(context, ToolContext) or not (run := await self._join(current.get())):
            return
        execution = outcome = None
        with self.harmless(run.track):
            if (execution := await run.execution(context)) and not execution.is_finished:
                execution.tool = tool
                outcome = execution.returned(result)._replace(native=execution.native(result))
        if execution and outcome:
            execution.is_finished = True
            await self.harmlessly(run.track, run.finish, execution, outcome)

    async def on_handoff(self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        if run := await self._join(current.get()):
            await self.harmlessly(run.track, run.handed_off, to_agent.name)

    async def _join(self, watch: Watch | None) -> RecordedRun | None:
        """The record of a run; None if it cannot be recorded and that has been logged."""
        with self.guard():
            if watch is None:
                raise runner.unreadable()
            async with watch.joining:
                if self not in watch.followers:
                    run = RecordedRun(self, await self._nested(watch) or self._begin(watch), watch)
                    if isinstance(run.track, ReplayedTrack):
                        if watch.stand_in:
                            raise run.track.escape("a run with two recorders", "give it one")
                        watch.stand_in = StandIn(run.track, watch.is_history_on_server)
                    watch.followers[self] = run
                    if isinstance(watch.reviews, Exception):
                        raise watch.reviews
                    if watch.reviews:
                        await self.in_thread(run.track, run.reviewed, watch.reviews)
            found: RecordedRun = watch.followers[self]
            return found
        return None

    def _begin(self, watch: Watch) -> Track:
        options, state, trace = watch.options, watch.state, watch.trace or get_current_trace()
        given = watch.config
        thread = (
            getattr(options.get("session"), "session_id", None)
            or options.get("conversation_id")
            or (state and runner.conversation_of(state))
            or given.get("group_id")
        )
        if trace and trace.trace_id != "no-op":
            run_id, name, metadata = trace.trace_id, trace.name, getattr(trace, "metadata", None)
        else:
            run_id = (None if trace or not state else runner.trace_id_of(state)) or str(uuid4())
            name, metadata = given.get("workflow_name", RunConfig.workflow_name), None
        workflow = {} if name == RunConfig.workflow_name else {"workflow": name}
        metadata = workflow | (metadata or {}) | (given.get("trace_metadata") or {})
        labels = labels_of(metadata=metadata | {"user_id": watch.user_id})
        return self.begin(run_id, thread, lasting=bool(thread or options.get("previous_response_id")), labels=labels)

    async def _nested(self, watch: Watch) -> Track | None:
        """The track of a run that a tool or a guardrail began, also in another task or thread."""
        if watch.outer and watch.guardrail:
            await watch.outer.all_followers()
            for checked in watch.outer.followers.values():
                if self.can_nest_in(checked.track):
                    branch: Track | None = await self.in_thread(checked.track, checked.branch_for, watch.guardrail)
                    return branch
        spans = [span for span in watch.spans if span.span_data.type == "function"]
        outer = watch.outer
        # An approved sub-agent goes on before any of its caller's hooks has fired.
        if (
            watch.state
            and outer
            and spans
            and spans[0] not in _executions_by_span
            and (tool := runner.tool_in(spans[0]))
        ):
            if outer.options.get("hooks") and not await outer.all_followers():
                await self._join(outer)
            for caller in list(outer.followers.values()):
                if execution := await caller.execution(tool):
                    _executions_by_span[spans[0]] = caller.track, execution
        for track, execution in filter(None, map(_executions_by_span.get, spans)):
            if self.can_nest_in(track):
                execution.has_subagent = True
                return track.subagent(execution.decision)
        return None
