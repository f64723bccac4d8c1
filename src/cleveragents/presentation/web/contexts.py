"""Adds contexts to the table. One that only appends to a recent one's list is not parsed again."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from cleveragents.codec.contexts.growth import added_items, list_end
from cleveragents.codec.dialects import is_message
from cleveragents.presentation.web.values import Cell, ValueTable

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

_CONVERSATIONS = 8
# A longer list skips the table's search for an equal value, so equal lists may be stored twice. The page still finds
# them equal, because assets/changes.js compares lists of that length item by item.
_FEW_ITEMS = 8


@dataclass(frozen=True, eq=False)
class _Conversation:
    """A context around its longest list, which is the context itself or the field ``name`` of it."""

    data: bytes
    end: int
    """The offset in `data` of the list's closing bracket."""
    items: list[int]
    last_item: Any
    fields: dict[str, Any]
    name: str


class ContextPacker:
    def __init__(self, svc: DecisionService, table: ValueTable) -> None:
        self._svc, self._table = svc, table
        self._cells: dict[str, Cell] = {}
        self._recent: deque[_Conversation] = deque(maxlen=_CONVERSATIONS)

    def pack(self, decision: Decision) -> Cell:
        data = self._svc.get_context_bytes(decision.decision_id)
        if data is None or decision.context_snapshot is None:
            return None
        digest = decision.context_snapshot.hot_context_hash
        if digest not in self._cells:
            self._cells[digest] = self._continue(data) or self._begin(decision, data)
        return self._cells[digest]

    def _continue(self, data: bytes) -> Cell:
        for earlier in self._recent:
            if added := added_items(earlier.data, earlier.end, data):
                self._recent.remove(earlier)
                items = earlier.items + self._table.number_items(added, after=earlier.last_item)
                end = earlier.end + len(data) - len(earlier.data)
                return self._add(replace(earlier, data=data, end=end, items=items, last_item=added[-1]))
        return None

    def _begin(self, decision: Decision, data: bytes) -> Cell:
        context = self._svc.get_context(decision.decision_id)
        fields = context if isinstance(context, dict) else {}
        lists = [(name, value) for name, value in fields.items() if isinstance(value, list)]
        name, items = max(lists, key=lambda field: len(field[1]), default=("", context))
        is_long = isinstance(items, list) and len(items) > _FEW_ITEMS and not is_message(context)
        if is_long and not self._table.masks_field(fields, name) and (end := list_end(data, name)):
            numbers, others = self._table.number_items(items), fields and {**fields, name: None}
            return self._add(_Conversation(data, end, items=numbers, last_item=items[-1], fields=others, name=name))
        return self._table.add(context)

    def _add(self, conversation: _Conversation) -> Cell:
        self._recent.appendleft(conversation)
        return self._table.add_list(conversation.items, conversation.fields, conversation.name)
