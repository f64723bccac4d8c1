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
    matches_in,
    number,
    plan_id_of,
    stored_id,
)
from cleveragents.infrastructure.database.executor import Rows
from cleveragents.infrastructure.database.postgres.executor import JOURNAL_NUMBER, PostgresExecutor
from cleveragents.infrastructure.database.postgres.search_eras import made_since
from cleveragents.infrastructure.database.postgres.search_scopes import (
    QUEUE_ORDER,
    AllPlans,
    Condition,
    OnePlan,
    place_of,
)
from cleveragents.infrastructure.database.tables import IN_SAMPLE, SAMPLE_ONE_IN, entries, search_terms, unindexed

_indexed, _queued = search_terms.c, unindexed.c
# Each takes a place in the server's table of locks, which has a few thousand.
_MOST_PLANS_CLAIMED = 500
_plans = sa.func.unnest(sa.bindparam("plans", type_=postgresql.ARRAY(sa.Text))).column_valued("plan")
# Whoever changes a plan's part of the index holds this, so text that is being erased is never indexed behind the
# eraser. It is not the writers' lock: recording never waits for indexing.
_PLAN_KEY = sa.func.hashtextextended(_plans, -JOURNAL_NUMBER)
_HOLD = sa.select(sa.func.pg_advisory_xact_lock(_PLAN_KEY))
_CLAIM = sa.select(_plans).where(sa.func.pg_try_advisory_xact_lock(_PLAN_KEY))
_SAMPLED = sa.select(_indexed.created_at).where(sa.text(IN_SAMPLE)).order_by(_indexed.created_at.desc())
_FORGET_AMONG = [t.delete().where(t.c.plan_id == PLAN, t.c.position.in_(AMONG)) for t in (unindexed, search_terms)]
_FORGET = [t.delete().where(t.c.plan_id == PLAN, t.c.position == POSITION) for t in (unindexed, search_terms)]
_FORGET_PLANS = [table.delete().where(table.c.plan_id.in_(AMONG)) for table in (unindexed, search_terms)]


def _add_terms() -> sa.Executable:
    types: dict[str, Any] = {"plans": sa.Text, "positions": sa.BigInteger, "times": sa.BigInteger, "texts": sa.Text}
    arrays = (sa.bindparam(name, type_=postgresql.ARRAY(kind)) for name, kind in types.items())
    copied = ["plan_id", "position", "created_at"]
    batch = sa.func.unnest(*arrays).table_valued(*copied, "text").render_derived("batch")
    terms = sa.func.array_to_tsvector(sa.func.string_to_array(batch.c.text, " "))
    return search_terms.insert().from_select([*copied, "terms"], sa.select(*(batch.c[name] for name in copied), terms))


_ADD_TERMS = _add_terms()


