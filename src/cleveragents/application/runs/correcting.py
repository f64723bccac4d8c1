"""What correcting a step needs to know of its other attempts."""

from cleveragents.application import commands
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.runs.answers import option_number
from cleveragents.application.runs.history import StepHistory
from cleveragents.domain.errors import BusinessRuleViolation
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import StepMetadata


def check_correctable(plan: CachedPlan, decision: Decision) -> None:
    """A step that another's revert has superseded may still be reused by the next run, so it can be corrected."""
    step = StepMetadata.from_metadata(decision.metadata)
    if decision.superseded_by and step.fingerprint:
        latest_id = _history(plan).attempts(step.fingerprint.key)[-1].decision_id
        successor = plan.node(decision.superseded_by)
        if latest_id != decision.decision_id:
            commands.check_standing(decision.model_copy(update={"superseded_by": latest_id}))
        if not (isinstance(successor, Decision) and successor.is_correction):
            commands.check_standing(decision)
    else:
        commands.check_standing(decision)
    if step.awaits_answer:
        decision_id = decision.decision_id
        raise BusinessRuleViolation(f"decision {decision_id} waits for an answer; give it with answer()", decision_id)


def masked_option(plan: CachedPlan, decision: Decision, option: str) -> tuple[int, str] | None:
    """If `decision` answers a question whose options were redacted, the option's number and its stored text.

    Raises:
        ValidationError: It answers a question that does not offer this option.
    """
    prints = StepMetadata.from_metadata(decision.metadata).fingerprint
    if decision.decision_type is not DecisionType.USER_INTERVENTION or prints is None:
        return None
    history = _history(plan)
    for known in reversed(history.attempts(prints.key)):
        asked = history.stored(plan, known.decision_id)
        if asked and asked.decision.sequence_number < decision.sequence_number and asked.step.awaits_answer:
            question = asked.decision
            if not question.alternatives_considered:
                return None
            number = option_number(option, question, asked.step)
            return (number, question.alternatives_considered[number]) if asked.step.option_fingerprints else None
    return None


def _history(plan: CachedPlan) -> StepHistory:
    history = StepHistory()
    history.catch_up(plan)
    return history
