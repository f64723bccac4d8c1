"""Appending to a journal on PostgreSQL. Each new decision also joins the search index's queue.

Every key of the journal has the plan in it, so that it can be sharded by plan. The ids that callers choose are kept
unique across plans by a table of their own; those that the library makes are unique anyway.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.domain.errors import DuplicateDecisionError, LockTimeoutError, duplicate
from cleveragents.domain.journal import RECORDED, Change, Entry
from cleveragents.infrastructure.database.clauses import AMONG, PLAN, is_decision
from cleveragents.infrastructure.database.executor import Precompiled
from cleveragents.infrastructure.database.postgres.executor import PostgresExecutor, unnested
from cleveragents.infrastructure.database.repositories import (
    COLUMNS,
    HEAD,
    REWRITTEN_COLUMNS,
    DecisionRepository,
    NewRow,
    row_of,
)
from cleveragents.infrastructure.database.tables import entries, given_ids, stale_plans, unindexed

EntriesT = TypeVar("EntriesT", bound=Sequence[Entry | Change])

_MOST_HINTS = 50_000
_DIALECT = postgresql.base.PGDialect(paramstyle="format")  # type: ignore[no-untyped-call]
_ARRAYS = [f"each_{name}" for name in COLUMNS]
_IN_USE = sa.select(entries.c.decision_id).where(entries.c.decision_id.in_(AMONG))
_FREE_GIVEN_IDS = given_ids.delete().where(
    given_ids.c.decision_id.in_(sa.select(entries.c.decision_id).where(entries.c.plan_id.in_(AMONG)))
)


def _append_many() -> sa.Insert:
    """One statement, which Citus could not send to one shard."""
    added = (
        entries.insert()
        .from_select(COLUMNS, unnested(entries, COLUMNS))
        .returning(entries.c.plan_id, entries.c.position, is_decision().label("is_decision"))
        .cte("added")
    )
    queued = sa.select(added.c.plan_id, added.c.position).where(added.c.is_decision)
    plans = sa.select(added.c.plan_id).distinct()
    noted = postgresql.insert(stale_plans).from_select(["plan_id"], plans).on_conflict_do_nothing().cte("noted")
    return unindexed.insert().from_select(["plan_id", "position"], queued).add_cte(added, noted)


@lru_cache(maxsize=1024)
def _append_if(schema: str | None, width: int) -> Precompiled:
    """A function, because the server caches a function's plans while PgBouncer rules out prepared statements."""
    types: dict[str, Any] = {"schema": sa.Text, "previous": sa.LargeBinary, "id_given": sa.Boolean}
    types |= {name: type(entries.c[name].type) for name in COLUMNS[:width]}
    arguments = [sa.bindparam(name, type_=kind) for name, kind in types.items()]
    call: sa.Function[bool] = sa.Function("cleveragents_append", *arguments, packagenames=(schema,) if schema else ())
    return Precompiled(sa.select(call), list(types), _DIALECT)


def _update_many() -> sa.Update:
    new = unnested(entries, COLUMNS).subquery("new")
    in_place = entries.update().where(entries.c.plan_id == PLAN, entries.c.position == new.c.position)
    return in_place.values({name: new.c[name] for name in REWRITTEN_COLUMNS})


_APPEND_MANY, _UPDATE_MANY = _append_many(), _update_many()


class PostgresDecisionRepository(DecisionRepository):
    _sql: PostgresExecutor
    head_statement = Precompiled(HEAD, ["plan"], _DIALECT)

    def append_if(self, entry: Entry, previous: bytes, *, id_given: bool) -> bool:
        connection = self._sql.connection
        if id_given and self._sql.is_sharded:
            return False  # The id's row is on a worker, where a wait for it would know no timeout.
        schema, row = connection.schema, row_of(entry)
        try:
            rows = self._sql.precompiled(_append_if(schema, len(row)), (schema, previous, id_given, *row))
        except (LockTimeoutError, DuplicateDecisionError):
            return False  # The attempt under the plan's lock waits for the whole timeout, and names the id.
        connection.committed = rows == [(True,)]
        self._note_plan(entry.plan_id, [entry])
        return connection.committed

    def append(self, entry: Entry, *, id_given: bool) -> None:
        super().append(entry, id_given=id_given)
        self._note_plan(entry.plan_id, [entry])

    def history(self, decision_id: str, plan_id: str | None = None) -> list[Entry]:
        hint = self._sql.database.plan_hints.get(decision_id) if plan_id is None else None
        history = (hint and super().history(decision_id, hint)) or super().history(decision_id, plan_id)
        return self._note_plan(history[0].plan_id, history) if history else history

    def changes(self, plan_id: str, start: int, end: int) -> Sequence[Change]:
        return self._note_plan(plan_id, super().changes(plan_id, start, end))

    def page(self, plan_id: str, after: int, limit: int) -> Sequence[Change]:
        return self._note_plan(plan_id, super().page(plan_id, after, limit))

    def remove_plans(self, plan_ids: Collection[str]) -> None:
        self._sql.rows_of_plans(_FREE_GIVEN_IDS, plan_ids)
        super().remove_plans(plan_ids)

    def _note_plan(self, plan_id: str, rows: EntriesT) -> EntriesT:
        """A lookup by one of these ids alone will try this plan's shard before it asks them all."""
        if self._sql.is_sharded:
            hints = self._sql.database.plan_hints
            if len(hints) > _MOST_HINTS:
                hints.clear()
            hints.update({row.decision_id: plan_id for row in rows})
        return rows

    def _update(self, rows: list[dict[str, Any]]) -> None:
        arrays = {f"each_{name}": [row[name] for row in rows] for name in COLUMNS}
        self._sql.rows(_UPDATE_MANY, plan=rows[0]["plan_id"], **arrays)

    @staticmethod
    def _insert(sql: PostgresExecutor, rows: list[NewRow]) -> None:
        columns = [list(column) for column in zip_longest(*(row.values for row in rows))]
        columns += [[None] * len(rows)] * (len(COLUMNS) - len(columns))
        arrays = dict(zip(_ARRAYS, columns, strict=True))
        if given := [id_ for id_, row in zip(arrays["each_decision_id"], rows, strict=True) if row.id_given]:
            sql.insert(given_ids, [{"decision_id": decision_id} for decision_id in sorted(given)])
            if sql.rows_among(_IN_USE, given):
                raise duplicate(None)
        if not sql.is_sharded:
            sql.rows(_APPEND_MANY, **arrays)
            return
        added = [dict(zip_longest(COLUMNS, row.values)) for row in rows]
        sql.insert(entries, added)
        sql.insert(stale_plans, [{"plan_id": plan} for plan in sorted({*arrays["each_plan_id"]})], unless_present=True)
        if decisions := [row for row in added if row["kind"] == RECORDED and row["body"] is not None]:
            sql.insert(unindexed, [{"plan_id": row["plan_id"], "position": row["position"]} for row in decisions])
