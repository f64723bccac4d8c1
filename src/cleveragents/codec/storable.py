"""Turn whatever a framework hands over into JSON data."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cleveragents.domain.json_walk import SCALARS, map_json


def storable(value: Any) -> Any:
    """A JSON copy of ``value``: bytes as base64, NaN as text, and an opaque object as its class's name."""
    return value if type(value) in SCALARS else map_json(value, _storable_item, convert_key=str)


def _storable_item(value: Any) -> Any:
    if isinstance(value, Mapping):
        return storable(dict(value))
    if isinstance(value, float):
        return float(value) if isfinite(value) else str(value)
    if isinstance(value, bytes | bytearray):
        return b64encode(value).decode()
    if isinstance(value, type):
        return value.model_json_schema() if issubclass(value, BaseModel) else f"<{value.__name__}>"
    if is_dataclass(value):
        return _fields(value)
    if hasattr(value, "__next__"):
        # Reading an iterator would use it up and leave nothing for the agent.
        return class_name(value)
    if isinstance(value, BaseModel):
        return storable(value.model_dump(warnings=False))
    return storable(to_jsonable_python(value, bytes_mode="base64", fallback=class_name))


def _fields(instance: Any) -> dict[str, Any]:
    """A dataclass's public fields, and the private ones that back a property and are set."""
    kept = {}
    for field in fields(instance):
        name, value = field.name.lstrip("_"), getattr(instance, field.name)
        if name == field.name or (value is not None and hasattr(type(instance), name)):
            kept[name] = storable(value)
    return kept


def class_name(value: object) -> str:
    # The repr is not used, because that of a client can show a key.
    return f"<{type(value).__name__}>"
