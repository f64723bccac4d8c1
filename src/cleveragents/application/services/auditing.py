"""The service's methods that erase a history, prove it, and move it."""

import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from cleveragents.application import commands, queries
from cleveragents.application.backend import Backend
from cleveragents.application.pruning import Pruner
from cleveragents.application.transfer.dumping import dump
from cleveragents.application.transfer.loading import load
from cleveragents.domain.arguments import check_plan_id
from cleveragents.domain.errors import ValidationError, no_plan
from cleveragents.domain.ids import id_text
from cleveragents.domain.journal import EMPTY
from cleveragents.domain.models.core.results import VerificationReport
from cleveragents.domain.settings import Settings


class AuditingMethods:
    """Part of `DecisionService`."""

    settings: Settings
    _backend: Backend

    def delete_decision(self, decision_id: str) -> bool:
        """Erase a decision with its snapshot, context and outcome. Its children stay.

        Args:
            decision_id: The decision.

        Returns:
            True.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            StorageError: The database failed.
        """
        wanted = id_text(decision_id)
        return self._backend.write.change_plan_of(wanted, lambda plan: commands.erase(plan, wanted))

    def delete_plan(self, plan_id: str) -> int:
        """Erase a plan, name, labels and all.

        Args:
            plan_id: The plan.

        Returns:
            How many decisions it had; 0 for an unknown plan.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        return self._backend.write.change(check_plan_id(plan_id, self.settings), commands.erase_plan)

    def prune(
        self, older_than: timedelta, *, dry_run: bool = False, progress: Callable[[int], object] | None = None
    ) -> list[str]:
        """Erase the plans that have been idle, a few hundred to each commit.

        Args:
            older_than: How long a plan must have gone without any change.
            dry_run: Only find them.
            progress: Called after each commit with the number of plans that it erased.

        Returns:
            Their ids, in order.

        Raises:
            ValidationError: `older_than` is no timedelta, or is negative.
            StorageError: The database failed. The batches before that stay erased.
        """
        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise ValidationError("older_than must be a timedelta of zero or more, such as timedelta(days=30)")
        since = time.time_ns() // 1000 - older_than // timedelta(microseconds=1)
        pruner = Pruner(self._backend)
        return [plan.plan_id for plan in pruner.idle_plans(since)] if dry_run else pruner.prune(since, progress)

    def get_head(self, plan_id: str) -> str:
        """Get a short text that commits to a plan's whole history. Keep it outside the database.

        Args:
            plan_id: The plan.

        Returns:
            The head, for `verify`.

        Raises:
            ResourceNotFoundError: There is no such plan.
            StorageError: The database failed.
        """
        head = self._backend.read.head(check_plan_id(plan_id, self.settings))
        if head == EMPTY:
            raise no_plan(plan_id)
        return str(head)

    def verify(self, plan_id: str, *, head: str | None = None) -> VerificationReport:
        """Check what the database holds of a plan against its hashes.

        Args:
            plan_id: The plan.
            head: One that `get_head` gave earlier, to check that the history up to it is still there.

        Returns:
            The problems found, if any.

        Raises:
            ValidationError: `head` is not one that `get_head` gave.
            StorageError: The database failed.
        """
        plan_id = check_plan_id(plan_id, self.settings)
        return self._backend.read.consistent(lambda store: queries.verify(store, plan_id, head), plan_id)

    def dump_journal(self, plan_id: str, write: Callable[[dict[str, Any]], object]) -> None:
        """Give out a plan's whole journal. `export_plan` makes a file of it.

        Args:
            plan_id: The plan.
            write: Called with each record of the export, a JSON object.

        Raises:
            ResourceNotFoundError: There is no such plan.
            CorruptRecordError: Part of the plan is damaged or missing.
            StorageError: The database failed.
        """
        dump(self._backend, check_plan_id(plan_id, self.settings), write)

    def load_journal(self, records: Iterable[Any]) -> tuple[str, int]:
        """Verify and store what `dump_journal` gave, all or nothing.

        Args:
            records: The records, in order.

        Returns:
            The plan's id, and how many of its decisions are new here.

        Raises:
            ValidationError: The records are no export, or are past the limits in `Settings`.
            CorruptRecordError: They do not verify.
            BusinessRuleViolation: The plan is already here with another history.
            StorageError: The database failed.
        """
        return load(self._backend, records, self.settings)
