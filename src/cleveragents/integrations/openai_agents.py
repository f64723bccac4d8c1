"""Record OpenAI Agents SDK runs: ``Runner.run(..., hooks=DecisionRecorder(svc))``."""

from __future__ import annotations

import asyncio
import copy
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any
from uuid import uuid4

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    Model,
    ModelResponse,
    RunContextWrapper,
    RunHooks,
    Tool,
    ToolErrorFormatterArgs,
    get_current_span,
    get_current_trace,
)
from agents.tool_context import ToolContext
from pydantic import BaseModel

from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.storable import storable
from cleveragents.domain.messages import last_user_text, parse_arguments, text_of
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply, ToolCall
from cleveragents.domain.texts import join_text
from cleveragents.integrations import openai_runner
from cleveragents.integrations.recording.exchange import Request, Result, Results, token_usage
from cleveragents.integrations.recording.recorder import Recorder, logger
from cleveragents.integrations.recording.track import Track

_ARGUMENT_FIELDS = ("arguments", "input", "action", "actions", "operation", "queries", "code")
_RESULT_FIELDS = ("output", "outputs", "results", "result", "tools")


@dataclass
class _Call:
    decision: Decision
    error: Result | None = None
    has_subagent: bool = False


@dataclass
class _AgentRun:
    recorder: DecisionRecorder
    track: Track
    runner: openai_runner.RunnerView
    request: Request | None = None
    handoffs: Mapping[str, str] = field(default_factory=dict)
    """The agent that each handoff tool leads to."""
    calls: dict[str, _Call] = field(default_factory=dict)


# These are kept outside the recorder, since a sub-agent's hooks may be another instance. A run is found by its family
# of contexts.
_runs: dict[int, list[_AgentRun]] = {}
_calls_by_span: weakref.WeakKeyDictionary[object, tuple[Track, _Call]] = weakref.WeakKeyDictionary()


