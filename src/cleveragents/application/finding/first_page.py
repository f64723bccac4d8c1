"""The newest plans while the facts trail far behind. Only the plans that could be on the page are derived."""

import heapq

from cleveragents.application.finding.catching_up import Pending, catch_up_with
from cleveragents.application.finding.summaries import summaries_of
from cleveragents.application.ports import Transaction
from cleveragents.domain.facts import PlanKey
from cleveragents.domain.models.core.results import PlanSummary

# A shorter backlog is stored in about the time that it takes to look at every plan's first entry.
_LONG_BACKLOG = 5000
_LONGEST_PAGE = 1000
_SPARE_PLANS = 50


def likely_newest(store: Transaction, limit: int) -> list[PlanKey]:
    """Plans by the latest time that they can have begun, with their facts stored. Empty if catching up is as quick."""
    if not 0 < limit <= _LONGEST_PAGE or not store.facts.is_behind_by(_LONG_BACKLOG):
        return []
    bounds = store.facts.latest_starts(limit + _SPARE_PLANS)
    catch_up_with(store, [bound.plan_id for bound in bounds])
    return bounds


def page_among(store: Transaction, bounds: list[PlanKey], limit: int) -> list[PlanSummary] | None:
    """The newest of all plans, or None if one that is not among these could be newer."""
    plan_ids = [bound.plan_id for bound in bounds]
    pending = Pending(store, plan_ids)
    starts = ((each.started_at, plan_id) for plan_id, each in pending.totals(plan_ids).items())
    page = heapq.nlargest(limit, (PlanKey(start, plan_id) for start, plan_id in starts if start is not None))
    if len(page) < limit or page[-1] < bounds[-1]:
        return None
    return summaries_of(store, [key.plan_id for key in page], pending)
