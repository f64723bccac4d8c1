"""Finds the values that stand under a telling name in dicts and lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cleveragents.presentation.web.masking.findings import Finding, finding_at
from cleveragents.presentation.web.masking.names import inherits, is_pair, is_secret, scheme_length, telling
from cleveragents.presentation.web.masking.shapes import find_shapes

Hide = Callable[[Finding], str]
"""Notes a secret and gives its stand-in."""

_NAME_FIELDS = ("name", "key", "Name", "Key", "header", "ParameterKey")
_VALUE_FIELDS = ("value", "Value", "values", "ParameterValue")
_COMMANDS = ("mysql", "mysqldump", "mysqladmin", "sshpass", "docker", "redis-cli", "curl")


def mask_fields(fields: dict[str, Any], hide: Hide) -> dict[str, Any]:
    """With a stand-in under each telling name, also in ``{"name": ..., "value": ...}``."""
    if "logprob" in fields:
        return fields  # Its "token" is a piece of the model's text.
    masked = {name: _under(name, value, hide) if telling(name) else value for name, value in fields.items()}
    for value_field in filter(fields.__contains__, _VALUE_FIELDS):
        for name in map(fields.get, _NAME_FIELDS):
            if isinstance(name, str) and telling(name):
                masked[value_field] = _under(name, masked[value_field], hide)
    return masked


def mask_items(items: list[Any], hide: Hide) -> list[Any]:
    """With a stand-in after each telling flag of a command, and in each pair of a name and a value."""
    masked = list(items)
    for place, item in enumerate(items):
        if isinstance(item, list) and len(item) == 2 and _are_paired(item[0], item[1], among_pairs=True):
            masked[place] = [item[0], _under(item[0], item[1], hide)]
        elif place and _are_paired(name := items[place - 1], item, among_pairs=False):
            masked[place] = _under(name, item, hide)
    if items and items[0] in _COMMANDS and all(isinstance(item, str) for item in items):
        return _mask_command(masked, hide)
    return masked


def _are_paired(name: Any, value: Any, *, among_pairs: bool) -> bool:
    if not isinstance(name, str) or not isinstance(value, str | int | float) or not telling(name):
        return False
    return is_pair(name, str(value), among_pairs=among_pairs)


def _mask_command(words: list[str], hide: Hide) -> list[str]:
    """What a short flag such as ``-p`` means depends on the command, so the words are read as one line."""
    secrets = {found.end: found for found in find_shapes(" ".join(words))}
    masked, end = [], -1
    for word in words:
        end += len(word) + 1
        found = secrets.get(end)
        masked.append(word.removesuffix(found.secret) + hide(found) if found and word.endswith(found.secret) else word)
    return masked


def _under(name: str, value: Any, hide: Hide) -> Any:
    if isinstance(value, list):
        return [_under(name, item, hide) for item in value]
    if isinstance(value, dict):
        return {field: _under(name, inner, hide) if inherits(name, field) else inner for field, inner in value.items()}
    if not is_secret(name, text := str(value)):
        return value
    scheme = scheme_length(text)
    return text[:scheme] + hide(finding_at(text, scheme, len(text)))
