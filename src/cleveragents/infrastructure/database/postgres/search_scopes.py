"""Reads the decisions that the search index has found, or that wait in its queue: in all plans, or in one."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.application.ports import INDEX_BATCH
from cleveragents.domain.journal import SUPERSEDED
from cleveragents.infrastructure.database.clauses import (
    LIMIT,
    PLAN,
    POSITION,
    is_decision,
    number,
    same_place,
    stands_unless_all_wanted,
    stored_id,
)
from cleveragents.infrastructure.database.executor import Rows
from cleveragents.infrastructure.database.postgres.executor import PostgresExecutor
from cleveragents.infrastructure.database.tables import entries, search_terms, unindexed

Condition = sa.ColumnElement[bool]
Place = dict[str, Any]
"""The parameters `plan` and `at`."""

_entry, _indexed, _queued = entries.c, search_terms.c, unindexed.c
QUEUE_ORDER = sa.tuple_(_queued.plan_id, _queued.position)
_ENTRIES = sa.select(_entry.plan_id, _entry.position, _entry.decision_id, _entry.created_at, _entry.body)
_FIRST = sa.bindparam("first", type_=sa.BigInteger)
_AT_POSITIONS = _ENTRIES.where(
    _entry.plan_id == PLAN,
    _entry.position.between(_FIRST, sa.bindparam("last", type_=sa.BigInteger)),
    _entry.position == sa.any_(sa.bindparam("positions", type_=postgresql.ARRAY(sa.BigInteger))),
)
_SUPERSEDED_AMONG = sa.select(_entry.decision_id).where(
    _entry.plan_id == PLAN,
    _entry.position > _FIRST,
    _entry.decision_id == sa.any_(sa.func.string_to_array(sa.bindparam("ids", type_=sa.Text), " ")),
    _entry.kind == number(SUPERSEDED),
)


class AllPlans:
    """Every join is on the plan, so each shard can do its own."""

    start: Place = {"plan": "", "at": -1}  # noqa: RUF012

    def __init__(self, sql: PostgresExecutor) -> None:
        self._sql = sql

    def covers(self, table: sa.Table) -> Condition:
        return sa.true()

    def next_in_queue(self) -> sa.Select[Any]:
        """The batch after a `Place`."""
        return _batch(sa.tuple_(PLAN, POSITION) < QUEUE_ORDER)

    def queued(self, wanted: Condition, after: Place, include_superseded: bool) -> Rows:
        """The entries of the next batch of the queue, in its order. It is empty only at the end."""
        joined = self.next_in_queue().join(entries, same_place(entries, unindexed))
        statement = joined.with_only_columns(*_ENTRIES.selected_columns).where(wanted, stands_unless_all_wanted())
        return self._sql.rows(statement, include_superseded=include_superseded, **after)

    def newest(self, wanted: Condition, include_superseded: bool, limit: int) -> Rows:
        # Sorted before the join, so that no entry beyond the limit is read.
        found = _places(wanted).order_by(_indexed.created_at.desc()).subquery("found")
        statement = (
            _ENTRIES.join_from(found, entries, same_place(entries, found))
            .where(is_decision(), stands_unless_all_wanted())
            .order_by(found.c.created_at.desc(), _entry.decision_id.desc())
            .limit(LIMIT)
        )
        return self._sql.rows(statement, include_superseded=include_superseded, limit=limit)


class OnePlan:
    """Each statement names the plan, so it goes to one shard.

    None is a join: PostgreSQL takes a plan that is newer than its statistics for a single row, and would read all of
    it for each row of the other side.
    """

    def __init__(self, sql: PostgresExecutor, plan_id: str) -> None:
        self._sql = sql
        self._plan = stored_id(plan_id)
        self.start: Place = {"plan": self._plan, "at": -1}

    def covers(self, table: sa.Table) -> Condition:
        return table.c.plan_id == self._plan

    def next_in_queue(self) -> sa.Select[Any]:
        return _batch((_queued.plan_id == PLAN) & (_queued.position > POSITION))

    def queued(self, wanted: Condition, after: Place, include_superseded: bool) -> Rows:
        while places := self._sql.rows(self.next_in_queue().where(wanted), **after):
            if rows := self._entries_at(places, include_superseded):
                return sorted(rows, key=lambda row: row.position)
            after = place_of(places[-1])
        return []

    def newest(self, wanted: Condition, include_superseded: bool, limit: int) -> Rows:
        places = self._sql.rows(_places(wanted).order_by(_indexed.created_at.desc()))
        found: list[Any] = []
        done = 0
        while done < len(places) and len(found) < limit:
            end = min(len(places), done + max(limit - len(found), done // 4))
            while end < len(places) and places[end].created_at == places[end - 1].created_at:
                end += 1
            found += [row for row in self._entries_at(places[done:end], include_superseded) if row.body is not None]
            done = end
        return sorted(found, key=lambda row: (row.created_at, row.decision_id), reverse=True)[:limit]

    def _entries_at(self, places: Sequence[Any], include_superseded: bool) -> Rows:
        positions = sorted(place.position for place in places)
        since = {"plan": self._plan, "first": positions[0]}
        rows = self._sql.rows(_AT_POSITIONS, positions=positions, last=positions[-1], **since)
        if include_superseded:
            return rows
        superseded = set(self._sql.scalars(_SUPERSEDED_AMONG, ids=" ".join(row.decision_id for row in rows), **since))
        return [row for row in rows if row.decision_id not in superseded]


def place_of(row: Any) -> Place:
    return {"plan": row.plan_id, "at": row.position}


def _batch(following: Condition) -> sa.Select[Any]:
    return sa.select(unindexed).where(following).order_by(*_queued).limit(number(INDEX_BATCH))


def _places(wanted: Condition) -> sa.Select[Any]:
    return sa.select(_indexed.plan_id, _indexed.position, _indexed.created_at).where(wanted)
