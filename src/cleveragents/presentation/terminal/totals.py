"""What a plan took in all, added up one decision at a time."""

from datetime import timedelta

from cleveragents.application.pricing import cost_of_decision, dollars, is_original
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import TurnFacts
from cleveragents.presentation.terminal.amounts import money, short_time
from cleveragents.presentation.terminal.text import counted


class Totals:
    """Superseded decisions count, since they were paid for."""

    def __init__(self) -> None:
        self._has_tokens = False
        self._sent = self._written = self._cost = self._unpriced = 0
        self._times: dict[str, timedelta] = {}

    def add(self, decision: Decision) -> None:
        metadata = vars(decision)["metadata"]  # Not the copy that a reader gets, since this runs for a whole plan.
        if "tool" in metadata and decision.call and not decision.reused_from:
            self._add_time("tools", decision.duration)
        if not is_original(decision):
            return
        turn = TurnFacts.from_metadata(metadata)
        self._add_time("models", turn.duration)
        if turn.usage:
            self._has_tokens = True
            self._sent += turn.usage.input_tokens
            self._written += turn.usage.output_tokens
        cost = cost_of_decision(decision, turn)
        self._cost += cost or 0
        self._unpriced += cost is None

    def in_words(self) -> str:
        """Empty if no tokens or times were recorded."""
        parts = [f"{name} took {short_time(self._times[name])}" for name in ("models", "tools") if name in self._times]
        if self._has_tokens:
            cost = money(dollars(self._cost, self._unpriced, has_tokens=True)) or "cost unknown"
            parts = [f"{counted(self._sent, 'token')} in, {self._written:,} out", *parts, cost]
        return f"In all: {'; '.join(parts)}." if parts else ""

    def _add_time(self, name: str, time: timedelta | None) -> None:
        if time is not None:
            self._times[name] = self._times.get(name, timedelta()) + time
