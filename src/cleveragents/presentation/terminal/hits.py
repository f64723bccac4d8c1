"""Decisions that were found, each with where it holds the text."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from cleveragents.application.conversation.user_words import quoted_user
from cleveragents.presentation.steps import as_shown
from cleveragents.presentation.terminal.outline import compact_json, speaker
from cleveragents.presentation.terminal.rows import numbers_in, reference, result_glimpse, row, user_words
from cleveragents.presentation.terminal.text import Screen, clip, escape

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

_BEFORE, _AFTER = 20, 60
_MOST_SHOWN = 2


@dataclass(frozen=True)
class Place:
    """A part of a decision, in words, and the text around the first match there."""

    where: str
    excerpt: str


def places_of(svc: DecisionService, decision: Decision, text: str) -> list[Place]:
    """The context is read only if the decision's own fields do not hold the text."""
    own = list(_places(_own_parts(svc, decision), text))
    return own or list(islice(_places(_context_parts(svc.get_context(decision.decision_id)), text), 1))


def hit_lines(svc: DecisionService, hits: Iterable[tuple[Decision, list[Place]]], screen: Screen) -> Iterator[str]:
    """Each under its plan's name, which is printed whenever it changes."""
    plan_id = None
    for decision, places in hits:
        name = reference(decision)
        is_short = len(name) <= screen.width // 4
        if not is_short and decision.plan_id != plan_id:
            yield screen.paint(escape(decision.plan_id), "cyan")
        plan_id = decision.plan_id
        label = name if is_short else f"  #{decision.sequence_number}"
        yield from row(numbers_in(svc), next(as_shown(svc, [decision])), screen, "", label)
        indent = len(label) + 1
        if not places:
            yield from result_glimpse(decision, screen, indent)
        for place in places[:_MOST_SHOWN]:
            yield " " * indent + screen.paint(clip(f"in {place.where}: {place.excerpt}", screen.width - indent), "dim")


def _own_parts(svc: DecisionService, decision: Decision) -> Iterator[tuple[str, Any]]:
    call, outcome = decision.call, decision.outcome
    yield ("arguments", call.arguments) if call else ("choice", decision.chosen_option)
    if outcome:
        yield from (("result", outcome.result), ("error", outcome.error))
    yield from (
        ("rationale", decision.rationale),
        ("reasoning", decision.actor_reasoning),
        ("alternatives", decision.alternatives_considered),
        ("correction reason", decision.correction_reason),
        ("user's words", user_words(svc, decision)) if quoted_user(decision) else ("question", decision.question),
        ("actor", decision.actor),
        ("artifacts", [dict(each) for each in decision.artifacts_produced]),
        ("snapshot", dict(decision.context_snapshot or {})),
        ("metadata", {key: value for key, value in decision.metadata.items() if key != "arguments" or not call}),
        ("labels", svc.get_labels(decision.plan_id)),
    )


def _context_parts(context: Any) -> Iterator[tuple[str, Any]]:
    messages = context.get("messages") if isinstance(context, dict) else context
    for number, message in enumerate(messages if isinstance(messages, list) else ()):
        role = speaker(message)
        yield f"context [{number}]{f' {role}' if role else ''}", message
    yield "context", context


def _places(parts: Iterable[tuple[str, Any]], text: str) -> Iterator[Place]:
    # A tool's result is often JSON inside a string, where the text is escaped.
    spellings = dict.fromkeys([text, *(json.dumps(text, ensure_ascii=way)[1:-1] for way in (False, True))])
    for where, value in parts:
        matches = ((each, spelling) for each in _texts(value) for spelling in spellings if spelling in each)
        if match := next(matches, None):
            yield Place(where, _around(*match))


def _texts(value: Any) -> Iterator[str]:
    """Each string in JSON data, and last all of it as JSON, for a match in a key or a number."""
    pending = [value]
    while pending:
        each = pending.pop()
        if isinstance(each, str):
            yield each
        elif isinstance(each, dict | list):
            pending += reversed(list(each.values()) if isinstance(each, dict) else each)
    if value is not None and not isinstance(value, str):
        yield compact_json(value)


def _around(whole: str, match: str) -> str:
    at = whole.index(match)
    start, end = max(at - _BEFORE, 0), at + len(match) + _AFTER
    return "…" * (start > 0) + whole[start:end] + "…" * (end < len(whole))
