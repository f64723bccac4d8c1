"""Record a transcript through the mapping of turns."""

from collections.abc import Callable

from cleveragents.application.conversation.conversation import Conversation, ExactConversation
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.formats.documents import at
from cleveragents.formats.transcript import Delegation, Prompt, Run, Transcript, Turn


def record_run(svc: DecisionService, run: Run, plan_id: str, progress: Callable[[int], object]) -> Decision:
    """Record a run, and return its task."""
    conversation = ExactConversation(svc, plan_id, actor=run.transcript.actor, resume=False)
    return _record(run.transcript, conversation, progress)


def _record(transcript: Transcript, conversation: Conversation, progress: Callable[[int], object]) -> Decision:
    own = TurnMetadata(timestamp=transcript.timestamp, unanswered_messages=transcript.unanswered or None)
    with at(transcript.place):
        task = conversation.user(
            transcript.task, context={"messages": transcript.opening}, metadata=transcript.metadata | own.to_metadata()
        )
    progress(1)
    recorded: dict[Turn, list[Decision]] = {}
    for event in transcript.events:
        if isinstance(event, Delegation):
            under = recorded[event.call.turn][event.call.position] if event.call else task
            _record(event.subagent, conversation.subagent(under, actor=event.subagent.actor), progress)
        elif isinstance(event, Turn):
            recorded[event] = _record_turn(conversation, event)
            progress(len(recorded[event]))
        elif isinstance(event, Prompt):
            with at(event.place):
                conversation.user(event.text, metadata=TurnMetadata(timestamp=event.timestamp).to_metadata())
            progress(1)
    return task


def _record_turn(conversation: Conversation, turn: Turn) -> list[Decision]:
    conversation.actor = turn.actor
    metadata = TurnMetadata(timestamp=turn.timestamp, partial_context=turn.partial).to_metadata() | turn.metadata
    messages = turn.history[: turn.seen]
    with at(turn.place):
        if turn.error is not None:
            return [conversation.failure(messages, turn.error, partial=turn.reply, **turn.request)]
        decisions = conversation.turn(messages, turn.reply, metadata=metadata, **turn.request)
        for position, (content, success, error, start, end) in sorted(turn.results.items()):
            conversation.result(
                decisions[position], content, success=success, error=error, started_at=start, ended_at=end
            )
    return decisions
