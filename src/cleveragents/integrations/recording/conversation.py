"""A `Conversation` with what only a recorder needs: events, and outcomes that outlast a busy store."""

from datetime import datetime

from cleveragents.application.conversation.conversation import Conversation
from cleveragents.application.conversation.events import Event
from cleveragents.application.conversation.mending import Mender
from cleveragents.application.conversation.resuming import LeftOff
from cleveragents.domain.errors import StorageError, ValidationError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply, ToolCall
from cleveragents.integrations.recording.exchange import Result
from cleveragents.integrations.recording.lanes import Lanes


class RecordedConversation(Conversation):
    @property
    def last_turn(self) -> list[Decision]:
        return self._place.turn

    @property
    def thread(self) -> str | None:
        return self._place.thread

    def record_in(self, lanes: Lanes) -> None:
        lanes.apply_to(self._place)

    def go_back_to(self, left_off: LeftOff | None) -> None:
        """Carry on from an earlier point, or with None from nothing."""
        self._place.go_back_to(left_off)

    def rest_also_on(self, decision_ids: list[str]) -> None:
        self._place.previous = list(dict.fromkeys(decision_ids + self._place.previous))

    def finish(self, call: Decision, result: Result, started_at: datetime | None, ended_at: datetime | None) -> None:
        """If this raises `StorageError`, the outcome is held, and written as soon as the store takes it."""
        content = self._outcome(result.value, result.success, result.error, started_at, ended_at, result.native)
        try:
            done = self.svc._backend.held_outcomes.record(call.decision_id, content)
        except StorageError:
            self._place.stop_waiting_for(call)
            raise
        self._place.note_result(done)

    def call_by(self, actor: str | None, call: ToolCall) -> Decision:
        """Record a call that is no part of a model's reply."""
        own, self.actor = self.actor, actor or self.actor
        try:
            return self.turn(None, Reply(calls=[call]))[0]
        finally:
            self.actor = own

    def event(self, event: Event, under: Decision | None) -> Decision:
        """Record it under that decision, or else under the prompt."""
        try:
            return self._change(lambda: self._record_event(event, under, event.links))
        except ValidationError:
            mender = Mender(self.svc.settings)
            texts = {name: mender.field(getattr(event, name), name) for name in ("what", "actor", "reason", "error")}
            mended = event._replace(details=mender.context(event.details), **texts)
            if not mender.notes:
                raise
        return self._change(lambda: self._record_event(mended, under, mender.marked(event.links)))
