"""The plans used most recently, within a budget of bytes."""

import threading
from collections import OrderedDict

from cleveragents.application.locks import ForkAware
from cleveragents.application.plan import Plan

_RECENT_IDS = 4096


class PlanCache(ForkAware):
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.clear()
        self.watch_forks()

    def clear(self) -> None:
        self._mutex = threading.Lock()
        self._plans: OrderedDict[str, Plan] = OrderedDict()
        self._size = 0
        # The plans of the latest decisions, so that recording an outcome need not look them up. Only a hint.
        self.recent: dict[str, str] = {}

    def after_fork_in_child(self) -> None:
        self.clear()

    def get(self, plan_id: str) -> Plan:
        plan = self._plans.get(plan_id)
        if plan is None:
            with self._mutex:
                plan = self._plans.setdefault(plan_id, Plan(plan_id, self.budget))
        return plan

    def remember(self, decision_id: str, plan_id: str) -> None:
        if len(self.recent) >= _RECENT_IDS:
            self.recent = {}
        self.recent[decision_id] = plan_id

    def settle(self, plan: Plan) -> None:
        """Account for a plan after its use, and evict others to make room."""
        plan.trim()
        size = plan.size
        with self._mutex:
            if self._plans.get(plan.plan_id) is plan:
                self._plans.move_to_end(plan.plan_id)
                self._size, plan.charged = self._size + size - plan.charged, size
                while self._size > self.budget and self._plans:
                    self._size -= self._plans.popitem(last=False)[1].charged
