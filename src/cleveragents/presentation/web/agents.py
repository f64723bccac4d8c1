"""Which agent made each decision of a run that has several."""

from collections.abc import Sequence

from cleveragents.application.conversation.mapping import earlier_call, is_event, is_subagent
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.presentation import steps

_OF_PEOPLE = (DecisionType.PROMPT_DEFINITION, DecisionType.USER_INTERVENTION)
_UNNAMED = "agent"


def agents_in(decisions: Sequence[Decision]) -> dict[str, str]:
    """Each one's name by id, or nothing for a run of one agent. What people said or did has no agent."""
    if len({each.actor for each in decisions if each.decision_type not in _OF_PEOPLE}) < 2 and not any(
        map(is_subagent, decisions)
    ):
        return {}
    names: dict[str, str] = {}
    tasks: dict[str | None, Decision | None] = {}  # The task of the sub-agent in whose conversation each one lies.
    for decision in decisions:
        own, parent = decision.decision_id, decision.parent_decision_id or ""
        task = tasks[own] = decision if is_subagent(decision) else tasks.get(parent)
        if decision.decision_type in _OF_PEOPLE or is_event(decision):
            continue
        if task is decision:
            # A sub-agent without a name of its own is known by the number of its task.
            is_distinct = decision.actor and decision.actor != names.get(parent)
            name = decision.actor if is_distinct else f"{decision.actor or 'sub-agent'} #{decision.sequence_number}"
        elif earlier_call(decision) is not None and not decision.is_correction:
            continue  # Its actor may be the person who edited it.
        else:
            name = steps.speaker_of(decision) if decision.is_correction else decision.actor
            if task and name in (None, task.actor):
                name = names.get(task.decision_id)
            elif name is None and (decision.call or decision.decision_type == DecisionType.RESPONSE):
                name = _UNNAMED
        if name:
            names[own] = name
    return names if len(set(names.values())) > 1 else {}
