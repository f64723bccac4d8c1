"""A `Conversation` with what only a recorder needs: events, and outcomes that outlast a busy store."""

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

from cleveragents.application.conversation.conversation import Conversation
from cleveragents.application.conversation.events import Event
from cleveragents.application.conversation.mapping import Utterance
from cleveragents.application.conversation.resuming import LeftOff
from cleveragents.application.conversation.scribe import Occasion
from cleveragents.application.originals import text_fingerprints
from cleveragents.application.secrets import Secrets
from cleveragents.domain.errors import StorageError
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import Reply, ToolCall, TurnMetadata
from cleveragents.domain.texts import Redacted
from cleveragents.integrations.recording.exchange import Result
from cleveragents.integrations.recording.lanes import Lanes


class RecordedConversation(Conversation):
    framework = ""  # Its task says which, so that replay knows whose native forms the plan holds.
    _follows_tools = False

    @property
    def last_turn(self) -> list[Decision]:
        return self._place.turn

    @property
    def thread(self) -> str | None:
        return self._place.thread

    def last_steps(self) -> list[Decision]:
        """What the next decision would rest on: the last turn and its sub-agents' ends, or else the prompt."""
        place = self._place
        own = {each.decision_id: each for each in place.turn}
        steps = [own.get(each) or self.svc.get_decision(each) for each in place.previous]
        return steps + ([place.prompt] if place.prompt and not place.answered else [])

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
            done = self._write_outcome(call.decision_id, content, may_hold=True)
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
        return self._mended_event(event, under)

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets(self.plan_id, self._redactor)

    def _fingerprints(self, **values: Any) -> list[int] | None:
        return text_fingerprints(self.plan_id, self._redactor, **values)

    def _record_turn(
        self, messages: Any, model: str | None, request: Mapping[str, Any], reply: Reply, metadata: Any
    ) -> list[Decision]:
        if messages is None or not self._redactor.is_set:
            return super()._record_turn(messages, model, request, reply, metadata)
        sent = self._whole_context(messages, model, request)
        secrets = self._secrets.peek(sent)
        marks = TurnMetadata(
            request_secrets=secrets.new or None,
            request_fingerprint=secrets.whole,
            redacted_text=self._redactor.changes(reply.text if reply.calls else None, reply.reasoning) or None,
        )
        turn = super()._record_turn(messages, model, request, reply, {**(metadata or {}), **marks.to_metadata()})
        self._secrets.note_sent(sent)
        return turn

    def _record(self, occasion: Occasion, said: Utterance, metadata: Mapping[str, Any], native: Any = None) -> Decision:
        if said.decision_type == DecisionType.PROMPT_DEFINITION:
            metadata = {**metadata, **TurnMetadata(recorder=Redacted(self.framework)).to_metadata()}
        if self._redactor.is_set:
            own = said.metadata.get("arguments") if "tool" in said.metadata else said.chosen_option
            is_reply = said.decision_type in (DecisionType.TOOL_INVOCATION, DecisionType.RESPONSE)
            fingerprints = self._fingerprints(said=own, native=native) if is_reply else None
            marks = TurnMetadata(secrets=self._secrets.of(own) or None, text_fingerprints=fingerprints)
            metadata = {**metadata, **marks.to_metadata()}
        return super()._record(occasion, said, metadata, native)
