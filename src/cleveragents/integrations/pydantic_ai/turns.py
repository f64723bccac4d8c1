"""Records a run's requests and replies, and whatever kept a reply from being delivered."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from pydantic_ai import RunContext
from pydantic_ai.exceptions import ContentFilterError
from pydantic_ai.messages import ModelMessage, ModelResponse, RetryFeedbackPart
from pydantic_ai.models import Model, ModelRequestContext

from cleveragents.application.conversation import events
from cleveragents.application.replay.tickets import Ticket
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply, Timing
from cleveragents.integrations.pydantic_ai.messages import as_sent, latest_parts, read_response
from cleveragents.integrations.pydantic_ai.requests import (
    answered_by,
    as_sent_to,
    fallbacks,
    request_with,
    whole_request,
)
from cleveragents.integrations.recording.exchange import Request, Result, Results, now
from cleveragents.integrations.recording.replayed_track import ReplayedTrack
from cleveragents.integrations.recording.track import Track

# Pydantic AI does not tell a capability which other one raised an error, so guardrails are named by their kind.
CAPABILITY = "capability"
OUTPUT_CHECK = "output check"


def reason_of(error: BaseException) -> str:
    return Result.raised(error).error or ""


class Ticketed(NamedTuple):
    """What a block said to a request, for which model, and the failures of those that a fallback tried first."""

    ticket: Ticket
    model: Model
    request: Request
    failures: list[tuple[Model, str]]


class Turns:
    """The model's side of one run."""

    def __init__(self, track: Track) -> None:
        self._track = track
        self.planned: ModelRequestContext | None = None  # This step's request, before other capabilities change it.
        self.unanswered: ModelRequestContext | None = None
        self.ticketed: Ticketed | None = None
        self.started_at = now()
        self.lacks_reply = False
        self.explained: list[BaseException] = []  # The errors of this step that the plan shows already.
        self._reply: Reply | None = None  # This step's, if it has been recorded.
        self._turn: list[Decision] = []
        self._answer: Decision | None = None  # The last turn's text, if it asked for no tool and nothing blocked it.

    @property
    def may_be_rejected(self) -> bool:
        """Whether another request would mean that the last reply was turned down."""
        return bool(self._answer or self._turn)

    def begin_step(self) -> None:
        self.planned, self.lacks_reply, self.explained, self._reply, self._turn = None, True, [], None, []

    def explains(self, error: BaseException | None) -> bool:
        """Whether the plan shows this error, or the one that caused it."""
        seen: list[BaseException] = []
        while error and not any(error is each for each in seen):
            seen.append(error)
            error = error.__cause__ or error.__context__
        return any(each is known for each in seen for known in self.explained)

    def ticket(self, ctx: RunContext[Any], track: ReplayedTrack) -> Ticket:
        """Ask the block about the request that is going out, for each of a fallback's models in turn."""
        sent = self.unanswered
        assert sent
        failures: list[tuple[Model, str]] = []
        for model in fallbacks(sent.model):
            ticket = track.ticket_for(request := self._request_to(model, ctx, sent))
            self.ticketed = Ticketed(ticket, model, request, failures)
            if not ticket.failure:
                break
            failures.append((model, ticket.failure))
        return ticket

    def answered(
        self, ctx: RunContext[Any], sent: ModelRequestContext, response: ModelResponse, ended_at: datetime
    ) -> None:
        model, failures = answered_by(sent.model, response)
        ticketed, self.ticketed = self.ticketed, None
        if ticketed and not ticketed.ticket.is_live:
            model, failures = ticketed.model, ticketed.failures
        for passed_over, problem in failures:
            self._track.failed(self._request_to(passed_over, ctx, sent), problem)
        reply, results = read_response(response)
        timing = Timing(started_at=self.started_at, ended_at=max(self.started_at, ended_at))
        request = ticketed.request if ticketed and ticketed.model is model else self._request_to(model, ctx, sent)
        request.ticket = ticketed.ticket if ticketed else None
        self._record(request, reply.model_copy(update={"timing": timing}), results)

    def supplied(self, ctx: RunContext[Any], response: ModelResponse) -> None:
        """Record a reply that a capability gave in place of the model, as a cache does."""
        self.lacks_reply, messages = False, ctx.messages[:-1]
        if self.planned:
            request = whole_request(ctx, replace(self.planned, messages=messages), now(), self._track.last_sent)
        else:
            context = {"model": ctx.model.model_name, "messages": [*map(as_sent, messages)]}
            request = replace(request_with(ctx, messages), context=context)
        reply, results = read_response(response)
        self._record(request, reply.model_copy(update={"from_cache": True}), results)

    def failed(
        self, ctx: RunContext[Any], sent: ModelRequestContext, error: BaseException, partial: Reply | None = None
    ) -> None:
        self.explained.append(error)
        # Preparing the request may be the very thing that failed.
        with suppress(Exception):
            sent = as_sent_to(sent.model, sent)
        self._track.failed(whole_request(ctx, sent, self.started_at, self._track.last_sent), error, partial)

    def blocked(self, ctx: RunContext[Any], by: str, error: Exception, call: Decision | None) -> None:
        """An error stopped this output call, or else the step's reply, or else its request."""
        self.explained.append(error)
        if not self._reply and not call:
            self._track.asked(request_with(ctx, ctx.messages))
            self._track.blocked(None, by, reason_of(error))
        self._block([call] if call else self._undelivered(), by, reason_of(error))

    def was_rewritten(self, response: ModelResponse) -> bool:
        return bool(self._left_out_of(response))

    def rewritten(self, response: ModelResponse) -> None:
        for decision in self._left_out_of(response):
            self._track.blocked(decision, CAPABILITY, "The reply was replaced.", {"replacement": as_sent(response)})
        self._answer = None

    def output_replaced(self, text: str) -> None:
        if self._answer:
            self._track.blocked(self._answer, CAPABILITY, "The answer was replaced.", {"replacement": text})
            self._answer = None

    def asked_again(self, messages: Sequence[ModelMessage]) -> None:
        """Record that the last reply was turned down, where no hook saw why."""
        if self._turn:
            self._block(self._undelivered(), CAPABILITY, "Another reply was asked for.")
        feedback = [part for part in latest_parts(messages) if isinstance(part, RetryFeedbackPart)]
        if self._answer and feedback:
            self._block([self._answer], OUTPUT_CHECK, feedback[-1].model_response())
        self._answer, self._reply, self._turn = None, None, []

    def ended(self, ctx: RunContext[Any], error: BaseException | None) -> None:
        last = ctx.messages[-1] if ctx.messages else None
        response = last if isinstance(last, ModelResponse) else None
        if sent := self.unanswered:
            # No other hook reports a request that is cancelled, or a stream that ends early.
            self.unanswered = None
            if response and (error is None or (response.parts and not isinstance(error, Exception))):
                self.answered(ctx, sent, response, now())
            elif error:
                partial = read_response(response)[0].model_copy(update={"finish_reason": None}) if response else None
                self.failed(ctx, sent, error, partial)
        elif error is None:
            if self.lacks_reply and response:
                self.supplied(ctx, response)
        elif not self._is_shown(error):
            request = request_with(ctx, ctx.messages)
            task = ctx.prompt if isinstance(ctx.prompt, str) else request.user_text
            # The error may be a client's, whose message can quote a key.
            self._track.happened(events.failure(request.actor, type(error).__name__), lambda: task)

    def _request_to(self, model: Model, ctx: RunContext[Any], sent: ModelRequestContext) -> Request:
        return whole_request(ctx, as_sent_to(model, sent), self.started_at, self._track.last_sent)

    def _is_shown(self, error: BaseException) -> bool:
        if isinstance(error, Exception):
            # The turn's finish reason tells of a content filter.
            return self.explains(error) or isinstance(error, ContentFilterError)
        # A tool gets a cancellation of its own, which may come before the run's or after it.
        return self._track.is_waiting or any(not isinstance(known, Exception) for known in self.explained)

    def _record(self, request: Request, reply: Reply, results: Results) -> None:
        self._turn, self._reply = self._track.answered(request, reply, results), reply
        self._answer = None if self._turn[-1].call else self._turn[-1]

    def _undelivered(self) -> list[Decision]:
        waiting = {each.decision_id for each in self._track.unfinished()}
        return [each for each in self._turn if each is self._answer or each.decision_id in waiting]

    def _left_out_of(self, response: ModelResponse) -> list[Decision]:
        if self._reply is None:
            return []
        if self._answer:
            kept = read_response(response)[0].text
            return [] if self._reply.text in kept else [self._answer]
        ids = {call.tool_call_id for call in response.tool_calls}
        gone = {call.id for call in self._reply.calls} - ids
        return [each for each in self._undelivered() if self._track.call_of(each).id in gone] if gone else []

    def _block(self, decisions: Sequence[Decision], by: str, reason: str) -> None:
        for decision in decisions:
            self._track.blocked(decision, by, reason)
        self._answer = None
