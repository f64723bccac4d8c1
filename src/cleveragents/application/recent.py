"""What one run leaves for a later run of the same process."""

from collections import OrderedDict
from typing import Generic, TypeVar

_T = TypeVar("_T")
_MOST = 10_000


class Recent(Generic[_T]):
    """Values by key. The oldest are forgotten, since the later run may never come."""

    def __init__(self) -> None:
        self._values: OrderedDict[str, _T] = OrderedDict()

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def get(self, key: str) -> _T | None:
        return self._values.get(key)

    def put(self, key: str, value: _T) -> None:
        self._values[key] = value
        if len(self._values) > _MOST:
            self._values.popitem(last=False)

    def take(self, key: str) -> _T | None:
        return self._values.pop(key, None)
