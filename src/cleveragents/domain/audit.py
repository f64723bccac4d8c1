"""Checks a journal, entry by entry, against its hash chain and against the rules that wrote it."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from cleveragents.domain.ids import is_id
from cleveragents.domain.journal import (
    EMPTY,
    ERASED,
    HASH_SIZE,
    OUTCOME,
    RECORDED,
    REWRITTEN,
    SALT_SIZE,
    SNAPSHOT,
    SUPERSEDED,
    Entry,
    Head,
    Kind,
    Rewrite,
    content_hash,
    digest_of,
    head_of,
    parse_head,
)
from cleveragents.domain.models.core.results import VerificationReport

_MOST_PROBLEMS = 1000
_HAS_CONTENT, _HAS_SNAPSHOT, _IS_ERASED, _IS_SUPERSEDED, _HAS_OUTCOME, _IN_SAVED_HEAD = (1 << bit for bit in range(6))
_KINDS = tuple(Kind)


class _Rewritten(NamedTuple):
    place: str
    decision_id: str
    content_hash: bytes


class Rewrites:
    """Holds each entry from which a text was erased against the latest erasure that names it."""

    def __init__(self) -> None:
        self._found: dict[int, _Rewritten] = {}
        self._promised: dict[int, bytes] = {}
        self._erasures: dict[int, Rewrite] = {}  # By position, in order.

    def note(self, entry: Entry) -> None:
        """Raises ValueError or TypeError if the entry is damaged."""
        if entry.original_seal is not None:
            self._found[entry.position] = _Rewritten(_place(entry), entry.decision_id, content_hash(entry))
        if entry.kind == REWRITTEN:
            self._erasures[entry.position] = erasure = Rewrite.of(entry)
            self._promised |= erasure.hashes

    def decision_ids(self) -> list[str]:
        return self._decisions_at(self._found)

    def replacements(self) -> dict[str, list[str]]:
        found: dict[str, dict[str, None]] = {decision_id: {} for decision_id in self.decision_ids()}
        for erasure in self._erasures.values():
            for decision_id in self._decisions_at(erasure.hashes):
                found[decision_id][erasure.replacement] = None
        return {decision_id: list(each) for decision_id, each in found.items()}

    def since(self, head: int) -> list[str]:
        """The decisions whose entries up to that position no longer have the content that it commits to."""
        uncovered: set[int] = set()
        for position, erasure in reversed(self._erasures.items()):
            # An erasure's record that was itself rewritten since no longer vouches for what it names.
            if position > head or position in uncovered:
                uncovered.update(erasure.hashes)
        return self._decisions_at(position for position in sorted(uncovered) if position <= head)

    def _decisions_at(self, positions: Iterable[int]) -> list[str]:
        found = (self._found[at] for at in positions if at in self._found and at not in self._erasures)
        return list(dict.fromkeys(str(each.decision_id) for each in found))

    def problems(self) -> Iterator[str]:
        for position, found in self._found.items():
            if position not in self._promised:
                yield f"{found.place}: it was rewritten, but no erasure is on record"
            elif self._promised[position] != found.content_hash:
                yield f"{found.place}: it was edited after a text was erased from it"
        for position in sorted(self._promised.keys() - self._found.keys()):
            yield f"entry {position}: a text was erased from it, but it is not stored as it was left"


class Audit:
    def __init__(self, saved_head: str | None, is_readable: Callable[[Entry], bool]) -> None:
        self._is_readable = is_readable
        self._saved = None if saved_head is None else parse_head(saved_head)
        self._saved_position = self._saved[0] if self._saved else EMPTY.position
        self._deleted_since: dict[str, None] = {}
        self._head: Head = EMPTY
        self._entries = 0
        self._problems: list[str] = []
        self._states: dict[str, int] = {}
        self._rewrites = Rewrites()
        # Blanked entries, by decision, until the entry that accounts for the blanking turns up.
        self._missing_content: dict[str, str] = {}
        self._missing_snapshot: dict[str, str] = {}

    def check(self, entry: Entry) -> None:
        try:
            for problem in (*self._chain_problems(entry), *self._rule_problems(entry)):
                self.complain(entry, problem)
            self._rewrites.note(entry)
            self._note_deletion(entry)
        except (TypeError, AttributeError, ValueError):
            self.complain(entry, "holds a value of the wrong type")
            head = self._head
            entry = entry._replace(position=head.position + 1, digest=b"", recorded=head.recorded, erased=head.erased)
        self._head = head_of(entry)
        self._entries += 1

    def complain(self, entry: Entry, problem: str) -> None:
        if len(self._problems) < _MOST_PROBLEMS:
            self._problems.append(f"{_place(entry)}: {problem}")

    def report(self) -> VerificationReport:
        problems = [
            *self._problems,
            *(f"{place}: its content is gone, but was never deleted" for place in self._missing_content.values()),
            *(f"{place}: its snapshot is gone, but was never removed" for place in self._missing_snapshot.values()),
            *self._rewrites.problems(),
        ][:_MOST_PROBLEMS]
        if self._saved:
            problems.append(
                f"entry {self._saved[0]}: the saved head names it, but it is not stored; the history was cut "
                "short, deleted or restored from an older backup"
            )
        head = str(self._head) if self._entries else None
        return VerificationReport(
            ok=not problems,
            problems=problems,
            head=head,
            entries=self._entries,
            rewritten=self._rewrites.decision_ids(),
            replacements=self._rewrites.replacements(),
            rewritten_since_head=self._rewrites.since(self._saved_position),
            deleted_since_head=list(self._deleted_since),
        )

    def _note_deletion(self, entry: Entry) -> None:
        if entry.position <= self._saved_position:
            if entry.decision_id in self._states:
                self._states[entry.decision_id] |= _IN_SAVED_HEAD
        elif entry.kind in (SNAPSHOT, ERASED) and self._states.get(entry.decision_id, 0) & _IN_SAVED_HEAD:
            self._deleted_since[entry.decision_id] = None

    def _chain_problems(self, entry: Entry) -> Iterator[str]:
        head = self._head
        if entry.position != head.position + 1:
            yield f"entries {head.position + 1} to {entry.position - 1} before it are missing"
        elif entry.digest != digest_of(entry, head.digest):
            yield "does not match its digest; it was edited or moved"
        elif (entry.recorded - head.recorded, entry.erased - head.erased) != (
            entry.kind == RECORDED,
            entry.kind == ERASED,
        ):
            yield "has the wrong sequence number"
        if self._saved and self._saved[0] == entry.position:
            if not entry.digest.startswith(self._saved[1]):
                yield "does not match the saved head; the history up to here was rewritten"
            self._saved = None
        if _has_unsealed_content(entry):
            yield "holds content that its digest does not cover"

    def _rule_problems(self, entry: Entry) -> Iterator[str]:
        kind, decision_id = entry.kind, entry.decision_id
        state = self._states.get(decision_id)
        if kind not in _KINDS or not is_id(decision_id) or not self._is_readable(entry):
            yield "cannot be read"
        if (state is None) != (kind in (RECORDED, REWRITTEN)) or (state or 0) & _IS_ERASED:
            yield "does not follow from the entries before it"
        if kind == REWRITTEN:
            return
        state = state or 0
        for target in (*filter(None, [entry.link]), *(entry.depends_on or "").split()):
            if target not in self._states:
                yield "refers to a decision that is not in the plan"
        once = _IS_SUPERSEDED if kind == SUPERSEDED else _HAS_OUTCOME if kind == OUTCOME else 0
        if state & once:
            yield "repeats a change that can be made only once"
        state |= once
        if kind in (SNAPSHOT, ERASED):
            if state & (_HAS_SNAPSHOT | (_HAS_CONTENT if kind == ERASED else 0)):
                yield "erased content that is still stored"
            state &= ~_HAS_SNAPSHOT
            self._missing_snapshot.pop(decision_id, None)
        if kind == ERASED:
            state |= _IS_ERASED
            self._missing_content.pop(decision_id, None)
        if entry.body is not None:
            state |= _HAS_CONTENT
        elif kind in (RECORDED, OUTCOME):
            self._missing_content[decision_id] = _place(entry)
        if entry.context_hash is not None:
            state |= _HAS_SNAPSHOT
        elif kind in (RECORDED, SNAPSHOT) and len(entry.seal) != SALT_SIZE:
            self._missing_snapshot[decision_id] = _place(entry)
        self._states[decision_id] = state


def _place(entry: Entry) -> str:
    known = isinstance(entry.decision_id, str) and is_id(entry.decision_id)
    return f"entry {entry.position} (decision {entry.decision_id if known else 'unknown'})"


def _has_unsealed_content(entry: Entry) -> bool:
    if "" in (entry.link, entry.depends_on, entry.data, entry.snapshot):
        return True  # Hashed like a null, but not read like one.
    if entry.original_seal is not None and len(entry.original_seal) != HASH_SIZE:
        return True
    if entry.context_hash is not None:
        # Fixed lengths keep bytes from moving between fields that are hashed side by side.
        stray = len(entry.seal) != SALT_SIZE or len(entry.context_hash) != HASH_SIZE
    else:
        stray = (
            entry.snapshot is not None
            or entry.context_delta is not None
            or len(entry.seal) not in (SALT_SIZE, HASH_SIZE)
        )
    return stray or (entry.body is None and (entry.data, entry.native) != (None, None)) or (
        entry.context_delta is None and entry.context_base is not None
    )  # fmt: skip
