"""A plan as an indented tree, in time and text that are linear in its size at any depth."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, tee
from typing import TYPE_CHECKING, NamedTuple

from cleveragents.presentation.terminal.rows import effects_counted, row, user_lines
from cleveragents.presentation.terminal.text import Screen, wrap

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.application.skeleton import Skeleton
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.presentation.terminal.surveyed import SurveyedPlan

# Deeper decisions name the one above them instead of being indented further.
_MOST_INDENTS = 6
DELETED_MEANWHILE = "(deleted just now)"


class _Line(NamedTuple):
    place: int
    lead: str
    """What is drawn before the decision."""
    guides: str
    """What is drawn before the decisions under it."""
    passing: str
    """What is drawn before its wrapped text, which the line down to the first decision under it passes."""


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
    return "\n".join(tree_lines(read_plan(svc, plan_id), Screen(width)))


def read_plan(svc: DecisionService, plan_id: str) -> SurveyedPlan:
    from cleveragents.presentation.terminal.surveyed import SurveyedPlan  # `--help` must not load the models.

    return SurveyedPlan(svc, plan_id)


def tree_lines(
    plan: SurveyedPlan, screen: Screen, on_drawn: Callable[[Decision], object] | None = None
) -> Iterator[str]:
    """A framework's run is drawn as it now stands, and what was superseded follows apart from it."""
    from cleveragents.application.skeleton import NOWHERE  # `--help` must not load the models.

    skeleton = plan.skeleton
    parents, is_superseded = skeleton.parents, skeleton.is_superseded

    def parent_or_source(place: int) -> int:
        """One without a parent hangs under the latest one that it depends on, which gives a flat plan its shape."""
        return parents[place] if parents[place] != NOWHERE else max(skeleton.sources_of(place), default=NOWHERE)

    def parent_in_same_part(place: int) -> int:
        return parents[place] if is_superseded[parents[place]] == is_superseded[place] else NOWHERE

    if not plan.is_revised():
        yield from _drawn(plan, _walk(skeleton, skeleton.places, parent_or_source), screen, on_drawn)
        return
    standing = plan.in_run_order([place for place in skeleton.places if not is_superseded[place]])
    yield from _drawn(plan, _walk(skeleton, standing, parent_in_same_part), screen, on_drawn)
    superseded = array("q", compress(skeleton.places, is_superseded))
    effects = effects_counted(plan.effects_at(superseded))
    heading = f"Superseded, but not undone. {effects}:" if effects else "Superseded:"
    yield from ("", *(screen.paint(line, "bold") for line in wrap(heading, screen.width)))
    yield from _drawn(plan, _walk(skeleton, superseded, parent_in_same_part), screen, on_drawn)


def _walk(skeleton: Skeleton, places: Sequence[int], above: Callable[[int], int]) -> Iterator[_Line]:
    """Depth first."""
    from cleveragents.application.skeleton import NOWHERE, Forest  # `--help` must not load the models.

    forest = Forest(skeleton, places, above)
    # For each level, the next decision to draw there, the one above it, and that one's guides.
    pending = [(forest.first_under[NOWHERE], NOWHERE, "")] if places else []
    while pending:
        place, parent, outer = pending.pop()
        sibling, child = forest.next_sibling[place], forest.first_under[place]
        if parent == NOWHERE:
            lead = guides = ""
        elif len(outer) >= 3 * _MOST_INDENTS:
            lead, guides = f"{outer}under #{skeleton.numbers[parent]}: ", outer
        elif sibling == NOWHERE:
            lead, guides = outer + "└─ ", outer + "   "
        else:
            lead, guides = outer + "├─ ", outer + "│  "
        has_line_down = child != NOWHERE and len(guides) < 3 * _MOST_INDENTS
        yield _Line(place, lead, guides, guides + "│" if has_line_down else guides)
        if sibling != NOWHERE:
            pending.append((sibling, parent, outer))
        if child != NOWHERE:
            pending.append((child, place, guides))


def _drawn(
    plan: SurveyedPlan, lines: Iterator[_Line], screen: Screen, on_drawn: Callable[[Decision], object] | None
) -> Iterator[str]:
    number_of, (lines, ahead) = plan.skeleton.number_of, tee(lines)
    for (_, lead, guides, passing), shown in zip(lines, plan.shown_at(line.place for line in ahead), strict=True):
        number, decision, is_rejected, user_said = shown
        if decision is None:
            yield screen.paint(f"{lead}#{number} {DELETED_MEANWHILE}", "dim")
            continue
        if user_said:
            fork = lead.replace("└", "├")
            yield from user_lines(user_said, screen, fork, fork.replace("├─", "│ ") if "├─" in fork[-3:] else guides)
        yield from row(number_of, decision, screen, lead, f"#{number}", guides=passing, is_rejected=is_rejected)
        if on_drawn:
            on_drawn(decision)
