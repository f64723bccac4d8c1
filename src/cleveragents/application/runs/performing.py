"""Calls a step's function between the two halves of its record, in plain or in async code."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from cleveragents.application.runs.attempts import Attempt
from cleveragents.application.runs.functions import is_async
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.steps import Step

Offload = Callable[..., Awaitable[Any]]


def perform(attempt: Attempt) -> Step[Any] | Coroutine[Any, Any, Step[Any]]:
    if is_async(attempt.function.call):
        import asyncio

        return perform_async(attempt, asyncio.to_thread)
    try:
        if step := attempt.begin():
            return step
        result = _call(attempt)
        if inspect.iscoroutine(result):
            result.close()
            error = ValidationError("the function returned a coroutine; pass the async function itself")
            attempt.fail(error)
            raise error
        return attempt.finish(result)
    finally:
        attempt.end()


async def perform_async(attempt: Attempt, offload: Offload) -> Step[Any]:
    """A thread cannot be cancelled, so whatever one has begun is recorded to its end, even if the caller has gone."""
    import asyncio

    handover = _Handover(attempt)
    try:
        step: Step[Any] | None = await offload(handover.begin)
        if step:
            return step
        if is_async(attempt.function.call):
            handover.has_called = True
            outcome = _call(attempt)
        else:
            outcome = await asyncio.to_thread(handover.call_and_finish)
            if isinstance(outcome, Step):
                return outcome
        try:
            with attempt.running():
                result = await outcome
        except Exception as error:
            await asyncio.shield(offload(handover.busy_with(attempt.fail), error))
            raise
        finished: Step[Any] = await asyncio.shield(offload(handover.busy_with(attempt.finish), result))
        return finished
    finally:
        handover.leave()


class _Handover:
    """Ends an attempt once both its task and the thread that works for it are done with it."""

    def __init__(self, attempt: Attempt) -> None:
        self.has_called = False
        self._attempt = attempt
        self._mutex = threading.Lock()
        self._is_busy = self._has_left = self._is_due = False

    def begin(self) -> Step[Any] | None:
        def begin() -> Step[Any] | None:
            step = self._attempt.begin()
            self._is_due = step is None
            return step

        step: Step[Any] | None = self._unless_left(begin)
        return step

    def call_and_finish(self) -> Any:
        """The step, or the awaitable that a plain function returned."""

        def call() -> Any:
            self.has_called = True
            try:
                result = _call(self._attempt)
            except StopIteration as error:
                # A future cannot hold this error, and whoever awaits it would wait for ever.
                raise RuntimeError("the step's function raised StopIteration") from error
            return result if inspect.isawaitable(result) else self._attempt.finish(result)

        return self._unless_left(call)

    def busy_with(self, work: Callable[..., Any]) -> Callable[..., Any]:
        """`work`, to be run once in a thread. The attempt does not end before it has."""
        self._is_busy = True

        def run(*arguments: Any) -> Any:
            try:
                return work(*arguments)
            finally:
                with self._mutex:
                    self._is_busy, has_left = False, self._has_left
                if has_left:
                    self._end()

        return run

    def leave(self) -> None:
        with self._mutex:
            self._has_left = True
            if self._is_busy:
                self._attempt.abandon()
                return
        if self._is_due and not self.has_called:
            self._attempt.abandon()
            threading.Thread(target=self._end).start()  # It writes, so not on the event loop.
        else:
            self._end()

    def _unless_left(self, work: Callable[[], Any]) -> Any:
        with self._mutex:
            run = None if self._has_left else self.busy_with(work)
        return run and run()

    def _end(self) -> None:
        try:
            if self._is_due and not self.has_called:
                self._attempt.cancel()
        finally:
            self._attempt.end()


def _call(attempt: Attempt) -> Any:
    try:
        with attempt.running():
            return attempt.function.call(*attempt.args, **attempt.kwargs)
    except Exception as error:
        attempt.fail(error)
        raise
