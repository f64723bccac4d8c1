"""Stores each context as edits to the most similar recent one of its plan, and rebuilds it."""

import heapq
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from cleveragents.application.ports import ContextLink, Transaction
from cleveragents.codec.contexts import delta
from cleveragents.codec.contexts.compression import compress
from cleveragents.codec.contexts.delta import NOTHING, Version
from cleveragents.codec.contexts.diff import Edit, diff
from cleveragents.codec.expansion import Allowance
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.journal import Entry
from cleveragents.domain.settings import MIB

_MOST_TIPS = 64
_TIPS_COMPARED = 8
_ENTRIES_RECALLED = 512
# New text goes into shared chunks when it opens a conversation and is this long, or is huge in any place.
_SHARED_OPENING = 2048
_SHARED_ANYWHERE = delta.LARGEST_CONTINUATION
# Rebuilding a context may take this much effort, whatever the plan's length; past it a new chain starts.
_EFFORT_ALLOWED = 2 * MIB
_EFFORT_ALLOWED_PER_BYTE = 16


class Tip(NamedTuple):
    """The latest context of one conversation."""

    position: int
    version: Version
    digest: bytes
    mark: int  # Just short of the end of its newest text: a context that continues it keeps this place.
    hasher: Any  # SHA-256 of the bytes before `mark`.
    size: int


class Encoded(NamedTuple):
    digest: bytes
    base: int | None
    delta: bytes
    chunks: dict[bytes, bytes]
    tip: Tip | None = None
    continues: Tip | None = None


