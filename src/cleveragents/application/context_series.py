"""Reads a plan's contexts one after another, each at the cost of what it adds to an earlier one."""

from __future__ import annotations

from collections import OrderedDict
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from cleveragents.application import queries
from cleveragents.application.ports import Transaction, all_entries
from cleveragents.application.recent_contexts import RecentContexts
from cleveragents.codec.contexts import delta
from cleveragents.codec.contexts.growth import MESSAGES, added_items, list_end
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.journal import Entry
from cleveragents.domain.settings import MIB

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

_MOST_OPEN = 64
_MOST_BYTES = 32 * MIB


class GrowingContext:
    """A parsed context. Reading a later one that only adds to its list changes it, in place, into that one.

    Attributes:
        value: The context, which its readers must not change.
        name: The key of its list: that of the messages, or else of the longest. Empty if there is no such key.
        items: That list, or the context itself if it is one. None if it has no list.
        size: The length of its JSON.
    """

    def __init__(self, data: bytes) -> None:
        self.value = queries.parsed_context(data)
        fields = self.value if isinstance(self.value, dict) else {}
        lists = {name: value for name, value in fields.items() if isinstance(value, list)}
        self.name = MESSAGES if MESSAGES in lists else max(lists, key=lambda name: len(lists[name]), default="")
        self.items: list[Any] | None = self.value if isinstance(self.value, list) else lists.get(self.name)
        self.size, self._first_data = len(data), data

    @cached_property
    def _first_end(self) -> int | None:
        return list_end(self._first_data, self.name)

    def grow(self, at: int, text: bytes) -> bool:
        """Put text into its JSON, if all that this does is to add items to the end of its list."""
        if self.items is None or at - (self.size - len(self._first_data)) != self._first_end:
            return False
        if not (added := added_items(text, was_empty=not self.items)):
            return False
        self.items += added
        self.size += len(text)
        return True


class _Stored(NamedTuple):
    digest: bytes
    size: int


class _Insertion(NamedTuple):
    """How a context is made from the one whose hash is `base`."""

    base: bytes
    at: int
    text: bytes


class _Growth:
    """What a pass over a plan finds. It holds only contexts that match their hashes."""

    def __init__(self, plan_id: str) -> None:
        self.digests: dict[str, bytes] = {}  # By decision.
        self.insertions: dict[bytes, _Insertion] = {}  # By the hash of what each makes.
        self._plan_id, self._contexts = plan_id, RecentContexts(plan_id, _MOST_BYTES)
        self._intact: dict[int | None, _Stored] = {}
        self._last_position: int | None = None

    def read_on(self, store: Transaction) -> None:
        """Take in the entries that it has not seen."""
        start = () if self._last_position is None else (self._last_position + 1,)
        for entry in all_entries(store.decisions, self._plan_id, *start):
            # Whoever asks for a damaged context is sent to the service, which raises the error again.
            with suppress(CorruptRecordError):
                self._note(store, entry)
            self._last_position = entry.position

    def _note(self, store: Transaction, entry: Entry) -> None:
        if entry.context_delta is None:
            return
        tip = self._contexts.load_entry(store, entry)
        data, end = tip.version.data, tip.version.added.new_end
        self.digests[entry.decision_id] = tip.digest
        base, self._intact[entry.position] = self._intact.get(entry.context_base), _Stored(tip.digest, len(data))
        if base and len(data) > base.size and delta.is_insertion(entry.context_delta):
            start = end - (len(data) - base.size)
            self.insertions.setdefault(tip.digest, _Insertion(base.digest, start, data[start:end]))


class ContextSeries:
    """The contexts of one plan. They may be read in any order, and are cheapest in that of their conversations."""

    def __init__(self, svc: DecisionService, plan_id: str) -> None:
        self._svc, self._plan_id = svc, plan_id
        self._open: OrderedDict[bytes, GrowingContext] = OrderedDict()  # By hash, the latest last.

    def read(self, decision_id: str) -> GrowingContext | None:
        """None if no context was kept. It raises what `DecisionService.get_context` does."""
        digest = self._growth.digests.get(decision_id)
        context = self._grown_into(digest) if digest else None
        if context is None:
            if (data := self._svc.get_context_bytes(decision_id)) is None:
                return None
            context = GrowingContext(data)
        if digest:
            self._open[digest] = context
            size = sum([each.size for each in self._open.values()]) - context.size
            while size > _MOST_BYTES or len(self._open) > _MOST_OPEN:
                size -= self._open.popitem(last=False)[1].size
        return context

    def get_context(self, decision_id: str) -> Any:
        """Like the service's method, but the value is shared, and is valid only until the next reading."""
        context = self.read(decision_id)
        return context.value if context else None

    def holds(self, decision_id: str) -> bool:
        """Whether the decision's context was kept and is intact."""
        return decision_id in self._growth.digests

    def catch_up(self) -> None:
        """Learn of the contexts that were added since. After an erasure it takes a new series."""
        self._svc._backend.read.consistent(self._growth.read_on, self._plan_id)

    @cached_property
    def _growth(self) -> _Growth:
        def read(store: Transaction) -> _Growth:
            growth = _Growth(self._plan_id)
            growth.read_on(store)
            return growth

        return self._svc._backend.read.consistent(read, self._plan_id)

    def _grown_into(self, digest: bytes) -> GrowingContext | None:
        """Take the open context that this one grew from, and grow it."""
        steps: list[_Insertion] = []
        while digest not in self._open:
            step = self._growth.insertions.get(digest)
            if step is None or (steps and step.at + len(step.text) != steps[-1].at):
                return None
            steps.append(step)
            digest = step.base
        if steps and not self._open[digest].grow(steps[-1].at, b"".join([step.text for step in reversed(steps)])):
            return None
        return self._open.pop(digest)