class DecisionRecorder(Recorder, RunHooks[Any]):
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

    async def on_llm_start(
        self,
        context: RunContextWrapper[Any],
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[Any],
    ) -> None:
        if not (run := await self._run(context)):
            return
        run.request = None
        with self.guard(run.track):
            sent = run.runner.request()
            run.request = _request(agent, system_prompt, list(input_items), sent)
            run.handoffs = {handoff.tool_name: handoff.agent_name for handoff in sent["handoffs"]}
        # No hook reports a failed request, so what led up to this one cannot wait for the reply.
        if run.request and not run.track.is_settled:
            await self.in_thread(run.track, run.track.asked, run.request)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        if (run := await self._run(context)) and (request := run.request):
            await self.in_thread(run.track, lambda: run.track.answered(request, *_reply(response)))

    async def on_tool_start(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool) -> None:
        # A shell or computer tool's hooks do not name the call. The next request has its result.
        if not isinstance(context, ToolContext) or not (run := await self._run(context, of_tool=True)):
            return
        if (call := await self._call(run, context)) and isinstance(tool, FunctionTool):
            with self.guard(run.track):
                if (span := get_current_span()) and span.span_data.type == "function":
                    _calls_by_span[span] = run.track, call
                self._watch_for_failure(run, call, context, tool)

    async def on_tool_end(self, context: RunContextWrapper[Any], agent: Agent[Any], tool: Tool, result: object) -> None:
        if not isinstance(context, ToolContext) or not (run := await self._run(context, of_tool=True)):
            return
        if call := await self._call(run, context):
            del run.calls[context.tool_call_id]
            await self.harmlessly(run.track, lambda: run.track.finish(call.decision, _outcome(call, tool, result)))

    async def on_handoff(self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        def record(run: _AgentRun) -> None:
            waiting = run.track.unfinished()
            calls = [d for d in waiting if run.handoffs.get(run.track.call_of(d).name) == to_agent.name] or waiting
            if calls:
                run.track.finish(calls[0], Result({"assistant": to_agent.name}, True))
                run.track.handoff(calls[0], to_agent.name)

        if run := await self._run(context):
            await self.in_thread(run.track, record, run)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        # This hook gets a context of its own; a run that awaits a tool is not the one that has ended.
        for run in _family_of(context):
            if run.recorder is self and not run.calls and run.request and run.request.actor == agent.name:
                with self.guard(run.track):
                    _forget(openai_runner.family(context), run.runner.context, self)

    async def _run(self, context: RunContextWrapper[Any], *, of_tool: bool = False) -> _AgentRun | None:
        """The run that a context belongs to; None if it cannot be recorded and that has been logged."""
        known = _callers(context) if of_tool else [r for r in _family_of(context) if r.runner.context() is context]
        for run in known:
            if run.recorder is self:
                return run
        with self.guard():
            runner = openai_runner.RunnerView(context, of_tool=of_tool)
            own_context: Any = runner.context()
            run = _AgentRun(self, await self._nested(own_context) or self._begin(runner), runner)
            _runs.setdefault(openai_runner.family(context), []).append(run)
            # No hook reports a run that fails or pauses.
            weakref.finalize(own_context, _forget, openai_runner.family(context), runner.context, self)
            return run
        return None

    def _begin(self, runner: openai_runner.RunnerView) -> Track:
        (config, session, server), trace = runner.configuration(), get_current_trace()
        thread = getattr(session, "session_id", None) or (server and server.conversation_id) or config.group_id
        run_id = trace.trace_id if trace and trace.trace_id != "no-op" else str(uuid4())
        return self.begin(run_id, thread, lasting=bool(thread or (server and server.previous_response_id)))

    async def _nested(self, context: RunContextWrapper[Any]) -> Track | None:
        if tool := openai_runner.calling_tool(context):
            # An approved sub-agent goes on before any of its caller's hooks has fired.
            callers = _callers(tool)
            for outer in filter(None, callers if callers else [await self._run(tool, of_tool=True)]):
                if self.can_nest_in(outer.track) and (call := await self._call(outer, tool)):
                    return _subagent(outer.track, call)
        # A tool may also begin a run in another task or thread.
        for track, call in filter(None, map(_calls_by_span.get, openai_runner.enclosing_spans())):
            if self.can_nest_in(track):
                return _subagent(track, call)
        return None

    async def _call(self, run: _AgentRun, context: ToolContext[Any]) -> _Call | None:
        call_id = context.tool_call_id
        if call_id not in run.calls:
            made = ToolCall(context.tool_name, parse_arguments(context.tool_arguments), call_id)
            task = partial(last_user_text, context.turn_input)
            if decision := run.track.claim_at_once(made) or await self.in_thread(
                run.track, run.track.claim, made, task
            ):
                run.calls[call_id] = _Call(decision)
        return run.calls.get(call_id)

    def _watch_for_failure(self, run: _AgentRun, call: _Call, context: ToolContext[Any], tool: FunctionTool) -> None:
        """No hook reports a tool's exception, and by default the model is told only that there was one."""

        def note(args: ToolErrorFormatterArgs[Any]) -> Any:
            if args.run_context is context and args.error:
                call.error = Result.raised(args.error)
            return formatter(args) if formatter else None

        def record(task: asyncio.Task[Any]) -> None:
            if not task.cancelled() and (error := task.exception()) and run.calls.pop(context.tool_call_id, None):
                task.get_loop().run_in_executor(None, run.track.finish, call.decision, Result.raised(error))

        handling = openai_runner.failure_handling(tool)
        if handling == "default" and context.run_config:
            formatter = context.run_config.tool_error_formatter
            # The context is this call's alone, and the run's configuration stays as it is.
            context.run_config = copy.copy(context.run_config)
            context.run_config.tool_error_formatter = note
        elif handling == "none" and (task := openai_runner.task_of(context)):
            task.add_done_callback(record)


def _subagent(track: Track, call: _Call) -> Track:
    call.has_subagent = True
    return track.subagent(call.decision)


def _family_of(context: RunContextWrapper[Any]) -> list[_AgentRun]:
    return list(_runs.get(openai_runner.family(context), ()))


def _callers(tool: Any) -> list[_AgentRun]:
    """The runs that may have made a tool's context, the likeliest first."""
    runs, call_id = [run for run in _family_of(tool) if run.runner.context() is not tool], tool.tool_call_id
    return [run for run in reversed(runs) if call_id in run.calls or run.track.waiting(call_id)] + runs


def _forget(family: int, context: weakref.ref[Any], recorder: DecisionRecorder) -> None:
    runs = _runs.get(family, [])
    runs[:] = [run for run in runs if run.runner.context is not context or run.recorder is not recorder]
    if not runs:
        _runs.pop(family, None)


def _outcome(call: _Call, tool: Tool, result: object) -> Result:
    if not isinstance(result, str | int | float | dict | list | BaseModel | None):
        result = str(result)  # As the model is told.
    if call.error:
        return call.error._replace(value=result)
    if not isinstance(tool, FunctionTool):
        return Result(result)
    if openai_runner.is_agent(tool) and not call.has_subagent:
        logger.warning(
            "The turns of the sub-agent %r were not recorded; pass the recorder to as_tool(hooks=...)",
            tool.name,
        )
    # Text from the tool's own error function, or about a timeout, looks like any other result.
    may_hide_failure = openai_runner.failure_handling(tool) == "custom" or tool.timeout_seconds is not None
    return Result(result, None if may_hide_failure and isinstance(result, str) else True)


def _request(agent: Agent[Any], system: str | None, items: list[Any], sent: Mapping[str, Any]) -> Request:
    schema, server = sent["output_schema"], sent["server_conversation_tracker"]
    context = {
        "model": _model_name(sent["model"]),
        "settings": without_credentials(sent["model_settings"]) or None,
        "tools": without_credentials([_tool(tool) for tool in (*sent["all_tools"], *sent["handoffs"])]) or None,
        "output": schema.json_schema() if schema and not schema.is_plain_text() else None,
        "prompt": storable(sent.get("prompt_config")),
        "conversation_id": server and server.conversation_id,
        "previous_response_id": server and server.previous_response_id,
        "system": system,
        "messages": items,
    }
    latest = list(takewhile(lambda item: not _is_from_model(item), reversed(items)))
    return Request(
        context,
        actor=agent.name,
        user_text=last_user_text(items),
        user_spoke=any(item.get("role") == "user" for item in latest),
        has_history=len(latest) < len(items),
        results=lambda: _results(reversed(latest)),
    )


def _model_name(model: Model) -> str:
    name = getattr(model, "model", None)
    return name if isinstance(name, str) else type(model).__name__


def _tool(tool: Tool | Handoff[Any, Any]) -> dict[str, Any]:
    if isinstance(tool, FunctionTool):
        parameters, strict = tool.params_json_schema, tool.strict_json_schema
        return {
            "name": tool.name,
            "description": tool.description,
            "parameters": parameters,
            "strict": strict,
        }
    if isinstance(tool, Handoff):
        return {
            "name": tool.tool_name,
            "description": tool.tool_description,
            "parameters": tool.input_json_schema,
        }
    local = ("computer", "editor", "executor")
    return {"name": tool.name} | {
        k: v for k, v in vars(tool).items() if k not in local and k[0] != "_" and not callable(v)
    }


def _is_from_model(item: Mapping[str, Any]) -> bool:
    return item.get("role") == "assistant" or str(item.get("type")).endswith(("_call", "reasoning"))


def _reply(response: ModelResponse) -> tuple[Reply, Results]:
    """The reply, and the results of the hosted tools, which fire no hook."""
    items: list[dict[str, Any]] = storable(response.output)
    texts, thoughts, calls, results = [], [], [], list(_results(items))
    for item in items:
        if item["type"] == "message":
            texts += [part.get("text") or part.get("refusal") or "" for part in item["content"]]
        elif item["type"] == "reasoning":
            thoughts += [text_of(part) for part in item.get("content") or item.get("summary") or ()]
        elif item["type"].endswith("_call"):
            name = item.get("name") or item["type"].removesuffix("_call")
            arguments = parse_arguments(_first(item, _ARGUMENT_FIELDS))
            calls.append(ToolCall(name, arguments, item.get("call_id") or item["id"]))
            if not item.get("call_id"):
                error = text_of(item.get("error")) or None
                success = False if error else {"completed": True, "failed": False}.get(item.get("status") or "")
                results.append((item["id"], Result(_first(item, _RESULT_FIELDS), success, error)))
    counts = response.usage
    cached, reasoning = (
        counts.input_tokens_details.cached_tokens,
        counts.output_tokens_details.reasoning_tokens,
    )
    usage = token_usage(counts.input_tokens, counts.output_tokens, cached, reasoning)
    return Reply(join_text("", texts), calls, join_text("\n\n", thoughts) or None, usage), results


def _results(items: Iterable[Mapping[str, Any]]) -> Results:
    outputs = (item for item in items if str(item.get("type")).endswith("_output") and item.get("call_id"))
    return [(item["call_id"], Result(_first(item, _RESULT_FIELDS))) for item in outputs]


def _first(item: Mapping[str, Any], names: Iterable[str]) -> Any:
    return next((item[name] for name in names if item.get(name) is not None), None)
