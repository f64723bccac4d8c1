"""Adds contexts to the table. One that only appends to an earlier one's list costs what it appends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from cleveragents.codec.dialects import is_message
from cleveragents.presentation.web.values import Cell, PackedList, ValueTable

if TYPE_CHECKING:
    from cleveragents.application.context_series import ContextSeries, GrowingContext
    from cleveragents.domain.models.core.decision import Decision

# A longer list skips the table's search for an equal value, so equal lists may be stored twice. The page still finds
# them equal, because assets/changes.js compares lists of that length item by item.
_FEW_ITEMS = 8


class ContextPacker:
    def __init__(self, series: ContextSeries, table: ValueTable) -> None:
        self._series, self._table = series, table
        self._cells: dict[str, Cell] = {}
        self._lists: WeakKeyDictionary[GrowingContext, PackedList] = WeakKeyDictionary()

    def pack(self, decision: Decision) -> Cell:
        if decision.context_snapshot is None:
            return None
        digest = decision.context_snapshot.hot_context_hash
        if digest not in self._cells or not self._series.holds(decision.decision_id):
            if (context := self._series.read(decision.decision_id)) is None:
                return None
            self._cells[digest] = self._add(context)
        return self._cells[digest]

    def _add(self, context: GrowingContext) -> Cell:
        items, name, table = context.items or [], context.name, self._table
        fields: dict[str, Any] = context.value if isinstance(context.value, dict) else {}
        if earlier := self._lists.get(context):
            added = table.number_items(items[earlier.length :], after=items[earlier.length - 1])
            packed = table.extend_list(earlier, added)
        elif len(items) > _FEW_ITEMS and not is_message(context.value) and not table.masks_field(fields, name):
            packed = table.add_list(table.number_items(items))
        else:
            return table.add(context.value)
        self._lists[context] = packed
        return table.add_around(packed, fields and {**fields, name: None}, name)
