"""Packs a growing plan's rows as rows.py does, but only those that are new or have changed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import orjson

from cleveragents.application.context_series import ContextSeries
from cleveragents.application.services.tracing import tracer_for
from cleveragents.application.sources.tracing import Traced, Tracer
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.presentation.speech import Speech, speech_of
from cleveragents.presentation.web.contexts import ContextPacker
from cleveragents.presentation.web.marks import PlanMarks
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.reading import Reading
from cleveragents.presentation.web.rows import _milliseconds, _Packer
from cleveragents.presentation.web.sources import SourcePacker
from cleveragents.presentation.web.values import ValueTable

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

# Both are fitted to how much the process grows for a long conversation.
_BYTES_A_ROW = 14_000
_BYTES_A_PACKED_BYTE = 14


@dataclass
class _Row:
    decision: Decision
    agent: str | None
    speech: Speech | None
    heard: dict[str, Any] = field(default_factory=dict)
    """The cells that come from its context. They are packed once, since only an erasure changes a context."""
    basis: tuple[Any, ...] = ()
    """What its other cells were made from, besides the decision."""
    record: dict[str, Any] = field(default_factory=dict)


class _ResumingPacker(_Packer):
    """Packs any of a plan's rows, into a table that already holds others."""

    def go_on_from(self, earlier: _ResumingPacker) -> None:
        self._table_sizes = earlier._table_sizes

    def basis_of(self, place: int, decision_id: str) -> tuple[Any, ...]:
        return self._reading.links.get(decision_id), self._ranks.get(decision_id), self._times[place : place + 1]

    def move_to(self, place: int) -> None:
        self._clock = _milliseconds(self._reading.decisions[place - 1].created_at) if place else 0


class LiveRows:
    """The rows of a plan from which nothing is erased meanwhile.

    Attributes:
        table: The values that the rows' cells stand for. It only grows.
    """

    def __init__(self, svc: DecisionService, plan_id: str, masker: Masker) -> None:
        self.table = ValueTable(masker)
        self._svc, self._masker, self._series = svc, masker, ContextSeries(svc, plan_id)
        self._contexts = ContextPacker(self._series, self.table)
        self._rows: list[_Row] = []
        self._packer: _ResumingPacker | None = None
        self._tracer: Tracer | None = None
        self._traced: dict[str, list[Traced]] = {}
        self._packed_bytes = 0

    @property
    def size(self) -> int:
        """About how many bytes of memory they take."""
        return _BYTES_A_ROW * len(self._rows) + _BYTES_A_PACKED_BYTE * self._packed_bytes

    def records(self) -> list[dict[str, Any]]:
        """Each row's cells. A row that has not changed gives the same object again."""
        return [row.record for row in self._rows]

    def update(self, reading: Reading) -> bool:
        """Pack what differs. False, with nothing done, if a decision that was here is gone."""
        decisions, rows, entries_before = reading.decisions, self._rows, len(self.table.entries)
        if [each.decision_id for each in decisions[: len(rows)]] != [row.decision.decision_id for row in rows]:
            return False
        if rows:
            self._series.catch_up()
        changed = [at for at, row in enumerate(rows) if not _is_same(row.decision, decisions[at])]
        givers = self._trace(reading, min(changed, default=len(rows)))
        self._pack(reading, {decisions[at].decision_id for at in changed} | givers)
        self._packed_bytes += len(orjson.dumps(self.table.entries[entries_before:]))
        if self._masker.count:
            # A context's hash would let a reader test guesses at what is masked in it.
            for row in rows:
                if "digest" in row.record:
                    row.record = {name: cell for name, cell in row.record.items() if name != "digest"}
        return True

    def _trace(self, reading: Reading, first: int) -> set[str | None]:
        """Trace the values from this place on. Returns the decisions whose sources or uses that changes."""
        decisions = reading.decisions
        if self._tracer:
            self._tracer.follow(decisions)
        self._tracer = self._tracer or tracer_for(self._svc, decisions)
        try:
            traced = self._tracer.trace_all(decisions[first:])
        except CorruptRecordError as error:
            reading.problems.append(f"values cannot be traced: {error}")
            return set()
        affected: set[str | None] = set()
        for user, found in traced.items():
            if found != (before := self._traced.get(user, [])):
                affected |= {user, *(each.source.decision_id for each in [*before, *found])}
        self._traced |= traced
        return affected

    def _pack(self, reading: Reading, changed: set[str | None]) -> None:
        places = {decision.decision_id: place for place, decision in enumerate(reading.decisions)}
        packer, marks = _ResumingPacker(reading, places, self.table, self._contexts), PlanMarks(reading, places)
        if self._packer:
            packer.go_on_from(self._packer)
        self._packer, sources = packer, SourcePacker(self._traced, places, self.table, self._masker)
        for place, decision in enumerate(reading.decisions):
            own, agent = decision.decision_id, marks.agents.get(decision.decision_id)
            if is_new := place == len(self._rows):
                self._rows.append(_Row(decision, agent, speech_of(decision, agent)))
            row = self._rows[place]
            if not is_new and (own in changed or agent != row.agent):
                row.decision, row.agent, row.speech, row.basis = decision, agent, speech_of(decision, agent), ()
            cells = marks.cells(decision, row.speech)
            if (basis := (_filled(cells), *packer.basis_of(place, own))) == row.basis:
                continue
            packer.move_to(place)
            record = packer.pack(decision, row.speech, agent) | cells | sources.pack(decision)
            if row.speech:
                record |= packer.pack_speech(self._series, decision, row.speech, contexts=True)
            if is_new:
                row.heard = packer.pack_context(decision)
                packer.finish()
            row.basis, row.record = basis, _filled(record | row.heard)


def _is_same(one: Decision, other: Decision) -> bool:
    return one is other or one == other


def _filled(cells: Mapping[str, Any]) -> dict[str, Any]:
    return {name: cell for name, cell in cells.items() if cell is not None}
