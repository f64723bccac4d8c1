"""Follow the agents of one session through its spans, which may come all at once or a few at a time."""

from __future__ import annotations

from collections.abc import Callable, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from cleveragents.codec.dialects import ToolResult, last_user_text, since_last_reply
from cleveragents.domain.models.core.turn import Reply, Timing, ToolCall
from cleveragents.formats.otlp.content import content_of
from cleveragents.formats.otlp.model_calls import NOT_CAPTURED, ModelCall, read_model_call
from cleveragents.formats.otlp.spans import SEQUENCE, SUBAGENT, Span
from cleveragents.formats.otlp.tool_runs import call_of, find_call, pair_results, plain_result, result_of
from cleveragents.formats.transcript import Action, ActionResult, Message, Prompt, Turn

Remember = Callable[[], MutableMapping[str, Any]]

_UNASKED = "no model's span asked for this call"


class Sink(Protocol):
    """Takes one agent's side of a run."""

    def prompt(self, prompt: Prompt, actor: str | None) -> None: ...

    def turn(self, messages: list[Message] | None, turn: Turn) -> None: ...

    def result(self, call: Action, result: ActionResult) -> None: ...

    def subagent(self, call: Action | None) -> Sink: ...


@dataclass(eq=False)
class _Call:
    """A call, and what its tool's span said if that has been seen."""

    action: Action
    span_key: str | None = None
    result: ActionResult | None = None
    is_written: bool = False

    @property
    def asked(self) -> ToolCall:
        return self.action.turn.reply.calls[self.action.position]


@dataclass(eq=False)
class _Agent:
    """One conversation: the main agent's or a sub-agent's.

    Attributes:
        calls: Those of the last turn that had any.
        span: The agent's span under which it last spoke, or None if it has spoken outside one, or not at all.
        prompted_in: The key of the agent's span or the trace in which it last spoke.
    """

    sink: Sink
    calls: list[_Call] = field(default_factory=list)
    span: Span | None = None
    prompted_in: str | None = None


