"""A transaction on SQLite, where a writer holds the whole file."""

from collections.abc import Collection
from contextlib import suppress

import sqlalchemy as sa

from cleveragents.domain.errors import StorageError
from cleveragents.infrastructure.database.sqlite.database import SqliteDatabase
from cleveragents.infrastructure.database.sqlite.facts import SqliteFactRepository
from cleveragents.infrastructure.database.sqlite.repositories import SqliteDecisionRepository
from cleveragents.infrastructure.database.sqlite.search import SqliteSearchRepository
from cleveragents.infrastructure.database.sqlite.sharing_executor import SharingExecutor
from cleveragents.infrastructure.database.transaction import Transaction


class SqliteTransaction(Transaction):
    sql: SharingExecutor
    schema = None
    _is_brief = False

    def __init__(self, database: SqliteDatabase, host: sa.Connection | None = None) -> None:
        sql = SharingExecutor(database, host)
        super().__init__(sql, SqliteDecisionRepository(sql))

    @property
    def facts(self) -> SqliteFactRepository:
        return SqliteFactRepository(self.sql)

    @property
    def search(self) -> SqliteSearchRepository:
        return SqliteSearchRepository(self.sql)

    def lock(self, plan_ids: Collection[str]) -> None:
        """The transaction already holds the one write lock."""

    def begin_brief(self) -> None:
        self._is_brief = self.sql.may_share
        if self.sql.must_queue() and self.sql.begin_with_others():
            self._depth = 1
        else:
            self.begin()

    def commit(self) -> None:
        super().commit()
        if not self._depth:
            self.sql.release_write_lock()

    def close(self) -> None:
        sql = self.sql
        sql.leave()
        if sql.database.ran_out_of_space and self._is_brief and sql in sql.database.in_use:
            with suppress(StorageError):
                sql.connection  # noqa: B018 (the shared one has gone, and giving back the log's space takes one)
        super().close()

    def _commit(self) -> None:
        if self._is_brief and self.sql.has_company():
            self.sql.commit_with_others()
        else:
            super()._commit()

    def _begin_write(self, patience: float) -> None:
        self.sql.take_write_lock(patience)
        if patience < self.sql.database.timeout:
            with self.sql.impatient(patience):
                self.sql.command("BEGIN IMMEDIATE")
        else:
            self.sql.command("BEGIN IMMEDIATE")

    def _begin_read(self) -> None:
        self.sql.command("BEGIN")

    def _undo_all(self) -> None:
        # Straight on the driver, and also after an interrupt: closing a connection with unread rows frees no lock.
        connection = self.sql.connection
        if not connection.core.invalidated and not connection.core.closed and connection.driver.in_transaction:
            self.sql.database.call(connection, connection.driver.execute, "ROLLBACK")
        if self.sql.database.ran_out_of_space:
            self.sql.give_back_log_space()
