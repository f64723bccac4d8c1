"""Finds the values that stand under a telling name in dicts and lists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cleveragents.presentation.web.masking.findings import Finding, finding_at
from cleveragents.presentation.web.masking.names import (
    NAME_FIELDS,
    VALUE_FIELDS,
    fits_column,
    inherits,
    is_pair,
    is_secret,
    name_in,
    scheme_length,
    secret_columns,
    telling,
)
from cleveragents.presentation.web.masking.shapes import find_shapes

Hide = Callable[[Finding], str]
"""Notes a secret and gives its stand-in."""

_ROW_FIELDS = ("rows", "data")
_COMMANDS = ("mysql", "mysqldump", "mysqladmin", "sshpass", "docker", "redis-cli", "curl")


def is_plain(name: str) -> bool:
    """Whether `mask_fields` leaves the field of this name as it is, whatever the fields beside it."""
    return not (telling(name) or name.lower() in VALUE_FIELDS or name in _ROW_FIELDS)


def mask_fields(fields: dict[str, Any], hide: Hide) -> dict[str, Any]:
    """With a stand-in under each telling name, also in ``{"name": ..., "value": ...}``."""
    if "logprob" in fields:
        return fields  # Its "token" is a piece of the model's text.
    masked = {name: _under(name, value, hide) if telling(name) else value for name, value in fields.items()}
    for value_field in (field for field in fields if field.lower() in VALUE_FIELDS):
        for field, label in fields.items():
            if field.lower() in NAME_FIELDS and isinstance(label, str) and (name := name_in(label)):
                masked[value_field] = _under(name, masked[value_field], hide)
    for rows in filter(fields.__contains__, _ROW_FIELDS):
        if isinstance(masked[rows], list):
            masked[rows] = _mask_rows(fields.get("columns", fields.get("headers")), masked[rows], hide)
    return masked


def mask_items(items: list[Any], hide: Hide) -> list[Any]:
    """With a stand-in after each telling flag of a command, in each pair, and in each telling column."""
    masked = list(items)
    if items and isinstance(header := items[0], list) and not (len(header) == 2 and telling(str(header[0]))):
        masked[1:] = _mask_rows(header, items[1:], hide)
    for place, item in enumerate(items):
        if isinstance(item, list) and len(item) == 2 and _are_paired(item[0], item[1], among_pairs=True):
            masked[place] = [masked[place][0], _under(item[0], masked[place][1], hide)]
        elif place and _are_paired(name := items[place - 1], item, among_pairs=False):
            masked[place] = _under(name, item, hide)
    if items and items[0] in _COMMANDS and all(isinstance(item, str) for item in items):
        return _mask_command(masked, hide)
    return masked


def _mask_rows(header: Any, rows: list[Any], hide: Hide) -> list[Any]:
    is_names = isinstance(header, list) and all(isinstance(name, str) for name in header)
    if not is_names or not (columns := set(secret_columns(header, is_header=False))):
        return rows
    return [
        [
            _under(header[place], cell, hide) if place in columns and fits_column(header[place], str(cell)) else cell
            for place, cell in enumerate(row)
        ]
        if isinstance(row, list)
        else row
        for row in rows
    ]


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
