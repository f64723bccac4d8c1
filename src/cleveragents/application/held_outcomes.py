"""Outcomes that the store would not take. Their work has been done, so they are written as soon as it will."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from cleveragents.application.locks import ForkAware
from cleveragents.application.writer import Writer
from cleveragents.codec.bodies import OUTCOME_FIELDS, read_body
from cleveragents.codec.json_data import decode
from cleveragents.domain.errors import BusinessRuleViolation, DecisionNotFoundError, StorageError
from cleveragents.domain.journal import Content
from cleveragents.domain.models.core.decision import Decision, Outcome

logger = logging.getLogger("cleveragents")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_LONGEST_WAIT_AT_CLOSE = 30.0


class HeldOutcomes(ForkAware):
    def __init__(self, write: Writer) -> None:
        self._write = write
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._held: dict[str, Content] = {}
        self._expected: set[str] = set()
        self._once_settled: dict[str, Callable[[], None]] = {}
        self._mutex = threading.Condition()
        self._closed = threading.Event()
        self._is_retrying = False

    def expect(self, decision_id: str) -> None:
        """A thread that nobody waits for any more will bring this outcome, so `close` waits for it."""
        with self._mutex:
            self._expected.add(decision_id)

    def stop_expecting(self, decision_id: str, once_settled: Callable[[], None]) -> None:
        """No outcome is still to come. `once_settled` is called as soon as none is held either."""
        with self._mutex:
            self._expected.discard(decision_id)
            self._mutex.notify_all()
            if decision_id in self._held:
                self._once_settled[decision_id] = once_settled
            else:
                once_settled()

    def record(self, decision_id: str, content: Content) -> Decision:
        """Record an outcome. If that raises `StorageError`, the outcome is held, unless the service is closed."""
        try:
            return self._write.record_outcome(decision_id, content)
        except StorageError:
            with self._mutex:
                if self._closed.is_set():
                    logger.error("The outcome of decision %s came after close(), and was not recorded", decision_id)
                    raise
                self._held[decision_id] = content
                if not self._is_retrying:
                    self._is_retrying = True
                    threading.Thread(target=self._retry, name="cleveragents-outcomes", daemon=True).start()
            raise

    def flush(self) -> None:
        """Write all that is held, or raise `StorageError`."""
        for decision_id, content in self._held.copy().items():
            with suppress(DecisionNotFoundError):  # Someone has deleted the decision.
                self._write_held(decision_id, content)
            self._release(decision_id)

    def holds(self, decision_id: str) -> bool:
        return decision_id in self._held

    @property
    def holds_any(self) -> bool:
        return bool(self._held)

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        with self._mutex:
            self._mutex.wait_for(lambda: not self._expected, _LONGEST_WAIT_AT_CLOSE)
            self._closed.set()
        try:
            self.flush()
        except StorageError as error:
            lost = list(self._held)
            logger.error("The outcomes of these decisions were never recorded: %s. %s", ", ".join(lost), error)
            for decision_id in lost:
                self._release(decision_id)

    def _write_held(self, decision_id: str, content: Content) -> None:
        try:
            self._write.record_outcome(decision_id, content)
        except BusinessRuleViolation:
            # An earlier try may have been kept after all, and then nothing is lost.
            stored = self._write.change_plan_of(decision_id, lambda plan: plan.decision(decision_id).outcome)
            if not (stored and _says_the_same(stored, content)):
                logger.warning(
                    "The held outcome of decision %s was dropped, since a different one was recorded meanwhile",
                    decision_id,
                )

    def _release(self, decision_id: str) -> None:
        with self._mutex:
            self._held.pop(decision_id, None)
            if once_settled := self._once_settled.pop(decision_id, None):
                once_settled()

    def _retry(self) -> None:
        pause = _FIRST_PAUSE
        while not self._closed.wait(pause):
            with suppress(StorageError):  # They stay held, for the next round.
                self.flush()
            with self._mutex:
                if not self._held:
                    self._is_retrying = False
                    return
            pause = min(2 * pause, _LONGEST_PAUSE)


def _says_the_same(stored: Outcome, held: Content) -> bool:
    fields = read_body(held.body or "", OUTCOME_FIELDS)
    result = None if held.data is None else decode(held.data)
    return (stored.success, stored.error, stored.result) == (fields["success"], fields["error"], result)
