"""Picks from a table of values the entries that a tab needs and does not have yet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from cleveragents.presentation.web.values import ValueTable


class SentValues:
    def __init__(self, table: ValueTable) -> None:
        self._table = table
        self._sent: set[int] = set()

    def missing(self, cells: Iterable[Any]) -> dict[str, dict[int, Any]]:
        """What it takes to unpack these cells, by entry number. From now on that counts as sent."""
        entries: dict[int, Any] = {}
        messages: dict[int, Any] = {}
        wanted = list(_numbers_in(cells))
        while wanted:
            if (number := wanted.pop()) in self._sent or not 0 <= number < len(self._table.entries):
                continue
            self._sent.add(number)
            entries[number] = entry = self._table.entries[number]
            if isinstance(entry, tuple) and entry[0] != "n":
                _, base, *steps = entry
                if any(isinstance(step, int) for step in steps):
                    wanted.append(base)
                wanted += _numbers_in(cell for step in steps if isinstance(step, tuple) for cell in step)
            if message := self._table.messages.get(number):
                messages[number] = message
                wanted += _numbers_in(message)
        return {"table": entries, "messages": messages}


def _numbers_in(cells: Iterable[Any]) -> Iterator[int]:
    """A row's list of one place looks like a cell too, which costs no more than an entry that is sent early."""
    for cell in cells:
        if isinstance(cell, list | tuple):
            if len(cell) == 1 and type(cell[0]) is int:
                yield cell[0]
            else:
                yield from _numbers_in(cell)
        elif isinstance(cell, dict):
            yield from _numbers_in(cell.values())
