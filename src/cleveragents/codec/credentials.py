"""Take the keys, headers and logins out of a request's settings and tool definitions."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from cleveragents.codec.storable import storable

_CREDENTIAL = re.compile(
    r"(headers?|auth|authorization|cookies?|pass(words?|wd|phrase)|pwd|secrets?|token|key|key_?id|client|dsn|bearer"
    r"|(extra|default)_query|conn(ection)?_?str(ing)?)$|credential|api_?key|(access|api|auth|bearer)_?token",
    re.IGNORECASE,
)
# These end like a credential, and change what the model does or what it costs.
_SETTING = re.compile(r"(cache|sort|primary|partition)_?key$|^(bos|eos|pad|stop|max|min)_\w*token$", re.IGNORECASE)
_ADDRESS_NAME = re.compile(r"(url|uri|base|endpoint|proxy|host)$", re.IGNORECASE)
_ADDRESS = re.compile(r"[a-z][\w+.:-]{0,40}://\S*", re.IGNORECASE)
_LOGIN_OR_QUERY = re.compile(r"(?<=//)[^/]*@|[?#].*", re.DOTALL)
# As in "Server=db;Password=...", whatever the setting is called.
_PAIR_IN_CONNECTION_STRING = re.compile(r"(?:^|(?<=;))\s?\w{0,20}(password|pwd|key|secret|signature)=[^;]*;?", re.I)
# In a JSON Schema, "api_key" names a parameter and holds no key. Most say that their type is "object".
_SCHEMA = frozenset({"properties", "$defs", "definitions"})
_COMPARISON = frozenset({"key", "type", "value"})


def without_credentials(settings: Any) -> Any:
    """Model settings or tool definitions as JSON data, less unset values, keys, headers and logins."""
    if isinstance(settings, str):
        return _without_login(settings, is_address=bool(_ADDRESS.fullmatch(settings)))
    if isinstance(settings, list | tuple):
        return [without_credentials(item) for item in settings]
    if not isinstance(settings, Mapping):
        plain = storable(settings)
        return without_credentials(plain) if isinstance(plain, list | dict | str) else plain
    if settings.keys() == _COMPARISON and not _is_credential(str(settings["key"])):
        return storable(settings)  # A filter of file search, whose "key" names a field.
    kept = {}
    for key, value in settings.items():
        name = str(key)
        if name in _SCHEMA or (type(value) is dict and value.get("type") == "object" and not _is_credential(name)):
            kept[name] = storable(value)
        elif value is not None and not _is_credential(name):
            value = without_credentials(value)
            is_address = isinstance(value, str) and _ADDRESS_NAME.search(name)
            kept[name] = _without_login(value, is_address=True) if is_address else value
    return kept


def _without_login(text: str, *, is_address: bool) -> str:
    text = _LOGIN_OR_QUERY.sub("", text) if is_address else text
    return _PAIR_IN_CONNECTION_STRING.sub("", text) if ";" in text and "=" in text else text


@lru_cache(1024)
def _is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(name)) and not _SETTING.search(name)
