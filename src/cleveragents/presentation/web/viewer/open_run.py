"""A run that is verified, masked and packed, and can be brought up to date. All of its tabs share it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import orjson

from cleveragents.application.ports import all_entries
from cleveragents.application.verifier import Verifier
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.journal import parse_head
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.page import Heading, header_fields, heading_of
from cleveragents.presentation.web.plan_rows import PlanRows
from cleveragents.presentation.web.reading import Reading, read_changes, read_verified_plan
from cleveragents.presentation.web.sources import PlanSources
from cleveragents.presentation.web.viewer.tabs import Tabs

if TYPE_CHECKING:
    from cleveragents.application.ports import Transaction
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.results import VerificationReport

# Both are fitted to how much the process grows for a long conversation.
_BYTES_A_ROW = 14_000
_BYTES_A_PACKED_BYTE = 14


class Version(NamedTuple):
    """Differs after any change to a plan. A part is None if it is damaged."""

    head: str | None
    labels: int | None
    """Their hash, since no head shows a change to them."""

    def __str__(self) -> str:
        return f"{self.head}.{self.labels}"


def version_of(svc: DecisionService, plan_id: str) -> Version:
    """Raises ResourceNotFoundError if there is no such plan."""
    attempt = Reading(plan_id).attempt
    return Version(attempt(lambda: svc.get_head(plan_id)), attempt(lambda: _hash_of(svc.get_labels(plan_id))))


class OpenRun:
    """Every context is read at the start, sent or not: one of them may name a secret that a row shows bare.

    Attributes:
        version: Up to which the plan has been verified and packed.
        header: What the page's header shows.
        tabs: What its tabs have been sent.
        size: About how many bytes of memory it takes.
    """

    def __init__(self, svc: DecisionService, plan_id: str, version: Version) -> None:
        self.version, self._plan_id = version, plan_id
        self._svc, self._verifier, self._masker = svc, Verifier(plan_id), Masker()
        # Verifying comes first, so that an erasure during the rest is still ahead of the verifier.
        reading, sources = Reading(plan_id, version.head), PlanSources(svc, follows=True)
        report = reading.attempt(lambda: svc._backend.read.consistent(self._verify_anew, plan_id))
        reading.problems += report.problems if report else []
        self._reading = read_verified_plan(svc, reading)

        def pack() -> tuple[PlanRows, Heading]:
            rows = PlanRows(svc, plan_id, self._masker, sources)
            rows.update(reading)
            return rows, heading_of(reading, self._masker)

        self._rows, heading = self._masker.everywhere(pack)
        self.header, self.tabs = header_fields(reading, heading, self._masker), Tabs(self._rows)
        self.size = self._entries_weighed = self._packed_bytes = 0
        self._weigh()

    def catch_up(self, version: Version) -> bool:
        """Pack what has been added. False if what was packed before no longer holds, which spoils this object."""
        if version == self.version:
            return True
        # A label may have been erased, or may be all that named a secret.
        if self._reading.problems or version.labels != self.version.labels:
            return False
        try:
            reading = self._read_on()
        except CorruptRecordError:
            return False  # Opening it anew reads what is left, and lists the damage.
        if reading is None or not self._rows.update(reading):
            return False
        heading = heading_of(reading, self._masker)
        if reading.problems or not self._masker.still_holds():
            return False
        self._reading, self.version = reading, version._replace(head=reading.head)
        self.header = header_fields(reading, heading, self._masker)
        self._weigh()
        return True

    def verifies_again(self) -> bool:
        """Whether the store still holds what was packed. An edit made directly in the database moves no head."""
        if self._reading.problems:
            return False
        report = Reading(self._plan_id).attempt(lambda: self._svc.verify(self._plan_id, head=self.version.head))
        return report is not None and report.ok

    def _read_on(self) -> Reading | None:
        plan_id, read = self._plan_id, self._svc._backend.read
        report = read.consistent(self._verifier.check_new, plan_id)
        if not (report and report.ok and report.head):
            return None
        start = parse_head(self.version.head)[0] + 1
        touched = read.consistent(
            lambda store: {entry.decision_id for entry in all_entries(store.decisions, plan_id, start)}, plan_id
        )
        return read_changes(self._svc, self._reading, report.head, touched)

    def _weigh(self) -> None:
        entries = self._rows.table.entries
        self._packed_bytes += len(orjson.dumps(entries[self._entries_weighed :]))
        self._entries_weighed = len(entries)
        self.size = _BYTES_A_ROW * len(self._reading.decisions) + _BYTES_A_PACKED_BYTE * self._packed_bytes

    def _verify_anew(self, store: Transaction) -> VerificationReport:
        """A read that loses its connection is tried again from its start."""
        self._verifier = Verifier(self._plan_id)
        return self._verifier.check_all(store)


def _hash_of(labels: dict[str, str]) -> int:
    return hash(tuple(labels.items()))
