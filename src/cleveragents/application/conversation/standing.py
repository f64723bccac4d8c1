"""Reads a framework's plan as the run now stands, after corrections and re-runs."""

from collections.abc import Callable, Iterable, Sequence

from cleveragents.application.conversation.mapping import turn_id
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
    places = moved_places(decisions, {each.decision_id: each.sequence_number for each in decisions}.get)
    return sorted(decisions, key=lambda each: places.get(each.decision_id, each.sequence_number))


def moved_places(decisions: Iterable[Decision], number_of: Callable[[str], int | None]) -> dict[str, int]:
    """For each decision that `in_run_order` moves, the sequence number at which it comes."""
    places: dict[str, int] = {}
    for decision in decisions:
        about = TurnMetadata.from_metadata(decision.metadata)
        earlier = about.replayed_from or decision.corrects_decision_id or ""
        if (number := number_of(earlier)) is None:
            continue
        turn_began = number_of(about.same_turn_as or "")
        if not about.replayed_from or (decision.sequence_number if turn_began is None else turn_began) <= number:
            places[decision.decision_id] = places.get(earlier, number)
    return places


def standing_turns(decisions: Sequence[Decision]) -> list[tuple[list[Decision], Decision]]:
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
