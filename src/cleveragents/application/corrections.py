"""Correct a decision: in words, with other arguments for its call, or with another result."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

from cleveragents.application import commands
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.conversation.labels import describe_call
from cleveragents.application.conversation.mapping import turn_id
from cleveragents.application.originals import text_fingerprints
from cleveragents.application.redaction import Redactor
from cleveragents.application.runs.correcting import check_correctable, masked_option
from cleveragents.application.secrets import Secrets
from cleveragents.codec import encoding
from cleveragents.domain.arguments import check_non_blank, check_text
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.journal import OUTCOME, RECORDED, SUPERSEDED, Content
from cleveragents.domain.messages import parse_arguments
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.models.core.turn import ToolCall, TurnMetadata
from cleveragents.domain.settings import Settings
from cleveragents.domain.texts import Redacted

Mode = Literal["revert", "append"]


class NotGiven(Enum):
    """The default of an argument for which None is a value."""

    NOT_GIVEN = "not given"

    def __repr__(self) -> str:
        return self.name


NOT_GIVEN = NotGiven.NOT_GIVEN


@dataclass(frozen=True, kw_only=True)
class Correction:
    """What a caller asks for, with the fields that `DecisionService.correct_decision` describes.

    Raises:
        ValidationError: The request is not valid, whatever decision it is for.
    """

    chosen_option: str | None
    arguments: Any
    result: Any
    reason: str | None
    mode: Mode
    actor: str | None

    def __post_init__(self) -> None:
        if self.mode not in ("revert", "append"):
            raise ValidationError('mode must be "revert" or "append"')
        given = [self.chosen_option is not None, self.arguments is not None, self.result is not NOT_GIVEN]
        if sum(given) != 1:
            raise ValidationError("give exactly one of chosen_option, arguments and result")
        if self.chosen_option is not None:
            check_non_blank(self.chosen_option, "chosen_option")
        if self.reason is None:
            raise ValidationError("reason is missing; say why the decision is corrected")
        check_non_blank(self.reason, "reason")
        if self.actor is not None:
            check_text(self.actor, "actor")


@dataclass(frozen=True)
class _Answer:
    """A correction's own answer to the original's question, already redacted."""

    chosen_option: str
    call: TurnMetadata
    outcome: Content | None = None
    option_number: int | None = None  # Of an answer among redacted options.
    is_redacted: bool = False


def correct(plan: CachedPlan, decision_id: str, correction_id: str, asked: Correction, settings: Settings) -> Decision:
    """Record a correction, and supersede what it outdates.

    Args:
        plan: The locked plan.
        decision_id: The decision to correct.
        correction_id: The id for the correction.
        asked: What to change, and why.
        settings: The limits and the redactor.

    Returns:
        The correction.

    Raises:
        BusinessRuleViolation: The decision is superseded, or is a question that waits.
        ValidationError: It has no such part to correct, or the correction cannot be stored.
    """
    original = plan.decision(decision_id)
    check_correctable(plan, original)
    masked = masked_option(plan, original, asked.chosen_option) if asked.chosen_option else None
    if masked:
        answer = _Answer(masked[1], TurnMetadata(), is_redacted=True, option_number=masked[0])
    else:
        answer = _answer(original, asked, settings)
    own = _content(original, answer, asked, settings)
    content = commands.in_place_of(plan, decision_id, own)
    outdated = [original, *plan.impact_of(original)] if asked.mode == "revert" else []
    plan.append(RECORDED, correction_id, content)
    if answer.outcome:
        plan.append(OUTCOME, correction_id, answer.outcome)
    for decision in outdated:
        if not decision.is_superseded:
            plan.append(SUPERSEDED, decision.decision_id, Content(link=correction_id))
    return plan.decision(correction_id)


def _answer(original: Decision, asked: Correction, settings: Settings) -> _Answer:
    redactor = Redactor(settings)
    if asked.chosen_option is not None:
        stored = redactor.whole(asked.chosen_option)
        is_redacted = stored != asked.chosen_option
        is_step = StepMetadata.from_metadata(original.metadata).fingerprint is not None
        secrets = Secrets(original.plan_id, redactor).of(asked.chosen_option) if is_redacted and not is_step else None
        fingerprints = secrets and text_fingerprints(original.plan_id, redactor, said=asked.chosen_option)
        return _Answer(
            stored, TurnMetadata(secrets=secrets, text_fingerprints=fingerprints or None), is_redacted=is_redacted
        )
    if original.decision_type != DecisionType.TOOL_INVOCATION:
        raise ValidationError(
            f"decision {original.decision_id} is a {original.decision_type}, not a tool call; give chosen_option"
        )
    if asked.result is NOT_GIVEN:
        return _with_arguments(original, parse_arguments(asked.arguments), redactor)
    is_altered = redactor.changes(asked.result)
    outcome = encoding.outcome_content(
        True,
        redactor.marked(asked.result, "result"),
        None,
        settings,
        is_altered=is_altered,
        text_fingerprints=text_fingerprints(original.plan_id, redactor, outcome=[asked.result, None, None]),
    )
    call, about = original.call, TurnMetadata.from_metadata(original.metadata)
    kept = (
        TurnMetadata(
            arguments=call.arguments,
            corrected="result",
            secrets=about.secrets,
            text_fingerprints=about.text_fingerprints,
        )
        if call
        else TurnMetadata()
    )
    return _Answer(original.chosen_option, kept, outcome)


def _with_arguments(original: Decision, arguments: Any, redactor: Redactor) -> _Answer:
    tool = TurnMetadata.from_metadata(original.metadata).tool
    if tool is None:
        is_step = StepMetadata.from_metadata(original.metadata).fingerprint is not None
        problem = "is a step, whose arguments come from your program" if is_step else "names no tool in its metadata"
        raise ValidationError(f"decision {original.decision_id} {problem}; give result or chosen_option")
    stored = redactor.data(arguments, "arguments")
    label = describe_call(ToolCall(Redacted(tool), arguments), redactor)
    secrets = Secrets(original.plan_id, redactor).of(arguments) or None
    fingerprints = text_fingerprints(original.plan_id, redactor, said=arguments)
    return _Answer(
        label, TurnMetadata(arguments=stored, corrected="arguments", secrets=secrets, text_fingerprints=fingerprints)
    )


def _content(original: Decision, answer: _Answer, asked: Correction, settings: Settings) -> Content:
    """The original's question with the new answer. The answer that it replaces becomes an alternative."""
    redact = Redactor(settings).whole
    considered = dict.fromkeys([original.chosen_option, *original.alternatives_considered])
    alternatives = [option for option in considered if option != answer.chosen_option]
    actor, reason = asked.actor and redact(asked.actor), asked.reason and redact(asked.reason)
    fields = {
        "decision_type": original.decision_type,
        "question": original.question,
        "chosen_option": answer.chosen_option,
        "rationale": "",
        "alternatives_considered": alternatives,
        "actor": actor,
        "corrects_decision_id": original.decision_id,
        "correction_reason": reason,
    }
    # Every part has been redacted once by now, and a redactor that hashes would spoil it a second time.
    as_it_is = settings.model_copy(update={"redact": None})
    return encoding.draft(fields, as_it_is, metadata=_metadata(original, answer)).content


def _metadata(original: Decision, answer: _Answer) -> dict[str, Any]:
    stored = TurnMetadata.from_metadata(original.metadata)
    inherited = stored.not_inherited().removed_from(original.metadata)
    step = StepMetadata.from_metadata(inherited)
    if step.fingerprint:
        redaction = {"choice_redacted": answer.is_redacted or None, "option_number": answer.option_number}
        own = step.for_successor().model_copy(update=redaction)
        inherited = step.removed_from(inherited) | own.to_metadata()
    if stored.tool is not None and original.decision_type == DecisionType.TOOL_INVOCATION:
        # A conversation that resumes must find the calls that were made beside this one.
        inherited |= TurnMetadata(same_turn_as=turn_id(original)).to_metadata()
    return inherited | answer.call.to_metadata()
