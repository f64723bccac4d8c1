"""The questions that wait for a person, and the answers to them."""

from cleveragents.application import commands, queries
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.ports import Transaction
from cleveragents.application.redaction import Redactor
from cleveragents.codec import encoding
from cleveragents.domain.errors import BusinessRuleViolation, ValidationError
from cleveragents.domain.journal import RECORDED, SUPERSEDED, Content
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.settings import Settings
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
    stored, options = redactor.text(option), question.alternatives_considered
    if options and stored not in options:
        raise ValidationError(f"option must be one of the {len(options)} alternatives_considered of the question")
    fields = {
        "decision_type": DecisionType.USER_INTERVENTION,
        "question": Redacted(question.question),
        "chosen_option": Redacted(stored),
        "rationale": reason,
        "alternatives_considered": [Redacted(other) for other in options if other != stored],
        "actor": actor,
    }
    own_keys = {"step": step.step and Redacted(step.step), "choice_redacted": stored != option or None}
    metadata = step.for_successor().model_copy(update=own_keys).to_metadata()
    own = encoding.draft(fields, settings, metadata=metadata).content
    plan.append(RECORDED, answer_id, commands.in_place_of(plan, question_id, own))
    plan.append(SUPERSEDED, question_id, Content(link=answer_id))
    return plan.decision(answer_id)
