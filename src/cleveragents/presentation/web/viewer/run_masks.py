"""Masks a few texts of a run as its report does, which takes reading all of it.

A task may hold a password that only a later call names as one.
"""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.reading import read_plan
from cleveragents.presentation.web.rows import pack_plan

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.results import PlanSummary

_MOST_REMEMBERED = 5000


class RunMasks:
    """Remembers the runs that hold no credential, which most are, so that each is read once."""

    def __init__(self, svc: DecisionService) -> None:
        self._svc = svc
        self._clean: set[int] = set()

    def is_known(self, run: PlanSummary) -> bool:
        """Whether `masker_for` needs to read nothing."""
        return _state_of(run) in self._clean

    def masker_for(self, run: PlanSummary) -> Masker:
        """A masker that knows the run's credentials."""
        if self.is_known(run):
            return Masker(enabled=False)
        masker, reading = Masker(), read_plan(self._svc, run.plan_id)

        def learn() -> None:
            masked_value(masker, [run.plan_id, run.task, dict(run.labels)])
            pack_plan(self._svc, reading, masker, contexts=True, progress=None)

        masker.everywhere(learn)
        if not masker.count and not reading.problems:
            if len(self._clean) >= _MOST_REMEMBERED:
                self._clean.clear()
            self._clean.add(_state_of(run))
        return masker


@lru_cache(maxsize=1)
def masks_of(svc: DecisionService) -> RunMasks:
    """The same for every request to a viewer."""
    return RunMasks(svc)


def masked_value(masker: Masker, value: Any) -> Any:
    """JSON data with a stand-in for each credential."""
    if isinstance(value, dict):
        return {masker.mask(key): masked_value(masker, item) for key, item in masker.mask_fields(value).items()}
    if isinstance(value, list):
        return [masked_value(masker, item) for item in masker.mask_items(value)]
    if isinstance(value, str):
        return masker.mask(value)
    if isinstance(value, int | float) and (masked := masker.mask(repr(value))) != repr(value):
        return masked
    return value


def _state_of(run: PlanSummary) -> int:
    return hash((run.plan_id, run.last_at, run.count, run.task, *run.labels.items()))
