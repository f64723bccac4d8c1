"""Users' data as compact UTF-8 JSON: it comes back equal, or it is refused with its place."""

import json
import math
from collections.abc import Callable, Container, Iterable, Mapping
from itertools import chain
from typing import Any, NamedTuple

import orjson
from pydantic_core import from_json

from cleveragents.codec.ordinary_types import NoJsonForm, json_form, with_nulls_for_missing
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.continued import Continued
from cleveragents.domain.settings import Settings
from cleveragents.domain.texts import Redacted, RedactedJson

# From this many items on one level, it pays to look for containers that appear more than once.
_MANY_ITEMS = 50_000
# Python and Pydantic both stop converting integers at 4,300 digits.
_INTEGER_CEILING = 10**4299
_SMALL_NESTING, _SMALL_SIZE = 24, 64 * 1024


def encode(
    value: object, name: str, settings: Settings, limit: int, *, sort_keys: bool = False, kept: Container[str] = ()
) -> bytes:
    """The same bytes as `json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()`.

    Outermost keys that are in `kept` are not redacted.
    """
    if isinstance(value, RedactedJson):
        return value
    option = orjson.OPT_SORT_KEYS if sort_keys else 0
    try:
        data = None
        if _room_if_plain(value, settings.max_nesting, limit) is not None and settings.redact is None:
            try:  # noqa: SIM105 (suppress() costs a microsecond on every call)
                data = orjson.dumps(value if sort_keys else _with_known_json(value), option=option)
            except TypeError:
                pass  # A huge integer, which the converter keeps, or a fault that it locates.
        if data is None:
            data = orjson.dumps(_Converter(settings, limit, kept).convert(value, 0), option=option)
        if len(data) > limit:
            raise _TooLarge
    except _TooLarge:
        raise too_large(name, limit) from None
    except _Refused as refused:
        steps = [f"[{json.dumps(step[:40] if isinstance(step, str) else step)}]" for step in refused.path]
        place = "".join(reversed(steps if len(steps) <= 12 else [*steps[:4], "...", *steps[-8:]]))
        raise ValidationError(f"{name}{place} {refused}") from None
    return data


def encode_context(context: object, settings: Settings) -> bytes:
    """A context's JSON, fit to be kept in the cache."""
    # A copy, because orjson leaves its bytes in an allocation up to sixteen times their size.
    return bytes(memoryview(encode(context, "context", settings, settings.max_context_bytes)))


class Checked(dict[str, Any]):
    """An object that was found small, plain and storable, so `encode` need not walk it. It must not be changed."""

    __slots__ = ("size",)
    size: int


class CheckedList(list[Any]):
    """Messages with their `size_if_plain` and their JSON, which `encode` takes as they are. It must not be changed."""

    __slots__ = ("json", "size")

    def __init__(self, items: Iterable[Any], size: int, json: bytes) -> None:
        super().__init__(items)
        self.size, self.json = size, json


def _with_known_json(value: object) -> object:
    if type(value) is dict and type(messages := value.get("messages")) is CheckedList:
        return {**value, "messages": orjson.Fragment(messages.json)}
    return value


def as_checked(value: Any) -> Any:
    """The value, as a `Checked` if it can be one."""
    size = size_if_plain(value) if type(value) is dict else None
    if size is None or not _is_writable(value):
        return value
    checked = Checked(value)
    checked.size = size
    return checked


def is_small_and_plain(value: object) -> bool:
    return size_if_plain(value) is not None and _is_writable(value)


def _is_writable(plain: object) -> bool:
    try:
        orjson.dumps(plain)
    except TypeError:
        return False  # It has half a character, a huge integer or a key that is no text.
    return True


def size_if_plain(value: object, limit: int = _SMALL_SIZE) -> int | None:
    """About how many bytes it takes. None if it is over the limit, deeply nested, or more than JSON data."""
    try:
        room = _room_if_plain(value, _SMALL_NESTING, limit)
    except _TooLarge:
        return None
    return None if room is None else limit - room


def dumps(value: object, *, sort_keys: bool = False) -> bytes:
    """For data that `decode` gave, which needs no checking."""
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS if sort_keys else 0)
    except TypeError:  # It holds an integer beyond 64 bits.
        return json.dumps(value, separators=(",", ":"), ensure_ascii=False, sort_keys=sort_keys).encode()


def decode(data: str | bytes) -> Any:
    # Not orjson, which reads an integer beyond 64 bits as a float.
    return from_json(data, allow_inf_nan=False, cache_strings="keys")


class TooLarge(ValidationError):
    """A value is over its limit in bytes."""


def too_large(name: str, limit: int) -> ValidationError:
    return TooLarge(
        f"{name} is over the limit of {limit:,} bytes; shorten it, "
        "or raise max_context_bytes or max_decision_bytes in Settings"
    )


def redacted(text: str, redact: Callable[[str], str]) -> str:
    try:
        result: object = redact(text)
    except Exception as error:
        # The error's own message may quote the very text that was to be hidden.
        raise ValidationError(f"Settings.redact raised {type(error).__name__}; nothing was stored") from None
    if not isinstance(result, str):
        raise ValidationError(f"Settings.redact must return text, not {type(result).__name__}")
    return result


