"""A model is sent nearly the same messages and tools at every step, so only those that differ are converted again."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import orjson

from cleveragents.codec.json_data import as_checked, is_small_and_plain
from cleveragents.domain.json_walk import map_json

T = TypeVar("T")
Fields = tuple[Any, ...]
# To remember an item costs several times as much as to convert it, which a long history in a short run never repays.
_MOST_REMEMBERED_AT_ONCE = 8


def fields_of_dict(item: Any) -> Fields:
    return (*item, *item.values()) if type(item) is dict else (item,)


class _Conversion(NamedTuple):
    fields: Fields  # A copy, since a program may change an item in place.
    # Python takes 1, 1.0 and True for equal, and ignores the order of keys. So such fields are compared as JSON too.
    pick_loose: Callable[[Fields], Any] | None
    loose_json: bytes
    result: Any

    def is_of(self, fields: Fields) -> bool:
        try:
            return fields == self.fields and (
                self.pick_loose is None or orjson.dumps(self.pick_loose(fields)) == self.loose_json
            )
        except (TypeError, ValueError):
            return False  # It now holds something other than JSON data, such as an array.


class Conversions:
    """What the items of the latest list were converted to. The results are shared, so they must not be changed."""

    def __init__(self) -> None:
        self._in_order: list[_Conversion | None] = []
        self._by_id: dict[int, _Conversion | None] = {}

    def of(
        self, items: Sequence[T], convert: Callable[[T], Any], fields_of: Callable[[T], Fields] = fields_of_dict
    ) -> list[Any]:
        """Each item, converted. `fields_of` gives all that `convert` reads of one, and may include its class."""
        results, conversions = [], []
        # Many runs make only one request.
        may_remember = _MOST_REMEMBERED_AT_ONCE if self._in_order else 0
        for item, known in zip_longest(items, self._in_order[: len(items)]):
            fields = fields_of(item)
            if not (known and known.is_of(fields)):
                known = self._moved(item, fields)
            if known:
                result = known.result
            elif may_remember:
                result = as_checked(convert(item))
                known, may_remember = _remembered(fields, result), may_remember - 1
            else:
                result = convert(item)
            results.append(result)
            conversions.append(known)
        self._in_order, self._by_id = conversions, dict(zip(map(id, items), conversions, strict=True))
        return results

    def _moved(self, item: object, fields: Fields) -> _Conversion | None:
        """Trimming a history moves its messages. The identity only says what to compare the item with."""
        known = self._by_id.get(id(item))
        return known if known and known.is_of(fields) else None


def _remembered(fields: Fields, result: Any) -> _Conversion | None:
    """None for fields that are no plain data, since those cannot be relied on to show a change."""
    loose = [index for index, value in enumerate(fields) if not _compares_exactly(value)]
    pick = itemgetter(*loose) if loose else None
    if pick and not is_small_and_plain(pick(fields)):
        return None
    # A copy, because orjson leaves its bytes in a much larger allocation.
    loose_json = bytes(memoryview(orjson.dumps(pick(fields)))) if pick else b""
    return _Conversion(tuple(map_json(fields)), pick, loose_json, result)


def _compares_exactly(value: object) -> bool:
    return value is None or type(value) is str or isinstance(value, type) or (type(value) in (list, dict) and not value)
