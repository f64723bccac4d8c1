"""Write a plan as OTLP JSON in the GenAI conventions: a trace for each thing that the user said."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from typing import Any, BinaryIO

from cleveragents.application.context_series import ContextSeries
from cleveragents.application.conversation import mapping
from cleveragents.application.conversation.standing import standing_turns
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.codec.dialects import Message
from cleveragents.domain.errors import ResourceNotFoundError
from cleveragents.domain.journal import microseconds
from cleveragents.domain.json_values import present
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import NO_REPLY, TurnFacts, TurnMetadata
from cleveragents.domain.models.core.usage import cache_writes
from cleveragents.domain.sequences import shared_length
from cleveragents.formats.new_messages import messages_in
from cleveragents.formats.otlp.encoding import (
    Json,
    as_text,
    genai_message,
    genai_messages,
    key_values,
    tool_definition,
)
from cleveragents.formats.otlp.model_calls import TOKEN_KEYS
from cleveragents.formats.otlp.spans import OPERATION, PARTIAL, RESULT_TYPE, SEQUENCE, SUBAGENT, UNKNOWN

_INTERNAL, _CLIENT = 1, 3
_OK, _ERROR = 1, 2


def write_otlp(
    svc: DecisionService, plan_id: str, stream: BinaryIO, *, progress: Callable[[int], object] | None = None
) -> None:
    decisions = svc.list_decisions(plan_id)
    if not decisions:
        raise ResourceNotFoundError(f"plan {plan_id!r} has no decisions to export; check its name")
    resource = as_text({"attributes": key_values({"service.name": "cleveragents"})})
    stream.write(f'{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{'.encode())
    stream.write(b'"scope":{"name":"cleveragents"},"spans":[')
    # Each request holds its whole history, so the spans are written one at a time.
    for number, span in enumerate(_Export(svc, plan_id).spans(decisions, progress or (lambda _: None))):
        stream.write(f"{',' if number else ''}{as_text(span.as_json())}".encode())
    stream.write(b"]}]}]}\n")


@dataclass(eq=False)
class _Span:
    """A span to write. OTLP requires times, so where they are unknown it has that of its recording, and says so."""

    operation: str | None
    subject: str | None
    decision: Decision
    parent: _Span | None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    attributes: Json = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    status: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.trace_id: str = self.parent.trace_id if self.parent else self._digest[:32]
        times = {"start": self.started_at, "end": self.ended_at}
        self.unknown += [name for name, time in times.items() if time is None]
        self.start = self.started_at or self.ended_at or self.decision.created_at
        self.end = self.ended_at or self.start

    @property
    def _digest(self) -> str:
        return sha256(f"{self.operation} {self.decision.decision_id}".encode()).hexdigest()

    def cover(self, inner: _Span) -> None:
        """Grow to hold a span, as far as its own times are unknown."""
        if self.started_at is None:
            self.start = min(self.start, inner.start)
        if self.ended_at is None:
            self.end = max(self.end, inner.end)

    def as_json(self) -> Json:
        own = {OPERATION: self.operation, "cleveragents.decision_id": self.decision.decision_id}
        return present(
            {
                "traceId": self.trace_id,
                "spanId": self._digest[-16:],
                "parentSpanId": self.parent._digest[-16:] if self.parent else None,
                "name": " ".join(filter(None, (self.operation, self.subject))),
                "kind": _CLIENT if self.operation == "chat" else _INTERNAL,
                "startTimeUnixNano": _nanoseconds(self.start),
                "endTimeUnixNano": _nanoseconds(self.end),
                "attributes": key_values(own | self.attributes | {UNKNOWN: self.unknown or None}),
                "status": self.status,
            }
        )


class _Export:
    def __init__(self, svc: DecisionService, plan_id: str) -> None:
        self._svc, self._plan_id = svc, plan_id
        self._count = 0
        self._agents: dict[str | None, _Span] = {}  # The agent's span that each decision is in, by its id.
        self._tools: dict[str | None, _Span] = {}  # By the id of the call's decision.
        self._root: _Span | None = None
        self._held: list[_Span] = []  # These may yet grow to hold later spans.
        self._contexts = ContextSeries(svc, plan_id)
        self._last_messages: list[Json] = []
        self._last_texts: list[str] = []

    def spans(self, decisions: Sequence[Decision], progress: Callable[[int], object]) -> Iterator[_Span]:
        parents = {decision_id: links.parent for decision_id, links in self._svc.get_links(self._plan_id).items()}
        delegating = {parents.get(each.decision_id) for each in decisions if mapping.is_subagent(each)}
        for turn, reply in standing_turns(decisions):
            first, parent = turn[0], parents.get(turn[0].decision_id)
            is_aside = mapping.is_event(first) or mapping.is_handoff(first)
            if mapping.is_prompt(first) and not is_aside:
                agent = self._begin_agent(first, parent)
            else:
                agent = self._agents.get(parent) or self._root or self._begin_agent(first, None)
                yield self._placed(_aside(first, agent) if is_aside else self._request(turn, reply, agent))
                for each in turn:
                    if each.call and (each.outcome or each.decision_id in delegating):
                        self._tools[each.decision_id] = self._hold(_tool(each, agent))
            self._agents |= {each.decision_id: agent for each in turn}
            progress(len(turn))
        yield from self._held

    def _begin_agent(self, prompt: Decision, parent_id: str | None) -> _Span:
        caller = self._agents.get(parent_id)
        parent: _Span | None
        if caller and caller.parent and not mapping.is_subagent(prompt):
            parent = caller.parent  # A later prompt of a sub-agent's stays beside its first.
        else:
            parent = (self._tools.get(parent_id) or caller) if mapping.is_subagent(prompt) else None
        said = [genai_message(Message("user", mapping.read_text(prompt)))] if mapping.is_prompt(prompt) else None
        name = prompt.actor if mapping.is_subagent(prompt) else None
        attributes = {
            "gen_ai.agent.name": name,
            "gen_ai.input.messages": said and as_text(said),
            SUBAGENT: True if parent and mapping.is_subagent(prompt) else None,
        }
        began = TurnFacts.from_metadata(prompt.metadata).started_at if said else None
        span = self._hold(_Span("invoke_agent", name, prompt, parent, began, None, attributes))
        self._root = self._root if parent else span
        return span

    def _request(self, turn: Sequence[Decision], first: Decision, agent: _Span) -> _Span:
        about = TurnMetadata.from_metadata(first.metadata)
        facts = TurnFacts.from_metadata(first.metadata, is_correction=first.is_correction)
        context = self._contexts.get_context(first.decision_id)
        tools = context.get("tools") if isinstance(context, dict) else None
        calls = [call for each in turn if (call := each.call)]
        has_failed = first.decision_type == "error_recovery" and first.chosen_option == NO_REPLY
        text = first.rationale if calls or has_failed else mapping.read_text(turn[0])
        answer = genai_message(Message("assistant", text, calls, reasoning=first.actor_reasoning or ""))
        counts = dict(facts.usage) | cache_writes(about.usage or {}).to_counts() if facts.usage else {}
        attributes = {
            "gen_ai.agent.name": first.actor,
            "gen_ai.request.model": facts.model,
            "gen_ai.response.model": about.served_by,
            "gen_ai.response.id": about.response_id,
            "gen_ai.response.finish_reasons": [about.finish_reason] if about.finish_reason else None,
            "gen_ai.input.messages": self._history(context),
            "gen_ai.output.messages": as_text([answer | {"finish_reason": about.finish_reason or ""}]),
            "gen_ai.tool.definitions": as_text([*map(tool_definition, tools)]) if isinstance(tools, list) else None,
            **{TOKEN_KEYS[name][0]: count for name, count in counts.items()},
            "cleveragents.decision_type": first.decision_type.value,
            PARTIAL: about.partial_context,
        }
        start = facts.started_at
        end = start + facts.duration if start and facts.duration is not None else None
        span = _Span("chat", facts.model, first, agent, start, end, attributes)
        if has_failed:
            span.status = {"code": _ERROR, "message": (first.outcome and first.outcome.error) or ""}
        return span

    def _history(self, context: Any) -> str:
        """The request's messages as JSON. Those that it shares with the request before are not converted again."""
        messages = messages_in(context)
        shared = shared_length(messages, self._last_messages)
        new = [",".join(map(as_text, genai_messages(each))) for each in messages[shared:]]
        self._last_messages, self._last_texts = messages, self._last_texts[:shared] + new
        return f"[{','.join(self._last_texts)}]"

    def _hold(self, span: _Span) -> _Span:
        self._held.append(self._placed(span))
        return span

    def _placed(self, span: _Span) -> _Span:
        span.attributes |= {"gen_ai.conversation.id": self._plan_id, SEQUENCE: self._count}
        self._count += 1
        inner = span
        while inner.parent:
            inner.parent.cover(inner)
            inner = inner.parent
        return span


