"""Masks a few texts of a run as its report does, which takes reading all of it.

A task may hold a password that only a later call names as one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cleveragents.application.context_series import ContextSeries
from cleveragents.domain.errors import CorruptRecordError, DecisionNotFoundError
from cleveragents.presentation.web.contexts import ContextPacker
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.plan_rows import PlanRows
from cleveragents.presentation.web.reading import read_plan
from cleveragents.presentation.web.sources import PlanSources
from cleveragents.presentation.web.values import ValueTable

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.results import PlanSummary

_MOST_REMEMBERED = 5000
# Such fields hold ids, times and hashes that the library made.
_NOT_RECORDED: dict[str, Any] = {
    "decision_id": True,
    "parent_decision_id": True,
    "depends_on": True,
    "created_at": True,
    "context_snapshot": {"hot_context_hash"},
    "outcome": {"started_at", "ended_at", "recorded_at"},
}


class RunMasks:
    """Most runs hold no credential. That is quicker to find out than to pack their pages, and is remembered."""

    def __init__(self, svc: DecisionService) -> None:
        self._svc = svc
        self._clean: set[int] = set()

    def is_known(self, run: PlanSummary) -> bool:
        """Whether `masker_for` needs to read nothing."""
        return _state_of(run) in self._clean

    def masker_for(self, run: PlanSummary, scan: Scan | None = None) -> Masker:
        """A masker that knows the run's credentials. Read the summary after all else that is to be masked."""
        if self.is_known(run) or (scan or Scan(self._svc)).is_clean(run):
            if len(self._clean) >= _MOST_REMEMBERED:
                self._clean.clear()
            self._clean.add(_state_of(run))
            return Masker(enabled=False)
        masker, reading, sources = Masker(), read_plan(self._svc, run.plan_id), PlanSources(self._svc)

        def learn() -> None:
            masker.mask_data(_summary_texts(run))
            PlanRows(self._svc, run.plan_id, masker, sources).update(reading)

        masker.everywhere(learn)
        return masker


class Scan:
    """Looks for any credential in one run after another. What they share, such as a system prompt, is searched once.

    It holds their text, so it must not outlive a request.
    """

    def __init__(self, svc: DecisionService) -> None:
        self._svc, self._masker = svc, Masker()
        self._table = ValueTable(self._masker)

    def is_clean(self, run: PlanSummary) -> bool:
        if self._masker.count:
            self._masker = Masker()
            self._table = ValueTable(self._masker)
        masker, table = self._masker, self._table
        contexts = ContextPacker(ContextSeries(self._svc, run.plan_id), table)
        table.add(_summary_texts(run))
        try:
            for decision in self._svc.iter_decisions(run.plan_id):
                fields = decision.model_dump(mode="json", exclude=_NOT_RECORDED, exclude_defaults=True, warnings=False)
                table.number(list(fields.values()))
                contexts.pack(decision)
                if masker.count:
                    return False
        except (CorruptRecordError, DecisionNotFoundError):
            return False  # Packing the page reads what is left of a damaged run.
        return not masker.count


def _state_of(run: PlanSummary) -> int:
    return hash((run.plan_id, run.last_at, run.count, run.task, *run.labels.items()))


def _summary_texts(run: PlanSummary) -> list[Any]:
    return [run.plan_id, run.task, dict(run.labels), list(run.usage_by_model)]
