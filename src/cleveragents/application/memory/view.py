"""What one transaction sees of the tables in memory."""

import threading
from collections.abc import Iterator

from cleveragents.application.memory.tables import Tables
from cleveragents.domain.journal import Entry


class SharedState:
    def __init__(self) -> None:
        self.tables = Tables()
        self.mutex = threading.RLock()  # Held to read the tables, and to change them.
        self.writer: object = None  # The transaction that has begun. Nobody else may change the tables.


class View:
    __slots__ = ("_holds_mutex", "layers", "shared")

    def __init__(self, shared: SharedState) -> None:
        self.shared = shared
        self.layers: list[Tables] = []  # One for the transaction, and one for each savepoint.
        self._holds_mutex = False

    @property
    def tables(self) -> Tables:
        if self.layers:
            return self.layers[-1]
        if not self._holds_mutex:
            self._holds_mutex = True
            self.shared.mutex.acquire()
        return self.shared.tables

    def let_go(self) -> None:
        if self._holds_mutex:
            try:  # noqa: SIM105 (suppress() costs a microsecond on every call)
                self.shared.mutex.release()
            except RuntimeError:
                pass  # An interrupt came before it was taken, or after it was released.
            self._holds_mutex = False

    def entries(self, plan_id: str, start: int, end: int | None = None) -> Iterator[Entry]:
        tables = self.tables
        length, entries = tables.lengths.get(plan_id, 0), tables.entries
        return (entries[plan_id, at] for at in range(max(start, 0), length if end is None else min(end, length)))

    def history(self, decision_id: str) -> list[Entry]:
        tables = self.tables
        return [tables.entries[place] for place in tables.by_decision.get(decision_id, ())]
