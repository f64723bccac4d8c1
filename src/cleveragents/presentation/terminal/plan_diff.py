"""Two runs, one step under the other, with what differs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any

from cleveragents.presentation.speech import speech_of
from cleveragents.presentation.terminal.differences import change_lines, changes_by_field
from cleveragents.presentation.terminal.rows import numbers_in, row, user_lines
from cleveragents.presentation.terminal.text import Screen, counted, escape, wrap

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.domain.models.core.plan_diff import Aspect, PlanDiff, StepPair

_SIGNS = {"same": " ", "changed": "~", "added": "+", "removed": "-"}
_STYLES = {"same": "", "changed": "yellow", "added": "green", "removed": "red"}
_BRIEF_LINES = 8
_MOST_INDENTS = 6
_SHOWN_CHARACTERS = 80


def diff_lines(svc: DecisionService, diff: PlanDiff, screen: Screen, everything: bool) -> Iterator[str]:
    """Without `everything`, equal steps are folded, and what differs in a step is cut short."""
    yield screen.paint(f"- {escape(diff.first_plan_id)}", "red")
    yield screen.paint(f"+ {escape(diff.second_plan_id)}", "green")
    yield from (*wrap(_verdict(diff), screen.width), "")
    rows = _Rows(svc, diff, screen, None if everything else _BRIEF_LINES)
    for is_same, group in groupby(diff.steps, lambda pair: pair.change == "same"):
        pairs = list(group)
        if is_same and not everything and len(pairs) > 3:
            yield from rows.of(pairs[0])
            yield screen.paint(f"  … {len(pairs) - 2:,} more equal steps", "dim")
            pairs = pairs[-1:]
        for pair in pairs:
            yield from rows.of(pair)


def _verdict(diff: PlanDiff) -> str:
    if (parting := diff.first_difference) is None:
        return f"The two runs did the same in {counted(len(diff.steps), 'step')}."
    counts = Counter[str](pair.change for pair in diff.steps)
    tally = ", ".join(f"{counts[change]:,} {change}" for change in _SIGNS if counts[change])
    lines = [f"They first part at {_place(parting)}."]
    if diff.calls_part_at not in (None, diff.parts_at):
        lines.append(f"Their tool calls first differ at {_place(diff.steps[diff.calls_part_at or 0])}.")
    return "\n".join([*lines, f"Steps: {tally}."])


def _place(pair: StepPair) -> str:
    sides = (("first", pair.first), ("second", pair.second))
    return " and ".join(f"#{each.sequence_number} of the {side}" for side, each in sides if each)


class _Rows:
    def __init__(self, svc: DecisionService, diff: PlanDiff, screen: Screen, most_lines: int | None) -> None:
        self._svc, self._screen, self._most_lines, self._number_of = svc, screen, most_lines, numbers_in(svc)
        numbers = (each.sequence_number for pair in diff.steps for each in (pair.first, pair.second) if each)
        self._width = len(f"#{max(numbers, default=0)}")

    def of(self, pair: StepPair) -> Iterator[str]:
        shown, screen = pair.first or pair.second, self._screen
        if shown is None:
            return
        numbers = (f"#{each.sequence_number}" if each else "" for each in (pair.first, pair.second))
        label = " ".join(number.ljust(self._width) for number in numbers) + "  " * min(pair.depth, _MOST_INDENTS)
        margin = " " * (len(label) + 3)
        if "user_said" in pair.differs_in:
            for mark, said in (("-", pair.first_user_said), ("+", pair.second_user_said)):
                yield from user_lines(said, screen, mark + margin[1:])
        else:
            yield from user_lines(pair.first_user_said or pair.second_user_said, screen, margin)
        aspects = [each for each in pair.differs_in if each != "user_said"]
        if (
            pair.first
            and pair.second
            and "text" in aspects
            and self._most_lines
            and _is_reworded(pair.first, pair.second)
        ):
            aspects.remove("text")
            yield from self._row(pair.first, "removed", label)
            yield from self._row(pair.second, "added", " " * len(label))
        else:
            yield from self._row(shown, "same" if pair.change == "changed" and not aspects else pair.change, label)
        room = Screen(max(screen.width - len(margin), screen.width // 2), screen.colour)
        for aspect in aspects:
            if pair.first and pair.second:
                before, after = self._value(pair.first, aspect), self._value(pair.second, aspect)
                name = aspect if aspect != "text" else "said" if speech_of(shown) else "chose"
                yield from (margin + line for line in self._changes(before, after, name, room))

    def _row(self, decision: Decision, change: str, label: str) -> Iterator[str]:
        first, *more = row(self._number_of, decision, Screen(self._screen.width - 1, self._screen.colour), " ", label)
        yield self._screen.paint(_SIGNS[change], _STYLES[change]) + first
        yield from (" " + line for line in more)

    def _changes(self, before: Any, after: Any, name: str, room: Screen) -> Iterator[str]:
        lines = (line for change in changes_by_field(before, after, name) for line in change_lines(change, room))
        yield from islice(lines, self._most_lines)
        if next(lines, None) is not None:
            yield room.paint("… --all shows the rest", "dim")

    def _value(self, decision: Decision, aspect: Aspect) -> Any:
        if aspect == "text":
            return decision.chosen_option
        if aspect == "arguments":
            return decision.call.arguments if decision.call else self._svc.get_context(decision.decision_id)
        if (outcome := decision.outcome) is None:
            return "(no outcome)"
        if outcome.success is False or outcome.error:
            return f"failed: {outcome.error}" if outcome.result is None else [outcome.error, "failed", outcome.result]
        return outcome.result


def _is_reworded(one: Decision, other: Decision) -> bool:
    """Whether two things that were said differ so early that their rows show it."""
    return bool(speech_of(one)) and one.chosen_option[:_SHOWN_CHARACTERS] != other.chosen_option[:_SHOWN_CHARACTERS]
