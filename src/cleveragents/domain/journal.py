"""A plan's journal: one entry for each change, each committing to all before it.

Nested hashes let content be erased while the chain still verifies:

    salt -> hash(salt, snapshot) -> hash(that, native, body, data) -> hash(previous digest, header, that)

An entry's `seal` is the leftmost of these whose content it still holds. Erasing moves the seal one step to
the right, which destroys the only value with which a guess at the erased text could be tested.

To replace a text inside an entry, the rightmost content hash is kept as its `original_seal`, for the digest to go on
using. The new content gets a new salt, and a later entry of the kind `REWRITTEN` commits to it.
"""

import json
import os
import re
import time
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from hashlib import sha256
from operator import attrgetter
from typing import NamedTuple, Self

from cleveragents.domain.errors import ValidationError

SALT_SIZE, HASH_SIZE = 16, 32
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Kind(IntEnum):
    """What an entry does to its decision."""

    RECORDED = 0
    SUPERSEDED = 1
    OUTCOME = 2
    SNAPSHOT = 3
    ERASED = 4
    STARTED = 5  # A re-run has begun a call that was on record before, such as a corrected one.
    REWRITTEN = 6  # A text was erased from earlier entries. Its id is its own, and no decision's.


RECORDED, SUPERSEDED, OUTCOME, SNAPSHOT, ERASED, STARTED, REWRITTEN = Kind


class Entry(NamedTuple):
    """One row of a journal. docs/reference/database_schema.md gives the form of each field."""

    plan_id: str
    position: int
    kind: int
    decision_id: str
    recorded: int  # Decisions recorded in the plan so far, this one included.
    erased: int  # Decisions erased from the plan so far.
    created_at: int  # Microseconds since 1970.
    seal: bytes
    digest: bytes
    link: str | None  # The parent of a recorded decision; the successor of a superseded one.
    depends_on: str | None
    body: str | None  # The decision's own fields, or the outcome's.
    data: str | None  # The metadata, or the result.
    context_hash: bytes | None
    snapshot: str | None
    context_base: int | None
    context_delta: bytes | None
    native: bytes | None  # The reply or result in its framework's own form.
    original_seal: bytes | None = None  # The hash of its first content, once a text has been erased from that.

    @property
    def is_decision(self) -> bool:
        """Whether it recorded a decision that has not been deleted."""
        return self.kind == RECORDED and self.body is not None


class Change(NamedTuple):
    """As much of an entry as it takes to build a decision. A listing reads no more than this."""

    kind: int
    decision_id: str
    recorded: int
    created_at: int
    link: str | None
    depends_on: str | None
    body: str | None
    data: str | None
    context_hash: bytes | None
    snapshot: str | None
    original_seal: bytes | None


def change_of(entry: Entry) -> Change:
    return Change._make(_change_fields(entry))


_change_fields = attrgetter(*Change._fields)


class Content(NamedTuple):
    """What an entry says, before it has a place in a journal. These fields follow `digest` in `Entry`."""

    link: str | None = None
    depends_on: str | None = None
    body: str | None = None
    data: str | None = None
    context_hash: bytes | None = None
    snapshot: str | None = None
    context_base: int | None = None
    context_delta: bytes | None = None
    native: bytes | None = None


class Head(NamedTuple):
    """Where a journal ends."""

    position: int
    digest: bytes
    recorded: int
    erased: int

    @property
    def undeleted(self) -> int:
        """How many decisions the plan holds, superseded ones included."""
        return self.recorded - self.erased

    def __str__(self) -> str:
        return f"{self.position + 1}-{self.digest[:20].hex()}"


EMPTY = Head(-1, b"", 0, 0)


def head_of(entry: Entry) -> Head:
    return Head(entry.position, entry.digest, entry.recorded, entry.erased)


def parse_head(text: object) -> tuple[int, bytes]:
    """The position that a saved head names, and how that entry's digest starts."""
    match = isinstance(text, str) and re.fullmatch(r"([1-9][0-9]{0,17})-([0-9a-f]{40})", text.strip().lower())
    if not match:
        raise ValidationError("head is not one that get_head() returned: a number, a dash and 40 hex digits")
    return int(match[1]) - 1, bytes.fromhex(match[2])


