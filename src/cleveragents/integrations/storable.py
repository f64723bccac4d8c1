"""Turn what frameworks hand over into JSON data, without credentials."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import lru_cache
from math import isfinite
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cleveragents.domain.json_walk import SCALARS, map_json

_CREDENTIAL = re.compile(
    r"(headers?|auth|authorization|cookies?|passwords?|secrets?|token|key|key_?id|client|(extra|default)_query)$"
    r"|credential|api_?key|(access|api|auth|bearer)_?token",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"(url|uri|base|endpoint|proxy|host)$", re.IGNORECASE)
_LOGIN_OR_QUERY = re.compile(r"(?<=//)[^/]*@|[?#].*", re.DOTALL)
# In a JSON Schema, "api_key" names a parameter and holds no key. Most say that their type is "object".
_SCHEMA = frozenset({"properties", "$defs", "definitions"})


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


def without_credentials(settings: Any) -> Any:
    """Model settings or tool definitions as JSON data, less unset values, keys, headers and logins."""
    if isinstance(settings, list | tuple):
        return [without_credentials(item) for item in settings]
    if not isinstance(settings, Mapping):
        plain = storable(settings)
        return without_credentials(plain) if isinstance(plain, list | dict) else plain
    kept = {}
    for key, value in settings.items():
        name = str(key)
        if name in _SCHEMA or (type(value) is dict and value.get("type") == "object" and not _is_credential(name)):
            kept[name] = storable(value)
        elif value is not None and not _is_credential(name):
            value = without_credentials(value)
            kept[name] = _LOGIN_OR_QUERY.sub("", value) if isinstance(value, str) and _ADDRESS.search(name) else value
    return kept


@lru_cache(1024)
def _is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name))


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