class SessionReader:
    """Turns the spans of one session into prompts, turns, results and sub-agents.

    Args:
        sink: Takes the main agent's side.
        warn: Is told what could not be read.
        remember: Makes the mappings in which something is kept for each span. A long-lived reader bounds them.
    """

    def __init__(self, sink: Sink, warn: Callable[[str], None], remember: Remember = dict) -> None:
        self._main, self._warn = _Agent(sink), warn
        self._agents: MutableMapping[str, _Agent] = remember()  # By the key of the span that they run in.
        self._calls: MutableMapping[str, _Call] = remember()  # By the key of their tool's span.
        self._has_models: MutableMapping[str, bool] = remember()  # The spans and traces with a model's inside.
        self._unwritten: list[tuple[_Agent, _Call]] = []

    def read(self, spans: Sequence[Span]) -> list[ToolCall]:
        """Read ended spans of one trace, and return the calls of the main agent's that still have no result."""
        steps = self._steps(spans)
        following = _tools_after_models([accounts[0] for accounts in steps])
        for accounts in steps:
            span = accounts[0]
            if span.kind == "tool":
                self._read_tool(span)
            else:
                self._read_model(span, read_model_call(accounts), following.get(span.key, []))
        for agent, call in self._unwritten:
            self._write(agent, call, None)
        self._unwritten = []
        return [call.asked for call in self._main.calls if not call.is_written]

    def _steps(self, spans: Sequence[Span]) -> list[list[Span]]:
        """Each request and each run of a tool in order, as the spans that describe it."""
        inner: dict[str, list[Span]] = {}
        for span in (each for each in spans if each.kind == "model"):
            if (outer := span.nearest("model", "tool", "agent")) and outer.kind == "model":
                inner.setdefault(outer.key, []).append(span)
                self._has_models[outer.key] = True
            self._has_models.update((each.key, True) for each in span.ancestors() if each.kind == "agent")
            self._has_models[span.trace_id] = True
        spans = [each for each in spans if not self._is_plumbing(each)]
        for span in (each for each in spans if each.kind == "agent"):
            self._has_models.update((each.key, True) for each in span.ancestors() if each.kind == "agent")
        steps = []
        for span in spans:
            if span.key in self._has_models or _is_repeated_tool(span):
                continue
            accounts = [span]
            while (outer := accounts[-1].nearest("model")) and inner.get(outer.key) == accounts[-1:]:
                accounts.append(outer)
            steps.append(accounts)
        return sorted(steps, key=lambda accounts: _position(accounts[0]))

    def _is_plumbing(self, span: Span) -> bool:
        """Whether an agent's span is only a wrapper or a part of a chain, unlike that of a remote agent."""
        if span.kind != "agent" or not (span.parent or span.parent_id) or SEQUENCE in span.attributes:
            return False
        is_silent, has_models = not content_of(span).has_reply, span.trace_id in self._has_models
        # OpenInference takes any part of a chain for an agent if that word is in its name, as a parser's may be.
        return is_silent or has_models if span.is_unnamed_agent else is_silent and has_models and not span.error

    def _read_model(self, span: Span, model_call: ModelCall, tools: Sequence[Span]) -> None:
        turn, content, answer, warnings = model_call
        agent = self._agent_of(span if span.kind == "agent" else span.nearest("agent", "tool"))
        if span.kind == "agent" and SEQUENCE in span.attributes:
            self._prompt(agent, span, None, turn.actor)
            return
        for warning in warnings:
            self._warn(warning)
        told = [result for message in since_last_reply(content.sent or []) for result in message.results]
        self._settle(agent, [*told, *answer.earlier_results])
        self._prompt(agent, span, content.sent, turn.actor)
        if not content.has_reply and turn.error is None and tools:
            turn.reply = turn.reply.model_copy(update={"text": "", "calls": [call_of(each) for each in tools]})
        if span.kind == "agent" and any(call.span_key for call in agent.calls):
            # The spans of its tools have been recorded, and its output repeats their calls.
            turn.reply, answer = turn.reply.model_copy(update={"calls": []}), answer._replace(results={})
        agent.sink.turn(content.sent, turn)
        if turn.error is None and turn.reply.calls:
            agent.calls = [_Call(Action(turn, position)) for position in range(len(turn.reply.calls))]
            for position, result in answer.results.items():
                self._write(agent, agent.calls[position], result)

    def _read_tool(self, span: Span) -> None:
        agent = self._agent_of(span.nearest("agent", "tool"))
        call = self._call_of(span, agent)
        if span.knows("outcome"):
            call.result = result_of(span)
            # The next request may have the result that the span lacks.
            if call.result.content is None and SEQUENCE not in span.attributes:
                self._unwritten.append((agent, call))
            else:
                self._write(agent, call, None)

    def _settle(self, agent: _Agent, told: Sequence[ToolResult]) -> None:
        results, unclaimed = pair_results([call.asked for call in agent.calls], told)
        for position, result in results.items():
            self._write(agent, agent.calls[position], result)
        if unclaimed:
            self._warn("a request holds a tool's result for a call that no span shows; it is only in the context")

    def _write(self, agent: _Agent, call: _Call, told: ToolResult | None) -> None:
        result = call.result
        if told and result:
            result = result._replace(content=plain_result(told.value))
        elif told:
            result = ActionResult(plain_result(told.value), told.success, told.error)
        if result and not call.is_written:
            agent.sink.result(call.action, result)
            call.is_written, call.result = True, None

    def _prompt(self, agent: _Agent, span: Span, sent: list[Message] | None, actor: str | None) -> None:
        """Record the task, or what the user said to begin a later run of the agent."""
        around = span if span.kind == "agent" else span.nearest("agent")
        is_export = SEQUENCE in span.attributes
        is_first, is_new_run = agent.prompted_in is None, agent.prompted_in != span.trace_id
        if around and agent.span and around.key != agent.span.key and around.agent_name == agent.span.agent_name:
            is_new_run = True
        agent.prompted_in, agent.span = span.trace_id, around
        if not is_new_run:
            return
        has_spoken = sent is None or any(message.role == "user" for message in since_last_reply(sent))
        if not (is_first or has_spoken or is_export) or (not is_first and sent is None and not around):
            return
        text = "" if is_export else last_user_text(sent or [])
        if not text and around:
            text = last_user_text(content_of(around).sent or [])
        began = (around if around and (around.order <= span.order) else span).started_at
        prompt = Prompt(
            place=span.place,
            text=text or (NOT_CAPTURED if sent is None and not is_export else ""),
            timestamp=began.isoformat() if began else None,
        )
        agent.sink.prompt(prompt, actor)

    def _agent_of(self, scope: Span | None) -> _Agent:
        """The conversation of whatever runs directly in an agent's or a tool's span."""
        unplaced = []
        while scope and scope.key not in self._agents:
            unplaced.append(scope)
            scope = scope.nearest("agent", "tool")
        agent = self._agents[scope.key] if scope else self._main
        for span in reversed(unplaced):
            if span.kind == "tool" and not _is_repeated_tool(span):
                agent = _Agent(agent.sink.subagent(self._call_of(span, agent).action))
            elif span.kind == "agent" and _is_beside(span, agent):
                if agent.prompted_in is None and (outer := span.nearest("agent")):
                    self._prompt(agent, outer, None, outer.agent_name)
                agent = _Agent(agent.sink.subagent(None))
            self._agents[span.key] = agent
        return agent

    def _call_of(self, span: Span, agent: _Agent) -> _Call:
        """The call that a tool's span ran. One that no model asked for is recorded as the program's own."""
        if span.key in self._calls:
            return self._calls[span.key]
        ran = call_of(span)
        free = [call for call in agent.calls if not call.span_key and (not call.is_written or call.asked.id == ran.id)]
        if (index := find_call([call.asked for call in free], ran)) is not None:
            call = free[index]
        else:
            around = span.nearest("agent")
            actor = around.agent_name if around else None
            self._prompt(agent, span, None, actor)
            reply = Reply(calls=[ran], timing=Timing(started_at=span.started_at))
            turn = Turn(place=span.place, reply=reply, request={}, actor=actor, partial=_UNASKED)
            agent.sink.turn(None, turn)
            call = _Call(Action(turn))
            agent.calls = [*free, call]
        call.span_key = span.key
        self._calls[span.key] = call
        return call


