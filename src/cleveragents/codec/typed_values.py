"""A step's value as readable JSON, with notes of the types that it takes to get the value back."""

import math
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from copy import deepcopy
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter

from cleveragents.codec.json_data import too_large
from cleveragents.codec.ordinary_types import MASK, SECRETS, NoJsonForm, SortedSet, json_form, sorted_set
from cleveragents.domain.settings import Settings

Place = list[str | int]


class TypeNote(NamedTuple):
    place: Place
    kind: str
    detail: Any = None


class Typed(NamedTuple):
    data: Any
    notes: list[TypeNote]  # Inner values first.
    is_whole: bool  # False if something was masked or left out, so that `revived` would not give the value back.


def typed(value: Any, name: str, settings: Settings, limit: int, *, lenient: bool) -> Typed:
    """What JSON cannot hold is described in words if `lenient`, and otherwise left for the encoder to refuse.

    Raises:
        ValidationError: The value has more items than `limit` bytes could hold.
    """
    walk = _Walk(name, settings.max_nesting, limit, lenient)
    return Typed(walk.convert(value, [], 0), walk.notes, walk.is_whole)


def revived(data: Any, notes: list[TypeNote]) -> Any:
    """A fresh copy of the value. Raises ImportError if it is of a library that is not installed."""
    root = [deepcopy(data)]
    for place, kind, detail in notes:
        holder: Any = root
        *path, last = [0, *place]
        for step in path:
            holder = holder[step]
        holder[last] = _REVIVERS[kind](holder[last], detail)
    return root[0]


def _array(data: Any, dtype_and_shape: Any) -> Any:
    dtype, shape = dtype_and_shape
    return import_module("numpy").array(data, dtype=dtype).reshape(shape)


def _index(labels: list[Any], dtype_and_name: Any) -> Any:
    dtype, name = dtype_and_name
    return import_module("pandas").Index(labels, dtype=dtype, name=name)


def _frame(data: Any, detail: Any) -> Any:
    frame = import_module("pandas").DataFrame(
        data["data"], _index(data["index"], detail["index"]), data["columns"], object
    )
    return frame.astype(dict(zip(data["columns"], detail["dtypes"], strict=True)))


def _series(data: Any, detail: Any) -> Any:
    index = _index(data["index"], detail["index"])
    return import_module("pandas").Series(data["data"], index, detail["dtypes"], data["name"])


_REVIVERS: dict[str, Callable[[Any, Any], Any]] = {
    "float": lambda text, _: float(text),
    "Decimal": lambda text, _: Decimal(text),
    "Fraction": lambda text, _: Fraction(text),
    "Path": lambda text, _: Path(text),
    "PurePath": lambda text, _: PurePath(text),
    "timedelta": lambda text, _: TypeAdapter(timedelta).validate_python(text),
    "bytes": lambda text, _: b64decode(text),
    "bytearray": lambda text, _: bytearray(b64decode(text)),
    "set": lambda items, _: set(items),
    "frozenset": lambda items, _: frozenset(items),
    "dict": lambda pairs, _: dict(pairs),
    "ndarray": _array,
    "DataFrame": _frame,
    "Series": _series,
}
_NOTED_AS_TEXT = (Decimal, Fraction, Path, PurePath, timedelta)


class _Plain(NamedTuple):
    """A value that needs no note. If it appears many times, it is converted once and counted each time."""

    original: object  # Held so that no other object takes its id.
    data: Any
    size: int


