"""Works out which agent and which graph task each of LangChain's callbacks belongs to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, HumanMessage

from cleveragents.codec.storable import storable
from cleveragents.domain.messages import text_of
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.langchain.messages import newest_first, task_in
from cleveragents.integrations.recording.exchange import Request
from cleveragents.integrations.recording.lanes import Lane
from cleveragents.integrations.recording.track import Track


class Said(NamedTuple):
    """A recorded reply. Its text is kept apart, since middleware may change the message in place."""

    message_id: str | None
    text: str
    call_ids: list[str | None]
    """Those of the calls that are for the program to run."""
    decisions: list[Decision]


class Failed(NamedTuple):
    """A call whose tool raised or returned an error."""

    call: Decision
    text: str
    """The error's own words."""


@dataclass
class Run:
    """What the agents of one run share."""

    root: Track
    resume: Any = None
    """The answer that it was resumed with."""
    carries_on: bool = False
    """Whether it takes up a saved run, and brings no input of its own."""
    left_breakpoint: Decision | None = None
    """The pause at `interrupt_before` or `interrupt_after` that it has ended."""
    resumed_tasks: list[str] = field(default_factory=list)
    """The namespaces of the outermost graph's tasks that it has begun with an answer still to record."""
    was_stopped: bool = False
    """Whether a failure to record has stopped one of its steps."""
    errors: list[BaseException] = field(default_factory=list)
    """Those that are recorded. Each is reported again by every chain that it passes through."""
    interrupt_ids: set[str] = field(default_factory=set)
    """Those that are recorded, likewise."""
    asking_calls: dict[str, ToolCall] = field(default_factory=dict)
    """By the id of an interrupt that came out of a tool, its call."""


@dataclass
class Agent:
    """A whole run, a subgraph, or something that a tool runs."""

    run: Run
    track: Track
    inputs: Any = None
    began_in: Span | None = None
    name: str | None = None
    """For a subgraph, the node that it is."""
    first_step: int | None = None
    node: str | None = None
    """The graph node that last asked the model."""
    handoff: Decision | None = None
    """A call that has sent the graph elsewhere."""
    said: Said | None = None
    """The reply that is on its way through middleware."""
    is_at_breakpoint: bool = False
    """Whether its pause is recorded, here or in an agent inside it."""

    def task_text(self) -> str:
        return task_in(self.inputs)


@dataclass
class Task:
    """One run of a graph's node."""

    agent: Agent
    node: str
    namespace: str
    lane: Lane
    state: Any
    in_create_agent: bool
    replies: list[Said] = field(default_factory=list)
    is_resumed: bool = False
    """Whether an earlier run may have begun it."""
    ran_a_tool: bool = False
    has_recorded_calls: bool = False
    """Whether each of its `due_calls` has a decision."""
    failed: Failed | None = None
    """Its last tool, if that failed."""
    pause: Decision | None = None
    """The one at which it waited, if the run brings its answer."""
    answered_by_reviewer: bool = False
    """Whether a person has rejected or answered a call here, which is then no guardrail's doing."""
    verdicts: list[tuple[Decision, Mapping[str, Any]]] = field(default_factory=list)
    """What a reviewer said to calls. It is recorded once the node has accepted it."""

    @property
    def own_call(self) -> Mapping[str, Any] | None:
        """The one call that is its input, if the graph gives each call a task of its own."""
        given = self.state[0] if isinstance(self.state, list) and len(self.state) == 1 else self.state
        call = given.get("tool_call", given) if isinstance(given, dict) else None
        return call if isinstance(call, dict) and call.get("type") == "tool_call" else None

    def due_calls(self) -> list[ToolCall]:
        """The calls that its input asks for."""
        state = {"messages": self.state} if isinstance(self.state, list) else self.state
        last = None if self.own_call else next(newest_first(state), None)
        calls = [self.own_call] if self.own_call else last.tool_calls if isinstance(last, AIMessage) else []
        return [ToolCall(str(call.get("name")), storable(call.get("args")), call.get("id")) for call in calls]


@dataclass
class Span:
    """A chain, model request or tool call that has begun and not ended."""

    agent: Agent
    namespace: str | None = None
    """LangGraph's name for the task that it is part of."""
    task: Task | None = None
    is_task: bool = False
    is_subgraph: bool = False
    request: Request | None = None
    call: Decision | None = None
    owns_call: bool = False
    streamed: list[str] = field(default_factory=list)
    """The pieces of text that the model has sent so far."""

    def focus(self) -> Track:
        """Its track, set to record in this span's lane. Hold the run's lock for as long as that matters."""
        if self.agent.began_in:
            self.agent.began_in.focus()
        lanes = self.agent.track.lanes
        lanes.current = self.task.lane if self.task and self.task.agent is self.agent else lanes.outside_tasks()
        return self.agent.track

    def inner(self, metadata: Mapping[str, Any], inputs: Any) -> Span:
        """A span that begins inside this one."""
        namespace = metadata.get("langgraph_checkpoint_ns")
        if self.call:
            return Span(begin_agent(self.agent.run, self.agent.track.subagent(self.call), inputs, self), namespace)
        if namespace is None or namespace == self.namespace:
            return Span(self.agent, self.namespace, self.task)
        with self.agent.track.run.lock:
            # A new task: only now does this span show that it is a graph.
            if self.task and not self.is_subgraph:
                self._become_subgraph(self.task)
            # The functional API's tasks, whose paths end in True, share a step even when they follow each other.
            is_called = metadata.get("langgraph_path", ())[-1:] == (True,)
            lane = self.agent.track.lanes.begin(None if is_called else metadata.get("langgraph_step"))
        in_create_agent = metadata.get("ls_integration") == "langchain_create_agent"
        task = Task(self.agent, metadata.get("langgraph_node", ""), namespace, lane, inputs, in_create_agent)
        return Span(self.agent, namespace, task, is_task=True)

    def close(self) -> None:
        if self.is_subgraph:
            self.focus().join()
        if self.is_task and self.task:
            self.task.agent.track.lanes.end(self.task.lane)

    def _become_subgraph(self, task: Task) -> None:
        outer = self.agent
        under, outer.handoff = outer.handoff, None
        track = outer.track.branch(task.namespace, under)
        self.agent = Agent(outer.run, track, outer.inputs, Span(outer, self.namespace, task), task.node)
        self.is_subgraph = True


def begin_agent(run: Run, track: Track, inputs: Any, began_in: Span | None = None) -> Agent:
    latest = takewhile(lambda message: not isinstance(message, AIMessage), newest_first(inputs))
    spoken = next((message for message in latest if isinstance(message, HumanMessage)), None)
    track.user_input = None if spoken is None else text_of(spoken.content)
    return Agent(run, track, inputs, began_in)
