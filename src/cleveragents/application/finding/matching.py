"""The decisions and plans that meet some filters, newest first."""

from cleveragents.application.by_id import decisions_by_id
from cleveragents.application.finding.catching_up import Pending, pending_for
from cleveragents.application.finding.containing import facts_containing, plans_containing
from cleveragents.application.finding.newest import newest_facts, newest_plans, refuse_if_damaged
from cleveragents.application.finding.summaries import summaries_of
from cleveragents.application.ports import Transaction, history_near
from cleveragents.codec.bodies import damaged_entry
from cleveragents.domain.errors import ValidationError, not_found
from cleveragents.domain.facts import Criteria, DecisionKey, PlanKey
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.filters import Filters
from cleveragents.domain.models.core.results import PlanSummary


def find_decisions(store: Transaction, filters: Filters, after: str | None, limit: int) -> list[Decision]:
    pending, criteria = _ready(store, filters)
    before = None if after is None else _key_of(store, after, filters.plan_id)
    if filters.containing is None:
        page = newest_facts(store, pending, criteria, before, limit)
    else:
        page = facts_containing(store, pending, filters.containing, criteria, before, limit)
    return decisions_by_id(store, {fact.decision_id: fact.plan_id for fact in page})


def find_plans(store: Transaction, filters: Filters, after: str | None, limit: int) -> list[PlanSummary]:
    pending, criteria = _ready(store, filters)
    before = None if after is None else _key_of_plan(store, after)
    if filters.containing is None:
        page = [key.plan_id for key in newest_plans(store, pending, criteria, before, limit)]
    else:
        page = plans_containing(store, pending, filters.containing, criteria, before, limit)
    return summaries_of(store, page, pending)


def _ready(store: Transaction, filters: Filters) -> tuple[Pending, Criteria]:
    pending, criteria = pending_for(store, filters), Criteria.of(filters)
    if criteria.equal.keys() - {"plan_id"}:
        refuse_if_damaged(store, pending, criteria)
    return pending, criteria


def _key_of(store: Transaction, decision_id: str, likely_plan: str | None) -> DecisionKey:
    if not (history := history_near(store.decisions, decision_id, likely_plan)):
        raise not_found(decision_id)
    plan_id = history[0].plan_id
    if found := Pending(store, [plan_id]).facts_of({decision_id: plan_id}):
        return found[0].key
    # It was deleted, and its own time with it. It happened no later than it was recorded, so nothing is skipped.
    key = DecisionKey(history[0].created_at, plan_id, history[0].position)
    if not isinstance(key.happened_at, int) or not isinstance(key.position, int):
        raise damaged_entry(decision_id)
    return key


def _key_of_plan(store: Transaction, plan_id: str) -> PlanKey:
    totals = Pending(store, [plan_id]).totals([plan_id]).get(plan_id)
    if totals is None or totals.started_at is None:
        raise ValidationError(
            "after names no plan with a decision; if it was deleted, pass the id of the plan before it on the page"
        )
    return PlanKey(totals.started_at, plan_id)
