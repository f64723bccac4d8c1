"""The statements that keep the facts up with the journal. How stale plans are noticed differs by database."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

import orjson
import sqlalchemy as sa

from cleveragents.application.ports import FactSource, PlanOfEach
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.facts import LONGEST_TURN, NO_LIMIT, Fact, PlanKey, PlanTotals
from cleveragents.domain.journal import RECORDED, Entry
from cleveragents.infrastructure.database.clauses import (
    AMONG,
    LIMIT,
    PLAN,
    POSITION,
    in_its_shard,
    is_decision,
    not_by_index,
    number,
    plan_id_of,
    stored_id,
)
from cleveragents.infrastructure.database.executor import Executor
from cleveragents.infrastructure.database.fact_queries import IS_VALID, FactQueries, facts_in
from cleveragents.infrastructure.database.tables import entries, facts, labels, plan_totals, stale_plans

_entry, _fact, _plan, _stale = entries.c, facts.c, plan_totals.c, stale_plans.c
# An edit on SQLite may have put text in a position, and text sorts after every number.
_IS_IN_JOURNAL = _entry.position < number(2**62)
_LONGEST_RESULT_READ = 200
_DATA = sa.case(
    (_entry.kind == number(RECORDED), _entry.data),
    (sa.func.length(_entry.data) < number(_LONGEST_RESULT_READ), _entry.data),
)
_SOURCES = (
    sa.select(*(_DATA if field == "data" else _entry[field] for field in FactSource._fields))
    .where(_entry.position > POSITION, _IS_IN_JOURNAL)
    .order_by(_entry.plan_id, _entry.position)
    .limit(LIMIT)
)
_SOURCES_AMONG = _SOURCES.where(_entry.plan_id.in_(AMONG))
_FIRST_STATED = (
    sa.select(_entry.started_at)
    .where(_entry.plan_id == PLAN, is_decision(), _entry.started_at.is_not(None))
    .order_by(_entry.position)
    .limit(number(1))
)


def _backlog(plans: sa.FromClause) -> sa.ColumnElement[int]:
    totals = sa.select(_plan.position).where(_plan.plan_id == plans.c.plan_id, in_its_shard(plan_totals))
    summed_to = totals.correlate(plans).scalar_subquery()
    last = sa.select(sa.func.max(_entry.position)).where(
        _entry.plan_id == plans.c.plan_id, _IS_IN_JOURNAL, in_its_shard()
    )
    return sa.func.coalesce(last.scalar_subquery() - sa.func.coalesce(summed_to, number(-1)), number(0))


_first = entries.alias("first")
_BACKLOGS = sa.select(_backlog(stale_plans)).select_from(stale_plans).limit(LIMIT)
_BACKLOGS_AMONG = sa.select(_first.c.plan_id, _backlog(_first)).where(
    _first.c.plan_id.in_(AMONG), _first.c.position == number(0)
)
_STATED_OR_RECORDED = sa.func.coalesce(_entry.started_at, _entry.created_at)
_LATEST_START = sa.case((_entry.body.is_(None), number(NO_LIMIT)), else_=_STATED_OR_RECORDED).label("latest")
_LATEST_STARTS = (
    sa.select(_LATEST_START, _entry.plan_id)
    .where(_entry.position == number(0))
    .order_by(_LATEST_START.desc(), _entry.plan_id.desc())
    .limit(LIMIT)
)
STALE = sa.select(_stale.plan_id)
_STALE_AFTER = STALE.where(_stale.plan_id > PLAN).order_by(_stale.plan_id).limit(LIMIT)
_TOTALS = sa.select(_plan.plan_id, _plan.totals).where(_plan.plan_id.in_(AMONG))
_IS_WANTED = _entry.decision_id.in_(AMONG) & is_decision() & in_its_shard()
_BODIES = sa.select(_entry.decision_id, _entry.body).where(_IS_WANTED)
_PLACES = sa.select(_entry.plan_id, _entry.position).where(_IS_WANTED)
_PLACE = sa.tuple_(_fact.plan_id, _fact.position)
_OF_DECISIONS = sa.select(facts).where(_PLACE.in_(_PLACES), in_its_shard(facts), IS_VALID)
_SOME_LEFT_OVER = (
    sa.select(_fact.plan_id, _fact.position)
    .where(_fact.plan_id.in_(AMONG))
    .order_by(_fact.plan_id, _fact.position)
    .limit(LIMIT)
)
_REMOVE_BETWEEN = facts.delete().where(_fact.plan_id == PLAN, _fact.position.between(POSITION, sa.bindparam("last")))
_REMOVE_AT = facts.delete().where(_fact.plan_id == PLAN, _fact.position.in_(AMONG))
_REMOVE_TURN = _REMOVE_BETWEEN.where((_fact.position == POSITION) | not_by_index(_fact.model).is_not(None))
_LATEST = (
    sa.select(_fact.happened_at)
    .where(_fact.plan_id == labels.c.plan_id, in_its_shard(facts))
    .order_by(_fact.happened_at.desc())
    .limit(number(1))
    .scalar_subquery()
)
_DATE_LABELS = (
    labels.update().where(labels.c.plan_id.in_(AMONG)).values(active_until=sa.func.coalesce(_LATEST, number(0)))
)
_REMOVE_FACTS, _REMOVE_TOTALS, _REMOVE_STALE = (
    table.delete().where(table.c.plan_id.in_(AMONG)) for table in (facts, plan_totals, stale_plans)
)


class FactRepository(FactQueries, ABC):
    """See the port `FactIndex` for what each method promises."""

    @abstractmethod
    def note_stale_plans(self) -> bool: ...

    @abstractmethod
    def claim(self, plan_ids: list[str]) -> list[str]: ...

    @abstractmethod
    def finish(self) -> None: ...

    def _stale_ids(self) -> list[str]:
        return self._sql.scalars(STALE)

    def is_behind_by(self, count: int) -> bool:
        return bool(sum(max(backlog, 1) for backlog in self._sql.scalars(_BACKLOGS, limit=count)) >= count)

    def stale_plans(self, after: str, limit: int) -> list[str]:
        return [*map(plan_id_of, self._sql.scalars(_STALE_AFTER, plan=stored_id(after), limit=limit))]

    def all_stale_plans(self) -> list[str]:
        return sorted(set(map(plan_id_of, self._stale_ids())))

    def backlogs(self, plan_ids: Collection[str]) -> dict[str, int]:
        rows = self._sql.rows_of_plans(_BACKLOGS_AMONG, plan_ids)
        return {plan_id_of(plan): backlog for plan, backlog in rows if backlog > 0}

    def clear_some(self, plan_ids: Collection[str], limit: int) -> bool:
        rows = self._sql.rows_of_plans(_SOME_LEFT_OVER, plan_ids, limit=limit)
        for plan, last in {row.plan_id: row.position for row in rows}.items():
            self._sql.rows(_REMOVE_BETWEEN, plan=plan, at=-1, last=last)
        return len(rows) >= limit

    def sources(self, after: Mapping[str, int], limit: int) -> list[FactSource]:
        found: list[FactSource] = []
        # Plans that are read from the same position, as all new ones are, share a statement.
        for position, plan_ids in groupby(sorted(after), after.get):
            among = [*map(stored_id, plan_ids)]
            rows = self._sql.rows(_SOURCES_AMONG, among=among, at=position, limit=limit - len(found))
            found += [FactSource(plan_id_of(plan), *others) for plan, *others in rows]
            if len(found) == limit:
                break
        return found

    def first_stated_time(self, plan_id: str) -> int | None:
        return next(iter(self._sql.scalars(_FIRST_STATED, plan=stored_id(plan_id))), None)

    def latest_starts(self, limit: int) -> list[PlanKey]:
        rows = self._sql.rows(_LATEST_STARTS, limit=limit)
        # An edit on SQLite may have put text in a time.
        return [PlanKey(time if isinstance(time, int) else NO_LIMIT, plan_id_of(plan)) for time, plan in rows]

    def put(self, totals: Mapping[str, PlanTotals], added: Sequence[Fact], replaced: Sequence[Fact]) -> None:
        sql = self._sql
        for plan_id, own in groupby(replaced, lambda fact: fact.plan_id):
            sql.rows_among(_REMOVE_AT, [fact.position for fact in own], plan=stored_id(plan_id))
        if added:
            sql.insert(facts, [fact._asdict() | {"plan_id": stored_id(fact.plan_id)} for fact in added])
        if totals:
            sql.rows_of_plans(_REMOVE_TOTALS, totals)
            rows = [
                {
                    "plan_id": stored_id(plan_id),
                    "position": each.position,
                    "started_at": each.started_at or 0,
                    "totals": orjson.dumps(each).decode(),
                }
                for plan_id, each in totals.items()
            ]
            sql.insert(plan_totals, rows)
            sql.rows_of_plans(_DATE_LABELS, totals)

    def mark_current(self, plan_ids: Collection[str]) -> None:
        self._sql.rows_of_plans(_REMOVE_STALE, plan_ids)

    def totals(self, plan_ids: Collection[str]) -> dict[str, PlanTotals]:
        rows = self._sql.rows_of_plans(_TOTALS, plan_ids)
        try:
            return {plan_id_of(plan): PlanTotals(**orjson.loads(totals)) for plan, totals in rows}
        except (ValueError, TypeError):
            raise CorruptRecordError("a plan's totals are damaged; restore a backup") from None

    def bodies(self, decisions: PlanOfEach) -> dict[str, str]:
        return {row.decision_id: row.body for row in self._sql.rows_of_decisions(_BODIES, decisions)}

    def of_decisions(self, decisions: PlanOfEach) -> list[Fact]:
        return facts_in(self._sql.rows_of_decisions(_OF_DECISIONS, decisions))


def forget_entry(sql: Executor, entry: Entry) -> None:
    """Drop at once what was copied from an entry of a locked plan, and have the next query derive the plan again."""
    plan = stored_id(entry.plan_id)
    sql.rows(_REMOVE_TURN, plan=plan, at=entry.position, last=entry.position + LONGEST_TURN)
    _drop_totals(sql, [plan])
    sql.insert(stale_plans, [{"plan_id": plan}], unless_present=True)


def forget_content(sql: Executor, plan_id: str) -> None:
    """`forget_entry` for every entry of a locked plan."""
    forget_plans(sql, [plan_id])
    sql.insert(stale_plans, [{"plan_id": stored_id(plan_id)}], unless_present=True)


def forget_plans(sql: Executor, plan_ids: Collection[str]) -> None:
    plans = [*map(stored_id, plan_ids)]
    _drop_totals(sql, plans)
    for statement in _REMOVE_FACTS, _REMOVE_STALE:
        sql.rows_among(statement, plans)


def _drop_totals(sql: Executor, plans: Sequence[str]) -> None:
    # Under REPEATABLE READ, a delete would miss totals newer than the host's snapshot. This insert fails on them.
    if sql.host is not None and plans:
        blanks = [{"plan_id": plan, "position": -1, "started_at": 0, "totals": "{}"} for plan in plans]
        sql.insert(plan_totals, blanks, unless_present=True)
    sql.rows_among(_REMOVE_TOTALS, plans)
