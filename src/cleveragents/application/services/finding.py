"""The service's methods that find and count across plans."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar, Unpack

from cleveragents.application.backend import Backend
from cleveragents.application.finding import matching, stats, summaries
from cleveragents.application.finding.catching_up import catch_up_for, catch_up_with
from cleveragents.application.finding.filtering import check_filters
from cleveragents.application.finding.first_page import likely_newest, page_among
from cleveragents.application.ports import Transaction
from cleveragents.domain.arguments import check_limit, check_text
from cleveragents.domain.ids import id_text
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.filters import FilterKeywords, Filters
from cleveragents.domain.models.core.results import PlanSummary, StatsRow
from cleveragents.domain.settings import Settings

T = TypeVar("T")


class FindingMethods:
    """Part of `DecisionService`. Superseded decisions are found too, since they happened. Deleted ones are not."""

    settings: Settings
    _backend: Backend

    def list_plans(self, *, after: str | None = None, limit: int | None = None) -> list[PlanSummary]:
        """List the plans, or one page of them.

        Args:
            after: Only plans whose id sorts after this one.
            limit: At most so many.

        Returns:
            Their summaries, in order of id.

        Raises:
            ValidationError: An argument cannot be used as given.
            StorageError: The database failed.
        """
        start, most = "" if after is None else check_text(after, "after"), check_limit(limit)
        return self._across_plans(
            lambda store: summaries.list_plans(store, start, most),
            prepare=lambda store: catch_up_with(store, summaries.ids_of_page(store, start, most)),
        )

    def find_plans(
        self, *, after: str | None = None, limit: int | None = 100, **filters: Unpack[FilterKeywords]
    ) -> list[PlanSummary]:
        """Find the plans in which one decision meets all the filters.

        Args:
            after: The id of the last plan on the page before.
            limit: At most so many, or None for all.
            **filters: The fields of `Filters`.

        Returns:
            Their summaries, the latest `started_at` first.

        Raises:
            ValidationError: An argument cannot be used as given, or `after` names no plan.
            StorageError: The database failed.
        """
        wanted, most = check_filters(filters, self.settings), check_limit(limit)
        last = None if after is None else check_text(after, "after")
        if last is None and wanted == Filters() and (page := self._newest_plans_alone(most)) is not None:
            return page
        return self._filtered(wanted, lambda store: matching.find_plans(store, wanted, last, most))

    def find_decisions(
        self, *, after: str | None = None, limit: int | None = 100, **filters: Unpack[FilterKeywords]
    ) -> list[Decision]:
        """Find the decisions that meet all the filters.

        Args:
            after: The id of the last decision on the page before.
            limit: At most so many, or None for all.
            **filters: The fields of `Filters`.

        Returns:
            The decisions, the one that happened last first.

        Raises:
            ValidationError: An argument cannot be used as given.
            DecisionNotFoundError: `after` names no decision, or its whole plan was deleted.
            StorageError: The database failed.
        """
        wanted, most = check_filters(filters, self.settings), check_limit(limit)
        last = None if after is None else id_text(after)
        return self._filtered(wanted, lambda store: matching.find_decisions(store, wanted, last, most))

    def get_stats(self, by: str, **filters: Unpack[FilterKeywords]) -> list[StatsRow]:
        """Add up the decisions that meet all the filters. What was corrected or reused counts once, where it ran.

        Args:
            by: "tool", "model", "day" (in UTC) or "label:NAME". Decisions without that tool, model or label are in
                no row.
            **filters: The fields of `Filters`.

        Returns:
            A row for each: days in order, and others with the most decisions first.

        Raises:
            ValidationError: An argument cannot be used as given.
            StorageError: The database failed.
        """
        grouping, wanted = stats.grouping_of(by), check_filters(filters, self.settings)
        return self._filtered(wanted, lambda store: stats.get_stats(store, grouping, wanted))

    def _newest_plans_alone(self, limit: int) -> list[PlanSummary] | None:
        read = self._backend.read
        if self._backend.blocks.current() or not (bounds := read.lookup(lambda store: likely_newest(store, limit))):
            return None
        return read.consistent(lambda store: page_among(store, bounds, limit))

    def _filtered(self, filters: Filters, ask: Callable[[Transaction], T]) -> T:
        return self._across_plans(ask, prepare=lambda store: catch_up_for(store, filters))

    def _across_plans(self, ask: Callable[[Transaction], T], prepare: Callable[[Transaction], None]) -> T:
        if not self._backend.blocks.current():
            self._backend.read.lookup(prepare)
        return self._backend.read.consistent(ask)


def plan_ids_of(svc: FindingMethods) -> list[str]:
    """The plans that `list_plans` gives, for a caller that needs no summaries and so should not pay for them."""
    return svc._backend.read.lookup(lambda store: summaries.ids_of_page(store, "", check_limit(None)))


def recent_start_of(svc: FindingMethods, most: int, **filters: Unpack[FilterKeywords]) -> datetime | None:
    """The `since` that keeps `get_stats` to about `most` decisions, or None if it needs none."""
    wanted = check_filters(filters, svc.settings)
    return svc._filtered(wanted, lambda store: stats.recent_start(store, wanted, most))
