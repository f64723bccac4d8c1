"""What a tool returned as JSON data that names its classes, and the way back to equal objects."""

import dataclasses
import sys
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter

from cleveragents.codec.storable import storable

CLASS = "__class__"
_TEXTUAL = (date, time, timedelta, Decimal, UUID, PurePath)
_COLLECTIONS = (list, tuple, set, frozenset)
_DEPTH = 40  # A value that contains itself ends here.


class NotKept(Exception):
    """The value cannot be made again. Its message is the name of the class at fault."""


def described(value: Any, shorten: Callable[[list[Any]], list[Any]] = list, depth: int = 0) -> Any:
    """JSON data stays as it is. `shorten` may put a reference in place of some items of a list."""

    def inner(item: Any) -> Any:
        return described(item, shorten, depth + 1)

    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and storable(value) == value):
        return value
    named = {CLASS: f"{kind.__module__}:{kind.__qualname__}"}
    if depth > _DEPTH or isinstance(value, type):
        return named
    if kind is list:
        return [*map(inner, shorten(value))]
    if isinstance(value, Mapping):
        if all(type(key) is str and key != CLASS for key in value):
            return {key: inner(item) for key, item in value.items()}
        return {CLASS: "builtins:dict", "items": [[inner(key), inner(item)] for key, item in value.items()]}
    if isinstance(value, Enum):
        return named | {"value": inner(value.value)}
    if isinstance(value, _COLLECTIONS):
        return named | {"items": [*map(inner, value)]}
    if isinstance(value, (*_TEXTUAL, float)):
        return named | {"value": storable(value)}
    if (fields := _fields_of(value)) is not None:
        return named | {"fields": {name: inner(item) for name, item in fields.items()}}
    # A repr can show a client's key, so only a text that the class offers on purpose is kept.
    return named | {"text": str(value)} if any("__str__" in vars(each) for each in kind.__mro__[:-1]) else named


def rebuilt(data: Any, lengthen: Callable[[list[Any]], list[Any]] = list) -> Any:
    """A plan may come from a file, so nothing is imported, and no constructor of the program's is called."""
    if isinstance(data, list):
        return lengthen([rebuilt(item, lengthen) for item in data])
    if not isinstance(data, dict):
        return data
    parts = {name: rebuilt(item, lengthen) for name, item in data.items()}
    if CLASS not in parts:
        return parts
    module, _, path = parts[CLASS].partition(":")
    if "text" in parts:
        return parts["text"]
    kind: Any = sys.modules.get(module)
    for name in path.split("."):
        kind = vars(kind).get(name) if hasattr(kind, "__dict__") else None
    if not isinstance(kind, type):
        raise NotKept(path)
    return _instance(kind, parts)


def _fields_of(value: Any) -> dict[str, Any] | None:
    if isinstance(value, BaseModel):
        return {name: item for name, item in value if name in value.model_fields_set or not _is_default(value, name)}
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value) if hasattr(value, each.name)}
    if _is_send(type(value)):
        return {name: getattr(value, name) for name in type(value).__slots__}
    return None


def _is_default(model: BaseModel, name: str) -> bool:
    field = type(model).model_fields.get(name)
    return field is not None and getattr(model, name) is field.default


def _is_send(kind: type) -> bool:
    return (kind.__module__, kind.__name__) == ("langgraph.types", "Send")


def _instance(kind: Any, parts: Mapping[str, Any]) -> Any:
    if "fields" in parts and issubclass(kind, BaseModel):
        return kind.model_construct(**parts["fields"])
    if "fields" in parts and (_is_send(kind) or dataclasses.is_dataclass(kind)):
        instance = object.__new__(kind)
        for name, item in parts["fields"].items():
            object.__setattr__(instance, name, item)
        return instance
    if "items" in parts and issubclass(kind, tuple):
        return tuple.__new__(kind, parts["items"])
    if "items" in parts and kind in (dict, *_COLLECTIONS):
        return kind(parts["items"])
    if "value" in parts and (kind is float or issubclass(kind, Enum | PurePath)):
        return kind(parts["value"])
    if "value" in parts and kind.__module__ in ("datetime", "decimal", "uuid") and issubclass(kind, _TEXTUAL):
        return TypeAdapter(kind).validate_python(parts["value"])
    raise NotKept(kind.__qualname__)
