"""The one service, run in threads so that the event loop never waits for it."""

import asyncio
import contextvars
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from cleveragents.application import queries
from cleveragents.application.locks import ForkAware
from cleveragents.application.ports import Store
from cleveragents.application.runs.run import AsyncRun
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.application.services.snapshot_store import SnapshotStore
from cleveragents.domain.arguments import check_plan_id
from cleveragents.domain.json_walk import map_json
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")

# Only writes that have a thread can share a commit. Where none do, more threads would only take more connections.
_WRITERS, _SHARING_WRITERS = 8, 64


class _Threads(ForkAware):
    """Shared threads for ordinary calls, and one of its own for each task that is in a transaction."""

    def __init__(self, most_writers: int) -> None:
        self._most_writers = most_writers
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        # There are two pools so that writers queued behind a transaction cannot hold up readers.
        self.readers = ThreadPoolExecutor(8, "cleveragents-read")
        self.writers = ThreadPoolExecutor(self._most_writers, "cleveragents-write")
        self.dedicated: dict[object, ThreadPoolExecutor] = {}

    def start(self, call: Callable[[], T], *, reading: bool = False) -> "asyncio.Future[T]":
        threads = self.dedicated.get(asyncio.current_task()) or (self.readers if reading else self.writers)
        return asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, call)


def _copied(value: Any) -> Any:
    return Continued(value.decision_id, map_json(value.messages)) if isinstance(value, Continued) else value


