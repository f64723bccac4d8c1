"""The statements that follow a context's chain of deltas."""

from typing import Any

import sqlalchemy as sa

from cleveragents.application.ports import ContextLink
from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database.clauses import PLAN, POSITION, in_its_shard, not_by_index, number, stored_id
from cleveragents.infrastructure.database.executor import Executor
from cleveragents.infrastructure.database.repositories import WHOLE_ENTRIES, entries_in
from cleveragents.infrastructure.database.tables import entries

_entry = entries.c
_INDEXED_HASH_BYTES = 6
# Only bases further back than this are indexed, which spares nearly every write an index entry.
_NEAR = number(64)

HAS_HASH = sa.and_(
    _entry.context_hash.is_not(None),
    sa.func.substr(_entry.context_hash, number(1), number(_INDEXED_HASH_BYTES))
    == sa.bindparam("prefix", type_=sa.LargeBinary),
    _entry.context_hash == sa.bindparam("hash"),
)
_HOLDS_TEXT = sa.func.length(_entry.context_delta) > number(0)
_HOLDER = (
    sa.select(_entry.position)
    .where(HAS_HASH, not_by_index(_entry.plan_id) == PLAN, in_its_shard(), _HOLDS_TEXT)
    .limit(number(1))
)
_BUILT_ON = WHOLE_ENTRIES.where(_entry.plan_id == PLAN, _entry.context_base == POSITION)
_BUILT_ON_NEARBY = _BUILT_ON.where(_entry.position > POSITION, _entry.position <= POSITION + _NEAR)
_BUILT_ON_FAR_AWAY = _BUILT_ON.where(_entry.position - _entry.context_base > _NEAR)
_BASES = (
    sa.select(_entry.position, _entry.context_base)
    .where(_entry.plan_id == PLAN, _entry.position >= POSITION, _entry.position < sa.bindparam("end"), _HOLDS_TEXT)
    .order_by(_entry.position)
)


def _chain() -> sa.Executable:
    def link(entry: sa.FromClause) -> sa.Select[Any]:
        return sa.select(entry.c.position, entry.c.context_base, entry.c.context_delta).where(entry.c.plan_id == PLAN)

    base = entries.alias("base")
    chain = link(entries).where(_entry.position == POSITION).cte("chain", recursive=True)
    # Each link must lead backwards, so that an edited base cannot make the walk endless.
    goes_on = (chain.c.context_base > sa.bindparam("floor")) & (chain.c.context_base < chain.c.position)
    return sa.select(chain.union_all(link(base).where(base.c.position == chain.c.context_base, goes_on)))


_CHAIN = _chain()


class ContextRepository:
    """See the port `ContextStore` for what each method promises."""

    def __init__(self, sql: Executor) -> None:
        self._sql = sql

    def holder_of(self, plan_id: str, context_hash: bytes) -> int | None:
        holders = self._sql.scalars(_HOLDER, **self._sql.in_plan(plan_id), **hash_parameters(context_hash))
        return next(iter(holders), None)

    def chain(self, plan_id: str, position: int, floor: int) -> list[ContextLink]:
        rows = self._sql.rows(_CHAIN, plan=stored_id(plan_id), at=position, floor=floor)
        return sorted(map(ContextLink._make, rows), reverse=True)

    def built_on(self, plan_id: str, position: int) -> list[Entry]:
        rows = [
            row
            for statement in (_BUILT_ON_NEARBY, _BUILT_ON_FAR_AWAY)
            for row in self._sql.rows(statement, plan=stored_id(plan_id), at=position)
        ]
        return sorted(entries_in(rows), key=lambda entry: entry.position)

    def bases(self, plan_id: str, start: int, end: int) -> dict[int, int | None]:
        return dict(self._sql.rows(_BASES, plan=stored_id(plan_id), at=start, end=end))


def hash_parameters(context_hash: bytes) -> dict[str, bytes]:
    return {"prefix": context_hash[:_INDEXED_HASH_BYTES], "hash": context_hash}
