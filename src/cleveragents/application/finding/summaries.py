"""A plan's summary, from its first and last entries, its totals and its labels."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from cleveragents.application.finding.catching_up import Pending
from cleveragents.application.ports import PlanRow, Transaction
from cleveragents.application.pricing import dollars
from cleveragents.codec.bodies import read_body
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.facts import TOKENS, PlanTotals
from cleveragents.domain.journal import exact_moment, moment
from cleveragents.domain.labels import Label, values_of
from cleveragents.domain.models.core.results import PlanSummary
from cleveragents.domain.models.core.usage import Usage


def ids_of_page(store: Transaction, after: str, limit: int) -> list[str]:
    return [plan.plan_id for plan in store.catalog.plans(after, limit)]


def list_plans(store: Transaction, after: str, limit: int) -> list[PlanSummary]:
    page = store.catalog.plans(after, limit)
    plan_ids = [plan.plan_id for plan in page]
    return _summaries(store, page, store.labels.of_page(plan_ids), Pending(store, plan_ids))


def summaries_of(store: Transaction, plan_ids: Sequence[str], pending: Pending) -> list[PlanSummary]:
    rows = {row.plan_id: row for row in store.catalog.plans_among(plan_ids)}
    return _summaries(store, [rows[each] for each in plan_ids if each in rows], store.labels.of_each(plan_ids), pending)


def _summaries(
    store: Transaction, page: Sequence[PlanRow], labels: Mapping[str, Mapping[str, Label]], pending: Pending
) -> list[PlanSummary]:
    totals = pending.totals([plan.plan_id for plan in page])
    tasks = store.facts.bodies({each.task_id: plan_id for plan_id, each in totals.items() if each.task_id})
    try:
        return [_summary(plan, totals.get(plan.plan_id) or PlanTotals(), tasks, labels[plan.plan_id]) for plan in page]
    except (TypeError, ValueError, OverflowError, OSError):
        raise CorruptRecordError("a plan's first or last entry is damaged; restore a backup") from None


def token_fields(by_model: Mapping[str, Sequence[int]]) -> dict[str, Any]:
    """The fields that a summary and a row of stats have in common."""
    usage = {model: Usage(**dict(zip(TOKENS, by_model[model], strict=True))) for model in sorted(by_model)}
    if not usage:
        return {}
    return {
        "input_tokens": sum(each.input_tokens for each in usage.values()),
        "output_tokens": sum(each.output_tokens for each in usage.values()),
        "usage_by_model": usage,
    }


def cost_fields(cost: int, unpriced_calls: int, *, has_tokens: bool) -> dict[str, Any]:
    """The whole cost, if it is known, and in any case the part that is."""
    return {
        "cost": dollars(cost, unpriced_calls, has_tokens=has_tokens),
        "known_cost": dollars(cost, 0, has_tokens=True),
        "unpriced_calls": unpriced_calls,
    }


def _summary(plan: PlanRow, totals: PlanTotals, tasks: Mapping[str, str], labels: Mapping[str, Label]) -> PlanSummary:
    first_at, last_at = moment(plan.first_at), moment(plan.last_at)
    return PlanSummary(
        plan_id=plan.plan_id,
        count=plan.undeleted,
        first_at=first_at,
        last_at=last_at,
        labels=values_of(labels),
        task=_task_in(tasks.get(totals.task_id or "")),
        started_at=_time(totals.started_at, first_at),
        ended_at=_time(totals.ended_at, first_at),
        failures=totals.failures,
        unknown_outcomes=totals.unknown_outcomes,
        damaged=totals.damaged,
        **cost_fields(totals.cost, totals.unpriced_calls, has_tokens=bool(totals.tokens)),
        **token_fields(totals.tokens),
    )


def _time(time: int | None, otherwise: datetime) -> datetime:
    return otherwise if time is None else exact_moment(time)


def _task_in(body: str | None) -> str | None:
    try:
        task = body and read_body(body)["chosen_option"]
    except (ValueError, KeyError):
        return None  # The plan must still be listed, so that it can be verified, which reports the damage.
    return task if isinstance(task, str) else None
