"""The newest facts and plans that meet some criteria, among those that are stored and those that are pending."""

import heapq
from collections.abc import Iterable

from cleveragents.application.finding.catching_up import Pending
from cleveragents.application.ports import Transaction
from cleveragents.codec.bodies import damaged_entry
from cleveragents.domain.facts import Criteria, DecisionKey, Ending, Fact, PlanKey
from cleveragents.domain.labels import values_of


def newest_facts(
    store: Transaction, pending: Pending, criteria: Criteria, before: DecisionKey | None, limit: int
) -> list[Fact]:
    # A stored fact may match although the one that replaces it does not, so as many more are read.
    stored = store.facts.newest(criteria, before, limit + sum(map(criteria.admits, pending.replaced())))
    found = [fact for fact in stored if fact.decision_id not in pending.facts]
    return latest(found + admitted(store, pending.facts.values(), criteria), before, limit)


def refuse_if_damaged(store: Transaction, pending: Pending, criteria: Criteria) -> None:
    """Nobody knows what a damaged decision would have matched or added, so only its plan and time rule it out."""
    place = {name: value for name, value in criteria.equal.items() if name == "plan_id"}
    damaged = criteria._replace(equal=place | {"ending": int(Ending.DAMAGED)})
    for fact in newest_facts(store, pending, damaged, None, 1):
        raise damaged_entry(fact.decision_id)


def latest(facts: Iterable[Fact], before: DecisionKey | None, limit: int) -> list[Fact]:
    return heapq.nlargest(limit, (fact for fact in facts if before is None or fact.key < before), key=lambda f: f.key)


def newest_plans(
    store: Transaction, pending: Pending, criteria: Criteria, before: PlanKey | None, limit: int
) -> list[PlanKey]:
    plan_ids = {fact.plan_id for fact in admitted(store, pending.facts.values(), criteria)}
    # Outcomes only add to what `failed` matches, so a plan whose stored facts match still does.
    moved = [key for key in pending.stored if key in pending.updates and _has_moved(pending, key)]
    stored = store.facts.newest_plans(criteria, before, limit + len(moved))
    keys = [key for key in stored if key.plan_id not in plan_ids and key.plan_id not in moved]
    plan_ids |= {plan_id for plan_id in moved if _has_stored_match(store, criteria, plan_id)}
    keys += [PlanKey(each.started_at or 0, plan_id) for plan_id, each in pending.totals(plan_ids).items()]
    return heapq.nlargest(limit, (key for key in keys if before is None or key < before))


def admitted(store: Transaction, facts: Iterable[Fact], criteria: Criteria) -> list[Fact]:
    found = list(filter(criteria.admits, facts))
    if not criteria.labels:
        return found
    labels = store.labels.of_each({fact.plan_id for fact in found})
    labelled = {plan_id for plan_id, own in labels.items() if criteria.labels.items() <= values_of(own).items()}
    return [fact for fact in found if fact.plan_id in labelled]


def _has_moved(pending: Pending, plan_id: str) -> bool:
    return pending.updates[plan_id].totals.started_at != pending.stored[plan_id].started_at


def _has_stored_match(store: Transaction, criteria: Criteria, plan_id: str) -> bool:
    if criteria.equal.get("plan_id", plan_id) != plan_id:
        return False
    return bool(store.facts.newest(criteria._replace(equal=criteria.equal | {"plan_id": plan_id}), None, 1))
