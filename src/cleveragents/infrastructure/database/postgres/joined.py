"""A savepoint inside a host's own PostgreSQL transaction."""

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database import migrations
from cleveragents.infrastructure.database.clauses import PLAN, number, stored_id
from cleveragents.infrastructure.database.hosts import autocommit_refused
from cleveragents.infrastructure.database.postgres.database import PostgresDatabase
from cleveragents.infrastructure.database.postgres.repositories import PostgresDecisionRepository
from cleveragents.infrastructure.database.postgres.transaction import (
    BY_INDEX,
    ON_WORKERS,
    PostgresTransaction,
    lock_setting,
    set_local,
)
from cleveragents.infrastructure.database.tables import entries
from cleveragents.infrastructure.database.transaction import Joined

_names = sa.func.unnest(sa.bindparam("names", type_=postgresql.ARRAY(sa.Text))).column_valued("name")
_READ_SETTINGS = sa.select(_names, sa.func.coalesce(sa.func.current_setting(_names, True), ""))
_HOLD_FIRST_ENTRY = (
    sa.select(entries.c.position)
    .where(entries.c.plan_id == PLAN, entries.c.position == number(0))
    .where(sa.func.current_setting("transaction_isolation") != "read committed")
    .with_for_update(read=True, key_share=True)
)


class _JoinedDecisionRepository(PostgresDecisionRepository):
    """Under a stricter isolation level, a host may still see a plan that has been deleted."""

    _checked_plan: str | None = None

    def append(self, entry: Entry, *, id_given: bool) -> None:
        if entry.plan_id != self._checked_plan:
            # The server refuses to lock a row that is gone, so no entry is added after deleted ones.
            self._sql.rows(_HOLD_FIRST_ENTRY, plan=stored_id(entry.plan_id))
            self._checked_plan = entry.plan_id
        super().append(entry, id_given=id_given)


class JoinedPostgresTransaction(Joined, PostgresTransaction):
    """The plans that it locks stay locked until the host's transaction ends."""

    def __init__(self, database: PostgresDatabase, host: sa.Connection) -> None:
        super().__init__(database, host)
        self.decisions = _JoinedDecisionRepository(self.sql)

    @property
    def schema(self) -> str | None:
        return self.sql.connection.schema

    def _prepare(self, patience: float) -> None:
        if self.sql.connection.driver.autocommit:
            raise autocommit_refused()

    def _enter_savepoint(self, patience: float) -> None:
        sql = self.sql
        sql.run(sql.database.find_schema, sql.connection)
        if self.schema not in sql.database.current_schemas and (revision := sql.revision()) != migrations.LATEST:
            sql.migrate(revision)
        ours = (ON_WORKERS if sql.is_sharded else {}) | BY_INDEX | lock_setting(patience)
        # They go back in reverse, so that each still reaches the workers.
        self._host_settings = dict(sql.rows(_READ_SETTINGS, names=[*reversed(ours)]))
        sql.command(set_local(ours))

    def _commit(self) -> None:
        # A rollback to the savepoint puts the settings back by itself, but releasing it does not.
        self.step_aside()
        super()._commit()

    def step_aside(self) -> None:
        if self._host_settings:
            self.sql.command(set_local(self._host_settings))
            self._host_settings = {}

    def _restore(self) -> None:
        """Nothing outlasts the savepoint."""
