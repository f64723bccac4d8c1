"""What a decision counts as. Stored facts and a plan's page both go by these rules."""

from collections.abc import Mapping
from typing import Any

from cleveragents.domain.facts import Ending
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.step_metadata import NEVER_STARTED
from cleveragents.domain.models.core.turn import was_not_run


def is_carried(metadata: Mapping[str, Any], *, is_correction: bool) -> bool:
    """Whether it is a step whose value was corrected or reused, so that its function did not run."""
    return "fingerprint" in metadata and (is_correction or isinstance(metadata.get("reused_from"), str))


def first_ending(metadata: Mapping[str, Any], *, is_correction: bool, is_call: bool) -> Ending:
    """As it is recorded. Its start or its outcome changes that, unless it is `GIVEN`."""
    if is_carried(metadata, is_correction=is_correction) or (is_correction and metadata.get("corrected") == "result"):
        return Ending.GIVEN
    return Ending.UNKNOWN if not is_correction and (is_call or metadata.get("irreversible") is True) else Ending.NONE


def outcome_ending(
    success: bool | None, result: Any, error: str | None, *, is_reused: bool, has_started: bool
) -> Ending:
    if is_reused:
        return Ending.GIVEN
    if error == NEVER_STARTED or was_not_run(result, error, has_started=has_started):
        return Ending.NOT_RUN
    return {True: Ending.SUCCEEDED, False: Ending.FAILED, None: Ending.UNKNOWN}[success]


def ending_of(decision: Decision) -> Ending:
    """For a decision that has been read."""
    outcome = decision.outcome
    is_call = outcome is None and decision.call is not None  # With an outcome, that no longer matters.
    first = first_ending(decision.metadata, is_correction=decision.is_correction, is_call=is_call)
    if first == Ending.GIVEN:
        return first
    if outcome is None:
        return Ending.UNKNOWN if decision.is_started else first
    is_reused, has_started = bool(outcome.reused_from), outcome.started_at is not None
    return outcome_ending(outcome.success, outcome.result, outcome.error, is_reused=is_reused, has_started=has_started)
