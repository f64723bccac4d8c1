"""A plan as an indented tree, in time and text that are linear in its size at any depth."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from cleveragents.application.conversation.user_words import said_before
from cleveragents.presentation.speech import rejected_by
from cleveragents.presentation.steps import as_shown
from cleveragents.presentation.terminal.rows import NumberOf, effects_counted, row, user_lines
from cleveragents.presentation.terminal.text import Screen, wrap

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

# Deeper decisions name the one above them instead of being indented further.
_MOST_INDENTS = 6


class Node(NamedTuple):
    """A decision and those that it rests on, bridged over deleted decisions."""

    decision: Decision
    parent: Decision | None
    dependencies: list[Decision]
    user_said: str | None
    """What the user said just before, if no decision records it."""


class _Line(NamedTuple):
    decision: Decision
    lead: str = ""
    """What is drawn before the decision."""
    guides: str = ""
    """What is drawn before the decisions under it."""


def format_tree(svc: DecisionService, plan_id: str, *, width: int = 80) -> str:
    """Draw a plan's decisions as a tree of plain text. A conversation shows who spoke and what they said.

    Args:
        svc: The service that holds the plan.
        plan_id: The plan.
        width: The columns that a line may take. Questions and choices are shortened to fit, and what was said
            is wrapped.

    Returns:
        The text, which is safe to print. It is empty for an unknown plan.

    Raises:
        ValidationError: `plan_id` is not a valid plan id.
        StorageError: The database failed.
    """
    return "\n".join(tree_lines(read_nodes(svc, plan_id), Screen(width)))


def read_nodes(svc: DecisionService, plan_id: str) -> list[Node]:
    """The plan in sequence order, without its results."""
    decisions = list(as_shown(svc, svc.iter_decisions(plan_id, results=False)))
    # Bridging reads the plan a second time, so it is done only if a decision has been deleted.
    has_gaps = decisions and decisions[-1].sequence_number >= len(decisions)
    bridged = svc.get_links(plan_id) if has_gaps else {}
    earlier: dict[str | None, Decision] = {}
    nodes = []
    for decision in decisions:
        parent, sources = bridged.get(decision.decision_id) or (decision.parent_decision_id, decision.depends_on)
        # A damaged link is left out, so that its decision is still drawn.
        dependencies = [earlier[source] for source in sources if source in earlier]
        above = earlier.get(parent)
        nodes.append(Node(decision, above, dependencies, said_before(svc, decision, above)))
        earlier[decision.decision_id] = decision
    return nodes


def numbers_among(nodes: list[Node]) -> NumberOf:
    return {node.decision.decision_id: node.decision.sequence_number for node in nodes}.get


def rejected_among(nodes: list[Node]) -> set[str | None]:
    return {rejected_by(node.decision) for node in nodes}


def tree_lines(nodes: list[Node], screen: Screen) -> Iterator[str]:
    """A framework's run is drawn as it now stands, and what was superseded follows apart from it."""
    from cleveragents.application.conversation.standing import in_run_order, is_revised  # `--help` must stay quick.

    decisions, number_of, rejected = [node.decision for node in nodes], numbers_among(nodes), rejected_among(nodes)
    if not is_revised(decisions):
        yield from _forest(nodes, number_of, rejected, screen)
        return
    by_id = {node.decision.decision_id: node for node in nodes}
    standing = [by_id[each.decision_id] for each in in_run_order(decisions) if not each.is_superseded]
    yield from _forest(_by_parent_alone(standing), number_of, rejected, screen)
    superseded = [node for node in nodes if node.decision.is_superseded]
    effects = [node.decision for node in superseded if node.decision.is_effect]
    heading = f"Superseded, but not undone. {effects_counted(effects)}:" if effects else "Superseded:"
    yield from ("", *(screen.paint(line, "bold") for line in wrap(heading, screen.width)))
    yield from _forest(_by_parent_alone(superseded), number_of, rejected, screen)


def _by_parent_alone(nodes: list[Node]) -> list[Node]:
    """A decision whose parent is not among these becomes a root."""
    ids = {node.decision.decision_id for node in nodes}
    return [
        node if node.parent and node.parent.decision_id in ids else node._replace(parent=None, dependencies=[])
        for node in nodes
    ]


def _forest(nodes: list[Node], number_of: NumberOf, rejected: set[str | None], screen: Screen) -> Iterator[str]:
    said = {node.decision.decision_id: node.user_said for node in nodes if node.user_said}
    under = _branches(nodes)
    pending = [_Line(root) for root in reversed(under.get(None, []))]
    while pending:
        decision, lead, guides = pending.pop()
        if words := said.get(decision.decision_id):
            fork = lead.replace("└", "├")
            yield from user_lines(words, screen, fork, fork.replace("├─", "│ ") if "├─" in fork[-3:] else guides)
        label, is_rejected = f"#{decision.sequence_number}", decision.decision_id in rejected
        # The line down to the first decision under this one passes the wrapped text.
        passing = guides + "│" if decision.decision_id in under and len(guides) < 3 * _MOST_INDENTS else guides
        yield from row(number_of, decision, screen, lead, label, guides=passing, is_rejected=is_rejected)
        for place, child in enumerate(reversed(under.get(decision.decision_id, []))):
            if len(guides) >= 3 * _MOST_INDENTS:
                pending.append(_Line(child, f"{guides}under #{decision.sequence_number}: ", guides))
            elif place == 0:
                pending.append(_Line(child, guides + "└─ ", guides + "   "))
            else:
                pending.append(_Line(child, guides + "├─ ", guides + "│  "))


def _branches(nodes: list[Node]) -> dict[str | None, list[Decision]]:
    """The decisions under each id, and under None the roots.

    One without a parent hangs under the latest one that it depends on, which gives a flat plan its shape.
    """
    under: dict[str | None, list[Decision]] = {}
    for node in nodes:
        above = node.parent or max(node.dependencies, key=lambda source: source.sequence_number, default=None)
        under.setdefault(above.decision_id if above else None, []).append(node.decision)
    return under
