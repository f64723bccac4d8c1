"""From a plan's entries to its facts and totals. Every back end counts by these rules and no others."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from cleveragents.application.finding.endings import first_ending, is_carried, outcome_ending
from cleveragents.application.ports import FactSource, Transaction
from cleveragents.application.pricing import cost_of
from cleveragents.codec import large_values
from cleveragents.codec.bodies import OUTCOME_FIELDS, read_body
from cleveragents.codec.json_data import decode
from cleveragents.domain.facts import LONGEST_TURN, Ending, Fact, PlanTotals, add_tokens, short_name
from cleveragents.domain.journal import OUTCOME, RECORDED, STARTED, exact_moment
from cleveragents.domain.models.core.decision import DecisionType

_MINUTE = 60_000_000
# A turn that is recorded so long after it ended was not recorded live.
_LONG_AGO = 60 * _MINUTE
# The last microsecond that a datetime holds, less a second for rounding.
_END_OF_TIME = 253_402_300_799_000_000
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError)


@dataclass
class PlanUpdate:
    """What some entries add to a plan's stored facts."""

    totals: PlanTotals
    facts: dict[str, Fact] = field(default_factory=dict)  # New and changed ones, by decision id.
    replaced: dict[str, Fact] = field(default_factory=dict)  # The stored ones that those take the place of.


def derive(
    store: Transaction, sources: Iterable[FactSource], stored: Mapping[str, PlanTotals], updates: dict[str, PlanUpdate]
) -> None:
    """Add entries to `updates`. Each plan's come in order, and follow its update or else its stored totals."""
    sources = list(sources)
    recorded = {each.decision_id for each in sources if each.kind == RECORDED}
    endings = (each for each in sources if each.kind in (OUTCOME, STARTED) and each.plan_id in stored)
    earlier = {each.decision_id: each.plan_id for each in endings if each.decision_id not in recorded}
    known = {fact.decision_id: fact for fact in store.facts.of_decisions(earlier)}
    for source in sources:
        if (update := updates.get(source.plan_id)) is None:
            totals = deepcopy(stored[source.plan_id]) if source.plan_id in stored else PlanTotals()
            update = updates[source.plan_id] = PlanUpdate(totals)
        update.totals.position = source.position
        if source.kind == RECORDED:
            _add_decision(store, update, source)
        elif source.kind in (OUTCOME, STARTED):
            if source.decision_id in known and source.decision_id not in update.facts:
                update.facts[source.decision_id] = update.replaced[source.decision_id] = known[source.decision_id]
            if source.decision_id in update.facts:
                _add_outcome(update, source)


def _add_decision(store: Transaction, update: PlanUpdate, source: FactSource) -> None:
    totals = update.totals
    if source.body is None:
        totals.turn_position = None
        return
    try:
        fact = _fact_of(store, totals, source)
    except _DAMAGE:
        # Its plan must still be listed, to be verified. A query that could depend on what it said is refused.
        is_dated = isinstance(source.created_at, int) and 0 <= source.created_at <= _END_OF_TIME
        time = totals.previous_happened_at or (source.created_at if is_dated else 0)
        fact = Fact(time, source.plan_id, source.position, source.decision_id, None, ending=int(Ending.DAMAGED))
        _extend(totals, time, None)
    else:
        add_tokens(totals.tokens, fact.model, fact.tokens)
        totals.cost += fact.cost or 0
        totals.unpriced_calls += fact.cost is None
        _extend(totals, fact.happened_at, fact.model_time)
    update.facts[fact.decision_id] = fact
    totals.unknown_outcomes += fact.ending == Ending.UNKNOWN
    totals.damaged += fact.ending == Ending.DAMAGED


