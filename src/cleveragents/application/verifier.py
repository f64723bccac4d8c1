"""Checks a plan against its hashes, and can go on from where it stopped as the plan grows."""

from cleveragents.application.ports import Transaction, all_entries, passes_through
from cleveragents.application.recent_contexts import RecentContexts
from cleveragents.codec.decoding import is_readable
from cleveragents.domain.audit import Audit
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.journal import ERASED, REWRITTEN, SNAPSHOT, Entry, head_of
from cleveragents.domain.models.core.results import VerificationReport
from cleveragents.domain.settings import MIB


class Verifier:
    _store: Transaction

    def __init__(self, plan_id: str, saved_head: str | None = None) -> None:
        self._plan_id = plan_id
        self._audit = Audit(saved_head, lambda entry: is_readable(entry, self._store.values.of(plan_id)))
        self._contexts = RecentContexts(plan_id, 32 * MIB)
        self._last: Entry | None = None

    def check_all(self, store: Transaction) -> VerificationReport:
        """Check a plan of which nothing has been checked yet."""
        for entry in all_entries(store.decisions, self._plan_id):
            self._check(store, entry)
        return self._audit.report()

    def check_new(self, store: Transaction) -> VerificationReport | None:
        """Check what was added to an intact plan. None if earlier entries have changed, as they do in an erasure."""
        if self._last is None or not passes_through(store.decisions, self._plan_id, head_of(self._last)):
            return None
        for entry in all_entries(store.decisions, self._plan_id, self._last.position + 1):
            if entry.kind in (SNAPSHOT, ERASED, REWRITTEN):
                return None
            self._check(store, entry)
        return self._audit.report()

    def _check(self, store: Transaction, entry: Entry) -> None:
        self._store = store
        # The context is read first, so that a call that is tried again after a lost connection checks no entry twice.
        is_intact = entry.context_delta is None or self._has_intact_context(entry)
        self._audit.check(entry)
        self._last = entry
        if not is_intact:
            self._audit.complain(entry, "its context does not match its hash")

    def _has_intact_context(self, entry: Entry) -> bool:
        try:
            self._contexts.load_entry(self._store, entry)
        except CorruptRecordError:
            return False
        return True
