"""The plans used most recently, within a budget of bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import TypeVar

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.locks import ForkAware
from cleveragents.application.ports import Transaction
from cleveragents.domain.errors import REFUSALS, CorruptRecordError, lock_timeout

T = TypeVar("T")

_RECENT_IDS = 4096
# A reader waits this long for a cached plan that is in use, then does without: its holder may be blocked.
_READER_PATIENCE = 0.005


class PlanCache(ForkAware):
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.clear()
        self.watch_forks()

    def clear(self) -> None:
        self._mutex = threading.Lock()
        self._plans: OrderedDict[tuple[str | None, str], CachedPlan] = OrderedDict()
        self._size = 0
        # The plans of the latest decisions, so that recording an outcome need not look them up. Only a hint.
        self.recent: dict[str, str] = {}

    def after_fork_in_child(self) -> None:
        self.clear()

    def get(self, schema: str | None, plan_id: str) -> CachedPlan:
        plan = self._plans.get((schema, plan_id))
        if plan is None:
            with self._mutex:
                plan = self._plans.setdefault((schema, plan_id), CachedPlan(plan_id, self.budget, schema))
        return plan

    def use(self, transaction: Transaction, plan_id: str, work: Callable[[CachedPlan], T], timeout: float | None) -> T:
        """Run `work` as the cached plan's only user. A writer waits `timeout` for that; a reader passes None."""
        cached = plan = self.get(transaction.schema, plan_id)
        try:
            if not cached.in_use.acquire(transaction, timeout or _READER_PATIENCE):
                if timeout:
                    raise lock_timeout(timeout)
                plan = CachedPlan(plan_id, self.budget)
            plan.transaction = transaction
            result = work(plan)
            self.settle(plan)
            cached.in_use.release(transaction)
        except BaseException as error:
            if cached.in_use.is_held_by(transaction):
                if not isinstance(error, REFUSALS) or isinstance(error, CorruptRecordError):
                    cached.reset()
                self.settle(cached)
            cached.in_use.release(transaction)
            raise
        return result

    def remember(self, decision_id: str, plan_id: str) -> None:
        if len(self.recent) >= _RECENT_IDS:
            self.recent = {}
        self.recent[decision_id] = plan_id

    def forget(self, schema: str | None, plan_ids: Iterable[str]) -> None:
        with self._mutex:
            for plan_id in plan_ids:
                if plan := self._plans.pop((schema, plan_id), None):
                    self._size -= plan.counted_size

    def settle(self, plan: CachedPlan) -> None:
        """Account for a plan after its use, and evict others to make room."""
        plan.trim()
        key, size = (plan.schema, plan.plan_id), plan.size
        with self._mutex:
            if self._plans.get(key) is plan:
                self._plans.move_to_end(key)
                self._size, plan.counted_size = self._size + size - plan.counted_size, size
                while self._size > self.budget and self._plans:
                    self._size -= self._plans.popitem(last=False)[1].counted_size
