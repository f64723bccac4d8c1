"""The arguments that go into a step's function and the result that comes out of it."""

import dataclasses
import inspect
import typing
from collections.abc import Callable
from copy import copy, deepcopy
from functools import lru_cache, partial
from hashlib import sha256
from types import SimpleNamespace
from typing import Any

import pydantic

from cleveragents.codec import json_data
from cleveragents.domain.arguments import explained
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.steps import Step
from cleveragents.domain.settings import LARGEST_VALUE, Settings

_UNREDACTED = Settings()


def resolved(value: Any, sources: dict[str, Decision], depth: int) -> Any:
    """`value` with each step in it replaced by that step's value. The steps' decisions go into `sources`."""
    if isinstance(value, Step):
        sources[value.decision.decision_id] = value.decision
        # A function that changes its argument must not change what later steps get: it is skipped on a reuse.
        return deepcopy(value.value)
    if not isinstance(value, list | tuple | dict):
        return value
    if depth < 0:
        raise ValidationError("a step's arguments are nested too deeply, or contain themselves")
    places = value.items() if isinstance(value, dict) else enumerate(value)
    changed = {place: new for place, old in places if (new := resolved(old, sources, depth - 1)) is not old}
    if not changed:
        return value
    if isinstance(value, tuple):
        items = [changed.get(place, item) for place, item in enumerate(value)]
        return getattr(value, "_make", tuple)(items)
    value = copy(value)
    for place, new in changed.items():
        value[place] = new
    return value


def fingerprint(plan_id: str, value: Any, name: str, limit: int) -> int:
    """Equal for equal values. A number, so that redaction, which must not make two values equal, leaves it be."""
    data = json_data.encode(value, name, _UNREDACTED, limit, sort_keys=True)
    return int.from_bytes(sha256(plan_id.encode() + data).digest()[:8]) >> 1


def is_async(function: Callable[..., Any]) -> bool:
    """Whether calling it gives a coroutine."""
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def name_of(function: Callable[..., Any]) -> str:
    """The function's name, under any `partial` or decorator."""
    function = _innermost(function)
    return str(getattr(function, "__name__", type(function).__name__))


class ResultType:
    """Turns a function's result into JSON data and back, keeping the models that its annotation names."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._unreadable: str | None = None
        try:
            annotation = _return_annotation(_innermost(function))
        except (NameError, AttributeError, TypeError, SyntaxError, ValueError) as error:
            # An annotation may name what only a type checker imports. That matters only if the result is a model.
            annotation, self._unreadable = None, str(error)
        self._adapter = _adapter(annotation) if _names_a_model(annotation) else None

    def stored(self, result: Any) -> Any:
        """The data to store. Raises `ValidationError` if the result would not come back whole."""
        if self._unreadable and _holds_a_model(result):
            raise ValidationError(
                f"the result would lose its type, as the function's return annotation cannot be read "
                f"({self._unreadable}); import or define that type at the top of the function's module"
            )
        if self._adapter is None:
            return result
        whole = _json_form(result)
        data = self._adapter.dump_python(result, mode="json", by_alias=False, round_trip=True, warnings=False)
        revived = self.revived(data)
        if revived != result and not _is_kept(whole, _json_form(revived)):
            raise ValidationError(
                "the result has data that its function's return annotation would lose, such as a subclass's fields; "
                "annotate the function with the type that it returns"
            )
        return data

    def revived(self, data: Any) -> Any:
        """The result that stored data stands for. Raises `ValidationError` if it does not fit the annotation."""
        if self._adapter is None:
            return deepcopy(data)
        try:
            encoded = json_data.encode(data, "result", _UNREDACTED, LARGEST_VALUE)
            return self._adapter.validate_json(encoded, by_alias=False, by_name=True)
        except pydantic.ValidationError as error:
            raise ValidationError(
                f"the result does not fit the function's return annotation: {explained(error, 'result')}"
            ) from None


def _json_form(result: Any) -> Any:
    return json_data.decode(json_data.encode(result, "result", _UNREDACTED, LARGEST_VALUE))


def _is_kept(given: Any, revived: Any) -> bool:
    """Whether all of `given` is in `revived`, which may have gained defaults."""
    if isinstance(given, dict) and isinstance(revived, dict):
        return all(key in revived and _is_kept(item, revived[key]) for key, item in given.items())
    if isinstance(given, list) and isinstance(revived, list):
        return len(given) == len(revived) and all(map(_is_kept, given, revived))
    return bool(given == revived)


@lru_cache(maxsize=256)
def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    try:
        return pydantic.TypeAdapter(annotation)
    except pydantic.PydanticUserError:
        raise ValidationError("the function's return annotation is not one that Pydantic can store") from None


def _innermost(function: Callable[..., Any]) -> Callable[..., Any]:
    while isinstance(function, partial):
        function = function.func
    unwrapped: Callable[..., Any] = inspect.unwrap(function)
    return unwrapped


def _return_annotation(function: Callable[..., Any]) -> Any:
    if isinstance(function, type):
        return function
    if not inspect.isroutine(function):
        function = type(function).__call__
    annotation = getattr(function, "__annotations__", {}).get("return")
    if annotation is None or isinstance(annotation, type):
        return annotation
    # Only this annotation: those of the parameters may name types that exist for a type checker alone.
    alone = SimpleNamespace(__annotations__={"return": annotation})
    names = inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
    return typing.get_type_hints(alone, getattr(function, "__globals__", {}), dict(names))["return"]


def _holds_a_model(result: Any) -> bool:
    seen, queue = set(), [result]
    for value in queue:
        if _names_a_model(type(value)):
            return True
        if isinstance(value, dict | list | tuple) and id(value) not in seen:
            seen.add(id(value))
            queue += value.values() if isinstance(value, dict) else value
    return False


def _names_a_model(annotation: Any) -> bool:
    if arguments := typing.get_args(annotation):
        return any(map(_names_a_model, arguments))
    return isinstance(annotation, type) and (
        issubclass(annotation, pydantic.BaseModel) or dataclasses.is_dataclass(annotation)
    )
