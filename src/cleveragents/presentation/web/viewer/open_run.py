"""A run that one tab has open: what is packed of it, and how much of that the tab has.

The tab gets *news*: `rows`, the cells of each new or changed row by its place; `table` and `messages`, the entries of
values.py that it lacks; `contexts`, how many of the first rows it now has the contexts of; `head`; and the `key` for
its next request. `whole` says that these replace all that it has. After a change the `header` comes too, as HTML.
"""

from __future__ import annotations

import copy
import secrets
import time
from typing import TYPE_CHECKING, Any, NamedTuple

from cleveragents.application.verifier import Verifier
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.presentation.web.page import Heading, header_fields, heading_of
from cleveragents.presentation.web.reading import Reading, read_verified_plan
from cleveragents.presentation.web.viewer.live_masker import LiveMasker
from cleveragents.presentation.web.viewer.live_rows import LiveRows
from cleveragents.presentation.web.viewer.sent_values import SentValues

if TYPE_CHECKING:
    from cleveragents.application.ports import Transaction
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.domain.models.core.results import VerificationReport

_UNREADABLE = "unreadable"
_SECONDS_BETWEEN_LABELS = 2
# A context is sent on request, and the others hold places, not cells.
_NOT_SENT_WITH_A_ROW = {"context", "dependsOn", "usedBy", "answers"}


class _Copy(NamedTuple):
    original: Decision
    copy: Decision


def head_of_plan(svc: DecisionService, plan_id: str) -> str:
    """One read, whose result differs after any change. Raises ResourceNotFoundError if there is no such plan."""
    try:
        return svc.get_head(plan_id)
    except CorruptRecordError:
        return _UNREADABLE


class OpenRun:
    """Every context is read at the start, sent or not: one of them may name a secret that a row shows bare.

    Attributes:
        plan_id: The plan.
        key: Names this run together with what its tab has, so it changes with each piece of news.
        head: The head up to which the plan has been verified and packed.
        header: What the page's header shows.
    """

    def __init__(self, svc: DecisionService, plan_id: str) -> None:
        self.plan_id, self.key = plan_id, ""
        self.head = head_of_plan(svc, plan_id)
        self._svc, self._verifier, self._masker = svc, Verifier(plan_id), LiveMasker()
        # Verifying comes first, so that an erasure during the rest is still ahead of the verifier.
        reading = Reading(plan_id, None if self.head == _UNREADABLE else self.head)
        report = reading.attempt(lambda: svc._backend.read.consistent(self._verify_anew, plan_id))
        reading.problems += report.problems if report else []
        self._copies: dict[str, _Copy] = {}
        read_verified_plan(svc, reading, self._copy_of)

        def pack() -> tuple[LiveRows, Heading]:
            rows = LiveRows(svc, plan_id, self._masker)
            rows.update(reading)
            return rows, heading_of(reading, self._masker)

        self._rows, heading = self._masker.everywhere(pack)
        self._labels, self._labels_read_at = reading.labels, time.monotonic()
        self._is_intact = not reading.problems
        self.header = header_fields(reading, heading, self._masker)
        self._values = SentValues(self._rows.table)
        self._rows_sent: list[dict[str, Any]] | None = None
        self._contexts_sent = 0

    @property
    def size(self) -> int:
        """About how many bytes of memory it takes."""
        return self._rows.size

    @property
    def data(self) -> dict[str, Any]:
        """The page's data, with nothing in it yet."""
        return {"columns": [], "rows": [], "table": [], "messages": {}, "contexts": True}

    def is_relabelled(self) -> bool:
        """Whether its labels were changed or erased, which no head shows. It looks only every few seconds."""
        if not self._is_intact or time.monotonic() - self._labels_read_at < _SECONDS_BETWEEN_LABELS:
            return False
        self._labels_read_at = time.monotonic()
        return self._svc.get_labels(self.plan_id) != self._labels

    def catch_up(self) -> bool:
        """Pack what has been added. False if what was packed before no longer holds, which spoils this object."""
        svc, masker = self._svc, self._masker
        if not self._is_intact:
            return False
        reading = Reading(self.plan_id)
        report = reading.attempt(lambda: svc._backend.read.consistent(self._verifier.check_new, self.plan_id))
        if not (report and report.ok and report.head):
            return False
        self.head = reading.head = report.head
        if not self._rows.update(read_verified_plan(svc, reading, self._copy_of)):
            return False
        heading = heading_of(reading, masker)
        if reading.problems or not masker.still_holds():
            return False
        self._labels, self.header = reading.labels, header_fields(reading, heading, masker)
        return True

    def news(self, *, contexts: int | None) -> dict[str, Any]:
        """What the tab lacks, with the contexts of so many rows, or of all. From now on that counts as sent."""
        records, sent = self._rows.records(), self._rows_sent
        rows = {
            place: record
            for place, record in enumerate(records)
            if sent is None or place >= len(sent) or (record is not sent[place] and record != sent[place])
        }
        cells = [cell for record in rows.values() for name, cell in record.items() if name not in _NOT_SENT_WITH_A_ROW]
        reach = max(self._contexts_sent, len(records[:contexts]))
        cells += (record.get("context") for record in records[self._contexts_sent : reach])
        self.key, self._rows_sent, self._contexts_sent = secrets.token_urlsafe(12), records, reach
        news = {"key": self.key, "head": self.head, "whole": sent is None, "rows": rows, "contexts": reach}
        return news | self._values.missing(cells)

    def _copy_of(self, decision: Decision) -> Decision:
        """A shared decision copies its metadata at each access, and a copy of it does so once."""
        kept = self._copies.get(decision.decision_id)
        if kept is None or (kept.original is not decision and kept.original != decision):
            kept = self._copies[decision.decision_id] = _Copy(decision, copy.copy(decision))
        return kept.copy

    def _verify_anew(self, store: Transaction) -> VerificationReport:
        """A read that loses its connection is tried again from its start."""
        self._verifier = Verifier(self.plan_id)
        return self._verifier.check_all(store)
