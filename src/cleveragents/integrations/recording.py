"""What the framework recorders share: when a run begins a task, whose result is whose, and failing."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, ParamSpec, Self, TypeAlias, TypeVar

from cleveragents.application.conversation.conversation import Conversation
from cleveragents.application.conversation.labels import handoff_to
from cleveragents.application.conversation.mapping import read_text
from cleveragents.application.redaction import Redactor
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.codec.storable import storable
from cleveragents.domain.errors import CleverAgentsError, ValidationError
from cleveragents.domain.messages import last_user_text
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import Reply, ToolCall
from cleveragents.domain.texts import join_text

if TYPE_CHECKING:
    from cleveragents.application.services.async_service import AsyncDecisionService

logger = logging.getLogger("cleveragents")
Service: TypeAlias = "DecisionService | AsyncDecisionService"
OnError: TypeAlias = Literal["raise", "log"]
_P = ParamSpec("_P")
_T = TypeVar("_T")


class Result(NamedTuple):
    """What came of a tool call."""

    value: Any = None
    success: bool | None = None
    error: str | None = None

    @classmethod
    def raised(cls, error: BaseException) -> Self:
        # A cancellation's message is left out, since it describes the event loop and not the tool.
        message = str(error) if isinstance(error, Exception) else ""
        return cls(None, False, join_text(": ", filter(None, [type(error).__name__, message])))


@dataclass
class Request:
    """One request to a model, in no framework's terms."""

    context: dict[str, Any]
    """The keywords for ``Conversation.turn``."""
    actor: str | None = None
    user_text: str = ""
    """The last thing that the user said."""
    user_spoke: bool = False
    """Whether the user said it after the model's last message."""
    has_history: bool = False
    """Whether the model has spoken before."""
    results: Callable[[], Mapping[str, Result]] = dict
    """Gives the tool results after the model's last message, by call id."""

    @classmethod
    def from_chat(cls, context: dict[str, Any], actor: str | None, results: Callable[[], Mapping[str, Result]]) -> Self:
        """For a context whose messages have roles."""
        messages = context["messages"]
        latest = list(takewhile(lambda message: message.get("role") != "assistant", reversed(messages)))
        user_spoke = any(message.get("role") == "user" for message in latest)
        return cls(context, actor, last_user_text(messages), user_spoke, len(latest) < len(messages), results)


class Recorder:
    """What every framework's `DecisionRecorder` shares: its settings, and what it does when recording fails."""

    def __init__(self, svc: Service, plan_id: str | None = None, *, on_error: OnError = "raise") -> None:
        if on_error not in ("raise", "log"):
            raise ValidationError(f'on_error is {on_error!r}; use "raise" or "log"')
        if plan_id is not None and not (isinstance(plan_id, str) and plan_id.strip()):
            raise ValidationError("plan_id must be text that is not blank; leave it out to use the thread or run id")
        self.svc: DecisionService = getattr(svc, "sync", svc)  # type: ignore[arg-type]
        if not isinstance(self.svc, DecisionService):
            raise ValidationError(f"svc is a {type(svc).__name__}; pass a DecisionService or an AsyncDecisionService")
        self.plan_id, self.on_error = plan_id, on_error

    def begin(self, run_id: str, thread: str | None, *, lasting: bool) -> Track:
        """Start to follow a run.

        Args:
            run_id: The framework's id for the run.
            thread: The framework's id for the conversation, if it has one.
            lasting: The thread outlives the run, so even a request with no history is a later turn of it.

        Returns:
            The track that records the run's turns.
        """
        plan_id = self.plan_id or thread or run_id
        thread = None if thread == plan_id else thread
        return Track(
            _Run(self, plan_id),
            lambda resume: Conversation(self.svc, plan_id, thread=thread, resume=resume),
            lasting,
        )

    def can_nest_in(self, track: Track) -> bool:
        """Tell whether a run that a tool begins belongs in the plan of the agent that called the tool.

        Args:
            track: The calling agent's track.

        Returns:
            True if the service is the same and this recorder names no other plan.
        """
        return self.svc is track.run.recorder.svc and self.plan_id in (None, track.run.plan_id)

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
        if track and track.run.failure:
            raise track.run.failure
        try:
            yield
        except Exception as error:
            if self.on_error == "raise":
                if track:
                    track.run.failure = error
                raise
            # Only our own errors are sure not to quote recorded content.
            detail = f": {error}" if isinstance(error, CleverAgentsError) else ""
            logger.error("A step of an agent was not recorded. %s%s", type(error).__name__, detail)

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

        def guarded() -> _T | None:
            with self.guard(track):
                return work(*args, **kwargs)
            return None

        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, guarded))


