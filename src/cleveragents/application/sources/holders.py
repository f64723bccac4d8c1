"""Finds the decisions that said, were told or returned a value, from the decisions alone."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, product, takewhile
from operator import is_
from typing import Literal

from cleveragents.application.conversation.mapping import is_event, is_subagent
from cleveragents.application.sources.tokens import keys_in
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import ToolCall

Side = Literal["said", "gave"]
"""A model says its arguments, text and reasoning. A call gives its result, and a user's turn its words."""

_SIDES: tuple[Side, ...] = ("said", "gave")
_USERS = (DecisionType.PROMPT_DEFINITION, DecisionType.USER_INTERVENTION)


def is_users(decision: Decision) -> bool:
    return decision.decision_type in _USERS


def is_models(decision: Decision) -> bool:
    return decision.decision_type == DecisionType.RESPONSE or decision.call is not None


def shared_start(earlier: Sequence[Decision], later: Sequence[Decision]) -> int:
    """How many decisions at the start of two listings are the very same objects."""
    return sum(takewhile(bool, map(is_, earlier, later)))


@dataclass
class _Index:
    """By key, those that hold it among the first `length` decisions of a group."""

    holders: dict[str, list[Decision]] = field(default_factory=lambda: defaultdict(list))
    length: int = 0


class Holders:
    """A plan's decisions in groups, such as the calls with one id. A group is indexed when it is first searched."""

    def __init__(self, decisions: Sequence[Decision]) -> None:
        self.by_id: dict[str, Decision] = {}
        self._decisions: list[Decision] = []
        self._tasks: dict[str, Decision | None] = {}
        self._roots: dict[str, str] = {}
        self._groups: dict[Hashable, list[Decision]] = defaultdict(list)
        self._indexes: dict[tuple[Hashable, Side], _Index] = {}
        self._keys: dict[tuple[str, Side], frozenset[str]] = {}
        self.follow(decisions)

    def follow(self, decisions: Sequence[Decision]) -> None:
        """Go on to a later listing of the plan, at the cost of the decisions from the first new or changed one on."""
        unchanged = shared_start(self._decisions, decisions)
        while len(self._decisions) > unchanged:
            self._drop_last()
        for decision in decisions[unchanged:]:
            self._add(decision)

    def _drop_last(self) -> None:
        decision = self._decisions.pop()
        for group in self._groups_of(decision):
            self._groups[group].pop()
            for side in _SIDES:
                if (index := self._indexes.get((group, side))) and index.length > len(self._groups[group]):
                    index.length -= 1
                    for key in self._keys_of(decision, side):
                        index.holders[key].pop()
        for side in _SIDES:
            self._keys.pop((decision.decision_id, side), None)
        self.by_id.pop(decision.decision_id, None)

    def _add(self, decision: Decision) -> None:
        own, parent = decision.decision_id, decision.parent_decision_id or ""
        self._decisions.append(decision)
        self.by_id[own] = decision
        begins = is_subagent(decision) or (decision.decision_type == DecisionType.PROMPT_DEFINITION and not parent)
        self._tasks[own] = decision if begins else self._tasks.get(parent)
        self._roots[own] = self._roots.get(parent, own if begins else "")
        for group in self._groups_of(decision):
            self._groups[group].append(decision)

    def _groups_of(self, decision: Decision) -> list[Hashable]:
        names: list[Hashable] = []
        if call := decision.call:
            names = ["all", "turns", *_names_of(call)]
        elif is_users(decision):
            names = ["all", "users"] if is_event(decision) else ["all", "users", ("text", decision.chosen_option)]
        elif decision.decision_type == DecisionType.RESPONSE:
            names = ["all", "turns"]
        return list(product(self._scopes(decision), names))

    def task_of(self, decision: Decision) -> Decision | None:
        """The task of its conversation, which for a sub-agent is the sub-agent's own."""
        return self._tasks[decision.decision_id]

    def first_turn(self, decision: Decision) -> Decision:
        """The model's first turn in the same conversation."""
        turns = self._groups.get((self._scopes(decision)[0], "turns"), ())
        return next(self._before(decision, turns), decision)

    def holds(self, decision: Decision, side: Side, key: str) -> bool:
        return key in self._keys_of(decision, side)

    def earliest(self, reader: Decision, side: Side, key: str, *, nearby: bool = False) -> Decision | None:
        """The first before `reader` to hold a value: in its conversation, or unless `nearby` under the same root."""
        scopes = self._scopes(reader)[: 1 if nearby else 2]
        return next((each for scope in scopes for each in self._holding(reader, (scope, "all"), side, key)), None)

    def call_behind(self, reader: Decision, call: ToolCall, key: str) -> Decision | None:
        """The decision of a call whose result `reader` was shown. Ids repeat, in real runs and in re-runs."""
        for name in _names_of(call):
            for scope in self._scopes(reader):
                holding = self._index((scope, name), "gave").get(key, [])
                # A program may go on showing a result that has been corrected.
                replaced = (each for each in holding[:1] if each.sequence_number < reader.sequence_number)
                # The result may not have been recorded, or not as the model was told it.
                same_id = self._groups.get((scope, name), []) if call.id and name != "turns" else []
                if found := next(chain(self._before(reader, holding), replaced, self._before(reader, same_id)), None):
                    return found
        return None

    def turn_behind(self, reader: Decision, text: str, key: str) -> Decision | None:
        """The user's turn that a message holds, perhaps inside a template."""
        for scope in self._scopes(reader):
            equal = self._before(reader, self._groups.get((scope, ("text", text)), ()))
            inside = self._holding(reader, (scope, "users"), "gave", key)
            if found := next(equal, None) or next((each for each in inside if each.chosen_option in text), None):
                return found
        return None

    def _scopes(self, decision: Decision) -> list[Hashable]:
        task = self._tasks[decision.decision_id]
        return [("task", task and task.decision_id), ("root", self._roots[decision.decision_id]), "plan"]

    def _holding(self, reader: Decision, group: Hashable, side: Side, key: str) -> Iterator[Decision]:
        return self._before(reader, self._index(group, side).get(key, ()))

    def _index(self, group: Hashable, side: Side) -> dict[str, list[Decision]]:
        if (index := self._indexes.get((group, side))) is None:
            index = self._indexes[group, side] = _Index()
        for decision in self._groups.get(group, [])[index.length :]:
            for each in self._keys_of(decision, side):
                index.holders[each].append(decision)
            index.length += 1
        return index.holders

    def _before(self, reader: Decision, decisions: Iterable[Decision]) -> Iterator[Decision]:
        """Those that stood when `reader` was recorded. Of a run and its re-run, that leaves the reader's own."""
        outdated = []
        for decision in decisions:
            if decision.sequence_number >= reader.sequence_number:
                break
            successor = self.by_id.get(decision.superseded_by or "")
            if successor and successor.sequence_number <= reader.sequence_number:
                continue
            if decision.is_superseded and not reader.is_superseded:
                outdated.append(decision)
            else:
                yield decision
        yield from outdated

    def _keys_of(self, decision: Decision, side: Side) -> frozenset[str]:
        if (decision.decision_id, side) not in self._keys:
            self._keys[decision.decision_id, side] = keys_in(_side_of(decision, side))
        return self._keys[decision.decision_id, side]


def _side_of(decision: Decision, side: Side) -> object:
    if is_users(decision):
        return [decision.chosen_option, decision.rationale] if side == "gave" else None
    if side == "gave":
        return decision.outcome and [decision.outcome.result, decision.outcome.error]
    call = decision.call
    return [call.arguments if call else decision.chosen_option, decision.rationale, decision.actor_reasoning]


def _names_of(call: ToolCall) -> list[Hashable]:
    """The groups of a call, from the narrowest to the widest."""
    exact = ("call", call.id, call.name, json.dumps(call.arguments, sort_keys=True))
    return [exact, ("id", call.id) if call.id else ("tool", call.name), "turns"]
