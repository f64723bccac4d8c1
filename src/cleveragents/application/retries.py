"""Runs work on a store, and runs it again when the connection is lost."""

import time
from collections.abc import Callable
from typing import TypeVar

from cleveragents.application.ports import Store, Transaction, passes_through
from cleveragents.domain.errors import ConnectionLostError, ServerSilentError, StorageError
from cleveragents.domain.journal import EMPTY, Head

T = TypeVar("T")


class SharedCommitUndone(ConnectionLostError):
    """A commit that several writers shared has failed, and kept nothing. Alone, each may well succeed."""


class Retrier:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.is_closed = False

    def new_transaction(self, connection: object = None) -> Transaction:
        if self.is_closed:
            raise StorageError("this service is closed; make a new one")
        return self.store.transaction(connection)

    def run(self, work: Callable[[Transaction], T]) -> T:
        """Each attempt gets a new transaction, which is closed afterwards."""
        first_failure = None
        while True:
            transaction = self.new_transaction()
            # Not `finally`: an interrupt that lands in the first close() must get the second.
            try:
                result = work(transaction)
                transaction.close()
            except BaseException as error:
                transaction.close()
                if not isinstance(error, ConnectionLostError):
                    raise
                first_failure = self.pause_after(error, first_failure)
            else:
                return result

    def pause_after(self, error: ConnectionLostError, first_failure: float | None) -> float:
        """Wait before the next attempt, or give up. Returns the time of the first failure, to pass next time."""
        now = time.monotonic()
        waited = 0 if first_failure is None else now - first_failure
        if isinstance(error, ServerSilentError):
            raise StorageError(str(error)) from None
        if waited > self.store.timeout:
            raise StorageError(f"{error} (gave up after {self.store.timeout:g} s)") from None
        # Quick at first: after a restart each pooled connection fails once.
        time.sleep(min(waited / 5, 0.5))
        return now - waited


def has_landed(transaction: Transaction, plan_id: str, before: Head, after: Head) -> bool:
    """Whether a change whose commit went unanswered was kept. Under the plan's lock the answer is final."""
    journal = transaction.decisions
    return passes_through(journal, plan_id, after) if after != EMPTY else not passes_through(journal, plan_id, before)


def in_doubt(error: StorageError) -> StorageError:
    return StorageError(f"a commit went unanswered and may have been kept; checking it failed too: {error}")
