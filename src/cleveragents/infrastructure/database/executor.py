"""Runs a transaction's statements on one borrowed connection."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from operator import itemgetter
from typing import Any, TypeVar

import sqlalchemy as sa

from cleveragents.domain.errors import ConnectionLostError, StorageError
from cleveragents.infrastructure.database.clauses import stored_id
from cleveragents.infrastructure.database.connection import Connection
from cleveragents.infrastructure.database.database import Database

T = TypeVar("T")
Rows = Sequence[Any]
BatchWriter = Callable[[Any, list[Any]], object]

_LARGEST_BATCH = 1000
_LARGEST_BATCH_BYTES = 8 * 1024 * 1024
_LONGEST_LIST = 500


class Precompiled:
    """A Core statement that also exists as the driver's own text, for the two that every call runs."""

    def __init__(self, statement: Any, names: Sequence[str], dialect: sa.Dialect) -> None:
        compiled = statement.compile(dialect=dialect)
        self.statement, self.names, self.text = statement, names, str(compiled)
        order = [names.index(name) for name in compiled.positiontup]
        self.arranged: Callable[[Any], Any] = tuple if order == [*range(len(names))] else itemgetter(*order)


class Executor(ABC):
    """It borrows its connection at the first statement, and keeps it until `close`."""

    def __init__(self, database: Database, host: sa.Connection | None = None) -> None:
        self.database = database
        self.host = host  # A connection that the host keeps, to use instead of borrowing one.
        self.is_own = database.owned and host is None
        self.borrowed: Connection | None = None
        self.broken = False
        # A transaction's new rows wait here and go in one batch, before any other statement.
        self._batch: list[Any] = []
        self._batch_bytes = 0

    @abstractmethod
    def ensure_schema(self) -> None:
        """Create or upgrade the tables behind the borrowed connection, if they need it."""

    @abstractmethod
    def insert(self, table: sa.Table, rows: Sequence[Mapping[str, Any]], *, unless_present: bool = False) -> None: ...

    @abstractmethod
    def take_turn_to_erase(self) -> None:
        """Erasers lock shared rows in several rounds, so two at once would deadlock."""

    @abstractmethod
    def driver_rows(self, cursor: Any, text: str, values: Sequence[Any] | None) -> Rows: ...

    @property
    def is_sharded(self) -> bool:
        """Whether the tables are split by plan, so that a statement should name its plan wherever it can."""
        return self.connection.is_sharded

    @property
    def connection(self) -> Connection:
        if self.borrowed is None and self.host is not None:
            self.borrowed = self.database.in_use[self] = Connection(self.host, is_joined=True)
            self.borrowed.thread = threading.get_ident()
        elif self.borrowed is None:
            self.broken = True  # Until it is known to be set up.
            self.borrowed = self.database.borrow(self)
            self.broken = False
            if self.borrowed.schema not in self.database.current_schemas:
                self.ensure_schema()
        return self.borrowed

    def rows(self, statement: sa.Executable, /, **parameters: Any) -> Rows:
        return self.run(_core_rows, self.connection, statement, parameters)

    def scalars(self, statement: sa.Executable, /, **parameters: Any) -> list[Any]:
        return [value for (value,) in self.rows(statement, **parameters)]

    def rows_among(self, statement: sa.Executable, values: Collection[Any], /, **parameters: Any) -> list[Any]:
        """Run a statement whose parameter `among` is a list, with the values in order and a batch at a time."""
        return [row for among in _batches(values) for row in self.rows(statement, among=among, **parameters)]

    def rows_of_plans(self, statement: sa.Executable, plan_ids: Collection[str], /, **parameters: Any) -> list[Any]:
        """Run a statement on the plan ids in `among`. If there is just one, `in_its_shard` names it."""
        return self.rows_among(statement, [*map(stored_id, plan_ids)], **self.shard_of(*plan_ids), **parameters)

    def rows_of_decisions(self, statement: sa.Executable, decisions: Mapping[str, str]) -> list[Any]:
        """Run a statement on the decision ids in `among`. If all have one plan, `in_its_shard` names that."""
        return self.rows_among(statement, decisions, **self.shard_of(*set(decisions.values())))

    def in_plan(self, plan_id: str) -> dict[str, str]:
        """The parameters of `PLAN` and `in_its_shard`."""
        return {"plan": stored_id(plan_id), **self.shard_of(plan_id)}

    def shard_of(self, *plan_ids: str | None) -> dict[str, str]:
        """The parameter of `in_its_shard`."""
        plan_id = plan_ids[0] if len(plan_ids) == 1 else None
        return {"shard": stored_id(plan_id)} if plan_id is not None and self.is_sharded else {}

    def precompiled(self, statement: Precompiled, values: Sequence[Any]) -> Rows:
        """A host's connection goes through Core all the same, for its listeners and its choice of schema."""
        connection = self.connection
        if self.is_own:
            return self.run(self.driver_rows, connection.cursor, statement.text, statement.arranged(values))
        return self.rows(statement.statement, **dict(zip(statement.names, values, strict=True)))

    def command(self, text: str) -> Rows:
        """Run what Core has no form for, such as BEGIN or PRAGMA."""
        connection = self.connection
        if self.is_own:
            return self.run(self.driver_rows, connection.cursor, text, None)
        return self.run(_text_rows, connection, text)

    def run(self, action: Callable[..., T], *arguments: Any) -> T:
        connection = self.connection
        if self not in self.database.in_use:
            raise StorageError("this transaction belongs to the process that opened it, not to a forked child")
        if self.broken:
            raise self.database.failure("the connection was lost", ConnectionLostError)
        if self._batch:
            self.flush()
        try:
            return self.database.call(connection, action, *arguments)
        except BaseException as error:
            # After an interrupt or a lost connection, its state is unknown.
            self.broken = isinstance(error, ConnectionLostError) or not isinstance(error, Exception)
            raise

    def add_to_batch(self, write: BatchWriter, row: object, size: int) -> None:
        self._write_batch = write
        self._batch.append(row)
        self._batch_bytes += size
        if len(self._batch) >= _LARGEST_BATCH or self._batch_bytes > _LARGEST_BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        batch = self._batch
        self.drop_batch()
        if batch:
            self._write_batch(self, batch)

    def drop_batch(self) -> None:
        self._batch, self._batch_bytes = [], 0

    def close(self) -> None:
        self.borrowed = None
        if self.host is not None:
            self.database.in_use.pop(self, None)
        elif self in self.database.in_use:
            self.database.give_back(self, broken=self.broken)


def _batches(values: Collection[Any]) -> Iterator[list[Any]]:
    remaining = iter(sorted(values))
    while batch := list(islice(remaining, _LONGEST_LIST)):
        yield batch


def _core_rows(connection: Connection, statement: sa.Executable, parameters: Mapping[str, Any]) -> Rows:
    result = connection.core.execute(statement, parameters, execution_options=connection.options)
    return result.all() if result.returns_rows else []


def _text_rows(connection: Connection, text: str) -> Rows:
    result = connection.core.exec_driver_sql(text, execution_options={"no_parameters": True})
    return result.all() if result.returns_rows else []
