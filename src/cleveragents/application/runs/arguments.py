"""A step's arguments: other steps among them give way to their values, and the whole gets a fingerprint."""

import dataclasses
from collections.abc import Mapping
from copy import copy, deepcopy
from functools import partial
from types import MappingProxyType
from typing import Any

from pydantic import BaseModel

from cleveragents.application.fingerprints import salted
from cleveragents.codec import json_data
from cleveragents.codec.ordinary_types import SortedSet, dataclass_fields
from cleveragents.codec.typed_values import Typed
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.steps import Step
from cleveragents.domain.settings import Settings

_UNREDACTED = Settings()
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


def resolved(value: Any, steps: list[Step[Any]], depth: int) -> Any:
    """`value` with each step in it replaced by that step's value. The steps are added to `steps`.

    Only the containers on the way to a step are copied.
    """
    # A container that appears many times is looked into once. It is held, so that no other takes its id.
    seen: dict[int, tuple[Any, Any]] = {}

    def visit(value: Any, depth: int) -> Any:
        if type(value) in _SCALARS:
            return value
        if isinstance(value, Step):
            steps.append(value)
            return step_value(value)
        if id(value) not in seen:
            parts = parts_of(value)
            if parts and depth < 0:
                raise ValidationError("a step's arguments are nested too deeply, or contain themselves")
            changed = {place: new for place, old in parts.items() if (new := visit(old, depth - 1)) is not old}
            seen[id(value)] = value, _with_parts(value, parts, changed) if changed else value
        return seen[id(value)][1]

    return visit(value, depth)


def step_value(step: Step[Any]) -> Any:
    """A copy, since a function that changes its argument is skipped on a reuse and must not affect later steps."""
    value = step.peek()
    try:
        return deepcopy(value)
    except Exception:  # Each kind of connection, lock or handle refuses in its own way, and none is ever reused.
        return value


def fingerprint(plan_id: str, value: Any, name: str, limit: int) -> int:
    """Equal for equal values. A number, so that redaction, which must not make two values equal, leaves it be."""
    data = json_data.encode(value, name, _UNREDACTED, limit, sort_keys=True)
    return salted(plan_id, data)


def fingerprint_typed(plan_id: str, value: Typed, name: str, limit: int) -> int:
    """The types count too, so that `Decimal("1")` differs from `"1"`. Without any, it is the one that 0.1.0 made."""
    plain = fingerprint(plan_id, value.data, name, limit)
    kinds = sorted((list(map(str, note.place)), note.kind) for note in value.notes)
    return fingerprint(plan_id, [plain, kinds], name, limit) if kinds else plain


def equal_but_for_set_order(data: Any, stored: Any) -> bool:
    """Release 0.1.0 listed a model's sets in any order, so its fingerprint of such arguments cannot be made again."""
    if isinstance(data, dict) and isinstance(stored, dict):
        return data.keys() == stored.keys() and all(equal_but_for_set_order(data[key], stored[key]) for key in data)
    if isinstance(data, SortedSet) and isinstance(stored, list):
        return sorted(map(repr, data)) == sorted(map(repr, stored))
    if isinstance(data, list) and isinstance(stored, list):
        return len(data) == len(stored) and all(map(equal_but_for_set_order, data, stored))
    return type(data) is type(stored) and bool(data == stored)


def parts_of(value: Any) -> Mapping[Any, Any]:
    """What a container, model or dataclass holds, by place."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple | set | frozenset):
        return dict(enumerate(value))
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclass_fields(value)
    return {}


def _with_parts(value: Any, parts: Mapping[Any, Any], changed: dict[Any, Any]) -> Any:
    if isinstance(value, BaseModel):
        return value.model_copy(update=changed)
    if isinstance(value, tuple | set | frozenset):
        return getattr(value, "_make", type(value))({**parts, **changed}.values())
    if isinstance(value, Mapping) and not isinstance(value, dict):
        return MappingProxyType({**parts, **changed})
    value = copy(value)
    # A dataclass may be frozen.
    assign = value.__setitem__ if isinstance(value, list | dict) else partial(object.__setattr__, value)
    for place, new in changed.items():
        assign(place, new)
    return value
