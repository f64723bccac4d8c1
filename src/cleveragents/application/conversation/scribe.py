"""Writes a conversation's decisions from its place, and finds that place again if the plan has changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.conversation import events, labels
from cleveragents.application.conversation.mapping import Utterance, utterance_of_text, utterances_of_reply
from cleveragents.application.conversation.mending import Mender
from cleveragents.application.conversation.place import OutOfDate, Place
from cleveragents.application.redaction import Redactor
from cleveragents.codec.dialects import last_user_text
from cleveragents.codec.encoding import check_continued, outcome_content
from cleveragents.domain.errors import DecisionNotFoundError, ValidationError
from cleveragents.domain.journal import Content
from cleveragents.domain.json_values import present
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import Reply, TurnMetadata
from cleveragents.domain.texts import Redacted

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

T = TypeVar("T")


class Identified(Protocol):
    """A decision, or whatever stands for one."""

    @property
    def decision_id(self) -> str: ...


@dataclass(frozen=True)
class Occasion:
    """What the decisions of one turn share. The context has been through `Redactor.context`."""

    question: str
    parent: Identified | None
    actor: str | None
    context: Any = None
    depends_on: Sequence[str] | None = None  # If not what the conversation's next decision rests on.


class Scribe:
    """The writing half of `Conversation`, whose own methods check their arguments and say what to write."""

    _mends = True  # Whether to store what can be stored of something that the service refuses.

    def __init__(self, svc: DecisionService, plan_id: str, actor: str | None, thread: str | None) -> None:
        self.svc, self.plan_id, self.actor = svc, plan_id, actor
        self._redactor = Redactor(svc.settings)
        self._place = Place(svc, plan_id, self._redactor, thread)
        self._may_be_rolled_back = False
        self._actors_before: dict[str, str | None] = {}  # By the id of each handoff.
        self._last_model: str | None = None
        self._mended_last_request = False

    def _change(self, record: Callable[[], T], call: str | Decision | None = None) -> T:
        """Record from the remembered place. The write itself checks that place, so that no extra read is needed."""
        check = partial(self._place.check, call_id=call if isinstance(call, str) else None)
        try:
            with self.svc._backend.write.only_if(self.plan_id, check):
                return record()
        except (OutOfDate, DecisionNotFoundError):
            self._catch_up()
            return record()
        finally:
            self._may_be_rolled_back = self.svc.in_transaction

    def _mended_prompt(self, text: str, context: Any, metadata: Mapping[str, Any] | None) -> Decision:
        try:
            return self._change(lambda: self._record_prompt(text, self._redactor.context(context), metadata))
        except ValidationError:
            mender = Mender(self.svc.settings)
            mended_text, mended_context = mender.field(text, "text"), mender.context(context)
            if not (self._mends and mender.notes):
                raise
        return self._mended_prompt(mended_text, mended_context, mender.marked(metadata))

    def _mended_event(self, event: events.Event, under: Decision | None) -> Decision:
        try:
            return self._change(lambda: self._record_event(event, under, event.links))
        except ValidationError:
            mender = Mender(self.svc.settings)
            texts = {name: mender.field(getattr(event, name), name) for name in ("what", "actor", "reason", "error")}
            mended = event._replace(details=mender.context(event.details), **texts)
            if not mender.notes:
                raise
        return self._change(lambda: self._record_event(mended, under, mender.marked(event.links)))

    def _with_mending(
        self,
        record: Callable[..., T],
        messages: Any,
        model: str | None,
        request: Mapping[str, Any],
        reply: Reply,
        metadata: Mapping[str, Any] | None,
    ) -> T:
        """Record a request and its reply as they are, or else as much of them as can be stored."""
        mender = None
        # What had to be mended mostly stays in the history, and would only be refused again.
        if self._mended_last_request:
            mender = Mender(self.svc.settings)
            mended_messages, mended_request = mender.request(messages, request)
            self._mended_last_request = bool(mender.notes)
        if mender and mender.notes:
            mended_reply = mender.reply(reply)
        else:
            try:
                return self._change(lambda: record(messages, model, request, reply, metadata))
            except ValidationError:
                mender = Mender(self.svc.settings)
                mended_messages, mended_request = mender.request(messages, request)
                self._mended_last_request = self._mends and bool(mender.notes)
                mended_reply = mender.reply(reply)
                if not (self._mends and mender.notes):
                    raise
        marked = mender.marked(metadata)
        return self._change(lambda: record(mended_messages, model, mended_request, mended_reply, marked))

    def _outcome(
        self,
        result: Any,
        success: bool | None,
        error: str | None,
        started_at: datetime | None,
        ended_at: datetime | None,
        native: Any,
        *,
        after_resume: bool = False,
    ) -> Content:
        def encoded(result: Any, error: str | None, native: Any, *, is_altered: bool) -> Content:
            return outcome_content(
                False if error is not None and success is None else success,
                self._redactor.marked(result, "result"),
                self._redactor.error(error),
                self.svc.settings,
                started_at=started_at,
                ended_at=ended_at,
                native_result=self._redactor.native(native),
                is_altered=is_altered or self._redactor.changes(result, error),
                after_resume=after_resume,
                text_fingerprints=None if is_altered else self._fingerprints(outcome=[result, error, native]),
            )

        try:
            return encoded(result, error, native, is_altered=False)
        except ValidationError:
            mender = Mender(self.svc.settings)
            mended = mender.field(result, "result"), mender.field(error, "error"), mender.context(native, "native")
            if not (self._mends and mender.notes):
                raise
        return encoded(*mended, is_altered=True)

    def _place_after_rollback(self) -> Place:
        if self._may_be_rolled_back:
            self._check_with_store()
        return self._place

    def _check_with_store(self) -> None:
        self._read_checked(lambda _: None)

    def _read_checked(self, ask: Callable[[CachedPlan], T]) -> T:
        """Bring the place up to date and ask the plan, mostly in one read. `ask` must not read by itself."""

        def checked(plan: CachedPlan) -> T:
            self._place.check(plan)
            return ask(plan)

        try:
            answer = self._place.read(checked)
        except OutOfDate:
            self._catch_up()
            answer = self._place.read(ask)
        self._may_be_rolled_back = self.svc.in_transaction
        return answer

    def _catch_up(self) -> None:
        self._place.catch_up()
        for handoff_id in reversed(list(self._actors_before)):
            if self._place.standing([handoff_id]):
                break
            self.actor = self._actors_before.pop(handoff_id)

    def _record_prompt(self, text: str, context: Any, metadata: Mapping[str, Any] | None) -> Decision:
        place = self._place
        if place.task:
            kind = DecisionType.USER_INTERVENTION
            occasion = Occasion("What did the user say?", place.task, "user", context)
            if place.prompt and place.prompt is not place.task and not place.answered:
                # No turn will hang under that prompt, yet the next one rests on it.
                place.previous.append(place.prompt.decision_id)
        elif place.under:
            kind = DecisionType.SUBPLAN_SPAWN
            occasion = Occasion("What is the sub-agent's task?", place.under, self.actor, context)
        else:
            kind = DecisionType.PROMPT_DEFINITION
            occasion = Occasion("What is the task?", None, "user", context)
        said = utterance_of_text(kind, text)
        own = TurnMetadata(thread=None if place.task else place.thread)
        decision = self._record(occasion, said, {**(metadata or {}), **own.to_metadata()})
        place.note_prompt(decision, said.chosen_option)
        return decision

    def _record_review(self, call: Decision, verdict: events.Verdict, reason: str) -> Decision:
        return self._record_event(events.review(verdict, reason, None, "user"), call, {})

    def _record_event(self, event: events.Event, under: Decision | None, metadata: dict[str, Any]) -> Decision:
        parent, context = under or self._place.prompt, self._redactor.context(event.details)
        said = utterance_of_text(event.decision_type, event.what, rationale=event.reason)
        # What concerns one call does not rest on the calls beside it.
        occasion = Occasion(event.question, parent, event.actor, context, depends_on=[] if under else None)
        with self.svc._backend.blocks.open(brief=True) if event.error else nullcontext():
            decision = self._record(occasion, said, metadata | TurnMetadata(event=event.kind).to_metadata())
            if event.error:
                failed = outcome_content(False, None, self._redactor.error(event.error), self.svc.settings)
                decision = self._write_outcome(decision.decision_id, failed)
        if event.steers:
            self._place.previous = [*self._place.previous, decision.decision_id]
        return decision

    def _record_turn(
        self,
        messages: Sequence[Any] | Continued | None,
        model: str | None,
        request: Mapping[str, Any],
        reply: Reply,
        metadata: Mapping[str, Any] | None,
    ) -> list[Decision]:
        occasion = self._occasion_of_request(messages, model, request)
        first, *others = utterances_of_reply(reply, self._redactor)
        about_turn = {**(metadata or {}), **TurnMetadata.of_model_call(model, reply).to_metadata()}
        with self.svc._backend.blocks.open(brief=True) if others else nullcontext():
            decisions = [self._record(occasion, first, about_turn, reply.native)]
            for said in others:
                link = TurnMetadata(same_turn_as=Redacted(decisions[0].decision_id))
                decisions.append(self._record(occasion, said, link.to_metadata()))
        self._place.note_turn(decisions, [call.name for call in reply.calls])
        # These are the ids as given, since redaction may have rewritten those in the metadata.
        self._place.waiting |= {call.id: made for call, made in zip(reply.calls, decisions, strict=False) if call.id}
        return decisions

    def _record(self, occasion: Occasion, said: Utterance, metadata: Mapping[str, Any], native: Any = None) -> Decision:
        return self._write(self._fields(occasion, said, metadata, native))

    def _fields(self, occasion: Occasion, said: Utterance, metadata: Mapping[str, Any], native: Any) -> dict[str, Any]:
        """The keywords for `record_decision`."""
        marked = self._redactor.marked
        if self._redactor.is_set and said.decision_type == DecisionType.PROMPT_DEFINITION:
            metadata = {**metadata, **TurnMetadata(under_redaction=True).to_metadata()}
        return {
            "decision_type": said.decision_type,
            "question": marked(occasion.question, "question"),
            "chosen_option": marked(said.chosen_option, "chosen_option"),
            "parent_decision_id": occasion.parent.decision_id if occasion.parent else None,
            "rationale": said.rationale and marked(said.rationale, "rationale"),
            "actor_reasoning": marked(said.actor_reasoning, "actor_reasoning"),
            "context": occasion.context,
            "depends_on": self._place.dependencies() if occasion.depends_on is None else list(occasion.depends_on),
            "actor": marked(occasion.actor, "actor"),
            "metadata": self._redactor.metadata({**metadata, **said.metadata}),
            "native": self._redactor.native(native),
        }

    def _fingerprints(self, **values: Any) -> list[int] | None:
        """Only a framework's run can be replayed, so only its recorder keeps any."""
        return None

    def _write(self, fields: Mapping[str, Any]) -> Decision:
        return self.svc.record_decision(self.plan_id, **fields)

    def _write_outcome(self, decision_id: str, content: Content, *, may_hold: bool = False) -> Decision:
        backend = self.svc._backend
        return (backend.held_outcomes.record if may_hold else backend.write.record_outcome)(decision_id, content)

    def _occasion_of_request(
        self, messages: Sequence[Any] | Continued | None, model: str | None, request: Mapping[str, Any]
    ) -> Occasion:
        """This records the task too, if none was."""
        context: Any
        if isinstance(messages, Continued):
            self._check_continues(messages, model, request)
            context, messages = messages, messages.messages
        else:
            context = self._whole_context(messages, model, request)
        place = self._place
        if not place.task:
            self._mended_prompt(last_user_text(messages or ()), None, None)
        if messages is None:
            return Occasion(place.question, place.prompt, self.actor)
        said = last_user_text(messages[-1:])
        question = labels.question_about(said, self._redactor) if said.strip() else place.question
        return Occasion(question, place.prompt, self.actor, self._redactor.context(context))

    @staticmethod
    def _whole_context(messages: Any, model: str | None, request: Mapping[str, Any]) -> dict[str, Any]:
        # The part that grows goes last, so that each context begins with the one before.
        return present(model=model, **request, messages=messages)

    def _check_continues(self, continued: Continued, model: str | None, request: Mapping[str, Any]) -> None:
        """A continued context keeps the rest of the earlier request, so it cannot show another."""
        earlier_id = check_continued(continued)
        if request:
            raise ValidationError(
                f"Continued keeps the rest of the earlier request; leave out {', '.join(request)}, "
                "or pass all the messages"
            )
        if model is None or (model == self._last_model and earlier_id in self._place.previous):
            return
        earlier = self.svc.get_context(earlier_id)
        if isinstance(earlier, Mapping) and earlier.get("model", model) not in (model, self._redactor.text(model)):
            raise ValidationError("Continued keeps the earlier request's model; for another, pass all the messages")

    def _find(self, call: str | Decision) -> Decision:
        if not isinstance(call, str):
            return call
        if call not in self._place.waiting:
            self._check_with_store()
        return self._place.waiting_call(call)
