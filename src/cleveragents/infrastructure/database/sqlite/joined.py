"""A savepoint inside a host's own SQLite transaction."""

from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from cleveragents.domain.errors import StorageError
from cleveragents.infrastructure.database import migrations
from cleveragents.infrastructure.database.hosts import autocommit_refused
from cleveragents.infrastructure.database.sqlite.database import SqliteDatabase, set_pragmas, swap_pragmas
from cleveragents.infrastructure.database.sqlite.transaction import SqliteTransaction
from cleveragents.infrastructure.database.tables import upkeep
from cleveragents.infrastructure.database.transaction import Joined

_TAKE_WRITE_LOCK = upkeep.delete().where(sa.false())


class JoinedSqliteTransaction(Joined, SqliteTransaction):
    """It leaves the lock file alone: SQLite's own lock outlasts it, until the host's transaction ends."""

    def __init__(self, database: SqliteDatabase, host: sa.Connection) -> None:
        super().__init__(database, host)
        self._host_pragmas: dict[str, Any] = {}

    def _prepare(self, patience: float) -> None:
        sql = self.sql
        connection, driver = sql.connection, sql.connection.driver
        sql.database.check_schema_choice(connection)
        wanted = {"secure_delete": 1, "busy_timeout": int(patience * 1000)}
        self._host_pragmas = sql.run(swap_pragmas, connection, wanted)
        if not driver.in_transaction:
            if driver.isolation_level is None or getattr(driver, "autocommit", False) is True:
                raise autocommit_refused()
            # The driver begins only at its first write, and a savepoint outside a transaction would commit by itself.
            sql.command("BEGIN IMMEDIATE")
        else:
            # After a plain BEGIN, SQLite waits for the write lock only if nothing has been read yet.
            # A read can do without the lock, and a write that lacks it says so itself.
            with suppress(StorageError):
                sql.rows(_TAKE_WRITE_LOCK)

    def _enter_savepoint(self, patience: float) -> None:
        if None not in self.sql.database.current_schemas and self.sql.revision() != migrations.LATEST:
            migrations.upgrade(self.sql)

    def _restore(self) -> None:
        if self._host_pragmas and self.sql.borrowed:
            self.sql.database.call(self.sql.borrowed, set_pragmas, self.sql.borrowed, self._host_pragmas)
            self._host_pragmas = {}
