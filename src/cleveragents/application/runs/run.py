"""Steps that are reused while their decisions stand."""

from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar, overload

from cleveragents.application.runs.attempts import StepCall
from cleveragents.application.runs.kinds import Acting, Asking, Deciding
from cleveragents.application.runs.performing import Offload, perform, perform_async
from cleveragents.application.runs.state import RunState
from cleveragents.domain.models.core.steps import Choice, Step

T = TypeVar("T")


class Run:
    """One pass over a plan's steps. With an async function, `decide` and `act` are awaited."""

    def __init__(self, state: RunState) -> None:
        self._state = state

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
        return perform(Deciding(self._state, StepCall(key, args, kwargs), function, question))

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
            The step, whose value is the result. Await it if the function is async.

        Raises:
            ValidationError: The key was used before in this run, or an argument cannot be stored.
            BusinessRuleViolation: It is inside a transaction, or rests on a step that was corrected during the run.
            RepeatedEffectError: An irreversible step would run a second time.
            UnrecordedOutcomeError: The function succeeded, but the store did not take its outcome.
        """
        return perform(Acting(self._state, StepCall(key, args, kwargs), function, irreversible))

    def ask(self, key: str, question: str, /, *args: Any, options: Sequence[str] = ()) -> Step[str]:
        """Put a question to a person, or reuse the answer that stands.

        Args:
            key: The step's name, which no other step of the run has.
            question: What the person is to decide.
            *args: What they decide on. It is the question's context, and if it changes they are asked anew.
            options: The answers that they may give. Without any, the answer is free text.

        Returns:
            The step, whose value is the answer.

        Raises:
            WaitingError: There is no answer yet. Give one with `answer`, then run the plan again.
            ValidationError: The key was used before in this run, or an argument cannot be stored.
            BusinessRuleViolation: It is inside a transaction, or rests on a step that was corrected during the run.
        """
        return Asking(self._state, StepCall(key, args, {}), question, options).answer()


class AsyncRun:
    """`Run` for the async service. Every step is awaited, and a plain function runs in a thread."""

    def __init__(self, run: Run, offload: Offload, in_transaction: Callable[[], bool]) -> None:
        self._state = run._state
        self._state.in_transaction = in_transaction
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
        return await perform_async(
            Deciding(self._state, StepCall(key, args, kwargs), function, question), self._offload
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
            The step, whose value is the result.

        Raises:
            ValidationError: The key was used before in this run, or an argument cannot be stored.
            BusinessRuleViolation: It is inside a transaction, or rests on a step that was corrected during the run.
            RepeatedEffectError: An irreversible step would run a second time.
            UnrecordedOutcomeError: The function succeeded, but the store did not take its outcome.
        """
        return await perform_async(
            Acting(self._state, StepCall(key, args, kwargs), function, irreversible), self._offload
        )

    async def ask(self, key: str, question: str, /, *args: Any, options: Sequence[str] = ()) -> Step[str]:
        """Put a question to a person, or reuse the answer that stands.

        Args:
            key: The step's name, which no other step of the run has.
            question: What the person is to decide.
            *args: What they decide on. It is the question's context, and if it changes they are asked anew.
            options: The answers that they may give. Without any, the answer is free text.

        Returns:
            The step, whose value is the answer.

        Raises:
            WaitingError: There is no answer yet. Give one with `answer`, then run the plan again.
            ValidationError: The key was used before in this run, or an argument cannot be stored.
            BusinessRuleViolation: It is inside a transaction, or rests on a step that was corrected during the run.
        """
        step: Step[str] = await self._offload(Asking(self._state, StepCall(key, args, {}), question, options).answer)
        return step
