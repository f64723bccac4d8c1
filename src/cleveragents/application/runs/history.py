"""The attempts at each step of a plan."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.ports import spans
from cleveragents.application.runs.stored import StoredAttempt
from cleveragents.codec import large_values
from cleveragents.codec.bodies import GUARD_FIELDS, damaged_entry, read_body
from cleveragents.domain.journal import EMPTY, ERASED, RECORDED, REWRITTEN, Change
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.step_metadata import StepMetadata

_STEPS_AT_HAND = 1024


class Known(NamedTuple):
    """One attempt at a step, or a correction of one."""

    decision_id: str
    is_deleted: bool  # Only an irreversible step is remembered after that.
    is_irreversible: bool


class StepHistory:
    """Reads only what was recorded since it last looked, unless the plan has been restored or deleted since.

    Of each attempt it keeps the id and the key. The rest is read again for the steps that a run takes.
    """

    def __init__(self) -> None:
        self._start_again()

    def _start_again(self) -> None:
        self._head = EMPTY
        self._newest: dict[int, str] = {}  # By the fingerprint of a key, its latest attempt.
        self._before: dict[str, str] = {}  # For each attempt but a key's first, the one before it.
        self._keys: dict[str, int] = {}  # For each attempt that is not deleted.
        self._irreversible: set[str] = set()
        self._at_hand: dict[str, StepMetadata] = {}  # For some of the latest attempts.
        self._inherited: dict[str, StepMetadata] = {}  # For the corrections that have none of their own.
        self._erased_keys: dict[int, list[str]] = {}  # By its fingerprint, what is left of each.
        self.corrected: dict[int, str] = {}  # By key, its latest correction.
        self.has_questions = False
        self.asked_inside: set[str | None] = set()  # The steps inside which a person has been asked.

    def catch_up(self, plan: CachedPlan) -> None:
        if self._head == plan.head:
            return None
        at_hand = plan.changes_since(self._head)
        if at_hand is None and self._head != EMPTY and not plan.contains(self._head):
            self._start_again()
        start = self._head.position + 1
        try:
            for change in at_hand or _stored_changes(plan, start):
                if start and change.kind == REWRITTEN:
                    self._start_again()
                    return self.catch_up(plan)
                self._note(plan, change)
        except BaseException:
            self._start_again()
            raise
        self._head = plan.head
        return None

    def needs_store(self, plan: CachedPlan) -> bool:
        """Whether catching up would read the journal."""
        return self._head != plan.head and plan.changes_since(self._head) is None

    def has_no_trace_of(self, key: int) -> bool:
        """As of its last look. A key that text was erased from could have been any."""
        return key not in self._newest and not self._erased_keys

    def attempts(self, key: int) -> list[Known]:
        """Oldest first."""
        return [Known(each, each not in self._keys, each in self._irreversible) for each in self._ids(key)]

    def effects_perhaps_under(self, plan: CachedPlan, *keys: str) -> list[Known]:
        """The attempts at irreversible steps whose key, before text was erased from it, may have been one of these."""
        alike = (own for own, parts in self._erased_keys.items() if any(_could_have_been(parts, key) for key in keys))
        effects = (step for step in map(self.attempts, alike) if any(each.is_irreversible for each in step))
        found = (each for step in effects for each in step)
        return sorted(found, key=lambda each: plan.node(each.decision_id).sequence_number)

    def key_of(self, decision_id: str) -> int | None:
        """None if the decision is no step, or has been deleted."""
        return self._keys.get(decision_id)

    def stored(self, plan: CachedPlan, decision_id: str) -> StoredAttempt | None:
        step = self._step_of(plan, decision_id)
        return None if step is None else StoredAttempt(plan, decision_id, step)

    def latest(self, plan: CachedPlan, decision_id: str) -> StoredAttempt | None:
        """The newest attempt at the same step as this decision."""
        key = self.key_of(decision_id)
        return None if key is None else self.stored(plan, self._newest[key])

    def _step_of(self, plan: CachedPlan, decision_id: str) -> StepMetadata | None:
        if decision_id not in self._keys:
            return None
        step = self._at_hand.get(decision_id) or self._inherited.get(decision_id)
        if step is None and isinstance(node := plan.node(decision_id), Decision):
            self._keep_at_hand(decision_id, step := StepMetadata.from_metadata(node.metadata))
        return step

    def _keep_at_hand(self, decision_id: str, step: StepMetadata) -> None:
        if len(self._at_hand) >= _STEPS_AT_HAND:
            self._at_hand.clear()
        self._at_hand[decision_id] = step

    def _ids(self, key: int) -> list[str]:
        found, attempt = [], self._newest.get(key)
        while attempt is not None:
            found.append(attempt)
            attempt = self._before.get(attempt)
        return found[::-1]

    def _add(self, key: int, decision_id: str) -> None:
        if (before := self._newest.get(key)) is not None:
            self._before[decision_id] = before
        self._newest[key] = decision_id

    def _replace(self, key: int, decision_ids: Iterable[str]) -> None:
        for each in self._ids(key):
            self._before.pop(each, None)
        self._newest.pop(key, None)
        for each in decision_ids:
            self._add(key, each)

    def _note(self, plan: CachedPlan, change: Change) -> None:
        # Reading a database row's fields by name would take longer than all the rest.
        kind, decision_id, _, _, parent, _, body, data, *_ = change
        try:
            if body is not None and kind == RECORDED:
                self._note_recorded(plan, decision_id, parent, body, data)
            elif kind == ERASED:
                self._note_erased(plan, decision_id, body)
        except (ValueError, TypeError, KeyError):
            raise damaged_entry(decision_id) from None

    def _note_recorded(
        self, plan: CachedPlan, decision_id: str, parent: str | None, body: str, data: str | None
    ) -> None:
        corrects = read_body(body).get("corrects_decision_id")
        step = None
        if data:
            metadata = orjson.loads(large_values.joined(data, plan.transaction.values.of(plan.plan_id)))
            step = StepMetadata.from_metadata(metadata) if "fingerprint" in metadata else None
        if not (step and step.fingerprint) and corrects and (corrected := self._step_of(plan, corrects)):
            # A correction that was recorded by hand has none of the step's metadata.
            step = self._inherited[decision_id] = corrected.for_successor()
        if not (step and step.fingerprint):
            return
        if decision_id in self._keys or decision_id in self._irreversible:
            raise ValueError("an edit has given two attempts one id, which would make a loop of them")
        key = self._keys[decision_id] = step.fingerprint.key
        self._add(key, decision_id)
        self._keep_at_hand(decision_id, step)
        if step.irreversible:
            self._irreversible.add(decision_id)
        if step.erased_key:
            self._erased_keys[key] = step.erased_key
        if corrects and not step.reused_from:
            self.corrected[key] = decision_id
        if step.awaits_answer:
            self.has_questions = True
            if step.nested_step:
                self.asked_inside.add(parent)

    def _note_erased(self, plan: CachedPlan, decision_id: str, body: str | None) -> None:
        if (key := self._keys.pop(decision_id, None)) is not None:
            self._replace(key, [each for each in self._ids(key) if each != decision_id])
        if body is not None:
            guard = read_body(body, GUARD_FIELDS)
            key = guard["key"]
            if guard.get("erased_key"):
                self._erased_keys[key] = guard["erased_key"]
            self._irreversible.add(decision_id)
            self._replace(key, sorted({*self._ids(key), decision_id}, key=lambda each: plan.node(each).sequence_number))


def _stored_changes(plan: CachedPlan, start: int) -> Iterator[Change]:
    for span in spans(start, plan.head.position + 1):
        yield from plan.transaction.decisions.changes(plan.plan_id, *span)


def _could_have_been(parts: list[str], key: str) -> bool:
    """Whether `key` is these parts with some text between each two."""
    if not (key.startswith(parts[0]) and key.endswith(parts[-1])):
        return False
    at = len(parts[0])
    for part in parts[1:-1]:
        if (found := key.find(part, at + 1)) < 0:
            return False
        at = found + len(part)
    return at < len(key) - len(parts[-1])
