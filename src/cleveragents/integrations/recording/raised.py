"""An exception that a tool raised, as JSON data, and the way back to one that a framework treats alike."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from cleveragents.codec.credentials import without_credentials
from cleveragents.domain.json_walk import SCALARS
from cleveragents.domain.models.core.turn import INTERRUPTED

_RAISED = "raised"


def address_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def class_at(address: str) -> Any:
    """None unless it is loaded. Nothing is imported, since a plan may come from a file."""
    module, _, path = address.partition(":")
    kind: Any = sys.modules.get(module)
    for name in path.split("."):
        kind = vars(kind).get(name) if hasattr(kind, "__dict__") else None
    return kind if isinstance(kind, type) else None


def description_of(error: BaseException) -> dict[str, Any]:
    """The native form of the outcome. Its message is in the outcome's error, and is not repeated."""
    kind = type(error)
    if not isinstance(error, Exception):
        return {INTERRUPTED: True}
    described: dict[str, Any] = {_RAISED: address_of(kind)}
    if error.args != (str(error),) and all(type(each) in SCALARS for each in error.args):
        described["args"] = list(error.args)
    if repr(error) != f"{kind.__name__}({', '.join(map(repr, described.get('args', [str(error)])))})":
        described["repr"] = repr(error)
    own = {name: value for name, value in vars(error).items() if type(value) in SCALARS and name[0] != "_"}
    return described | ({"fields": without_credentials(own)} if own else {})


def exception_from(native: Any, text: str | None) -> Exception | None:
    """None unless the tool raised. It is of the same class where that is loaded, and has the same str and repr."""
    if not (isinstance(native, Mapping) and isinstance(native.get(_RAISED), str)):
        return None
    kind = class_at(native[_RAISED])
    message = (text or "").partition(": ")[2]
    arguments = tuple(native.get("args", [message]))
    name = native[_RAISED].partition(":")[2].rpartition(".")[2]
    shown = native.get("repr") or f"{name}({', '.join(map(repr, arguments))})"
    error = _instance(kind, name, arguments, message, shown)
    vars(error).update({name: value for name, value in native.get("fields", {}).items() if name[:1] != "_"})
    return error


def failed_request(kind: str) -> Exception:
    """What a model raises in place of the error that its request met when it was recorded."""
    name = kind.partition(" ")[0] or "Error"
    error: Exception = type(name, (Exception,), {})(f"{kind}, as when this request was recorded")
    return error


def _instance(kind: Any, name: str, arguments: tuple[Any, ...], message: str, shown: str) -> Exception:
    """Its own `__init__` is not called, since the arguments for that are unknown."""
    is_known = isinstance(kind, type) and issubclass(kind, Exception)
    methods = {"__str__": lambda _: message, "__repr__": lambda _: shown}
    if is_known:
        if kind.__str__ is Exception.__str__ and kind.__repr__ is Exception.__repr__:
            with suppress(TypeError):
                same: Exception = Exception.__new__(kind, *arguments)
                if (str(same), repr(same)) == (message, shown):
                    return same
        # A class that is written in C or Rust may allow neither a subclass nor a bare instance.
        with suppress(TypeError):
            subclass: Any = type(name, (kind,), methods | {"__module__": kind.__module__})
            similar: Exception = subclass.__new__(subclass)
            similar.args = arguments
            return similar
    base = next(each for each in kind.__mro__ if each.__module__ == "builtins") if is_known else Exception
    error: Exception = type(name, (base,), methods)(*arguments)
    return error
