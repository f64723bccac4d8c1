"""What happens in a run besides turns and results, and how each is worded in the plan."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import EventKind, TurnMetadata

Verdict = Literal["approved", "edited", "rejected"]
WAITS_FOR_PERSON = "(waits for a person)"


class Event(NamedTuple):
    kind: EventKind
    decision_type: DecisionType
    question: str
    what: str
    actor: str | None = None
    reason: str = ""
    details: Any = None  # Its context.
    error: str | None = None  # With one, it gets a failed outcome.
    waiting: Sequence[Decision] | None = None  # The calls that a pause holds.
    answers: Decision | None = None  # The pause that a resumption ends.

    @property
    def links(self) -> dict[str, Any]:
        """The metadata that ties it to other decisions."""
        return TurnMetadata(
            waiting_calls=[call.sequence_number for call in self.waiting or ()] or None,
            answers_pause=self.answers.sequence_number if self.answers else None,
        ).to_metadata()

    @property
    def steers(self) -> bool:
        """Whether the next turn rests on it."""
        return self.kind in ("review", "guardrail", "resumed")


def review(verdict: Verdict, reason: str, arguments: Any, actor: str, asked: Any = None) -> Event:
    details = {name: each for name, each in (("arguments", arguments), ("asked", asked)) if each is not None} or None
    return Event("review", DecisionType.USER_INTERVENTION, "May this call run?", verdict, actor, reason, details)


def guardrail(name: str, reason: str, details: Any) -> Event:
    return Event("guardrail", DecisionType.INVARIANT_ENFORCED, "May this go through?", "blocked", name, reason, details)


def failure(node: str | None, error: str) -> Event:
    return Event("failure", DecisionType.ERROR_RECOVERY, "How did it end?", "(failed)", node, error=error)


def pause(node: str | None, asked: Any, waiting: Sequence[Decision] | None = None) -> Event:
    """Without `waiting`, a track names each of its calls that has not run and is not running."""
    kind, what = DecisionType.VALIDATION_RESPONSE, WAITS_FOR_PERSON
    return Event("paused", kind, "How did it end?", what, node, details=asked, waiting=waiting)


def pause_for(calls: Sequence[Decision], actor: str | None, *, for_person: bool, asked: Any = None) -> Event:
    """The pause names the calls in its rationale. Its context has their sequence numbers, and what tools `asked`."""
    details = {"calls": [call.sequence_number for call in calls]} | ({"asked": asked} if asked else {})
    event = pause(actor, details, calls)
    names = ", ".join(call.chosen_option for call in calls)
    return event._replace(what=event.what if for_person else "(waits for a result)", reason=names)


def resumption(paused: Decision, actor: str | None, answer: str = "(carry on)", details: Any = None) -> Event:
    question = "What did the person answer?"
    return Event("resumed", DecisionType.USER_INTERVENTION, question, answer, actor, details=details, answers=paused)


def gap(causes: list[str]) -> Event:
    error = f"Recording failed here: {', '.join(dict.fromkeys(causes))}"
    return Event("gap", DecisionType.ERROR_RECOVERY, "What is missing?", "(not recorded)", error=error)