class Contexts:
    """The recent contexts of one plan, within a budget of bytes."""

    def __init__(self, plan_id: str, budget: int, allowance: Allowance | None = None) -> None:
        self._plan_id = plan_id
        self._budget = budget
        self._allowance = allowance  # Charged for each context that is rebuilt.
        self._tips: list[Tip] = []  # Newest first.
        self.size = 0
        # Entries before this position have been looked at for tips.
        self.seen = 0
        # The size of the plan's largest context, if all were recorded here. A larger one has no equal.
        self._largest: float = 0

    def encode(self, store: Transaction, position: int, data: bytes) -> Encoded:
        """How to store a context in the entry about to be added at `position`."""
        if self.seen < position:
            self._recall(store, position)
        extended = self._extended_by(data)
        if len(data) <= self._largest:
            digest = _hashed(data, len(data), extended)[0]
            holder = next((tip.position for tip in self._tips if tip.digest == digest), None)
            if holder is None:
                holder = store.contexts.holder_of(self._plan_id, digest)
            # A damaged twin must not take a new context down with it.
            with suppress(CorruptRecordError):
                if holder is not None and holder < position and self.load(store, holder, digest):
                    return Encoded(digest, holder, b"", {})
        return self._as_edits(position, data, extended)

    def stored(self, store: Transaction, position: int, encoded: Encoded) -> None:
        if encoded.chunks:
            store.contexts.use_chunks(
                self._plan_id, position, encoded.chunks, lambda key: compress(encoded.chunks[key])
            )
        if encoded.tip:
            self._keep(encoded.tip, encoded.continues)

    def load(self, store: Transaction, position: int, digest: bytes | None) -> bytes:
        """The context of the entry at `position`, checked against `digest`."""
        known = {tip.position: tip for tip in self._tips}
        tip = known.get(position)
        kept = effort = 0
        try:
            if tip is None:
                start, chain = self._chain(store, position, known)
                effort = delta.LINK_EFFORT * len(chain)
                tip = _rebuilt(store, start, chain)
                if tip is not start:
                    kept = len(tip.version.data)
                    effort += tip.version.effort - (start.version.effort if start else 0)
                if tip.digest == digest:
                    self._keep(tip, start)
        except (ValueError, LookupError, TypeError):
            tip = None
        if tip is None or tip.digest != digest:
            raise CorruptRecordError(
                f"the context stored at entry {position} of its plan is damaged; run verify() and restore a backup"
            )
        if self._allowance:
            self._allowance.spend(kept=kept, effort=effort)
        return tip.version.data

    def detach(self, store: Transaction, entry: Entry) -> None:
        """Re-encode the contexts whose stored form needs an entry's, so that it can be erased."""
        writer = Contexts(self._plan_id, self._budget)
        waiting = [
            (dependent.position, dependent) for dependent in store.contexts.built_on(self._plan_id, entry.position)
        ]
        if waiting and entry.context_base is not None:
            writer._load_quietly(store, entry.context_base)
        heirs: dict[bytes | None, int] = {}
        rewrites: list[tuple[Entry, Encoded]] = []
        while waiting:
            position, dependent = heapq.heappop(waiting)
            if dependent.context_hash in heirs:
                rewrites.append((dependent, Encoded(b"", heirs[dependent.context_hash], b"", {})))
                continue
            try:
                data = self.load(store, position, dependent.context_hash)
            except CorruptRecordError:
                continue  # Already lost, and no reason to refuse an erasure.
            encoded = writer._as_edits(position, data, writer._extended_by(data))
            assert encoded.tip
            writer._keep(encoded.tip, encoded.continues)
            heirs[dependent.context_hash] = position
            rewrites.append((dependent, encoded._replace(tip=None, continues=None)))
            for later in store.contexts.built_on(self._plan_id, position):
                if delta.is_continuation(later.context_delta):
                    heapq.heappush(waiting, (later.position, later))
        # Only now: a continuation cannot be read once the entry before it has changed.
        for dependent, encoded in rewrites:
            store.contexts.release_chunks(self._plan_id, dependent.position)
            store.decisions.rewrite(
                dependent, dependent._replace(context_base=encoded.base, context_delta=encoded.delta)
            )
            writer.stored(store, dependent.position, encoded)
        store.contexts.release_chunks(self._plan_id, entry.position)

    def _extended_by(self, data: bytes) -> Tip | None:
        best = None
        for tip in self._tips:
            if (best is None or tip.mark > best.mark) and data.startswith(memoryview(tip.version.data)[: tip.mark]):
                best = tip
        return best

    def _as_edits(self, position: int, data: bytes, extended: Tip | None) -> Encoded:
        whole = [Edit(0, 0, 0, len(data))]
        base, edits, added, continued = None, whole, len(data), False
        others = [tip for tip in self._tips[:_TIPS_COMPARED] if tip is not extended]
        for tip in [extended, *others] if extended else others:
            attempt = diff(tip.version.data, data, tip.mark if tip is extended else 0)
            attempt_added = sum([edit.added for edit in attempt])
            if base is None or attempt_added < added:
                base, edits, added = tip, attempt, attempt_added
                continued = not any(edit.start < tip.mark <= edit.end for edit in attempt)
            if continued and 4 * added <= len(data):
                break
        continues = base if continued else None
        mark = _mark(delta.main_edit(edits))
        mostly_new = added >= _SHARED_OPENING and 5 * added >= 4 * len(data)
        allowed = _EFFORT_ALLOWED + _EFFORT_ALLOWED_PER_BYTE * len(data)
        if base and (mostly_new or base.version.effort + delta.effort(edits, len(data)) > allowed):
            base, edits, added, continued = None, whole, len(data), False
        shared = added >= (_SHARED_ANYWHERE if continued else _SHARED_OPENING)
        packed, chunks, version = delta.pack(base.version if base else NOTHING, data, edits, shared=shared)
        tip = _tip(position, version, mark, extended)
        return Encoded(tip.digest, base.position if base else None, packed, chunks, tip, continues)

    def _keep(self, tip: Tip, instead_of: Tip | None) -> None:
        tips = [tip, *[other for other in self._tips if other is not instead_of and other is not tip]]
        size = sum([other.size for other in tips])
        while len(tips) > _MOST_TIPS or (len(tips) > 1 and size > self._budget):
            size -= tips.pop().size
        self._tips, self.size = tips, size
        self._largest = max(self._largest, len(tip.version.data))

    def _recall(self, store: Transaction, position: int) -> None:
        """Pick up the conversations that another process, or this one before a restart, left off."""
        self._largest = float("inf")
        recent = store.contexts.bases(self._plan_id, max(self.seen, position - _ENTRIES_RECALLED), position)
        bases = set(recent.values())
        for latest in [at for at in recent if at not in bases][-_TIPS_COMPARED:]:
            self._load_quietly(store, latest)
        self.seen = position

    def _load_quietly(self, store: Transaction, position: int) -> None:
        with suppress(CorruptRecordError):
            for entry in store.decisions.entries(self._plan_id, position, 1):
                self.load(store, entry.position, entry.context_hash)

    def _chain(self, store: Transaction, position: int, known: dict[int, Tip]) -> tuple[Tip | None, list[ContextLink]]:
        """The links from the nearest context at hand, or from nothing, up to `position`."""
        chain: list[ContextLink] = []
        for tries in range(4, -1, -1):
            # A few tries at stopping at a known context, then the rest in one go.
            floor = max([at for at in known if at < position], default=-1) if tries else -1
            links = store.contexts.chain(self._plan_id, position, floor)
            if floor < 0 and known:
                links = links[: next((n for n, link in enumerate(links, 1) if link.base in known), None)]
            chain += links
            base = links[-1].base
            if base is None or base in known:
                return None if base is None else known[base], chain[::-1]
            if base >= position:
                break
            position = base
        raise ValueError("the chain is broken")


def _rebuilt(store: Transaction, start: Tip | None, chain: list[ContextLink]) -> Tip:
    while chain and not chain[-1].delta:
        chain.pop()
    if not chain and start:
        return start
    deltas = [link.delta for link in chain if link.delta]
    version, untouched = delta.rebuild(start.version if start else NOTHING, deltas, store.contexts.chunks)
    return _tip(chain[-1].position, version, _mark(version.added), start if start and start.mark <= untouched else None)


def _mark(newest: Edit) -> int:
    return newest.new_end - min(32, newest.added // 2)


def _tip(position: int, version: Version, mark: int, extended: Tip | None) -> Tip:
    digest, hasher = _hashed(version.data, mark, extended)
    frame = len(version.frame.dictionary) + len(version.frame.blocks) if version.frame else 0
    size = 1000 + len(version.data) + frame
    return Tip(position, version, digest, mark, hasher, size)


def _hashed(data: bytes, mark: int, extended: Tip | None) -> tuple[bytes, Any]:
    """The digest of `data` and the hash state at `mark`, skipping the bytes that `extended` has hashed."""
    hasher, done = (extended.hasher.copy(), extended.mark) if extended and extended.mark <= mark else (sha256(), 0)
    view = memoryview(data)
    hasher.update(view[done:mark])
    whole = hasher.copy()
    whole.update(view[mark:])
    return whole.digest(), hasher
