"""Tells which recorded call a tool's start or result belongs to. Some models give calls one id, or none."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from cleveragents.application.recent import Recent
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import ToolCall
from cleveragents.integrations.recording.exchange import Result, Results


@dataclass
class Call:
    decision: Decision
    made: ToolCall
    is_exact: bool  # False if it was read from the store, where it may be redacted.
    is_finished: bool = False  # Also set once a further decision has taken its place.
    started_at: datetime | None = None  # Set while its tool runs.


handed_over: Recent[None] = Recent()
"""The ids of the calls that this process left to the program's own loop, and has not seen begin."""


class Calls:
    """The calls of the model's last turn, in order, and any earlier ones that still lack a result."""

    def __init__(self, stored: Iterable[Decision] = ()) -> None:
        self._earlier: list[Call] = []
        self._latest = [
            Call(each, each.call, is_exact=False, is_finished=each.outcome is not None) for each in stored if each.call
        ]
        self._extra: list[Call] = []  # Tools that ran again, or that no model asked for.

    def begin_turn(self, calls: Iterable[Call]) -> None:
        self._earlier, self._latest, self._extra = self.unfinished(), list(calls), []

    def add(self, call: Call) -> None:
        self._extra.append(call)

    def unfinished(self) -> list[Call]:
        """The newest turn's first."""
        return [call for call in (*self._latest, *self._extra, *self._earlier) if not call.is_finished]

    def of(self, decision: Decision) -> Call | None:
        calls = (*self._latest, *self._extra, *self._earlier)
        return next((call for call in calls if call.decision.decision_id == decision.decision_id), None)

    def match(self, made: ToolCall) -> Call | None:
        """The call that a tool which is about to start is for. One that is running already is not started twice."""
        idle = [call for call in self.unfinished() if call.started_at is None]
        alike = [call for call in idle if (call.made.id == made.id if made.id else call.made.name == made.name)]

        def likeness(call: Call) -> tuple[bool, bool]:
            return call.made.name == made.name, call.made.arguments == made.arguments

        return max(alike, key=likeness, default=None)

    def last_finished_like(self, made: ToolCall) -> Call | None:
        """The call that a tool repeats if it starts again, as after a failure."""
        calls = (call for call in reversed((*self._latest, *self._extra)) if call.is_finished and made.id)
        return next((call for call in calls if (call.made.id, call.made.name) == (made.id, made.name)), None)

    def answered_by(self, results: Results) -> Iterator[tuple[Call, Result]]:
        """The unfinished calls that these results are for. Calls that share an id are answered in their order."""
        by_id: dict[str, list[Result]] = defaultdict(list)
        for call_id, result in results:
            by_id[call_id or ""].append(result)
        for call_id, answers in by_id.items():
            calls = [call for call in self._latest if (call.made.id or "") == call_id]
            if len(calls) > 1:
                # With only some of their results, whose is whose cannot be told.
                pairs = zip(calls, answers, strict=True) if len(calls) == len(answers) else ()
                yield from ((call, result) for call, result in pairs if not call.is_finished)
            elif found := next((call for call in self.unfinished() if (call.made.id or "") == call_id), None):
                yield found, answers[-1]