def _tool(decision: Decision, agent: _Span) -> _Span:
    call, outcome = TurnMetadata.from_metadata(decision.metadata), decision.outcome
    attributes = {
        "gen_ai.tool.name": call.tool,
        "gen_ai.tool.call.id": call.call_id,
        "gen_ai.tool.call.arguments": None if call.arguments is None else as_text(call.arguments),
    }
    if outcome is None:
        return _Span("execute_tool", call.tool, decision, agent, attributes=attributes, unknown=["outcome"])
    is_text = isinstance(outcome.result, str)
    attributes |= {
        "gen_ai.tool.call.result": outcome.result if is_text else as_text(outcome.result),
        RESULT_TYPE: "text" if is_text else "json",
    }
    span = _Span("execute_tool", call.tool, decision, agent, outcome.started_at, outcome.ended_at, attributes)
    if outcome.success is None:
        span.unknown.append("success")
    elif outcome.success:
        span.status = {"code": _OK}
    else:
        span.status = {"code": _ERROR, "message": outcome.error or ""}
        span.attributes["error.type"] = "_OTHER"
        span.unknown += [] if outcome.error else ["error"]
    return span


def _aside(decision: Decision, agent: _Span) -> _Span:
    """A review, a pause, a handoff or the like, for which the conventions have no operation."""
    attributes = {"cleveragents.question": decision.question, "cleveragents.chosen_option": decision.chosen_option}
    event = TurnMetadata.from_metadata(decision.metadata).event
    return _Span(None, event or "handoff", decision, agent, attributes=attributes)


def _nanoseconds(time: datetime) -> str:
    return str(max(0, microseconds(time) * 1000))
