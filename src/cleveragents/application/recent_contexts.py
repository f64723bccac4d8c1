"""Stores each context as edits to the most similar recent one of its plan, and rebuilds it."""

import heapq
from contextlib import suppress
from typing import NamedTuple

from cleveragents.application.ports import ContextLink, Transaction
from cleveragents.codec.contexts import delta, tips
from cleveragents.codec.contexts.compression import compress
from cleveragents.codec.contexts.tips import Encoded, Tip
from cleveragents.codec.expansion import Allowance
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.journal import Entry

_MOST_TIPS = 64
_ENTRIES_RECALLED = 512
# So many tries at stopping a chain at a context in memory, before the rest is fetched in one go.
_SHORT_FETCHES = 4
# A context up to this size, such as a step's arguments, costs less to store again than to look for in the store.
_TINY = 256


class _Rewrite(NamedTuple):
    entry: Entry
    encoded: Encoded


class RecentContexts:
    """The latest context of each of a plan's conversations, within a budget of bytes."""

    def __init__(self, plan_id: str, budget: int, allowance: Allowance | None = None) -> None:
        self._plan_id = plan_id
        self._budget = budget
        self._allowance = allowance  # Charged for each context that is rebuilt.
        self._tips: list[Tip] = []  # Newest first.
        self._digests: dict[str, bytes] = {}  # Of the latest decisions' contexts, for `Continued` to find its tip.
        self.size = 0
        # Entries before this position have been looked at for tips.
        self.scanned_until = 0
        # The size of the plan's largest context, if all were recorded here. A larger one has no equal.
        self._largest: float = 0

    def encode(self, store: Transaction, position: int, data: bytes) -> Encoded:
        """How to store a context in the entry about to be added at `position`."""
        if self.scanned_until < position:
            self._recall(store, position)
        extended = tips.extended_by(self._tips, data)
        if len(data) <= self._largest:
            digest = tips.digest_of(data, extended)
            twin = self._tip_with(digest)
            holder = twin.position if twin else None
            if holder is None and len(data) > _TINY:
                holder = store.contexts.holder_of(self._plan_id, digest)
            # A damaged twin must not take a new context down with it.
            with suppress(CorruptRecordError):
                if holder is not None and holder < position and self.load(store, holder, digest):
                    return tips.same_as(holder, digest)
        return tips.as_edits(self._tips, position, data, extended)

    def encode_continued(self, earlier: Tip, position: int, messages: bytes) -> Encoded | None:
        """Like `encode`, for a tip's context with more messages. None if it has no list of messages."""
        encoded = tips.as_continuation(earlier, position, messages)
        twin = encoded and self._tip_with(encoded.digest)
        return tips.same_as(twin.position, twin.digest) if twin else encoded

    def tip_of(self, decision_id: str) -> Tip | None:
        """The context of a decision that was recorded here a moment ago."""
        return self._tip_with(self._digests.get(decision_id))

    def stored(self, store: Transaction, entry: Entry, encoded: Encoded) -> None:
        if encoded.chunks:
            store.chunks.use(self._plan_id, entry.position, encoded.chunks, lambda key: compress(encoded.chunks[key]))
        if encoded.tip:
            self._keep(encoded.tip, encoded.continues)
        self._digests[entry.decision_id] = encoded.digest
        if len(self._digests) > _MOST_TIPS:
            del self._digests[next(iter(self._digests))]

    def load(self, store: Transaction, position: int, digest: bytes | None, link: ContextLink | None = None) -> Tip:
        """The context of the entry at `position`, checked against `digest`. The entry's own `link` may save a query."""
        known = {tip.position: tip for tip in self._tips}
        tip = known.get(position)
        kept = effort = 0
        try:
            if tip is None:
                start = known.get(link.base) if link and link.base is not None and link.base < position else None
                start, chain = (start, [link]) if start and link else self._chain(store, position, known)
                effort = delta.LINK_EFFORT * len(chain)
                deltas = {link.position: link.delta for link in chain if link.delta}
                tip = tips.rebuilt(start, deltas, store.chunks.of(self._plan_id))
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
        return tip

    def load_entry(self, store: Transaction, entry: Entry) -> Tip:
        """`load`, for an entry at hand. Going through a conversation in order costs only what each entry adds."""
        link = ContextLink(entry.position, entry.context_base, entry.context_delta)
        return self.load(store, entry.position, entry.context_hash, link)

    def detach(self, store: Transaction, entry: Entry) -> None:
        """Re-encode the contexts whose stored form needs an entry's, so that it can be erased."""
        plan_id = self._plan_id
        writer = RecentContexts(plan_id, self._budget)
        waiting = [(dependent.position, dependent) for dependent in store.contexts.built_on(plan_id, entry.position)]
        if waiting and entry.context_base is not None:
            writer._load_if_intact(store, entry.context_base)
        new_holders: dict[bytes | None, int] = {}
        rewrites: list[_Rewrite] = []
        while waiting:
            position, dependent = heapq.heappop(waiting)
            if dependent.context_hash in new_holders:
                rewrites.append(_Rewrite(dependent, tips.same_as(new_holders[dependent.context_hash], b"")))
                continue
            try:
                data = bytes(self.load(store, position, dependent.context_hash).version.data)
            except CorruptRecordError:
                continue  # Already lost, and no reason to refuse an erasure.
            encoded = tips.as_edits(writer._tips, position, data, tips.extended_by(writer._tips, data))
            assert encoded.tip
            writer._keep(encoded.tip, encoded.continues)
            new_holders[dependent.context_hash] = position
            rewrites.append(_Rewrite(dependent, encoded._replace(tip=None, continues=None)))
            for later in store.contexts.built_on(plan_id, position):
                if delta.is_continuation(later.context_delta):
                    heapq.heappush(waiting, (later.position, later))
        # Only now: a continuation cannot be read once the entry before it has changed.
        for old, encoded in rewrites:
            store.chunks.release(plan_id, old.position)
            store.decisions.rewrite(old, old._replace(context_base=encoded.base, context_delta=encoded.delta))
            writer.stored(store, old, encoded)
        store.chunks.release(plan_id, entry.position)

    def _tip_with(self, digest: bytes | None) -> Tip | None:
        return next((tip for tip in self._tips if tip.digest == digest), None)

    def _keep(self, tip: Tip, instead_of: Tip | None) -> None:
        others = [other for other in self._tips if other is not tip and other is not instead_of]
        kept = [tip, *others]
        size = sum([each.size for each in kept])
        while len(kept) > _MOST_TIPS or (len(kept) > 1 and size > self._budget):
            size -= kept.pop().size
        self._tips, self.size = kept, size
        self._largest = max(self._largest, len(tip.version.data))

    def _recall(self, store: Transaction, position: int) -> None:
        """Pick up the conversations that another process, or this one before a restart, left off."""
        self._largest = float("inf")
        recent = store.contexts.bases(self._plan_id, max(self.scanned_until, position - _ENTRIES_RECALLED), position)
        bases = set(recent.values())
        for latest in [at for at in recent if at not in bases][-tips.TIPS_COMPARED :]:
            self._load_if_intact(store, latest)
        self.scanned_until = position

    def _load_if_intact(self, store: Transaction, position: int) -> None:
        """Only to serve as a base. Without it, the next context is stored whole."""
        with suppress(CorruptRecordError):
            for entry in store.decisions.entries(self._plan_id, position, 1):
                self.load(store, entry.position, entry.context_hash)

    def _chain(self, store: Transaction, position: int, known: dict[int, Tip]) -> tuple[Tip | None, list[ContextLink]]:
        """The links from the nearest context at hand, or from nothing, up to `position`."""
        chain: list[ContextLink] = []
        for tries_left in range(_SHORT_FETCHES, -1, -1):
            floor = max([at for at in known if at < position], default=-1) if tries_left else -1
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
