"""Statements on PostgreSQL: batches as arrays, advisory locks, and setting up a schema at first use."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.domain.errors import ReadOnlyError
from cleveragents.infrastructure.database import migrations
from cleveragents.infrastructure.database.executor import Executor, Rows
from cleveragents.infrastructure.database.postgres.database import PostgresDatabase
from cleveragents.infrastructure.database.tables import VERSION_TABLE, entries, plan_chunks

# Advisory locks belong to the whole database, so their keys hold the journal table's number to keep schemas apart.
JOURNAL_NUMBER = sa.cast(sa.cast(sa.bindparam("journal", type_=sa.Text), postgresql.REGCLASS), sa.BigInteger)
_LOCK_ERASERS = sa.select(sa.func.pg_advisory_xact_lock(JOURNAL_NUMBER))
# Any number that the host is unlikely to use for an advisory lock of its own.
_MIGRATION_LOCKS = 0x636C6576
_LOCK_MIGRATION = sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCKS, sa.func.hashtext(sa.func.current_schema())))
_WHICH_EXIST = sa.select(
    *(sa.func.to_regclass(sa.bindparam(name, type_=sa.Text)).is_not(None) for name in ("versions", "sharded"))
)
_SET_PATH = sa.select(sa.func.set_config("search_path", sa.bindparam("path", type_=sa.Text), True))
_CURRENT_PATH = sa.select(sa.func.current_setting("search_path"))
_CURRENT_SCHEMA = sa.select(sa.func.current_schema())
_FEW_ROWS = 16
_ENCODING = sa.select(sa.func.current_setting("server_encoding"))


class PostgresExecutor(Executor):
    database: PostgresDatabase

    def qualified(self, table_name: str) -> str:
        return ".".join([*map(_quoted, filter(None, [self.connection.schema])), table_name])

    def take_turn_to_erase(self) -> None:
        self.rows(_LOCK_ERASERS, journal=self.qualified(entries.name))

    def insert(self, table: sa.Table, rows: Sequence[Mapping[str, Any]], *, unless_present: bool = False) -> None:
        if len(rows) <= _FEW_ROWS and self.is_sharded:
            # Citus sends these straight to the shard. Rows from arrays it copies over, and commits in two phases.
            listed = {f"{name}_{at}": value for at, row in enumerate(rows) for name, value in row.items()}
            self.rows(_listed_insertion(table, tuple(rows[0]), len(rows), unless_present), **listed)
            return
        # Not executemany: an interrupt in psycopg's pipeline comes out as another error, and is lost.
        columns = {f"each_{name}": [row[name] for row in rows] for name in rows[0]}
        self.rows(_insertion(table, tuple(rows[0]), unless_present), **columns)

    def driver_rows(self, cursor: Any, text: str, values: Sequence[Any] | None) -> Rows:
        cursor.execute(text, values)
        if self.database.is_psycopg3:
            rows: Rows = [] if cursor.rownumber is None else cursor.fetchall()
            return rows
        rows = cursor.fetchall() if cursor.description else []
        return [tuple(bytes(value) if type(value) is memoryview else value for value in row) for row in rows]

    def ensure_schema(self) -> None:
        revision = self.revision()
        if revision != migrations.LATEST:
            self.command("BEGIN ISOLATION LEVEL READ COMMITTED")
            self.migrate(revision)
            self.command("COMMIT")
        self.database.current_schemas.add(self.connection.schema)

    def revision(self) -> str | None:
        """Also notes whether the schema is sharded."""
        names = {"versions": self.qualified(VERSION_TABLE), "sharded": self.qualified(plan_chunks.name)}
        ((exists, is_sharded),) = self.rows(_WHICH_EXIST, **names)
        if is_sharded and not exists:
            raise self.database.failure("is a Citus worker; connect to the coordinator")
        sharded_schemas = self.database.sharded_schemas
        (sharded_schemas.add if is_sharded else sharded_schemas.discard)(self.connection.schema)
        self.connection.is_sharded = is_sharded
        return migrations.revision_of(self, has_version_table=exists)

    def work_in_schema(self) -> None:
        """Until the transaction ends, names without a schema mean the one that the host has chosen."""
        if schema := self.connection.schema:
            self.rows(_SET_PATH, path=_quoted(schema))

    def migrate(self, revision: str | None) -> None:
        """Inside a transaction."""
        database, schema = self.database, self.connection.schema
        (encoding,) = self.scalars(_ENCODING)
        if revision is None and encoding not in ("UTF8", "SQL_ASCII"):
            raise database.failure(f"its encoding is {encoding}, which cannot hold all text; create it with UTF8")
        (path,) = self.scalars(_CURRENT_PATH)
        self.work_in_schema()
        if self.scalars(_CURRENT_SCHEMA) == [None]:
            raise database.failure(f"the schema {schema or path} does not exist; create it, or grant USAGE on it")
        self.rows(_LOCK_MIGRATION)
        try:
            migrations.upgrade(self)
        except ReadOnlyError as error:
            raise ReadOnlyError(
                f"{error}. Its tables must first be {'upgraded' if revision else 'created'}: "
                "use it once on the primary, as the role that owns the schema"
            ) from None
        self.rows(_SET_PATH, path=path)


def unnested(table: sa.Table, names: Sequence[str]) -> sa.Select[Any]:
    """Rows for these columns, from one array for each in the parameter `each_NAME`."""
    arrays = (
        sa.bindparam(f"each_{name}", type_=postgresql.ARRAY(_plain(table.c[name]), dimensions=1)) for name in names
    )
    return sa.select(sa.func.unnest(*arrays).table_valued(*names).render_derived("batch"))


def _plain(column: sa.Column[Any]) -> Any:
    """The column's type without its collation, which an array's cast does not take."""
    return type(column.type)()


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@cache
def _insertion(table: sa.Table, names: tuple[str, ...], unless_present: bool) -> sa.Insert:
    return _insert_into(table, unless_present).from_select(names, unnested(table, names))


@cache
def _listed_insertion(table: sa.Table, names: tuple[str, ...], count: int, unless_present: bool) -> sa.Insert:
    rows = [{name: sa.bindparam(f"{name}_{at}", type_=_plain(table.c[name])) for name in names} for at in range(count)]
    return _insert_into(table, unless_present).values(rows)


def _insert_into(table: sa.Table, unless_present: bool) -> sa.Insert:
    statement = postgresql.insert(table).inline()
    return statement.on_conflict_do_nothing() if unless_present else statement
