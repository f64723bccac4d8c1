"""Finds the earlier sequence that a new one was most likely made from, and the stretches that they share."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T", bound=Hashable)

_REMEMBERED_ITEMS = 4_000_000


class Stretch(NamedTuple):
    """The items of a new sequence from `start` up to `end`."""

    start: int
    end: int
    source: int | None
    """Where the base has the same items, or None if they are new."""


@dataclass(frozen=True)
class Overlap(Generic[T]):
    base: int | None
    base_items: list[T]
    stretches: list[Stretch]
    """They cover the new sequence, in order."""


class Sequences(Generic[T]):
    """The sequences seen lately, by name. Choosing by content keeps interleaved conversations apart."""

    def __init__(self) -> None:
        self._items: OrderedDict[int, list[T]] = OrderedDict()
        self._last_seen_in: dict[T, int] = {}
        self._latest_names: dict[int, int] = {}  # Of the sequences that were extended, by their first names.
        self._size = 0

    def add(self, name: int, items: list[T]) -> Overlap[T]:
        base = self._closest(items)
        old = [] if base is None else self._items[base]
        self._items[name] = items
        self._last_seen_in.update(dict.fromkeys(items, name))
        self._size += len(items)
        while self._size > _REMEMBERED_ITEMS and len(self._items) > 1:
            _, oldest = self._items.popitem(last=False)
            self._size -= len(oldest)
        return Overlap(None if base is None else self._latest_names.get(base, base), old, list(_stretches(items, old)))

    def extend(self, first_name: int, name: int, added: list[T]) -> None:
        """Note that a sequence has grown and has a new name, at the cost of what it gained."""
        if first_name in self._items:
            self._items[first_name] += added
            self._items.move_to_end(first_name)
            self._latest_names[first_name] = name
            self._last_seen_in.update(dict.fromkeys(added, first_name))
            self._size += len(added)

    def _closest(self, items: list[T]) -> int | None:
        # Each item votes for the last sequence that held it. Items common to all conversations could outvote the
        # right one, so the sequences that the newest items vote for are candidates too.
        votes = Counter(map(self._last_seen_in.get, reversed(items)))
        favourites = {name for name, _ in votes.most_common(3)}.union(islice(votes, 4))
        names = sorted(name for name in favourites if name is not None and name in self._items)
        # Much longer candidates are dropped, or one shared line would make a small text scan a huge one.
        names = [name for name in names if len(self._items[name]) <= 16 * len(items)]
        if len(names) < 2:
            return names[0] if names else None
        wanted = set(items)
        return max(reversed(names), key=lambda name: len(wanted.intersection(self._items[name])))


def _stretches(new: list[T], old: list[T]) -> Iterator[Stretch]:
    if old and new[: len(old)] == old:
        yield Stretch(0, len(old), 0)
        yield Stretch(len(old), len(new), None)
        return
    first_place = dict(zip(reversed(old), range(len(old) - 1, -1, -1), strict=True))
    position = fresh = shift = 0
    while position < len(new):
        if new[position] not in first_place:
            position += 1
            continue
        places = (position + shift, first_place[new[position]])
        length, source = max((_shared_length(new, position, old, place), place) for place in places)
        if fresh < position:
            yield Stretch(fresh, position, None)
        yield Stretch(position, position + length, source)
        shift = source - position
        position = fresh = position + length
    if fresh < len(new):
        yield Stretch(fresh, len(new), None)


def _shared_length(new: list[T], start: int, old: list[T], source: int) -> int:
    """How far the two agree. Comparing slices of growing size leaves the work to C."""
    most = min(len(new) - start, len(old) - source)
    length, step = 0, 1
    while step and length < most:
        end = min(length + step, most)
        if new[start + length : start + end] == old[source + length : source + end]:
            length, step = end, step * 2
        else:
            step = (end - length) // 2
    return length
