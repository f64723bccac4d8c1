"""The counts at the top of a plan's page. They equal those of the plan's `PlanSummary`."""

from typing import Any

from cleveragents.application.pricing import is_original
from cleveragents.domain.facts import Ending
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.step_metadata import NEVER_STARTED
from cleveragents.domain.models.core.turn import Usage, was_not_run
from cleveragents.presentation import steps
from cleveragents.presentation.terminal.amounts import cost_in_words, short_count
from cleveragents.presentation.web.reading import Reading
from cleveragents.presentation.web.times import durations, milliseconds_in


def totals_of(reading: Reading) -> dict[str, Any]:
    """The summary itself is not read, since it may be of a later head, and a damaged plan may have none."""
    decisions = reading.decisions
    endings = list(map(ending_of, decisions))
    used = list(filter(None, map(paid_usage, decisions)))
    sent, written = sum(each.input_tokens for each in used), sum(each.output_tokens for each in used)
    lasted, between_runs = durations(decisions, reading.times) if reading.times else (None, None)
    return {
        "decisions": len(decisions),
        "reused": sum(each.reused_from is not None for each in decisions),
        "waiting": sum(
            steps.is_waiting(each) or (steps.is_held(each) and not each.is_superseded) for each in decisions
        ),
        "corrections": sum(each.is_correction and not steps.is_repetition(each) for each in decisions),
        "failures": endings.count(Ending.FAILED),
        "unknown_outcomes": endings.count(Ending.UNKNOWN),
        "input_tokens": sent,
        "output_tokens": written,
        "tokens": short_count(sent + written),
        "cost": cost_in_words(decisions) if used else "",
        "milliseconds": milliseconds_in(lasted),
        "between_runs": milliseconds_in(between_runs),
    }


def paid_usage(decision: Decision) -> Usage | None:
    """The tokens of its model call, unless a later run only repeated that."""
    return decision.usage if "usage" in decision.metadata and is_original(decision) else None


def ending_of(decision: Decision) -> Ending:
    """What the plan's summary counts the decision as."""
    outcome, is_copy = decision.outcome, decision.is_correction or decision.reused_from is not None
    if is_copy and (steps.is_step(decision) or steps.has_given_result(decision)):
        return Ending.GIVEN
    if outcome is None:
        is_begun = not decision.is_correction and (decision.is_irreversible or decision.call is not None)
        return Ending.UNKNOWN if is_begun or decision.is_started else Ending.NONE
    if outcome.reused_from:
        return Ending.GIVEN
    has_started = outcome.started_at is not None
    if outcome.error == NEVER_STARTED or was_not_run(outcome.result, outcome.error, has_started=has_started):
        return Ending.NOT_RUN
    return {True: Ending.SUCCEEDED, False: Ending.FAILED, None: Ending.UNKNOWN}[outcome.success]
