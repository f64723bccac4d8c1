"""Removes the last traces of erased text from a SQLite database's files.

`secure_delete` overwrites a deleted row, but misses the write-ahead log, the search index, and the copies that
moving a row between pages leaves behind. Only emptying the log and rewriting the tables reaches those.
"""

import logging
import shutil
import tempfile
from pathlib import Path

import sqlalchemy as sa

from cleveragents.domain.errors import CannotWriteError, LockTimeoutError, StorageError
from cleveragents.domain.settings import MIB
from cleveragents.infrastructure.database.sqlite.database import SqliteDatabase
from cleveragents.infrastructure.database.sqlite.executor import TABLE_NAMES, SqliteExecutor
from cleveragents.infrastructure.database.sqlite.search import words
from cleveragents.infrastructure.database.sqlite.transaction import SqliteTransaction
from cleveragents.infrastructure.database.tables import PREFIX, metadata_for, upkeep

logger = logging.getLogger("cleveragents")

# Rewriting this much holds up other writers for well under a second.
_QUICK_BYTES = 32 * MIB
# Long enough for an ordinary query or commit to end.
_PATIENCE = 0.25
_UNSCRUBBED = sa.select(upkeep.c.unscrubbed)
# An erasure in a host's own transaction may have slipped in since the count was read.
_MARK_SCRUBBED = upkeep.update().where(upkeep.c.unscrubbed == sa.bindparam("seen")).values(unscrubbed=0)


def scrub_if_quick(database: SqliteDatabase) -> None:
    """Only after this process's own erasure, and only as far as stalls nobody."""
    if not database.has_erased or database.write_lock.unsafe:
        return
    database.has_erased = False
    try:
        scrub(database, only_if_quick=True)
    except StorageError as error:
        logger.warning(
            "Erased text is gone from every query, but traces may remain in the database's files. %s. "
            "To remove them, run `cleveragents compact` or call UnitOfWork.compact()",
            error,
        )


def scrub(database: SqliteDatabase, *, only_if_quick: bool = False) -> None:
    with SqliteTransaction(database) as transaction:
        sql = transaction.sql
        (unscrubbed,) = sql.scalars(_UNSCRUBBED)
        if not unscrubbed or database.file is None:
            return
        try:
            sql.take_write_lock(min(1.0, database.timeout) if only_if_quick else None)
        except LockTimeoutError:
            raise database.failure("another writer is keeping the write lock", CannotWriteError) from None
        try:
            with sql.impatient(_PATIENCE):
                # A reader of the log's earlier state shows only once there is something newer to move past it.
                sql.rows(upkeep.update(), unscrubbed=unscrubbed + 1)
                _empty_log(sql)
                _check_size(database, database.file, only_if_quick)
                _rewrite(sql)
                sql.rows(_MARK_SCRUBBED, seen=unscrubbed + 1)
        except LockTimeoutError:
            raise database.failure("a reader or writer in another connection is in the way", CannotWriteError) from None


def _empty_log(sql: SqliteExecutor) -> None:
    ((is_blocked, _, _),) = sql.command("PRAGMA main.wal_checkpoint(TRUNCATE)")
    if is_blocked:
        raise sql.database.failure("a reader is still using the write-ahead log; end its transaction", CannotWriteError)


def _check_size(database: SqliteDatabase, file: Path, only_if_quick: bool) -> None:
    size = file.stat().st_size
    if only_if_quick and size > _QUICK_BYTES:
        raise database.failure(f"rewriting its {size // MIB:,} MiB would hold up other writers", CannotWriteError)
    # The rewrite goes through a temporary file and then the log, which may be on one disk.
    for folder in (file.parent, tempfile.gettempdir()):
        if shutil.disk_usage(folder).free < 2 * size + MIB:
            raise database.failure(
                f"there is too little disk space in {folder} to rewrite it, which needs {2 * size // MIB + 1:,} MiB",
                CannotWriteError,
            )


def _rewrite(sql: SqliteExecutor) -> None:
    sql.insert(words, [{"command": "optimize"}])
    if all(name.startswith((PREFIX, "sqlite_")) for name in sql.scalars(TABLE_NAMES)):
        sql.command("VACUUM")
    else:
        _refill_own_tables(sql)
    _empty_log(sql)


def _refill_own_tables(sql: SqliteExecutor) -> None:
    """VACUUM would renumber the rows of the host's tables. Emptying a table overwrites all its pages just as well."""
    sql.command("BEGIN IMMEDIATE")
    for table in metadata_for("sqlite").tables:
        sql.command(f"CREATE TEMP TABLE cleveragents_kept AS SELECT * FROM main.{table}")
        sql.command(f"DELETE FROM main.{table}")
        sql.command(f"INSERT INTO main.{table} SELECT * FROM temp.cleveragents_kept")
        sql.command("DROP TABLE temp.cleveragents_kept")
    sql.command("COMMIT")