def moment(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / 1e6, UTC)


def exact_moment(microseconds: int) -> datetime:
    """Slower than `moment`, but right for any time that a caller may have stated."""
    return _EPOCH + timedelta(microseconds=microseconds)


def microseconds(when: datetime) -> int:
    return (when - _EPOCH) // timedelta(microseconds=1)


def next_entry(plan_id: str, head: Head, kind: Kind, decision_id: str, content: Content) -> Entry:
    recorded, erased = head.recorded + (kind is RECORDED), head.erased + (kind is ERASED)
    # The kind is a plain number from here on, as it is when read back.
    header = plan_id, head.position + 1, int(kind), decision_id, recorded, erased, time.time_ns() // 1000
    salt = os.urandom(SALT_SIZE)
    unsealed = Entry._make((*header, salt, b"", *content, None))
    return Entry._make((*header, salt, digest_of(unsealed, head.digest), *content, None))


def digest_of(entry: Entry, previous: bytes) -> bytes:
    header = (
        f"{entry.position}\n{entry.kind}\n{entry.decision_id}\n{entry.recorded}\n{entry.erased}\n{entry.created_at}\n"
        f"{entry.link or ''}\n{entry.depends_on or ''}\n{entry.plan_id}\n"
    )
    return sha256(previous + header.encode() + (entry.original_seal or content_hash(entry))).digest()


def content_hash(entry: Entry) -> bytes:
    """The salted hash of what an entry holds now. Deleting any of that leaves it as it is."""
    return _over_body(entry, _over_snapshot(entry))


def resealed(old: Entry, new: Entry) -> Entry:
    """`new` in a form that has `old`'s digest, and no longer the salt with which to test a guess at `old`."""
    # The seal's length tells whether a snapshot was removed.
    return new._replace(seal=os.urandom(len(old.seal)), original_seal=old.original_seal or content_hash(old))


class Rewrite(NamedTuple):
    """What a `REWRITTEN` entry says."""

    replacement: str
    hashes: Mapping[int, bytes]  # The new `content_hash` at each position.

    @classmethod
    def of(cls, entry: Entry) -> Self:
        """Raises ValueError or TypeError if the entry is damaged."""
        body = json.loads(entry.body or "")
        if not (isinstance(body, dict) and isinstance(body.get("replacement"), str) and "entries" in body):
            raise ValueError("it is not the record of an erasure")
        hashes = {position: bytes.fromhex(each) for position, each in body["entries"]}
        if not all(0 <= position < entry.position for position in hashes):
            raise ValueError("it names an entry that is not before it")
        return cls(body["replacement"], hashes)

    @property
    def body(self) -> str:
        entries = [[position, each.hex()] for position, each in self.hashes.items()]
        return json.dumps({"replacement": self.replacement, "entries": entries}, separators=(",", ":"))


def without_snapshot(entry: Entry) -> Entry:
    if entry.context_hash is None:
        return entry
    return entry._replace(
        seal=_over_snapshot(entry), context_hash=None, snapshot=None, context_base=None, context_delta=None
    )


def without_content(entry: Entry) -> Entry:
    entry = without_snapshot(entry)
    if entry.body is None:
        return entry
    return entry._replace(seal=_over_body(entry, entry.seal), body=None, data=None, native=None)


def _over_snapshot(entry: Entry) -> bytes:
    if entry.context_hash is None:
        return entry.seal
    # The delta itself is left out: deleting one context re-encodes those built on it.
    kept = b"H" if entry.context_delta is None else b"C"
    return sha256(kept + entry.seal + entry.context_hash + (entry.snapshot or "").encode()).digest()


def _over_body(entry: Entry, seal: bytes) -> bytes:
    if entry.body is None:
        return seal
    marked = b"B" + seal if entry.native is None else b"N" + seal + sha256(entry.native).digest()
    return sha256(marked + f"{entry.body}\n{entry.data or ''}".encode()).digest()
