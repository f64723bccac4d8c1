"""Questions that take more than one call to the store or the cached plan."""

from collections.abc import Sequence
from typing import Any

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.contexts import Contexts
from cleveragents.application.ports import Transaction, all_entries
from cleveragents.codec import json_data
from cleveragents.codec.decoding import Node, decisions_in, fold
from cleveragents.domain import graph
from cleveragents.domain.audit import Audit
from cleveragents.domain.errors import CorruptRecordError, not_found
from cleveragents.domain.ids import is_id
from cleveragents.domain.journal import Entry, Facts, moment
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.results import PlanSummary, VerificationReport
from cleveragents.domain.settings import MIB


def decision(store: Transaction, decision_id: str) -> Decision:
    history = _history(store, decision_id)
    found = _decisions(history[0].plan_id, [entry[:10] for entry in history])
    if not found:
        raise not_found(decision_id)
    return found[0]


def plan_of_context(store: Transaction, decision_id: str) -> str | None:
    """The plan that holds a decision's context, if one was kept."""
    history = _history(store, decision_id)
    return next((entry.plan_id for entry in history if entry.context_delta is not None), None)


def page(store: Transaction, plan_id: str, after: int, limit: int) -> list[Decision]:
    return _decisions(plan_id, store.decisions.page(plan_id, after, limit))


def path_to_root(store: Transaction, decision_id: str) -> list[Decision]:
    plan_id = _history(store, decision_id)[0].plan_id
    return _decisions(plan_id, store.decisions.ancestry(plan_id, decision_id))[::-1]


def basis(plan: CachedPlan, decision_id: str) -> list[Decision]:
    subject = plan.decision(decision_id)
    return graph.basis(subject, plan.earlier_than(subject))


def plans(store: Transaction, after: str, limit: int) -> list[PlanSummary]:
    try:
        return [
            PlanSummary(plan_id=plan_id, count=count, first_at=moment(first), last_at=moment(last))
            for plan_id, count, first, last in store.catalog.plans(after, limit)
        ]
    except (TypeError, ValueError, OverflowError, OSError):
        raise CorruptRecordError("a plan's first or last entry is damaged; restore a backup") from None


def verify(store: Transaction, plan_id: str, head: str | None) -> VerificationReport:
    audit = Audit(head)
    contexts = Contexts(plan_id, 32 * MIB)
    for entry in all_entries(store.decisions, plan_id):
        audit.check(entry)
        if entry.context_delta is not None:
            try:
                contexts.load(store, entry.position, entry.context_hash)
            except CorruptRecordError:
                audit.complain(entry, "its context does not match its hash")
    return audit.report()


def parsed_context(data: bytes) -> Any:
    try:
        return json_data.decode(data)
    except ValueError:
        raise CorruptRecordError("the stored context matches its hash but is not JSON") from None


def _history(store: Transaction, decision_id: str) -> list[Entry]:
    history = store.decisions.history(decision_id) if is_id(decision_id) else []
    if not history or not history[0].is_decision:
        raise not_found(decision_id)
    return history


def _decisions(plan_id: str, rows: Sequence[Facts]) -> list[Decision]:
    nodes: dict[str, Node] = {}
    fold(nodes, plan_id, rows)
    return decisions_in(nodes.values())
