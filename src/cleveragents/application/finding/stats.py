"""Adds decisions up by tool, model, day or label."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import starmap
from typing import NamedTuple

from cleveragents.application.finding.catching_up import pending_for
from cleveragents.application.finding.containing import facts_containing
from cleveragents.application.finding.newest import admitted, refuse_if_damaged
from cleveragents.application.finding.summaries import cost_fields, token_fields
from cleveragents.application.ports import Transaction
from cleveragents.domain.arguments import check_text
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.facts import DAY, Criteria, Ending, Fact, Grouping, Member, Tally, add_tokens
from cleveragents.domain.journal import exact_moment
from cleveragents.domain.labels import check_label
from cleveragents.domain.models.core.filters import Filters
from cleveragents.domain.models.core.results import StatsRow

_ROUND_TIMES = (DAY, DAY // 24, DAY // (24 * 60))
_GROUPINGS = {"tool": Grouping("tool"), "model": Grouping("model"), "day": Grouping("day")}


def grouping_of(by: object) -> Grouping:
    text = check_text(by, "by")
    if text.startswith("label:"):
        return Grouping("label", check_label(text.removeprefix("label:"), "")[0])
    if text not in _GROUPINGS:
        raise ValidationError('by must be "tool", "model", "day" or "label:NAME"')
    return _GROUPINGS[text]


@dataclass
class _Group:
    decisions: int = 0
    endings: Counter[int] = field(default_factory=Counter)
    tokens: dict[str, list[int]] = field(default_factory=dict)
    durations: list[int] = field(default_factory=list)
    cost: int = 0
    unpriced_calls: int = 0

    def add(self, tally: Tally, grouping: Grouping, sign: int) -> None:
        self.decisions += sign * tally.decisions * _counts(tally, grouping)
        self.endings[tally.ending] += sign * tally.decisions
        add_tokens(self.tokens, tally.model, [sign * count for count in tally.tokens])
        self.cost += sign * tally.cost
        self.unpriced_calls += sign * tally.unpriced_calls
        if sign > 0:
            self.durations += tally.durations
        else:
            for duration in tally.durations:
                self.durations.remove(duration)


class _Sums(NamedTuple):
    added: list[Tally]
    outdated: list[Tally]  # To be taken off those.
    plans: Counter[str | int]


def get_stats(store: Transaction, grouping: Grouping, filters: Filters) -> list[StatsRow]:
    sums = _sums(store, grouping, filters)
    groups: dict[str | int, _Group] = defaultdict(_Group)
    for sign, tallies in (1, sums.added), (-1, sums.outdated):
        for tally in tallies:
            groups[tally.key].add(tally, grouping, sign)
    rows = [_row(key, group, sums.plans[key]) for key, group in groups.items() if group.decisions or group.tokens]
    return sorted(rows, key=lambda row: (0 if grouping.by == "day" else -row.decisions, row.key))


def recent_start(store: Transaction, filters: Filters, most: int) -> datetime | None:
    """A round time since which about `most` decisions match, or fewer. None if no more than that match at all."""
    criteria, index = Criteria.of(filters), store.facts
    if filters.containing is not None or (cut := index.time_of_match(criteria, most)) is None:
        return None
    newest = index.time_of_match(criteria, 0) or cut
    rounded = (start for unit in _ROUND_TIMES if (start := cut - cut % unit + unit) + unit <= newest)
    return exact_moment(next(rounded, cut))


def _sums(store: Transaction, grouping: Grouping, filters: Filters) -> _Sums:
    criteria, index = Criteria.of(filters), store.facts

    def grouped(facts: Collection[Fact]) -> list[tuple[Member, Fact]]:
        labels = store.labels.of_each({fact.plan_id for fact in facts}) if grouping.by == "label" else {}
        values = {plan_id: own[grouping.label].value for plan_id, own in labels.items() if grouping.label in own}
        return list(in_groups(facts, grouping, values))

    while True:
        pending = pending_for(store, filters)
        refuse_if_damaged(store, pending, criteria)
        if filters.containing is not None:
            found = grouped(facts_containing(store, pending, filters.containing, criteria))
            return _Sums(tallies_of(found, grouping), [], plans_by_key(member for member, _ in found))
        derived = grouped(admitted(store, pending.facts.values(), criteria))
        added = index.tallies(criteria, grouping) + tallies_of(derived, grouping)
        joined = {member for member, _ in derived} - index.members(criteria, grouping, pending.stored.keys())
        plans = index.count_plans(criteria, grouping) + plans_by_key(joined)
        # Inside a block on PostgreSQL, another reader may meanwhile have stored what was just derived here.
        if index.totals(pending.plan_ids) == pending.stored:
            return _Sums(added, tallies_of(grouped(admitted(store, pending.replaced(), criteria)), grouping), plans)


def in_groups(facts: Iterable[Fact], grouping: Grouping, label_values: dict[str, str]) -> Iterator[tuple[Member, Fact]]:
    """The facts that belong to a group. `label_values` is by plan."""
    for fact in facts:
        keys = {"tool": fact.tool, "model": fact.model, "day": fact.happened_at // DAY}
        if (key := keys.get(grouping.by, label_values.get(fact.plan_id))) is not None:
            yield Member(key, fact.plan_id), fact


def plans_by_key(members: Iterable[Member]) -> Counter[str | int]:
    return Counter(member.key for member in set(members))


def tallies_of(grouped: Iterable[tuple[Member, Fact]], grouping: Grouping) -> list[Tally]:
    """One for each fact."""

    def tally(member: Member, fact: Fact) -> Tally:
        duration = fact.tool_time if grouping.by == "tool" else fact.model_time
        return Tally(
            member.key,
            fact.model,
            fact.is_copy,
            fact.ending,
            decisions=1,
            tokens=fact.tokens,
            durations=[] if duration is None else [duration],
            cost=fact.cost or 0,
            unpriced_calls=int(fact.cost is None),
        )

    return list(starmap(tally, grouped))


def _counts(tally: Tally, grouping: Grouping) -> bool:
    """A copy is no call of a model, and no call of a tool unless the tool ran for it."""
    if grouping.by == "tool":
        return tally.ending >= Ending.UNKNOWN or not (tally.is_copy or tally.ending == Ending.GIVEN)
    return grouping.by != "model" or not tally.is_copy


def _row(key: str | int, group: _Group, plans: int) -> StatsRow:
    durations = sorted(group.durations)
    return StatsRow(
        key=key if isinstance(key, str) else exact_moment(key * DAY).date().isoformat(),
        decisions=group.decisions,
        plans=plans,
        failures=group.endings[Ending.FAILED],
        successes=group.endings[Ending.SUCCEEDED],
        unknown_outcomes=group.endings[Ending.UNKNOWN],
        median_duration=_percentile(durations, 50),
        p95_duration=_percentile(durations, 95),
        **cost_fields(group.cost, group.unpriced_calls, has_tokens=bool(group.tokens)),
        **token_fields(group.tokens),
    )


def _percentile(ordered: Sequence[int], percent: int) -> timedelta | None:
    """Between the two nearest values, as SQL's `percentile_cont` has it."""
    if not ordered:
        return None
    below, part = divmod((len(ordered) - 1) * percent, 100)
    step = ordered[below + 1] - ordered[below] if part else 0
    return timedelta(microseconds=ordered[below] + step * part // 100)
