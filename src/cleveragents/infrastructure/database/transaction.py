"""One use of a database: what it commits is kept, and the rest is rolled back."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Self

import sqlalchemy as sa

from cleveragents.application.ports import FactIndex, SearchIndex
from cleveragents.domain.errors import StorageError
from cleveragents.infrastructure.database.catalog_repository import CatalogRepository
from cleveragents.infrastructure.database.context_repository import ContextRepository
from cleveragents.infrastructure.database.executor import Executor
from cleveragents.infrastructure.database.label_repository import LabelRepository
from cleveragents.infrastructure.database.link_repository import LinkRepository
from cleveragents.infrastructure.database.repositories import DecisionRepository
from cleveragents.infrastructure.database.shared_repository import CHUNKS, VALUES, SharedRepository
from cleveragents.infrastructure.database.text_repository import TextRepository


class Transaction(ABC):
    """See the port of the same name for what each method promises."""

    def __init__(self, sql: Executor, decisions: DecisionRepository) -> None:
        self.sql = sql
        self.decisions = decisions
        self._depth = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def catalog(self) -> CatalogRepository:
        return CatalogRepository(self.sql)

    @property
    def contexts(self) -> ContextRepository:
        return ContextRepository(self.sql)

    @property
    def labels(self) -> LabelRepository:
        return LabelRepository(self.sql)

    @property
    def links(self) -> LinkRepository:
        return LinkRepository(self.sql)

    @property
    def texts(self) -> TextRepository:
        return TextRepository(self.sql)

    @property
    def chunks(self) -> SharedRepository:
        return SharedRepository(self.sql, CHUNKS)

    @property
    def values(self) -> SharedRepository:
        return SharedRepository(self.sql, VALUES)

    @property
    @abstractmethod
    def search(self) -> SearchIndex: ...

    @property
    @abstractmethod
    def facts(self) -> FactIndex: ...

    @property
    @abstractmethod
    def schema(self) -> str | None: ...

    @abstractmethod
    def lock(self, plan_ids: Collection[str]) -> None: ...

    @abstractmethod
    def _begin_write(self, patience: float) -> None: ...

    @abstractmethod
    def _begin_read(self) -> None: ...

    @abstractmethod
    def _undo_all(self) -> None:
        """Roll back whatever is open on the borrowed connection."""

    def _commit(self) -> None:
        self.sql.command("COMMIT")
        self.sql.connection.committed = True

    def begin(self, patience: float | None = None) -> None:
        if self._depth:
            self.sql.command(f"SAVEPOINT cleveragents_{self._depth}")
        else:
            self._begin_write(self.sql.database.timeout if patience is None else patience)
        self._depth += 1

    def begin_brief(self) -> None:
        self.begin()

    def begin_read(self) -> None:
        self._begin_read()
        self._depth = 1

    def commit(self) -> None:
        if self._depth > 1:
            self.sql.command(f"RELEASE SAVEPOINT cleveragents_{self._depth - 1}")
        else:
            self._commit()
        self._depth -= 1

    def rollback(self) -> None:
        self.sql.drop_batch()
        self.sql.command(f"ROLLBACK TO SAVEPOINT cleveragents_{self._depth - 1}")
        self.commit()

    def close(self) -> None:
        sql = self.sql
        if sql.borrowed is not None and sql in sql.database.in_use:
            try:
                self._undo_all()
            except StorageError:
                sql.broken = True  # Discarding the connection rolls it back.
        sql.close()


class Joined(Transaction):
    """A savepoint in a host's own transaction, which the host commits or rolls back.

    If the tables are missing, they are made in that transaction too: another connection might wait for its locks.
    """

    _in_savepoint = False
    _around: sa.Transaction | None = None  # The host's transaction, or its innermost savepoint.

    @abstractmethod
    def _prepare(self, patience: float) -> None:
        """Make sure that the host's connection is in a transaction."""

    @abstractmethod
    def _enter_savepoint(self, patience: float) -> None: ...

    @abstractmethod
    def _restore(self) -> None:
        """Undo what `_prepare` changed."""

    def step_aside(self) -> None:
        self._restore()

    def check_open(self) -> None:
        if not self._host_is_active():
            raise StorageError(
                "the host committed or rolled back inside an inner transaction() block, which ended that block; "
                "do so outside it"
            )

    def _host_is_active(self) -> bool:
        return self._around is not None and self._around.is_active

    def _begin_write(self, patience: float) -> None:
        core = self.sql.connection.core
        if not core.in_transaction():
            self.sql.run(core.begin)
        self._around = core.get_nested_transaction() or core.get_transaction()
        self._prepare(patience)
        self.sql.command("SAVEPOINT cleveragents_0")
        self._in_savepoint = True
        self._enter_savepoint(patience)

    def _commit(self) -> None:
        self.check_open()
        self.sql.command("RELEASE SAVEPOINT cleveragents_0")
        self._in_savepoint = False

    def _undo_all(self) -> None:
        sql = self.sql
        sql.drop_batch()
        if sql.connection.core.invalidated or sql.connection.core.closed:
            return
        sql.broken = False  # SQLAlchemy would have invalidated a connection in an unknown state.
        try:
            if self._in_savepoint and self._host_is_active():
                self._in_savepoint = False
                sql.command("ROLLBACK TO SAVEPOINT cleveragents_0")
                sql.command("RELEASE SAVEPOINT cleveragents_0")
        finally:
            self._restore()
