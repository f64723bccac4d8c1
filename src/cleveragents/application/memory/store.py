"""Transactions in memory: one writer at a time, whose changes reach the shared tables when it commits."""

import threading
from collections.abc import Collection

from cleveragents.application.locks import FairLock, ForkAware
from cleveragents.application.memory.facts import MemoryFacts
from cleveragents.application.memory.labels import MemoryLabels
from cleveragents.application.memory.links import MemoryLinks
from cleveragents.application.memory.repositories import MemoryCatalog, MemoryContexts, MemoryJournal, MemoryShared
from cleveragents.application.memory.search import MemorySearch
from cleveragents.application.memory.texts import MemoryTexts
from cleveragents.application.memory.view import SharedState, View
from cleveragents.domain.errors import ValidationError, lock_timeout


class MemoryStore(ForkAware):
    timeout = 30.0

    def __init__(self) -> None:
        self.shares_commits = False
        self.shared = SharedState()
        self.write_lock = FairLock()
        self.watch_forks()

    def transaction(self, connection: object = None) -> "MemoryTransaction":
        if connection is not None:
            raise ValidationError(
                "a service in memory has no database in which to join a transaction; give it "
                'unit_of_work=UnitOfWork(engine), which may be an Engine for "sqlite://"'
            )
        return MemoryTransaction(self)

    def tidy(self) -> None:
        """Erased content is freed at once."""

    def close(self) -> None:
        """There is nothing to give back."""

    def before_fork(self) -> None:
        self.shared.mutex.acquire()

    def after_fork_in_parent(self) -> None:
        self.shared.mutex.release()

    def after_fork_in_child(self) -> None:
        self.shared.mutex, self.shared.writer, self.write_lock = threading.RLock(), None, FairLock()


class MemoryTransaction:
    """See the port `Transaction` for what each method promises."""

    __slots__ = ("_began", "_store", "_view", "decisions")
    schema = None

    def __init__(self, store: MemoryStore) -> None:
        self._store = store
        self._view = View(store.shared)
        self._began = False
        self.decisions = MemoryJournal(self._view)

    @property
    def catalog(self) -> MemoryCatalog:
        return MemoryCatalog(self._view)

    @property
    def contexts(self) -> MemoryContexts:
        return MemoryContexts(self._view)

    @property
    def labels(self) -> MemoryLabels:
        return MemoryLabels(self._view)

    @property
    def links(self) -> MemoryLinks:
        return MemoryLinks(self._view)

    @property
    def texts(self) -> MemoryTexts:
        return MemoryTexts(self._view)

    @property
    def chunks(self) -> MemoryShared:
        return MemoryShared(self._view, self._view.tables.chunks, self._view.tables.chunk_uses)

    @property
    def values(self) -> MemoryShared:
        return MemoryShared(self._view, self._view.tables.values, self._view.tables.value_uses)

    @property
    def search(self) -> MemorySearch:
        return MemorySearch(self._view)

    @property
    def facts(self) -> MemoryFacts:
        return MemoryFacts(self._view)

    def begin(self, patience: float | None = None) -> None:
        store, view = self._store, self._view
        if not view.layers:
            view.let_go()  # The writer that we may have to wait for needs the shared tables to commit.
            self._began, seconds = True, store.timeout if patience is None else patience
            if not store.write_lock.acquire(self, seconds):
                raise lock_timeout(seconds)
            with store.shared.mutex:
                store.shared.writer = self
        view.layers.append((view.layers[-1] if view.layers else store.shared.tables).layered())

    def begin_brief(self) -> None:
        self.begin()

    def begin_read(self) -> None:
        """A view holds the shared tables from its first read until it is closed."""

    def lock(self, plan_ids: Collection[str]) -> None:
        """The transaction already holds the one write lock."""

    def commit(self) -> None:
        layers = self._view.layers
        with self._store.shared.mutex:
            try:
                layers[-1].merge_down()
            except BaseException:
                layers[-1].merge_down()  # After an interrupt there is no way back, so finish.
                raise
        layers.pop()
        if not layers:
            self.close()

    def rollback(self) -> None:
        self._view.layers.pop()

    def close(self) -> None:
        self._view.let_go()
        if self._began:
            self._view.layers.clear()
            if self._store.shared.writer is self:
                self._store.shared.writer = None
            self._store.write_lock.release(self)
