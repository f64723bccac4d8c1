"""Record LangChain and LangGraph runs: ``config={"callbacks": [DecisionRecorder(svc)]}``."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, takewhile
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.outputs import ChatGeneration, Generation, LLMResult
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from cleveragents.codec.credentials import without_credentials
from cleveragents.codec.storable import storable
from cleveragents.domain.messages import last_user_text, text_of
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply, ToolCall
from cleveragents.domain.texts import join_text
from cleveragents.integrations.recording.exchange import Request, Result, Results, token_usage
from cleveragents.integrations.recording.recorder import OnError, Recorder, Service
from cleveragents.integrations.recording.track import Track

# The other fields (ids, usage, artifacts, response headers) are not sent to the model.
_SENT_FIELDS = ("role", "name", "status", "tool_calls", "invalid_tool_calls", "tool_call_id", "additional_kwargs")
_ROLES = ((AIMessage, "assistant"), (ToolMessage, "tool"), (HumanMessage, "user"), (SystemMessage, "system"))


@dataclass
class _Agent:
    """A whole run, a subgraph, or something that a tool runs."""

    track: Track
    inputs: Any = None
    name: str | None = None
    outer: _Agent | None = None
    """For a subgraph, the agent whose node it is."""
    node: str | None = None
    """The graph node that last asked the model."""
    handoff: Decision | None = None
    """A call that has sent the graph elsewhere."""


@dataclass
class _Span:
    """A chain, model request or tool call that has begun and not ended."""

    agent: _Agent
    namespace: str | None = None
    """LangGraph's name for the task that it is part of."""
    in_graph: bool = False
    is_subgraph: bool = False
    request: Request | None = None
    call: Decision | None = None
    owns_call: bool = False


