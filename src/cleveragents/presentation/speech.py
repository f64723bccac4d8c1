"""What every view says of a conversation's decisions: who spoke, what they said, and how that ended.

Such a decision's question is made up by the library, so views leave it out. No key marks these decisions, and stored
ones cannot gain one, so they are known by the question together with the type and the actor or call.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, NamedTuple

from cleveragents.application.conversation.user_words import TURN_QUESTION
from cleveragents.presentation import steps

if TYPE_CHECKING:
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.domain.models.core.turn import TurnMetadata

_OF_USER = {("prompt_definition", "What is the task?"), ("user_intervention", "What did the user say?")}
_ENDINGS = {"length": "cut off", "refusal": "refused", "content_filter": "filtered", "abandoned": "abandoned"}
_AFTER_RESUME = "after the conversation was resumed; the tool's start was not recorded"
MAY_HAVE_RUN = "no outcome, may have run"
"""The mark of a call that was cut off, that is running now, or whose outcome was lost."""


class Speech(NamedTuple):
    """A decision as a line of a conversation.

    Attributes:
        kind: Whether it is said to a model, said by one, a tool call, or something that happened.
        heading: Who spoke, and what they did unless they just spoke: "user", "agent calls".
        text: What they said or called. It may be empty.
    """

    kind: Literal["prompt", "reply", "call", "event"]
    heading: str
    text: str = ""

    @property
    def lead(self) -> str:
        """The heading as it stands before the text."""
        runs_on = self.kind == "call" and self.heading.endswith(" calls")
        return f"{self.heading}:" if self.text and not runs_on else self.heading


def speech_of(decision: Decision, agent: str | None = None) -> Speech | None:
    """None for a decision with a real question. `agent` is a better name than its actor, where a view knows one."""
    kind, question, said = decision.decision_type.value, decision.question, decision.chosen_option
    # A correction's actor is whoever corrected it, and not whose turn it is.
    actor = agent or (None if decision.is_correction else decision.actor)
    if "event" in decision.metadata and (event := _event(decision, actor)):
        return event
    if (kind, question) in _OF_USER and (actor == "user" or decision.is_correction):
        return Speech("prompt", "user", said)
    if kind == "subplan_spawn" and question == "What is the sub-agent's task?":
        return Speech("prompt", f"{actor or 'sub-agent'} is asked", said)
    if kind == "subplan_spawn" and question == "Who takes over?" and _turn(decision).handoff:
        return Speech("event", f"{actor} takes over") if actor else Speech("event", "agent", said)
    if not TURN_QUESTION.fullmatch(question):
        return None
    return _model_turn(decision, actor or steps.speaker_of(decision) or "agent")


def cue_of(decision: Decision) -> str:
    """The words that a made-up question quotes: what the user said, or the tools that ran."""
    found = TURN_QUESTION.fullmatch(decision.question)
    return (found["tools"] or found["said"] or "") if found else ""


def is_review(decision: Decision) -> bool:
    return _turn(decision).event == "review"


def rejected_by(decision: Decision) -> str | None:
    """The id of the call that this decision rejects or edits, for a view that has loaded no results."""
    rejects = decision.chosen_option in ("rejected", "edited") and is_review(decision)
    return decision.parent_decision_id if rejects else None


def setback(decision: Decision, *, is_rejected: bool = False) -> str | None:
    """What kept a decision from working, if anything did."""
    from cleveragents.domain.models.core import turn  # `--help` must not load the models.

    outcome = decision.outcome
    if outcome is None:
        return _without_outcome(decision)
    if outcome.success is False:
        kind = "blocked" if (outcome.error or "").startswith(turn.BLOCKED_BY) else "failed"
        return f"{kind} earlier" if decision.reused_from else kind
    if outcome.success is None and (is_rejected or turn.was_not_run(outcome.result, None, has_started=False)):
        return "not run"
    return "not finished" if outcome.success is None and outcome.result == turn.STOPPED else None


def outcome_in_words(decision: Decision) -> str | None:
    """What the success or the absence of an outcome would otherwise misstate."""
    if steps.has_given_result(decision):
        return "a person gave this result; no tool ran"
    if decision.outcome and decision.outcome.has_other_arguments:
        return "not run; the result is that of an earlier call, which had other arguments"
    if decision.outcome:
        return f"reused; {'no tool' if decision.call else 'nothing'} ran" if decision.reused_from else None
    if steps.is_held(decision):
        return "none; the run paused here for a person"
    if decision.call and decision.is_effect:
        return "none recorded; the tool may have run"
    return "none; a correction runs no tool" if _without_outcome(decision) else None


def _without_outcome(decision: Decision) -> str | None:
    if decision.decision_type != "tool_invocation" or "tool" not in decision.metadata:
        return None
    if steps.is_held(decision):
        return "paused" if decision.is_superseded else "waiting"
    if not decision.is_correction:
        return MAY_HAVE_RUN if decision.call else None
    if decision.is_effect:
        return "begun, no outcome"
    return "not run yet" if decision.call and not decision.is_superseded else "not run"


def caveats(decision: Decision) -> Iterator[str]:
    """The ways in which the text or result is not a whole, fresh answer."""
    if decision.is_rewritten:
        yield "rewritten by erasure"
    if not {"finish_reason", "from_cache", "altered"}.isdisjoint(decision.metadata):
        turn = _turn(decision)
        if turn.finish_reason in _ENDINGS:
            yield _ENDINGS[turn.finish_reason]
        if turn.from_cache:
            yield "cached"
        if turn.altered:
            yield "altered"
    if decision.outcome and decision.outcome.is_altered:
        yield "result altered"
    if steps.has_given_result(decision):
        yield "given result, no tool ran"


def partial_context(decision: Decision) -> str | None:
    """Says that the stored context is not all that the model saw, and why, if that is so."""
    reason = decision.metadata.get("partial_context")
    return f"the context is partial: {reason}" if isinstance(reason, str) and reason else None


def facts(decision: Decision) -> dict[str, str]:
    """What is known of the model call and of the tool's run, by a short label."""
    turn, outcome = _turn(decision), decision.outcome
    # In format 1 a correction has all of the original's metadata, though no model made it.
    waited = None if turn.duration_ms is None or decision.is_correction else timedelta(milliseconds=turn.duration_ms)
    ran = outcome.ended_at - outcome.started_at if outcome and outcome.started_at and outcome.ended_at else None
    known = {
        "served by": turn.served_by,
        "response id": turn.response_id,
        "model took": _duration(waited),
        "tool took" if decision.decision_type == "tool_invocation" else "took": _duration(ran),
        "result came": _AFTER_RESUME if outcome and outcome.after_resume else None,
        "altered": "\n".join(map(str, turn.altered or ())),
        "partial": partial_context(decision),
    }
    return {label: value for label, value in known.items() if value}


