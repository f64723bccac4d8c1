"""Erases idle plans, many to a commit but few enough that other writers hardly wait."""

from collections.abc import Callable, Iterator, Sequence

from cleveragents.application import commands
from cleveragents.application.backend import Backend
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.ports import PlanRow, Transaction
from cleveragents.domain.errors import CorruptRecordError

# Each plan of a batch takes one of PostgreSQL's shared locks, of which there are a few thousand.
_PLANS_IN_BATCH = 250
_DECISIONS_IN_BATCH = 2500
_PAGE = 10_000


class Pruner:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def idle_plans(self, since: int) -> list[PlanRow]:
        def read(store: Transaction) -> list[PlanRow]:
            found, after = [], ""
            while page := store.catalog.plans(after, _PAGE):
                found += [plan for plan in page if _is_idle(plan, since)]
                after = page[-1].plan_id
            found += [plan for plan in store.labels.unstarted_plans() if _is_idle(plan, since)]
            return sorted(found)

        return self._backend.read.consistent(read)

    def prune(self, since: int, progress: Callable[[int], object] | None) -> list[str]:
        erased: list[str] = []
        block = self._backend.blocks.current()
        for batch in _batches(self.idle_plans(since)):
            if block:
                done = [each for each in batch if block.run_on_plan(each, lambda plan: _erase_if_idle(plan, since))]
            else:
                done = self._erase_in_one_commit(batch, since)
            erased += done
            if progress:
                progress(len(done))
        if erased and not block:
            self._backend.store.tidy()
        return erased

    def _erase_in_one_commit(self, batch: Sequence[str], since: int) -> list[str]:
        tried: set[str] = set()  # If the answer to a commit is lost, the next attempt finds these gone.

        def erase(transaction: Transaction) -> list[str]:
            transaction.begin()
            transaction.lock(batch)
            # Checked again under the lock, so that a plan that has just woken up is spared.
            present = _plans_among(transaction, batch)
            idle = {plan.plan_id for plan in present if _is_idle(plan, since)}
            gone = idle | (tried - {plan.plan_id for plan in present})
            commands.remove_plans(transaction, idle)
            tried.update(idle)
            transaction.commit()
            self._backend.cache.forget(transaction.schema, gone)
            return [plan_id for plan_id in batch if plan_id in gone]

        return self._backend.retrier.run(erase)


def _erase_if_idle(plan: CachedPlan, since: int) -> bool:
    is_idle = any(_is_idle(row, since) for row in _plans_among(plan.transaction, [plan.plan_id]))
    if is_idle:
        commands.erase_plan(plan)
    return is_idle


def _plans_among(transaction: Transaction, plan_ids: Sequence[str]) -> list[PlanRow]:
    started = transaction.catalog.plans_among(plan_ids)
    return started + transaction.labels.unstarted_plans(set(plan_ids) - {plan.plan_id for plan in started})


def _is_idle(plan: PlanRow, since: int) -> bool:
    if not isinstance(plan.last_at, int) or not isinstance(plan.undeleted, int):
        raise CorruptRecordError("a plan's last entry is damaged; restore a backup")
    return plan.last_at <= since


def _batches(plans: Sequence[PlanRow]) -> Iterator[list[str]]:
    batch: list[str] = []
    decisions = 0
    for plan in plans:
        batch.append(plan.plan_id)
        decisions += plan.undeleted
        if len(batch) >= _PLANS_IN_BATCH or decisions >= _DECISIONS_IN_BATCH:
            yield batch
            batch, decisions = [], 0
    if batch:
        yield batch
