"""A run as what was done in it, without ids and times."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any

from cleveragents.application.conversation.mapping import is_subagent, read_text, turn_id
from cleveragents.application.conversation.standing import in_run_order
from cleveragents.application.conversation.user_words import ContextReader, quoted_user, said_before
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import StepMetadata, is_nested

# The start of a text is enough to tell which of several it resembles most.
_COMPARED_CHARACTERS = 400


@dataclass(eq=False)
class Deed:
    """A standing decision, in the terms by which it is compared.

    Attributes:
        decision: The decision.
        kind: Equal for steps that may be versions of each other, such as two calls to one tool.
        arguments: Those of a call, as JSON, or the hash of those of a step of `svc.run`.
        text: What was said or chosen, if it is no call.
        result: A hash of how it turned out.
        turn: Equal for calls that were made together.
        is_keyed: Whether it is a step of `svc.run`, whose kind names it wherever it stands.
        user_said: What the user said just before, if no decision records it.
        answers: The words of the user that it directly answers, wherever they are recorded.
        inner: What happened inside it: a call's sub-agent, that one's turns, or a step's nested steps.
    """

    decision: Decision
    kind: tuple[object, ...]
    arguments: str
    text: str
    result: bytes
    turn: str
    is_keyed: bool
    user_said: str | None = None
    answers: str | None = None
    inner: list["Deed"] = field(default_factory=list)

    @cached_property
    def action(self) -> tuple[object, ...]:
        """Equal for steps that did the same, whatever came of it."""
        return self.kind, self.arguments, self.text

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", (self.text or self.arguments)[:_COMPARED_CHARACTERS].lower()))


def deeds_of(svc: ContextReader, decisions: Sequence[Decision]) -> list[Deed]:
    """The outermost standing steps. Sub-agents that ran at the same time are sorted out, each into its own call."""
    by_id = {each.decision_id: each for each in decisions}
    deeds = {each.decision_id: _deed(each) for each in decisions if not each.is_superseded}
    holders: dict[str, Deed | None] = {}
    for decision in decisions:
        parent = by_id.get(decision.parent_decision_id or "")
        if (deed := deeds.get(decision.decision_id)) and quoted_user(decision):
            deed.user_said = said_before(svc, decision, parent)
            deed.answers = deed.user_said or (parent.chosen_option if parent else None)
        if parent is None:
            holders[decision.decision_id] = None
        elif parent.decision_id in deeds and parent.decision_id in holders and _lies_inside(decision, parent):
            holders[decision.decision_id] = deeds[parent.decision_id]
        else:
            holders[decision.decision_id] = holders.get(parent.decision_id)
    outermost: list[Deed] = []
    for decision in in_run_order(decisions):
        if deed := deeds.get(decision.decision_id):
            holder = holders[decision.decision_id]
            (holder.inner if holder else outermost).append(deed)
            if original := by_id.get(decision.corrects_decision_id or ""):
                deed.turn = turn_id(original)
    return outermost


def _lies_inside(decision: Decision, parent: Decision) -> bool:
    return is_subagent(parent) or is_nested(decision.metadata) or (is_subagent(decision) and parent.call is not None)


def _deed(decision: Decision) -> Deed:
    call, step = decision.call, StepMetadata.from_metadata(decision.metadata)
    is_keyed = step.fingerprint is not None
    kind: tuple[object, ...]
    if is_keyed:
        # A step's context is its arguments.
        snapshot = decision.context_snapshot
        kind, arguments, text = ("step", step.step), snapshot.hot_context_hash if snapshot else "", read_text(decision)
    elif call:
        kind, arguments, text = ("call", call.name), _canonical(call.arguments), ""
    else:
        kind, arguments, text = _kind_of_choice(decision), "", read_text(decision)
    outcome = decision.outcome
    # An import seldom knows that a call succeeded, so only a failure counts.
    came = (outcome.success is False, outcome.error, outcome.result) if outcome else (False, None, None)
    result = sha256(_canonical((came, bool(call and not outcome))).encode()).digest()
    return Deed(decision, kind, arguments, text, result, turn_id(decision), is_keyed)


def _kind_of_choice(decision: Decision) -> tuple[object, ...]:
    """The question of a model's turn is made up from the step before, so it says nothing of this one."""
    if decision.decision_type == DecisionType.RESPONSE or (decision.is_correction and "tool" in decision.metadata):
        return ("reply",)
    if decision.decision_type == DecisionType.ERROR_RECOVERY and "model" in decision.metadata:
        return ("reply",)
    return decision.decision_type, decision.question


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False)