class _Walk:
    def __init__(self, name: str, nesting: int, limit: int, lenient: bool) -> None:
        self.notes: list[TypeNote] = []
        self.is_whole = True
        self._name, self._nesting, self._limit, self._lenient = name, nesting, limit, lenient
        self._room = limit
        self._open: set[int] = set()  # The containers on the way down, to notice one that contains itself.
        self._plain: dict[tuple[int, int], _Plain] = {}  # By id and depth.

    def convert(self, value: Any, place: Place, depth: int) -> Any:
        self._take(1)
        if isinstance(value, str):
            return self._text(value)
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else self._noted(str(float(value)), place, "float")
        if isinstance(value, SECRETS):
            self.is_whole = False
            return MASK
        if isinstance(value, bytes | bytearray):
            return self._noted(b64encode(value).decode(), place, "bytes" if isinstance(value, bytes) else "bytearray")
        if depth >= self._nesting or id(value) in self._open:
            return self._unstorable(value)
        if known := self._plain.get((id(value), depth)):
            self._take(known.size)
            return known.data
        room, notes = self._room, len(self.notes)
        self._open.add(id(value))
        try:
            data = self._compound(value, place, depth)
        except NoJsonForm:
            return self._unstorable(value)
        finally:
            self._open.discard(id(value))
        if len(self.notes) == notes:
            self._plain[id(value), depth] = _Plain(value, data, room - self._room)
        return data

    def _take(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise too_large(self._name, self._limit)

    def _compound(self, value: Any, place: Place, depth: int) -> Any:
        if isinstance(value, list | tuple):
            items = [self.convert(item, [*place, at], depth + 1) for at, item in enumerate(value)]
            return SortedSet(items) if isinstance(value, SortedSet) else items
        if isinstance(value, Mapping):
            if all(isinstance(key, str) for key in value):
                return {self._text(key): self.convert(item, [*place, key], depth + 1) for key, item in value.items()}
            return self._checked(value, [[key, item] for key, item in value.items()], "dict", None, place, depth)
        if isinstance(value, set | frozenset):
            kind = "set" if isinstance(value, set) else "frozenset"
            return self._checked(value, self._in_order(value, depth), kind, None, place, depth)
        form = _form_of(value)
        if isinstance(value, _NOTED_AS_TEXT):
            kind = next(each for each in _NOTED_AS_TEXT if isinstance(value, each)).__name__
            return self._noted(self._text(form), place, kind)
        if array := _array_note(value):
            return self._checked(value, form, *array, place, depth)
        return self.convert(form, place, depth + isinstance(value, Enum))

    def _in_order(self, items: set[Any] | frozenset[Any], depth: int) -> SortedSet:
        alone = _Walk(self._name, self._nesting, self._limit, lenient=True)
        forms = [(alone.convert(item, [], depth + 1), item) for item in items]
        places = {id(form): at for at, form in enumerate(sorted_set([form for form, _ in forms]))}
        return SortedSet(item for form, item in sorted(forms, key=lambda pair: places[id(pair[0])]))

    def _checked(self, value: Any, form: Any, kind: str, detail: Any, place: Place, depth: int) -> Any:
        """Such a value has more ways to differ than a note can hold, so it is tried whether it comes back equal."""
        first = len(self.notes)
        data = self._noted(self.convert(form, place, depth), place, kind, detail)
        own_notes = [note._replace(place=note.place[len(place) :]) for note in self.notes[first:]]
        try:
            self.is_whole &= _are_equal(value, revived(data, own_notes))
        except (TypeError, ValueError, LookupError, OverflowError):
            self.is_whole = False
        return data

    def _noted(self, data: Any, place: Place, kind: str, detail: Any = None) -> Any:
        self.notes.append(TypeNote(place, kind, detail))
        return data

    def _text(self, text: str) -> str:
        if not self._lenient or text.isascii():
            return text
        storable = text.encode(errors="replace").decode()
        self.is_whole &= storable == text
        return storable

    def _unstorable(self, value: Any) -> Any:
        self.is_whole = False
        # Never its repr, which for a client can show a key.
        return f"<{type(value).__name__}>" if self._lenient else value


def _form_of(value: Any) -> Any:
    try:
        return json_form(value)
    except NoJsonForm as problem:
        if not isinstance(value, BaseModel):
            raise
        try:
            return value.model_dump(warnings=False)  # It may hold what only a note can keep, such as binary data.
        except Exception:  # The model's own serialisers can raise anything.
            raise problem from None


def _array_note(value: Any) -> tuple[str, Any] | None:
    """The kind and detail of a NumPy or pandas container."""
    if hasattr(value, "index") and hasattr(value, "dtypes"):
        index = [str(value.index.dtype), value.index.name if isinstance(value.index.name, str) else None]
        if hasattr(value, "columns") and value.ndim == 2:
            return "DataFrame", {"index": index, "dtypes": list(map(str, value.dtypes))}
        return "Series", {"index": index, "dtypes": str(value.dtypes)}
    if hasattr(value, "dtype") and isinstance(value, import_module("numpy").ndarray):
        return "ndarray", [value.dtype.str, list(value.shape)]
    return None


def _are_equal(value: Any, again: Any) -> bool:
    if hasattr(value, "equals"):
        return bool(value.equals(again))
    if hasattr(value, "dtype"):
        return type(value) is type(again) and bool(
            import_module("numpy").array_equal(value, again, equal_nan=value.dtype.kind in "fcMm")
        )
    # A dict's items may hold NaN, which equals nothing; they have been looked at one by one.
    return bool(value.keys() == again.keys() if isinstance(value, Mapping) else value == again)
