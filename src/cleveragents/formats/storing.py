"""Find a run's plan, and add what that lacks in commits so short that other writers get their turn."""

import re
import time
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cached_property, partial
from typing import NamedTuple

from cleveragents.application.redaction import Redactor
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.domain.errors import BusinessRuleViolation, ValidationError
from cleveragents.domain.journal import Head
from cleveragents.domain.labels import check_label, check_label_count
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.formats import digests
from cleveragents.formats.documents import at
from cleveragents.formats.recording import StepRecorder
from cleveragents.formats.steps import steps_of
from cleveragents.formats.stored_run import StoredRun, import_key, match
from cleveragents.formats.transcript import Run

_COMMIT_SECONDS = 0.1
# So few steps go in one commit however long they take, which saves a rehearsal.
_FEW_STEPS = 100
_ENDS_IN_FINGERPRINT = re.compile(r"-[0-9a-f]{16}$")


class Stored(NamedTuple):
    """Where a run is, and how many decisions and results of earlier calls that took."""

    plan_id: str
    added: int
    late_results: int


class _PlanChanged(Exception):
    """Another writer got in since the plan was read."""


class RunStore:
    """Stores the runs of one import."""

    def __init__(self, svc: DecisionService, progress: Callable[[int], object] | None) -> None:
        self._svc, self._progress = svc, progress or (lambda _: None)
        self._redactor = Redactor(svc.settings)

    def store(self, run: Run, plan_id: str | None) -> Stored:
        """Add the run to the plan that holds its start, or else to a new one. It may add to the run's warnings."""
        with at(run.transcript.place):
            check_label_count(len([check_label(name, value) for name, value in run.labels.items()]))
        writing = _Writing(self._svc, run, self._redactor, self._progress)
        # In the caller's transaction nothing commits, so a savepoint is what undoes a broken run.
        with self._svc.transaction() if self._svc.in_transaction else nullcontext():
            while True:
                try:
                    return Stored(self._complete(writing, plan_id), writing.added, writing.late_results)
                except _PlanChanged:
                    continue

    def _complete(self, writing: "_Writing", plan_id: str | None) -> str:
        run = writing.run
        names = [plan_id] if plan_id else self._names(run, writing.fingerprint)
        free = [name for name in names if self._svc.get_next_sequence(name) == 0]
        taken = [name for name in names if name not in free]
        # A copy that was stored apart is found before a plan that it could only be added to.
        for name in reversed(taken):
            if writing.carry_on(name):
                return name
        for name in self._other_versions(writing) if not plan_id and (taken or not run.name) else ():
            if name not in names and writing.carry_on(name):
                return name
        if not free:
            raise BusinessRuleViolation(
                f"{run.transcript.place}: plan {names[-1]!r} already holds something else; "
                "give another plan id, or delete that plan"
            )
        writing.begin(free[0])
        if taken and run.is_log:
            run.warnings.append(
                f"{run.transcript.place}: plan {taken[0]!r} holds something else than the start of this log, "
                "so the log has a plan of its own"
            )
        return free[0]

    def _names(self, run: Run, fingerprint: int) -> list[str]:
        """The plan ids that a run may have, best first. They do not depend on the file that it came in."""
        name = unicodedata.normalize("NFC", self._redactor.text(run.name or ""))
        # The name is kept to what people can type in a command.
        name = re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", name).strip()
        suffix, limit = f"-{fingerprint:016x}", self._svc.settings.max_plan_id_length
        if not name:
            return [run.format + suffix]
        unique = name[: limit - len(suffix)] + suffix
        return [name, unique] if len(name) <= limit else [unique]

    def _other_versions(self, writing: "_Writing") -> list[str]:
        """A plan that is named after a log's fingerprint cannot be found by name once the log has grown."""
        return self._plans_by_task.get(writing.steps[0].keys[0], []) if writing.run.is_log else []

    @cached_property
    def _plans_by_task(self) -> dict[int | None, list[str]]:
        found: dict[int | None, list[str]] = {}
        for plan in self._svc.list_plans():
            if _ENDS_IN_FINGERPRINT.search(plan.plan_id):
                for task in self._svc.list_decisions(plan.plan_id, limit=1):
                    found.setdefault(import_key(task), []).append(plan.plan_id)
        return found


