"""When each decision was made, and when its work began and ended."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from cleveragents.application.conversation.standing import is_frameworks_task
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import TurnFacts, TurnMetadata
from cleveragents.presentation import steps
from cleveragents.presentation.web.listing import Listing

# A turn that is recorded this soon after its reply was recorded as it happened.
_PROMPTLY = timedelta(minutes=1)


class Times(NamedTuple):
    """A decision's place on the timeline. `end` is None if it is not known to have lasted."""

    made: datetime
    start: datetime
    end: datetime | None
    asked: datetime | None
    """When the model was asked for it."""


def times_of(listing: Listing) -> list[Times]:
    """One for each decision, or none for an imported run whose source states no times."""
    decisions, turns = listing.decisions, listing.each(_turn_of)
    stated = [turn.started_at for turn in turns if turn.started_at]
    is_imported = bool(decisions) and TurnMetadata.from_metadata(decisions[0].metadata).import_fingerprint is not None
    if len(stated) > 1 and (is_imported or not any(map(_is_live, decisions, turns))):
        found, latest = [], stated[0]
        for decision, turn in zip(decisions, turns, strict=True):
            latest = turn.started_at or latest
            found.append(_times(decision, turn, latest, None))
        return found
    if is_imported:
        return []  # The time that an import took says nothing about the run.
    return listing.each(_recorded_times)


def _turn_of(decision: Decision) -> TurnFacts:
    return TurnFacts.from_metadata(decision.metadata, is_correction=decision.is_correction)


def _recorded_times(decision: Decision) -> Times:
    turn = _turn_of(decision)
    return _times(
        decision, turn if _is_live(decision, turn) else TurnFacts(), decision.created_at, _outcome_time(decision)
    )


def durations(decisions: Sequence[Decision], times: Sequence[Times]) -> tuple[timedelta, timedelta | None]:
    """How long the run and its re-runs lasted, and the time between them. That is None if nothing was re-run."""
    runs: list[list[datetime]] = [[]]
    for decision, each in zip(decisions, times, strict=True):
        if not steps.is_marked_correction(decision):
            runs[-1] += filter(None, each)
        else:
            # A person made it, at no run's time. Only its tool's work belongs to the re-run.
            has_run = decision.outcome and decision.outcome.started_at and not decision.reused_from
            runs.append([each.start, each.end or each.start] if has_run else [])
    spans = sorted((min(moments), max(moments)) for moments in runs if moments)
    if not spans:
        return timedelta(), None
    between, (first, last) = timedelta(), spans[0]
    for start, end in spans[1:]:
        between, last = between + max(start - last, timedelta()), max(last, end)
    return last - first - between, between or None


def milliseconds_in(length: timedelta | None) -> int | None:
    return None if length is None else round(length / timedelta(milliseconds=1))


def _is_live(decision: Decision, turn: TurnFacts) -> bool:
    if turn.started_at is None:
        return is_frameworks_task(decision)
    return abs(decision.created_at - turn.started_at - (turn.duration or timedelta())) < _PROMPTLY


def _outcome_time(decision: Decision) -> datetime | None:
    return decision.outcome.recorded_at if decision.outcome else None


def _times(decision: Decision, turn: TurnFacts, made: datetime, settled: datetime | None) -> Times:
    outcome, asked = decision.outcome, turn.started_at
    if decision.reused_from:
        return Times(made, made, None, None)
    if outcome and outcome.started_at:
        return Times(made, outcome.started_at, outcome.ended_at or settled, asked)
    if decision.call:
        # The wait for a refusal is no tool's time.
        return Times(made, made, settled if decision.is_effect else None, asked)
    if asked and turn.duration is not None and turn.duration < datetime.max.replace(tzinfo=asked.tzinfo) - asked:
        return Times(made, asked, asked + turn.duration, asked)
    return Times(made, made, settled, asked)
