"""The `transaction()` blocks that are open. Each belongs to the thread or task that opened it."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

from cleveragents.application.cache import PlanCache
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.locks import ForkAware
from cleveragents.application.ports import HostSavepoint, Transaction
from cleveragents.application.retries import Retrier, has_landed, in_doubt
from cleveragents.domain.errors import (
    REFUSALS,
    BusinessRuleViolation,
    ConnectionLostError,
    DuplicateDecisionError,
    ServerSilentError,
    StorageError,
)
from cleveragents.domain.journal import EMPTY, Head

T = TypeVar("T")


class Block:
    """One transaction that lasts over many calls."""

    def __init__(self, transaction: Transaction, cache: PlanCache) -> None:
        self.transaction = transaction
        self.failed = False
        self.heads: dict[str, Head] = {}  # Of the plans that it has locked.
        self.heads_before: dict[str, Head] = {}
        self.relabelled = False
        self._cache = cache
        self._spare: CachedPlan | None = None

    def check(self) -> None:
        if self.failed:
            raise StorageError("an earlier failure ended this transaction and none of it was kept; run it again")

    def run(self, work: Callable[[Transaction], T]) -> T:
        self.check()
        try:
            return work(self.transaction)
        except BaseException as error:
            self.failed = not _is_refusal(error)
            raise

    def run_on_plan(self, plan_id: str, work: Callable[[CachedPlan], T]) -> T:
        """The plan is locked from its first use until the block ends."""
        self.check()
        transaction = self.transaction
        cached = plan = self._cache.get(transaction.schema, plan_id)
        before = None
        try:
            # Before taking the cached plan, so that a block that is still waiting keeps nobody from the cache.
            if (head := self.heads.get(plan_id)) is None:
                transaction.lock([plan_id])
            # Whoever is using the cached plan may be waiting for this very block.
            if not cached.in_use.acquire(self, 0):
                if self._spare is None or self._spare.plan_id != plan_id:
                    self._spare = CachedPlan(plan_id, self._cache.budget)
                plan = self._spare
            plan.transaction = transaction
            if plan.head != head:
                plan.sync()
                if head is None:
                    self.heads_before[plan_id] = plan.head
            plan.locked, plan.confirmed = True, False
            before = self.heads[plan_id] = plan.head
            plan.relabelled = False
            result = work(plan)
            self.relabelled |= plan.relabelled
            self.heads[plan_id] = plan.head
            self._cache.settle(plan)
            cached.in_use.release(self)
        except BaseException as error:
            if not (_is_refusal(error) and plan.head is before):
                self.failed = True
                if plan is not cached or cached.in_use.is_held_by(self):
                    plan.reset()
            cached.in_use.release(self)
            raise
        return result

    def savepoint(self) -> Iterator[None]:
        heads = self.heads.copy()
        self.run(lambda transaction: transaction.begin())
        try:
            yield
            self.run(lambda transaction: transaction.commit())
        except BaseException:
            self.failed, self.heads = True, heads
            try:
                self.transaction.rollback()
                self.failed = False
            except StorageError:
                pass  # The block stays failed, and says so at its next use.
            raise


class HostBlock:
    """A block inside the host's own transaction, which the host may commit or roll back between any two calls.

    So nothing is carried from one call to the next: each is a `Block` of its own, in a savepoint.
    """

    failed = False

    def __init__(self, connection: object, retrier: Retrier, cache: PlanCache) -> None:
        self.connection = connection
        self._retrier = retrier
        self._cache = cache
        self._inner: list[HostSavepoint] = []  # One for each `transaction()` that is open inside this one.

    def run(self, work: Callable[[Transaction], T]) -> T:
        with self._block() as block:
            return block.run(work)

    def run_on_plan(self, plan_id: str, work: Callable[[CachedPlan], T]) -> T:
        with self._block() as block:
            return block.run_on_plan(plan_id, work)

    def savepoint(self) -> Iterator[None]:
        with self._transaction() as transaction:
            try:
                self._inner.append(cast(HostSavepoint, transaction))
                self._inner[-1].step_aside()
                yield
            finally:
                self._inner.pop()

    @contextmanager
    def _block(self) -> Iterator[Block]:
        with self._transaction() as transaction:
            block = Block(transaction, self._cache)
            yield block
            block.check()

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        for inner in self._inner:
            inner.check_open()
        transaction = self._retrier.new_transaction(self.connection)
        try:
            transaction.begin()
            yield transaction
            transaction.commit()
        finally:
            transaction.close()


class Blocks(ForkAware):
    def __init__(self, retrier: Retrier, cache: PlanCache) -> None:
        self._retrier = retrier
        self._cache = cache
        self._by_caller: dict[object, Block | HostBlock] = {}
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        for block in self._by_caller.values():
            block.failed = True
        self._by_caller = {}

    def current(self) -> Block | HostBlock | None:
        return self._by_caller.get(_caller()) if self._by_caller else None

    @contextmanager
    def open(self, connection: object = None, *, brief: bool = False) -> Iterator[None]:
        """`brief` promises what `Transaction.begin_brief` asks, which a user's own block cannot."""
        if outer := self.current():
            if connection is not None and not (isinstance(outer, HostBlock) and outer.connection is connection):
                raise BusinessRuleViolation("transaction(connection=...) cannot be inside another transaction()")
            yield from outer.savepoint()
        elif connection is None:
            yield from self._own(brief)
        else:
            yield from self._hosted(connection)

    def _hosted(self, connection: object) -> Iterator[None]:
        self._retrier.new_transaction(connection).close()  # Refuses a wrong connection before the block runs.
        caller = _caller()
        try:
            self._by_caller[caller] = HostBlock(connection, self._retrier, self._cache)
            yield
        finally:
            self._by_caller.pop(caller, None)

    def _own(self, brief: bool) -> Iterator[None]:
        caller, transaction = _caller(), self._retrier.new_transaction()

        def end() -> None:
            self._by_caller.pop(caller, None)
            transaction.close()

        try:
            first_failure = None
            while True:
                try:
                    (transaction.begin_brief if brief else transaction.begin)()
                    break
                except ConnectionLostError as error:
                    transaction.close()
                    first_failure = self._retrier.pause_after(error, first_failure)
                    transaction = self._retrier.new_transaction()
            block = self._by_caller[caller] = Block(transaction, self._cache)
            yield
            block.check()
            try:
                transaction.commit()
            except ServerSilentError as error:
                raise in_doubt(error) from None
            except ConnectionLostError as error:
                end()
                if not self._was_kept(block):
                    raise StorageError(f"{error}. The transaction is over and it was not kept; run it again") from None
            end()
        except BaseException:
            end()
            raise

    def _was_kept(self, block: Block) -> bool:
        """Any new head that is there proves it. A missing plan does not: another may have deleted it."""
        changed = {plan_id: head for plan_id, head in block.heads.items() if head != block.heads_before[plan_id]}
        if block.relabelled and not changed:
            raise StorageError(
                "a commit went unanswered and may have been kept; it changed only labels, so run it again"
            )
        grown = {plan_id: head for plan_id, head in changed.items() if head != EMPTY}

        def landed(plan_id: str, after: Head) -> bool:
            def check(transaction: Transaction) -> bool:
                transaction.begin()
                transaction.lock([plan_id])
                return has_landed(transaction, plan_id, block.heads_before[plan_id], after)

            return self._retrier.run(check)

        answers = (landed(plan_id, head) for plan_id, head in (grown or changed).items())
        try:
            return any(answers) if grown else all(answers)
        except StorageError as error:
            raise in_doubt(error) from None


def _caller() -> object:
    """The running task, or else the thread."""
    if asyncio := sys.modules.get("asyncio"):
        try:
            return asyncio.current_task() or threading.get_ident()
        except RuntimeError:
            pass  # This thread runs no event loop.
    return threading.get_ident()


def _is_refusal(error: BaseException) -> bool:
    # A duplicate without an id comes from the database, which has by then ended the transaction.
    return isinstance(error, REFUSALS) and not (isinstance(error, DuplicateDecisionError) and not error.decision_id)