class DecisionRecorder(Recorder, BaseCallbackHandler):
    """A callback handler that records each model turn and tool call. Concurrent runs may share one.

    In async runs LangChain calls these methods in its executor, off the event loop.

    Args:
        svc: The service to record in, plain or async.
        plan_id: The plan for every run. Without it, the plan is the run's `thread_id`, else its run id.
        on_error: "raise" stops the run when a step cannot be recorded. "log" logs that and lets the run go on.

    Raises:
        ValidationError: An argument cannot be used as given.
    """

    raise_error = True

    def __init__(self, svc: Service, plan_id: str | None = None, *, on_error: OnError = "raise") -> None:
        super().__init__(svc, plan_id, on_error=on_error)
        self._spans: dict[UUID, _Span] = {}

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **event: Any) -> None:
        self._spans[run_id] = self._enter(run_id, event, inputs)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **event: Any) -> None:
        if span := self._leave(run_id):
            track = span.agent.track
            # A middleware may have swallowed a failure to record. The run must not end as if all were well.
            with self.guard(track) if event.get("parent_run_id") is None else self.harmless(track):
                # Unknown tools, rejected calls and structured output get a result although no tool runs.
                messages = outputs.get("messages") if isinstance(outputs, dict) else None
                if isinstance(messages, list) and track.is_waiting:
                    track.settle(_results(messages))

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if (span := self._leave(run_id)) and event.get("parent_run_id") is None:
            # A cancelled request or tool may never report its end.
            for key, other in list(self._spans.items()):
                if other.agent.track.run is span.agent.track.run:
                    self._spans.pop(key, None)

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **event: Any
    ) -> None:
        span, metadata = self._enter(run_id, event), event.get("metadata") or {}
        agent, node = span.agent, metadata.get("langgraph_node")
        with self.guard(agent.track):
            actor = metadata.get("lc_agent_name") or agent.name or node
            span.request = _request(messages[0], event.get("invocation_params") or {}, metadata, actor)
            agent.track.asked(span.request)
            if agent.handoff and node and node != agent.node:
                agent.track.handoff(agent.handoff, node)
            agent.handoff, agent.node = None, node
            self._spans[run_id] = span

    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **event: Any) -> None:
        self.on_chat_model_start(serialized, [[HumanMessage(prompts[0])]], run_id=run_id, **event)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **event: Any) -> None:
        if (span := self._leave(run_id)) and span.request:
            with self.guard(span.agent.track):
                span.agent.track.answered(span.request, *_reply(response.generations[0][0]))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if (span := self._leave(run_id)) and span.request:
            with self.guard(span.agent.track):
                span.agent.track.failed(span.request, error)

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **event: Any) -> None:
        outer = self._spans.get(event.get("parent_run_id") or run_id)
        if outer and outer.call:
            # A tool that calls another is still working on the model's one call.
            self._spans[run_id] = _Span(outer.agent, outer.namespace, call=outer.call)
            return
        span = self._enter(run_id, event)
        with self.guard(span.agent.track):
            arguments = input_str if event.get("inputs") is None else storable(event["inputs"])
            call = ToolCall(serialized["name"], arguments, event.get("tool_call_id"))
            span.call = span.agent.track.claim(call, lambda: _task(span.agent.inputs))
            span.owns_call = True
            self._spans[run_id] = span

    def on_tool_end(self, output: Any, *, run_id: UUID, **event: Any) -> None:
        if (span := self._leave(run_id)) and span.call and span.owns_call:
            with self.harmless(span.agent.track):
                _finish(span.agent, span.call, output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **event: Any) -> None:
        if (span := self._leave(run_id)) and span.call and span.owns_call:
            # LangGraph pauses and jumps by raising errors. They are told by name, since it need not be installed.
            kinds = {kind.__name__ for kind in type(error).__mro__}
            with self.harmless(span.agent.track):
                if "ParentCommand" in kinds:
                    _finish(span.agent, span.call, error.args[0])
                elif "GraphBubbleUp" in kinds:
                    span.agent.track.release(span.call)
                else:
                    span.agent.track.finish(span.call, Result.raised(error))

    def _enter(self, run_id: UUID, event: Mapping[str, Any], inputs: Any = None) -> _Span:
        """Work out which agent a new span belongs to."""
        metadata = event.get("metadata") or {}
        namespace = metadata.get("langgraph_checkpoint_ns")
        outer = self._spans.get(event.get("parent_run_id") or run_id)
        if not outer:
            thread = str(metadata["thread_id"]) if metadata.get("thread_id") is not None else None
            track = self.begin(str(event.get("parent_run_id") or run_id), thread, lasting=bool(thread))
            return _Span(_begin(track, inputs), namespace)
        if outer.call:
            return _Span(_begin(outer.agent.track.subagent(outer.call), inputs), namespace)
        if namespace == outer.namespace:
            return _Span(outer.agent, namespace, outer.in_graph)
        # A new task: only now does the outer span show that it is a graph.
        with outer.agent.track.run.lock:
            if outer.in_graph and not outer.is_subgraph:
                outer.agent, outer.is_subgraph = _subgraph(outer.agent, outer.namespace or ""), True
        return _Span(outer.agent, namespace, in_graph=True)

    def _leave(self, run_id: UUID) -> _Span | None:
        span = self._spans.pop(run_id, None)
        if span and span.is_subgraph:
            span.agent.track.join()
        return span


def _begin(track: Track, inputs: Any) -> _Agent:
    latest = takewhile(lambda message: not isinstance(message, AIMessage), _newest_first(inputs))
    spoken = next((message for message in latest if isinstance(message, HumanMessage)), None)
    track.user_input = None if spoken is None else text_of(spoken.content)
    return _Agent(track, inputs)


def _newest_first(state: Any) -> Iterator[BaseMessage]:
    """The messages of a graph's input or update, in whichever of LangChain's forms they were given."""
    messages = state.get("messages", []) if isinstance(state, dict) else []
    for item in reversed(messages if isinstance(messages, list) else [messages]):
        try:
            (message,) = convert_to_messages([item])
        except (ValueError, TypeError, KeyError, NotImplementedError):
            # A graph may keep anything under this name. These are LangChain's ways to say that it is no message.
            continue
        yield message


def _subgraph(outer: _Agent, namespace: str) -> _Agent:
    under, outer.handoff = outer.handoff, None
    node = namespace.rpartition("|")[2].partition(":")[0]
    return _Agent(outer.track.branch(namespace, under), outer.inputs, node, outer)


def _finish(agent: _Agent, call: Decision, output: Any) -> None:
    """Record what a tool returned, which may be LangGraph commands, one of which holds its message."""
    items = output if isinstance(output, list) else [output]
    commands = [item for item in items if hasattr(item, "goto") and hasattr(item, "update")]
    for command in commands:
        if command.goto:
            (agent.outer or agent if command.graph == "__parent__" else agent).handoff = call
    if commands:
        messages = chain(items, *(_newest_first(command.update) for command in commands))
        call_id = agent.track.call_of(call).id
        answers = (m for m in messages if isinstance(m, ToolMessage) and m.tool_call_id == call_id)
        result = next(map(_result, answers), Result(success=True))
    else:
        result = _result(output) if isinstance(output, ToolMessage) else Result(output, True)
    agent.track.finish(call, result)


