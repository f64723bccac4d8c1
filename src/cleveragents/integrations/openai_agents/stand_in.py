"""Answers in place of the model and the tools of one run inside a `replay` or `rerun` block."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.tickets import Ticket
from cleveragents.integrations.openai_agents.recorded_replies import reply_events, whole_reply
from cleveragents.integrations.recording.exchange import Request
from cleveragents.integrations.recording.replayed_track import ReplayedTrack

# The run whose model is really being asked here, or whose tool really runs.
_live_for: ContextVar[StandIn | None] = ContextVar("cleveragents_openai_live", default=None)


@dataclass(eq=False)
class StandIn:
    track: ReplayedTrack
    request: Request | None = None  # The one that the runner is about to send.
    _running: set[asyncio.Event] = field(default_factory=set)  # Each is set when its tool ends.

    @property
    def is_live_here(self) -> bool:
        return _live_for.get() is self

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

    @contextmanager
    def running_a_tool(self) -> Iterator[None]:
        self._running.add(ended := asyncio.Event())
        try:
            with self._live():
                yield
        finally:
            self._running.remove(ended)
            ended.set()

    async def let_tools_end(self) -> None:
        """The runner cancels the tools beside one that raises, and it would then be unknown what they had done."""
        for ended in list(self._running):
            await ended.wait()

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
