"""Reads a plan's links without building its decisions, and holds only a batch of them at a time."""

from collections.abc import Iterator
from functools import cached_property

import orjson

from cleveragents.application.ports import Transaction, spans
from cleveragents.codec import large_values
from cleveragents.codec.bodies import damaged_entry
from cleveragents.domain.frozen import NO_KEYS
from cleveragents.domain.nodes import Gap, Stub


class Stubs:
    """The decisions and gaps recorded from position `start` up to `end`, in order, as they stood at `end`.

    Each pass reads the store again, but for the batch with which the last one ended.
    """

    def __init__(self, store: Transaction, plan_id: str, start: int, end: int) -> None:
        self._store, self._plan_id = store, plan_id
        self._spans = spans(start, end)
        self._latest: tuple[tuple[int, int], list[Stub | Gap]] | None = None

    def __iter__(self) -> Iterator[Stub | Gap]:
        for span in self._spans:
            yield from self._batch(span)

    def __reversed__(self) -> Iterator[Stub | Gap]:
        for span in reversed(self._spans):
            yield from reversed(self._batch(span))

    @cached_property
    def _successors(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for span in self._spans:
            found |= self._store.links.successors(self._plan_id, *span)
        return found

    def _batch(self, span: tuple[int, int]) -> list[Stub | Gap]:
        if self._latest is None or self._latest[0] != span:
            self._latest = span, self._read(*span)
        return self._latest[1]

    def _read(self, start: int, end: int) -> list[Stub | Gap]:
        found: list[Stub | Gap] = []
        successor_of, rows = self._successors.get, self._store.links.recorded(self._plan_id, start, end)
        fetch = self._store.values.of(self._plan_id)
        for own, recorded, parent, depends_on, is_response, data in rows:
            try:
                sources = depends_on.split() if depends_on else ()
                if is_response is None:
                    found.append(Gap(own, recorded - 1, parent, sources, successor_of(own)))
                else:
                    metadata = NO_KEYS if data is None else {**orjson.loads(large_values.joined(data, fetch))}
                    found.append(Stub(own, recorded - 1, parent, sources, successor_of(own), is_response, metadata))
            except (ValueError, TypeError, LookupError, AttributeError):
                raise damaged_entry(own) from None
        return found
