"""One transaction that holds the finished work of several writers, so that one sync serves them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cleveragents.application.retries import SharedCommitUndone
from cleveragents.infrastructure.database.connection import Connection
from cleveragents.infrastructure.database.sqlite.database import SqliteDatabase


@dataclass(slots=True)
class Errand:
    """An insert that a waiting writer leaves for whoever commits next, which saves waking it for its turn."""

    text: str
    values: Sequence[Any]
    taken_by: "SharedCommit | None" = None
    inserted: bool | None = None  # None until that is known.


class SharedCommit:
    """It has no leader. It goes with the write lock, and the first holder to let go of the lock ends it.

    Its members wait in the lock's line, so one of them does that at the latest.
    """

    def __init__(self, database: SqliteDatabase, connection: Connection) -> None:
        self.database = database
        self.connection = connection
        self.members: dict[object, None] = {}
        self.is_over = False
        self._is_committing = self._is_kept = False
        self._problem: str | None = None  # Why it is known to have been undone.

    def end(self) -> None:
        """Commit, and send the members on their way. Safe to repeat after an interrupt."""
        database = self.database
        if not self.is_over:
            self._commit()
            self.is_over = True
        if self in database.in_use:
            database.give_back(self, broken=False)
        while self.members:
            database.write_lock.line.dismiss(self.members.popitem()[0])

    def spoil(self, error: BaseException) -> None:
        """Have it rolled back instead."""
        self._problem = self._problem or str(self.database.explain(error, self.connection))
        self.connection.reusable = False

    def check_kept(self) -> None:
        if self._is_kept:
            return
        if self._problem:
            raise SharedCommitUndone(self._problem)
        raise self.database.interrupted() if self.is_over else self.database.held_up()

    def _commit(self) -> None:
        driver = self.connection.driver
        try:
            self._run_errands()
            if self._can_commit():
                self._is_committing = True
                self.connection.cursor.execute("COMMIT")
                self._is_kept = True
            elif not (self._is_committing or self._problem):
                self._problem = (
                    f"{self.database.location}: a failing write undid a commit that it shared; check the disk"
                )
        except self.database.errors as error:
            self.spoil(error)
        if driver.in_transaction:
            try:
                driver.execute("ROLLBACK")
            except self.database.errors as error:
                self.spoil(error)  # Discarding the connection rolls it back.

    def _can_commit(self) -> bool:
        # On a full disk SQLite may undo the whole transaction, and what came next would commit by itself.
        return self._problem is None and self.connection.driver.in_transaction

    def _run_errands(self) -> None:
        errands, cursor = self.database.errands, self.connection.cursor
        for owner, errand in errands.copy().items():
            if not self._can_commit():
                return
            self.members[owner], errand.taken_by = None, self
            if errands.pop(owner, None):  # Or else its owner has just given up.
                try:
                    errand.inserted = cursor.execute(errand.text, errand.values).rowcount > 0
                except Exception:
                    errand.inserted = False  # Its owner now makes the write itself, and meets the error.