def _position(span: Span) -> tuple[int, int]:
    """An agent's span that stands for its own answer comes after the tools that it ran."""
    number, start = span.order
    return number, (span.end or start) if span.kind == "agent" else start


def _is_beside(span: Span, agent: _Agent) -> bool:
    """Whether an agent's span has a conversation of its own, since the one that spoke last is not done."""
    if span.attributes.get(SUBAGENT) is True:
        return agent.prompted_in is not None or (outer := span.nearest("agent", "tool")) is None or outer.kind != "tool"
    speaker = agent.span
    if speaker is None or speaker.trace_id != span.trace_id or SEQUENCE in span.attributes:
        return False
    return speaker.end is None or speaker.end > span.start


def _is_repeated_tool(span: Span) -> bool:
    """Whether a second instrumentor, or the tool's server, describes the call that is around this span."""
    outer = span.nearest("model", "tool", "agent") if span.kind == "tool" else None
    return outer is not None and outer.kind == "tool" and call_of(outer).name == call_of(span).name


def _tools_after_models(steps: Sequence[Span]) -> dict[str, list[Span]]:
    """The tools that ran after each request and before the same agent's next, by the key of the request's span."""
    following: dict[str, list[Span]] = {}
    latest: dict[str | None, list[Span]] = {}
    for span in steps:
        scope = span.nearest("agent", "tool")
        if span.kind == "model":
            latest[scope.key if scope else None] = following[span.key] = []
        elif span.kind == "tool":
            latest.get(scope.key if scope else None, []).append(span)
    return following
