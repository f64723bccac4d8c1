"""The statements that look across plans."""

from collections.abc import Collection

import sqlalchemy as sa

from cleveragents.application.ports import PlanRow
from cleveragents.infrastructure.database.clauses import (
    AMONG,
    LIMIT,
    PLAN,
    in_its_shard,
    is_decision,
    number,
    plan_id_of,
    stands,
    stored_id,
)
from cleveragents.infrastructure.database.context_repository import HAS_HASH, hash_parameters
from cleveragents.infrastructure.database.executor import Executor, Rows
from cleveragents.infrastructure.database.tables import entries

_entry = entries.c


def _summaries(which: sa.ColumnElement[bool]) -> sa.Executable:
    """A plan is summed up by its first entry and its last."""
    later, last = entries.alias("later"), entries.alias("last")
    last_position = (
        sa.select(later.c.position)
        .where(later.c.plan_id == _entry.plan_id, in_its_shard(later))
        .order_by(later.c.position.desc())
        .limit(number(1))
    )
    first = (
        sa.select(_entry.plan_id, _entry.created_at, last_position.scalar_subquery().label("last_position"))
        .where(_entry.position == number(0), which)
        .order_by(_entry.plan_id)
        .limit(LIMIT)
        .subquery("first")
    )
    return (
        sa.select(first.c.plan_id, last.c.recorded - last.c.erased, first.c.created_at, last.c.created_at)
        .join_from(first, last, (last.c.plan_id == first.c.plan_id) & (last.c.position == first.c.last_position))
        .where(in_its_shard(last))
        .order_by(first.c.plan_id)
    )


_PLANS_AFTER = _summaries(_entry.plan_id > sa.bindparam("after"))
_PLANS_AMONG = _summaries(_entry.plan_id.in_(AMONG))
_IDS_ENDING = (
    sa.select(_entry.decision_id)
    .where(sa.func.substr(_entry.decision_id, sa.bindparam("start", type_=sa.Integer)) == sa.bindparam("ending"))
    .where(is_decision())
    .order_by(_entry.decision_id)
    .limit(LIMIT)
)
_IDS_WITH_HASH = (
    sa.select(_entry.decision_id).where(HAS_HASH).order_by(_entry.created_at, _entry.plan_id, _entry.position)
)
_WAITING = (
    sa.select(_entry.decision_id)
    .where(_entry.asks.is_not(None), stands())
    .order_by(_entry.created_at, _entry.plan_id, _entry.position)
)
_WAITING_IN_PLAN = _WAITING.where(_entry.plan_id == PLAN)
_ID_LENGTH = 26


class CatalogRepository:
    """See the port `Catalog` for what each method promises."""

    def __init__(self, sql: Executor) -> None:
        self._sql = sql

    def plans(self, after: str, limit: int) -> list[PlanRow]:
        return _plans_in(self._sql.rows(_PLANS_AFTER, after=stored_id(after), limit=limit))

    def plans_among(self, plan_ids: Collection[str]) -> list[PlanRow]:
        return _plans_in(self._sql.rows_of_plans(_PLANS_AMONG, plan_ids, limit=len(plan_ids)))

    def ids_ending(self, ending: str, limit: int) -> list[str]:
        start = max(_ID_LENGTH + 1 - len(ending), 1)
        return self._sql.scalars(_IDS_ENDING, start=start, ending=ending, limit=limit)

    def ids_waiting(self, plan_id: str | None) -> list[str]:
        if plan_id is None:
            return self._sql.scalars(_WAITING)
        return self._sql.scalars(_WAITING_IN_PLAN, **self._sql.in_plan(plan_id))

    def ids_with_hash(self, context_hash: bytes) -> list[str]:
        return self._sql.scalars(_IDS_WITH_HASH, **hash_parameters(context_hash))


def _plans_in(rows: Rows) -> list[PlanRow]:
    return [PlanRow(plan_id_of(stored), count, first_at, last_at) for stored, count, first_at, last_at in rows]
