"""Runs a test against the plan in a file, or runs it live and writes that file."""

import functools
import inspect
import os
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NoReturn
from unittest import TestCase

import pytest

from cleveragents.application.replay.outlook import read_tape
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import CleverAgentsError, DivergenceError
from cleveragents.formats.exporting import export_plan
from cleveragents.formats.importing import import_file
from cleveragents.integrations.recording.diversion import diverted_to, offline

_USAGE = '@pytest.mark.replay("incidents/order-17.jsonl", ignore=[r"\\d\\d:\\d\\d"])'


class ReplayedTest:
    """A test with the `replay` marker. The `replay` fixture gives it.

    Args:
        test: The test.
        mark: Its marker.
        svc: The service that is to hold the plan.
        is_recording: Whether the test runs live. It is kept as an attribute.

    Attributes:
        path: The file that has the plan.
        plan_id: The plan's id in `decision_service`.
        has_diverged: Whether the run went otherwise than it was recorded.
    """

    def __init__(self, test: pytest.Function, mark: pytest.Mark, svc: DecisionService, *, is_recording: bool) -> None:
        self._test, self._svc, self.is_recording, self.has_diverged = test, svc, is_recording, False
        address = f"{os.path.relpath(test.path, test.config.invocation_params.dir)}::{_name_in_file(test)}"
        self._how_to_record = f"pytest --record-replays {shlex.quote(address)}"
        name, ignore = _options(mark)
        self.path = test.path.parent / (_default_name(test) if name is None else name)
        self.plan_id = self.path.stem
        self._user_turns: list[str] | None = None
        self._has_run = False
        if self.path.exists():
            with DecisionService(svc.settings) as earlier:
                self._load(earlier if is_recording else svc)
        elif not is_recording:
            _fail(
                f"There is no recording at {self.path}.\nRecord it with the real model and tools: "
                f"{self._how_to_record}\nOr use a past run: cleveragents export PLAN -o {shlex.quote(str(self.path))}"
            )
        self._block = svc.replay(self.plan_id, ignore=ignore)

    @property
    def user_turns(self) -> list[str]:
        """What the user said, with corrections applied. In a new recording it comes from the file to be replaced."""
        if self._user_turns is None:
            _fail(f"There are no user turns, since {self.path} does not exist yet. Put them in the test to record it.")
        return list(self._user_turns)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Have the test's own function enter the block, since an async test may run in a task that began earlier.

        Yields:
            Nothing.
        """
        test = self._test
        function, wrapper = test.obj, self._wrapped(test.obj)
        test.obj = wrapper
        if isinstance(test.instance, TestCase):
            setattr(test.instance, test.name, wrapper)
        try:
            with nullcontext() if self.is_recording else offline():
                yield
        finally:
            test.obj = function

    def save(self) -> None:
        """Replace the file with the new recording, whole or not at all."""
        if self.is_recording and self._has_run:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            export_plan(self._svc, self.plan_id, self.path)

    def _load(self, svc: DecisionService) -> None:
        try:
            self.plan_id = import_file(svc, self.path)[0].plan_id
            self._user_turns = read_tape(svc, self.plan_id).user_turns()
        except CleverAgentsError as error:
            _fail(f"{self.path} cannot be replayed: {error}\nTo start afresh, delete it and run: {self._how_to_record}")

    def _wrapped(self, function: Callable[..., Any]) -> Callable[..., Any]:
        around = self._recording if self.is_recording else self._replaying

        @functools.wraps(function)
        async def async_test(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with around():
                return await function(*args, **kwargs)

        @functools.wraps(function)
        def test(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            with around():
                return function(*args, **kwargs)

        return async_test if inspect.iscoroutinefunction(function) else test

    @contextmanager
    def _replaying(self) -> Iterator[None]:
        __tracebackhide__ = True
        try:
            with self._block:
                yield
        except DivergenceError as error:
            self.has_diverged = True
            # A test is brought up to date by recording it, and not by a re-run.
            problem = str(error).removesuffix("; if that is intended, use rerun()")
            advice = f"If that is intended, record it anew: {self._how_to_record}"
            _fail("\n\n".join(filter(None, [f"{self.path.name}: {problem}", error.diff, advice])))

    @contextmanager
    def _recording(self) -> Iterator[None]:
        __tracebackhide__ = True
        with diverted_to(self._svc, self.plan_id):
            yield
        if not self._svc.count_decisions(self.plan_id):
            _fail(
                f"Nothing was recorded, so {self.path} is left as it was. Run an agent that has a DecisionRecorder in "
                "the test's own body, and start any thread with contextvars.copy_context().run"
            )
        read_tape(self._svc, self.plan_id)  # A plan that cannot be replayed must not replace one that can.
        self._has_run = True


def _options(mark: pytest.Mark) -> tuple[str | Path | None, Any]:
    def signature(path: str | Path | None = None, *, ignore: Any = ()) -> tuple[str | Path | None, Any]:
        return None if path is None else Path(path), ignore

    try:
        return signature(*mark.args, **mark.kwargs)
    except TypeError:
        _fail(f"The replay marker takes one path and ignore=, as in {_USAGE}")


def _name_in_file(test: pytest.Function) -> str:
    return test.nodeid.partition("::")[2]


def _default_name(test: pytest.Function) -> Path:
    # Escaping keeps apart the parameters that differ only in characters which a file's name cannot have.
    name = _name_in_file(test).replace("::", ".")
    name = re.sub(r"[^\w.\[\]-]", lambda found: f"%{ord(found[0]):02X}", name)
    return Path("replays", test.path.stem, f"{name}.jsonl")


def _fail(message: str) -> NoReturn:
    raise pytest.fail.Exception(message, pytrace=False) from None
