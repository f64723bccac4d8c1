"""The erasure of a text from one plan: worked out without a lock, and then stored in one short commit."""

import time
from itertools import count

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.erasure.contexts import ContextEraser
from cleveragents.application.erasure.fields import FieldEraser, Opened
from cleveragents.application.erasure.fingerprints import Fingerprints
from cleveragents.application.erasure.hidden import HiddenText
from cleveragents.application.erasure.texts import ELLIPSIS, TextEraser
from cleveragents.application.ports import Transaction, all_entries, passes_through
from cleveragents.codec import large_values
from cleveragents.codec.bodies import damaged_entry
from cleveragents.domain.audit import Rewrites
from cleveragents.domain.errors import CleverAgentsError, CorruptRecordError
from cleveragents.domain.ids import new_id
from cleveragents.domain.journal import (
    EMPTY,
    ERASED,
    RECORDED,
    REWRITTEN,
    SNAPSHOT,
    Content,
    Entry,
    Rewrite,
    content_hash,
    head_of,
    resealed,
)
from cleveragents.domain.labels import LONGEST_NAME, LONGEST_VALUE, USER, Label

# This keeps an erasure's own entries far below the size that an import allows.
_NAMED_IN_ONE_ENTRY = 200


class PlanErasure:
    """What must change in a plan, as of `head`. After an error it is of no further use."""

    def __init__(self, plan_id: str, eraser: TextEraser, hidden: HiddenText) -> None:
        self.plan_id, self.head, self._eraser = plan_id, EMPTY, eraser
        self.fingerprints = Fingerprints(plan_id, hidden)
        self._contexts, self._fields = ContextEraser(plan_id, eraser), FieldEraser(eraser)
        self._earlier_erasures = Rewrites()
        self._numbers: dict[str, int] = {}  # By decision, its place in the plan.
        self._changed: set[str] = set()
        self._with_prints: dict[int, tuple[Opened, Opened]] = {}  # By position, each as it is and without the text.
        self._wiped: dict[int, Opened] = {}
        self._entries: dict[int, Entry] = {}  # By position, as they are to be stored.
        self._hashes: dict[int, bytes] = {}  # Of those whose content changes, and not just its encoding.
        self._reworded: set[int] = set()
        self._values: dict[str, str] = {}
        self._labels: dict[str, Label] | None = None

    @property
    def decision_ids(self) -> list[str] | None:
        """Of the decisions that held the text, in order. None if no label did either."""
        if not (self._entries or self._changed) and self._labels is None:
            return None
        return sorted(self._changed, key=lambda decision_id: self._numbers.get(decision_id, 0))

    def can_catch_up(self, store: Transaction) -> bool:
        """Whether the entries that were read are still stored as they were."""
        if self.head == EMPTY:
            return True
        later = all_entries(store.decisions, self.plan_id, self.head.position + 1)
        is_same_history = passes_through(store.decisions, self.plan_id, self.head)
        return is_same_history and not any(entry.kind in (SNAPSHOT, ERASED, REWRITTEN) for entry in later)

    def catch_up(self, store: Transaction) -> None:
        """Raises `CorruptRecordError` if the plan is damaged."""
        before = len(self._changed)
        for entry in all_entries(store.decisions, self.plan_id, self.head.position + 1):
            try:
                self._read(store, entry)
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                if isinstance(error, CleverAgentsError):
                    raise
                raise damaged_entry(entry.decision_id) from None
            self.head = head_of(entry)
        self._changed |= self.fingerprints.masked_in
        self._labels = self._erased_labels(store)
        if self.decision_ids is None:
            return
        # Sealing an entry again would hide an edit that was made since the last erasure.
        if problem := next(self._earlier_erasures.problems(), None):
            raise CorruptRecordError(f"{problem}; restore a backup")
        self.fingerprints.settle(self._changed)
        are_same_decisions = len(self._changed) == before
        for position, (old, new) in self._with_prints.items():
            if position in self._wiped and are_same_decisions:
                continue
            if (wiped := self.fingerprints.wiped(new)) != self._wiped.get(position):
                self._wiped[position] = wiped
                self._stage(old, wiped)

    def store(self, plan: CachedPlan) -> None:
        """The plan is locked, and this has caught up with it."""
        store, plan_id = plan.transaction, self.plan_id
        store.chunks.replace(plan_id, self._contexts.chunk_keys, self._contexts.chunks.__getitem__)
        value_keys = {at: set(large_values.keys_in(self._entries[at].data)) for at in self._hashes}
        store.values.replace(plan_id, value_keys, self._values.__getitem__)
        with store.search.rewriting(plan_id, self._reworded):
            store.decisions.rewrite_all(list(self._entries.values()))
        if self._labels is not None:
            plan.relabelled = True
            store.labels.remove_plans([plan_id])
            store.labels.put(plan_id, self._labels, {})
        if plan.head != EMPTY:
            hashes = sorted(self._hashes.items())
            for at in range(0, len(hashes) or 1, _NAMED_IN_ONE_ENTRY):
                body = Rewrite(self._eraser.replacement, dict(hashes[at : at + _NAMED_IN_ONE_ENTRY])).body
                plan.append(REWRITTEN, new_id(), Content(body=body))
        plan.reset(plan.head)

    def _read(self, store: Transaction, entry: Entry) -> None:
        self._earlier_erasures.note(entry)
        if entry.kind == REWRITTEN:
            self._read_erasure(entry)
            return
        if entry.body is None and entry.context_hash is None:
            return
        if entry.kind == RECORDED:
            self._numbers[entry.decision_id] = entry.recorded
        old = Opened.of(entry, store.values.of(entry.plan_id))
        new = self._fields.erased(old, self._contexts.erased(store, entry), is_in_plan=bool(self._changed))
        if self.fingerprints.note(old, new, lambda: self._contexts.as_stored(store, entry)):
            self._with_prints[entry.position] = old, new
        if self._stage(old, new) and entry.kind != ERASED:
            self._changed.add(entry.decision_id)

    def _read_erasure(self, entry: Entry) -> None:
        """An earlier erasure's replacement may hold the text."""
        old = Rewrite.of(entry)
        if (new := old._replace(replacement=self._eraser.text(old.replacement))) != old:
            self._entries[entry.position] = rewritten = resealed(entry, entry._replace(body=new.body))
            self._hashes[entry.position] = content_hash(rewritten)

    def _stage(self, old: Opened, new: Opened) -> bool:
        """Returns whether the content changes."""
        if new == old:
            return False
        position, was = old.entry.position, old.entry
        encoded_as_before = new.entry._replace(context_base=was.context_base, context_delta=was.context_delta)
        if new._replace(entry=encoded_as_before) == old:
            self._entries[position] = new.entry
            return False
        entry, values = new.closed()
        self._entries[position] = entry = resealed(was, entry)
        self._hashes[position] = content_hash(entry)
        self._values |= values
        if entry.is_decision and entry.body != was.body:
            self._reworded.add(position)
        return True

    def _erased_labels(self, store: Transaction) -> dict[str, Label] | None:
        """All of the plan's labels, or None if none changes."""
        held, now = store.labels.of(self.plan_id), time.time_ns() // 1000
        labels: dict[str, Label] = {}
        for name, label in held.items():
            new_name = name if name == USER else self._eraser.text(name)
            if new_name != name:
                stem = new_name[: LONGEST_NAME - len("#256")].strip() or ELLIPSIS
                names = (stem if number == 1 else f"{stem}#{number}" for number in count(1))
                new_name = next(each for each in names if each not in held and each not in labels)
            value = self._eraser.text(label.value)[:LONGEST_VALUE]
            labels[new_name] = label if value == label.value else Label(label.position, value, now)
        return None if labels == held else labels
