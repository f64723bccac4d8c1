"""What the decisions of a turn hold, and the way back from decisions to turns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cleveragents.application.conversation import labels
from cleveragents.application.redaction import Redactor
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import Reply, ToolCall, TurnMetadata

NO_TEXT = "(no text)"
PROMPT_TYPES = (DecisionType.PROMPT_DEFINITION, DecisionType.USER_INTERVENTION, DecisionType.SUBPLAN_SPAWN)


@dataclass(frozen=True)
class Utterance:
    """What one decision of a conversation says, before it has a place in the plan. The fields are `Decision`'s."""

    decision_type: DecisionType
    chosen_option: str
    metadata: Mapping[str, Any] = field(default_factory=dict)
    rationale: str = ""
    actor_reasoning: str | None = None


def utterance_of_text(
    decision_type: DecisionType, text: str, reasoning: str | None = None, rationale: str = ""
) -> Utterance:
    """A prompt or a response. A chosen option may not be blank, so blank text moves to the metadata."""
    if text.strip():
        return Utterance(decision_type, text, {}, rationale, reasoning)
    return Utterance(decision_type, NO_TEXT, TurnMetadata(blank_text=text).to_metadata(), rationale, reasoning)


def utterances_of_reply(reply: Reply, redactor: Redactor) -> list[Utterance]:
    """One for each call, or else a response. The first call has the reply's text and reasoning, the rest an excerpt."""
    if not reply.calls:
        return [utterance_of_text(DecisionType.RESPONSE, reply.text, reply.reasoning)]
    first, *others = reply.calls
    excerpt = labels.excerpt(reply.text, redactor) if others else ""
    return [
        _utterance_of_call(first, reply.text, reply.reasoning, redactor),
        *(_utterance_of_call(call, excerpt, None, redactor) for call in others),
    ]


def _utterance_of_call(call: ToolCall, rationale: str, reasoning: str | None, redactor: Redactor) -> Utterance:
    metadata = {**(call.metadata or {}), **TurnMetadata.of_tool_call(call).to_metadata()}
    return Utterance(DecisionType.TOOL_INVOCATION, labels.describe_call(call, redactor), metadata, rationale, reasoning)


def group_turns(decisions: Iterable[Decision]) -> list[list[Decision]]:
    """Gather the calls that a model made together. Every other decision, and every correction, is a group of one."""
    turns: dict[str, list[Decision]] = {}
    for decision in decisions:
        turns.setdefault(decision.decision_id if decision.is_correction else turn_id(decision), []).append(decision)
    return list(turns.values())


def turn_id(decision: Decision) -> str:
    """The id of the first decision of this one's turn."""
    return TurnMetadata.from_metadata(decision.metadata).same_turn_as or decision.decision_id


def earlier_call(decision: Decision) -> int | None:
    """The sequence number of the call that this one repeats or replaces."""
    return TurnMetadata.from_metadata(decision.metadata).earlier_call


def with_arguments(call: Decision, arguments: Any) -> Decision:
    """A copy of the call, as if it had these arguments."""
    return call.model_copy(update={"metadata": call.metadata | TurnMetadata(arguments=arguments).to_metadata()})


def read_text(decision: Decision) -> str:
    """The text of a prompt or a response, as it was given."""
    blank = TurnMetadata.from_metadata(decision.metadata).blank_text if decision.chosen_option == NO_TEXT else None
    return decision.chosen_option if blank is None else blank


def is_prompt(decision: Decision) -> bool:
    """Whether a model's turns may hang under it."""
    return decision.decision_type in PROMPT_TYPES and not is_event(decision)


def is_event(decision: Decision) -> bool:
    """Whether it records something beside the conversation, such as a person's review of a call."""
    return "event" in decision.metadata and TurnMetadata.from_metadata(decision.metadata).event is not None


def is_handoff(decision: Decision) -> bool:
    """Whether another agent takes over the conversation here."""
    return TurnMetadata.from_metadata(decision.metadata).handoff is True


def is_subagent(decision: Decision) -> bool:
    """Whether it is the task of a sub-agent, which has a conversation of its own."""
    return decision.decision_type == DecisionType.SUBPLAN_SPAWN and not is_handoff(decision)
