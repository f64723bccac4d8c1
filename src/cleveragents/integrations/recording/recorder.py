"""A recorder's settings, and what it does when recording fails."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Literal, ParamSpec, TypeAlias, TypeVar

from cleveragents.application.replay import open_blocks
from cleveragents.application.replay.session import Session
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import CleverAgentsError, DivergenceError, ValidationError
from cleveragents.integrations.recording.conversation import RecordedConversation
from cleveragents.integrations.recording.diversion import destination, is_offline
from cleveragents.integrations.recording.replayed import ReplayedConversation
from cleveragents.integrations.recording.replayed_track import ReplayedTrack
from cleveragents.integrations.recording.run import AgentRun
from cleveragents.integrations.recording.track import Track

if TYPE_CHECKING:
    from cleveragents.application.services.async_service import AsyncDecisionService

logger = logging.getLogger("cleveragents")
Service: TypeAlias = "DecisionService | AsyncDecisionService"
OnError: TypeAlias = Literal["raise", "log"]
_P = ParamSpec("_P")
_T = TypeVar("_T")


class Recorder:
    """What every framework's `DecisionRecorder` shares: its settings, and what it does when recording fails."""

    _framework = ""

    def __init__(self, svc: Service, plan_id: str | None = None, *, on_error: OnError = "raise") -> None:
        if on_error not in ("raise", "log"):
            raise ValidationError(f'on_error is {on_error!r}; use "raise" or "log"')
        if plan_id is not None and not (isinstance(plan_id, str) and plan_id.strip()):
            raise ValidationError("plan_id must be text that is not blank; leave it out to use the thread or run id")
        self.svc: DecisionService = getattr(svc, "sync", svc)  # type: ignore[arg-type]
        if not isinstance(self.svc, DecisionService):
            raise ValidationError(f"svc is a {type(svc).__name__}; pass a DecisionService or an AsyncDecisionService")
        self.plan_id, self.on_error = plan_id, on_error

    def begin(
        self, run_id: str, thread: str | None, *, lasting: bool, labels: Mapping[str, str] | None = None
    ) -> Track:
        """Start to follow a run.

        Args:
            run_id: The framework's id for the run.
            thread: The framework's id for the conversation, if it has one.
            lasting: The thread outlives the run, so even a request with no history is a later turn of it.
            labels: The run's user, tags and metadata, for the plan.

        Returns:
            The track that records the run's turns. Inside a `replay` or `rerun` block it uses that block's plan.

        Raises:
            DivergenceError: The plan is in a block that this run has escaped, or is another framework's.
        """
        plan_id = self.plan_id or thread or run_id
        if session := open_blocks.session_for(self.svc, plan_id):
            thread = None if thread == session.plan_id else thread
            return self._begin_in(session, plan_id, thread, lasting, dict(labels or {}))
        own_target = self.svc, plan_id
        svc, plan_id = destination(*own_target)
        thread = None if thread == plan_id else thread

        def open_conversation(resume: bool) -> RecordedConversation:
            opened = RecordedConversation(svc, plan_id, thread=thread, resume=resume)
            opened.framework = self._framework
            return opened

        run = AgentRun(svc, plan_id, stops_on_error=self.on_error == "raise", labels=dict(labels or {}))
        if svc is not self.svc or plan_id != own_target[1]:
            run.recorder_target = own_target
        return Track(run, open_conversation, lasting)

    def can_nest_in(self, track: Track) -> bool:
        """Tell whether a run that a tool begins belongs in the plan of the agent that called the tool.

        Args:
            track: The calling agent's track.

        Returns:
            True if the service is the same and this recorder names no other plan.
        """
        svc, plan_id = track.run.recorder_target or (track.run.svc, track.run.plan_id)
        return self.svc is svc and self.plan_id in (None, plan_id, track.run.plan_id)

    @contextmanager
    def guard(self, track: Track | None = None) -> Iterator[None]:
        """Raise or log an error of the block, as `on_error` says.

        Args:
            track: The run's track. Once it has failed, every later block raises the same error.

        Returns:
            A context manager.

        Raises:
            Exception: Whatever the block raised, if `on_error` is "raise".
        """
        # Frameworks retry a step that raised, or show the error to the model. The run must stop all the same.
        if track and (failure := track.run.failure):
            if track.run.session:
                # A block lets nothing more go live, and keeps a reply that was already on its way.
                with suppress(Exception):
                    yield
            raise failure
        try:
            yield
        except Exception as error:
            # A run that has escaped its block must stop, whatever `on_error` says.
            must_stop = open_blocks.current() or is_offline() or isinstance(error, DivergenceError)
            if track.run.stops_on_error if track else self.on_error == "raise" or must_stop:
                if track:
                    track.run.fail(error)
                raise
            _note_gap(track, error)

    @contextmanager
    def harmless(self, track: Track) -> Iterator[None]:
        """Like `guard`, for recording what has already taken effect, such as a tool's result. It never raises.

        The framework would take the step for failed, and run it again. So the run is stopped at its next step instead.

        Args:
            track: The run's track.

        Returns:
            A context manager.
        """
        try:
            yield
        except Exception as error:
            _note_gap(track, error)
            if track.run.stops_on_error:
                track.run.fail(error)

    async def in_thread(self, track: Track, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T | None:
        """Record off the event loop, and to the end even if the run is cancelled meanwhile.

        Args:
            track: The run's track.
            work: The function that records. It runs under `guard`.
            *args: Its arguments.
            **kwargs: Its keyword arguments.

        Returns:
            What `work` returned, or None if it failed and that was logged.
        """
        return await _off_the_loop(track, self.guard(track), lambda: work(*args, **kwargs))

    async def harmlessly(self, track: Track, work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T | None:
        """`in_thread`, under `harmless` in place of `guard`.

        Args:
            track: The run's track.
            work: The function that records.
            *args: Its arguments.
            **kwargs: Its keyword arguments.

        Returns:
            What `work` returned, or None if it failed.
        """
        return await _off_the_loop(track, self.harmless(track), lambda: work(*args, **kwargs))

    def _begin_in(
        self, session: Session, own_plan_id: str, thread: str | None, lasting: bool, labels: dict[str, str]
    ) -> Track:
        if self._framework not in session.tape.frameworks:
            raise open_blocks.escape(session, f"an agent of {self._framework}", "another framework recorded that plan")
        if session.tape.has_one_thread:
            thread, lasting = None, True

        def open_conversation(resume: bool) -> ReplayedConversation:
            with session.lock:
                opened = ReplayedConversation(session.rehearsal, session.plan_id, thread=thread, resume=resume)
            opened.framework, opened.session = self._framework, session
            return opened

        run = AgentRun(session.rehearsal, session.plan_id, True, labels, session, (self.svc, own_plan_id))
        return ReplayedTrack(run, open_conversation, lasting)


async def _off_the_loop(track: Track, guard: AbstractContextManager[None], work: Callable[[], _T]) -> _T | None:
    def guarded() -> _T | None:
        with guard:
            return work()
        return None

    if track.run.session and not track.run.session.may_go_live:
        return guarded()  # A replay writes only to memory, which is quicker than a change of threads.
    running = asyncio.get_running_loop().run_in_executor(None, guarded)
    # The run keeps the error, so asyncio need not report it as lost if the caller has been cancelled.
    running.add_done_callback(lambda done: done.cancelled() or done.exception())
    return await asyncio.shield(running)


def _note_gap(track: Track | None, error: Exception) -> None:
    # Only our own errors are sure not to quote recorded content.
    detail = f": {error}" if isinstance(error, CleverAgentsError) else ""
    logger.error("A step of an agent was not recorded. %s%s", type(error).__name__, detail)
    if track:
        track.run.gaps.append(type(error).__name__)
