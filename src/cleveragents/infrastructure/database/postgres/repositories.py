"""Appending to a journal on PostgreSQL. Each new decision also joins the search index's queue."""

from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.domain.errors import DuplicateDecisionError, LockTimeoutError
from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database.clauses import is_decision
from cleveragents.infrastructure.database.executor import Precompiled
from cleveragents.infrastructure.database.postgres.executor import PostgresExecutor, unnested
from cleveragents.infrastructure.database.repositories import HEAD, DecisionRepository, row_of
from cleveragents.infrastructure.database.tables import entries, unindexed

_DIALECT = postgresql.base.PGDialect(paramstyle="format")  # type: ignore[no-untyped-call]
_COLUMNS = [f"each_{field}" for field in Entry._fields]


def _append_many() -> sa.Insert:
    added = (
        entries.insert()
        .from_select(Entry._fields, unnested(entries, Entry._fields))
        .returning(entries.c.plan_id, entries.c.position, is_decision().label("is_decision"))
        .cte("added")
    )
    queued = sa.select(added.c.plan_id, added.c.position).where(added.c.is_decision)
    return unindexed.insert().from_select(["plan_id", "position"], queued).add_cte(added)


@lru_cache(maxsize=1024)
def _append_if(schema: str | None) -> Precompiled:
    """A function, because the server caches a function's plans while PgBouncer rules out prepared statements."""
    types = {field: type(entries.c[field].type) for field in Entry._fields}
    types |= {"previous": sa.LargeBinary, "schema": sa.Text}
    arguments = [sa.bindparam(name, type_=kind) for name, kind in types.items()]
    call: sa.Function[bool] = sa.Function("cleveragents_append", *arguments, packagenames=(schema,) if schema else ())
    return Precompiled(sa.select(call), list(types), _DIALECT)


_APPEND_MANY = _append_many()


class PostgresDecisionRepository(DecisionRepository):
    _sql: PostgresExecutor
    head_statement = Precompiled(HEAD, ["plan"], _DIALECT)

    def append_if(self, entry: Entry, previous: bytes) -> bool:
        connection = self._sql.connection
        schema = connection.schema
        try:
            ((connection.committed,),) = self._sql.precompiled(_append_if(schema), (*row_of(entry), previous, schema))
        except (LockTimeoutError, DuplicateDecisionError):
            return False  # The attempt under the plan's lock waits for the whole timeout, and names the id.
        return bool(connection.committed)

    @staticmethod
    def _insert(sql: PostgresExecutor, rows: list[Entry]) -> None:
        sql.rows(_APPEND_MANY, **dict(zip(_COLUMNS, map(list, zip(*rows, strict=True)), strict=True)))
