"""Gather one agent's ATIF steps from its decisions, and from what its contexts hold besides."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import Any

from cleveragents.application.context_series import ContextSeries, GrowingContext
from cleveragents.application.conversation.mapping import PROMPT_TYPES
from cleveragents.codec.dialects import ToolResult
from cleveragents.domain.json_values import present
from cleveragents.domain.models.core.decision import Decision
from cleveragents.formats.atif_messages import Told, result_of, told_in
from cleveragents.formats.atif_schema import COPIED_MESSAGES
from cleveragents.formats.atif_steps import (
    Json,
    agent_step,
    boundary_step,
    event_step,
    failure_step,
    is_failed_request,
    prompt_step,
    tool_definition,
    totals,
    turn_metadata,
)
from cleveragents.formats.new_messages import Listener, News, messages_in


class TrajectoryBuilder:
    def __init__(self, contexts: ContextSeries, plan_id: str, trajectory_id: str, depth: int) -> None:
        self.depth = depth
        self._contexts, self._plan_id, self._id = contexts, plan_id, trajectory_id
        self._agent: Json = {}
        self._tools: dict[str, Json] = {}
        self._last_tools: list[Any] = []
        self._steps: list[Json] = []
        self._subagents: list[TrajectoryBuilder] = []
        self._results: dict[str, tuple[Json, Json]] = {}
        """Each decision's step and result, for a sub-agent to hang under."""
        self._prompts: list[Json] = []
        """These and events are held back until the next context shows what came before them."""
        self._compaction: tuple[Json, str] | None = None
        """The step and summary of a recorded compaction that no context has followed yet."""
        self._opening: list[Json] = []
        self._closing: list[Json] = []
        self._listener = Listener()
        self._said: set[str] = set()
        self._calls: set[str] = set()
        self._waiting: dict[str | None, Json] = {}
        """The step of each call that has no result yet, by the call's id."""
        self._last_turn: Json = {}
        self._observed: list[Any] = []

    def add(self, turn: Sequence[Decision], reply: Decision) -> None:
        first = turn[0]
        match first.metadata:
            case {"source": {"agent": {"name": str(name), "version": str(version)}}}:
                self._agent = {"name": name, "version": version} | self._agent
        if (event := turn_metadata(first).event) == "compaction":
            self._flush()
            self._steps.append(boundary_step("compaction", first))
            self._compaction = self._steps[-1], first.rationale
        elif event:
            self._prompts.append(event_step(first))
        elif first.decision_type in PROMPT_TYPES and len(turn) == 1:
            self._prompts.append(prompt_step(first))
            # A correction's context is the original's, with the words that it replaces.
            if not (first.is_correction or self._opening):
                self._opening = messages_in(self._contexts.get_context(reply.decision_id))
            self._closing += messages_in(turn_metadata(first).unanswered_messages)
        else:
            self._take_in(self._contexts.read(reply.decision_id), reply)
            if is_failed_request(first) and len(turn) == 1:
                self._steps.append(failure_step(first))
            else:
                self._add_turn(turn, reply)

    def delegate(self, spawn_id: str, parent_id: str) -> TrajectoryBuilder:
        if parent_id in self._results:
            step, result = self._results[parent_id]
        else:
            self._flush()
            step, result = self._holder(), {}
        if result.keys().isdisjoint(("content", "subagent_trajectory_ref")):
            _observe(step, result)
        result.setdefault("subagent_trajectory_ref", []).append({"trajectory_id": spawn_id})
        self._subagents.append(TrajectoryBuilder(self._contexts, self._plan_id, spawn_id, self.depth + 1))
        return self._subagents[-1]

    def finish(self) -> Json:
        self._flush()
        self._observed = []
        self._tell(list(told_in(self._closing)))
        tools = present(tool_definitions=list(self._tools.values()) or None)
        return present(
            schema_version="ATIF-v1.8",
            session_id=self._plan_id,
            trajectory_id=self._id,
            agent={"name": "unknown", "version": "unknown"} | self._agent | tools,
            steps=[{"step_id": number, **step} for number, step in enumerate(self._steps, 1)],
            final_metrics=totals(self._steps),
            subagent_trajectories=[subagent.finish() for subagent in self._subagents] or None,
        )

    def _add_turn(self, turn: Sequence[Decision], reply: Decision) -> None:
        if not self._results:
            self._agent = present(name=reply.actor) | self._agent
        step, results = agent_step(turn, reply)
        self._steps.append(step)
        self._said.add(_words(step["message"]))
        self._last_turn, self._observed = step, []
        for decision, result in zip(turn, results, strict=True):
            self._results[decision.decision_id] = step, result
            if call_id := result.get("source_call_id"):
                self._calls.add(call_id)
                self._waiting[call_id] = step
            if decision.outcome:
                _observe(step, result)
                self._waiting.pop(call_id, None)
                self._observed.append(result["content"])

    def _take_in(self, context: GrowingContext | None, reply: Decision) -> None:
        """Add what the model was told since its last turn."""
        match context and context.value:
            case {"tools": list(tools)} if tools is not self._last_tools and all(isinstance(t, dict) for t in tools):
                self._last_tools = tools
                for tool in map(tool_definition, tools):
                    self._tools.setdefault(_name_of(tool), tool)
        news = self._listener.hear(context, was_replaced=self._compaction is not None, has_replied=bool(self._results))
        copied = {id(message) for message in (*news.kept, *_copied_in(context, reply))}
        told = list(told_in(news.messages))
        self._tell(self._start_again(told, news) if news.is_replacement else self._without_repeats(told), copied)
        self._flush()

    def _flush(self) -> None:
        """Add the prompts and events that no context has placed."""
        if opening := self._listener.begin(self._opening).messages:
            self._tell(self._without_repeats(list(told_in(opening))))
        self._steps += self._prompts
        self._prompts = []

    def _start_again(self, told: list[Told | ToolResult], news: News) -> list[Told | ToolResult]:
        """Mark the boundary, which takes the summary, and return the rest of the new context."""
        spoken = [each for each in told if isinstance(each, Told) and each.step["source"] != "agent"]
        if self._compaction:
            (step, text), self._compaction = self._compaction, None
            summary = next((each for each in spoken if text and each.text == text), None)
        else:
            summary = next((each for each in reversed(spoken) if each.message is news.summary), None)
            step = boundary_step("compaction" if summary else "replacement")
            self._steps.append(step)
        if summary:
            _observe(step, {"content": summary.step["message"]})
        self._waiting = {}
        return [each for each in told if each is not summary]

    def _without_repeats(self, told: list[Told | ToolResult]) -> list[Told | ToolResult]:
        """Less what only repeats a recorded turn or outcome, which has its step already."""
        return [each for each in told if not self._is_repeat(each)]

    def _is_repeat(self, told: Told | ToolResult) -> bool:
        if isinstance(told, Told) and told.step["source"] == "agent":
            if calls := told.step.get("tool_calls"):
                is_same = _asked(calls) == _asked(self._last_turn.get("tool_calls", ()))
                return is_same or any(call["tool_call_id"] in self._calls for call in calls)
            return not told.text or _words(told.text) in self._said
        content = told.step["message"] if isinstance(told, Told) else result_of(told, None)["content"]
        if content in self._observed:
            self._observed.remove(content)
            return True
        return isinstance(told, ToolResult) and told.call_id in self._calls and told.call_id not in self._waiting

    def _tell(self, told: Sequence[Told | ToolResult], copied: Collection[int] = ()) -> None:
        """Add steps, with each recorded prompt in its place. `copied` has the identities of messages seen before."""
        replies = (n for n, each in enumerate(told) if isinstance(each, Told) and each.step["source"] == "agent")
        last_reply = max(replies, default=-1)
        for number, each in enumerate(told):
            if isinstance(each, ToolResult):
                self._add_result(each)
                continue
            while self._prompts and self._prompts[0]["source"] == "system":
                self._steps.append(self._prompts.pop(0))
            prompt = self._take_prompt(each)
            # A user's words that a supplied reply answers are history too.
            is_history = number < last_reply and each.step["source"] == "user" and not prompt
            step: Json = prompt | each.step
            if is_history or id(each.message) in copied:
                step["is_copied_context"] = True
            self._steps.append(step)
            self._waiting |= {call["tool_call_id"]: step for call in step.get("tool_calls", ())}

    def _add_result(self, told: ToolResult) -> None:
        if step := self._waiting.pop(told.call_id, None):
            _observe(step, result_of(told, told.call_id))
            return
        last: Json = self._steps[-1] if self._steps else {"source": "user"}
        is_boundary = "context_management" in last.get("extra", ())
        answers_last = told.call_id is None and last["source"] != "user" and not is_boundary
        _observe(last if answers_last else self._holder(), result_of(told, None))

    def _holder(self) -> Json:
        """A system step at the end, for results that no action of the agent's asked for."""
        if not self._steps or (self._steps[-1]["source"], self._steps[-1]["message"]) != ("system", ""):
            self._steps.append({"source": "system", "message": ""})
        return self._steps[-1]

    def _take_prompt(self, told: Told) -> Json:
        text = told.text if told.step["source"] == "user" else None
        index = next((i for i, prompt in enumerate(self._prompts) if prompt["message"] == text), None)
        return {} if index is None else self._prompts.pop(index)


def _observe(step: Json, result: Json) -> None:
    step.setdefault("observation", {"results": []})["results"].append(result)


def _words(text: str) -> str:
    """Frameworks join the texts of one reply in ways of their own."""
    return "".join(text.split())


def _asked(calls: Sequence[Json]) -> list[tuple[str, Any]]:
    return [(call["function_name"], call["arguments"]) for call in calls]


def _name_of(tool: Json) -> str:
    match tool:
        case {"function": {"name": str(name)}}:
            return name
    return json.dumps(tool)


def _copied_in(context: GrowingContext | None, reply: Decision) -> list[Any]:
    """The messages that an imported trajectory marked as copied."""
    items, places = (context.items if context else None) or [], reply.metadata.get(COPIED_MESSAGES)
    if not isinstance(places, list):
        return []
    return [items[place] for place in places if type(place) is int and 0 <= place < len(items)]
