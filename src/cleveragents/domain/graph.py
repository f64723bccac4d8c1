"""Walks over a plan's decisions. Links only point backwards, so one pass in sequence order is enough."""

from collections.abc import Collection, Iterable, Reversible

from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.results import Links
from cleveragents.domain.nodes import Gap, Node, decisions_in, dependencies_of


def breadth_first(nodes: Iterable[Node]) -> list[Decision]:
    bridged: dict[str | None, str | None] = {}
    children: dict[str | None, list[Decision]] = {}
    for node in nodes:
        parent = bridged.get(node.parent_decision_id, node.parent_decision_id)
        if isinstance(node, Gap):
            bridged[node.decision_id] = parent
        else:
            children.setdefault(parent, []).append(node)
    order = children.pop(None, [])
    for decision in order:
        order += children.pop(decision.decision_id, ())
    return decisions_in(order)


def impact(decision_id: str, later: Iterable[Node]) -> list[Decision]:
    """The standing decisions that rest on one, however indirectly."""
    reached = {decision_id}
    found = []
    for node in later:
        if node.parent_decision_id in reached or not reached.isdisjoint(dependencies_of(node)):
            reached.add(node.decision_id)
            if node.superseded_by is None:
                found.append(node)
    return decisions_in(found)


def basis(decision: Decision, nodes: Reversible[Node]) -> list[Decision]:
    """The decisions that one rests on, however indirectly."""
    wanted = {decision.parent_decision_id, *dependencies_of(decision)}
    found = []
    for node in reversed(nodes):
        if node.decision_id in wanted:
            wanted.add(node.parent_decision_id)
            wanted.update(dependencies_of(node))
            found.append(node)
    return decisions_in(reversed(found))


def links(nodes: Collection[Node]) -> dict[str, Links]:
    gaps: dict[str | None, Links] = {}
    found: dict[str, Links] = {}
    for node in nodes:
        parent, depends_on = node.parent_decision_id, tuple(dependencies_of(node))
        if gaps:
            sources: list[str | None] = []
            if parent in gaps:
                parent, inherited = gaps[parent]
                sources += inherited
            for source in depends_on:
                sources += (gaps[source].parent, *gaps[source].depends_on) if source in gaps else (source,)
            depends_on = tuple(filter(None, dict.fromkeys(sources)))
        if isinstance(node, Gap):
            gaps[node.decision_id] = Links(parent, depends_on)
        else:
            found[node.decision_id] = Links(parent, depends_on)
    return found
