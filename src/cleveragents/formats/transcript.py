"""A run as read from a file of any foreign format, and its recording through the mapping of turns."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cleveragents.application.conversation.conversation import Conversation
from cleveragents.codec.dialects import ToolResult, last_user_text
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply, TurnMetadata
from cleveragents.formats.documents import at

Message = dict[str, Any]


class ActionResult(NamedTuple):
    """What came of an action. `success` is None where the source does not say."""

    content: Any
    success: bool | None


@dataclass(eq=False, kw_only=True)
class Turn:
    """One reply of the model.

    Attributes:
        place: Where it is in the source, for errors.
        reply: What the model answered.
        request: What the model was sent besides the messages, as keywords for `Conversation.turn`.
        timestamp: The source's time for it, in ISO 8601.
        metadata: What else the source says of it.
        actor: The agent's name.
        history: The messages, shared with the other turns so that memory is linear.
        seen: How many of those messages this turn saw.
        results: By the position of the action that each answers.
    """

    place: str
    reply: Reply
    request: dict[str, Any]
    timestamp: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    actor: str | None = None
    history: list[Message] = field(default_factory=list)
    seen: int = 0
    results: dict[int, ActionResult] = field(default_factory=dict)


class Action(NamedTuple):
    """One of a turn's calls, by its position, or the response of a turn that has none."""

    turn: Turn
    position: int = 0


@dataclass
class Delegation:
    """A sub-agent's side of the run, and the call that started it, if one did."""

    subagent: Transcript
    call: Action | None


@dataclass
class Transcript:
    """One agent's side of a run, built message by message.

    Attributes:
        place: Where it is in the source, for errors.
        metadata: What the source says of the whole, which is kept on the task.
        actor: The agent's name.
        timestamp: The source's time for the task, in ISO 8601.
        fingerprint: The hash by which a second import of the run is recognised. A sub-agent has none.
        events: The turns and sub-agents, in order.
    """

    place: str
    metadata: dict[str, Any]
    actor: str | None = None
    timestamp: str | None = None
    fingerprint: int | None = None
    events: list[Turn | Delegation] = field(default_factory=list)
    _history: list[Message] = field(default_factory=list)
    _opening: list[Message] | None = None
    _unanswered: list[Message] = field(default_factory=list)
    _unseen: list[Message] = field(default_factory=list)
    _waiting: dict[str | None, list[Action]] = field(default_factory=dict)

    def hear(self, message: Message) -> None:
        """Add a message that is neither a turn of this agent's nor the result of one."""
        self._history.append(message)
        self._unanswered.append(message)

    def say(self, message: Message, turn: Turn) -> None:
        """Add a turn of this agent's, and the message as which later turns see it."""
        turn.history, turn.seen = self._history, len(self._history)
        if self._opening is None:
            self._opening = self._history[:]
        self._history.append(message)
        self._unanswered = []
        self.events.append(turn)
        # Call ids repeat in real runs; a result belongs to the latest turn that used its id.
        calls: dict[str | None, list[Action]] = {}
        for position, call in enumerate(turn.reply.calls):
            calls.setdefault(call.id, []).append(Action(turn, position))
        self._waiting |= calls

    def claim(self, call_id: str | None, name: str | None = None) -> Action | None:
        """Take the waiting call that a result answers; without an id, the tool's name tells."""
        waiting = self._waiting.get(call_id, [])
        for index, action in enumerate(waiting):
            if call_id or name in (None, action.turn.reply.calls[action.position].name):
                return waiting.pop(index)
        return None

    def answer(self, call: Action | None, message: Message, is_error: Any = None) -> None:
        """Add a result. One that answers no call stays a message, and becomes no outcome."""
        if call is None:
            self.hear(message)
            return
        success = not is_error if isinstance(is_error, bool) else None
        call.turn.results[call.position] = ActionResult(message.get("content"), success)
        self._history.append(message)

    def settle(self, results: Iterable[ToolResult]) -> bool:
        """Give each result to the call that waits for it, and tell whether every one had such a call."""
        claimed = [(self.claim(result.call_id, result.name), result) for result in results]
        for call, result in claimed:
            if call:
                call.turn.results[call.position] = ActionResult(result.value, result.success)
        return all(call for call, _ in claimed)

    def pass_on(self, message: Message) -> None:
        """Add a message that holds only results that `settle` has placed."""
        self._history.append(message)

    def forget(self) -> None:
        """Start the context afresh, as after a compaction."""
        self._unseen += self._unanswered
        self._history, self._unanswered = [], []

    def record_task(self, conversation: Conversation) -> Decision:
        """Record the task: the last thing that the user said before the first turn."""
        opening, unseen = self._opening, self._unseen
        if opening is None:
            opening = self._history
        else:
            unseen = unseen + self._unanswered
        own = TurnMetadata(
            timestamp=self.timestamp, import_fingerprint=self.fingerprint, unanswered_messages=unseen or None
        )
        metadata = self.metadata | own.to_metadata()
        with at(self.place):
            return conversation.user(last_user_text(opening), context={"messages": opening}, metadata=metadata)

    def record_turns(self, conversation: Conversation, task: Decision, progress: Callable[[int], object]) -> None:
        """Record the turns and sub-agents under the task. `progress` is told each number of decisions done."""
        progress(1)
        recorded: dict[Turn, list[Decision]] = {}
        for event in self.events:
            if isinstance(event, Turn):
                recorded[event] = _record_turn(conversation, event)
                progress(len(recorded[event]))
            else:
                under = recorded[event.call.turn][event.call.position] if event.call else task
                inner = conversation.subagent(under, actor=event.subagent.actor)
                event.subagent.record_turns(inner, event.subagent.record_task(inner), progress)


@dataclass
class Run:
    """One run of a file.

    Attributes:
        format: The name of the file's format.
        name: What the source calls the run.
        transcript: The main agent's side of it.
        source: All that was read, with keywords and times in one spelling. Two runs are the same if this is.
        warnings: What could not be taken over.
    """

    format: str
    name: str | None
    transcript: Transcript
    source: Any
    warnings: list[str] = field(default_factory=list)


def _record_turn(conversation: Conversation, turn: Turn) -> list[Decision]:
    conversation.actor = turn.actor
    metadata = TurnMetadata(timestamp=turn.timestamp).to_metadata() | turn.metadata
    with at(turn.place):
        decisions = conversation.turn(turn.history[: turn.seen], turn.reply, metadata=metadata, **turn.request)
        for position, result in sorted(turn.results.items()):
            conversation.result(decisions[position], result.content, success=result.success)
    return decisions
