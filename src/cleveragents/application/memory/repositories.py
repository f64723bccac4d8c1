"""The journal, the catalog and the contexts in memory. Their ports say what each method promises."""

import heapq
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, MutableMapping, Sequence
from itertools import islice
from typing import Any

from cleveragents.application.memory.facts import forget_facts
from cleveragents.application.memory.tables import Place, Shared, Tables, members_to_change, remove_member
from cleveragents.application.memory.view import View
from cleveragents.application.ports import ContextLink, PlanOfEach, PlanRow
from cleveragents.codec.turn_columns import turn_columns
from cleveragents.domain.errors import duplicate
from cleveragents.domain.journal import EMPTY, RECORDED, SUPERSEDED, Change, Entry, Head, change_of, head_of


class MemoryJournal:
    __slots__ = ("_view",)

    def __init__(self, view: View) -> None:
        self._view = view

    def append_if(self, entry: Entry, previous: bytes, *, id_given: bool) -> bool:
        tables = self._view.tables
        if self._view.shared.writer is not None or tables.lengths.get(entry.plan_id, 0) != entry.position:
            return False
        if entry.position and tables.entries[entry.plan_id, entry.position - 1].digest != previous:
            return False
        if entry.kind == RECORDED and entry.decision_id in tables.by_decision:
            return False
        try:
            _add(tables, entry)
        except BaseException:
            _add(tables, entry)  # After an interrupt there is no way back, so finish.
            raise
        return True

    def append(self, entry: Entry, *, id_given: bool) -> None:
        tables = self._view.tables
        if entry.kind == RECORDED and entry.decision_id in tables.by_decision:
            raise duplicate(entry.decision_id)
        _add(tables, entry)

    def rewrite(self, old: Entry, new: Entry) -> None:
        if (old.body, old.data) != (new.body, new.data):
            forget_facts(self._view.tables, old.plan_id)
        _unlist_context(self._view.tables, old)
        _put(self._view.tables, new)

    def rewrite_all(self, entries: Sequence[Entry]) -> None:
        for new in entries:
            self.rewrite(self._view.tables.entries[new.plan_id, new.position], new)

    def remove_plans(self, plan_ids: Collection[str]) -> None:
        tables = self._view.tables
        for plan_id in plan_ids:
            forget_facts(tables, plan_id)
            for entry in self._view.entries(plan_id, 0):
                _unlist_context(tables, entry)
                tables.by_decision.pop(entry.decision_id, None)
                del tables.entries[plan_id, entry.position]
            tables.lengths.pop(plan_id, None)

    def head(self, plan_id: str) -> Head:
        tables = self._view.tables
        length = tables.lengths.get(plan_id)
        return head_of(tables.entries[plan_id, length - 1]) if length else EMPTY

    def entries(self, plan_id: str, start: int, limit: int) -> list[Entry]:
        return list(islice(self._view.entries(plan_id, start), limit))

    def history(self, decision_id: str, plan_id: str | None = None) -> list[Entry]:
        history = self._view.history(decision_id)
        return history if history and plan_id in (None, history[0].plan_id) else []

    def changes(self, plan_id: str, start: int, end: int) -> list[Change]:
        return list(map(change_of, self._view.entries(plan_id, start, end)))

    def page(self, plan_id: str, after: int, limit: int) -> list[Change]:
        tables = self._view.tables
        positions = range(tables.lengths.get(plan_id, 0))
        start = bisect_right(positions, after + 1, key=lambda position: tables.entries[plan_id, position].recorded)
        standing = (entry.decision_id for entry in self._view.entries(plan_id, start) if entry.is_decision)
        return self.changes_of(dict.fromkeys(islice(standing, limit), plan_id))

    def page_sizes(self, plan_id: str, after: int, limit: int) -> list[int]:
        """The entries are in memory already, so reading them adds nothing."""
        return [0 for change in self.page(plan_id, after, limit) if change.kind == RECORDED]

    def changes_of(self, decisions: PlanOfEach) -> list[Change]:
        return [change_of(entry) for decision_id in decisions for entry in self.history(decision_id)]

    def ancestry(self, plan_id: str, decision_id: str) -> list[Change]:
        found: list[Change] = []
        while history := self.history(decision_id):
            found += map(change_of, reversed(history))
            decision_id = history[0].link or ""
        return found[::-1]


