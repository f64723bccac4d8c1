"""Steps that are reused while their decisions stand. Built on the public service alone."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Coroutine
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

from cleveragents.application.redaction import Redactor
from cleveragents.application.runs.history import StepHistory
from cleveragents.application.runs.values import ResultType, fingerprint, is_async, name_of, resolved
from cleveragents.domain.arguments import check_non_blank
from cleveragents.domain.errors import (
    BusinessRuleViolation,
    RepeatedEffectError,
    ValidationError,
)
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import Fingerprints, StepMetadata
from cleveragents.domain.models.core.steps import Choice, Step
from cleveragents.domain.texts import Redacted

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

T = TypeVar("T")
Offload = Callable[..., Awaitable[Any]]


class _Call(NamedTuple):
    key: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Run:
    """One pass over a plan's steps. With an async function, `decide` and `act` are awaited."""

    def __init__(self, service: DecisionService, plan_id: str, repeat: Collection[str]) -> None:
        self._history = StepHistory(service, plan_id, repeat)

    @overload
    def decide(
        self,
        key: str,
        question: str,
        function: Callable[..., Awaitable[str | Choice]],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Coroutine[Any, Any, Step[str]]: ...
    @overload
    def decide(
        self, key: str, question: str, function: Callable[..., str | Choice], /, *args: Any, **kwargs: Any
    ) -> Step[str]: ...
    def decide(self, key: str, question: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Record the option that `function` returns, or reuse the one that stands."""
        return _perform(_Deciding(self._history, _Call(key, function, args, kwargs), question))

    @overload
    def act(
        self,
        key: str,
        function: Callable[..., Awaitable[T]],
        /,
        *args: Any,
        irreversible: bool = ...,
        **kwargs: Any,
    ) -> Coroutine[Any, Any, Step[T]]: ...
    @overload
    def act(
        self, key: str, function: Callable[..., T], /, *args: Any, irreversible: bool = ..., **kwargs: Any
    ) -> Step[T]: ...
    def act(
        self, key: str, function: Callable[..., Any], /, *args: Any, irreversible: bool = False, **kwargs: Any
    ) -> Any:
        """Commit the intent, call `function`, then commit its outcome; or reuse the outcome that stands."""
        return _perform(_Acting(self._history, _Call(key, function, args, kwargs), irreversible))


class AsyncRun:
    """`Run` for the async service. Every step is awaited, and a plain function runs in a thread."""

    def __init__(self, run: Run, offload: Offload, in_transaction: Callable[[], bool]) -> None:
        self._history = run._history
        self._history.in_transaction = in_transaction
        self._offload = offload

    async def decide(
        self,
        key: str,
        question: str,
        function: Callable[..., str | Choice | Awaitable[str | Choice]],
        /,
        *args: Any,
        **kwargs: Any,
    ) -> Step[str]:
        return await _perform_async(
            _Deciding(self._history, _Call(key, function, args, kwargs), question), self._offload
        )

    @overload
    async def act(
        self, key: str, function: Callable[..., Awaitable[T]], /, *args: Any, irreversible: bool = ..., **kwargs: Any
    ) -> Step[T]: ...
    @overload
    async def act(
        self, key: str, function: Callable[..., T], /, *args: Any, irreversible: bool = ..., **kwargs: Any
    ) -> Step[T]: ...
    async def act(
        self, key: str, function: Callable[..., Any], /, *args: Any, irreversible: bool = False, **kwargs: Any
    ) -> Step[Any]:
        return await _perform_async(
            _Acting(self._history, _Call(key, function, args, kwargs), irreversible), self._offload
        )


def _perform(attempt: _Attempt) -> Step[Any] | Coroutine[Any, Any, Step[Any]]:
    if is_async(attempt.function):
        import asyncio

        return _perform_async(attempt, asyncio.to_thread)
    if step := attempt.begin():
        return attempt.given(step)
    try:
        result = attempt.function(*attempt.args, **attempt.kwargs)
        if inspect.iscoroutine(result):
            result.close()
            raise ValidationError("the function returned a coroutine; pass the async function itself")
    except Exception as error:
        attempt.fail(error)
        raise
    return attempt.given(attempt.finish(result))


async def _perform_async(attempt: _Attempt, offload: Offload) -> Step[Any]:
    import asyncio

    step: Step[Any] | None = await offload(attempt.begin)
    if step:
        return attempt.given(step)
    try:
        if is_async(attempt.function):
            result = attempt.function(*attempt.args, **attempt.kwargs)
        else:
            result = await asyncio.to_thread(_call_for_future, attempt)
        if inspect.isawaitable(result):
            result = await result
    except Exception as error:
        await offload(attempt.fail, error)
        raise
    # The work is done, so a cancellation from here on must not lose its result.
    finished: Step[Any] = await asyncio.shield(offload(attempt.finish, result))
    return attempt.given(finished)


def _call_for_future(attempt: _Attempt) -> Any:
    try:
        return attempt.function(*attempt.args, **attempt.kwargs)
    except StopIteration as error:
        # A future cannot hold this error, and whoever awaits it would wait for ever.
        raise RuntimeError("the step's function raised StopIteration") from error


class _Attempt(ABC):
    """One call of `decide` or `act`: `begin`, then the function, then `finish` or `fail`."""

    irreversible = False

    def __init__(self, history: StepHistory, call: _Call) -> None:
        key, function, args, kwargs = call
        self.history, self.service, self.function = history, history.service, function
        self.redactor = Redactor(self.service.settings)
        self.key = check_non_blank(key, "key")
        if not callable(function):
            raise ValidationError(f"step {key!r} needs a function, not {type(function).__name__}")
        if history.in_transaction():
            raise BusinessRuleViolation("a step commits by itself, so it cannot run inside transaction()")
        settings, plan_id = self.service.settings, history.plan_id
        self.sources: dict[str, Decision] = {}
        self.args, self.kwargs = resolved((args, kwargs), self.sources, settings.max_nesting)
        if any(source.plan_id != plan_id for source in self.sources.values()):
            raise ValidationError(f"step {key!r} was passed a step of another plan; pass its .value instead")
        self.context = {"args": self.args, "kwargs": self.kwargs}
        self.prints = Fingerprints(
            key=fingerprint(plan_id, key, "key", settings.max_decision_bytes),
            arguments=fingerprint(plan_id, self.context, "arguments", settings.max_context_bytes),
        )
        if history.used_keys.setdefault(key, self.prints) is not self.prints:
            raise ValidationError(f"key {key!r} is used twice in this run; give each step its own")

    def begin(self) -> Step[Any] | None:
        """The step, if it can be reused."""
        return self._reusable(self.history.attempts(self.prints.key))

    def given(self, step: Step[Any]) -> Step[Any]:
        self.history.note_given(self.prints.key, step.decision, list(self.sources))
        return step

    @abstractmethod
    def finish(self, result: Any) -> Step[Any]: ...

    @abstractmethod
    def fail(self, error: Exception) -> None: ...

    def value_of(self, decision: Decision) -> tuple[Any] | None:
        """What a standing decision gives as this step's value, if it gives one."""
        failed = decision.outcome is not None and decision.outcome.success is False
        return None if failed else (decision.chosen_option,)

    def record(self, kind: DecisionType, question: str, choice: Choice) -> Step[Any] | Decision:
        """Record a new attempt, unless another worker has finished one meanwhile."""
        with self.service.transaction():
            attempts = self.history.attempts(self.prints.key)
            if step := self._reusable(attempts):
                return step
            if attempts and self.irreversible and self.key not in self.history.repeat:
                raise self._repeated(*attempts[0])
            overtaken = self.history.overtaken()
            sources = [self._uncorrected(source, overtaken) for source in self.sources]
            parent = max(sources, key=lambda source: source.sequence_number, default=None)
            step_keys = StepMetadata(step=self.key, fingerprint=self.prints, irreversible=self.irreversible or None)
            marked = self.redactor.marked
            decision = self.service.record_decision(
                self.history.plan_id,
                kind,
                marked(question, "question"),
                marked(choice.option, "chosen_option"),
                parent_decision_id=parent.decision_id if parent else None,
                alternatives_considered=marked(choice.alternatives, "alternatives_considered"),
                confidence_score=choice.confidence,
                rationale=choice.rationale and marked(choice.rationale, "rationale"),
                context=self.redactor.context(self.context),
                depends_on=list(self.sources),
                metadata=self.redactor.metadata(step_keys.to_metadata()),
            )
            for earlier, _ in attempts:
                if not earlier.is_superseded:
                    self.service.mark_superseded(earlier.decision_id, decision.decision_id)
            return decision

    def _reusable(self, attempts: list[tuple[Decision, int]]) -> Step[Any] | None:
        for decision, arguments in attempts:
            if not decision.is_superseded and arguments == self.prints.arguments:
                value = self.value_of(decision)
                return Step(value[0], decision, reused=True) if value else None
        return None

    def _uncorrected(self, source_id: str, overtaken: set[str]) -> Decision:
        source = self.service.get_decision(source_id)
        successor = self.history.current(source.superseded_by) if source.superseded_by else None
        if source_id in overtaken or (successor and successor.is_correction):
            raise BusinessRuleViolation(
                f"step {self.key!r} rests on decision {source_id}, which was corrected during this run; "
                "run the plan again",
                source_id,
            )
        return source

    def _repeated(self, last: Decision, arguments: int) -> RepeatedEffectError:
        if last.outcome is None and not last.is_correction:
            reason = "it was started and has no outcome: it is running elsewhere, or was cut off"
        elif last.outcome is not None and not last.outcome.success:
            reason = "its last attempt did not succeed"
        else:
            reason = "it has been superseded" if arguments == self.prints.arguments else "its arguments have changed"
        return RepeatedEffectError(
            f"irreversible step {self.key!r} would run a second time, because {reason}. Check what decision "
            f"{last.decision_id} did; to run it again, use run(plan_id, repeat={{{self.key!r}}})",
            last.decision_id,
        )


class _Deciding(_Attempt):
    def __init__(self, history: StepHistory, call: _Call, question: str) -> None:
        self.question = check_non_blank(question, "question")
        super().__init__(history, call)

    def begin(self) -> Step[Any] | None:
        step = super().begin()
        if step is None:
            # The decision is recorded after the call, which may change its arguments.
            self.context = deepcopy(self.context)
        return step

    def finish(self, result: Any) -> Step[Any]:
        if not isinstance(result, Choice):
            result = Choice(check_non_blank(result, f"the result of step {self.key!r}, a str or a Choice,"))
        found = self.record(DecisionType.STRATEGY_CHOICE, self.question, result)
        return found if isinstance(found, Step) else Step(found.chosen_option, found, reused=False)

    def fail(self, error: Exception) -> None:
        """No choice was made, so there is nothing to record."""


class _Acting(_Attempt):
    def __init__(self, history: StepHistory, call: _Call, irreversible: bool) -> None:
        self.irreversible = bool(irreversible)
        self.result_type = ResultType(call.function)
        super().__init__(history, call)

    def begin(self) -> Step[Any] | None:
        found = super().begin() or self.record(
            DecisionType.TOOL_INVOCATION,
            Redacted(f"Step {self.redactor.text(self.key)}"),
            Choice(name_of(self.function)),
        )
        if isinstance(found, Step):
            return found
        self.decision_id = found.decision_id
        return None

    def finish(self, result: Any) -> Step[Any]:
        try:
            done = self.service.record_outcome(self.decision_id, success=True, result=self.result_type.stored(result))
        except ValidationError as error:
            self.fail(error)
            raise
        assert done.outcome
        return Step(self.result_type.revived(done.outcome.result), done, reused=False)

    def fail(self, error: Exception) -> None:
        self.service.record_outcome(self.decision_id, success=False, error=self.redactor.error(error))

    def value_of(self, decision: Decision) -> tuple[Any] | None:
        if decision.outcome is not None and decision.outcome.success:
            return (self.result_type.revived(decision.outcome.result),)
        return super().value_of(decision) if decision.is_correction else None
