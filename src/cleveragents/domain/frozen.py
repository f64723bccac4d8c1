"""Read-only lists and dicts, so that changing a recorded value by mistake is an error."""

from copy import deepcopy
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("a recorded value is read-only; copy.deepcopy() gives one that you can change")


class FrozenList(list[T]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __eq__(self, other: object) -> bool:
        # Equal to what was given, which may have been a tuple.
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)

    def __deepcopy__(self, memo: dict[int, Any]) -> list[T]:
        return [deepcopy(item, memo) for item in self]


class FrozenDict(dict[str, T]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, T]:
        return {key: deepcopy(item, memo) for key, item in self.items()}


NO_ITEMS: FrozenList[Any] = FrozenList()
NO_KEYS: FrozenDict[Any] = FrozenDict()


_LISTS, _DICTS = frozenset({list, FrozenList}), frozenset({dict, FrozenDict})
_CONTAINERS = _LISTS | _DICTS


def freeze(value: Any) -> Any:
    """A read-only copy of every list and dict in the value."""
    kind = type(value)
    if kind in _LISTS:
        return FrozenList([freeze(item) if type(item) in _CONTAINERS else item for item in value])
    if kind in _DICTS:
        return FrozenDict({key: freeze(item) if type(item) in _CONTAINERS else item for key, item in value.items()})
    return value
