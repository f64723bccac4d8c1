"""Builds decisions of several plans from their ids."""

from cleveragents.application.ports import PlanOfEach, Transaction
from cleveragents.codec.decoding import fold
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.nodes import Node, decisions_in


def decisions_by_id(store: Transaction, wanted: PlanOfEach) -> list[Decision]:
    """In the order asked for, less those that are deleted."""
    nodes: dict[str, Node] = {}
    for change in store.decisions.changes_of(wanted):
        plan_id = wanted[change.decision_id]
        fold(nodes, plan_id, [change], store.values.of(plan_id))
    return decisions_in(nodes[decision_id] for decision_id in wanted if decision_id in nodes)
