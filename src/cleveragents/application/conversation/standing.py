"""Reads a framework's plan as the run now stands, after corrections and re-runs."""

from collections.abc import Sequence

from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import TurnMetadata


def is_frameworks_task(decision: Decision) -> bool:
    """Whether a framework's recorder began a conversation with it, which can therefore be re-run."""
    return "recorder" in decision.metadata and TurnMetadata.from_metadata(decision.metadata).recorder is not None


def is_revised(decisions: Sequence[Decision]) -> bool:
    """Whether a framework recorded the plan, and some of its run has since been superseded."""
    return any(each.is_superseded for each in decisions) and any(map(is_frameworks_task, decisions))


def in_run_order(decisions: Sequence[Decision]) -> list[Decision]:
    """A correction comes where its original did, and so does a call that was made again within its turn."""
    numbers = {each.decision_id: each.sequence_number for each in decisions}
    places = dict(numbers)
    for decision in decisions:
        about = TurnMetadata.from_metadata(decision.metadata)
        earlier = about.replayed_from or decision.corrects_decision_id or ""
        if earlier not in numbers:
            continue
        turn_began = numbers.get(about.same_turn_as or "", decision.sequence_number)
        if not about.replayed_from or turn_began <= numbers[earlier]:
            places[decision.decision_id] = places[earlier]
    return sorted(decisions, key=lambda each: places[each.decision_id])
