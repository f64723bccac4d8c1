"""What a step's function is, as far as that can be told again in another process."""

import dataclasses
import dis
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import PurePath
from types import CodeType
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel

from cleveragents.application.runs.arguments import parts_of, resolved, step_value
from cleveragents.domain.models.core.steps import Step

_MAIN_SCRIPT = ("__main__", "__mp_main__")
_CONSTANTS = (str, bytes, int, float, Decimal, PurePath, date, time, timedelta, UUID, Enum, type(None))
_LITERALS = (str, bytes, int, float)
_DEEPEST_CONSTANT = 8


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
    # What a method's object or a callable object holds is bound to it, as `partial` would have it.
    if (holder := own if owner is None else owner) is not None and _is_constant(holder):
        identity.append(holder)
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
    """The steps and constants that it closes over. A lambda has no name, so for one also what is written in it."""
    found: list[Any] = []
    variables = list(_variables(function))
    if function.__name__ == "<lambda>":
        code = _instructions(function.__code__)
        found += sorted({name for each in _nested(function.__code__) for name in each.co_names + each.co_freevars})
        found.append(list(_literals(code)))
        names = sorted({each.argval for each in code if each.opname == "LOAD_GLOBAL"} & function.__globals__.keys())
        variables += (function.__globals__[name] for name in names)
    for value in variables:
        if isinstance(value, Step):
            steps.append(value)
            found.append(step_value(value))
        elif _is_constant(value):
            found.append(value)
    return found


def _variables(function: Any) -> Iterator[Any]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            if name not in _assigned_by(code):
                yield cell.cell_contents
    # The defaults of a module's function are part of its code. Those of an inner one bind values, as in a loop.
    if function.__name__ == "<lambda>" or "<locals>" in function.__qualname__:
        yield from function.__defaults__ or ()
        yield from (function.__kwdefaults__ or {}).values()


@lru_cache(256)
def _assigned_by(code: CodeType) -> frozenset[str]:
    """Its `nonlocal` variables, such as a count of its calls. They are no input."""
    return frozenset(each.argval for each in _instructions(code) if each.opname == "STORE_DEREF")


def _is_constant(value: Any, depth: int = _DEEPEST_CONSTANT) -> bool:
    """Anything else, such as a client or a list that the function appends to, changes without making it other work."""
    if isinstance(value, _CONSTANTS):
        return True
    if isinstance(value, BaseModel):
        is_frozen = bool(value.model_config.get("frozen"))
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        is_frozen = getattr(value, "__dataclass_params__").frozen  # noqa: B009 (mypy does not know it)
    else:
        is_frozen = isinstance(value, tuple | frozenset)
    return is_frozen and depth > 0 and all(_is_constant(part, depth - 1) for part in parts_of(value).values())


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> list[dis.Instruction]:
    """In the order of the source, which unlike that of the bytecode is the same in every Python version."""

    def position(instruction: dis.Instruction) -> tuple[int, int]:
        at = instruction.positions
        return (at.lineno or 0, at.col_offset or 0) if at else (0, 0)

    found = [each for part in _nested(code) for each in dis.get_instructions(part)]
    # The names of a call's keywords are loaded as a constant only since Python 3.13.
    return sorted((each for each, after in pairwise([*found, found[-1]]) if after.opname != "CALL_KW"), key=position)


def _literals(code: list[dis.Instruction]) -> Iterator[str]:
    """The texts, numbers and truth values that are written in it."""
    for instruction in code:
        if instruction.opname.endswith(("_CONST", "_SMALL_INT")):
            yield from (repr(each) for each in _flattened(instruction.argval) if isinstance(each, _LITERALS))


def _flattened(value: Any) -> list[Any]:
    if isinstance(value, frozenset):
        value = tuple(sorted(value, key=repr))
    return [each for item in value for each in _flattened(item)] if isinstance(value, tuple) else [value]