class _TooLarge(Exception):
    pass


class _Refused(Exception):
    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: list[str | int] = []  # Innermost step first.


def _is_ordinary(number: float) -> bool:
    """orjson writes NaN as null and spells exponents in its own way; other floats it writes as Python does."""
    return 1e-4 <= abs(number) < 1e16 or number == 0


def _room_if_plain(value: object, nesting: int, room: int) -> int | None:
    """About how many bytes are left, or None unless orjson would write it faithfully. Walks a level at a time."""
    if value is None:
        return room
    if type(value) is str and len(value) <= room:
        return room - len(value)
    level: Iterable[Any] = (value,)
    for levels_left in range(nesting, -1, -1):
        dicts, lists = [], []
        for item in level:
            kind = type(item)
            if kind is str:
                room -= len(item)
            elif kind is dict:
                dicts.append(item)
            elif kind is list or kind is tuple:
                lists.append(item)
            elif (kind is Checked or kind is CheckedList) and levels_left >= _SMALL_NESTING:
                room -= item.size
            elif kind is Redacted:
                room -= len(item)
            elif not (item is None or kind is int or kind is bool or (kind is float and _is_ordinary(item))):
                return None
        containers = dicts + lists
        count = sum(map(len, containers))
        room -= count + len(containers)
        if room < 0:
            raise _TooLarge
        if not containers:
            return room
        if count >= _MANY_ITEMS and 2 * _distinct_items(containers) <= count:
            return None  # The converter visits a shared container once, so it finds the size sooner.
        try:
            room -= sum(map(len, chain.from_iterable(dicts)))
        except TypeError:
            return None  # A key is not text, and the converter says where.
        level = chain(chain.from_iterable(map(dict.values, dicts)), chain.from_iterable(lists))
    return None


def _distinct_items(containers: list[Any]) -> int:
    return sum(map(len, dict(zip(map(id, containers), containers, strict=True)).values()))


class _Converted(NamedTuple):
    original: object  # Held so that no other object takes its id.
    form: Any
    size: int


class _Converter:
    """The careful path: turns each item into what orjson writes faithfully, or says why it cannot."""

    def __init__(self, settings: Settings, limit: int, kept: Container[str]) -> None:
        self._kept = kept
        self._redact = settings.redact
        self._nesting = settings.max_nesting
        self._room = limit
        self._converted: dict[tuple[int, int], _Converted] = {}

    def convert(self, value: Any, depth: int) -> Any:
        self._take(1)
        if isinstance(value, str):
            return self._text(value)
        if value is None or value is True or value is False:
            return value
        if isinstance(value, int):
            if abs(value) >= _INTEGER_CEILING:
                raise _Refused("is an integer of 4,300 digits or more; pass it as text")
            digits = int.__repr__(value)
            self._take(len(digits) - 1)
            return orjson.Fragment(digits)
        if isinstance(value, float):
            if not math.isfinite(value):
                raise _Refused("is NaN or infinite, which JSON cannot hold; pass None or text")
            return orjson.Fragment(float.__repr__(value))
        # An object that appears many times is converted once and counted each time.
        if known := self._converted.get((id(value), depth)):
            self._take(known.size)
            return known.form
        room = self._room
        is_container = isinstance(value, dict | list | tuple | Mapping)
        form = self._container(value, depth) if is_container else self.convert(_json_form(value), depth)
        self._converted[id(value), depth] = _Converted(value, form, room - self._room)
        return form

    def _take(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _TooLarge

    def _text(self, text: str) -> str:
        self._take(len(text))
        if self._redact and not isinstance(text, Redacted):
            text = redacted(text, self._redact)
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError as error:
                raise _Refused(
                    f"has a lone surrogate at character {error.start}, which UTF-8 cannot hold; replace it"
                ) from None
        return str.__str__(text)

    def _container(self, value: Any, depth: int) -> Any:
        if depth >= self._nesting:
            raise _Refused(f"is nested more than {self._nesting} deep, or contains itself")
        is_list = isinstance(value, list | tuple)
        items: dict[Any, Any] = {}
        for key, item in enumerate(value) if is_list else value.items():
            step = key if is_list else self._key(Redacted(key) if depth == 0 and key in self._kept else key, items)
            try:
                items[step] = self.convert(item, depth + 1)
            except _Refused as refused:
                refused.path.append(step)
                raise
        return list(items.values()) if is_list else items

    def _key(self, key: object, taken: dict[str, Any]) -> str:
        if not isinstance(key, str):
            raise _Refused(f"has a key of type {type(key).__name__}; JSON keys are text, so use str(key)")
        text = self._text(key)
        # Redaction can make two keys equal, and both values must survive.
        while text in taken:
            text = f"{text}#{len(taken) + 1}"
        return text


def _json_form(value: object) -> Any:
    if isinstance(value, Continued):
        raise _Refused("is a Continued, which stands for a whole context; pass it as context= itself")
    try:
        return json_form(with_nulls_for_missing(value))
    except NoJsonForm as problem:
        raise _Refused(str(problem)) from None