def _request(
    messages: Sequence[BaseMessage],
    parameters: Mapping[str, Any],
    metadata: Mapping[str, Any],
    actor: str | None,
) -> Request:
    settings = dict(parameters)
    names = [settings.pop(key, None) for key in ("model", "model_name", "model_id")]
    names += [metadata.get("ls_model_name"), settings.pop("_type", None)]
    tools = [
        convert_to_openai_tool(tool) if isinstance(tool, BaseTool) or callable(tool) else tool
        for tool in settings.pop("tools", None) or ()
    ]
    sent = [_message(message) for message in messages]
    context = {
        "model": next((name for name in names if name and isinstance(name, str)), None),
        "settings": without_credentials(settings) or None,
        "tools": without_credentials(tools) or None,
        "messages": sent,
    }
    return Request.from_chat(context, actor, lambda: _results(messages))


def _message(message: BaseMessage) -> dict[str, Any]:
    # This runs for every message at every step, so it looks only at the fields that this kind of message has.
    fields, content = message.__dict__, message.content
    role, names = _layout(type(message))
    sent = {"role": role, "content": content if type(content) is str else storable(content)}
    for name in names:
        if (value := fields[name]) and (name != "status" or value != "success"):
            sent[name] = value if type(value) is str else storable(value)
    return sent


@cache
def _layout(kind: type[BaseMessage]) -> tuple[str, tuple[str, ...]]:
    """The role of a class of messages, and which of the sent fields it has."""
    role = next((role for base, role in _ROLES if issubclass(kind, base)), "function")
    return role, tuple(name for name in _SENT_FIELDS if name in kind.model_fields)


def _reply(generation: Generation) -> tuple[Reply, Results]:
    """The reply, and the results of the tools that the provider ran itself."""
    message = generation.message if isinstance(generation, ChatGeneration) else None
    if not isinstance(message, AIMessage):
        return Reply(generation.text), []
    is_plain = isinstance(message.content, str) and not message.additional_kwargs
    blocks: list[Any] = [] if is_plain else message.content_blocks
    made = [b for b in blocks if b["type"] == "server_tool_call"] + message.tool_calls + message.invalid_tool_calls
    calls = [ToolCall(call.get("name") or "", storable(call.get("args")), call.get("id")) for call in made]
    results = {
        block["tool_call_id"]: Result(block.get("output"), block.get("status") != "error")
        for block in blocks
        if block["type"] == "server_tool_result"
    }
    reasoning = join_text("\n\n", (b["reasoning"] for b in blocks if b["type"] == "reasoning" and b.get("reasoning")))
    counts: Mapping[str, Any] = message.usage_metadata or {}
    usage = token_usage(
        counts.get("input_tokens", 0),
        counts.get("output_tokens", 0),
        counts.get("input_token_details", {}).get("cache_read"),
        counts.get("output_token_details", {}).get("reasoning"),
    )
    parts = [block["text"] for block in blocks if block["type"] == "text"]
    text = join_text("", parts) if "".join(parts) == message.text else str(message.text)
    text = text or message.additional_kwargs.get("refusal") or ""
    return Reply(text, calls, reasoning or None, usage), results.items()


def _results(messages: Sequence[Any]) -> Results:
    """The results since the model's last message. Earlier turns may have used the same call ids."""
    latest = takewhile(lambda message: not isinstance(message, AIMessage), reversed(messages))
    return [(message.tool_call_id, _result(message)) for message in latest if isinstance(message, ToolMessage)][::-1]


def _result(message: ToolMessage) -> Result:
    if message.status == "error":
        return Result(None, False, text_of(message.content))
    return Result(message.content, True)


def _task(inputs: Any) -> str:
    """The task of a run that calls a tool before any model, from the run's input."""
    messages = [_message(message) for message in _newest_first(inputs)]
    if user_text := last_user_text(messages[::-1]):
        return user_text
    if isinstance(inputs, dict):
        return json.dumps(without_credentials(inputs), ensure_ascii=False)
    return inputs if isinstance(inputs, str) else ""