def _model_turn(decision: Decision, actor: str) -> Speech | None:
    said = decision.chosen_option
    match decision.decision_type.value:
        case "response":
            return Speech("reply", actor, said)
        case "tool_invocation" if said.startswith(f"{_turn(decision).tool}("):
            return Speech("call", f"{actor} {_calling(decision)}", said)
        case "tool_invocation" | "error_recovery" if decision.is_correction:
            return Speech("reply", actor, said)
        case "error_recovery" if said == "(no reply)" and decision.rationale.strip():
            return Speech("reply", f"{actor} broke off", decision.rationale)
        case "error_recovery" if said == "(no reply)":
            return Speech("event", f"{actor} gave no reply", _error(decision))
    return None


def _calling(decision: Decision) -> str:
    """No model asked for a call that repeats or replaces another. A correction only inherits that link."""
    turn = _turn(decision)
    if decision.is_correction or turn.earlier_call is None:
        return "calls"
    return f"calls in place of #{turn.in_place_of}" if turn.runs_again is None else f"runs #{turn.runs_again} again"


def _event(decision: Decision, actor: str | None) -> Speech | None:
    said, event = decision.chosen_option, _turn(decision).event
    if event and decision.is_correction:
        return Speech("prompt", "user", said)
    match event:
        case "review":
            return Speech("prompt", f"{actor or 'user'} {said} the call", decision.rationale)
        case "guardrail":
            return Speech("event", f"blocked by {actor or 'a guardrail'}", decision.rationale)
        case "failure":
            return Speech("event", f"{actor or 'the run'} stopped", _error(decision))
        case "paused":
            awaited = "a result" if said == "(waits for a result)" else "a person"
            return Speech("event", f"{actor or 'the run'} paused for {awaited}", decision.rationale)
        case "resumed":
            return Speech("prompt", f"{actor or 'user'} resumed the run", said)
        case "left_out" if decision.metadata.get("finish_reason") == "abandoned":
            return Speech("event", "a re-run was stopped", "the next may reuse the steps that this supersedes")
        case "left_out":
            return Speech("event", "a re-run ended", "it left out the steps that this supersedes")
        case "compaction":
            return Speech("event", "the context was compacted", decision.rationale)
        case "tokens":
            return Speech("event", "more tokens were logged", "the log counted them after this turn was imported")
        case "gap":
            return Speech("event", "gap in the record", _error(decision))
    return None


def _error(decision: Decision) -> str:
    return (decision.outcome.error or "") if decision.outcome else ""


def _turn(decision: Decision) -> TurnMetadata:
    from cleveragents.domain.models.core.turn import TurnMetadata  # `--help` must not load the models.

    return TurnMetadata.from_metadata(decision.metadata)


def _duration(length: timedelta | None) -> str | None:
    if length is None:
        return None
    seconds = length.total_seconds()
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"
