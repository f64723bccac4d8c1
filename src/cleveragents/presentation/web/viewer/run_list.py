"""The viewer's first page: the runs that meet some filters, newest first."""

from __future__ import annotations

import time
from datetime import datetime
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from cleveragents.domain.errors import CorruptRecordError, ResourceNotFoundError, ValidationError
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.presentation.terminal.text import escape
from cleveragents.presentation.web.viewer.run_filters import TITLES, RunFilters, filters_of
from cleveragents.presentation.web.viewer.run_masks import Scan
from cleveragents.presentation.web.viewer.shown import Figures, RunWords, Step, figures_of, step_of, words_of

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.results import PlanSummary

_RUNS_ON_A_PAGE = 25
# Masking reads a whole run. A row that would hold up the page gets its texts by a request of its own.
_SECONDS_TO_MASK, _MOST_STEPS_AT_ONCE = 0.3, 150
_PRESETS = {"24 hours": "24h", "7 days": "7d", "30 days": "30d", "All time": None}


class Row(NamedTuple):
    """A run in the list. `words` is None while they are still to be masked."""

    run: PlanSummary
    figures: Figures
    words: RunWords | None = None
    match: Step | None = None


def show(request: Request) -> Response:
    """A page of the list. `after` is given once for each page before it, so that there is a way back."""
    filters, trail = filters_of(request), request.query_params.getlist("after")
    svc, runs = filters.site.svc, []
    if not filters.problems:
        try:
            runs = svc.find_plans(after=trail[-1] if trail else None, limit=_RUNS_ON_A_PAGE + 1, **filters.keywords)
        except ValidationError:
            if not trail:
                raise
            filters.problems["after"] = "The run that this page follows is gone; go back to the newest runs"
    page = runs[:_RUNS_ON_A_PAGE]
    return filters.site.render(
        "runs.html",
        status=HTTPStatus.BAD_REQUEST if filters.problems else HTTPStatus.OK,
        filters=filters,
        titles=TITLES,
        types=list(DecisionType),
        presets=_PRESETS,
        local_zone=_local_zone(),
        rows=_rows(filters, page),
        has_runs=bool(runs or svc.find_plans(limit=1)),
        skipped=len(trail) * _RUNS_ON_A_PAGE,
        newer=filters.link(after=trail[:-1]) if trail else None,
        older=filters.link(after=[*trail, page[-1].plan_id]) if len(runs) > len(page) else None,
        visible=escape,
    )


def show_row(request: Request) -> Response:
    """One row, with its texts."""
    filters = usable_filters(request)
    run = summary_of(filters.site.svc, request.query_params.get("run", ""))
    return filters.site.render("run_row.html", filters=filters, row=_whole_row(filters, run))


def open_run(request: Request) -> Response:
    """Leads to the first decision of a run that meets the filters."""
    filters, plan_id = usable_filters(request), request.query_params.get("run", "")
    match = _first_match(filters, plan_id)
    return RedirectResponse(filters.site.link("/run", plan=plan_id) + (f"#{match.decision_id}" if match else ""))


def usable_filters(request: Request) -> RunFilters:
    """For a request that has no form in which to show what is wrong."""
    filters = filters_of(request)
    if filters.problems:
        raise ValidationError("; ".join(filters.problems.values()))
    return filters


def summary_of(svc: DecisionService, plan_id: str) -> PlanSummary:
    if not (found := svc.find_plans(plan_id=plan_id, limit=1)):
        raise ResourceNotFoundError(f"there is no run {plan_id!r}; it may have been deleted")
    return found[0]


def _rows(filters: RunFilters, runs: list[PlanSummary]) -> list[Row]:
    masks, deadline = filters.site.run_masks, time.monotonic() + _SECONDS_TO_MASK

    def is_quick(run: PlanSummary) -> bool:
        is_free = masks.is_known(run) and not filters.picks_steps
        return is_free or (run.count <= _MOST_STEPS_AT_ONCE and time.monotonic() < deadline)

    scan = Scan(filters.site.svc)
    return [_whole_row(filters, run, scan) if is_quick(run) else Row(run, figures_of(run)) for run in runs]


def _whole_row(filters: RunFilters, run: PlanSummary, scan: Scan | None = None) -> Row:
    match = _first_match(filters, run.plan_id) if filters.picks_steps else None
    if match:
        # The match may be newer than the summary, and hold the run's first credential.
        run = summary_of(filters.site.svc, run.plan_id)
    masker = filters.site.run_masks.masker_for(run, scan)
    return Row(run, figures_of(run), words_of(run, masker), step_of(match, masker.mask) if match else None)


def _first_match(filters: RunFilters, plan_id: str) -> Decision | None:
    keywords: dict[str, Any] = filters.keywords | {"plan_id": plan_id}
    try:
        found = filters.site.svc.find_decisions(limit=None, **keywords)
    except CorruptRecordError:
        return None  # The run then opens at its top, where its page lists the damage.
    return min(found, key=lambda decision: decision.sequence_number, default=None)


def _local_zone() -> str | None:
    """The zone in which typed dates are read, or None if that is UTC."""
    now = datetime.now().astimezone()
    return f"{now:%Z}, UTC{now.isoformat()[-6:]}" if now.utcoffset() else None
