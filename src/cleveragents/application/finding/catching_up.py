"""Brings the stored facts up to the journal, or works out in memory what they lack."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from cleveragents.application.finding.deriving import PlanUpdate, derive
from cleveragents.application.ports import PlanOfEach, Transaction
from cleveragents.domain.errors import CannotWriteError
from cleveragents.domain.facts import Fact, PlanTotals
from cleveragents.domain.models.core.filters import Filters

# Fewer entries than this are quicker to derive again than to store, and a query then writes nothing.
_BACKLOG_DERIVED = 32
_PATIENCE = 0.1
# A batch holds up the writers of its plans. Each plan takes one of PostgreSQL's few thousand shared locks.
_ENTRIES_IN_BATCH, _PLANS_IN_BATCH = 2000, 100


def catch_up(store: Transaction) -> None:
    """One pass over the plans whose facts trail, in short transactions."""
    index = store.facts
    if not index.is_behind_by(_BACKLOG_DERIVED):
        return
    try:
        after, has_more = "", True
        while has_more:
            store.begin(_PATIENCE)
            has_more = index.note_stale_plans()
            store.commit()
        while plan_ids := index.stale_plans(after, _PLANS_IN_BATCH):
            after = plan_ids[-1]
            _store_plans(store, plan_ids)
        index.finish()
    except CannotWriteError:
        pass  # The store is read-only, full or busy. A query derives what is not stored, so it misses nothing.


def catch_up_with(store: Transaction, plan_ids: Collection[str]) -> None:
    """The same for some plans alone, however far the others trail."""
    backlogs = store.facts.backlogs(plan_ids)
    if sum(backlogs.values()) < _BACKLOG_DERIVED:
        return
    stale = sorted(backlogs)
    with suppress(CannotWriteError):  # As in `catch_up`, the query then derives them.
        for start in range(0, len(stale), _PLANS_IN_BATCH):
            _store_plans(store, stale[start : start + _PLANS_IN_BATCH])
        store.facts.finish()


def catch_up_for(store: Transaction, filters: Filters) -> None:
    """A question about one plan leaves the others alone, which may be on other shards."""
    if filters.plan_id is None:
        catch_up(store)
    else:
        catch_up_with(store, [filters.plan_id])


def pending_for(store: Transaction, filters: Filters) -> "Pending":
    return Pending(store, None if filters.plan_id is None else [filters.plan_id])


def _store_plans(store: Transaction, plan_ids: list[str]) -> None:
    while plan_ids:
        store.begin(_PATIENCE)
        plan_ids = _store_batch(store, store.facts.claim(plan_ids))
        store.commit()


def _store_batch(store: Transaction, plan_ids: list[str]) -> list[str]:
    """Returns the plans that have more to do."""
    index = store.facts
    stored = index.totals(plan_ids)
    if index.clear_some([plan_id for plan_id in plan_ids if plan_id not in stored], _ENTRIES_IN_BATCH):
        return plan_ids
    updates: dict[str, PlanUpdate] = {}
    sources = index.sources(_positions(plan_ids, stored), _ENTRIES_IN_BATCH)
    derive(store, sources, stored, updates)
    index.put(
        {plan_id: update.totals for plan_id, update in updates.items()},
        [fact for update in updates.values() for fact in update.facts.values()],
        [fact for update in updates.values() for fact in update.replaced.values()],
    )
    left = _unfinished(plan_ids, sources[-1].plan_id) if len(sources) == _ENTRIES_IN_BATCH else []
    index.mark_current(set(plan_ids) - set(left))
    return left


def _positions(plan_ids: Iterable[str], totals: Mapping[str, PlanTotals]) -> dict[str, int]:
    return {plan_id: totals[plan_id].position if plan_id in totals else -1 for plan_id in plan_ids}


def _unfinished(plan_ids: Iterable[str], last_read: str) -> list[str]:
    return [plan_id for plan_id in plan_ids if plan_id >= last_read]


class Pending:
    """What the stored facts lack, of all plans or of some. Together they are the facts as they now stand."""

    def __init__(self, store: Transaction, among: Collection[str] | None = None) -> None:
        self._index = index = store.facts
        self.plan_ids = index.all_stale_plans() if among is None else sorted(index.backlogs(among))
        self.stored = index.totals(self.plan_ids)
        self.updates: dict[str, PlanUpdate] = {}
        for start in range(0, len(self.plan_ids), _PLANS_IN_BATCH):
            positions = _positions(self.plan_ids[start : start + _PLANS_IN_BATCH], self.stored)
            while positions:
                sources = index.sources(positions, _ENTRIES_IN_BATCH)
                derive(store, sources, self.stored, self.updates)
                if len(sources) < _ENTRIES_IN_BATCH:
                    break
                last = sources[-1]
                positions = {plan_id: positions[plan_id] for plan_id in _unfinished(positions, last.plan_id)}
                positions[last.plan_id] = last.position
        self.facts = {key: fact for update in self.updates.values() for key, fact in update.facts.items()}

    def replaced(self) -> Iterator[Fact]:
        return (fact for update in self.updates.values() for fact in update.replaced.values())

    def totals(self, plan_ids: Collection[str]) -> dict[str, PlanTotals]:
        updated = {plan_id: self.updates[plan_id].totals for plan_id in plan_ids if plan_id in self.updates}
        return self._index.totals(set(plan_ids) - updated.keys()) | updated

    def facts_of(self, decisions: PlanOfEach) -> list[Fact]:
        derived = [self.facts[each] for each in decisions if each in self.facts]
        stored = {each: plan_id for each, plan_id in decisions.items() if each not in self.facts}
        return derived + self._index.of_decisions(stored)
