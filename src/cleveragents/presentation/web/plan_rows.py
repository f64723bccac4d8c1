"""All of a plan's rows. A report packs them once, and the viewer goes on with those that are new or have changed."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

from cleveragents.application.context_series import ContextSeries
from cleveragents.domain.errors import CorruptRecordError, DecisionNotFoundError
from cleveragents.presentation.speech import speech_of
from cleveragents.presentation.web.contexts import ContextPacker
from cleveragents.presentation.web.marks import PlanMarks, changeable, own_marks
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.reading import Reading
from cleveragents.presentation.web.rows import RowPacker
from cleveragents.presentation.web.sources import PlanSources, SourcePacker
from cleveragents.presentation.web.values import ValueTable

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

# These are packed once, since only an erasure changes a context.
_OF_THE_CONTEXT = ("context", "grewFrom", "contextDamaged")


@dataclass(slots=True)
class _Row:
    decision: Decision
    basis: tuple[Any, ...]
    """What else its cells were made from."""
    record: dict[str, Any]


class PlanRows:
    """The rows of a plan from which nothing is erased meanwhile.

    Attributes:
        table: The values that the rows' cells stand for. It only grows.
    """

    def __init__(self, svc: DecisionService, plan_id: str, masker: Masker, sources: PlanSources) -> None:
        self.table = ValueTable(masker)
        self._masker, self._sources, self._has_contexts = masker, sources, sources.has_contexts
        self._series = ContextSeries(svc, plan_id)
        self._contexts = ContextPacker(self._series, self.table)
        self._rows: list[_Row] = []
        self._table_sizes: list[int] = []

    def records(self) -> list[dict[str, Any]]:
        """Each row's cells. A row that has not changed gives the same object again."""
        return [row.record for row in self._rows]

    def as_data(self) -> dict[str, Any]:
        """A report's data. A column that no decision fills is left out, and so are empty cells at a row's end."""
        records, table = self.records(), self.table
        columns = [name for name, _ in Counter(chain.from_iterable(records)).most_common()]
        rows = [list(map(record.get, columns)) for record in records]
        for row in rows:
            while row[-1] is None:
                row.pop()
        values = {"table": table.entries, "messages": table.messages}
        return {"columns": columns, "rows": rows, **values, "contexts": self._has_contexts}

    def update(self, reading: Reading, progress: Callable[[int], None] | None = None) -> bool:
        """Pack what differs. False, with nothing done, if a decision that was here is gone."""
        decisions, rows = reading.decisions, self._rows
        if [each.decision_id for each in decisions[: len(rows)]] != [row.decision.decision_id for row in rows]:
            return False
        if rows:
            self._series.catch_up()
        self._pack(reading, self._sources.update(reading), progress)
        if self._masker.count or not self._has_contexts:
            # A context's hash would let a reader test guesses at what is masked in it.
            for row in rows:
                if "digest" in row.record:
                    row.record = {name: cell for name, cell in row.record.items() if name != "digest"}
        return True

    def _pack(self, reading: Reading, retraced: set[str | None], progress: Callable[[int], None] | None) -> None:
        places = {decision.decision_id: place for place, decision in enumerate(reading.decisions)}
        packer, marks = RowPacker(reading, places, self.table), PlanMarks(reading, places)
        sources = SourcePacker(self._sources.traced, places, self.table, self._masker)
        for place, decision in enumerate(reading.decisions):
            own, old = decision.decision_id, self._rows[place] if place < len(self._rows) else None
            agent, cells, is_open = marks.agents.get(own), marks.cells(decision), marks.can_be_corrected(decision)
            basis = (agent, cells, is_open, *packer.basis_of(place, own))
            if old and old.decision is decision and old.basis == basis and own not in retraced:
                continue
            speech = speech_of(decision, agent)
            record = packer.pack(decision, speech, agent) | own_marks(decision) | cells | sources.pack(decision)
            record["changeable"] = changeable(decision, speech) if is_open else None
            if speech:
                record |= packer.pack_speech(self._series, decision, speech, contexts=self._has_contexts)
            if old:
                record |= {name: old.record.get(name) for name in _OF_THE_CONTEXT}
            else:
                record |= self._pack_context(reading, decision) if self._has_contexts else {}
                self._table_sizes.append(len(self.table.entries))
            filled = {name: cell for name, cell in record.items() if cell is not None}
            self._rows[place : place + 1] = [_Row(decision, basis, filled)]
            if progress:
                progress(1)

    def _pack_context(self, reading: Reading, decision: Decision) -> dict[str, Any]:
        # Forget what the decision's own fields overlapped with, since only the context's forerunner matters.
        self.table.take_forerunner()
        try:
            cell = self._contexts.pack(decision)
        except DecisionNotFoundError:
            # It was erased since the plan was read, and the page's header says that the plan changed.
            reading.settled = False
            return {}
        except CorruptRecordError as error:
            reading.problems.append(str(error))
            return {"contextDamaged": 1}
        forerunner = self.table.take_forerunner()
        grew_from = None if forerunner is None else bisect_right(self._table_sizes, forerunner)
        # The page compares a context with the previous row's by default, so only an earlier row needs naming.
        useful = grew_from is not None and grew_from < len(self._table_sizes) - 1
        return {"context": cell, "grewFrom": grew_from if useful else None}
