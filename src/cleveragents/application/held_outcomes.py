"""Outcomes that the store would not take. Their work has been done, so they are written as soon as it will."""

import logging
import threading
from contextlib import suppress

from cleveragents.application import commands
from cleveragents.application.locks import ForkAware
from cleveragents.application.writer import Writer
from cleveragents.domain.errors import BusinessRuleViolation, DecisionNotFoundError, StorageError
from cleveragents.domain.journal import Content
from cleveragents.domain.models.core.decision import Decision

logger = logging.getLogger("cleveragents")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


class HeldOutcomes(ForkAware):
    def __init__(self, write: Writer) -> None:
        self._write = write
        self.after_fork_in_child()
        self.watch_forks()

    def after_fork_in_child(self) -> None:
        self._held: dict[str, Content] = {}
        self._mutex = threading.Lock()
        self._closed = threading.Event()
        self._is_retrying = False

    def __contains__(self, decision_id: str) -> bool:
        return decision_id in self._held

    def record(self, decision_id: str, content: Content) -> Decision:
        """Record an outcome. If that raises `StorageError`, the outcome is held."""
        try:
            return self._append(decision_id, content)
        except StorageError:
            with self._mutex:
                self._held[decision_id] = content
                if not self._is_retrying and not self._closed.is_set():
                    self._is_retrying = True
                    threading.Thread(target=self._retry, name="cleveragents-outcomes", daemon=True).start()
            raise

    def flush(self) -> None:
        """Write all that is held, or raise `StorageError`."""
        for decision_id, content in self._held.copy().items():
            # An earlier try may have been kept after all, or someone has settled or deleted the decision.
            with suppress(BusinessRuleViolation, DecisionNotFoundError):
                self._append(decision_id, content)
            self._held.pop(decision_id, None)

    def close(self) -> None:
        self._closed.set()
        try:
            self.flush()
        except StorageError as error:
            logger.error("The outcomes of these decisions were never recorded: %s. %s", ", ".join(self._held), error)

    def _append(self, decision_id: str, content: Content) -> Decision:
        return self._write.change_plan_of(
            decision_id, lambda plan: commands.record_outcome(plan, decision_id, content), one_entry=True
        )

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
