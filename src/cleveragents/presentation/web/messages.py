"""Packs what the dialects read in a message, for assets/messages.js to draw.

A message is ``[role, parts, own role, name]`` and a part is ``[kind, value, name, inner parts]``, each less the nulls
at its end. Recorded values are cells of the table, where the message itself has already put most of them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from cleveragents.codec.dialects import Part, read_parts
from cleveragents.presentation.web.masking import Masker


def pack_message(item: Any, masker: Masker, add: Callable[[Any], Any]) -> tuple[Any, ...] | None:
    """None if the item is no message. ``add`` gives the cell for a value."""

    def cell(value: Any) -> Any:
        # A reader's joined text is of a subclass of str, which the table does not take.
        return add(str(value) if isinstance(value, str) else value)

    message = read_parts(_masked_by_name(item, masker))
    return message and _trimmed(message.role, _packed(message.parts, cell), cell(message.own_role), cell(message.name))


def _packed(parts: Sequence[Part], cell: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(
        _trimmed(part.kind, cell(part.value), cell(part.name), _packed(part.inner, cell) or None) for part in parts
    )


def _masked_by_name(value: Any, masker: Masker) -> Any:
    """A part loses the neighbours that name it as a secret, so such values are masked before the message is read."""
    if isinstance(value, dict):
        return {name: _masked_by_name(each, masker) for name, each in masker.mask_fields(value).items()}
    if isinstance(value, list):
        return [_masked_by_name(each, masker) for each in masker.mask_items(value)]
    return value


def _trimmed(*fields: Any) -> tuple[Any, ...]:
    kept = list(fields)
    while kept[-1] is None:
        kept.pop()
    return tuple(kept)
