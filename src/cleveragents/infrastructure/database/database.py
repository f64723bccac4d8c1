"""An engine: lending its connections, keeping its schema up to date, and surviving a fork."""

import ctypes
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa

from cleveragents.application.locks import FairLock, ForkAware, no_fork
from cleveragents.domain.errors import CleverAgentsError, ConnectionLostError, ServerSilentError, StorageError
from cleveragents.infrastructure.database.connection import Connection

T = TypeVar("T")

OUTDATED_VIEW = "another writer has committed since the host's transaction began; run that again"


class Database(ForkAware, ABC):
    """`owned` says that we made the engine. Otherwise it is the host's, and gets each connection back as it was."""

    most_warm: int
    can_reconnect = True

    def __init__(self, engine: sa.Engine, location: str, *, owned: bool, create: bool, timeout: float) -> None:
        self.engine = engine
        self.location = location
        self.owned = owned
        self.create = create
        self.timeout = timeout
        self.errors: tuple[type[Exception], ...] = (
            sa.exc.DBAPIError,
            engine.dialect.loaded_dbapi.Error,
            UnicodeError,
            OSError,
        )
        self.current_schemas: set[str | None] = set()  # Those known to be at the latest revision.
        self.in_use: dict[object, Connection | None] = {}
        # Idle connections of our own stay out of the pool: a checkout costs a tenth of a whole write.
        self._warm: list[Connection] = []
        self._pool_line = FairLock()
        if owned:
            # Left to the cycle collector, a forgotten service's connections would be open but unwatched at a fork.
            weakref.finalize(self, _disconnect, self._warm, engine)
        self.watch_forks()

    @abstractmethod
    def prepare(self, connection: Connection) -> None:
        """Set up a connection that has just left the pool."""

    @abstractmethod
    def restore(self, connection: Connection) -> None:
        """Undo `prepare` on a host's connection."""

    @abstractmethod
    def explain(self, error: BaseException, connection: Connection | None) -> CleverAgentsError:
        """A driver's error as one of ours, with no recorded content and no password in it."""

    def call(self, connection: Connection, action: Callable[..., T], *arguments: Any) -> T:
        """Do something that waits for the database, with its errors explained."""
        try:
            return action(*arguments)
        except self.errors as error:
            raise self.explain(getattr(error, "orig", None) or error, connection) from None

    def check_out(self, user: object) -> sa.Connection:
        return self.engine.connect()

    def borrow(self, user: object) -> Connection:
        self.in_use[user] = None
        try:
            connection = self.in_use[user] = self._warm.pop()
            return connection
        except IndexError:
            pass
        try:
            connection = self.in_use[user] = Connection(self.check_out(user))
        except sa.exc.TimeoutError:
            raise self.failure("no pooled connection came free in time; end long transactions") from None
        except self.errors as error:
            raise self.explain(getattr(error, "orig", None) or error, None) from None
        except (TypeError, ValueError) as error:
            if not self.owned:
                raise  # From one of the host's own listeners.
            raise self.failure(f"the driver refused the URL's options ({type(error).__name__})") from None
        self.call(connection, self.prepare, connection)
        return connection

    def give_back(self, user: object, *, broken: bool) -> None:
        """Safe to repeat after an interrupt."""
        connection = self.in_use.get(user)
        if connection is None:
            self._pool_line.release(user)  # In case an interrupt came as it was leaving that line.
        elif (broken or not connection.reusable) and self.can_reconnect:
            _discard(connection)
        elif self.owned and len(self._warm) < self.most_warm and self._pool_line.is_free():
            self.in_use[user] = None
            self._warm.append(connection)
        else:
            # Should this stop half way, the connection must not reach the host with our settings.
            connection.reusable = False
            try:
                if not self.owned:
                    self.restore(connection)
                    if connection.committed:
                        connection.core.commit()  # Nothing is left to commit, but the host's listeners hear of it.
                connection.core.close()
            except self.errors:
                _discard(connection)
        del self.in_use[user]

    def close(self) -> None:
        if self.owned:
            with no_fork():
                _disconnect(self._warm, self.engine)

    def failure(self, problem: str, kind: type[StorageError] = StorageError) -> StorageError:
        if password := self.engine.url.password:
            problem = problem.replace(password, "***")
        return kind(f"{self.location}: {problem}")

    def interrupted(self) -> StorageError:
        """For a caller whose write another thread was making, and may have made."""
        return self.failure("the thread that was committing was interrupted", ConnectionLostError)

    def held_up(self) -> StorageError:
        """Likewise, when that thread is still not done."""
        return self.failure(f"a commit shared with other writers took more than {self.timeout:g} s", ServerSilentError)

    def after_fork_in_child(self) -> None:
        _keep_for_ever((self, self._warm.copy(), self.in_use, self.engine.pool))
        self._warm.clear()
        self.in_use, self._pool_line = {}, FairLock()
        self.engine.dispose(close=False)


def _discard(connection: Connection) -> None:
    if not connection.core.closed:
        connection.core.invalidate()
        connection.core.close()


def _disconnect(warm: list[Connection], engine: sa.Engine) -> None:
    while True:
        try:
            connection = warm.pop()  # Another thread may take the last one first.
        except IndexError:
            break
        _discard(connection)
    engine.dispose()


def _keep_for_ever(inherited: object) -> None:
    """Past the interpreter's exit too: a child that closes its parent's connection undoes the parent's work."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
