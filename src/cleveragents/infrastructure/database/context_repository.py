"""The statements that follow a context's chain of deltas, and keep the chunks that plans share."""

from collections.abc import Callable, Collection
from typing import Any

import sqlalchemy as sa

from cleveragents.application.ports import ContextLink
from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database.clauses import AMONG, PLAN, POSITION, not_by_index, number, stored_id
from cleveragents.infrastructure.database.executor import Executor
from cleveragents.infrastructure.database.repositories import WHOLE_ENTRIES, entries_in
from cleveragents.infrastructure.database.tables import chunk_uses, chunks, entries

_entry, _use = entries.c, chunk_uses.c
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
_HOLDER = sa.select(_entry.position).where(HAS_HASH, not_by_index(_entry.plan_id) == PLAN, _HOLDS_TEXT).limit(number(1))
_BUILT_ON = WHOLE_ENTRIES.where(_entry.plan_id == PLAN, _entry.context_base == POSITION)
_BUILT_ON_NEARBY = _BUILT_ON.where(_entry.position > POSITION, _entry.position <= POSITION + _NEAR)
_BUILT_ON_FAR_AWAY = _BUILT_ON.where(_entry.position - _entry.context_base > _NEAR)
_BASES = (
    sa.select(_entry.position, _entry.context_base)
    .where(_entry.plan_id == PLAN, _entry.position >= POSITION, _entry.position < sa.bindparam("end"), _HOLDS_TEXT)
    .order_by(_entry.position)
)

_CHUNKS = sa.select(chunks.c.chunk, chunks.c.data).where(chunks.c.chunk.in_(AMONG))
_PRESENT = sa.select(chunks.c.chunk).where(chunks.c.chunk.in_(AMONG)).order_by(chunks.c.chunk)
_LOCK_TO_USE, _LOCK_TO_DELETE = _PRESENT.with_for_update(read=True, key_share=True), _PRESENT.with_for_update()
_AT_PLACE, _IN_PLANS = (_use.plan_id == PLAN) & (_use.position == POSITION), _use.plan_id.in_(AMONG)
_USED_AT, _END_USES_AT = sa.select(_use.chunk).where(_AT_PLACE), chunk_uses.delete().where(_AT_PLACE)
_USED_BY, _END_USES_BY = sa.select(_use.chunk).where(_IN_PLANS), chunk_uses.delete().where(_IN_PLANS)
_USES_ANY = sa.select(_use.position).where(_use.plan_id == PLAN).limit(number(1))
_DROP_UNUSED = chunks.delete().where(chunks.c.chunk.in_(AMONG), ~sa.exists().where(_use.chunk == chunks.c.chunk))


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
        return next(iter(self._sql.scalars(_HOLDER, plan=stored_id(plan_id), **hash_parameters(context_hash))), None)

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

    def chunks(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        return dict(self._sql.rows_among(_CHUNKS, keys))

    def use_chunks(self, plan_id: str, position: int, keys: Collection[bytes], make: Callable[[bytes], bytes]) -> None:
        # Chunks are shared between plans, so each is locked against another plan's delete until we commit.
        missing = set(keys)
        while missing := missing - {key for (key,) in self._sql.rows_among(_LOCK_TO_USE, missing)}:
            self._sql.insert(
                chunks, [{"chunk": key, "data": make(key)} for key in sorted(missing)], unless_present=True
            )
        self._sql.insert(chunk_uses, [{"plan_id": stored_id(plan_id), "position": position, "chunk": k} for k in keys])

    def release_chunks(self, plan_id: str, position: int) -> None:
        # Even with none to release here: re-encoding the contexts built on this one may lock chunks next.
        if self._sql.rows(_USES_ANY, plan=stored_id(plan_id)):
            self._sql.take_turn_to_erase()
        if keys := self._sql.scalars(_USED_AT, plan=stored_id(plan_id), at=position):
            self._sql.rows(_END_USES_AT, plan=stored_id(plan_id), at=position)
            self._drop_unused(keys)

    def release_plans(self, plan_ids: Collection[str]) -> None:
        plans = [*map(stored_id, plan_ids)]
        if keys := {key for (key,) in self._sql.rows_among(_USED_BY, plans)}:
            self._sql.take_turn_to_erase()
            self._sql.rows_among(_END_USES_BY, plans)
            self._drop_unused(keys)

    def _drop_unused(self, keys: Collection[bytes]) -> None:
        # Locked first, so that the delete sees the uses of every writer that it had to wait for.
        self._sql.rows_among(_LOCK_TO_DELETE, keys)
        self._sql.rows_among(_DROP_UNUSED, keys)


def hash_parameters(context_hash: bytes) -> dict[str, bytes]:
    return {"prefix": context_hash[:_INDEXED_HASH_BYTES], "hash": context_hash}
