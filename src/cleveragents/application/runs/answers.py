"""The questions that wait for a person, and the answers to them."""

from cleveragents.application import commands, queries
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.ports import Transaction
from cleveragents.application.redaction import Redactor
from cleveragents.application.runs import arguments
from cleveragents.codec import encoding
from cleveragents.domain.errors import BusinessRuleViolation, ValidationError
from cleveragents.domain.journal import RECORDED, SUPERSEDED, Content
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.settings import LARGEST_VALUE, Settings
from cleveragents.domain.texts import Redacted


def waiting(store: Transaction, plan_id: str | None) -> list[Decision]:
    return [queries.decision(store, decision_id) for decision_id in store.catalog.ids_waiting(plan_id)]


def answer(
    plan: CachedPlan, question_id: str, answer_id: str, option: str, actor: str | None, reason: str, settings: Settings
) -> Decision:
    question, redactor = plan.decision(question_id), Redactor(settings)
    step = StepMetadata.from_metadata(question.metadata)
    if not (step.awaits_answer and step.fingerprint):
        raise BusinessRuleViolation(
            f"decision {question_id} is not a question that waits; to change it, use correct_decision", question_id
        )
    if question.superseded_by:
        raise BusinessRuleViolation(
            f"decision {question_id} waits no more: {question.superseded_by} has answered or replaced it", question_id
        )
    options = question.alternatives_considered
    number = option_number(option, question, step) if options else None
    stored = redactor.text(option) if number is None else options[number]
    masked_number = number if step.option_fingerprints else None
    fields = {
        "decision_type": DecisionType.USER_INTERVENTION,
        "question": Redacted(question.question),
        "chosen_option": Redacted(stored),
        "rationale": reason,
        "alternatives_considered": [Redacted(other) for other in options if other != stored],
        "actor": actor,
    }
    own_keys = {
        "step": step.step and Redacted(step.step),
        "choice_redacted": stored != option or masked_number is not None or None,
        "option_number": masked_number,
    }
    metadata = step.for_successor().model_copy(update=own_keys).to_metadata()
    own = encoding.draft(fields, settings, metadata=metadata).content
    plan.append(RECORDED, answer_id, commands.in_place_of(plan, question_id, own))
    plan.append(SUPERSEDED, question_id, Content(link=answer_id))
    return plan.decision(answer_id)


def option_fingerprint(plan_id: str, option: str) -> int:
    return arguments.fingerprint(plan_id, option, "option", LARGEST_VALUE)


def option_number(option: str, question: Decision, step: StepMetadata) -> int:
    """A redacted option is known by its real text, or by its stored text if no other option shares that."""
    options, real = question.alternatives_considered, step.option_fingerprints
    if real and (own := option_fingerprint(question.plan_id, option)) in real:
        return real.index(own)
    if option not in options:
        raise ValidationError(
            f"option must be one of the {len(options)} alternatives_considered of the question, "
            f"which is decision {question.decision_id}"
        )
    if real and options.count(option) > 1:
        raise ValidationError("redaction has made several options of the question look alike; give the real text")
    return options.index(option)
