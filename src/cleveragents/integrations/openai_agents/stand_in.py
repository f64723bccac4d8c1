"""Answers in place of the model and the tools of one run inside a `replay` or `rerun` block."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agents import FunctionTool

from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.tickets import GivenResult, Ticket
from cleveragents.domain.models.core.decision import Decision
from cleveragents.integrations.openai_agents.recorded_replies import reply_events, whole_reply
from cleveragents.integrations.recording.exchange import Request
from cleveragents.integrations.recording.replayed_track import ReplayedTrack

# The run whose model is really being asked here, or whose tool really runs.
_live_for: ContextVar[StandIn | None] = ContextVar("cleveragents_openai_live", default=None)


@dataclass(eq=False)
class StandIn:
    track: ReplayedTrack
    is_history_on_server: bool
    request: Request | None = None  # The one that the runner is about to send.
    _running: set[asyncio.Event] = field(default_factory=set)  # Each is set when its tool ends.

    @property
    def is_live_here(self) -> bool:
        return _live_for.get() is self

    def expect(self, request: Request) -> None:
        self.request = request
        self.track.ticket_for(request)

    def ticket(self) -> Ticket:
        if not (self.request and self.request.ticket):
            raise self.track.escape("a request that the recorder was not told of", "pass on_llm_start on to it")
        return self.request.ticket

    async def response(self, ask: Callable[[], Awaitable[Any]]) -> Any:
        if not (ticket := self.ticket()).is_live:
            return whole_reply(ticket)
        self.stop_if_refused()
        with self._live():
            return await ask()

    async def events(self, ask: Callable[[], Any]) -> AsyncIterator[Any]:
        if not (ticket := self.ticket()).is_live:
            for event in reply_events(ticket, self.request.context["model"] if self.request else ""):
                yield event
            return
        self.stop_if_refused()
        with self._live():
            events = aiter(ask())
        try:
            while True:
                # The reader's code runs between two events, and is inside the block.
                with self._live():
                    event = await anext(events, None)
                if event is None:
                    return
                yield event
        finally:
            if close := getattr(events, "aclose", None):
                await close()

    async def use_tool(
        self,
        call: Decision,
        really: Callable[[], Any],
        convert: Callable[[GivenResult], Any],
        agent_tool: FunctionTool | None = None,
    ) -> Any:
        """Run the tool of a call that was claimed, or convert the result that it is given instead."""
        try:
            with self._in_progress():
                if given := await asyncio.to_thread(self._decide, call, agent_tool):
                    return convert(given)
                # A sub-agent that is on record stays inside the block, even if it has lost its recorder since.
                with nullcontext() if agent_tool and self._has_recorded_subagent(call) else self._live():
                    result = really()
                    return await result if inspect.isawaitable(result) else result
        except Exception:
            # The runner cancels the tools beside one that raises, and it would then be unknown what they had done.
            for ended in list(self._running) if self.track.session.failure else ():
                await ended.wait()
            raise

    def stop_if_refused(self) -> None:
        if failure := self.track.session.failure:
            raise failure

    @contextmanager
    def _live(self) -> Iterator[None]:
        token = _live_for.set(self)
        try:
            with open_blocks.really_running():
                yield
        finally:
            _live_for.reset(token)

    @contextmanager
    def _in_progress(self) -> Iterator[None]:
        self._running.add(ended := asyncio.Event())
        try:
            yield
        finally:
            self._running.remove(ended)
            ended.set()

    def _decide(self, call: Decision, agent_tool: FunctionTool | None) -> GivenResult | None:
        session = self.track.session
        source = session.source_of(call)
        if source and agent_tool:
            pauses = [each for each in session.tape.events_about(source) if each.metadata["event"] == "paused"]
            if len(pauses) > bool(agent_tool.needs_approval) and not self._has_recorded_subagent(call):
                what = f"the pause inside the unrecorded sub-agent {agent_tool.name!r}"
                raise self.track.escape(what, "record it with as_tool(hooks=...)")
            session.enter_if_paused(call)
        if source and source.is_correction and not source.outcome and self.is_history_on_server:
            what = "a corrected call, which the provider's copy of the history lacks,"
            raise self.track.escape(what, "record and re-run the agent with the whole history in each request")
        return self.track.given(call)

    def _has_recorded_subagent(self, call: Decision) -> bool:
        source = self.track.session.source_of(call)
        return bool(source and self.track.session.tape.subagent_steps(source))
