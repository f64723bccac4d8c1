"""A writer's part in a commit that it shares with those that wait beside it for the write lock."""

import threading
from collections.abc import Sequence
from typing import Any

from cleveragents.application.retries import SharedCommitUndone
from cleveragents.domain.errors import lock_timeout
from cleveragents.infrastructure.database.executor import Precompiled
from cleveragents.infrastructure.database.sqlite.executor import SqliteExecutor
from cleveragents.infrastructure.database.sqlite.shared_commit import Errand, SharedCommit

_SAVEPOINT = "SAVEPOINT cleveragents_member"


class SharingExecutor(SqliteExecutor):
    """Each step leaves things so that `close` can finish from there, since Ctrl-C may come between any two."""

    _inside: SharedCommit | None = None  # The one on whose connection it is working.
    _in_savepoint = False
    _has_queued = False

    @property
    def may_share(self) -> bool:
        """Never on a host's connection, whose listeners and settings may be meant for one caller."""
        return self.is_own and self.database.file is not None and bool(self.database.current_schemas)

    def must_queue(self) -> bool:
        return not self.database.write_lock.line.is_free() and not self._has_lock and self.may_share

    def insert_with_others(self, statement: Precompiled, values: Sequence[Any]) -> bool:
        """Commit an insert of one row or none, and return which. After a False it is safe to try again."""
        errands, errand = self.database.errands, Errand(statement.text, statement.arranged(values))
        self._prepare_to_queue()
        errands[self] = errand
        has_turn = self.wait_for_write_lock(self.database.timeout)
        if errands.pop(self, None):
            if not has_turn:
                raise lock_timeout(self.database.timeout)
            if not self._join():
                self.take_write_lock()
                self.command("BEGIN IMMEDIATE")
            errands[self] = errand
            self._await_commit()
            if errands.pop(self, None):
                return False
        self.release_write_lock()
        assert errand.taken_by
        try:
            errand.taken_by.check_kept()
        except SharedCommitUndone:
            return False
        if errand.inserted is None:
            raise self.database.interrupted()
        return errand.inserted

    def begin_with_others(self) -> bool:
        """Wait for the write lock. Returns whether there was a shared commit to begin in."""
        self._prepare_to_queue()
        if not self.wait_for_write_lock(self.database.timeout):
            raise lock_timeout(self.database.timeout)
        if self._join():
            self.command(_SAVEPOINT)
            self._in_savepoint = True
        return self._in_savepoint

    def has_company(self) -> bool:
        return self._inside is not None or self.database.write_lock.line.line_length > 1

    def commit_with_others(self) -> None:
        self.flush()
        if self._in_savepoint:
            self._in_savepoint = False  # First: a later rollback to that name might find another writer's.
            self.command(f"RELEASE {_SAVEPOINT}")
        self._await_commit().check_kept()

    def leave(self) -> None:
        """Undo its own unfinished work in a shared commit, and no other."""
        if not (shared := self._inside) or self not in self.database.in_use:
            return
        connection = shared.connection
        connection.reusable &= not self.broken
        if self._in_savepoint and connection.driver.in_transaction:
            try:
                connection.driver.execute(f"ROLLBACK TO {_SAVEPOINT}")
            except self.database.errors as error:
                shared.spoil(error)
        self._in_savepoint = False
        self.drop_batch()
        self._hand_over(shared)

    def close(self) -> None:
        if not self._has_queued:
            return super().close()
        lock = self.database.write_lock
        self.leave()
        self.database.errands.pop(self, None)
        try:
            # An interrupted call waits too, or its write could appear after the caller had looked for it.
            if (shared := lock.shared) and self in shared.members:
                lock.line.await_turn(self, self.database.timeout)
        finally:
            super().close()

    def _prepare_to_queue(self) -> None:
        """Give up the connection, so that a long line needs no more of them than a short one."""
        self._has_queued, self.borrowed = True, None
        if self in self.database.in_use:
            self.database.give_back(self, broken=self.broken)
        self.database.admit(self)

    def _join(self) -> bool:
        lock = self.database.write_lock
        shared = lock.shared
        if not isinstance(shared, SharedCommit) or shared.is_over or shared.database is not self.database:
            return False
        self._inside = shared
        self.borrowed = shared.connection
        self.borrowed.thread = threading.get_ident()
        return True

    def _await_commit(self) -> SharedCommit:
        """Let those who wait add their work, unless all have left errands. Gives up the write lock."""
        database, lock = self.database, self.database.write_lock
        self._has_queued = True
        shared = self._inside = self._inside or SharedCommit(database, self.connection)
        self._hand_over(shared)
        shared.members[self] = None
        if lock.line.line_length > len(shared.members.keys() | database.errands.copy()):
            self._has_lock = False
            lock.line.go_to_back()
            lock.line.await_turn(self, database.timeout)
        self.release_write_lock()
        return shared

    def _hand_over(self, shared: SharedCommit) -> None:
        database = self.database
        database.write_lock.shared, shared.connection.thread = shared, 0
        database.in_use[shared] = shared.connection
        database.in_use[self] = self.borrowed = None
        self._inside = None
