"""The decisions and plans that hold a text. Only plans that meet the other criteria are scanned, newest first."""

from collections.abc import Iterable

from cleveragents.application.finding.catching_up import Pending
from cleveragents.application.finding.newest import latest, newest_facts, newest_plans
from cleveragents.application.ports import Transaction
from cleveragents.application.text_scan import TextScan
from cleveragents.domain.arguments import NO_LIMIT
from cleveragents.domain.facts import Criteria, DecisionKey, Fact, PlanKey

# So many plans are scanned at once.
_FEWEST_SCANNED, _MOST_SCANNED = 8, 256


def facts_containing(
    store: Transaction,
    pending: Pending,
    text: str,
    criteria: Criteria,
    before: DecisionKey | None = None,
    limit: int = NO_LIMIT,
) -> list[Fact]:
    """Newest first. A label that holds the text matches every decision of its plan."""
    if before and (criteria.until is None or before.happened_at < criteria.until):
        criteria = criteria._replace(until=before.happened_at + 1)
    scan, plans = TextScan(store, text), _PlansInTurn(store, pending, None, _FEWEST_SCANNED)
    found: list[Fact] = []
    while limit and (plan_ids := plans.next(criteria)):
        labelled = scan.labelled(plan_ids)
        for plan_id in labelled:
            own = criteria._replace(equal=criteria.equal | {"plan_id": plan_id})
            found += newest_facts(store, pending, own, before, limit)
        found += latest(_facts_in(scan, pending, set(plan_ids) - labelled, criteria), before, limit)
        if len(found) >= limit:
            # From here on, only a plan that went on until the page's last decision can change the page.
            found = latest(found, before, limit)
            criteria = criteria._replace(since=found[-1].happened_at)
    return latest(found, before, limit)


def plans_containing(
    store: Transaction, pending: Pending, text: str, criteria: Criteria, before: PlanKey | None, limit: int
) -> list[str]:
    scan, plans = TextScan(store, text), _PlansInTurn(store, pending, before, limit)
    any_will_do = criteria.since is None and criteria.until is None and criteria.equal.keys() <= {"plan_id"}
    page: list[str] = []
    while len(page) < limit and (plan_ids := plans.next(criteria)):
        found = scan.labelled(plan_ids)
        others = set(plan_ids) - found
        if any_will_do:
            found |= scan.plans(others)
        else:
            found |= {fact.plan_id for fact in _facts_in(scan, pending, others, criteria)}
        page += filter(found.__contains__, plan_ids)
    return page[:limit]


def _facts_in(scan: TextScan, pending: Pending, plan_ids: set[str], criteria: Criteria) -> Iterable[Fact]:
    return filter(criteria.admits, pending.facts_of(scan.decisions(plan_ids)))


class _PlansInTurn:
    """Hands out plans newest first, in batches that grow, so that a short page scans little."""

    def __init__(self, store: Transaction, pending: Pending, before: PlanKey | None, size: int) -> None:
        self._store, self._pending, self._before = store, pending, before
        self._size = min(max(size, _FEWEST_SCANNED), _MOST_SCANNED)
        self._waiting: list[PlanKey] = []
        self._has_more = True

    def next(self, criteria: Criteria) -> list[str]:
        if not self._waiting and self._has_more:
            # Each listing goes over all the pending facts, so with many of those it lists as many plans.
            wanted = max(self._size, len(self._pending.facts))
            listed = newest_plans(self._store, self._pending, criteria, self._before, wanted + 1)
            self._waiting, self._has_more = listed[:wanted], len(listed) > wanted
            self._before = self._waiting[-1] if listed else None
        batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
        self._size = min(4 * self._size, _MOST_SCANNED)
        return [key.plan_id for key in batch]
