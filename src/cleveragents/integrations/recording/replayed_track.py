"""A track inside a `replay` or `rerun` block. A framework's adapter asks it before each request and each tool."""

from __future__ import annotations

from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.session import Session
from cleveragents.application.replay.tickets import GivenResult, Ticket
from cleveragents.domain.errors import DivergenceError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply
from cleveragents.integrations.recording.exchange import Request, Results
from cleveragents.integrations.recording.replayed import ReplayedConversation
from cleveragents.integrations.recording.track import Track


class ReplayedTrack(Track):
    """Every method that decides may raise the block's refusal, and may wait for the store."""

    @property
    def session(self) -> Session:
        assert self.run.session
        return self.run.session

    def ticket_for(self, request: Request, *others: Request) -> Ticket:
        """What to do in place of asking the model. Put it in the `ticket` of the request that `answered` gets.

        `others` are the forms that the request takes for the other models that may answer it.
        """
        with self.run.lock:
            self.asked(request)
            request.ticket = self._replayed.ticket_for([request, *others])
            return request.ticket

    def given(self, decision: Decision) -> GivenResult | None:
        """For a call that was claimed, what its tool is to return or raise without running. With None it runs.

        Claiming decides nothing, since a framework's hooks may still stop a call that has been claimed.
        """
        return self.session.result_for(decision)

    def escape(self, what: str, remedy: str) -> Exception:
        """Fail the block for a request or tool that the adapter cannot intercept. Raise what this returns."""
        return open_blocks.escape(self.session, what, remedy)

    def answered(self, request: Request, reply: Reply, results: Results = ()) -> list[Decision]:
        with self.run.lock:
            ticket = request.ticket
            if ticket is None and not reply.from_cache:
                raise self.session.stop(DivergenceError("a model was asked without the block's knowledge"))
            ticket = ticket or self.ticket_for(request)
            self.asked(request)
            with self._replayed.repeating(ticket):
                return super().answered(request, reply, results)

    @property
    def _replayed(self) -> ReplayedConversation:
        conversation = self.conversation
        assert isinstance(conversation, ReplayedConversation)
        return conversation
