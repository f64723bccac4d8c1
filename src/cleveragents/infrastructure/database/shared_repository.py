"""The statements that keep content once for all plans: the chunks of contexts, and large values."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import sqlalchemy as sa

from cleveragents.infrastructure.database import tables
from cleveragents.infrastructure.database.clauses import AMONG, PLAN, POSITION, number, stored_id
from cleveragents.infrastructure.database.executor import Executor


class SharedTables:
    """A table of content by key, a table of the entries that use each key, and the statements on the two.

    If the content has a `plan_id`, as it does when sharded, each plan has its own copy.
    """

    def __init__(self, content: sa.Table, uses: sa.Table, key_name: str) -> None:
        self.content, self.uses, self.key_name = content, uses, key_name
        key, used_key = content.c[key_name], uses.c[key_name]
        self.is_by_plan = "plan_id" in content.c
        own, own_uses = ([table.c.plan_id == PLAN] if self.is_by_plan else [] for table in (content, uses))
        present = sa.select(key).where(key.in_(AMONG), *own).order_by(key)
        at_place, in_plans = (uses.c.plan_id == PLAN) & (uses.c.position == POSITION), uses.c.plan_id.in_(AMONG)
        self.get = sa.select(key, content.c.data).where(key.in_(AMONG))
        if self.is_by_plan:
            self.get = self.get.where(content.c.plan_id.in_(sa.bindparam("plans", expanding=True))).distinct(key)
        self.lock_to_use = present.with_for_update(read=True, key_share=True)
        self.lock_to_delete = present.with_for_update()
        self.uses_any = sa.select(used_key).where(uses.c.plan_id == PLAN).limit(number(1))
        self.used_at, self.end_uses_at = sa.select(used_key).where(at_place), uses.delete().where(at_place)
        self.used_by, self.end_uses_by = sa.select(used_key).where(in_plans), uses.delete().where(in_plans)
        at_places = (uses.c.plan_id == PLAN) & uses.c.position.in_(AMONG)
        self.end_uses_among = uses.delete().where(at_places)
        self.used_among = sa.select(used_key).where(at_places)
        self.drop_unused = content.delete().where(key.in_(AMONG), *own, ~sa.exists().where(used_key == key, *own_uses))


CHUNKS = SharedTables(tables.chunks, tables.chunk_uses, "chunk")
VALUES = SharedTables(tables.values, tables.value_uses, "value")
_WHEN_SHARDED = {
    CHUNKS: SharedTables(tables.plan_chunks, tables.chunk_uses, "chunk"),
    VALUES: SharedTables(tables.plan_values, tables.value_uses, "value"),
}


class SharedRepository:
    """See the port `SharedStore` for what each method promises."""

    def __init__(self, sql: Executor, shared: SharedTables) -> None:
        self._sql, self._unsharded = sql, shared

    @property
    def _shared(self) -> SharedTables:
        return _WHEN_SHARDED[self._unsharded] if self._sql.is_sharded else self._unsharded

    def of(self, *plan_ids: str) -> Callable[[Collection[Any]], dict[Any, Any]]:
        return lambda keys: dict(self._sql.rows_among(self._shared.get, keys, plans=[*map(stored_id, plan_ids)]))

    def use(self, plan_id: str, position: int, keys: Collection[Any], make: Callable[[Any], Any]) -> None:
        self._use(plan_id, {position: keys}, make)

    def replace(self, plan_id: str, keys: Mapping[int, Collection[Any]], make: Callable[[Any], Any]) -> None:
        sql, shared, plan = self._sql, self._shared, stored_id(plan_id)
        if old := {key for (key,) in sql.rows_among(shared.used_among, keys, plan=plan)}:
            sql.take_turn_to_erase()
            sql.rows_among(shared.end_uses_among, keys, plan=plan)
        if any(keys.values()):
            self._use(plan_id, keys, make)
        self._drop_unused(old, plan)

    def _use(self, plan_id: str, keys: Mapping[int, Collection[Any]], make: Callable[[Any], Any]) -> None:
        sql, shared, plan = self._sql, self._shared, stored_id(plan_id)
        owner = {"plan_id": plan} if shared.is_by_plan else {}
        # Each row is locked against another plan's delete until we commit.
        missing = {key for own in keys.values() for key in own}
        while missing := missing - {key for (key,) in sql.rows_among(shared.lock_to_use, missing, plan=plan)}:
            new = [{**owner, shared.key_name: key, "data": make(key)} for key in sorted(missing)]
            sql.insert(shared.content, new, unless_present=True)
        uses = [{"plan_id": plan, "position": at, shared.key_name: key} for at, own in keys.items() for key in own]
        sql.insert(shared.uses, uses)

    def release(self, plan_id: str, position: int) -> None:
        sql, shared, plan = self._sql, self._shared, stored_id(plan_id)
        if not sql.rows(shared.uses_any, plan=plan):
            return
        # Even if this entry has none: re-encoding the contexts built on it may lock chunks next.
        sql.take_turn_to_erase()
        if keys := sql.scalars(shared.used_at, plan=plan, at=position):
            sql.rows(shared.end_uses_at, plan=plan, at=position)
            self._drop_unused(keys, plan)

    def release_plans(self, plan_ids: Collection[str]) -> None:
        sql, shared, plans = self._sql, self._shared, [*map(stored_id, plan_ids)]
        if shared.is_by_plan:
            sql.rows_among(shared.end_uses_by, plans)
            sql.rows_among(shared.content.delete().where(shared.content.c.plan_id.in_(AMONG)), plans)
        elif keys := {key for (key,) in sql.rows_among(shared.used_by, plans)}:
            sql.take_turn_to_erase()
            sql.rows_among(shared.end_uses_by, plans)
            self._drop_unused(keys)

    def _drop_unused(self, keys: Collection[Any], plan: str | None = None) -> None:
        # Locked first, so that the delete sees the uses of every writer that it had to wait for.
        self._sql.rows_among(self._shared.lock_to_delete, keys, plan=plan)
        self._sql.rows_among(self._shared.drop_unused, keys, plan=plan)
