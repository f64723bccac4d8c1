"""Erases a text from a plan's contexts, in order, and encodes again those whose stored form has to change."""

import re
from typing import Any, NamedTuple

from cleveragents.application.erasure.texts import TextEraser, with_distinct_keys
from cleveragents.application.ports import Transaction
from cleveragents.application.queries import parsed_context
from cleveragents.application.recent_contexts import RecentContexts
from cleveragents.codec.contexts import tips
from cleveragents.codec.contexts.compression import compress
from cleveragents.codec.contexts.diff import shared_start
from cleveragents.codec.contexts.tips import Tip
from cleveragents.domain.journal import Entry
from cleveragents.domain.settings import MIB

_BUDGET = 32 * MIB
_MOST_AT_HAND = 64
# No closing quotation mark has a letter after it, so these places are outside every string.
_OBJECT_START = re.compile(rb'\{(?="[A-Za-z])')
_STRING_START = re.compile(rb'[{,]"[A-Za-z]')


class _Erased(NamedTuple):
    data: bytes  # Keys that have become equal are still equal here.
    has_changed_keys: bool


class _Context(NamedTuple):
    old: bytes
    erased: _Erased
    tip: Tip  # As it will be stored.


class ContextEraser:
    """A context mostly repeats its base, so only what follows their common start is searched.

    Attributes:
        chunks: By key, the compressed chunks that the new forms need.
        chunk_keys: By position, those that each newly encoded context needs.
    """

    def __init__(self, plan_id: str, eraser: TextEraser) -> None:
        self._eraser = eraser
        self._stored = RecentContexts(plan_id, _BUDGET)
        self._at_hand: dict[int | None, _Context] = {}  # By position, oldest first.
        self._pieces: dict[bytes, _Erased] = {}
        self._pieces_size = 0
        self._new_hashes: dict[int | None, bytes] = {}  # By position, of each context that is stored anew.
        self.chunks: dict[bytes, bytes] = {}
        self.chunk_keys: dict[int, list[bytes]] = {}

    def erased(self, store: Transaction, entry: Entry) -> Entry:
        """The entry with its context as it is to be stored. Entries must come in order."""
        position, base = entry.position, entry.context_base
        if not entry.context_delta:
            if base not in self._new_hashes:
                return entry
            self._new_hashes[position] = self._new_hashes[base]
            return entry._replace(context_hash=self._new_hashes[base])
        tip = self._stored.load(store, position, entry.context_hash)
        old, earlier = bytes(tip.version.data), self._at_hand.get(base)
        erased = self._after(earlier, old) if earlier else self._whole(old)
        if erased.data != old or base in self._new_hashes:
            data = with_distinct_keys(erased.data.decode()).encode() if erased.has_changed_keys else erased.data
            others = [each.tip for each in reversed(self._at_hand.values()) if each is not earlier]
            bases = [earlier.tip, *others] if earlier else others
            encoded = tips.as_edits(bases, position, data, tips.extended_by(bases[: tips.TIPS_COMPARED], data))
            assert encoded.tip
            tip, self._new_hashes[position], self.chunk_keys[position] = encoded.tip, encoded.digest, [*encoded.chunks]
            self.chunks |= {key: compress(text) for key, text in encoded.chunks.items() if key not in self.chunks}
            entry = entry._replace(context_hash=encoded.digest, context_base=encoded.base, context_delta=encoded.delta)
        self._keep(position, _Context(old, erased, tip))
        return entry

    def as_stored(self, store: Transaction, entry: Entry) -> Any:
        """An entry's context before the erasure, or None if it has none."""
        if entry.context_delta is None:
            return None
        return parsed_context(bytes(self._stored.load(store, entry.position, entry.context_hash).version.data))

    def _after(self, earlier: _Context, data: bytes) -> _Erased:
        cut = _last_start(data, shared_start(earlier.old, data))
        kept = len(earlier.erased.data) - len(self._whole(earlier.old[cut:]).data) if cut else 0
        rest = self._whole(data[cut:])
        joined = b"".join([memoryview(earlier.erased.data)[:kept], rest.data])
        return _Erased(joined, rest.has_changed_keys or (cut > 0 and earlier.erased.has_changed_keys))

    def _whole(self, data: bytes) -> _Erased:
        pieces = [self._pieces.get(piece) or self._piece(piece) for piece in _OBJECT_START.split(data)]
        return _Erased(b"{".join([each.data for each in pieces]), any(each.has_changed_keys for each in pieces))

    def _piece(self, piece: bytes) -> _Erased:
        """It is remembered, since a context that differs early on, as by a clock, still repeats most messages."""
        before = self._eraser.keys_changed
        data = self._eraser.tokens(piece.decode(), is_protocol=True).encode()
        if self._pieces_size > _BUDGET:
            self._pieces, self._pieces_size = {}, 0
        self._pieces_size += len(piece) + 200
        self._pieces[piece] = erased = _Erased(piece if data == piece else data, self._eraser.keys_changed != before)
        return erased

    def _keep(self, position: int, context: _Context) -> None:
        at_hand = self._at_hand
        at_hand[position] = context
        size = sum([len(each.old) for each in at_hand.values()])
        while len(at_hand) > _MOST_AT_HAND or (len(at_hand) > 1 and 2 * size > _BUDGET):
            size -= len(at_hand.pop(next(iter(at_hand))).old)


def _last_start(data: bytes, end: int) -> int:
    """The last place before `end` where a key or an item of a list is certain to begin."""
    reach = 256
    while not (found := [*_STRING_START.finditer(data, max(0, end - reach), end)]) and reach < end:
        reach *= 8
    return found[-1].start() if found else 0
