"""A run as read from a file of any foreign format, and its recording through the mapping of turns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from cleveragents import Decision
from cleveragents.application.conversation.conversation import Conversation
from cleveragents.domain.messages import last_user_text
from cleveragents.domain.models.core.turn import Reply
from cleveragents.formats.documents import at

Message = dict[str, Any]


@dataclass
class Turn:
    place: str
    reply: Reply
    request: dict[str, Any]
    """What the model was sent besides the messages: ``model``, ``tools``..."""
    metadata: dict[str, Any]
    actor: str | None = None
    history: list[Message] = field(default_factory=list)
    """Shared with the other turns, so that memory is linear; this one saw the first ``seen``."""
    seen: int = 0
    results: dict[int, tuple[Any, bool | None]] = field(default_factory=dict)
    """Content and success, by the call's position; a response is position 0."""


@dataclass
class Delegation:
    subagent: Transcript
    call: tuple[Turn, int] | None
    """None when no call started it."""


@dataclass
class Transcript:
    """One agent's side of a run, built message by message."""

    place: str
    metadata: dict[str, Any]
    actor: str | None = None
    events: list[Turn | Delegation] = field(default_factory=list)
    _history: list[Message] = field(default_factory=list)
    _opening: list[Message] | None = None
    _unanswered: list[Message] = field(default_factory=list)
    _unseen: list[Message] = field(default_factory=list)
    _waiting: dict[str | None, list[tuple[Turn, int]]] = field(default_factory=dict)

    def hear(self, message: Message) -> None:
        """Add a message that is neither a turn of this agent's nor the result of one."""
        self._history.append(message)
        self._unanswered.append(message)

    def say(self, message: Message, turn: Turn) -> None:
        turn.history, turn.seen = self._history, len(self._history)
        if self._opening is None:
            self._opening = self._history[:]
        self._history.append(message)
        self._unanswered = []
        self.events.append(turn)
        # Call ids repeat in real runs; a result belongs to the latest turn that used its id.
        calls: dict[str | None, list[tuple[Turn, int]]] = {}
        for position, call in enumerate(turn.reply.calls):
            calls.setdefault(call.id, []).append((turn, position))
        self._waiting |= calls

    def claim(self, call_id: str | None, name: str | None = None) -> tuple[Turn, int] | None:
        """Take the waiting call that a result answers; without an id, the tool's name tells."""
        waiting = self._waiting.get(call_id, [])
        for index, (turn, position) in enumerate(waiting):
            if call_id or name in (None, turn.reply.calls[position].name):
                return waiting.pop(index)
        return None

    def answer(self, call: tuple[Turn, int] | None, message: Message, is_error: Any = None) -> None:
        """Add a result. One that answers no call stays a message, and becomes no outcome."""
        if call is None:
            self.hear(message)
            return
        turn, position = call
        turn.results[position] = message.get("content"), not is_error if isinstance(is_error, bool) else None
        self._history.append(message)

    def forget(self) -> None:
        """Start the context afresh, as after a compaction."""
        self._unseen += self._unanswered
        self._history, self._unanswered = [], []

    def record_task(self, conversation: Conversation) -> Decision:
        metadata, opening, unseen = self.metadata, self._opening, self._unseen
        if opening is None:
            opening = self._history
        else:
            unseen = unseen + self._unanswered
        if unseen:
            # No context holds these, since no model turn came after them.
            metadata = {**metadata, "unanswered_messages": unseen}
        with at(self.place):
            return conversation.user(last_user_text(opening), context={"messages": opening}, metadata=metadata)

    def record_turns(self, conversation: Conversation, task: Decision, progress: Callable[[int], object]) -> None:
        progress(1)
        recorded: dict[int, list[Decision]] = {}
        for event in self.events:
            if isinstance(event, Turn):
                recorded[id(event)] = _record_turn(conversation, event)
                progress(len(recorded[id(event)]))
            else:
                under = recorded[id(event.call[0])][event.call[1]] if event.call else task
                inner = conversation.subagent(under, actor=event.subagent.actor)
                event.subagent.record_turns(inner, event.subagent.record_task(inner), progress)


@dataclass
class Run:
    format: str
    name: str | None
    transcript: Transcript
    source: Any
    """All that was read, with keywords and times in one spelling: two runs are the same if this is."""
    warnings: list[str] = field(default_factory=list)


def _record_turn(conversation: Conversation, turn: Turn) -> list[Decision]:
    conversation.actor = turn.actor
    with at(turn.place):
        decisions = conversation.turn(turn.history[: turn.seen], turn.reply, metadata=turn.metadata, **turn.request)
        for position, (content, success) in sorted(turn.results.items()):
            conversation.result(decisions[position], content, success=success)
    return decisions
