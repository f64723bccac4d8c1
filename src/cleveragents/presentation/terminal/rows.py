"""A decision in one line, or in a few if it is something that was said."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from cleveragents.application.conversation.user_words import quoted_user, said_before
from cleveragents.domain.errors import DecisionNotFoundError
from cleveragents.presentation import steps
from cleveragents.presentation.speech import Speech, caveats, cue_of, rejected_by, setback, speech_of
from cleveragents.presentation.terminal.outline import compact_json
from cleveragents.presentation.terminal.text import Screen, cells, clip, clip_lines, counted, escape, pad

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

_LEAST_TEXT = 16
_LOOK_AHEAD = 100
MOST_LINES = {"prompt": 12, "reply": 2, "event": 2, "call": 1}
"""How many lines each kind of speech may take. The rest of a conversation is understood from what the user said."""

NumberOf = Callable[[str], int | None]
"""Gives the sequence number for a decision's id, or None if the decision has been deleted."""


class Mark(NamedTuple):
    """Something that stands out about a decision."""

    words: str
    style: str


def reference(decision: Decision) -> str:
    """The name that commands accept for a decision: PLAN:SEQUENCE."""
    return f"{escape(decision.plan_id)}:{decision.sequence_number}"


def effects_counted(effects: Iterable[Decision]) -> str:
    """A clause that counts effects by kind, or nothing. A call without an outcome may never have begun."""
    # For a call, whether it has an outcome.
    ran = Counter(each.outcome is not None if each.call and not each.is_irreversible else None for each in effects)
    kinds = [
        (ran[None], "irreversible step has run", "irreversible steps have run"),
        (ran[True], "tool call has run", "tool calls have run"),
        (ran[False], "tool call may have run", "tool calls may have run"),
    ]
    return ", and ".join(counted(count, one, many) for count, one, many in kinds if count)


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


def marks(number_of: NumberOf, decision: Decision, *, is_rejected: bool = False) -> list[Mark]:
    found = []
    if stopped := setback(decision, is_rejected=is_rejected):
        found.append(Mark(stopped, "red" if steps.is_new_failure(decision) else "yellow"))
    found += [Mark(caveat, "yellow") for caveat in caveats(decision)]
    if steps.is_waiting(decision):
        found.append(Mark("waiting", "yellow"))
    if steps.is_marked_irreversible(decision):
        found.append(Mark("irreversible", "yellow"))
    if effect := steps.lasting_effect(decision):
        found.append(Mark(effect, "yellow"))
    if (origin := decision.reused_from) and decision.outcome and decision.outcome.has_other_arguments:
        found.append(Mark(f"not run; result of {_named(number_of(origin))}, which had other arguments", "yellow"))
    elif origin:
        found.append(Mark(f"reused from {_named(number_of(origin))}", "dim"))
    if decision.corrects_decision_id and steps.is_marked_correction(decision):
        found.append(Mark(f"corrects {_named(number_of(decision.corrects_decision_id))}", "green"))
    if decision.superseded_by and steps.is_marked_superseded(decision):
        found.append(Mark(f"superseded by {_named(number_of(decision.superseded_by))}", "dim"))
    return found


def marks_text(
    number_of: NumberOf, decision: Decision, screen: Screen, *, is_rejected: bool = False
) -> tuple[str, int]:
    """The marks as they end a line, and the columns that they take."""
    text, width = "", 0
    for mark, style in marks(number_of, decision, is_rejected=is_rejected):
        text += " " + screen.paint(f"[{mark}]", style)
        width += len(mark) + len(" []")
    return text, width


def row(
    number_of: NumberOf,
    decision: Decision,
    screen: Screen,
    lead: str,
    label: str,
    *,
    guides: str = "",
    is_rejected: bool = False,
) -> list[str]:
    """`lead`, `label`, the decision and its marks. Further lines begin with `guides`."""
    tail, tail_width = marks_text(number_of, decision, screen, is_rejected=is_rejected)
    speech = speech_of(decision)
    if speech is None:
        return [_choice_line(decision, screen, lead, label, tail_width) + tail]
    indent = cells(lead + label) + 1
    room = max(screen.width - indent, _LEAST_TEXT)
    heading, (first, *more) = _spoken(speech, room, tail_width)
    margin = screen.paint(guides, "dim") + " " * (indent - cells(guides))
    if steps.is_dimmed(decision):
        lines = [screen.paint(f"{lead}{label} {first}", "dim"), *(margin + screen.paint(line, "dim") for line in more)]
    else:
        shown = screen.paint(first[: len(heading)], "green" if speech.kind == "prompt" else "bold")
        start = f"{screen.paint(lead, 'dim')}{screen.paint(label, 'cyan')} {shown}{first[len(heading) :]}"
        lines = [start, *(margin + line for line in more)]
    if tail and cells([first, *more][-1]) + tail_width > room:
        lines.append(margin[:-1])
    lines[-1] += tail
    return lines


