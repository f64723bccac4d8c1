"""The search index on SQLite: an FTS5 table that trails the journal by row number."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self
from zlib import crc32

import sqlalchemy as sa

from cleveragents.application.ports import INDEX_BATCH, Match
from cleveragents.codec.search_terms import index_terms
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database.clauses import (
    AMONG,
    LIMIT,
    PLAN,
    is_decision,
    matches_in,
    not_by_index,
    number,
    plan_id_of,
    stands_unless_all_wanted,
    stored_id,
)
from cleveragents.infrastructure.database.sqlite.executor import SqliteExecutor
from cleveragents.infrastructure.database.tables import entries, upkeep

# FTS5 takes queries and commands through a hidden column that has the table's name.
words = sa.Table(
    "cleveragents_search",
    sa.MetaData(),
    sa.Column("rowid", sa.Integer),
    sa.Column("terms", sa.Text),
    sa.Column("cleveragents_search", sa.Text, key="command"),
)
_entry = entries.c
_AFTER = sa.bindparam("after", type_=sa.BigInteger)
_INDEXED_TO = sa.select(upkeep.c.indexed_to)
_LAST_ROW = sa.select(sa.func.coalesce(sa.func.max(_entry.id), number(0)))
_PROGRESS = sa.select(_INDEXED_TO.scalar_subquery(), _LAST_ROW.scalar_subquery())
_DECISIONS = sa.select(*(_entry[field] for field in Match._fields), _entry.id, _entry.position).where(is_decision())
_NEXT_BATCH = _DECISIONS.where(_entry.id > _AFTER).order_by(_entry.id).limit(number(INDEX_BATCH))
_UNINDEXED = _NEXT_BATCH.where(stands_unless_all_wanted())
_MATCHES = (
    _DECISIONS.join_from(words, entries, _entry.id == not_by_index(words.c.rowid))
    .where(words.c.command.match(sa.bindparam("terms")), stands_unless_all_wanted())
    .order_by(words.c.rowid.desc())
    .limit(LIMIT)
)
_COUNT = sa.select(sa.func.count()).select_from(
    sa.select(words.c.rowid).where(words.c.command.match(sa.bindparam("terms"))).limit(LIMIT).subquery()
)
_INDEXED_IN_PLAN = (
    _DECISIONS.where(_entry.plan_id == PLAN, _entry.position > _AFTER, _entry.position <= sa.bindparam("last"))
    .where(not_by_index(_entry.id) <= _INDEXED_TO.scalar_subquery())
    .order_by(_entry.position)
    .limit(number(INDEX_BATCH))
)
_INDEXED_AMONG = _DECISIONS.where(
    _entry.plan_id == PLAN, _entry.position.in_(AMONG), not_by_index(_entry.id) <= _INDEXED_TO.scalar_subquery()
)
_LAST_POSITION = 2**62


class SqliteSearchRepository:
    """See the port `SearchIndex` for what each method promises."""

    is_in_time_order = False

    def __init__(self, sql: SqliteExecutor) -> None:
        self._sql = sql
        self._goal = 0  # The last row when indexing began, so that busy writers cannot keep it going for ever.

    def within(self, plan_id: str | None) -> Self:
        return self

    def is_behind_by(self, count: int) -> bool:
        ((indexed_to, self._goal),) = self._sql.rows(_PROGRESS)
        return bool(self._goal - indexed_to >= count)

    def index_batch(self) -> bool:
        ((indexed_to, last_row),) = self._sql.rows(_PROGRESS)
        rows = self._sql.rows(_NEXT_BATCH, after=indexed_to)
        self._index(rows)
        indexed_to = rows[-1].id if len(rows) == INDEX_BATCH else last_row
        self._sql.rows(upkeep.update(), indexed_to=indexed_to)
        return bool(indexed_to < self._goal and indexed_to < last_row)

    def finish_indexing(self) -> None:
        """FTS5 tidies its segments as it goes."""

    def matches(self, terms: Sequence[str], include_superseded: bool, limit: int) -> list[Match]:
        rows = self._sql.rows(_MATCHES, terms=_tokens(terms), include_superseded=include_superseded, limit=limit)
        return matches_in(rows)

    def count(self, terms: Sequence[str], limit: int) -> int:
        return int(self._sql.scalars(_COUNT, terms=_tokens(terms), limit=limit)[0])

    def unindexed(self, include_superseded: bool) -> Iterator[Match]:
        (after,) = self._sql.scalars(_INDEXED_TO)
        while rows := self._sql.rows(_UNINDEXED, after=after, include_superseded=include_superseded):
            after = rows[-1].id
            yield from matches_in(rows)

    def forget(self, entry: Entry) -> None:
        self._forget_between(entry.plan_id, entry.position - 1, entry.position)

    @contextmanager
    def rewriting(self, plan_id: str, positions: Collection[int]) -> Iterator[None]:
        self._forget(self._sql.rows_among(_INDEXED_AMONG, positions, plan=stored_id(plan_id)))
        yield
        self._index(self._sql.rows_among(_INDEXED_AMONG, positions, plan=stored_id(plan_id)))

    def forget_plans(self, plan_ids: Collection[str]) -> None:
        if self._sql.scalars(_INDEXED_TO) != [0]:
            for plan_id in plan_ids:
                self._forget_between(plan_id, -1, _LAST_POSITION)

    def _forget_between(self, plan_id: str, after: int, last: int) -> None:
        while rows := self._sql.rows(_INDEXED_IN_PLAN, plan=stored_id(plan_id), after=after, last=last):
            self._forget(rows)
            if len(rows) < INDEX_BATCH:
                return
            after = rows[-1].position

    def _forget(self, rows: Sequence[Any]) -> None:
        if not rows:
            return
        try:
            self._sql.insert(words, [{"command": "delete", "rowid": r.id, "terms": _tokens_of(r)} for r in rows])
        except CorruptRecordError:
            # FTS5 forgets a row only when told its words, which a damaged row has lost. The next search re-indexes.
            self._sql.insert(words, [{"command": "delete-all"}])
            self._sql.rows(upkeep.update(), indexed_to=0)

    def _index(self, rows: Sequence[Any]) -> None:
        if rows:
            self._sql.insert(words, [{"rowid": row.id, "terms": _tokens_of(row)} for row in rows])


def _tokens_of(row: Any) -> str:
    return _tokens(index_terms(plan_id_of(row.plan_id), row.decision_id, row.body))


def _tokens(terms: Sequence[str]) -> str:
    """Checksums in place of words: FTS5 holds on to a deleted token until its segments are merged."""
    return " ".join({f"{crc32(term.encode()):x}": None for term in terms})
