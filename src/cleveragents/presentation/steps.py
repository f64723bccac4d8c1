"""What every view says of a run's steps: that one waits, or that its effect outlasts it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision


def as_shown(svc: DecisionService, decisions: Iterable[Decision]) -> Iterator[Decision]:
    """One plan's decisions, with what only the rest of the plan tells of whether a call ran."""
    from cleveragents.presentation.unfinished import completed  # `--help` must not load the models.

    return completed(svc, decisions)


def is_held(decision: Decision) -> bool:
    """Whether it is a call at which the run paused for a person. Only `as_shown` finds that out."""
    from cleveragents.presentation.unfinished import HeldCall  # `--help` must not load the models.

    return isinstance(decision, HeldCall)


def speaker_of(decision: Decision) -> str | None:
    """The agent whose turn a correction replaces. Only `as_shown` finds that out."""
    from cleveragents.presentation.unfinished import ShownDecision  # `--help` must not load the models.

    return decision.speaker if isinstance(decision, ShownDecision) else None


def is_step(decision: Decision) -> bool:
    from cleveragents.domain.models.core.step_metadata import StepMetadata  # `--help` must not load the models.

    return StepMetadata.from_metadata(decision.metadata).fingerprint is not None


def is_question(decision: Decision) -> bool:
    """Whether `run.ask` put it to a person. Its alternatives are then the options, and it has no choice."""
    from cleveragents.domain.models.core.step_metadata import asks_a_person  # `--help` must not load the models.

    return asks_a_person(decision.metadata)


def is_waiting(decision: Decision) -> bool:
    return not decision.is_superseded and is_question(decision)


def shown_choice(decision: Decision) -> str:
    """A question's stored choice says that it waits, and stays so after it is answered."""
    return "(no longer waiting)" if decision.is_superseded and is_question(decision) else decision.chosen_option


def is_marked_irreversible(decision: Decision) -> bool:
    """The mark stays with the step that ran, so that a reuse of it does not read as a second effect."""
    return decision.is_irreversible and not decision.reused_from


def is_marked_correction(decision: Decision) -> bool:
    """The mark stays with the correction itself, so that a reuse of it does not read as a second one."""
    return decision.is_correction and not (decision.reused_from and is_repetition(decision))


def is_repetition(decision: Decision) -> bool:
    """Whether it repeats an earlier choice. A call may be new although its result is reused, and the reverse."""
    return "replayed_from" in decision.metadata if decision.call else decision.reused_from is not None


def is_left_out_mark(decision: Decision) -> bool:
    """Whether it stands in for the steps that a re-run did not do again."""
    return decision.metadata.get("event") == "left_out"


def is_marked_superseded(decision: Decision) -> bool:
    """The mark for left-out steps is superseded only to keep it out of the standing run."""
    return decision.is_superseded and not is_left_out_mark(decision)


def has_given_result(decision: Decision) -> bool:
    """Whether a person supplied the call's result, so that no tool gave it."""
    return decision.metadata.get("corrected") == "result" and decision.call is not None


def is_new_failure(decision: Decision) -> bool:
    """A failure that a re-run reused is counted where it happened."""
    return decision.outcome is not None and decision.outcome.success is False and not decision.reused_from


def is_dimmed(decision: Decision) -> bool:
    """Superseding a decision does not undo its effect, so an effect is never dimmed or hidden."""
    return decision.is_superseded and not decision.is_effect


def lasting_effect(decision: Decision) -> str | None:
    """For a superseded effect, what is known of it. A step that failed or was cut off may have got part of the way."""
    if not (decision.is_superseded and decision.is_effect):
        return None
    return "took effect" if decision.outcome and decision.outcome.success else "effect unknown"
