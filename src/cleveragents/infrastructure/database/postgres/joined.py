"""A savepoint inside a host's own PostgreSQL transaction."""

import sqlalchemy as sa

from cleveragents.infrastructure.database import migrations
from cleveragents.infrastructure.database.hosts import autocommit_refused
from cleveragents.infrastructure.database.postgres.transaction import BY_INDEX, PostgresTransaction, lock_setting
from cleveragents.infrastructure.database.transaction import Joined

_NAMES = [*BY_INDEX, *lock_setting(1)]
_READ_SETTINGS = sa.select(*(sa.func.current_setting(name) for name in _NAMES))
_SET_SETTINGS = sa.select(*(sa.func.set_config(name, sa.bindparam(name, type_=sa.Text), True) for name in _NAMES))


class JoinedPostgresTransaction(Joined, PostgresTransaction):
    """The plans that it locks stay locked until the host's transaction ends."""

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
        (found,) = sql.rows(_READ_SETTINGS)
        self._host_settings = dict(zip(_NAMES, found, strict=True))
        sql.rows(_SET_SETTINGS, **BY_INDEX, **lock_setting(patience))

    def _commit(self) -> None:
        # A rollback to the savepoint puts the settings back by itself, but releasing it does not.
        self.step_aside()
        super()._commit()

    def step_aside(self) -> None:
        if self._host_settings:
            self.sql.rows(_SET_SETTINGS, **self._host_settings)
            self._host_settings = {}

    def _restore(self) -> None:
        """Nothing outlasts the savepoint."""
