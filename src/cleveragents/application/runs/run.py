"""Steps that are reused while their decisions stand. Built on the public service alone."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Collection, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar, overload

from cleveragents.application.runs.attempts import Acting, Attempt, Deciding, StepCall
from cleveragents.application.runs.history import StepHistory
from cleveragents.application.runs.values import is_async
from cleveragents.domain.errors import (
    ValidationError,
)
from cleveragents.domain.models.core.steps import Choice, Step

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

T = TypeVar("T")
Offload = Callable[..., Awaitable[Any]]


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
        """Record the option that `function` returns, or reuse the one that stands.

        Args:
            key: The step's name, which no other step of the run has.
            question: What is being decided.
            function: Returns the option, as text or a `Choice`.
            *args: The function's arguments. A `Step` among them passes its value and becomes a dependency.
            **kwargs: The function's keyword arguments, likewise.

        Returns:
            The step, whose value is the option. Await it if the function is async.

        Raises:
            ValidationError: The key was used before in this run, or an argument or the result cannot be stored.
            BusinessRuleViolation: It is inside a transaction, or rests on a step that was corrected during the run.
        """
        return _perform(Deciding(self._history, StepCall(key, function, args, kwargs), question))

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
        """Commit the intent, call `function`, then commit its outcome; or reuse the outcome that stands.

        Args:
            key: The step's name, which no other step of the run has.
            function: Does the work. An error that it raises is recorded, and raised again.
            *args: The function's arguments. A `Step` among them passes its value and becomes a dependency.
            irreversible: Whether to refuse to run it a second time, unless the run's `repeat` names it.
            **kwargs: The function's keyword arguments, likewise.

        Returns:
            The step, whose value is the result as it was stored. Await it if the function is async.

        Raises:
            ValidationError: The key was used before in this run, or an argument or the result cannot be stored.
            BusinessRuleViolation: It is inside a transaction, or rests on a step that was corrected during the run.
            RepeatedEffectError: An irreversible step would run a second time.
        """
        return _perform(Acting(self._history, StepCall(key, function, args, kwargs), irreversible))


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
        """Record the option that `function` returns, or reuse the one that stands.

        Args:
            key: The step's name, which no other step of the run has.
            question: What is being decided.
            function: Returns the option, as text or a `Choice`.
            *args: The function's arguments. A `Step` among them passes its value and becomes a dependency.
            **kwargs: The function's keyword arguments, likewise.

        Returns:
            The step, whose value is the option.

        Raises:
            ValidationError: The key was used before in this run, or an argument or the result cannot be stored.
            BusinessRuleViolation: It is inside a transaction, or rests on a step that was corrected during the run.
        """
        return await _perform_async(
            Deciding(self._history, StepCall(key, function, args, kwargs), question), self._offload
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
        """Commit the intent, call `function`, then commit its outcome; or reuse the outcome that stands.

        Args:
            key: The step's name, which no other step of the run has.
            function: Does the work. An error that it raises is recorded, and raised again.
            *args: The function's arguments. A `Step` among them passes its value and becomes a dependency.
            irreversible: Whether to refuse to run it a second time, unless the run's `repeat` names it.
            **kwargs: The function's keyword arguments, likewise.

        Returns:
            The step, whose value is the result as it was stored.

        Raises:
            ValidationError: The key was used before in this run, or an argument or the result cannot be stored.
            BusinessRuleViolation: It is inside a transaction, or rests on a step that was corrected during the run.
            RepeatedEffectError: An irreversible step would run a second time.
        """
        return await _perform_async(
            Acting(self._history, StepCall(key, function, args, kwargs), irreversible), self._offload
        )


def _perform(attempt: Attempt) -> Step[Any] | Coroutine[Any, Any, Step[Any]]:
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


async def _perform_async(attempt: Attempt, offload: Offload) -> Step[Any]:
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


def _call_for_future(attempt: Attempt) -> Any:
    try:
        return attempt.function(*attempt.args, **attempt.kwargs)
    except StopIteration as error:
        # A future cannot hold this error, and whoever awaits it would wait for ever.
        raise RuntimeError("the step's function raised StopIteration") from error
