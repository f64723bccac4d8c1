"""The attempts at each step of a plan."""

from typing import NamedTuple

import orjson

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.runs.stored import StoredAttempt
from cleveragents.codec import large_values
from cleveragents.codec.bodies import GUARD_FIELDS, damaged_entry, read_body
from cleveragents.domain.journal import EMPTY, ERASED, RECORDED, REWRITTEN, Change
from cleveragents.domain.models.core.step_metadata import StepMetadata

_BATCH = 2048


class Known(NamedTuple):
    """One attempt at a step, or a correction of one."""

    sequence_number: int
    decision_id: str
    step: StepMetadata | None  # None once it is deleted, which only an irreversible step is remembered after.


class StepHistory:
    """Reads only what was recorded since it last looked, unless the plan has been restored or deleted since."""

    def __init__(self) -> None:
        self._start_again()

    def _start_again(self) -> None:
        self._head = EMPTY
        self._attempts: dict[int, list[Known]] = {}  # By the fingerprint of the key, oldest first.
        self._keys: dict[str, int] = {}  # By decision id, likewise.
        self._erased_keys: dict[int, list[str]] = {}  # By its fingerprint, what is left of each.
        self._blanked: dict[str, int] = {}  # The numbers of deleted decisions, until their erasure is read.
        self.corrected: dict[int, str] = {}  # By key, its latest correction.
        self.has_questions = False
        self.asked_inside: set[str | None] = set()  # The steps inside which a person has been asked.

    def catch_up(self, plan: CachedPlan) -> None:
        if self._head == plan.head:
            return None
        if self._head != EMPTY and not plan.contains(self._head):
            self._start_again()
        end, start = plan.head.position + 1, self._head.position + 1
        try:
            for at in range(start, end, _BATCH):
                for change in plan.transaction.decisions.changes(plan.plan_id, at, min(at + _BATCH, end)):
                    if change.kind == REWRITTEN and start:
                        self._start_again()
                        return self.catch_up(plan)
                    self._note(change, plan.transaction.values.of(plan.plan_id))
        except BaseException:
            self._start_again()
            raise
        self._head = plan.head
        return None

    def attempts(self, key: int) -> list[Known]:
        return self._attempts.get(key, [])

    def effects_perhaps_under(self, *keys: str) -> list[Known]:
        """The attempts at irreversible steps whose key, before text was erased from it, may have been one of these."""
        alike = (own for own, parts in self._erased_keys.items() if any(_could_have_been(parts, key) for key in keys))
        steps = (self._attempts[own] for own in alike)
        effects = (step for step in steps if any(each.step is None or each.step.irreversible for each in step))
        return sorted((each for step in effects for each in step), key=lambda each: each.sequence_number)

    def key_of(self, decision_id: str) -> int | None:
        """None if the decision is no step, or has been deleted."""
        return self._keys.get(decision_id)

    def stored(self, plan: CachedPlan, decision_id: str) -> StoredAttempt | None:
        key = self.key_of(decision_id)
        known = (each for each in reversed(self._attempts.get(key or 0, [])) if each.decision_id == decision_id)
        return next((StoredAttempt(plan, decision_id, each.step) for each in known if each.step), None)

    def latest(self, plan: CachedPlan, decision_id: str) -> StoredAttempt | None:
        """The newest attempt at the same step as this decision."""
        key = self.key_of(decision_id)
        return None if key is None else self.stored(plan, self._attempts[key][-1].decision_id)

    def _note(self, change: Change, fetch: large_values.Fetch) -> None:
        try:
            if change.kind == RECORDED:
                self._note_recorded(change, fetch)
            elif change.kind == ERASED:
                self._note_erased(change)
        except (ValueError, TypeError, KeyError):
            raise damaged_entry(change.decision_id) from None

    def _note_recorded(self, change: Change, fetch: large_values.Fetch) -> None:
        if change.body is None:
            self._blanked[change.decision_id] = change.recorded - 1
            return
        corrects = read_body(change.body).get("corrects_decision_id")
        step = StepMetadata.from_metadata(orjson.loads(large_values.joined(change.data or "{}", fetch)))
        if step.fingerprint is None and corrects in self._keys:
            # A correction that was recorded by hand has none of the step's metadata.
            attempts = self._attempts[self._keys[corrects]]
            step = next(each.step for each in attempts if each.decision_id == corrects and each.step).for_successor()
        if step.fingerprint is None:
            return
        key = self._keys[change.decision_id] = step.fingerprint.key
        self._attempts.setdefault(key, []).append(Known(change.recorded - 1, change.decision_id, step))
        if step.erased_key:
            self._erased_keys[key] = step.erased_key
        if corrects and not step.reused_from:
            self.corrected[key] = change.decision_id
        self.has_questions |= bool(step.awaits_answer)
        if step.awaits_answer and step.nested_step:
            self.asked_inside.add(change.link)

    def _note_erased(self, change: Change) -> None:
        decision_id = change.decision_id
        number = self._blanked.pop(decision_id, 0)
        if (key := self._keys.pop(decision_id, None)) is not None:
            attempts = self._attempts[key]
            number = attempts.pop([each.decision_id for each in attempts].index(decision_id)).sequence_number
        if change.body is not None:
            guard = read_body(change.body, GUARD_FIELDS)
            if guard.get("erased_key"):
                self._erased_keys[guard["key"]] = guard["erased_key"]
            attempts = self._attempts.setdefault(guard["key"], [])
            attempts.append(Known(number, decision_id, None))
            attempts.sort(key=lambda each: each.sequence_number)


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
