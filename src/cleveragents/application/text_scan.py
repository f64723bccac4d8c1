"""Finds the decisions that hold a text, by reading what is stored once and building no more than it must."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from operator import attrgetter

from cleveragents.application.ports import PlanOfEach, StoredContext, StoredFields, Transaction
from cleveragents.application.step_places import Step, conversations_of
from cleveragents.codec import entry_text, large_values
from cleveragents.codec.bodies import damaged_entry
from cleveragents.codec.contexts import chunks, compression, delta
from cleveragents.codec.contexts.walk import Context, Span, walk
from cleveragents.codec.exact_text import ExactText
from cleveragents.domain.journal import OUTCOME
from cleveragents.domain.settings import LARGEST_VALUE, MIB

_CHUNK_BYTES_KEPT = 64 * MIB
# A shorter chunk is quicker to read again than to step around.
_CHUNK_WORTH_SKIPPING = 8 * 1024
_SHORT_OPENING = 16 * chunks.KEY_SIZE
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError)


class TextScan:
    """One search for a text, in one state of a store. It remembers what it saw in shared chunks and large values.

    It does not read native replies and results, and it does not match a text that was cut short.
    """

    def __init__(self, store: Transaction, text: str) -> None:
        self._store = store
        self._wanted = ExactText(text)
        self._chunks: dict[bytes, tuple[bytes, bool]] = {}  # Each one's text, and whether to look at it again.
        self._chunk_bytes = 0
        self._value_may_hold: dict[str, bool] = {}
        self._large_data_holds: dict[tuple[int, str], bool] = {}

    def labelled(self, plan_ids: Collection[str]) -> set[str]:
        """Those of these plans that have the text in a label's name or value."""
        text = self._wanted.text
        labels = self._store.texts.labels(plan_ids)
        return {plan_id for plan_id, name, value in labels if text in name or text in value}

    def decisions(self, plan_ids: Collection[str]) -> PlanOfEach:
        """The decisions of these plans that hold the text, or at which it entered a conversation."""
        rows = self._store.texts.fields(plan_ids, self._wanted.clues)
        found = {row.decision_id: row.plan_id for row in rows if self._is_in_fields(row)}
        for plan_id, links in self._contexts(plan_ids):
            found |= dict.fromkeys(self._first_to_see(plan_id, links), plan_id)
        return found

    def plans(self, plan_ids: Collection[str]) -> set[str]:
        """Those of these plans in which `decisions` would find one. Each is decoded only as far as its first match."""
        found: set[str] = set()
        for row in self._store.texts.fields(plan_ids, self._wanted.clues):
            if row.plan_id not in found and self._is_in_fields(row):
                found.add(row.plan_id)
        others = self._contexts(set(plan_ids) - found)
        return found | {plan_id for plan_id, links in others if next(self._marked(links), None)}

    def _contexts(self, plan_ids: Collection[str]) -> list[tuple[str, list[StoredContext]]]:
        stored = self._store.texts.contexts(plan_ids)
        plans = [(plan_id, list(links)) for plan_id, links in groupby(stored, attrgetter("plan_id"))]
        # Most plans have chunks only in their first context, so one statement serves them all.
        openings = [links[0] for _, links in plans if len(links[0].context_delta) < _SHORT_OPENING]
        with suppress(*_DAMAGE):  # The walk meets the same damage, and knows whose it is.
            self._load_chunks(plan_ids, {key for link in openings for key in delta.unpack(link.context_delta).keys})
        return plans

    def _is_in_fields(self, row: StoredFields) -> bool:
        try:
            return (
                (self._may_be_in(row.body) and self._is_in(entry_text.of_body(row.kind, row.body or "")))
                or (self._may_be_in(row.snapshot) and self._is_in(entry_text.of_snapshot(row.snapshot or "")))
                or (row.data is not None and self._is_in_data(row.plan_id, row.kind, row.data))
            )
        except _DAMAGE:
            raise damaged_entry(row.decision_id) from None

    def _may_be_in(self, stored: str | None) -> bool:
        return stored is not None and self._wanted.may_be_in(stored.encode())

    def _is_in(self, content: object) -> bool:
        return self._wanted.is_in_json(json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode())

    def _is_in_data(self, plan_id: str, kind: int, data: str) -> bool:
        if large_values.is_split(data):
            if (kind, data) not in self._large_data_holds:
                self._large_data_holds[kind, data] = self._is_in_large_data(plan_id, kind, data)
            return self._large_data_holds[kind, data]
        return self._wanted.is_in_json(data.encode()) and (kind == OUTCOME or self._is_in(entry_text.of_metadata(data)))

    def _is_in_large_data(self, plan_id: str, kind: int, data: str) -> bool:
        """Data is split between its strings, so a match lies within one piece."""
        keys, fetch = large_values.keys_in(data), self._store.values.of(plan_id)
        if unseen := {key for key in keys if key not in self._value_may_hold}:
            self._value_may_hold |= {key: self._may_be_in(value) for key, value in fetch(unseen).items()}
        if any(self._value_may_hold[key] for key in keys) or any(map(self._may_be_in, large_values.around(data))):
            return self._is_in_data(plan_id, kind, large_values.joined(data, fetch))
        return False

    def _marked(self, links: Sequence[StoredContext]) -> Iterator[tuple[str, Context, bool]]:
        """Each decision whose context may hold the text, and whether that is certain, as it is for the first.

        A context is marked when an edit brings the text in. Those built on it inherit the mark without being read.
        """
        is_in, reach = self._wanted.is_in_json, self._wanted.reach
        contexts = walk(links, partial(self._read_chunks, links[0].plan_id))
        for link in links:
            try:
                context, spans = next(contexts)
                was_marked = context.is_marked
                for start, end in () if was_marked else spans:
                    if is_in(context.data, max(0, start - reach), end + reach, entry_text.MESSAGE_KEYS):
                        context.is_marked = True
                        break
            except _DAMAGE:
                raise damaged_entry(link.decision_id) from None
            if context.is_marked:
                yield link.decision_id, context, not was_marked

    def _first_to_see(self, plan_id: str, links: Sequence[StoredContext]) -> list[str]:
        """A context that inherited its mark is read whole only if it would be the first of its conversation."""
        steps: dict[str, Step] = {}
        first: dict[str | None, Step] = {}
        for decision_id, context, is_certain in self._marked(links):
            try:
                steps = steps or conversations_of(self._store, plan_id)
                step = steps[decision_id]
                earliest = first.get(step.conversation)
                if earliest is None or step.number < earliest.number:
                    if is_certain or self._wanted.is_in_json(context.data, own_keys=entry_text.MESSAGE_KEYS):
                        first[step.conversation] = step
                    else:
                        context.is_marked = False
            except _DAMAGE:
                raise damaged_entry(decision_id) from None
        return [step.decision_id for step in first.values()]

    def _load_chunks(self, plan_ids: Collection[str], keys: Collection[bytes]) -> None:
        if self._chunk_bytes > _CHUNK_BYTES_KEPT:
            self._chunks, self._chunk_bytes = {}, 0
        if unseen := {key for key in keys if key not in self._chunks}:
            for key, stored in self._store.chunks.of(*plan_ids)(unseen).items():
                text = compression.decompress(stored, chunks.LARGEST_CHUNK)
                self._chunks[key] = text, len(text) < _CHUNK_WORTH_SKIPPING or self._wanted.may_be_in(text)
                self._chunk_bytes += len(text)

    def _read_chunks(self, plan_id: str, keys: Sequence[bytes]) -> tuple[bytes, list[Span]]:
        self._load_chunks([plan_id], keys)
        pieces = [self._chunks[key] for key in keys]
        if sum([len(text) for text, _ in pieces]) > LARGEST_VALUE:
            raise ValueError("the chunks do not fit")
        return b"".join([text for text, _ in pieces]), list(_around_skipped(pieces))


def _around_skipped(pieces: Sequence[tuple[bytes, bool]]) -> Iterator[Span]:
    """Between two skipped chunks the span is empty, which still has their seam looked at."""
    start = at = 0
    for text, is_notable in pieces:
        if not is_notable:
            yield start, at
            start = at + len(text)
        at += len(text)
    yield start, at
