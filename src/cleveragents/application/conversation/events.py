"""What happens in a run besides turns and results, and how each is worded in the plan."""

from typing import Any, Literal, NamedTuple

from cleveragents.domain.models.core.decision import DecisionType
from cleveragents.domain.models.core.turn import EventKind

Verdict = Literal["approved", "edited", "rejected"]


class Event(NamedTuple):
    kind: EventKind
    decision_type: DecisionType
    question: str
    what: str
    actor: str | None = None
    reason: str = ""
    details: Any = None  # Its context.
    error: str | None = None  # With one, it gets a failed outcome.

    @property
    def steers(self) -> bool:
        """Whether the next turn rests on it."""
        return self.kind in ("review", "guardrail", "resumed")


def review(verdict: Verdict, reason: str, arguments: Any, actor: str) -> Event:
    details = None if arguments is None else {"arguments": arguments}
    return Event("review", DecisionType.USER_INTERVENTION, "May this call run?", verdict, actor, reason, details)


def guardrail(name: str, reason: str, details: Any) -> Event:
    return Event("guardrail", DecisionType.INVARIANT_ENFORCED, "May this go through?", "blocked", name, reason, details)


def failure(node: str | None, error: str) -> Event:
    return Event("failure", DecisionType.ERROR_RECOVERY, "How did it end?", "(failed)", node, error=error)


def pause(node: str | None, asked: Any) -> Event:
    return Event("paused", DecisionType.VALIDATION_RESPONSE, "How did it end?", "(waits for a person)", node, "", asked)


def resumption(answer: str, details: Any) -> Event:
    return Event("resumed", DecisionType.USER_INTERVENTION, "What did the person answer?", answer, "user", "", details)


def gap(causes: list[str]) -> Event:
    error = f"Recording failed here: {', '.join(dict.fromkeys(causes))}"
    return Event("gap", DecisionType.ERROR_RECOVERY, "What is missing?", "(not recorded)", error=error)