class PostgresSearchRepository:
    """See the port `SearchIndex` for what each method promises."""

    is_in_time_order = True

    def __init__(self, sql: PostgresExecutor, plan_id: str | None = None) -> None:
        self._sql = sql
        self._scope = AllPlans(sql) if plan_id is None else OnePlan(sql, plan_id)
        self._indexed_to = self._scope.start
        self._indexed_count = 0

    def within(self, plan_id: str | None) -> "PostgresSearchRepository":
        return PostgresSearchRepository(self._sql, plan_id)

    def is_behind_by(self, count: int) -> bool:
        return self._count(unindexed, self._scope.covers(unindexed), count) == count

    def index_batch(self) -> bool:
        waiting = self._sql.rows(self._scope.next_in_queue(), **self._indexed_to)
        plans = set([*dict.fromkeys(place.plan_id for place in waiting)][:_MOST_PLANS_CLAIMED])
        batch = [place for place in waiting if place.plan_id in plans]
        if batch:
            if claimed := self._lock(_CLAIM, plans):
                self._index(self._take_from_queue(claimed, batch))
            self._indexed_to = place_of(batch[-1])
        return len(waiting) == INDEX_BATCH or len(batch) < len(waiting)

    def finish_indexing(self) -> None:
        # A vacuum goes to every shard, so a search in one plan leaves it to the server.
        if self._indexed_count >= INDEX_BATCH and isinstance(self._scope, AllPlans):
            # Until a vacuum, every search would wade through the queue's dead rows.
            tables = ", ".join(self._sql.qualified(table.name) for table in (unindexed, search_terms))
            self._sql.command(f"VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) {tables}")
            # Without statistics on a freshly loaded journal, each match would read its whole plan to see if it stands.
            self._sql.command(f"ANALYZE (SKIP_LOCKED) {self._sql.qualified(entries.name)}")

    def matches(self, terms: Sequence[str], include_superseded: bool, limit: int) -> list[Match]:
        for recent in self._ever_further_back(terms, limit):
            if len(rows := self._scope.newest(recent, include_superseded, limit)) == limit:
                break
        return matches_in(rows)

    def count(self, terms: Sequence[str], limit: int) -> int:
        for recent in self._ever_further_back(terms, limit):
            if (count := self._count(search_terms, recent, limit)) == limit:
                break
        return count

    def unindexed(self, include_superseded: bool) -> Iterator[Match]:
        after = self._scope.start
        while rows := self._scope.queued(sa.true(), after, include_superseded):
            yield from matches_in([row for row in rows if row.body is not None])
            after = place_of(rows[-1])

    def forget(self, entry: Entry) -> None:
        plan = stored_id(entry.plan_id)
        self._lock(_HOLD, [plan])
        for statement in _FORGET:
            self._sql.rows(statement, plan=plan, at=entry.position)

    @contextmanager
    def rewriting(self, plan_id: str, positions: Collection[int]) -> Iterator[None]:
        plan = stored_id(plan_id)
        self._lock(_HOLD, [plan])
        for statement in _FORGET_AMONG:
            self._sql.rows_among(statement, positions, plan=plan)
        yield
        self._enqueue([(plan, position) for position in positions])

    def forget_plans(self, plan_ids: Collection[str]) -> None:
        plans = [*map(stored_id, plan_ids)]
        self._lock(_HOLD, plans)
        for statement in _FORGET_PLANS:
            self._sql.rows_among(statement, plans)

    def _ever_further_back(self, terms: Sequence[str], needed: int) -> Iterator[Condition]:
        """The matches since a moment by which the sample promises enough, then since earlier ones, and at last all."""
        query = sa.cast(" & ".join(f"'{term}'" for term in terms), postgresql.TSQUERY)
        matching = _indexed.terms.bool_op("@@")(query) & self._scope.covers(search_terms)
        passed_over = 2 * needed // SAMPLE_ONE_IN
        while moments := self._sql.scalars(_SAMPLED.where(matching).offset(passed_over).limit(1)):
            yield matching & made_since(moments[0])
            passed_over = 4 * (passed_over + 1)
        yield matching

    def _count(self, table: sa.Table, wanted: Condition, limit: int) -> int:
        some = sa.select(number(1)).select_from(table).where(wanted).limit(LIMIT).subquery()
        return int(self._sql.scalars(sa.select(sa.func.count()).select_from(some), limit=limit)[0])

    def _lock(self, how: sa.Executable, plans: Collection[str]) -> list[Any]:
        return self._sql.scalars(how, plans=sorted(plans), journal=self._sql.qualified(entries.name))

    def _take_from_queue(self, claimed: list[str], batch: Rows) -> Rows:
        positions = [place.position for place in batch]
        taken = sa.and_(
            _queued.plan_id.in_(claimed),
            QUEUE_ORDER.between(sa.tuple_(*batch[0]), sa.tuple_(*batch[-1])),
            # Implied, but without it PostgreSQL reads on to the end of a large plan.
            _queued.position.between(min(positions), max(positions)),
        )
        rows = self._scope.queued(taken, self._indexed_to, True)
        removed = self._sql.rows(unindexed.delete().where(taken).returning(*_queued))
        # Writers go on meanwhile. What they have added since the reading waits for the next pass.
        self._enqueue({*map(tuple, removed)} - {(row.plan_id, row.position) for row in rows})
        return rows

    def _index(self, rows: Rows) -> None:
        if rows := [row for row in rows if row.body is not None]:
            self._sql.rows(
                _ADD_TERMS,
                plans=[row.plan_id for row in rows],
                positions=[row.position for row in rows],
                times=[row.created_at for row in rows],
                texts=[" ".join(index_terms(plan_id_of(row.plan_id), row.decision_id, row.body)) for row in rows],
            )
            self._indexed_count += len(rows)

    def _enqueue(self, places: Collection[tuple[Any, ...]]) -> None:
        if places:
            self._sql.insert(unindexed, [{"plan_id": plan, "position": position} for plan, position in places])
