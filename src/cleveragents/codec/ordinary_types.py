"""The JSON form of values that programs commonly hold, such as a `Decimal`, a `Path` or a NumPy array."""

import dataclasses
import sys
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_json, to_jsonable_python

SECRETS = (Secret, SecretBytes, SecretStr)
MASK = "**********"


class NoJsonForm(Exception):
    """Its message completes a sentence that begins with the value's place."""


class SortedSet(list[Any]):
    """The items of a set, in an order that is the same in every process."""


_ADVICE: dict[type, str] = {
    bytes: "decode it or encode it as base64 text",
    bytearray: "decode it or encode it as base64 text",
    set: "pass a sorted list",
    frozenset: "pass a sorted list",
}


def json_form(value: Any) -> Any:
    """One step nearer to JSON, for a value that is no JSON type itself. What it holds may need converting too."""
    if isinstance(value, BaseModel):
        return _model_form(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclass_fields(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal | Fraction | PurePath):
        return str(value)
    if isinstance(value, timedelta):
        return to_jsonable_python(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, SECRETS):
        return MASK
    return _array_form(value)


def dataclass_fields(value: Any) -> dict[str, Any]:
    """A field that has no value yet is left out."""
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if hasattr(value, field.name)}


def with_nulls_for_missing(value: Any) -> Any:
    """In a pandas table, NaN means that a value is missing. Any other value is returned as it is."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        return value.astype(object).where(value.notna(), None)
    return value


def sorted_set(items: list[Any]) -> SortedSet:
    """`items` are already JSON data."""
    kinds = set(map(type, items))
    return SortedSet(sorted(items, key=None if kinds <= {str} or kinds <= {int, float} else to_json))


def _array_form(value: Any) -> Any:
    # A value can only come from a library that the program has imported, so none is imported here.
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        # As Python objects, times in nanoseconds would be bare numbers, and long floats would stay as they are.
        return (value.astype(str) if value.dtype.kind in "Mm" or value.dtype.char in "gG" else value).tolist()
    if pandas and isinstance(value, pandas.DataFrame):
        rows = value.astype(object).to_numpy().tolist()
        return {"columns": value.columns.tolist(), "index": value.index.tolist(), "data": rows}
    if pandas and isinstance(value, pandas.Series):
        return {"name": value.name, "index": value.index.tolist(), "data": value.tolist()}
    if pandas and value is pandas.NA:
        return None
    raise NoJsonForm(f"is {type(value).__name__}; {_ADVICE.get(type(value), 'convert it to JSON data')}")


def _model_form(model: BaseModel) -> Any:
    try:
        return _mended(model.model_dump(mode="json", warnings=False), _native_form(model))
    except Exception as error:  # The model's own serialisers can raise anything, and may quote its data.
        kind = type(model).__name__
        raise NoJsonForm(f"is a {kind} that Pydantic cannot write as JSON ({type(error).__name__})") from None


def _native_form(model: BaseModel) -> Any:
    try:
        return model.model_dump(warnings=False)
    except TypeError:
        return model  # It has a set of models, whose dicts no set can hold.


def _mended(form: Any, native: Any) -> Any:
    """Pydantic writes NaN as null, lets keys collide and lists a set in any order. A secret is put back to be seen."""
    if (form is None and isinstance(native, float)) or (isinstance(native, SECRETS) and form == MASK):
        return native
    if isinstance(form, dict) and isinstance(native, BaseModel):
        fields = dict(native)
        return {name: _mended(item, fields.get(name)) for name, item in form.items()}
    if isinstance(form, dict) and isinstance(native, dict):
        if len(form) == len(native):
            return dict(zip(form, map(_mended, form.values(), native.values()), strict=True))
        return form if all(isinstance(key, str) for key in native) else native
    if isinstance(form, list) and isinstance(native, set | frozenset):
        # Only a set of models is the model's own, and so in the order of its form.
        is_own = len(form) == len(native) and any(isinstance(item, BaseModel) for item in native)
        return sorted_set(list(map(_mended, form, native)) if is_own else form)
    if isinstance(form, list) and isinstance(native, list | tuple) and len(form) == len(native):
        return list(map(_mended, form, native))
    return form
