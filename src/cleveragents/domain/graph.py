"""Walks over a plan's decisions. Links only point backwards, so one pass in sequence order is enough."""

from collections.abc import Callable, Iterable, Iterator, Reversible
from typing import TypeVar

from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.results import Links
from cleveragents.domain.nodes import Gap, Linked, Node, Stub, decisions_in, dependencies_of, outer_step_of

Undeleted = TypeVar("Undeleted", bound=Decision | Stub)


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


def impact(subject: Node, later: Iterable[Linked], node_of: Callable[[str], Node]) -> Iterator[Linked]:
    """The nodes that rest on one, however indirectly, and are not superseded. Outer steps come out of order.

    A step rests on those inside it, though they come after it. Its other inner steps do not.
    `later` are the nodes after the outermost step around the subject.
    """
    reached: set[str | None] = {subject.decision_id}
    enclosing: set[str | None] = set()  # Steps with something inside them that is reached.

    def outer_steps(node: Linked) -> Iterator[Linked]:
        while (outer_id := outer_step_of(node)) and outer_id not in reached and outer_id not in enclosing:
            enclosing.add(outer_id)
            if (node := node_of(outer_id)).superseded_by is None:
                yield node

    yield from outer_steps(subject)
    for node in later:
        parent = node.parent_decision_id
        is_reached = parent in reached or not reached.isdisjoint(dependencies_of(node))
        if enclosing and not is_reached:
            is_under = parent in enclosing and not outer_step_of(node)
            is_reached = is_under or not enclosing.isdisjoint(dependencies_of(node))
        if is_reached and (own := node.decision_id) not in reached and own not in enclosing:
            reached.add(own)
            if node.superseded_by is None:
                yield node
                if parent not in reached:
                    yield from outer_steps(node)


def basis(decision: Decision, earlier: Reversible[Linked]) -> Iterator[Linked]:
    """The nodes that one rests on, however indirectly, latest first.

    Resting on a step's value is resting on those inside it.
    """
    wanted: set[str | None] = set()
    with_inner_steps: set[str | None] = set()

    def want_links_of(node: Linked) -> None:
        dependencies = dependencies_of(node)
        wanted.add(node.parent_decision_id)
        wanted.update(dependencies)
        with_inner_steps.update(dependencies)

    want_links_of(decision)
    enclosing = {node.decision_id: outer_id for node in earlier if (outer_id := outer_step_of(node))}

    def is_inside_a_wanted_step(decision_id: str | None) -> bool:
        while enclosing and (decision_id := enclosing.get(decision_id or "")):
            if decision_id in with_inner_steps:
                return True
        return False

    for node in reversed(earlier):
        own = node.decision_id
        if own in wanted or is_inside_a_wanted_step(own):
            want_links_of(node)
            yield node
            # Nothing earlier links to it, so a long chain takes no more memory than a short one.
            wanted.discard(own)
            with_inner_steps.discard(own)


def links(nodes: Iterable[Linked]) -> dict[str, Links]:
    return {node.decision_id: Links(parent, depends_on) for node, parent, depends_on in bridged(nodes)}


def bridged(nodes: Iterable[Undeleted | Gap]) -> Iterator[tuple[Undeleted, str | None, tuple[str, ...]]]:
    """Each decision with its parent and dependencies. A link to a deleted one gives way to that one's own."""
    gaps: dict[str | None, Links] = {}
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
            yield node, parent, depends_on