def _awaitable(
    method: Callable[Concatenate[Any, P], T], *, reading: bool = False, keeps_data: bool = False
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    """The plain service's method as a coroutine, with its signature and docstring.

    Args:
        method: The method.
        reading: It only reads, so it need not queue behind writers.
        keeps_data: It stores lists and dicts that it is given, so they are copied before other tasks can change them.
    """

    @wraps(method)
    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        positional, named = args, kwargs
        if keeps_data:
            # Arguments nested too deeply to copy are refused by the plain service, with their place.
            with suppress(RecursionError):
                # Unlike `deepcopy`, this runs none of the caller's code on the event loop.
                positional, named = map_json((args, kwargs), _copied)
        bound = partial(getattr(self.sync, method.__name__), *positional, **named)
        result: T = await self._threads.start(bound, reading=reading)
        return result

    return call


def _as_it_is(method: Callable[Concatenate[Any, P], T]) -> Callable[Concatenate[Any, P], T]:
    """The plain service's method, for one that only makes an object and so is not awaited."""

    @wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return method(self.sync, *args, **kwargs)

    return call


class AsyncSnapshotStore:
    """`SnapshotStore` with every method awaitable. It is an async service's `snapshots`."""

    def __init__(self, sync: SnapshotStore, threads: _Threads) -> None:
        self.sync = sync
        self._threads = threads

    store = _awaitable(SnapshotStore.store)
    remove = _awaitable(SnapshotStore.remove)
    get = _awaitable(SnapshotStore.get, reading=True)
    get_by_hash = _awaitable(SnapshotStore.get_by_hash, reading=True)


class AsyncDecisionService:
    """`DecisionService` with every method awaitable. A cancelled call either happens whole or not at all.

    Args:
        settings: Limits, cache size and redaction. The default is `Settings()`.
        unit_of_work: The database. Without one, decisions are kept in memory.

    Attributes:
        sync: The plain service underneath, for functions that take one.
        settings: The settings in use.
        snapshots: The decisions' context snapshots.

    Raises:
        ValidationError: An argument is of the wrong type.
    """

    def __init__(self, settings: Settings | None = None, unit_of_work: Store | None = None) -> None:
        self.sync = DecisionService(settings, unit_of_work)
        self.settings = self.sync.settings
        self._threads = _Threads(_SHARING_WRITERS if self.sync._backend.store.shares_commits else _WRITERS)
        self.snapshots = AsyncSnapshotStore(self.sync.snapshots, self._threads)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Give the connections back and end the threads. After a delete on SQLite, this also scrubs the files."""
        await asyncio.shield(self._threads.start(self.sync.close))
        for threads in (self._threads.readers, self._threads.writers):
            threads.shutdown(wait=False)
        # With fresh pools, a later call gets the service's own error and not that of a closed executor.
        self._threads.after_fork_in_child()

    @property
    def in_transaction(self) -> bool:
        """Whether this task is inside `transaction()`."""
        return bool(self._threads.dedicated) and asyncio.current_task() in self._threads.dedicated

    @asynccontextmanager
    async def transaction(self, *, connection: Any = None) -> AsyncIterator[None]:
        """Commit all of the block's changes together, or none. Blocks nest.

        The block belongs to this task alone: tasks started inside it do not join it.

        Args:
            connection: The host's synchronous Connection or Session, as for the plain service. It is used from
                another thread, so leave it alone while a call is awaited.

        Returns:
            A context manager for `async with`.

        Raises:
            StorageError: The database could not commit the changes.
        """
        task, threads = asyncio.current_task(), self._threads
        outermost = task not in threads.dedicated
        if outermost:
            threads.dedicated[task] = ThreadPoolExecutor(1, "cleveragents-transaction")
        block = self.sync.transaction(connection=connection)
        entered = False

        def enter() -> None:
            nonlocal entered
            block.__enter__()
            entered = True

        def leave(error: BaseException | None) -> None:
            if entered:
                block.__exit__(type(error) if error else None, error, None)

        try:
            try:
                await threads.start(enter)
                yield
            except BaseException as error:
                # This queues behind `enter`, so it also ends a block that opens after the task was cancelled.
                leaving = threads.start(partial(leave, error))
                if entered:
                    await asyncio.shield(leaving)
                raise
            await asyncio.shield(threads.start(partial(leave, None)))
        finally:
            if outermost:
                threads.dedicated.pop(task).shutdown(wait=False)

    def run(self, plan_id: str, *, repeat: Collection[str] = (), keep: Collection[str] = ()) -> AsyncRun:
        """Start or resume a plan. This is not awaited; its steps are.

        Args:
            plan_id: The plan.
            repeat: The keys of irreversible steps that may run a second time.
            keep: The keys of irreversible steps whose earlier result stands although their arguments changed.

        Returns:
            The run, whose steps are reused while they stand.

        Raises:
            ValidationError: An argument cannot be used as given.
        """
        return AsyncRun(
            self.sync.run(plan_id, repeat=repeat, keep=keep),
            lambda call, *args: self._threads.start(partial(call, *args)),
            lambda: self.in_transaction,
        )

    replay = _as_it_is(DecisionService.replay)
    rerun = _as_it_is(DecisionService.rerun)

    async def iter_decisions(self, plan_id: str, *, results: bool = True) -> AsyncIterator[Decision]:
        """Go through a plan of any size in bounded memory, with `async for`.

        Args:
            plan_id: The plan.
            results: False leaves each outcome's `result` unread, and None.

        Yields:
            Each decision, in sequence order.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        pages = queries.pages(self.sync._backend.read, check_plan_id(plan_id, self.settings), results)
        while page := await self._threads.start(lambda: next(pages, []), reading=True):
            for decision in page:
                yield decision

    record_decision = _awaitable(DecisionService.record_decision, keeps_data=True)
    record_outcome = _awaitable(DecisionService.record_outcome, keeps_data=True)
    mark_superseded = _awaitable(DecisionService.mark_superseded)
    correct_decision = _awaitable(DecisionService.correct_decision, keeps_data=True)
    answer = _awaitable(DecisionService.answer)
    label_plan = _awaitable(DecisionService.label_plan, keeps_data=True)
    delete_decision = _awaitable(DecisionService.delete_decision)
    delete_plan = _awaitable(DecisionService.delete_plan)
    preview_erasure = _awaitable(DecisionService.preview_erasure)
    erase_text = _awaitable(DecisionService.erase_text)
    prune = _awaitable(DecisionService.prune)
    load_journal = _awaitable(DecisionService.load_journal)

    get_decision = _awaitable(DecisionService.get_decision, reading=True)
    list_decisions = _awaitable(DecisionService.list_decisions, reading=True)
    list_by_type = _awaitable(DecisionService.list_by_type, reading=True)
    list_active = _awaitable(DecisionService.list_active, reading=True)
    get_superseded = _awaitable(DecisionService.get_superseded, reading=True)
    list_effects = _awaitable(DecisionService.list_effects, reading=True)
    list_waiting = _awaitable(DecisionService.list_waiting, reading=True)
    get_tree = _awaitable(DecisionService.get_tree, reading=True)
    get_links = _awaitable(DecisionService.get_links, reading=True)
    get_path_to_root = _awaitable(DecisionService.get_path_to_root, reading=True)
    get_impact = _awaitable(DecisionService.get_impact, reading=True)
    get_sources = _awaitable(DecisionService.get_sources, reading=True)
    get_uses = _awaitable(DecisionService.get_uses, reading=True)
    get_basis = _awaitable(DecisionService.get_basis, reading=True)
    count_decisions = _awaitable(DecisionService.count_decisions, reading=True)
    get_next_sequence = _awaitable(DecisionService.get_next_sequence, reading=True)
    find_plans = _awaitable(DecisionService.find_plans, reading=True)
    find_decisions = _awaitable(DecisionService.find_decisions, reading=True)
    get_stats = _awaitable(DecisionService.get_stats, reading=True)
    list_plans = _awaitable(DecisionService.list_plans, reading=True)
    get_labels = _awaitable(DecisionService.get_labels, reading=True)
    diff_plans = _awaitable(DecisionService.diff_plans, reading=True)
    find_decision_ids = _awaitable(DecisionService.find_decision_ids, reading=True)
    search_decisions = _awaitable(DecisionService.search_decisions, reading=True)
    get_context = _awaitable(DecisionService.get_context, reading=True)
    get_context_bytes = _awaitable(DecisionService.get_context_bytes, reading=True)
    get_native = _awaitable(DecisionService.get_native, reading=True)
    get_snapshot = _awaitable(DecisionService.get_snapshot, reading=True)
    get_snapshots_for_plan = _awaitable(DecisionService.get_snapshots_for_plan, reading=True)
    get_head = _awaitable(DecisionService.get_head, reading=True)
    verify = _awaitable(DecisionService.verify, reading=True)
    dump_journal = _awaitable(DecisionService.dump_journal, reading=True)
