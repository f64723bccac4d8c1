"""Picks the earlier context that a new one is stored against, and hashes it without going over old text again."""

from collections.abc import Callable, Collection, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from cleveragents.codec.contexts import delta
from cleveragents.codec.contexts.delta import NOTHING, Version
from cleveragents.codec.contexts.diff import Edit, diff
from cleveragents.codec.contexts.growing_text import GrowingText, Text
from cleveragents.domain.settings import MIB

TIPS_COMPARED = 8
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
    mark: int  # Just short of the end of its newest text: a context that continues it is the same up to here.
    hasher: Any  # SHA-256 of the bytes before `mark`.
    size: int  # The memory that it takes.


class Encoded(NamedTuple):
    """How to store a context."""

    digest: bytes
    base: int | None
    delta: bytes
    chunks: dict[bytes, bytes]
    tip: Tip | None = None
    continues: Tip | None = None  # The tip that the new one replaces.


def same_as(holder: int, digest: bytes) -> Encoded:
    return Encoded(digest, holder, b"", {})


def extended_by(tips: Sequence[Tip], data: bytes) -> Tip | None:
    """The longest of the contexts that this one continues."""
    best = None
    for tip in tips:
        if (best is None or tip.mark > best.mark) and data.startswith(_part(tip.version.data, 0, tip.mark)):
            best = tip
    return best


def digest_of(data: bytes, extended: Tip | None) -> bytes:
    return _hashed(data, len(data), extended)[0]


def as_edits(tips: Sequence[Tip], position: int, data: bytes, extended: Tip | None) -> Encoded:
    """A whole context as edits to the most similar of the tips."""
    base, edits, continued = None, [Edit(0, 0, 0, len(data))], False
    others = [tip for tip in tips[:TIPS_COMPARED] if tip is not extended]
    for tip in [extended, *others] if extended else others:
        attempt = diff(bytes(tip.version.data), data, tip.mark if tip is extended else 0)
        if base is None or _added(attempt) < _added(edits):
            base, edits = tip, attempt
            continued = not any(edit.start < tip.mark <= edit.end for edit in attempt)
        if continued and 4 * _added(edits) <= len(data):
            break
    return _packed(position, data, base, edits, base if continued else None, extended)


def as_continuation(earlier: Tip, position: int, messages: bytes) -> Encoded | None:
    """A tip's context with more messages, at the cost of those alone. None if it has no list of messages."""
    before = GrowingText.of(earlier.version.data)
    if before is None:
        return None
    if not messages:
        return same_as(earlier.position, earlier.digest)
    after = before.with_messages(messages)
    edits = [Edit(before.split, before.split, before.split, after.split)]
    return _packed(position, after, earlier, edits, earlier, earlier if earlier.mark <= before.split else None)


def rebuilt(
    start: Tip | None, deltas: Mapping[int, bytes], fetch_chunks: Callable[[Collection[bytes]], Mapping[bytes, bytes]]
) -> Tip:
    """Apply deltas, given in order by position. Raises ValueError or LookupError if anything is damaged."""
    if not deltas and start:
        return start
    version, untouched = delta.rebuild(start.version if start else NOTHING, list(deltas.values()), fetch_chunks)
    return _tip(max(deltas), version, _mark(version.added), start if start and start.mark <= untouched else None)


def _packed(
    position: int, data: Text, base: Tip | None, edits: list[Edit], continues: Tip | None, extended: Tip | None
) -> Encoded:
    size, added, mark = len(data), _added(edits), _mark(delta.main_edit(edits))
    shared = added >= (_SHARED_ANYWHERE if continues else _SHARED_OPENING)
    mostly_new = added >= _SHARED_OPENING and 5 * added >= 4 * size
    allowed = _EFFORT_ALLOWED + _EFFORT_ALLOWED_PER_BYTE * size
    if base and (mostly_new or base.version.effort + delta.effort(edits, size) > allowed):
        base, edits, shared = None, [Edit(0, 0, 0, size)], size >= _SHARED_OPENING
    packed, chunks, version = delta.pack(base.version if base else NOTHING, data, edits, shared=shared)
    tip = _tip(position, version, mark, extended)
    return Encoded(tip.digest, base.position if base else None, packed, chunks, tip, continues)


def _added(edits: Sequence[Edit]) -> int:
    return sum([edit.added for edit in edits])


def _mark(newest: Edit) -> int:
    return newest.new_end - min(32, newest.added // 2)


def _tip(position: int, version: Version, mark: int, extended: Tip | None) -> Tip:
    digest, hasher = _hashed(version.data, mark, extended)
    frame = len(version.frame.dictionary) + len(version.frame.blocks) if version.frame else 0
    return Tip(position, version, digest, mark, hasher, 1000 + len(version.data) + frame)


def _hashed(data: Text, mark: int, extended: Tip | None) -> tuple[bytes, Any]:
    """The digest of `data` and the hash state at `mark`, skipping the bytes that `extended` has hashed."""
    hasher, done = (extended.hasher.copy(), extended.mark) if extended and extended.mark <= mark else (sha256(), 0)
    hasher.update(_part(data, done, mark))
    whole = hasher.copy()
    whole.update(_part(data, mark, len(data)))
    return whole.digest(), hasher


def _part(data: Text, start: int, end: int) -> bytes | memoryview:
    return memoryview(data)[start:end] if isinstance(data, bytes) else data[start:end]