class _Writing:
    """One run on its way into a plan."""

    def __init__(self, svc: DecisionService, run: Run, redactor: Redactor, progress: Callable[[int], object]) -> None:
        self._svc, self._redactor, self._progress = svc, redactor, progress
        self.run, self.added, self.late_results = run, 0, 0
        self.fingerprint = digests.fingerprint(run.source, redactor)
        self.steps = steps_of(run, redactor)

    def begin(self, plan_id: str) -> None:
        """Record the run in a plan that has no decisions. If the run is broken, the plan is left as it was."""
        if self._svc.in_transaction or len(self.steps) <= _FEW_STEPS or self._svc.get_labels(plan_id):
            self._add_rehearsed(plan_id, StoredRun(), None)
            return
        try:
            self._add(plan_id, StoredRun(), None)
        except (ValidationError, RecursionError):
            if self.added:
                self._svc.delete_plan(plan_id)
            raise

    def carry_on(self, plan_id: str) -> bool:
        """Add the rest of the run, if the plan holds its start, and tell whether it does."""
        tasks = self._svc.list_decisions(plan_id, limit=1)
        about = TurnMetadata.from_metadata(tasks[0].metadata if tasks else {})
        is_same_run = about.import_fingerprint == self.fingerprint
        if about.import_key is None:
            return is_same_run  # Release 0.1.0 stored a run whole, and without keys.
        if not is_same_run and about.import_key != self.steps[0].keys[0]:
            return False
        head = self._svc._backend.read.plan(plan_id, lambda plan: plan.head)
        plan = self._svc.list_decisions(plan_id)
        stored = match(self.steps, plan, self._redactor, is_same_run=is_same_run)
        if stored is None:
            return False
        # A decision that was deleted must not come back, and what hung under it has nowhere to go.
        if len(plan) < head.recorded:
            if any(map(stored.lacks, self.steps)):
                self.run.warnings.append(
                    f"{self.run.transcript.place}: nothing was added, since decisions have been deleted from plan "
                    f"{plan_id!r}; to get the whole run, give it another plan id"
                )
            return True
        self.late_results = stored.late_results()
        self._add_rehearsed(plan_id, stored, head)
        unanswered = self.run.transcript.unanswered
        if not is_same_run and unanswered and len(unanswered) != len(about.unanswered_messages or ()):
            self.run.warnings.append(
                f"{self.run.transcript.place}: some messages are in no context, since no turn has followed them"
            )
        return True

    def _add_rehearsed(self, plan_id: str, stored: StoredRun, head: Head | None) -> None:
        """Commits to a plan that is in use cannot be undone, so a long run is first tried in memory."""
        if not self._svc.in_transaction and sum(map(stored.lacks, self.steps)) > _FEW_STEPS:
            with DecisionService(self._svc.settings) as trial, trial.transaction():
                for work in self._work(trial, plan_id, StoredRun()):
                    work()
        self._add(plan_id, stored, head)

    def _add(self, plan_id: str, stored: StoredRun, head: Head | None) -> None:
        svc, is_few = self._svc, sum(map(stored.lacks, self.steps)) <= _FEW_STEPS
        work = deque(self._work(svc, plan_id, stored))
        while work:
            added = 0
            with svc.transaction():
                now = self._locked_head(plan_id)
                if now != head if head else now.recorded:
                    raise _PlanChanged
                end = time.monotonic() + _COMMIT_SECONDS
                while work:
                    added += work.popleft()()
                    if not is_few and time.monotonic() >= end:
                        break
                head = self._locked_head(plan_id)
            self.added += added
            self._progress(added)

    def _work(self, svc: DecisionService, plan_id: str, stored: StoredRun) -> Iterator[Callable[[], int]]:
        """What is left to do. Each piece returns how many decisions it added."""
        recorder = StepRecorder(svc, plan_id, self.steps, stored, self.fingerprint)
        yield from (partial(recorder.add, step) for step in self.steps if stored.lacks(step))
        for step in self.steps:
            if step.replaced_by and not (step in stored.decisions and stored.decisions[step][-1].superseded_by):
                yield partial(recorder.supersede, step)
        # A label that the plan has is kept, since a person may have changed it.
        if self.run.labels and (missing := self.run.labels.keys() - svc.get_labels(plan_id).keys()):
            yield partial(
                _label, svc, plan_id, {name: text for name, text in self.run.labels.items() if name in missing}
            )

    def _locked_head(self, plan_id: str) -> Head:
        return self._svc._backend.write.change(plan_id, lambda plan: plan.head)


def _label(svc: DecisionService, plan_id: str, labels: dict[str, str]) -> int:
    svc.label_plan(plan_id, labels)
    return 0
