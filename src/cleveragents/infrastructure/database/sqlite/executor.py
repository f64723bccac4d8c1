"""Statements on SQLite: its one write lock, and setting up a file at first use."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from cleveragents.domain.errors import LockTimeoutError, ReadOnlyError, lock_timeout
from cleveragents.infrastructure.database import migrations
from cleveragents.infrastructure.database.executor import Executor, Rows
from cleveragents.infrastructure.database.sqlite.database import SqliteDatabase, set_pragmas, swap_pragmas
from cleveragents.infrastructure.database.tables import VERSION_TABLE

# Each commit writes a page for the table and for each index, so smaller pages commit sooner.
_PAGE_SIZE = 2048
_BRIEFLY = 0.25
_master = sa.table("sqlite_master", sa.column("name"), sa.column("type"))
TABLE_NAMES = sa.select(_master.c.name).where(_master.c.type == "table")


class SqliteExecutor(Executor):
    database: SqliteDatabase
    _has_lock = False

    def take_write_lock(self, patience: float | None = None) -> None:
        database = self.database
        # The connection comes first: it may have to wait for a fork, which waits for the lock's holder.
        self.connection  # noqa: B018
        seconds = database.timeout if patience is None else patience
        if not (self._has_lock or self.wait_for_write_lock(seconds)):
            raise lock_timeout(seconds)
        if database.write_lock.shared:
            database.write_lock.end_shared_commit()

    def wait_for_write_lock(self, seconds: float) -> bool:
        try:
            self._has_lock = self.database.write_lock.acquire(self, seconds)
        except OSError as error:
            raise self.database.explain(error, None) from None
        return self._has_lock

    def release_write_lock(self) -> None:
        self._has_lock = False
        self.database.write_lock.release(self)

    def take_turn_to_erase(self) -> None:
        """A transaction already holds the one write lock."""

    @contextmanager
    def impatient(self, seconds: float) -> Iterator[None]:
        """Within the block, wait only this long for another program's lock."""
        connection = self.connection
        usual = self.run(swap_pragmas, connection, {"busy_timeout": int(seconds * 1000)})
        connection.reusable, was_reusable = False, connection.reusable
        try:
            yield
        finally:
            self.database.call(connection, set_pragmas, connection, usual)
            connection.reusable = was_reusable

    def give_back_log_space(self) -> None:
        """A write that ran out of space has left its pages in the log, which would keep the disk full for everyone."""
        self.drop_batch()
        self.take_write_lock(_BRIEFLY)
        with self.impatient(_BRIEFLY):
            self.command("PRAGMA main.wal_checkpoint(TRUNCATE)")
        self.database.ran_out_of_space = False

    def insert(self, table: sa.Table, rows: Sequence[Mapping[str, Any]], *, unless_present: bool = False) -> None:
        self.run(self.connection.core.execute, _insertion(table, unless_present), rows)

    def driver_rows(self, cursor: Any, text: str, values: Sequence[Any] | None) -> Rows:
        rows: Rows = cursor.execute(text, values or ()).fetchall()
        return rows

    def close(self) -> None:
        super().close()
        self.database.release_locks(self)

    def ensure_schema(self) -> None:
        database = self.database
        revision = self.revision()
        try:
            if revision != migrations.LATEST:
                self._migrate()
            elif database.create:
                self._use_write_ahead_log()  # A restored backup may have come without.
        except ReadOnlyError:
            if revision is None or (revision != migrations.LATEST and not database.read_only):
                raise
            if revision != migrations.LATEST:
                self._read_a_migrated_copy()
        database.current_schemas.add(None)

    def revision(self) -> str | None:
        return migrations.revision_of(self, has_version_table=VERSION_TABLE in self.scalars(TABLE_NAMES))

    def _migrate(self) -> None:
        self.take_write_lock()
        if self.database.owned:
            self.command(f"PRAGMA page_size = {_PAGE_SIZE}")
        self._use_write_ahead_log()
        self.command("BEGIN IMMEDIATE")
        migrations.upgrade(self)
        self.command("COMMIT")
        self.release_write_lock()

    def _read_a_migrated_copy(self) -> None:
        database = self.database
        assert database.read_only

        def upgrade(copy: Path) -> None:
            url = sa.URL.create("sqlite", database=str(copy))
            private = SqliteDatabase(url, f"a temporary copy of {database.location}", create=False, timeout=1)
            executor = SqliteExecutor(private)
            try:
                executor.revision()
            finally:
                executor.close()
                private.close()

        database.call(self.connection, database.read_only.switch_to_copy, upgrade)
        self.broken = True  # This connection is to the original.
        self.close()
        self.borrowed, self.broken = database.borrow(self), False

    def _use_write_ahead_log(self) -> None:
        database = self.database
        if not (database.owned and database.file and os.access(database.file, os.W_OK)):
            return
        # The switch ignores the busy timeout.
        deadline = time.monotonic() + database.timeout
        while True:
            try:
                self.command("PRAGMA journal_mode = WAL")
                return
            except LockTimeoutError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)


@cache
def _insertion(table: sa.Table, unless_present: bool) -> sa.Insert:
    return table.insert().prefix_with("OR IGNORE") if unless_present else table.insert()
