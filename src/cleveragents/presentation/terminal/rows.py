"""A decision in one line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from cleveragents.domain.errors import DecisionNotFoundError
from cleveragents.presentation.terminal.text import Screen, cells, clip, escape

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

_LEAST_TEXT = 16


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


def marks(svc: DecisionService, decision: Decision) -> list[tuple[str, str]]:
    """What stands out about a decision, each in words and with a style."""
    found = []
    if has_failed(decision):
        found.append(("failed", "red"))
    if decision.is_irreversible:
        found.append(("irreversible", "yellow"))
    if decision.corrects_decision_id:
        found.append((f"corrects {_number(svc, decision.corrects_decision_id)}", "green"))
    if decision.superseded_by:
        found.append((f"superseded by {_number(svc, decision.superseded_by)}", "dim"))
    return found


def marks_text(svc: DecisionService, decision: Decision, screen: Screen) -> tuple[str, int]:
    """The marks as they end a line, and the columns that they take."""
    text, width = "", 0
    for mark, style in marks(svc, decision):
        text += " " + screen.paint(f"[{mark}]", style)
        width += len(mark) + len(" []")
    return text, width


def row(svc: DecisionService, decision: Decision, screen: Screen, lead: str, label: str) -> str:
    """`lead`, `label`, the question, the choice and the marks. Question and choice give way to fit."""
    tail, tail_width = marks_text(svc, decision, screen)
    room = max(screen.width - cells(lead + label) - len("  → ") - tail_width, _LEAST_TEXT)
    choice = clip(decision.chosen_option, room)
    question = clip(decision.question, max(room - cells(choice), room // 3))
    if cells(question) + cells(choice) > room:
        choice = clip(decision.chosen_option, room - cells(question))
    if decision.superseded_by:
        return screen.paint(f"{lead}{label} {question} → {choice}", "dim") + tail
    lead, label, choice = screen.paint(lead, "dim"), screen.paint(label, "cyan"), screen.paint(choice, "bold")
    return f"{lead}{label} {question} → {choice}{tail}"


def numbered_rows(svc: DecisionService, decisions: Iterable[Decision], screen: Screen) -> Iterator[str]:
    return (row(svc, decision, screen, "", f"#{decision.sequence_number}") for decision in decisions)


def excerpt(decision: Decision, word: re.Pattern[str], width: int) -> str | None:
    """The searchable text around the first place where `word` stands."""
    fields = [("question", decision.question), ("chose", decision.chosen_option), ("because", decision.rationale)]
    for label, text in [*fields, *(("instead of", option) for option in decision.alternatives_considered)]:
        if found := word.search(text):
            start = found.start() - _LEAST_TEXT
            return clip(f"{label}: {'…' + text[start:].lstrip() if start > 0 else text}", width)
    return None


def _number(svc: DecisionService, decision_id: str) -> str:
    decision = linked_decision(svc, decision_id)
    return f"#{decision.sequence_number}" if decision else "a deleted one"
