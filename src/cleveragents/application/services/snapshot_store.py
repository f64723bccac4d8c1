"""Snapshots by decision and by hash."""

import threading

from cleveragents.application import commands, queries
from cleveragents.application.backend import Backend
from cleveragents.codec.snapshots import StoredSnapshot, hash_key
from cleveragents.domain.arguments import check_text
from cleveragents.domain.errors import DecisionNotFoundError, ValidationError
from cleveragents.domain.ids import id_text
from cleveragents.domain.models.core.decision import ContextSnapshot
from cleveragents.domain.settings import Settings


class SnapshotStore:
    """By itself it keeps snapshots in memory under any id. A service's `snapshots` are its decisions' own.

    Safe to share between threads.
    """

    def __init__(self) -> None:
        self._mutex = threading.RLock()
        self._snapshots: dict[str, ContextSnapshot] = {}
        self._by_hash: dict[str, dict[str, None]] = {}

    def store(self, decision_id: str, snapshot: ContextSnapshot) -> None:
        """Replace a decision's snapshot. Its context is erased unless the hash is the same.

        Args:
            decision_id: The decision.
            snapshot: Its new snapshot.

        Raises:
            ValidationError: `snapshot` is no `ContextSnapshot`, or is over the size limit.
            DecisionNotFoundError: The store is a service's, and it has no such decision.
            StorageError: The database failed.
        """
        if not isinstance(snapshot, ContextSnapshot):
            raise ValidationError(f"snapshot must be a ContextSnapshot, not {type(snapshot).__name__}")
        self._replace(decision_id, snapshot)

    def remove(self, decision_id: str) -> bool:
        """Erase a decision's snapshot and context.

        Args:
            decision_id: The decision.

        Returns:
            Whether there was a snapshot. It is False for an unknown decision.

        Raises:
            StorageError: The database failed.
        """
        try:
            return self._replace(decision_id, None)
        except DecisionNotFoundError:
            return False

    def get(self, decision_id: str) -> ContextSnapshot | None:
        """Look up a decision's snapshot.

        Args:
            decision_id: The decision.

        Returns:
            The snapshot, or None if the decision has none or is unknown.

        Raises:
            StorageError: The database failed.
        """
        return self._snapshots.get(decision_id)

    def get_by_hash(self, hash: str) -> list[str]:
        """Find the decisions that saw one context, across plans.

        Args:
            hash: A snapshot's `hot_context_hash`.

        Returns:
            Their ids, oldest first. An empty hash matches none.

        Raises:
            ValidationError: `hash` is not text.
            StorageError: The database failed.
        """
        return self._ids_with(hash) if check_text(hash, "hash") else []

    def _ids_with(self, hash: str) -> list[str]:
        with self._mutex:
            return list(self._by_hash.get(hash, ()))

    def _replace(self, decision_id: str, snapshot: ContextSnapshot | None) -> bool:
        with self._mutex:
            if old := self._snapshots.pop(decision_id, None):
                del self._by_hash[old.hot_context_hash][decision_id]
                if not self._by_hash[old.hot_context_hash]:
                    del self._by_hash[old.hot_context_hash]
            if snapshot:
                self._snapshots[decision_id] = snapshot
                self._by_hash.setdefault(snapshot.hot_context_hash, {})[decision_id] = None
            return old is not None


class JournalSnapshots(SnapshotStore):
    """The snapshots of a service's decisions, kept in their plans' journals."""

    def __init__(self, backend: Backend, settings: Settings) -> None:
        self._backend = backend
        self._settings = settings

    def get(self, decision_id: str) -> ContextSnapshot | None:
        wanted = id_text(decision_id)
        try:
            return self._backend.read.lookup_decision(wanted, queries.decision).context_snapshot
        except DecisionNotFoundError:
            return None

    def _ids_with(self, hash: str) -> list[str]:
        return self._backend.read.lookup(lambda store: store.catalog.ids_with_hash(hash_key(hash)))

    def _replace(self, decision_id: str, snapshot: ContextSnapshot | None) -> bool:
        stored = snapshot and StoredSnapshot.of(snapshot, self._settings)
        key, details = (stored.key, stored.details) if stored else (None, None)
        wanted = id_text(decision_id)
        return self._backend.write.change_plan_of(
            wanted, lambda plan: commands.replace_snapshot(plan, wanted, key, details)
        )
