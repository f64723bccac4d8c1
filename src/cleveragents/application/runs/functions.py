"""What a step's function is, as far as that can be told again in another process."""

import dis
import inspect
from collections.abc import Callable, Iterator
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import CodeType
from typing import Any, NamedTuple
from uuid import UUID

from cleveragents.application.runs.arguments import resolved, step_value
from cleveragents.domain.models.core.steps import Step

_MAIN_SCRIPT = ("__main__", "__mp_main__")
# A lambda's other variables, such as a list that it appends to, change without making it other work.
_CONSTANTS = (str, bytes, int, float, Decimal, PurePath, date, UUID, Enum, type(None))


class Function(NamedTuple):
    call: Callable[..., Any]  # With the steps that `partial` has bound replaced by their values.
    name: str
    module: str | None  # None in the main script.
    identity: list[Any]  # Equal for the same work.


def examined(function: Callable[..., Any], steps: list[Step[Any]], depth: int) -> Function:
    """The steps that the function holds are added to `steps`."""
    if isinstance(function, partial):
        inner = examined(function.func, steps, depth)
        bound = function.args, function.keywords
        try:
            args, keywords = resolved(bound, steps, depth)
        except ValueError:  # `partial` is also how a client or other tangled object is passed, which holds no step.
            args, keywords = bound
        call = partial(inner.call, *args, **keywords)
        return inner._replace(call=call, identity=[*inner.identity, args, keywords])
    own = inspect.unwrap(function)
    named = own if hasattr(own, "__qualname__") else type(own)
    owner = getattr(own, "__self__", None)
    identity: list[Any] = [named.__qualname__]
    if inspect.ismethod(own):
        identity.append((owner if isinstance(owner, type) else type(owner)).__qualname__)
    if inspect.isfunction(own):
        identity += _captured(own, steps)
    module = getattr(named, "__module__", None)
    name = str(getattr(own, "__name__", type(own).__name__))
    return Function(function, name, None if module in _MAIN_SCRIPT else module, identity)


def innermost(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, partial):
        function = function.func
    unwrapped: Callable[..., Any] = inspect.unwrap(function)
    return unwrapped


def is_async(function: Callable[..., Any]) -> bool:
    """Whether calling it gives a coroutine."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _captured(function: Any, steps: list[Step[Any]]) -> list[Any]:
    """The steps that it closes over. A lambda has no name and serves as a `partial`, so for one also its constants."""
    is_lambda = function.__name__ == "<lambda>"
    found: list[Any] = [sorted(set(_mentions(function.__code__)))] if is_lambda else []
    for value in _variables(function):
        if isinstance(value, Step):
            steps.append(value)
            found.append(step_value(value))
        elif is_lambda and isinstance(value, _CONSTANTS):
            found.append(value)
    return found


def _variables(function: Any) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            continue  # It has no value yet.
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()


def _mentions(code: CodeType) -> Iterator[str]:
    """The names, texts and numbers in some code. Its bytecode would differ from one Python version to the next."""
    yield from code.co_names + code.co_freevars
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _mentions(instruction.argval)
        elif instruction.opname.endswith(("_CONST", "_SMALL_INT")) and type(instruction.argval) in (str, int, float):
            yield repr(instruction.argval)