def _spoken(speech: Speech, room: int, tail_width: int) -> tuple[str, list[str]]:
    """The heading as it is shown, and the lines, which begin with it. Marks never take room from a prompt."""
    heading = clip(speech.lead, room)
    most = MOST_LINES[speech.kind]
    width = max(room - tail_width, min(room, 2 * _LEAST_TEXT)) if most == 1 else room
    return heading, clip_lines(f"{heading} {speech.text}", width, most)


def user_words(svc: DecisionService, decision: Decision) -> str | None:
    """`said_before`, for a view that does not hold the whole plan."""
    if not quoted_user(decision):
        return None
    parent_id = decision.parent_decision_id
    return said_before(svc, decision, linked_decision(svc, parent_id) if parent_id else None)


def user_lines(said: str | None, screen: Screen, lead: str, guides: str = "") -> Iterator[str]:
    """A message of the user's that is no decision, and so has no number."""
    if said:
        heading, (first, *more) = _spoken(
            Speech("prompt", "user", said), max(screen.width - cells(lead), _LEAST_TEXT), 0
        )
        yield screen.paint(lead, "dim") + screen.paint(heading, "green") + first[len(heading) :]
        yield from (screen.paint(pad(guides, cells(lead)), "dim") + line for line in more)


def result_glimpse(decision: Decision, screen: Screen, indent: int) -> Iterator[str]:
    """A line with the start of what a conversation's call returned, for a view that has loaded results."""
    outcome, speech = decision.outcome, speech_of(decision)
    if outcome and speech and speech.kind == "call" and (came := outcome.error or outcome.result) not in (None, ""):
        text = clip(came if isinstance(came, str) else compact_json(came), max(screen.width - indent - 2, _LEAST_TEXT))
        yield " " * indent + screen.paint(f"→ {text}", "dim")


def with_rejections(decisions: Iterable[Decision]) -> Iterator[tuple[Decision, bool]]:
    """Each decision, and whether a review soon after it rejects it. The plan is never held whole."""
    held: deque[Decision] = deque()
    rejected: set[str | None] = set()
    for decision in decisions:
        held.append(decision)
        rejected.add(rejected_by(decision))
        if len(held) > _LOOK_AHEAD:
            yield held[0], held.popleft().decision_id in rejected
    yield from ((decision, decision.decision_id in rejected) for decision in held)


def _choice_line(decision: Decision, screen: Screen, lead: str, label: str, tail_width: int) -> str:
    """Question and choice give way to fit."""
    room = max(screen.width - cells(lead + label) - len("  → ") - tail_width, _LEAST_TEXT)
    whole_choice = steps.shown_choice(decision)
    choice = clip(whole_choice, room)
    question = clip(decision.question, max(room - cells(choice), room // 3))
    if cells(question) + cells(choice) > room:
        choice = clip(whole_choice, room - cells(question))
    if steps.is_dimmed(decision):
        return screen.paint(f"{lead}{label} {question} → {choice}", "dim")
    lead, label, choice = screen.paint(lead, "dim"), screen.paint(label, "cyan"), screen.paint(choice, "bold")
    return f"{lead}{label} {question} → {choice}"


def numbered_rows(
    svc: DecisionService,
    decisions: Iterable[Decision],
    screen: Screen,
    *,
    with_user: bool = False,
) -> Iterator[str]:
    number_of = numbers_in(svc)
    for decision in steps.as_shown(svc, decisions):
        label = f"#{decision.sequence_number}"
        if with_user:
            yield from user_lines(user_words(svc, decision), screen, " " * (len(label) + 1))
        yield from row(number_of, decision, screen, "", label)
        yield from result_glimpse(decision, screen, len(label) + 1)


def excerpt(decision: Decision, word: re.Pattern[str], width: int) -> str | None:
    """The searchable text around the first place where `word` stands."""
    fields = [("question", decision.question), ("chose", decision.chosen_option), ("because", decision.rationale)]
    if speech := speech_of(decision):
        fields = [(speech_label(speech), speech.text), ("because", decision.rationale), ("after", cue_of(decision))]
    for label, text in [*fields, *(("instead of", option) for option in decision.alternatives_considered)]:
        if found := word.search(text):
            start = found.start() - _LEAST_TEXT
            return clip(f"{label}: {'…' + text[start:].lstrip() if start > 0 else text}", width)
    return None


def speech_label(speech: Speech) -> str:
    return {"call": "called", "event": "what"}.get(speech.kind, "said")


def _named(number: int | None) -> str:
    return "a deleted one" if number is None else f"#{number}"
