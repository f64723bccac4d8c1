"""The decisions and plans that meet some filters, newest first."""

import heapq
from collections.abc import Iterable

from cleveragents.application.finding.catching_up import Pending
from cleveragents.application.finding.containing import ids_containing
from cleveragents.application.finding.summaries import summaries
from cleveragents.application.ports import Transaction, history_of
from cleveragents.codec.bodies import damaged_entry
from cleveragents.codec.decoding import fold
from cleveragents.domain.errors import ValidationError, not_found
from cleveragents.domain.facts import Criteria, DecisionKey, Fact, PlanKey
from cleveragents.domain.labels import values_of
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.filters import Filters
from cleveragents.domain.models.core.results import PlanSummary
from cleveragents.domain.nodes import Node, decisions_in


def find_decisions(store: Transaction, filters: Filters, after: str | None, limit: int) -> list[Decision]:
    pending, criteria = Pending(store), Criteria.of(filters)
    before = None if after is None else _key_of(store, pending, after)
    if filters.containing is not None:
        found = facts_containing(store, pending, filters.containing, criteria)
    else:
        # A stored fact may match although the one that replaces it does not, so as many more are read.
        stored = store.facts.newest(criteria, before, limit + sum(map(criteria.admits, pending.replaced())))
        found = [fact for fact in stored if fact.decision_id not in pending.facts]
        found += admitted(store, pending.facts.values(), criteria)
    page = heapq.nlargest(limit, (fact for fact in found if before is None or fact.key < before), key=lambda f: f.key)
    plan_ids = {fact.decision_id: fact.plan_id for fact in page}
    nodes: dict[str, Node] = {}
    for change in store.decisions.changes_of(plan_ids):
        fold(nodes, plan_ids[change.decision_id], [change], store.values.get)
    return decisions_in(nodes[decision_id] for decision_id in plan_ids if decision_id in nodes)


def find_plans(store: Transaction, filters: Filters, after: str | None, limit: int) -> list[PlanSummary]:
    pending, criteria = Pending(store), Criteria.of(filters)
    before = None if after is None else _key_of_plan(pending, after)
    keys: list[PlanKey] = []
    if filters.containing is not None:
        plan_ids = {fact.plan_id for fact in facts_containing(store, pending, filters.containing, criteria)}
    else:
        plan_ids = {fact.plan_id for fact in admitted(store, pending.facts.values(), criteria)}
        # Outcomes only add to what `failed` matches, so a plan whose stored facts match still does.
        moved = [key for key in pending.stored if key in pending.updates and _has_moved(pending, key)]
        stored = store.facts.newest_plans(criteria, before, limit + len(moved))
        keys = [key for key in stored if key.plan_id not in plan_ids and key.plan_id not in moved]
        plan_ids |= {plan_id for plan_id in moved if _has_stored_match(store, criteria, plan_id)}
    totals = pending.totals(plan_ids)
    keys += [PlanKey(each.started_at or 0, plan_id) for plan_id, each in totals.items()]
    page = [key.plan_id for key in heapq.nlargest(limit, (key for key in keys if before is None or key < before))]
    rows = {row.plan_id: row for row in store.catalog.plans_among(page)}
    return summaries(store, [rows[each] for each in page if each in rows], store.labels.of_each(page), pending)


def facts_containing(store: Transaction, pending: Pending, text: str, criteria: Criteria) -> list[Fact]:
    plan_id = criteria.equal.get("plan_id")
    ids = set(ids_containing(store, text, None if plan_id is None else str(plan_id)))
    return admitted(store, pending.facts_of(ids), criteria)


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


def _key_of(store: Transaction, pending: Pending, decision_id: str) -> DecisionKey:
    if not (history := history_of(store.decisions, decision_id)):
        raise not_found(decision_id)
    if found := pending.facts_of([decision_id]):
        return found[0].key
    # It was deleted, and its own time with it. It happened no later than it was recorded, so nothing is skipped.
    key = DecisionKey(history[0].created_at, history[0].plan_id, history[0].position)
    if not isinstance(key.happened_at, int) or not isinstance(key.position, int):
        raise damaged_entry(decision_id)
    return key


def _key_of_plan(pending: Pending, plan_id: str) -> PlanKey:
    totals = pending.totals([plan_id]).get(plan_id)
    if totals is None or totals.started_at is None:
        raise ValidationError(
            "after names no plan with a decision; if it was deleted, pass the id of the plan before it on the page"
        )
    return PlanKey(totals.started_at, plan_id)
