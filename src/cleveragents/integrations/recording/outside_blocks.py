"""Checks for a run that carries on, outside any block, in a plan that is waiting for a re-run."""

import logging

from cleveragents.application import guard
from cleveragents.application.conversation.mapping import read_text
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import NOT_STARTED, ToolCall
from cleveragents.integrations.recording.conversation import RecordedConversation
from cleveragents.integrations.recording.exchange import Request

logger = logging.getLogger("cleveragents")
_LATEST = 100  # A refusal ends its block, so the refused call is among the plan's last decisions.


def check_not_refused(conversation: RecordedConversation, made: ToolCall) -> None:
    """A checkpointer keeps the call at which a re-run stopped, and would start it when the thread is resumed."""
    svc, plan_id = conversation.svc, conversation.plan_id
    start = svc.get_next_sequence(plan_id) - _LATEST
    for each in reversed(svc.list_decisions(plan_id, after=start if start >= 0 else None)):
        if (call := each.call) and (call.id, call.name) == (made.id, made.name):
            if each.outcome and each.outcome.result == NOT_STARTED:
                raise guard.refused_before(each)
            return


def warn_of_open_correction(conversation: RecordedConversation, request: Request) -> None:
    """A correction supersedes what followed it, so until a re-run it is where the conversation left off."""
    for step in conversation.last_steps():
        if step.is_correction and not step.metadata.get("replayed_from") and not _is_carried_out(step, request):
            logger.warning(
                "The agent carries on from a history that lacks the correction in %s; carry that out with rerun(%r)",
                guard.named(step),
                step.plan_id,
            )


def _is_carried_out(correction: Decision, request: Request) -> bool:
    if correction.call:
        return correction.metadata.get("corrected") == "arguments" and correction.outcome is not None
    text = read_text(correction)
    if correction.metadata.get("secrets"):
        return True  # The request has the real text, which the record cannot be compared with.
    if correction.decision_type != DecisionType.RESPONSE:
        return request.user_text == text
    history = repr(request.context.get("messages"))
    return repr(text)[1:-1] in history or repr(f'{text}"')[1:-2] in history
