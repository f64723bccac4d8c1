"""A plan as an indented tree, in time and text that are linear in its size at any depth."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cleveragents.presentation.terminal.rows import row
from cleveragents.presentation.terminal.text import Screen

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

# Deeper decisions name the one above them instead of being indented further.
_MOST_INDENTS = 6


def format_tree(svc: DecisionService, plan_id: str, *, width: int = 80) -> str:
    """Draw a plan's decisions as a tree of plain text, one to a line.

    Args:
        svc: The service that holds the plan.
        plan_id: The plan.
        width: The columns that a line may take. Questions and choices are shortened to fit.

    Returns:
        The text, which is safe to print. It is empty for an unknown plan.

    Raises:
        ValidationError: `plan_id` is not a valid plan id.
        StorageError: The database failed.
    """
    return "\n".join(tree_lines(svc, branches(svc, plan_id), Screen(width)))


def linked(svc: DecisionService, plan_id: str) -> list[tuple[Decision, Decision | None, list[Decision]]]:
    """Each decision with its parent and its dependencies, bridged over deleted decisions."""
    decisions = svc.list_decisions(plan_id)
    has_gaps = decisions and decisions[-1].sequence_number >= len(decisions)
    bridged = svc.get_links(plan_id) if has_gaps else {}  # a second read of the whole plan
    earlier: dict[str | None, Decision] = {}
    found = []
    for decision in decisions:
        parent, sources = bridged.get(decision.decision_id) or (decision.parent_decision_id, decision.depends_on)
        # A damaged link is left out, so that its decision is still drawn.
        found.append((decision, earlier.get(parent), [earlier[source] for source in sources if source in earlier]))
        earlier[decision.decision_id] = decision
    return found


def branches(svc: DecisionService, plan_id: str) -> dict[str | None, list[Decision]]:
    """The decisions under each id, and under None the roots.

    One without a parent hangs under the latest one that it depends on, which gives a flat plan its shape.
    """
    under: dict[str | None, list[Decision]] = {}
    for decision, parent, sources in linked(svc, plan_id):
        above = parent or max(sources, key=lambda source: source.sequence_number, default=None)
        under.setdefault(above.decision_id if above else None, []).append(decision)
    return under


def tree_lines(svc: DecisionService, under: dict[str | None, list[Decision]], screen: Screen) -> Iterator[str]:
    # Each item: a decision, what is drawn before it, and what is drawn before those under it.
    pending = [(root, "", "") for root in reversed(under.get(None, []))]
    while pending:
        decision, lead, guides = pending.pop()
        yield row(svc, decision, screen, lead, f"#{decision.sequence_number}")
        children = under.get(decision.decision_id, [])
        if len(guides) < 3 * _MOST_INDENTS:
            last, other = (guides + "└─ ", guides + "   "), (guides + "├─ ", guides + "│  ")
        else:
            last = other = (f"{guides}under #{decision.sequence_number}: ", guides)
        pending += [(child, *(other if place else last)) for place, child in enumerate(reversed(children))]
