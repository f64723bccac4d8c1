"""A step's result: what the caller gets, what is stored of it, and the way back from that."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import pydantic

from cleveragents.application.redaction import Redactor
from cleveragents.application.runs.functions import innermost
from cleveragents.codec import json_data
from cleveragents.codec.ordinary_types import SECRETS, dataclass_fields, json_form
from cleveragents.codec.typed_values import Typed, TypeNote, revived, typed
from cleveragents.domain.arguments import explained
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.settings import LARGEST_VALUE, Settings

_UNREDACTED = Settings()
# A longer list is a table of data rather than a record with an id in it.
_MOST_SALVAGED_ITEMS = 100


class Kept(NamedTuple):
    value: Any  # For the caller. It is what a reuse will give, or if that is not whole, the function's own result.
    data: Any  # To store, already redacted.
    notes: list[TypeNote]
    is_whole: bool


class NotWhole(Exception):
    """What is stored of a result has been masked, so it must not stand in for the result."""


class ResultType:
    """Turns a function's result into JSON data and back, keeping the models that its annotation names."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._is_readable = True
        try:
            annotation = _return_annotation(innermost(function))
        except (NameError, AttributeError, TypeError, SyntaxError, ValueError):
            # An annotation may name what only a type checker imports. That matters only if the result is a model.
            annotation, self._is_readable = None, False
        try:
            self._adapter = _adapter(annotation) if _names_a_model(annotation) else None
        except pydantic.PydanticUserError:  # Such as a dataclass with a DataFrame in it.
            self._adapter, self._is_readable = None, False

    def kept(self, result: Any, settings: Settings) -> Kept:
        """The function has returned, so no result is refused: the record keeps what it can."""
        limit = settings.max_decision_bytes
        try:
            form = self._as_annotated(result) or self._as_it_is(result, settings)
            plain = json_data.decode(json_data.encode(form.data, "result", _UNREDACTED, limit))
            value = self.revived(plain, form.notes) if form.is_whole else result
            stored = Redactor(settings).data(plain, "result") if settings.redact else plain
        except Exception:  # It is too large, or its own code or the redactor has raised.
            return Kept(result, _salvaged(result, settings), [], is_whole=False)
        is_whole = form.is_whole and stored == plain
        # The notes name keys of the result, unredacted.
        return Kept(value, stored, form.notes if is_whole else [], is_whole)

    def revived(self, data: Any, notes: list[TypeNote]) -> Any:
        """Raises `ValidationError` if the data does not fit the annotation, and `NotWhole` if it holds a secret."""
        if self._adapter is None:
            return revived(data, notes)
        try:
            if notes:
                value = self._adapter.validate_python(revived(data, notes), by_alias=False, by_name=True)
            else:
                encoded = json_data.encode(data, "result", _UNREDACTED, LARGEST_VALUE)
                value = self._adapter.validate_json(encoded, by_alias=False, by_name=True)
        except pydantic.ValidationError as error:
            raise ValidationError(
                f"the result does not fit the function's return annotation: {explained(error, 'result')}"
            ) from None
        if any(isinstance(part, SECRETS) for part in _all_parts(value)):
            raise NotWhole("it holds a secret")
        return value

    def _as_annotated(self, result: Any) -> Typed | None:
        """None unless all of the result comes back through the annotation."""
        if self._adapter is None:
            return None
        try:
            data = self._adapter.dump_python(result, mode="json", by_alias=False, round_trip=True, warnings=False)
            again = self.revived(data, [])
            return Typed(data, [], is_whole=True) if _is_kept(result, again) else None
        except (ValueError, TypeError, NotWhole):
            return None

    def _as_it_is(self, result: Any, settings: Settings) -> Typed:
        form = typed(result, "result", settings, settings.max_decision_bytes, lenient=True)
        if self._adapter is None:
            would_lose_type = not self._is_readable and any(_names_a_model(type(part)) for part in _all_parts(result))
            return form._replace(is_whole=form.is_whole and not would_lose_type)
        try:
            return form._replace(is_whole=form.is_whole and _is_kept(result, self.revived(form.data, form.notes)))
        except (ValueError, TypeError, NotWhole):
            return form._replace(is_whole=False)


def _salvaged(result: Any, settings: Settings) -> Any:
    """Those of its fields that can be stored, such as a charge's id. A name of a type stands for each of the rest."""
    limit, redactor = settings.max_decision_bytes, Redactor(settings)

    def field(value: Any, share: int) -> Any:
        try:
            data = typed(value, "result", settings, share, lenient=True).data
            return json_data.decode(json_data.encode(data, "result", _UNREDACTED, share))
        except Exception:
            return f"<{type(value).__name__}>"

    with suppress(Exception):
        fields = result if isinstance(result, Mapping | list | tuple) else json_form(result)
        share = limit // (2 * len(fields))
        if isinstance(fields, Mapping):
            return redactor.data({key: field(value, share) for key, value in fields.items()}, "result")
        if isinstance(fields, list | tuple) and len(fields) <= _MOST_SALVAGED_ITEMS:
            return redactor.data([field(value, share) for value in fields], "result")
    return f"<{type(result).__name__}>"


def _fields_of(value: Any) -> Any:
    """A model's or dataclass's fields, the excluded ones too. Anything else as it is."""
    if isinstance(value, pydantic.BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclass_fields(value)
    return value


def _all_parts(value: Any) -> Iterator[Any]:
    seen, queue = set(), [value]
    for part in queue:
        yield part
        if id(part) not in seen and isinstance(fields := _fields_of(part), dict | list | tuple | set | frozenset):
            seen.add(id(part))
            queue += fields.values() if isinstance(fields, dict) else fields


def _is_kept(given: Any, again: Any) -> bool:
    """Whether all of `given` is in `again`, which may have gained defaults."""
    given, again = _fields_of(given), _fields_of(again)
    if isinstance(given, dict) and isinstance(again, dict):
        return all(key in again and _is_kept(item, again[key]) for key, item in given.items())
    if isinstance(given, list | tuple) and isinstance(again, list | tuple):
        return len(given) == len(again) and all(map(_is_kept, given, again))
    with suppress(ValueError):  # Arrays compare item by item, which gives no single answer.
        if given is again or given == again:
            return True
    # A field of any type gives back a date or the like as its JSON form, as a result without an annotation does.
    forms = [typed(each, "result", _UNREDACTED, LARGEST_VALUE, lenient=True) for each in (given, again)]
    return forms[0].is_whole and forms[0] == forms[1]


@lru_cache(maxsize=256)
def _adapter(annotation: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(annotation)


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


def _names_a_model(annotation: Any) -> bool:
    if arguments := typing.get_args(annotation):
        return any(map(_names_a_model, arguments))
    return isinstance(annotation, type) and (
        issubclass(annotation, pydantic.BaseModel) or dataclasses.is_dataclass(annotation)
    )
