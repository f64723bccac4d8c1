"""A decision in one line."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from cleveragents.domain.errors import DecisionNotFoundError
from cleveragents.presentation import steps
from cleveragents.presentation.terminal.text import Screen, cells, clip, escape

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

_LEAST_TEXT = 16

NumberOf = Callable[[str], int | None]
"""Gives the sequence number for a decision's id, or None if the decision has been deleted."""


class Mark(NamedTuple):
    """Something that stands out about a decision."""

    words: str
    style: str


def reference(decision: Decision) -> str:
    """The name that commands accept for a decision: PLAN:SEQUENCE."""
    return f"{escape(decision.plan_id)}:{decision.sequence_number}"


def has_failed(decision: Decision) -> bool:
    return decision.outcome is not None and decision.outcome.success is False


def linked_decision(svc: DecisionService, decision_id: str) -> Decision | None:
    """The other end of a link, or None if it has been deleted."""
    try:
        return svc.get_decision(decision_id)
    except DecisionNotFoundError:
        return None


def numbers_in(svc: DecisionService) -> NumberOf:
    """Looks each number up in the service, for a view that does not hold the whole plan."""

    def number_of(decision_id: str) -> int | None:
        decision = linked_decision(svc, decision_id)
        return decision.sequence_number if decision else None

    return number_of


def marks(number_of: NumberOf, decision: Decision) -> list[Mark]:
    found = []
    if has_failed(decision):
        found.append(Mark("failed", "red"))
    if steps.is_waiting(decision):
        found.append(Mark("waiting", "yellow"))
    if steps.is_marked_irreversible(decision):
        found.append(Mark("irreversible", "yellow"))
    if effect := steps.lasting_effect(decision):
        found.append(Mark(effect, "yellow"))
    if origin := decision.reused_from:
        found.append(Mark(f"reused from {_named(number_of(origin))}", "dim"))
    if decision.corrects_decision_id and steps.is_marked_correction(decision):
        found.append(Mark(f"corrects {_named(number_of(decision.corrects_decision_id))}", "green"))
    if decision.superseded_by:
        found.append(Mark(f"superseded by {_named(number_of(decision.superseded_by))}", "dim"))
    return found


def marks_text(number_of: NumberOf, decision: Decision, screen: Screen) -> tuple[str, int]:
    """The marks as they end a line, and the columns that they take."""
    text, width = "", 0
    for mark, style in marks(number_of, decision):
        text += " " + screen.paint(f"[{mark}]", style)
        width += len(mark) + len(" []")
    return text, width


def row(number_of: NumberOf, decision: Decision, screen: Screen, lead: str, label: str) -> str:
    """`lead`, `label`, the question, the choice and the marks. Question and choice give way to fit."""
    tail, tail_width = marks_text(number_of, decision, screen)
    room = max(screen.width - cells(lead + label) - len("  → ") - tail_width, _LEAST_TEXT)
    whole_choice = steps.shown_choice(decision)
    choice = clip(whole_choice, room)
    question = clip(decision.question, max(room - cells(choice), room // 3))
    if cells(question) + cells(choice) > room:
        choice = clip(whole_choice, room - cells(question))
    if steps.is_dimmed(decision):
        return screen.paint(f"{lead}{label} {question} → {choice}", "dim") + tail
    lead, label, choice = screen.paint(lead, "dim"), screen.paint(label, "cyan"), screen.paint(choice, "bold")
    return f"{lead}{label} {question} → {choice}{tail}"


def numbered_rows(svc: DecisionService, decisions: Iterable[Decision], screen: Screen) -> Iterator[str]:
    number_of = numbers_in(svc)
    return (row(number_of, decision, screen, "", f"#{decision.sequence_number}") for decision in decisions)


def excerpt(decision: Decision, word: re.Pattern[str], width: int) -> str | None:
    """The searchable text around the first place where `word` stands."""
    fields = [("question", decision.question), ("chose", decision.chosen_option), ("because", decision.rationale)]
    for label, text in [*fields, *(("instead of", option) for option in decision.alternatives_considered)]:
        if found := word.search(text):
            start = found.start() - _LEAST_TEXT
            return clip(f"{label}: {'…' + text[start:].lstrip() if start > 0 else text}", width)
    return None


def _named(number: int | None) -> str:
    return "a deleted one" if number is None else f"#{number}"
