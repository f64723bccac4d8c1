"""Where a service keeps its decisions, and the source of its transactions."""

import os
from typing import Any

import sqlalchemy as sa

from cleveragents.application.locks import no_fork
from cleveragents.application.retries import Retrier
from cleveragents.domain.errors import StorageError, ValidationError
from cleveragents.infrastructure.database import hosts, urls
from cleveragents.infrastructure.database.postgres import sharding
from cleveragents.infrastructure.database.postgres.database import PostgresDatabase
from cleveragents.infrastructure.database.postgres.joined import JoinedPostgresTransaction
from cleveragents.infrastructure.database.postgres.transaction import PostgresTransaction
from cleveragents.infrastructure.database.sqlite import scrubbing
from cleveragents.infrastructure.database.sqlite.database import SqliteDatabase
from cleveragents.infrastructure.database.sqlite.joined import JoinedSqliteTransaction
from cleveragents.infrastructure.database.sqlite.transaction import SqliteTransaction
from cleveragents.infrastructure.database.transaction import Transaction

_MOST_SHARDS = 64_000  # Citus allows no more.


class UnitOfWork:
    """A database and its transactions. Safe to share between threads and services.

    Nothing is opened until first use, which creates or upgrades the schema.

    Args:
        database: A SQLite path, a `sqlite://` or `postgresql://` URL, or a synchronous SQLAlchemy Engine.
            The default is `CLEVERAGENTS_DATABASE_URL`, or else `decisions.db`.
        create: False refuses a database that does not exist yet.
        timeout: Seconds to wait for a lock, a pooled connection or a server that does not answer.
        scrub_on_close: False keeps `close` from rewriting a SQLite file after a delete.

    Raises:
        ValidationError: An argument has the wrong type or is out of range.
        StorageError: The URL cannot be read, or names a driver that is not supported.

    Attributes:
        location: The path or URL without its password, for messages.
        shares_commits: Whether concurrent calls may share a commit. On a host's Engine they never do.
    """

    def __init__(
        self,
        database: str | os.PathLike[str] | sa.URL | sa.Engine | None = None,
        *,
        create: bool = True,
        timeout: float = 30.0,
        scrub_on_close: bool = True,
    ) -> None:
        if not isinstance(timeout, int | float) or not 0 < timeout <= 86_400:
            raise ValidationError("timeout must be a number of seconds above 0, and at most a day")
        if database is None:
            database = os.environ.get("CLEVERAGENTS_DATABASE_URL") or "decisions.db"
        self._source = urls.source_of(database)
        url = self._source.url if isinstance(self._source, sa.Engine) else self._source
        self._is_sqlite = url.get_backend_name() == "sqlite"
        self.location = urls.location_of(url)
        self.timeout = timeout
        self.shares_commits = not isinstance(self._source, sa.Engine)
        self._create = create
        self._scrub_on_close = scrub_on_close
        self._database: SqliteDatabase | PostgresDatabase | None = None

    def __repr__(self) -> str:
        return f"UnitOfWork({self.location!r})"

    def transaction(self, connection: object = None) -> Transaction:
        """A transaction for one call or block of a service. It holds nothing until it is first used.

        Args:
            connection: A host's Connection or Session. The transaction is then a savepoint in the host's.

        Returns:
            The transaction, with its repositories. Closing it rolls back whatever it has not committed.

        Raises:
            StorageError: The driver is missing or refuses the URL.
            ValidationError: `connection` is closed, of another type, or to another database.
        """
        database = self._database or self._start()
        host = None if connection is None else hosts.connection_of(connection, database)
        if isinstance(database, SqliteDatabase):
            return SqliteTransaction(database) if host is None else JoinedSqliteTransaction(database, host)
        return PostgresTransaction(database) if host is None else JoinedPostgresTransaction(database, host)

    def compact(self) -> None:
        """Rewrite a SQLite file of any size without what was erased. Other writers wait meanwhile.

        PostgreSQL leaves this to its own vacuum.

        Raises:
            StorageError: A reader is in the way, or the disk has no room for the rewrite.
        """
        database = self._database or self._start()
        if isinstance(database, SqliteDatabase):
            scrubbing.scrub(database)

    def distribute(self, shards: int | None = None) -> bool:
        """Spread a new or existing database over a Citus cluster, by plan. Other calls wait meanwhile.

        It happens whole or not at all, and running services go on afterwards.

        Args:
            shards: How many shards to make. The default is the server's `citus.shard_count`.

        Returns:
            False if the database was distributed already, and nothing was changed.

        Raises:
            ValidationError: `shards` is not a number from 1 to 64,000.
            StorageError: The database is not on a Citus coordinator with workers, or this role does not own its tables.
        """
        if shards is not None and (type(shards) is not int or not 1 <= shards <= _MOST_SHARDS):
            raise ValidationError(f"shards must be a whole number from 1 to {_MOST_SHARDS:,}")
        if self._is_sqlite:
            raise StorageError(f"{self.location}: only PostgreSQL with Citus can be distributed")

        def in_one_commit(transaction: Any) -> bool:
            transaction.begin()
            is_new = sharding.distribute(transaction.sql, shards)
            transaction.commit()
            transaction.sql.revision()
            return is_new

        return Retrier(self).run(in_one_commit)

    def tidy(self) -> None:
        """After an erasure, do as much of `compact` as holds nobody up, and log a warning if some is left."""
        if isinstance(self._database, SqliteDatabase):
            scrubbing.scrub_if_quick(self._database)

    def close(self) -> None:
        """`tidy`, then close the connections that are not the host's. They open again on the next use."""
        if self._database:
            try:
                if self._scrub_on_close:
                    self.tidy()
            finally:
                self._database.close()

    def _start(self) -> SqliteDatabase | PostgresDatabase:
        with no_fork():
            if self._database is None:
                self._database = self._new_database()
            return self._database

    def _new_database(self) -> SqliteDatabase | PostgresDatabase:
        kind: type[SqliteDatabase | PostgresDatabase] = SqliteDatabase if self._is_sqlite else PostgresDatabase
        try:
            return kind(self._source, self.location, create=self._create, timeout=self.timeout)
        except ImportError:
            raise StorageError(
                f'{self.location}: the PostgreSQL driver is missing; install the "postgres" extra, '
                "cleveragents[postgres]"
            ) from None
        except (sa.exc.ArgumentError, ValueError):
            raise StorageError(f"{self.location}: the URL has a part that its driver does not accept") from None
