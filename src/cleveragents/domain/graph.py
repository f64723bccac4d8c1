"""Walks over a plan's decisions. Links only point backwards, so one pass in sequence order is enough."""

from collections.abc import Callable, Collection, Iterable, Sequence

from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.results import Links
from cleveragents.domain.nodes import Gap, Node, decisions_in, dependencies_of, outer_step_of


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


def impact(subject: Node, later: Iterable[Node], node_of: Callable[[str], Node]) -> list[Decision]:
    """The standing decisions that rest on one, however indirectly.

    A step rests on those inside it, though they come after it. Its other inner steps do not.
    `later` are the nodes after the outermost step around the subject.
    """
    reached: set[str | None] = {subject.decision_id}
    enclosing: set[str | None] = set()  # Steps with something inside them that is reached.
    found: list[Node] = []

    def reach_outer_steps(node: Node) -> None:
        while (outer_id := outer_step_of(node)) and outer_id not in reached and outer_id not in enclosing:
            enclosing.add(outer_id)
            found.append(node := node_of(outer_id))

    reach_outer_steps(subject)
    for node in later:
        dependencies = dependencies_of(node)
        is_reached = node.parent_decision_id in reached or not reached.isdisjoint(dependencies)
        if enclosing and not is_reached:
            is_under = node.parent_decision_id in enclosing and not outer_step_of(node)
            is_reached = is_under or not enclosing.isdisjoint(dependencies)
        if is_reached and node.decision_id not in reached and node.decision_id not in enclosing:
            reached.add(node.decision_id)
            found.append(node)
            if node.superseded_by is None:
                reach_outer_steps(node)
    if enclosing:
        found.sort(key=lambda node: node.sequence_number)
    return decisions_in(node for node in found if node.superseded_by is None)


def basis(decision: Decision, earlier: Sequence[Node]) -> list[Decision]:
    """The decisions that one rests on, however indirectly. Resting on a step's value is resting on those inside it."""
    wanted: set[str | None] = set()
    with_inner_steps: set[str | None] = set()

    def want_links_of(node: Node) -> None:
        wanted.update((node.parent_decision_id, *dependencies_of(node)))
        with_inner_steps.update(dependencies_of(node))

    want_links_of(decision)
    enclosing = {node.decision_id: outer_id for node in earlier if (outer_id := outer_step_of(node))}

    def is_inside_a_wanted_step(decision_id: str | None) -> bool:
        while enclosing and (decision_id := enclosing.get(decision_id or "")):
            if decision_id in with_inner_steps:
                return True
        return False

    found = []
    for node in reversed(earlier):
        if node.decision_id in wanted or is_inside_a_wanted_step(node.decision_id):
            want_links_of(node)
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
