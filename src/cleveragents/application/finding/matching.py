"""The decisions and plans that meet some filters, newest first."""

from cleveragents.application.finding.catching_up import Pending
from cleveragents.application.finding.containing import facts_containing, plans_containing
from cleveragents.application.finding.newest import newest_facts, newest_plans, refuse_if_damaged
from cleveragents.application.finding.summaries import summaries_of
from cleveragents.application.ports import Transaction, history_of
from cleveragents.codec.bodies import damaged_entry
from cleveragents.codec.decoding import fold
from cleveragents.domain.errors import ValidationError, not_found
from cleveragents.domain.facts import Criteria, DecisionKey, PlanKey
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.filters import Filters
from cleveragents.domain.models.core.results import PlanSummary
from cleveragents.domain.nodes import Node, decisions_in


def find_decisions(store: Transaction, filters: Filters, after: str | None, limit: int) -> list[Decision]:
    pending, criteria = _ready(store, filters)
    before = None if after is None else _key_of(store, pending, after)
    if filters.containing is None:
        page = newest_facts(store, pending, criteria, before, limit)
    else:
        page = facts_containing(store, pending, filters.containing, criteria, before, limit)
    plan_ids = {fact.decision_id: fact.plan_id for fact in page}
    nodes: dict[str, Node] = {}
    for change in store.decisions.changes_of(plan_ids):
        fold(nodes, plan_ids[change.decision_id], [change], store.values.get)
    return decisions_in(nodes[decision_id] for decision_id in plan_ids if decision_id in nodes)


def find_plans(store: Transaction, filters: Filters, after: str | None, limit: int) -> list[PlanSummary]:
    pending, criteria = _ready(store, filters)
    before = None if after is None else _key_of_plan(pending, after)
    if filters.containing is None:
        page = [key.plan_id for key in newest_plans(store, pending, criteria, before, limit)]
    else:
        page = plans_containing(store, pending, filters.containing, criteria, before, limit)
    return summaries_of(store, page, pending)


def _ready(store: Transaction, filters: Filters) -> tuple[Pending, Criteria]:
    pending, criteria = Pending(store), Criteria.of(filters)
    if criteria.equal.keys() - {"plan_id"}:
        refuse_if_damaged(store, pending, criteria)
    return pending, criteria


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
