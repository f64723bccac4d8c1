"""Tells a plan's conversations apart: each task begins one, and so does each sub-agent."""

from typing import NamedTuple

from cleveragents.application.ports import Transaction
from cleveragents.codec import large_values
from cleveragents.codec.bodies import read_body
from cleveragents.codec.json_data import decode
from cleveragents.domain.models.core.decision import DecisionType
from cleveragents.domain.models.core.turn import TurnMetadata


class Step(NamedTuple):
    decision_id: str
    number: int
    conversation: str | None  # The decision that began it. None is the first task's, and that of steps under no task.


def conversations_of(store: Transaction, plan_id: str) -> dict[str, Step]:
    """By id, each decision's place. A task that is corrected or repeated goes on with the original's conversation."""
    steps: dict[str, Step] = {}
    under: dict[str | None, str | None] = {}  # The conversation of each decision's children.
    has_task = False
    for number, (decision_id, parent_id, body, data) in enumerate(store.texts.outline(plan_id)):
        own = under[decision_id] = under.get(parent_id)
        if body is not None:
            fields = read_body(body)
            about = TurnMetadata.from_metadata(decode(large_values.joined(data or "{}", store.values.of(plan_id))))
            original = about.replayed_from or fields.get("corrects_decision_id")
            is_task = fields["decision_type"] == DecisionType.PROMPT_DEFINITION
            if original in steps:
                own, under[decision_id] = steps[original].conversation, under[original]
            elif is_task and parent_id is None:
                own = under[decision_id] = decision_id if has_task else None
                has_task = True
            elif not is_task and not about.handoff:
                # The decision to start a sub-agent was itself made in the outer conversation.
                under[decision_id] = decision_id
        steps[decision_id] = Step(decision_id, number, own)
    return steps
