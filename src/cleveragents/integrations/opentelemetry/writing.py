"""Write what the reader finds in live spans, in steps that can be tried again when the store is busy."""

from __future__ import annotations

import logging
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from hashlib import sha256
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from cleveragents.application.conversation import events
from cleveragents.application.redaction import Redactor
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import CleverAgentsError, StorageError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.formats.otlp.agents import SessionReader
from cleveragents.formats.otlp.duplicates import nest_duplicates
from cleveragents.formats.otlp.sessions import Sessions
from cleveragents.formats.otlp.spans import Span
from cleveragents.formats.transcript import Action, ActionResult, Message, Prompt, Turn
from cleveragents.integrations.recording.conversation import RecordedConversation

logger = logging.getLogger("cleveragents")

_MOST_REMEMBERED = 512
_MOST_WARNINGS = 20


class Latest(OrderedDict[str, Any]):
    """Forgets the entry that was set longest ago, since a run's end may never be seen."""

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > _MOST_REMEMBERED:
            del self[next(iter(self))]


class _Step(NamedTuple):
    """One write, and the sink that notes a gap if it is refused."""

    write: Callable[[], object]
    sink: _LiveSink | None


class PlanWriter:
    """Reads batches of spans and records them. One thread uses it."""

    def __init__(self, svc: DecisionService, plan_id: str | None) -> None:
        self._svc, self._plan_id = svc, plan_id
        self._sessions = Sessions(self._reader_of, Latest)
        self._open = Latest()  # Each session's reader and sink, by its name.
        self._steps: deque[_Step] = deque()
        self._warned: set[str] = set()
        self._trace_id = ""

    def read(self, spans: Sequence[Span], *, follows_loss: bool) -> None:
        """Work out what to write for spans of one trace. `follows_loss` if some of that trace's were dropped."""
        self._trace_id = spans[0].trace_id
        nest_duplicates(spans)
        for name in self._sessions.read(spans):
            if follows_loss and name in self._open:
                _, sink = self._open[name]
                sink.gap("spans were dropped, because too many were waiting for the store")

    def write(self) -> None:
        """Write all that has been read. A `StorageError` leaves the rest for the next call."""
        while self._steps:
            step = self._steps[0]
            try:
                step.write()
            except StorageError:
                raise
            except Exception as error:
                log_loss(error)
                if step.sink:
                    step.sink.gap(type(error).__name__)
            self._steps.popleft()

    def _reader_of(self, name: str) -> SessionReader:
        if name in self._open:
            reader, sink = self._open[name]
        else:
            sink = _LiveSink(self._steps, partial(self._conversation, name, is_trace=name == self._trace_id))
            reader = SessionReader(sink, self._warn, Latest)
        self._open[name] = reader, sink
        return reader  # type: ignore[no-any-return]

    def _conversation(self, name: str, *, is_trace: bool) -> RecordedConversation:
        if self._plan_id is None:
            return RecordedConversation(self._svc, plan_name(self._svc, name))
        # Looking for a thread that has not begun would read the whole plan for each trace.
        return RecordedConversation(self._svc, self._plan_id, thread=name, resume=not is_trace)

    def _warn(self, text: str) -> None:
        if text not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(text)
            logger.warning("An agent's record is partial: %s", text)


def plan_name(svc: DecisionService, session: str) -> str:
    """A session's id as a plan's, which holds nothing that redaction hides and fits the limit."""
    name, limit = Redactor(svc.settings).text(session), svc.settings.max_plan_id_length
    if name == session and len(name) <= limit and name.isprintable():
        return name
    # Two ids may be redacted or cut to the same text, and their sessions must stay apart.
    suffix = f"-{sha256(session.encode(errors='replace')).hexdigest()[:16]}"
    return "".join(filter(str.isprintable, name))[: limit - len(suffix)] + suffix


def log_loss(error: Exception) -> None:
    # Only our own errors are sure not to quote recorded content.
    detail = f": {error}" if isinstance(error, CleverAgentsError) else ""
    logger.error("A step of an agent was not recorded. %s%s", type(error).__name__, detail)


class _LiveSink:
    """Queues the writes of one agent's conversation, which the first of them opens."""

    def __init__(self, steps: deque[_Step], begin: Callable[[], RecordedConversation]) -> None:
        self._steps, self._begin = steps, begin
        self._recorded: WeakKeyDictionary[Turn, list[Decision]] = WeakKeyDictionary()

    @cached_property
    def _conversation(self) -> RecordedConversation:
        return self._begin()

    def prompt(self, prompt: Prompt, actor: str | None) -> None:
        def write() -> None:
            self._conversation.actor = actor
            self._conversation.user(prompt.text, metadata=TurnMetadata(timestamp=prompt.timestamp).to_metadata())

        self._steps.append(_Step(write, self))

    def turn(self, messages: list[Message] | None, turn: Turn) -> None:
        def write() -> None:
            conversation, sent = self._conversation, messages or []
            conversation.actor = turn.actor
            if turn.error is not None:
                conversation.failure(sent, turn.error, partial=turn.reply, **turn.request)
                return
            metadata = TurnMetadata(partial_context=turn.partial).to_metadata() | turn.metadata
            self._recorded[turn] = conversation.turn(sent, turn.reply, metadata=metadata, **turn.request)

        self._steps.append(_Step(write, self))

    def result(self, call: Action, result: ActionResult) -> None:
        def write() -> None:
            self._conversation.result(
                self._recorded[call.turn][call.position],
                result.content,
                success=result.success,
                error=result.error,
                started_at=result.started_at,
                ended_at=result.ended_at,
            )

        self._steps.append(_Step(write, self))

    def subagent(self, call: Action | None) -> _LiveSink:
        def begin() -> RecordedConversation:
            conversation = self._conversation
            under = self._recorded[call.turn][call.position] if call else conversation.prompt
            return conversation.subagent(under or conversation.user(""))

        return _LiveSink(self._steps, begin)

    def gap(self, cause: str) -> None:
        self._steps.append(_Step(lambda: self._conversation.event(events.gap([cause]), None), None))
