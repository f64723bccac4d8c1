"""Runs a question against the store or a cached plan: in the caller's block if one is open, else by itself."""

from collections.abc import Callable
from typing import TypeVar

from cleveragents.application.blocks import Blocks
from cleveragents.application.cache import PlanCache
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.ports import Transaction, history_of
from cleveragents.application.retries import Retrier
from cleveragents.domain.errors import CorruptRecordError, DecisionNotFoundError, ValidationError, not_found
from cleveragents.domain.journal import Head

T = TypeVar("T")


class Reader:
    def __init__(self, retrier: Retrier, cache: PlanCache, blocks: Blocks) -> None:
        self._retrier = retrier
        self._cache = cache
        self._blocks = blocks

    def lookup(self, ask: Callable[[Transaction], T], plan_id: str | None = None) -> T:
        """Ask the store with one statement. In a block, naming the plan locks it."""
        if block := self._blocks.current():
            return block.run(ask) if plan_id is None else block.run_on_plan(plan_id, lambda plan: ask(plan.transaction))
        return self._retrier.run(ask)

    def consistent(self, ask: Callable[[Transaction], T], plan_id: str | None = None) -> T:
        """Like `lookup`, for several statements that must see one state."""
        if self._blocks.current():
            return self.lookup(ask, plan_id)

        def from_one_state(transaction: Transaction) -> T:
            transaction.begin_read()
            return ask(transaction)

        return self._retrier.run(from_one_state)

    def head(self, plan_id: str) -> Head:
        return self.lookup(lambda store: store.decisions.head(plan_id), plan_id)

    def lookup_decision(self, decision_id: str, ask: Callable[[Transaction, str], T]) -> T:
        """A lookup of one decision, which takes a second statement only if it has a large value."""
        try:
            return self.lookup(lambda store: ask(store, decision_id))
        except CorruptRecordError:
            # A delete between the two statements looks like damage. From one state, only damage does.
            return self.consistent(lambda store: ask(store, decision_id))

    def plan(self, plan_id: str, ask: Callable[[CachedPlan], T], *, cache_suffices: bool = False) -> T:
        """Ask a plan that is up to date. `cache_suffices` promises that, fully cached, it needs no store."""
        if block := self._blocks.current():
            return block.run_on_plan(plan_id, ask)

        def when_current(plan: CachedPlan) -> T:
            if cache_suffices and plan.complete and plan.transaction.decisions.head(plan_id) == plan.head:
                plan.confirmed = True
            else:
                plan.transaction.begin_read()
                plan.sync()
            return ask(plan)

        return self._retrier.run(lambda transaction: self._cache.use(transaction, plan_id, when_current, None))

    def plan_of(self, decision_id: str, ask: Callable[[CachedPlan], T]) -> T:
        """`plan`, for the plan that a decision belongs to."""
        return self.with_plan_id_of(decision_id, lambda plan_id: self.plan(plan_id, ask))

    def with_plan_id_of(self, decision_id: str, act: Callable[[str], T]) -> T:
        if hint := self._cache.recent.get(decision_id):
            try:
                return act(hint)
            except (DecisionNotFoundError, ValidationError):
                self._cache.recent.pop(decision_id, None)  # Its plan may be gone and its id used again.
        history = self.lookup(lambda store: history_of(store.decisions, decision_id))
        if not history:
            raise not_found(decision_id)
        return act(history[0].plan_id)