def _fact_of(store: Transaction, totals: PlanTotals, source: FactSource) -> Fact:
    fields = read_body(source.body or "")
    metadata = decode(large_values.joined(source.data, store.values.of(source.plan_id))) if source.data else {}
    corrects, kind = fields.get("corrects_decision_id"), DecisionType(fields["decision_type"])
    is_correction = corrects is not None
    is_repeated = isinstance(metadata.get("replayed_from"), str) or is_carried(metadata, is_correction=is_correction)
    is_copy = is_correction or is_repeated
    is_later_call = (
        corrects is None
        and isinstance(metadata.get("same_turn_as"), str)
        and totals.turn_position is not None
        and source.position - totals.turn_position <= LONGEST_TURN
    )
    if not is_later_call:
        totals.turn_position = None if corrects else source.position
        totals.turn_model = short_name(source.model)
    if is_later_call and source.started_at is None:
        happened_at = totals.previous_happened_at
    else:
        # A plan's first entry repeats nothing in it, and `latest_starts` relies on the time that it states.
        happened_at = _time_of(store, totals, source, metadata, is_copy and source.position > 0)
    totals.previous_created_at, totals.previous_happened_at = int(source.created_at), happened_at
    if kind is DecisionType.PROMPT_DEFINITION and totals.task_id in (None, corrects, metadata.get("replayed_from")):
        totals.task_id = source.decision_id

    is_call = source.tool is not None and kind is DecisionType.TOOL_INVOCATION
    ending = first_ending(metadata, is_correction=is_correction, is_call=is_call)
    return Fact(
        happened_at=happened_at,
        plan_id=source.plan_id,
        position=source.position,
        decision_id=source.decision_id,
        decision_type=kind.value,
        actor=short_name(fields.get("actor")),
        tool=short_name(source.tool),
        model=short_name(source.model) or totals.turn_model,
        is_copy=int(is_copy),
        ending=int(ending),
        model_time=None if is_copy else source.duration,
        input_tokens=0 if is_copy else source.input_tokens or 0,
        output_tokens=0 if is_copy else source.output_tokens or 0,
        cached_tokens=0 if is_copy else source.cached_tokens or 0,
        reasoning_tokens=0 if is_copy else source.reasoning_tokens or 0,
        cost=0
        if is_copy
        else cost_of(metadata, fields["question"], fields["chosen_option"], exact_moment(happened_at)),
    )


def _time_of(
    store: Transaction, totals: PlanTotals, source: FactSource, metadata: Mapping[str, Any], is_copy: bool
) -> int:
    """The time that it states. Without one, that of the decision before it in an import, or else of its recording."""
    created_at, stated = int(source.created_at), None if is_copy else source.started_at
    if not 0 <= created_at <= _END_OF_TIME:
        raise ValueError("not a time")
    if not is_copy and "import_fingerprint" in metadata:
        totals.imported_at = created_at
        if stated is None:
            first = store.facts.first_stated_time(source.plan_id)
            return created_at if first is None else min(first, created_at)
        return stated
    goes_on = (
        totals.imported_at is not None
        and not is_copy
        and source.link is not None
        and created_at - totals.previous_created_at < _MINUTE
        and (stated is None or stated <= totals.imported_at)
    )
    if not goes_on:
        is_backdated = stated is not None and created_at - stated - (source.duration or 0) > _LONG_AGO
        totals.imported_at = created_at if is_backdated else None
    if stated is not None:
        return stated
    return totals.previous_happened_at if goes_on else created_at


def _add_outcome(update: PlanUpdate, source: FactSource) -> None:
    totals, fact = update.totals, update.facts[source.decision_id]
    if fact.ending in (Ending.GIVEN, Ending.DAMAGED):
        return
    try:
        ending = Ending.UNKNOWN if source.kind == STARTED else _ending_of(source)
    except _DAMAGE:
        ending = Ending.DAMAGED
        totals.damaged += 1
    has_run = Ending.UNKNOWN <= ending < Ending.DAMAGED
    update.facts[fact.decision_id] = fact._replace(ending=int(ending), tool_time=source.duration if has_run else None)
    totals.failures += (ending == Ending.FAILED) - (fact.ending == Ending.FAILED)
    totals.unknown_outcomes += (ending == Ending.UNKNOWN) - (fact.ending == Ending.UNKNOWN)
    if has_run and source.started_at is not None:
        _extend(totals, source.started_at, source.duration)


def _ending_of(source: FactSource) -> Ending:
    fields = read_body(source.body or "", OUTCOME_FIELDS)
    # A large result is not read, since it cannot be one of the library's own short ones.
    result = decode(source.data) if source.data and source.data.startswith('"not run') else None
    is_reused, has_started = bool(fields.get("reused_from")), source.started_at is not None
    return outcome_ending(fields["success"], result, fields["error"], is_reused=is_reused, has_started=has_started)


def _extend(totals: PlanTotals, start: int, duration: int | None) -> None:
    end = min(start + (duration or 0), _END_OF_TIME)
    start = min(start, end)
    totals.started_at = start if totals.started_at is None else min(totals.started_at, start)
    totals.ended_at = end if totals.ended_at is None else max(totals.ended_at, end)