@dataclass
class _Run:
    recorder: Recorder
    plan_id: str
    failure: Exception | None = None
    # Parallel tools and sub-agents report from several threads, and read each other's conversations.
    lock: threading.RLock = field(default_factory=threading.RLock)


class Track:
    """One agent's part in one run. Its conversation is opened on first use, since that reads the plan."""

    def __init__(self, run: _Run, open_conversation: Callable[[bool], Conversation], lasting: bool = True) -> None:
        self.run = run
        self.user_input: str | None = None
        """What the user said, where the run's input shows it. Its first request may be a router's or a summariser's."""
        self._lasting = lasting
        self._may_resume = True
        self._open = open_conversation
        self._opened: Conversation | None = None
        self._parent: Track | None = None
        self._unclaimed: list[Decision] = []
        self._redactor = Redactor(run.recorder.svc.settings)
        self._calls: dict[str, ToolCall] = {}
        """This run's unfinished calls as the model made them, by decision id. Their records are redacted."""
        self._greeted = False
        self._resumed = True
        """True until the run records a turn of its own; till then its sub-agents may be paused ones."""

    @property
    def conversation(self) -> Conversation:
        with self.run.lock:
            if self._opened is None:
                self._opened = self._open(self._may_resume)
                self._unclaimed = list(self._opened.waiting.values())
            return self._opened

    @property
    def is_waiting(self) -> bool:
        return bool(self._opened and self._opened.waiting)

    @property
    def is_settled(self) -> bool:
        """Whether a request can bring nothing new: the user's turn and all results are recorded."""
        return self._greeted and not self.is_waiting

    def waiting(self, call_id: str) -> Decision | None:
        """The call with this id, if it is known to lack a result. This never blocks."""
        return self._opened.waiting.get(call_id) if self._opened else None

    def call_of(self, decision: Decision) -> ToolCall:
        """The call that a decision records: as it was made if this run made it, else as it is stored."""
        return self._calls.get(decision.decision_id) or decision.call or ToolCall("")

    def claim_at_once(self, call: ToolCall) -> Decision | None:
        """``claim`` for the usual case, in which there is nothing to read or write."""
        decision = self.waiting(call.id or "")
        return None if not decision or self._is_edited(decision, call) else decision

    def asked(self, request: Request) -> None:
        """Record what a request shows: the user's turn that began the run, and results no hook reported."""
        with self.run.lock:
            if not self._greeted:
                self._greet(request)
            self.conversation.actor = request.actor
            if self.is_waiting:
                self.settle(request.results())

    def answered(self, request: Request, reply: Reply, results: Mapping[str, Result] | None = None) -> None:
        """Record a turn, and the ``results`` of the calls that the provider ran itself."""
        with self.run.lock:
            self.asked(request)
            self._resumed = False
            if results and reply.text and reply.calls and all(call.id in results for call in reply.calls):
                # With nothing left to run, the text is the answer, and no rationale for the calls.
                self.answered(request, reply.model_copy(update={"text": ""}), results)
                reply = Reply(reply.text)
            turn = self._turn(reply, **request.context)
            self._unclaimed[:0] = [decision for decision in turn if decision.call]
            self.settle(results or {})

    def failed(self, request: Request, error: BaseException | str) -> None:
        # A client's message can quote its key or address, so only the kind of failure is kept.
        status = getattr(error, "status_code", None)
        kind = error if isinstance(error, str) else type(error).__name__
        summary = kind + (f" (status {status})" if isinstance(status, int) else "")
        with self.run.lock:
            self.asked(request)
            self.conversation.failure(error=summary, **request.context)

    def claim(self, call: ToolCall, task: Callable[[], str] = str) -> Decision:
        """The decision for a tool that is about to run. A retried, edited or unasked call gets its own."""
        with self.run.lock:
            text = "" if self._greeted or call.id else task()
            if text:
                self._greet(Request({}, None, text, user_spoke=True))
            if found := self._match(call):
                self._unclaimed = [d for d in self._unclaimed if d is not found]
                self._greeted = True
                if not self._is_edited(found, call):
                    return found
                self.finish(found, Result(error="not run as asked: its arguments were changed"))
            if not self._greeted:
                self._greet(Request({}, None, task(), has_history=True))
            return self._turn(Reply(calls=[call]), messages=None)[0]

    def finish(self, decision: Decision, result: Result) -> None:
        with self.run.lock:
            self._unclaimed = [d for d in self._unclaimed if d is not decision]
            self.conversation.result(decision, storable(result.value), success=result.success, error=result.error)
            self._calls.pop(decision.decision_id, None)

    def settle(self, results: Mapping[str, Result]) -> None:
        """Record those of the results whose calls still lack one."""
        with self.run.lock:
            for call_id, result in results.items():
                if decision := self.conversation.waiting.get(call_id):
                    self.finish(decision, result)

    def handoff(self, call: Decision, actor: str) -> None:
        with self.run.lock:
            self.conversation.handoff(call, actor)

    def subagent(self, call: Decision) -> Track:
        """The track of an agent that one of this track's tools runs."""
        return Track(self.run, lambda _: self.conversation.subagent(call, resume=self._resumed))

    def branch(self, name: str, under: Decision | None) -> Track:
        """The track of an agent that the program runs, such as a subgraph."""
        track = Track(self.run, lambda _: self.conversation.branch(name, under=under, resume=self._resumed))
        track._parent = self
        return track

    def join(self) -> None:
        with self.run.lock:
            if self._parent and self._opened:
                self._parent.conversation.join(self._opened)

    def _turn(self, reply: Reply, /, **request: Any) -> list[Decision]:
        turn = self.conversation.turn(reply=reply, **request)
        self._calls |= {decision.decision_id: call for decision, call in zip(turn, reply.calls, strict=False)}
        return turn

    def _is_edited(self, decision: Decision, call: ToolCall) -> bool:
        """Whether a person or middleware has changed the arguments that the model gave."""
        asked = self.call_of(decision).arguments
        if not (call.id and isinstance(asked, dict) and isinstance(call.arguments, dict)):
            return False
        if decision.decision_id in self._calls:
            return asked != call.arguments
        return bool(asked != self._redactor.data(call.arguments, "arguments"))

    def _match(self, call: ToolCall) -> Decision | None:
        waiting = self.conversation.waiting
        if call.id:
            return next((d for d in self._unclaimed if self.call_of(d).id == call.id), waiting.get(call.id))
        named = [d for d in self._unclaimed if self.call_of(d).name == call.name]
        return next((d for d in named if self.call_of(d).arguments == call.arguments), named[0] if named else None)

    def _greet(self, request: Request) -> None:
        """Record the user's turn that began the run, unless the run takes up an earlier one."""
        if self._parent and not self._parent._greeted:
            self._parent._greet(request)
        if self.user_input is not None:
            request = replace(request, user_text=self.user_input, user_spoke=True)
        self._may_resume = self._lasting or request.has_history
        conversation, text = self.conversation, request.user_text
        conversation.actor = request.actor
        outer = self._parent.conversation.prompt if self._parent else None
        if not conversation.prompt:
            repeats_outer = outer and self._says(outer, text)
            conversation.user(handoff_to(request.actor or "a sub-agent", self._redactor) if repeats_outer else text)
            self._resumed = False
        # A run that is tried again after a failure repeats the user's turn.
        elif request.user_spoke and not outer and (conversation.answered or not self._says(conversation.prompt, text)):
            conversation.user(text)
            self._resumed = False
        self._greeted = True

    def _says(self, prompt: Decision, text: str) -> bool:
        return read_text(prompt) in (text, self._redactor.text(text))


def token_usage(
    input_tokens: int, output_tokens: int, cached: int | None, reasoning: int | None
) -> dict[str, int] | None:
    """Token counts under the names that every recorder uses; None if the model gave none."""
    extra = {"cached_tokens": cached, "reasoning_tokens": reasoning}
    counts = {"input_tokens": input_tokens, "output_tokens": output_tokens} | {k: n for k, n in extra.items() if n}
    return counts if any(counts.values()) else None