class MemoryCatalog:
    def __init__(self, view: View) -> None:
        self._view = view

    def plans(self, after: str, limit: int) -> list[PlanRow]:
        return self.plans_among(heapq.nsmallest(limit, [name for name in self._view.tables.lengths if name > after]))

    def plans_among(self, plan_ids: Collection[str]) -> list[PlanRow]:
        tables, found = self._view.tables, []
        for plan_id in plan_ids:
            if length := tables.lengths.get(plan_id):
                first, last = tables.entries[plan_id, 0], tables.entries[plan_id, length - 1]
                found.append(PlanRow(plan_id, head_of(last).undeleted, first.created_at, last.created_at))
        return found

    def ids_ending(self, ending: str, limit: int) -> list[str]:
        ids = sorted(decision_id for decision_id in self._view.tables.by_decision if decision_id.endswith(ending))
        return [decision_id for decision_id in ids if self._view.history(decision_id)[0].is_decision][:limit]

    def ids_waiting(self, plan_id: str | None) -> list[str]:
        view = self._view
        entries = view.tables.entries.values() if plan_id is None else view.entries(plan_id, 0)
        questions = [entry for entry in entries if (columns := turn_columns(entry)) and columns.asks]
        questions.sort(key=lambda entry: (entry.created_at, entry.plan_id, entry.position))
        return [
            e.decision_id for e in questions if all(later.kind != SUPERSEDED for later in view.history(e.decision_id))
        ]

    def ids_with_hash(self, context_hash: bytes) -> list[str]:
        tables = self._view.tables
        entries = [tables.entries[place] for place in tables.by_hash.get(context_hash, ())]
        return [e.decision_id for e in sorted(entries, key=lambda e: (e.created_at, e.plan_id, e.position))]


class MemoryContexts:
    def __init__(self, view: View) -> None:
        self._view = view

    def holder_of(self, plan_id: str, context_hash: bytes) -> int | None:
        tables = self._view.tables
        entries = (tables.entries[place] for place in tables.by_hash.get(context_hash, ()))
        return next((entry.position for entry in entries if entry.plan_id == plan_id and entry.context_delta), None)

    def chain(self, plan_id: str, position: int, floor: int) -> list[ContextLink]:
        entries, chain = self._view.tables.entries, []
        while entry := entries.get((plan_id, position)):
            chain.append(ContextLink(position, entry.context_base, entry.context_delta))
            if entry.context_base is None or not floor < entry.context_base < position:
                break
            position = entry.context_base
        return chain

    def built_on(self, plan_id: str, position: int) -> list[Entry]:
        tables = self._view.tables
        return [tables.entries[plan_id, later] for later in sorted(tables.by_base.get((plan_id, position), ()))]

    def bases(self, plan_id: str, start: int, end: int) -> dict[int, int | None]:
        return {e.position: e.context_base for e in self._view.entries(plan_id, start, end) if e.context_delta}


class MemoryShared:
    def __init__(self, view: View, stored: MutableMapping[Any, Shared], uses: MutableMapping[Place, Any]) -> None:
        self._view, self._stored, self._uses = view, stored, uses

    def of(self, *plan_ids: str) -> Callable[[Collection[Any]], dict[Any, Any]]:
        return lambda keys: {key: self._stored[key].data for key in keys if key in self._stored}

    def use(self, plan_id: str, position: int, keys: Collection[Any], make: Callable[[Any], Any]) -> None:
        self._uses[plan_id, position] = tuple(keys)
        for key in keys:
            data, users = self._stored.get(key) or Shared(make(key), 0)
            self._stored[key] = Shared(data, users + 1)

    def release(self, plan_id: str, position: int) -> None:
        for key in self._uses.pop((plan_id, position), ()):
            data, users = self._stored.pop(key)
            if users > 1:
                self._stored[key] = Shared(data, users - 1)

    def replace(self, plan_id: str, keys: Mapping[int, Collection[Any]], make: Callable[[Any], Any]) -> None:
        for position, own in keys.items():
            self.release(plan_id, position)
            if own:
                self.use(plan_id, position, own, make)

    def release_plans(self, plan_ids: Collection[str]) -> None:
        for plan_id in plan_ids:
            for entry in self._view.entries(plan_id, 0):
                self.release(plan_id, entry.position)


def _add(tables: Tables, entry: Entry) -> None:
    place = (entry.plan_id, entry.position)
    _put(tables, entry)
    if place not in (known := tables.by_decision.get(entry.decision_id, ())):
        tables.by_decision[entry.decision_id] = (*known, place)
    tables.lengths[entry.plan_id] = entry.position + 1


def _put(tables: Tables, entry: Entry) -> None:
    place = (entry.plan_id, entry.position)
    tables.entries[place] = entry
    if entry.context_hash is not None:
        members_to_change(tables.by_hash, entry.context_hash)[place] = None
    if entry.context_base is not None:
        members_to_change(tables.by_base, (entry.plan_id, entry.context_base))[entry.position] = None


def _unlist_context(tables: Tables, entry: Entry) -> None:
    if entry.context_hash is not None:
        remove_member(tables.by_hash, entry.context_hash, (entry.plan_id, entry.position))
    if entry.context_base is not None:
        remove_member(tables.by_base, (entry.plan_id, entry.context_base), entry.position)
