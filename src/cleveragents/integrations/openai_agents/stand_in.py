"""Answers in place of the model and the tools of one run inside a `replay` or `rerun` block."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.tickets import Ticket
from cleveragents.integrations.openai_agents.recorded_replies import reply_events, whole_reply
from cleveragents.integrations.recording.replayed_track import ReplayedTrack

if TYPE_CHECKING:
    from cleveragents.integrations.openai_agents.run import RecordedRun
    from cleveragents.integrations.openai_agents.watch import Watch

# The run whose model is really being asked here, or whose tool really runs.
_live_for: ContextVar[StandIn | None] = ContextVar("cleveragents_openai_live", default=None)


def refuse_unrecorded(watch: Watch | None, what: str, remedy: str = "pass the recorder to its run as hooks=") -> None:
    """A sub-agent that is entered again is inside the block, although the tool around it really runs."""
    while watch and not watch.stand_in:
        watch = watch.outer
    if watch and watch.stand_in and watch.stand_in is not _live_for.get():
        raise watch.stand_in.track.escape(what, remedy)
    open_blocks.refuse_unrecorded(what, remedy)


@dataclass(eq=False)
class StandIn:
    run: RecordedRun
    track: ReplayedTrack
    _running: set[asyncio.Event] = field(default_factory=set)  # Each is set when its tool ends.

    def ticket(self) -> Ticket:
        """For the request that the runner is about to send."""
        if not (self.run.request and self.run.request.ticket):
            raise self.track.escape("a request that the recorder was not told of", "pass on_llm_start on to it")
        return self.run.request.ticket

    async def response(self, ask: Callable[[], Awaitable[Any]]) -> Any:
        if not (ticket := self.ticket()).is_live:
            return whole_reply(ticket)
        self.stop_if_refused()
        with self._live():
            return await ask()

    async def events(self, ask: Callable[[], Any]) -> AsyncIterator[Any]:
        if not (ticket := self.ticket()).is_live:
            for event in reply_events(ticket, self.run.request.context["model"] if self.run.request else ""):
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
