"""The counts at the top of a plan's page."""

from typing import Any

from cleveragents.presentation.steps import is_held, is_repetition, is_waiting
from cleveragents.presentation.web.reading import Reading
from cleveragents.presentation.web.times import extent


def totals_of(reading: Reading) -> dict[str, Any]:
    decisions = reading.decisions
    # A reused step is counted where it ran.
    originals = [decision for decision in decisions if not decision.reused_from]
    outcomes = [decision.outcome for decision in originals if decision.outcome]
    first, last = extent(reading.times) if reading.times else (None, None)
    return {
        "decisions": len(originals),
        "reused": len(decisions) - len(originals),
        "waiting": sum(is_waiting(each) or (is_held(each) and not each.is_superseded) for each in decisions),
        "corrections": sum(decision.is_correction and not is_repetition(decision) for decision in decisions),
        "failures": sum(outcome.success is False for outcome in outcomes),
        "milliseconds": round((last - first).total_seconds() * 1000) if first and last else None,
    }
