"""One use of a database: what it commits is kept, and the rest is rolled back."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Self

from cleveragents.application.ports import SearchIndex
from cleveragents.domain.errors import StorageError
from cleveragents.infrastructure.database.catalog_repository import CatalogRepository
from cleveragents.infrastructure.database.context_repository import ContextRepository
from cleveragents.infrastructure.database.executor import Executor
from cleveragents.infrastructure.database.repositories import DecisionRepository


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
    @abstractmethod
    def search(self) -> SearchIndex: ...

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

    def begin(self, patience: float | None = None) -> None:
        if self._depth:
            self.sql.command(f"SAVEPOINT cleveragents_{self._depth}")
        else:
            self._begin_write(self.sql.database.timeout if patience is None else patience)
        self._depth += 1

    def begin_read(self) -> None:
        self._begin_read()
        self._depth = 1

    def commit(self) -> None:
        if self._depth > 1:
            self.sql.command(f"RELEASE SAVEPOINT cleveragents_{self._depth - 1}")
        else:
            self.sql.command("COMMIT")
            self.sql.connection.committed = True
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
