"""A run as read from a file of any foreign format."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from cleveragents.codec.dialects import ToolResult, last_user_text
from cleveragents.domain.models.core.turn import Reply
from cleveragents.domain.sequences import shared_length

Message = dict[str, Any]


class ActionResult(NamedTuple):
    """What came of an action. `success` is None where the source does not say. The times are the tool's own."""

    content: Any
    success: bool | None
    error: str | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None


@dataclass(eq=False, kw_only=True, repr=False)
class Event:
    """Something that happened after the task. A reader gives the first three fields, and `Transcript` the rest.

    Attributes:
        place: Where it is in the source, for errors.
        timestamp: The source's time for it, in ISO 8601.
        metadata: What else the source says of it.
        after: The event before it on its branch.
    """

    place: str
    timestamp: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    after: Event | None = None


@dataclass(eq=False, kw_only=True, repr=False)
class Turn(Event):
    """One request to the model.

    Attributes:
        reply: What the model answered. Its `timing` has the request's start and end.
        request: What the model was sent besides the messages, as keywords for `Conversation.turn`.
        actor: The agent's name.
        error: Why the request failed, if it did. The reply is then what had arrived.
        partial: Why the context is not all that the model saw. The default is the transcript's reason.
        history: The messages, shared with the other turns so that memory is linear.
        seen: How many of those messages this turn saw.
        extends: The latest turn whose messages are the start of this one's.
        results: By the position of the action that each answers.
    """

    reply: Reply
    request: dict[str, Any]
    actor: str | None = None
    error: str | None = None
    partial: str | None = None
    history: list[Message] = field(default_factory=list)
    seen: int = 0
    extends: Turn | None = None
    results: dict[int, ActionResult] = field(default_factory=dict)


@dataclass(eq=False, kw_only=True, repr=False)
class Prompt(Event):
    """What a person said after the first turn."""

    text: str


@dataclass(eq=False, kw_only=True, repr=False)
class Compaction(Event):
    """The point at which the context was replaced, and the summary that stood for it, if the source has one."""

    summary: str = ""


class Point(NamedTuple):
    """Where a transcript stood, for `Transcript.rewind`."""

    history: list[Message]
    length: int
    extends: Turn | None
    last: Event | None


class Action(NamedTuple):
    """One of a turn's calls, by its position, or the response of a turn that has none."""

    turn: Turn
    position: int = 0


@dataclass(eq=False)
class Delegation:
    """A sub-agent's side of the run, and the call that started it, if one did."""

    subagent: Transcript
    call: Action | None


@dataclass(eq=False)
class Transcript:
    """One agent's side of a run, built message by message.

    Attributes:
        place: Where it is in the source, for errors.
        metadata: What the source says of the whole, which is kept on the task.
        actor: The agent's name.
        timestamp: The source's time for the task, in ISO 8601.
        partial: Why the contexts of the turns added from now on are not all that the model saw, such as
            "the log lacks the system prompt".
        events: The turns, prompts, compactions and sub-agents, in order.
    """

    place: str
    metadata: dict[str, Any]
    actor: str | None = None
    timestamp: str | None = None
    partial: str | None = None
    events: list[Event | Delegation] = field(default_factory=list)
    _history: list[Message] = field(default_factory=list)
    _extends: Turn | None = None
    _last: Event | None = None
    _opening: list[Message] | None = None
    _task: str | None = None
    _unanswered: list[Message] = field(default_factory=list)
    _unseen: list[Message] = field(default_factory=list)
    _waiting: dict[str | None, list[Action]] = field(default_factory=dict)

    @property
    def opening(self) -> list[Message]:
        """The messages before the first event."""
        return self._history if self._opening is None else self._opening

    @property
    def task(self) -> str:
        """The last thing that the user said before the first event."""
        return last_user_text(self.opening) if self._task is None else self._task

    @property
    def has_begun(self) -> bool:
        """Whether a person or the model has spoken. Until then, a log's task is not known."""
        return bool(self.events or self._task)

    @property
    def unanswered(self) -> list[Message]:
        """The messages that no context holds, since no turn followed them."""
        return self._unseen if self._opening is None else self._unseen + self._unanswered

    def hear(self, message: Message) -> None:
        """Add a message that is neither a turn of this agent's nor the result of one."""
        self._history.append(message)
        self._unanswered.append(message)

    def ask(self, message: Message | None, prompt: Prompt) -> None:
        """Add what the source says that a person said. Before the first turn it is the task, and later a decision.

        The message is None if it reaches the context in another way, as through `send`.
        """
        if self._opening is None:
            self._task, self.timestamp = prompt.text, prompt.timestamp or self.timestamp
        else:
            self._add(prompt)
        if message is not None:
            self.hear(message)

    def send(self, messages: Sequence[Message]) -> None:
        """Make these the whole context of the next turn, for a source that gives each request in full."""
        shared = shared_length(messages, self._history)
        while self._extends and self._extends.seen > shared:
            self._extends = self._extends.extends
        if shared == len(self._history):
            self._history += messages[shared:]
        else:
            self._history = self._history[:shared] + list(messages[shared:])

    def say(self, message: Message | Sequence[Message] | None, turn: Turn) -> None:
        """Add a turn of this agent's, and the message or messages as which later turns see it, if they do."""
        turn.history, turn.seen, turn.extends = self._history, len(self._history), self._extends
        turn.partial = turn.partial or self.partial
        self._add(turn)
        self._history += [message] if isinstance(message, dict) else message or ()
        self._extends, self._unanswered = turn, []
        if turn.error is not None:
            return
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

    def finish(self, call: Action, result: ActionResult) -> None:
        """Give a call its result, with any error and times. The message that holds it goes to `pass_on`."""
        call.turn.results[call.position] = result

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
        """Start the context afresh."""
        self._unseen += self._unanswered
        self._history, self._unanswered, self._extends = [], [], None

    def compact(self, compaction: Compaction) -> None:
        """Record a boundary and start the context afresh. Pass what the model still saw to `hear` afterwards."""
        if self._opening is not None:
            self._add(compaction)
        self.forget()

    def point(self) -> Point:
        """Where the transcript stands. It is cheap enough to take after every line."""
        return Point(self._history, len(self._history), self._extends, self._last)

    def rewind(self, to: Point) -> None:
        """Go on from an earlier point. Whatever is not on the last event's branch is recorded as superseded."""
        if to.history is self._history and to.length == len(self._history) and to.last is self._last:
            return
        dropped = {id(message) for message in self._history[to.length if to.history is self._history else 0 :]}
        self._unseen += [message for message in self._unanswered if id(message) in dropped]
        self._unanswered = [message for message in self._unanswered if id(message) not in dropped]
        self._history, self._extends, self._last = to.history[: to.length], to.extends, to.last

    def _add(self, event: Event) -> None:
        if self._opening is None:
            self._opening = self._history[:]
        event.after, self._last = self._last, event
        self.events.append(event)


@dataclass
class Run:
    """One run of a file.

    Attributes:
        format: The name of the file's format.
        name: What the source calls the run.
        transcript: The main agent's side of it.
        source: All that was read, with keywords and times in one spelling. Two runs are the same if this is.
        warnings: What could not be taken over.
        labels: The plan's labels.
        is_log: Whether it was spread over a file's values. The registry sets this.
        subagent_names: The names that its sub-agents' logs have when they are imported alone.
    """

    format: str
    name: str | None
    transcript: Transcript
    source: Any
    warnings: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    is_log: bool = False
    subagent_names: Sequence[str] = ()
