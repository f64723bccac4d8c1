"""The statements that filter and add up the stored facts.

Neither database knows in time which of several filters is the narrowest, so a short count of each picks the index.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import sqlalchemy as sa

from cleveragents.domain.facts import DAY, TOKENS, Criteria, DecisionKey, Ending, Fact, Grouping, Member, PlanKey, Tally
from cleveragents.infrastructure.database.clauses import (
    AMONG,
    in_its_shard,
    not_by_index,
    number,
    plan_id_of,
    stored_id,
)
from cleveragents.infrastructure.database.executor import Executor, Rows
from cleveragents.infrastructure.database.tables import facts, labels, plan_totals, stale_plans

Condition = sa.ColumnElement[bool]

_fact, _plan = facts.c, plan_totals.c
# Up to so many matches are read whole and sorted. More are met soon enough by walking back in time.
_FEW_FACTS, _FEW_PLANS = 1000, 250
# Until a plan without totals is derived again, its facts are left over from before a change to its entries.
_totals = sa.select(_plan.position).where(_plan.plan_id == _fact.plan_id, in_its_shard(plan_totals))
IS_VALID = _totals.scalar_subquery().is_not(None)
# The same, for statements that read many facts: it is worked out once.
_has_totals = (
    sa.exists().where(_plan.plan_id == stale_plans.c.plan_id, in_its_shard(plan_totals)).correlate(stale_plans)
)
_without_totals = sa.select(stale_plans.c.plan_id).where(~_has_totals, in_its_shard(stale_plans))
_ALL_VALID = not_by_index(_fact.plan_id).not_in(_without_totals)


class FactQueries:
    """The reading half of the port `FactIndex`."""

    def __init__(self, sql: Executor) -> None:
        self._sql = sql

    def newest(self, criteria: Criteria, before: DecisionKey | None, limit: int) -> list[Fact]:
        criteria = self._while_labels_were_used(criteria)
        labelled, lead = self._few_labelled(criteria), self._narrowest(criteria)
        order: list[sa.ColumnElement[Any]] = [_fact.happened_at, _fact.plan_id, _fact.position]
        if labelled is not None:
            order = [not_by_index(column) for column in order]
        elif lead == "plan_id":
            del order[1]
        query = sa.select(facts).where(*_conditions(criteria, lead, labelled), IS_VALID)
        if before and len(order) == len(before):
            last = before._replace(plan_id=stored_id(before.plan_id))
            query = query.where(sa.tuple_(*order) < sa.tuple_(*map(_value, last)))
        elif before:
            query = query.where(_earlier_in_plan(str(criteria.equal["plan_id"]), before))
        page = query.order_by(*(column.desc() for column in order)).limit(_value(limit))
        return facts_in(self._rows(page, criteria))

    def time_of_match(self, criteria: Criteria, skipped: int) -> int | None:
        conditions = _conditions(criteria, self._narrowest(criteria), self._few_labelled(criteria))
        times = sa.select(_fact.happened_at).where(*conditions).order_by(_fact.happened_at.desc())
        return next((time for (time,) in self._rows(times.limit(number(1)).offset(number(skipped)), criteria)), None)

    def newest_plans(self, criteria: Criteria, before: PlanKey | None, limit: int) -> list[PlanKey]:
        criteria = self._while_labels_were_used(criteria)
        labelled, lead = self._few_labelled(criteria), self._narrowest(criteria)
        candidates, latest = labelled, None
        if "plan_id" in criteria.equal:
            candidates = [stored_id(str(criteria.equal["plan_id"]))]
        elif labelled is None and (lead or criteria.since is not None or criteria.until is not None):
            matches = sa.select(_fact.plan_id, _fact.happened_at).where(*_leading(criteria, lead))
            rows = self._sql.rows(matches.order_by(_fact.happened_at.desc()).limit(number(_FEW_FACTS)))
            if len(rows) < _FEW_FACTS:
                candidates = [*{row.plan_id for row in rows}]
            else:
                latest = rows[0].happened_at  # No plan that began later has a match.
        order: list[sa.ColumnElement[Any]] = [_plan.started_at, _plan.plan_id]
        query = sa.select(*order).where(*_has_labels(_plan.plan_id, criteria), _plan_has_match(criteria))
        if candidates is not None:
            query, order = query.where(_plan.plan_id.in_(candidates)), [not_by_index(column) for column in order]
        if before and (latest is None or before.started_at <= latest):
            query = query.where(sa.tuple_(*order) < sa.tuple_(_value(before.started_at), stored_id(before.plan_id)))
        elif latest is not None:
            query = query.where(_plan.started_at <= latest)
        rows = self._rows(query.order_by(*(column.desc() for column in order)).limit(_value(limit)), criteria)
        return [PlanKey(row.started_at, plan_id_of(row.plan_id)) for row in rows]

    def tallies(self, criteria: Criteria, grouping: Grouping) -> list[Tally]:
        key = _group_key(grouping).label("key")
        duration = _fact.tool_time if grouping.by == "tool" else _fact.model_time
        alike = (_fact.model, _fact.is_copy, _fact.ending)
        query = (
            sa.select(key, *alike, sa.func.count().label("decisions"))
            .add_columns(*(sa.func.sum(_fact[name]).label(name) for name in TOKENS))
            .add_columns(sa.func.sum(_fact.cost).label("cost"), sa.func.count(_fact.cost).label("priced"))
            .add_columns(sa.func.aggregate_strings(sa.cast(duration, sa.Text), " ").label("durations"))
            .where(*self._in_a_group(criteria, grouping))
            .group_by(sa.literal_column("1"), *alike)
        )
        return [
            Tally(
                key=_key_in(row, grouping),
                model=row.model,
                is_copy=row.is_copy,
                ending=row.ending,
                decisions=row.decisions,
                tokens=tuple(int(getattr(row, name)) for name in TOKENS),
                durations=list(map(int, (row.durations or "").split())),
                cost=int(row.cost or 0),
                unpriced_calls=row.decisions - row.priced,
            )
            for row in self._rows(query, criteria)
            if row.key is not None
        ]

    def count_plans(self, criteria: Criteria, grouping: Grouping) -> Counter[str | int]:
        members = _members(grouping).where(*self._in_a_group(criteria, grouping)).subquery()
        rows = self._rows(sa.select(members.c.key, sa.func.count().label("plans")).group_by(members.c.key), criteria)
        return Counter({_key_in(row, grouping): row.plans for row in rows if row.key is not None})

    def members(self, criteria: Criteria, grouping: Grouping, plan_ids: Collection[str]) -> set[Member]:
        query = _members(grouping).where(*_conditions(criteria, None, AMONG))
        rows = self._sql.rows_of_plans(query, plan_ids)
        return {Member(_key_in(row, grouping), plan_id_of(row.plan_id)) for row in rows if row.key is not None}

    def _rows(self, query: sa.Executable, criteria: Criteria) -> Rows:
        plan_id = criteria.equal.get("plan_id")
        return self._sql.rows(query, **self._sql.shard_of(None if plan_id is None else str(plan_id)))

    def _in_a_group(self, criteria: Criteria, grouping: Grouping) -> list[Condition]:
        conditions = _conditions(criteria, self._narrowest(criteria), self._few_labelled(criteria))
        if grouping.by in ("tool", "model"):
            conditions.append(not_by_index(_fact[grouping.by]).is_not(None))
        return [*conditions, _ALL_VALID]

    def _narrowest(self, criteria: Criteria) -> str | None:
        """The field whose index to walk. Of several with many matches, the first is the likeliest to have fewest."""
        if len(criteria.equal) < 2:
            return next(iter(criteria.equal), None)

        def matches(name: str) -> int:
            few = sa.select(number(1)).where(*_leading(criteria, name)).limit(number(_FEW_FACTS)).subquery()
            return int(self._rows(sa.select(sa.func.count()).select_from(few), criteria)[0][0])

        return min(criteria.equal, key=matches)

    def _while_labels_were_used(self, criteria: Criteria) -> Criteria:
        for label in criteria.labels.items():
            latest = sa.select(labels.c.active_until).where(_is_label(*label)).order_by(labels.c.active_until.desc())
            for (time,) in self._rows(latest.limit(number(1)), criteria):
                criteria = criteria._replace(
                    until=time + 1 if criteria.until is None else min(time + 1, criteria.until)
                )
        return criteria

    def _few_labelled(self, criteria: Criteria) -> list[str] | None:
        """If one of the labels is on few plans, their stored ids."""
        if "plan_id" in criteria.equal:
            return None
        for name, value in criteria.labels.items():
            having = sa.select(labels.c.plan_id).where(_is_label(name, value))
            if len(plan_ids := self._sql.scalars(having.limit(number(_FEW_PLANS)))) < _FEW_PLANS:
                return plan_ids
        return None


def facts_in(rows: Rows) -> list[Fact]:
    found = map(Fact._make, rows)
    return [fact._replace(plan_id=plan_id_of(fact.plan_id)) if "\1" in fact.plan_id else fact for fact in found]


def _value(value: Any) -> sa.BindParameter[Any]:
    return sa.literal(value, sa.BigInteger if isinstance(value, int) else sa.Text)


def _equals(column: sa.ColumnElement[Any], name: str, value: str | int) -> Condition:
    if isinstance(value, int):
        return column == number(value)
    return column == _value(stored_id(value) if name == "plan_id" else value)


def _within(time: sa.ColumnElement[Any], criteria: Criteria) -> Iterator[Condition]:
    if criteria.since is not None:
        yield time >= _value(criteria.since)
    if criteria.until is not None:
        yield time < _value(criteria.until)


def _leading(criteria: Criteria, lead: str | None) -> Iterator[Condition]:
    """What one index answers by itself."""
    yield in_its_shard(facts)
    yield from _within(_fact.happened_at, criteria)
    if lead:
        yield _equals(_fact[lead], lead, criteria.equal[lead])
    if lead == "ending":
        yield _fact.ending >= number(Ending.SUCCEEDED)  # The index's own condition, which SQLite must see.


def _others(criteria: Criteria, lead: str | None) -> Iterator[Condition]:
    return (_equals(not_by_index(_fact[name]), name, value) for name, value in criteria.equal.items() if name != lead)


def _conditions(
    criteria: Criteria, lead: str | None, labelled: list[str] | sa.BindParameter[Any] | None
) -> list[Condition]:
    if labelled is None:
        found = [*_leading(criteria, lead), *_others(criteria, lead)]
    else:
        found = [_fact.plan_id.in_(labelled), *_within(not_by_index(_fact.happened_at), criteria)]
        found += _others(criteria, None)
    return [*found, *_has_labels(_fact.plan_id, criteria)]


def _is_label(name: str, value: str) -> Condition:
    return (labels.c.name == stored_id(name)) & (labels.c.value == stored_id(value)) & in_its_shard(labels)


def _label(plan_id: sa.ColumnElement[str], name: str) -> sa.ScalarSelect[Any]:
    """A value and not EXISTS, which PostgreSQL would turn into a join and might start from."""
    own = sa.select(labels.c.value).where(labels.c.plan_id == plan_id, in_its_shard(labels))
    return own.where(not_by_index(labels.c.name) == _value(stored_id(name))).limit(number(1)).scalar_subquery()


def _has_labels(plan_id: sa.ColumnElement[str], criteria: Criteria) -> Iterator[Condition]:
    return (_label(plan_id, name) == stored_id(value) for name, value in criteria.labels.items())


def _plan_has_match(criteria: Criteria) -> Condition:
    match = sa.select(number(1)).where(_fact.plan_id == _plan.plan_id, in_its_shard(facts), *_others(criteria, None))
    match = match.where(*_within(not_by_index(_fact.happened_at), criteria))
    return match.limit(number(1)).correlate(plan_totals).scalar_subquery().is_not(None)


def _earlier_in_plan(plan_id: str, before: DecisionKey) -> Condition:
    if plan_id == before.plan_id:
        return sa.tuple_(_fact.happened_at, _fact.position) < sa.tuple_(
            *map(_value, (before.happened_at, before.position))
        )
    return _fact.happened_at < _value(before.happened_at + (plan_id < before.plan_id))


def _members(grouping: Grouping) -> sa.Select[Any]:
    return sa.select(_group_key(grouping).label("key"), _fact.plan_id).distinct()


def _key_in(row: sa.Row[Any], grouping: Grouping) -> str | int:
    key: str | int = plan_id_of(row.key) if grouping.by == "label" else row.key
    return key


def _group_key(grouping: Grouping) -> sa.ColumnElement[Any]:
    if grouping.by == "label":
        return _label(_fact.plan_id, grouping.label)
    if grouping.by == "day":
        # SQL divides towards zero, so times before 1970 are first moved past it, by more days than the calendar has.
        days = 1_000_000
        return (_fact.happened_at + number(days * DAY)).self_group().op("/")(number(DAY)).self_group() - number(days)
    return not_by_index(_fact[grouping.by])
