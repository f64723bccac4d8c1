"""A recorder's conversation inside a `replay` or `rerun` block, where every write goes through the block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Self, TypeVar

from cleveragents.application.conversation.mending import Mender
from cleveragents.application.replay.session import Session
from cleveragents.application.replay.tickets import Ticket
from cleveragents.application.secrets import Secrets
from cleveragents.codec import encoding
from cleveragents.codec.clients import request_keywords
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.journal import Content
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply
from cleveragents.integrations.recording.conversation import RecordedConversation
from cleveragents.integrations.recording.exchange import Request

T = TypeVar("T")


class ReplayedConversation(RecordedConversation):
    session: Session
    _sources: Sequence[Decision] | None = None  # While a model's reply is recorded, the decisions that it repeats.
    _recorded = 0  # How many of that reply's decisions are recorded.

    def ticket_for(self, requests: Sequence[Request]) -> Ticket:
        sent = [self._as_recorded(request.context) for request in requests]
        stored, secrets = [*map(self._as_stored, sent)], self._secrets.peek(sent[0])
        after = [each.decision_id for each in (self._place.under, self._place.prompt) if each]
        after += self._place.dependencies()
        return self.session.reply_to(stored, secrets, after, has_history=requests[0].has_history)

    @contextmanager
    def repeating(self, ticket: Ticket) -> Iterator[None]:
        """The turns that are recorded inside are the reply that this ticket stands for."""
        self._sources, self._recorded = ticket.turn.parts if ticket.turn else (), 0
        try:
            yield
        finally:
            self._sources = None

    @cached_property
    def _secrets(self) -> Secrets:
        return Secrets(self.plan_id, self._redactor, self.session.originals.learn)

    def _as_recorded(self, context: Mapping[str, Any]) -> dict[str, Any]:
        rest = {name: value for name, value in context.items() if name not in ("model", "messages")}
        rest = request_keywords(rest, from_client=False)
        return self._whole_context(context["messages"], context.get("model"), rest)

    def _as_stored(self, whole: dict[str, Any]) -> bytes:
        settings = self.svc.settings
        try:
            data = encoding.context_json(self._redactor.context(whole), settings)
        except ValidationError:
            mended = Mender(settings).context(whole)
            if mended is None:
                raise
            data = encoding.context_json(self._redactor.context(mended), settings)
        assert isinstance(data, bytes)
        return data

    def _change(self, record: Callable[[], T], call: str | Decision | None = None) -> T:
        # The block's lock comes before the rehearsal's, so that two runs cannot wait for each other.
        with self.session.lock:
            return super()._change(record, call)

    def _record_turn(
        self, messages: Any, model: str | None, request: Mapping[str, Any], reply: Reply, metadata: Any
    ) -> list[Decision]:
        recorded = self._recorded
        try:
            with self.session.together():
                return super()._record_turn(messages, model, request, reply, metadata)
        except ValidationError:
            self._recorded = recorded  # It is mended, and tried again.
            raise

    def _write(self, fields: Mapping[str, Any]) -> Decision:
        is_models = self._sources is not None and fields["decision_type"] in ("tool_invocation", "response")
        source = next(iter((self._sources or ())[self._recorded :]), None) if is_models else None
        decision = self.session.record(fields, source, is_models=is_models)
        self._recorded += is_models
        return decision

    def _write_outcome(self, decision_id: str, content: Content, *, may_hold: bool = False) -> Decision:
        return self.session.record_outcome(decision_id, content)

    def _child(self, under: Decision, actor: str | None, thread: str | None) -> Self:
        child = super()._child(under, actor, thread)
        child.session = self.session
        return child
