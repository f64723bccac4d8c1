"""The search index on PostgreSQL: a tsvector for each decision, fed from a queue."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.application.ports import INDEX_BATCH, Match
from cleveragents.codec.search_terms import index_terms
from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database.clauses import (
    AMONG,
    LIMIT,
    PLAN,
    POSITION,
    is_decision,
    matches_in,
    number,
    plan_id_of,
    same_place,
    stands_unless_all_wanted,
    stored_id,
)
from cleveragents.infrastructure.database.postgres.executor import PostgresExecutor
from cleveragents.infrastructure.database.tables import entries, search_terms, unindexed

_entry, _queued = entries.c, unindexed.c
_START = {"plan": "", "at": -1}
_DECISIONS = sa.select(*(_entry[field] for field in Match._fields), _entry.position).where(is_decision())
_BACKLOG = sa.select(sa.func.count()).select_from(sa.select(number(1)).select_from(unindexed).limit(LIMIT).subquery())
_NEXT_QUEUED = (
    sa.select(_queued.plan_id, _queued.position)
    .where(sa.tuple_(_queued.plan_id, _queued.position) > sa.tuple_(PLAN, POSITION))
    .order_by(_queued.plan_id, _queued.position)
    .limit(number(INDEX_BATCH))
)
_UNINDEXED = (
    _DECISIONS.join_from(unindexed, entries, same_place(entries, unindexed))
    .where(sa.tuple_(_queued.plan_id, _queued.position) > sa.tuple_(PLAN, POSITION), stands_unless_all_wanted())
    .order_by(_queued.plan_id, _queued.position)
    .limit(number(INDEX_BATCH))
)
_WITH_TERMS = sa.select(search_terms.c.plan_id, search_terms.c.position).where(
    search_terms.c.terms.bool_op("@@")(sa.cast(sa.bindparam("terms", type_=sa.Text), postgresql.TSQUERY))
)
_COUNT = sa.select(sa.func.count()).select_from(_WITH_TERMS.limit(LIMIT).subquery())
_FORGET = [t.delete().where(t.c.plan_id == PLAN, t.c.position == POSITION) for t in (unindexed, search_terms)]
_FORGET_AMONG = [t.delete().where(t.c.plan_id == PLAN, t.c.position.in_(AMONG)) for t in (unindexed, search_terms)]
_FORGET_PLANS = [table.delete().where(table.c.plan_id.in_(AMONG)) for table in (unindexed, search_terms)]


def _take_from_queue() -> sa.Executable:
    """An eraser locks the queue row first, so text that is being erased is never indexed behind it."""
    claimed = _NEXT_QUEUED.with_for_update(skip_locked=True).cte("claimed").prefix_with("MATERIALIZED")
    taken = unindexed.delete().where(same_place(unindexed, claimed)).returning(*_queued).cte("taken")
    return (
        sa.select(taken.c.plan_id, taken.c.position, _entry.decision_id, _entry.body)
        .join_from(taken, entries, same_place(entries, taken))
        .order_by(taken.c.plan_id, taken.c.position)
    )


def _add_terms() -> sa.Executable:
    types: dict[str, Any] = {"plans": sa.Text, "positions": sa.BigInteger, "texts": sa.Text}
    arrays = (sa.bindparam(name, type_=postgresql.ARRAY(kind)) for name, kind in types.items())
    batch = sa.func.unnest(*arrays).table_valued("plan_id", "position", "text").render_derived("batch")
    terms = sa.func.array_to_tsvector(sa.func.string_to_array(batch.c.text, " "))
    return search_terms.insert().from_select([*search_terms.c], sa.select(batch.c.plan_id, batch.c.position, terms))


def _matches() -> sa.Executable:
    found = _WITH_TERMS.cte("found").prefix_with("MATERIALIZED")
    return (
        _DECISIONS.join_from(found, entries, same_place(entries, found))
        .where(stands_unless_all_wanted())
        .order_by(_entry.created_at.desc())
        .limit(LIMIT)
    )


_TAKE_FROM_QUEUE, _ADD_TERMS, _MATCHES = _take_from_queue(), _add_terms(), _matches()


class PostgresSearchRepository:
    """See the port `SearchIndex` for what each method promises."""

    def __init__(self, sql: PostgresExecutor) -> None:
        self._sql = sql
        self._indexed_to = _START

    def is_behind_by(self, count: int) -> bool:
        return self._sql.scalars(_BACKLOG, limit=count) == [count]

    def index_batch(self) -> bool:
        rows = self._sql.rows(_TAKE_FROM_QUEUE, **self._indexed_to)
        if rows:
            texts = [
                " ".join(index_terms(plan_id_of(row.plan_id), row.decision_id, row.body)) if row.body else ""
                for row in rows
            ]
            plans, positions = [row.plan_id for row in rows], [row.position for row in rows]
            self._sql.rows(_ADD_TERMS, plans=plans, positions=positions, texts=texts)
        if len(rows) == INDEX_BATCH:
            self._indexed_to = _place_of(rows[-1])
        return len(rows) == INDEX_BATCH

    def finish_indexing(self) -> None:
        if self._indexed_to is not _START:
            # Until a vacuum, every search would wade through the queue's dead rows.
            tables = ", ".join(self._sql.qualified(table.name) for table in (unindexed, search_terms))
            self._sql.command(f"VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) {tables}")
            # Without statistics on a freshly loaded journal, each match would read its whole plan to see if it stands.
            self._sql.command(f"ANALYZE (SKIP_LOCKED) {self._sql.qualified(entries.name)}")

    def matches(self, terms: Sequence[str], include_superseded: bool, limit: int) -> list[Match]:
        rows = self._sql.rows(_MATCHES, terms=_all_of(terms), include_superseded=include_superseded, limit=limit)
        return matches_in(rows)

    def count(self, terms: Sequence[str], limit: int) -> int:
        return int(self._sql.scalars(_COUNT, terms=_all_of(terms), limit=limit)[0])

    def unindexed(self, include_superseded: bool) -> Iterator[Match]:
        after = _START
        while rows := self._sql.rows(_UNINDEXED, include_superseded=include_superseded, **after):
            yield from matches_in(rows)
            if len(rows) < INDEX_BATCH:
                return
            after = _place_of(rows[-1])

    def forget(self, entry: Entry) -> None:
        for statement in _FORGET:
            self._sql.rows(statement, plan=stored_id(entry.plan_id), at=entry.position)

    @contextmanager
    def rewriting(self, plan_id: str, positions: Collection[int]) -> Iterator[None]:
        plan = stored_id(plan_id)
        for statement in _FORGET_AMONG:
            self._sql.rows_among(statement, positions, plan=plan)
        yield
        if positions:
            self._sql.insert(unindexed, [{"plan_id": plan, "position": position} for position in positions])

    def forget_plans(self, plan_ids: Collection[str]) -> None:
        for statement in _FORGET_PLANS:
            self._sql.rows_among(statement, [*map(stored_id, plan_ids)])


def _all_of(terms: Sequence[str]) -> str:
    return " & ".join(f"'{term}'" for term in terms)


def _place_of(row: Any) -> dict[str, object]:
    return {"plan": row.plan_id, "at": row.position}
