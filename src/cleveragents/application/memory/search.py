"""The search index in memory. The port `SearchIndex` says what each method promises."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Self

from cleveragents.application.memory.tables import Place, members_to_change, remove_member
from cleveragents.application.memory.view import View
from cleveragents.application.ports import Match
from cleveragents.codec.search_terms import index_terms
from cleveragents.domain.journal import SUPERSEDED, Entry


class MemorySearch:
    is_in_time_order = True

    def __init__(self, view: View) -> None:
        self._view = view

    def within(self, plan_id: str | None) -> Self:
        return self

    def is_behind_by(self, count: int) -> bool:
        # Beside an open transaction, scanning is quicker than waiting to write.
        return self._view.shared.writer is None and len(list(islice(self._backlog(), count))) == count

    def index_batch(self) -> bool:
        tables = self._view.tables
        for entry in self._backlog():
            self._index(entry)
        tables.indexed_lengths.update(tables.lengths)
        return False

    def finish_indexing(self) -> None:
        """There is nothing to tidy."""

    def matches(self, terms: Sequence[str], include_superseded: bool, limit: int) -> list[Match]:
        tables = self._view.tables
        found = [tables.entries[place] for place in self._places(terms)]
        found.sort(key=lambda entry: (entry.created_at, entry.decision_id), reverse=True)
        return list(islice(self._as_matches(found, include_superseded), limit))

    def count(self, terms: Sequence[str], limit: int) -> int:
        return len(list(islice(self._places(terms), limit)))

    def unindexed(self, include_superseded: bool) -> Iterator[Match]:
        return self._as_matches(self._backlog(), include_superseded)

    def forget(self, entry: Entry) -> None:
        tables = self._view.tables
        if entry.is_decision and entry.position < tables.indexed_lengths.get(entry.plan_id, 0):
            for term in _terms_of(entry):
                remove_member(tables.by_term, term, (entry.plan_id, entry.position))

    @contextmanager
    def rewriting(self, plan_id: str, positions: Collection[int]) -> Iterator[None]:
        tables = self._view.tables
        indexed = [position for position in positions if position < tables.indexed_lengths.get(plan_id, 0)]
        for position in indexed:
            self.forget(tables.entries[plan_id, position])
        yield
        for position in indexed:
            self._index(tables.entries[plan_id, position])

    def forget_plans(self, plan_ids: Collection[str]) -> None:
        for plan_id in plan_ids:
            for entry in self._view.entries(plan_id, 0):
                self.forget(entry)
            self._view.tables.indexed_lengths.pop(plan_id, None)

    def _index(self, entry: Entry) -> None:
        for term in _terms_of(entry):
            members_to_change(self._view.tables.by_term, term)[entry.plan_id, entry.position] = None

    def _places(self, terms: Sequence[str]) -> Iterator[Place]:
        rarest, *others = sorted((self._view.tables.by_term.get(term, {}) for term in terms), key=len)
        places = iter(rarest)
        for other in others:
            places = filter(other.__contains__, places)
        return places

    def _backlog(self) -> Iterator[Entry]:
        tables = self._view.tables
        for plan_id, length in tables.lengths.items():
            if (start := tables.indexed_lengths.get(plan_id, 0)) < length:
                yield from (entry for entry in self._view.entries(plan_id, start) if entry.is_decision)

    def _as_matches(self, entries: Iterable[Entry], include_superseded: bool) -> Iterator[Match]:
        for entry in entries:
            if include_superseded or all(later.kind != SUPERSEDED for later in self._view.history(entry.decision_id)):
                yield Match(entry.plan_id, entry.decision_id, entry.created_at, entry.body or "")


def _terms_of(entry: Entry) -> list[str]:
    return index_terms(entry.plan_id, entry.decision_id, entry.body or "")
