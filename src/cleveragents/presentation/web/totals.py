"""The counts at the top of a plan's page. They equal those of the plan's `PlanSummary`."""

from typing import Any

from cleveragents.application.finding.endings import ending_of
from cleveragents.application.pricing import is_original
from cleveragents.domain.facts import Ending
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Usage
from cleveragents.presentation import steps
from cleveragents.presentation.terminal.amounts import cost_in_words, short_count
from cleveragents.presentation.web.reading import Reading
from cleveragents.presentation.web.times import durations, milliseconds_in


def totals_of(reading: Reading) -> dict[str, Any]:
    """The summary itself is not read, since it may be of a later head, and a damaged plan may have none."""
    decisions, listing = reading.decisions, reading.listing
    endings = listing.each(ending_of)
    used = list(filter(None, listing.each(paid_usage)))
    sent, written = sum(each.input_tokens for each in used), sum(each.output_tokens for each in used)
    lasted, between_runs = durations(decisions, reading.times) if reading.times else (None, None)
    return {
        "decisions": len(decisions),
        "reused": sum(listing.each(_is_reused)),
        "waiting": sum(listing.each(_waits)),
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


def _waits(decision: Decision) -> bool:
    return steps.is_waiting(decision) or (steps.is_held(decision) and not decision.is_superseded)


def _is_reused(decision: Decision) -> bool:
    return decision.reused_from is not None
