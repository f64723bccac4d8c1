"""Write any plan as one ATIF v1.8 trajectory, with its sub-agents embedded.

Decisions become steps. What the system and the user said between them is taken from the contexts. A framework's
run that was corrected or re-run is written as it now stands.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, BinaryIO

from cleveragents.application.conversation.mapping import group_turns, turn_id
from cleveragents.application.conversation.standing import in_run_order, is_revised
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import ResourceNotFoundError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.formats.atif_schema import MAX_DEPTH
from cleveragents.formats.atif_steps import (
    Json,
    Told,
    agent_step,
    event_step,
    message_steps,
    present,
    prompt_step,
    superseded_part,
    tool_definition,
    totals,
    turn_metadata,
)
from cleveragents.formats.new_messages import ContextReader, messages_in, new_messages

_PROMPTS = ("prompt_definition", "user_intervention", "subplan_spawn")


def write_atif(
    svc: DecisionService, plan_id: str, stream: BinaryIO, *, progress: Callable[[int], object] | None = None
) -> None:
    decisions = svc.list_decisions(plan_id)
    if not decisions:
        raise ResourceNotFoundError(f"plan {plan_id!r} has no decisions to export; check its name")
    parents = {decision_id: links.parent for decision_id, links in svc.get_links(plan_id).items()}
    root = _Trajectory(plan_id, plan_id, depth=0)
    owners: dict[str | None, _Trajectory] = {}
    has_revisions = is_revised(decisions)
    turns = _standing_turns(decisions) if has_revisions else [(turn, turn[0]) for turn in group_turns(decisions)]
    for turn, reply in turns:
        first = turn[0]
        parent = parents.get(first.decision_id)
        owner = owners.get(parent, root)
        if first.decision_type == "subplan_spawn" and parent and owner.depth < MAX_DEPTH:
            owner = owner.delegate(first.decision_id, parent)
        owner.add(turn, reply, svc.get_context_bytes(reply.decision_id))
        owners |= {decision.decision_id: owner for decision in turn}
        if progress:
            progress(len(turn))
    trajectory = root.finish()
    if has_revisions:
        trajectory |= superseded_part(decisions, {reply.decision_id for _, reply in turns})
    for piece in json.JSONEncoder(ensure_ascii=False, indent=2).iterencode(trajectory):
        stream.write(piece.encode())
    stream.write(b"\n")


def _standing_turns(decisions: Sequence[Decision]) -> list[tuple[list[Decision], Decision]]:
    """Each turn that stands, and the decision that has its request, text and tokens, which may be superseded."""
    by_id = {each.decision_id: each for each in decisions}
    standing = {each.decision_id for each in decisions if not each.is_superseded}
    turns: dict[str, list[Decision]] = {}
    for each in in_run_order(decisions):
        if not each.is_superseded:
            # An appended correction supersedes nothing, so it is a turn beside its original.
            is_apart = each.corrects_decision_id in standing or turn_id(each) not in by_id
            turns.setdefault(each.decision_id if is_apart else turn_id(each), []).append(each)
    return [(turn, by_id[first_id]) for first_id, turn in turns.items()]


class _Trajectory:
    """Gathers the steps of one agent."""

    def __init__(self, plan_id: str, trajectory_id: str, depth: int) -> None:
        self.depth = depth
        self._plan_id, self._id = plan_id, trajectory_id
        self._agent: Json = {}
        self._steps: list[Json] = []
        self._subagents: list[_Trajectory] = []
        self._results: dict[str, tuple[Json, Json]] = {}
        """Each decision's step and result, for a sub-agent to hang under."""
        self._prompts: list[Json] = []
        """These and events are held back until the next context shows what came before them."""
        self._opening: list[Json] = []
        self._closing: list[Json] = []
        self._contexts = ContextReader()
        self._seen: list[Json] = []
        self._said: set[str] = set()
        self._calls: dict[str, bool] = {}
        """Whether each call has an outcome, by its id."""
        self._observed: list[Any] = []

    def add(self, turn: Sequence[Decision], reply: Decision, context_bytes: bytes | None) -> None:
        first, context = turn[0], self._contexts.read(context_bytes)
        match first.metadata:
            case {"source": {"agent": {"name": str(name), "version": str(version)}}}:
                self._agent = {"name": name, "version": version} | self._agent
        if turn_metadata(first).event:
            self._prompts.append(event_step(first))
            return
        if first.decision_type in _PROMPTS and len(turn) == 1:
            self._prompts.append(prompt_step(first))
            if not first.is_correction:  # Its context is the original's, with the words that it replaces.
                self._opening = self._opening or messages_in(context)
            self._closing += messages_in(turn_metadata(first).unanswered_messages)
            return
        self._catch_up(messages_in(context))
        if not self._results:
            self._agent = present(name=reply.actor) | self._agent
        match context:
            case {"tools": [*tools]} if tools and all(isinstance(tool, dict) for tool in tools):
                self._agent.setdefault("tool_definitions", [tool_definition(tool) for tool in tools])
        step, results = agent_step(turn, reply)
        self._steps.append(step)
        self._said.add(step["message"])
        self._observed = []
        for decision, result in zip(turn, results, strict=True):
            self._results[decision.decision_id] = step, result
            self._calls[result.get("source_call_id", decision.decision_id)] = decision.outcome is not None
            if decision.outcome:
                _observe(step, result)
                self._observed.append(result["content"])

    def delegate(self, spawn_id: str, parent_id: str) -> _Trajectory:
        if parent_id in self._results:
            step, result = self._results[parent_id]
        else:
            self._catch_up([])
            step, result = {"source": "system", "message": ""}, {}
            self._steps.append(step)
        if result.keys().isdisjoint(("content", "subagent_trajectory_ref")):
            _observe(step, result)
        result.setdefault("subagent_trajectory_ref", []).append({"trajectory_id": spawn_id})
        self._subagents.append(_Trajectory(self._plan_id, spawn_id, self.depth + 1))
        return self._subagents[-1]

    def finish(self) -> Json:
        self._catch_up([])
        steps = self._steps + [told.step for message in self._closing for told in message_steps(message)]
        return present(
            schema_version="ATIF-v1.8",
            session_id=self._plan_id,
            trajectory_id=self._id,
            agent={"name": "unknown", "version": "unknown"} | self._agent,
            steps=[{"step_id": number, **step} for number, step in enumerate(steps, 1)],
            final_metrics=totals(steps),
            subagent_trajectories=[subagent.finish() for subagent in self._subagents] or None,
        )

    def _catch_up(self, messages: list[Json]) -> None:
        """Add what the model was told since its last turn, with each recorded prompt in its place."""
        messages = messages or self._seen or self._opening
        new = new_messages(self._seen, messages) if self._seen or self._results else messages
        self._seen = messages
        for told in chain.from_iterable(map(message_steps, new)):
            while self._prompts and self._prompts[0]["source"] == "system":
                self._steps.append(self._prompts.pop(0))
            if not self._is_repeat(told):
                self._steps.append(self._take_prompt(told) | told.step)
        self._steps += self._prompts
        self._prompts = []

    def _take_prompt(self, told: Told) -> Json:
        text = told.text if told.step["source"] == "user" else None
        index = next((i for i, prompt in enumerate(self._prompts) if prompt["message"] == text), None)
        return {} if index is None else self._prompts.pop(index)

    def _is_repeat(self, told: Told) -> bool:
        """Whether a message only repeats a recorded turn or outcome, which has its step already."""
        step = told.step
        if step["source"] == "agent":
            return told.call_id in self._calls if "tool_calls" in step else not told.text or told.text in self._said
        content = step["observation"]["results"][0]["content"] if "observation" in step else step["message"]
        if content in self._observed:
            self._observed.remove(content)
            return True
        return told.call_id is not None and self._calls.get(told.call_id, False)


def _observe(step: Json, result: Json) -> None:
    step.setdefault("observation", {"results": []})["results"].append(result)
