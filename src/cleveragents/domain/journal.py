"""A plan's journal: one entry for each change, each committing to all before it.

Three nested hashes let content be erased while the chain still verifies:

    salt -> hash(salt, snapshot) -> hash(that, body, data) -> hash(previous digest, header, that)

An entry's `seal` is the leftmost of these whose content it still holds. Erasing moves the seal one step to
the right, which destroys the only value with which a guess at the erased text could be tested.
"""

import os
import re
import time
from datetime import UTC, datetime
from hashlib import sha256
from typing import NamedTuple

from cleveragents.domain.errors import ValidationError

RECORDED, SUPERSEDED, OUTCOME, SNAPSHOT, ERASED = KINDS = range(5)
KIND_NAMES = ("recorded", "superseded", "outcome", "snapshot", "erased")


class Entry(NamedTuple):
    kind: int
    decision_id: str
    recorded: int  # Decisions recorded in the plan so far, this one included.
    created_at: int  # Microseconds since 1970.
    link: str | None  # The parent of a recorded decision; the successor of a superseded one.
    depends_on: str | None
    body: str | None
    data: str | None
    context_hash: bytes | None
    snapshot: str | None
    plan_id: str
    position: int
    erased: int  # Decisions erased from the plan so far.
    seal: bytes
    digest: bytes
    context_base: int | None
    context_delta: bytes | None

    @property
    def is_decision(self) -> bool:
        """Whether it recorded a decision that has not been deleted."""
        return self.kind == RECORDED and self.body is not None


# The leading fields of an entry: all that it takes to build a decision.
FACT_FIELDS = Entry._fields[:10]
Facts = tuple[
    int, str, int, int, str | None, str | None, str | None, str | None, bytes | None, str | None
]  # fmt: skip


class Content(NamedTuple):
    """What an entry says, before it has a place in a journal."""

    link: str | None = None
    depends_on: str | None = None
    body: str | None = None
    data: str | None = None
    context_hash: bytes | None = None
    snapshot: str | None = None
    context_base: int | None = None
    context_delta: bytes | None = None


class Head(NamedTuple):
    """Where a journal ends."""

    position: int
    digest: bytes
    recorded: int
    erased: int

    @property
    def standing(self) -> int:
        return self.recorded - self.erased

    def __str__(self) -> str:
        return f"{self.position + 1}-{self.digest[:20].hex()}"


EMPTY = Head(-1, b"", 0, 0)


def head_of(entry: Entry) -> Head:
    return tuple.__new__(Head, (entry.position, entry.digest, entry.recorded, entry.erased))


def parse_head(text: object) -> tuple[int, bytes]:
    """The position that a saved head names, and how that entry's digest starts."""
    match = isinstance(text, str) and re.fullmatch(r"([1-9][0-9]{0,17})-([0-9a-f]{40})", text.strip().lower())
    if not match:
        raise ValidationError("head is not one that get_head() returned: a number, a dash and 40 hex digits")
    return int(match[1]) - 1, bytes.fromhex(match[2])


def moment(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / 1e6, UTC)


def next_entry(plan_id: str, head: Head, kind: int, decision_id: str, content: Content) -> Entry:
    link, depends_on, body, data, context_hash, snapshot, base, delta = content
    position, previous, recorded, erased = head
    fields = [
        kind, decision_id, recorded + (kind == RECORDED), time.time_ns() // 1000, link, depends_on, body,
        data, context_hash, snapshot, plan_id, position + 1, erased + (kind == ERASED), os.urandom(16), b"",
        base, delta,
    ]  # fmt: skip
    fields[14] = digest_of(fields, previous)  # type: ignore[arg-type]
    return tuple.__new__(Entry, fields)


def digest_of(entry: Entry, previous: bytes) -> bytes:
    (
        kind, decision_id, recorded, created_at, link, depends_on, body,
        data, context_hash, snapshot, plan_id, position, erased, seal, _, _, delta,
    ) = entry  # fmt: skip
    if context_hash is not None:
        seal = _over_snapshot(seal, context_hash, snapshot, delta)
    if body is not None:
        seal = _over_body(seal, body, data)
    header = (
        f"{position}\n{kind}\n{decision_id}\n{recorded}\n{erased}\n{created_at}\n"
        f"{link or ''}\n{depends_on or ''}\n{plan_id}\n"
    )
    return sha256(previous + header.encode() + seal).digest()


def without_snapshot(entry: Entry) -> Entry:
    if entry.context_hash is None:
        return entry
    seal = _over_snapshot(entry.seal, entry.context_hash, entry.snapshot, entry.context_delta)
    return entry._replace(seal=seal, context_hash=None, snapshot=None, context_base=None, context_delta=None)


def without_content(entry: Entry) -> Entry:
    entry = without_snapshot(entry)
    if entry.body is None:
        return entry
    return entry._replace(seal=_over_body(entry.seal, entry.body, entry.data), body=None, data=None)


def _over_snapshot(seal: bytes, context_hash: bytes, snapshot: str | None, delta: bytes | None) -> bytes:
    # The delta itself is left out: deleting one context re-encodes those built on it.
    kept = b"H" if delta is None else b"C"
    return sha256(kept + seal + context_hash + (snapshot or "").encode()).digest()


def _over_body(seal: bytes, body: str, data: str | None) -> bytes:
    return sha256(b"B" + seal + f"{body}\n{data or ''}".encode()).digest()
