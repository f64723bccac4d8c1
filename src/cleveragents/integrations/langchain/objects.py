"""What a tool returned as JSON data that names its classes, and the way back to equal objects."""

import dataclasses
from base64 import b64decode
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter

from cleveragents.codec.storable import storable
from cleveragents.integrations.recording.raised import address_of, class_at

CLASS = "__class__"
_TEXTUAL = (date, time, timedelta, Decimal, UUID, PurePath)
_COLLECTIONS = (list, tuple, set, frozenset)
_DEPTH = 40  # A value that contains itself ends here.


class NotKept(Exception):
    """The value cannot be made again. Its message names the part at fault."""

    def __init__(self, what: str, remedy: str) -> None:
        super().__init__(what)
        self.remedy = remedy


def described(value: Any, shorten: Callable[[list[Any]], list[Any]] = list, depth: int = 0) -> Any:
    """JSON data stays as it is. `shorten` may put a reference in place of some items of a list."""

    def inner(item: Any) -> Any:
        return described(item, shorten, depth + 1)

    kind = type(value)
    if value is None or kind in (str, int, bool) or (kind is float and storable(value) == value):
        return value
    named = {CLASS: address_of(kind)}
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
    if isinstance(value, (*_TEXTUAL, float)) or kind is bytes:
        return named | {"value": storable(value)}
    if (fields := _fields_of(value)) is not None:
        return named | {"fields": {name: inner(item) for name, item in fields.items()}}
    return named


def described_output(output: Any, shorten: Callable[[list[Any]], list[Any]]) -> Any:
    """A program may tell the model the `str()` of an object. A repr is never kept, since it can show a client's key."""
    data = described(output, shorten)
    is_opaque = isinstance(data, dict) and data.keys() == {CLASS}
    has_text = any("__str__" in vars(each) for each in type(output).__mro__[:-1])
    return data | {"text": str(output)} if is_opaque and has_text else data


def rebuilt(data: Any, lengthen: Callable[[list[Any]], list[Any]] = list, *, is_lenient: bool = False) -> Any:
    """A plan may come from a file, so nothing is imported, and no constructor of the program's is called.

    `is_lenient` is for what no model sees. An object that cannot be made is then its fields, or its class's name.
    """
    if isinstance(data, list):
        return lengthen([rebuilt(item, lengthen, is_lenient=is_lenient) for item in data])
    if not isinstance(data, dict):
        return data
    parts = {name: rebuilt(item, lengthen, is_lenient=is_lenient) for name, item in data.items()}
    if CLASS not in parts:
        return parts
    if "text" in parts:
        return parts["text"]
    try:
        return _instance(class_at(parts[CLASS]) or object, parts)
    except NotKept:
        if not is_lenient:
            raise
    return parts.get("fields", f"<{_name_in(parts)}>")


def _name_in(parts: Mapping[str, Any]) -> str:
    return str(parts[CLASS]).replace(":", ".").rpartition(".")[2]


def _fields_of(value: Any) -> dict[str, Any] | None:
    """What a class keeps out of its own JSON, or masks there, stays out of the record."""
    if isinstance(value, BaseModel):
        own = type(value).__pydantic_decorators__
        if own.field_serializers or own.model_serializers:
            return dumped if isinstance(dumped := storable(value), dict) else None
        return {name: item for name, item in value if not _is_left_out(value, name)}
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value) if not each.name.startswith("_")]
        return {name: getattr(value, name) for name in names if hasattr(value, name)}
    if _is_send(type(value)):
        return {name: getattr(value, name) for name in type(value).__slots__}
    return None


def _is_left_out(model: BaseModel, name: str) -> bool:
    field = type(model).model_fields.get(name)
    if field is None:
        return False
    return bool(field.exclude) or (name not in model.model_fields_set and getattr(model, name) is field.default)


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
    if "value" in parts and kind is bytes:
        return b64decode(parts["value"])
    if "value" in parts and (kind is float or issubclass(kind, Enum | PurePath)):
        return kind(parts["value"])
    if "value" in parts and kind.__module__ in ("datetime", "decimal", "uuid") and issubclass(kind, _TEXTUAL):
        return TypeAdapter(kind).validate_python(parts["value"])
    raise NotKept(_name_in(parts), "return JSON data, or dataclasses or models from the top level of a loaded module")
