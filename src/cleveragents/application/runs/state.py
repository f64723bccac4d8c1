"""What one run knows: the plan's history, the steps that it has handed out, and what it has leave to do."""

import threading
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple, TypeVar

from cleveragents.application import guard
from cleveragents.application.backend import Backend
from cleveragents.application.cached_plan import CachedPlan, NeedsLock
from cleveragents.application.runs.history import StepHistory
from cleveragents.application.runs.scope import Scope, current_scope
from cleveragents.application.runs.stored import StoredAttempt
from cleveragents.domain.errors import BusinessRuleViolation, DecisionNotFoundError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.settings import Settings

T = TypeVar("T")


class _Given(NamedTuple):
    decision: Decision
    rests_on: list[str]  # In this run. A reused decision may name more.


class RunState:
    def __init__(
        self, backend: Backend, settings: Settings, plan_id: str, repeat: Collection[str], keep: Collection[str]
    ) -> None:
        self.backend, self.settings, self.plan_id = backend, settings, plan_id
        self.repeat, self.keep = guard.repeat_and_keep(repeat, keep, "step")
        self.in_transaction: Callable[[], bool] = lambda: backend.blocks.current() is not None
        self.used_keys: dict[str, object] = {}
        self.history = StepHistory()
        self._has_looked = False
        # Two runs of one plan share their scopes, so a sub-plan that makes its own run still nests.
        self.scope_name = (id(backend), plan_id)
        self._root = Scope()
        self._given: dict[int, _Given] = {}  # By the fingerprint of the key.
        self._mutex = threading.Lock()

    @property
    def scope(self) -> Scope:
        return current_scope(self.scope_name) or self._root

    def read(self, ask: Callable[[CachedPlan], T]) -> T:
        with self._mutex:
            return self.backend.read.plan(self.plan_id, lambda plan: self._caught_up(plan, ask))

    def write(self, command: Callable[[CachedPlan], T]) -> T:
        with self._mutex:
            return self.backend.write.change(self.plan_id, lambda plan: self._caught_up(plan, command), brief=True)

    def seems_new(self, key: int) -> bool:
        """Whether the step had no attempt when this run last looked at the plan."""
        return self._has_looked and self.history.has_no_trace_of(key)

    def record_first(self, key: int, record: Callable[[CachedPlan], Decision | None]) -> Decision | None:
        """Append a step's first attempt, mostly in one statement. None if another worker has got there first."""

        def if_new(plan: CachedPlan) -> Decision | None:
            if not plan.locked and self.history.needs_store(plan):
                raise NeedsLock
            self.history.catch_up(plan)
            return record(plan) if self.history.has_no_trace_of(key) else None

        with self._mutex:
            return self.backend.write.change(self.plan_id, if_new, one_entry=True)

    def note_given(self, key: int, decision: Decision, rests_on: list[str]) -> None:
        self._given[key] = _Given(decision, rests_on)

    def current(self, plan: CachedPlan, decision_id: str) -> StoredAttempt | None:
        """What stands for that decision's step now: what this run has handed out, or else the newest attempt."""
        given = self._given.get(self.history.key_of(decision_id) or 0)
        stored = given and self.history.stored(plan, given.decision.decision_id)
        return stored or self.history.latest(plan, decision_id)

    def is_outdated(self, plan: CachedPlan, attempt: StoredAttempt) -> bool:
        """Whether a value that its function used, besides its arguments, is another by now."""
        footprint = attempt.footprint
        for decision_id in footprint.inner + footprint.used:
            then, now = self.history.stored(plan, decision_id), self.current(plan, decision_id)
            if not (then and now):
                continue  # Deleting a step does not change what it gave.
            if not then.has_same_value(now) or (decision_id in footprint.inner and self.is_outdated(plan, now)):
                return True
        return False

    def usable_links(self, plan: CachedPlan, key: str, decision_ids: Iterable[str]) -> list[Decision]:
        """The decisions that a step is about to be recorded on, less any deleted ones. Refuses outdated ones."""
        overtaken, found = self._overtaken(plan), []
        for decision_id in dict.fromkeys(decision_ids):
            try:
                node = plan.node(decision_id)
            except DecisionNotFoundError:
                raise _stale(key, decision_id, "is gone: its plan was deleted or restored during this run") from None
            if isinstance(node, Decision):
                if decision_id in overtaken or self._was_reverted(plan, node):
                    raise _stale(key, decision_id, "was corrected during this run")
                found.append(node)
        return found

    def _caught_up(self, plan: CachedPlan, work: Callable[[CachedPlan], T]) -> T:
        self.history.catch_up(plan)
        self._has_looked = True
        return work(plan)

    def _was_reverted(self, plan: CachedPlan, decision: Decision) -> bool:
        successor = plan.node(decision.superseded_by) if decision.superseded_by else None
        # A correction that another worker has carried over is no news.
        return isinstance(successor, Decision) and successor.is_correction and successor.reused_from is None

    def _overtaken(self, plan: CachedPlan) -> set[str]:
        """This run's steps that have been corrected since, and those that it has built on them.

        Stored links would not do, since an appended correction supersedes nothing.
        """
        given, found = self._given.copy(), set()
        for key, correction_id in self.history.corrected.items():
            if key in given and isinstance(correction := plan.node(correction_id), Decision):
                used = given[key].decision
                if correction.sequence_number > used.sequence_number and not correction.is_superseded:
                    found.add(used.decision_id)
        for decision, rests_on in given.values() if found else ():
            if not found.isdisjoint(rests_on):
                found.add(decision.decision_id)
        return found


def _stale(key: str, decision_id: str, fate: str) -> BusinessRuleViolation:
    return BusinessRuleViolation(
        f"step {key!r} rests on decision {decision_id}, which {fate}; run the plan again", decision_id
    )
