"""The facts of decisions in memory, where a query looks at each of them."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

from cleveragents.application.finding.stats import in_groups, plans_by_key, tallies_of
from cleveragents.application.memory.tables import Tables
from cleveragents.application.memory.view import View
from cleveragents.application.ports import FactSource, PlanOfEach
from cleveragents.codec import large_values
from cleveragents.codec.turn_columns import TurnColumns, turn_columns
from cleveragents.domain.facts import (
    NO_LIMIT,
    Criteria,
    DecisionKey,
    Fact,
    Grouping,
    Member,
    PlanKey,
    PlanTotals,
    Tally,
)
from cleveragents.domain.journal import RECORDED, Entry
from cleveragents.domain.labels import values_of


class MemoryFacts:
    """See the port `FactIndex` for what each method promises."""

    def __init__(self, view: View) -> None:
        self._view = view

    def is_behind_by(self, count: int) -> bool:
        return sum(map(self._backlog, self._view.tables.lengths)) >= count

    def note_stale_plans(self) -> bool:
        return False

    def stale_plans(self, after: str, limit: int) -> list[str]:
        later = (plan_id for plan_id in self._view.tables.lengths if plan_id > after and self._backlog(plan_id))
        return heapq.nsmallest(limit, later)

    def all_stale_plans(self) -> list[str]:
        return sorted(filter(self._backlog, self._view.tables.lengths))

    def backlogs(self, plan_ids: Collection[str]) -> dict[str, int]:
        return {plan_id: backlog for plan_id in plan_ids if (backlog := self._backlog(plan_id))}

    def claim(self, plan_ids: list[str]) -> list[str]:
        return plan_ids

    def clear_some(self, plan_ids: Collection[str], limit: int) -> bool:
        return False

    def sources(self, after: Mapping[str, int], limit: int) -> list[FactSource]:
        entries = (entry for plan_id in sorted(after) for entry in self._view.entries(plan_id, after[plan_id] + 1))
        return list(map(self._source, islice(entries, limit)))

    def first_stated_time(self, plan_id: str) -> int | None:
        times = (self._source(entry).started_at for entry in self._view.entries(plan_id, 0) if entry.kind == RECORDED)
        return next((time for time in times if time is not None), None)

    def put(self, totals: Mapping[str, PlanTotals], added: Sequence[Fact], replaced: Sequence[Fact]) -> None:
        tables = self._view.tables
        tables.totals.update(totals)
        tables.facts.update((fact.decision_id, fact) for fact in added)

    def mark_current(self, plan_ids: Collection[str]) -> None:
        """A plan's totals say how far its facts reach."""

    def finish(self) -> None:
        """There is nothing to tidy."""

    def totals(self, plan_ids: Collection[str]) -> dict[str, PlanTotals]:
        totals = self._view.tables.totals
        return {plan_id: totals[plan_id] for plan_id in plan_ids if plan_id in totals}

    def bodies(self, decisions: PlanOfEach) -> dict[str, str]:
        return {each: body for each in decisions if (body := self._view.history(each)[0].body)}

    def of_decisions(self, decisions: PlanOfEach) -> list[Fact]:
        facts = self._view.tables.facts
        return [facts[decision_id] for decision_id in decisions if decision_id in facts]

    def newest(self, criteria: Criteria, before: DecisionKey | None, limit: int) -> list[Fact]:
        return heapq.nlargest(limit, (fact for fact in self._matches(criteria) if not before or fact.key < before))

    def time_of_match(self, criteria: Criteria, skipped: int) -> int | None:
        return next((fact.happened_at for fact in self.newest(criteria, None, skipped + 1)[skipped:]), None)

    def newest_plans(self, criteria: Criteria, before: PlanKey | None, limit: int) -> list[PlanKey]:
        totals = self.totals({fact.plan_id for fact in self._matches(criteria)})
        keys = (PlanKey(each.started_at or 0, plan_id) for plan_id, each in totals.items())
        return heapq.nlargest(limit, (key for key in keys if not before or key < before))

    def latest_starts(self, limit: int) -> list[PlanKey]:
        def latest(plan_id: str) -> int:
            first = self._source(self._view.tables.entries[plan_id, 0])
            if first.body is None:
                return NO_LIMIT
            return first.created_at if first.started_at is None else first.started_at

        return heapq.nlargest(limit, (PlanKey(latest(plan_id), plan_id) for plan_id in self._view.tables.lengths))

    def tallies(self, criteria: Criteria, grouping: Grouping) -> list[Tally]:
        return tallies_of(self._grouped(criteria, grouping), grouping)

    def count_plans(self, criteria: Criteria, grouping: Grouping) -> Counter[str | int]:
        return plans_by_key(member for member, _ in self._grouped(criteria, grouping))

    def members(self, criteria: Criteria, grouping: Grouping, plan_ids: Collection[str]) -> set[Member]:
        return {member for member, _ in self._grouped(criteria, grouping) if member.plan_id in plan_ids}

    def _grouped(self, criteria: Criteria, grouping: Grouping) -> Iterator[tuple[Member, Fact]]:
        labels = self._view.tables.labels
        values = {plan_id: own[grouping.label].value for plan_id, own in labels.items() if grouping.label in own}
        return in_groups(self._matches(criteria), grouping, values)

    def _matches(self, criteria: Criteria) -> Iterator[Fact]:
        tables = self._view.tables
        found: Iterator[Fact] = filter(criteria.admits, tables.facts.values())
        if not criteria.labels:
            return found
        wanted = criteria.labels.items()
        labelled = {plan_id for plan_id, own in tables.labels.items() if wanted <= values_of(own).items()}
        return (fact for fact in found if fact.plan_id in labelled)

    def _backlog(self, plan_id: str) -> int:
        tables = self._view.tables
        totals = tables.totals.get(plan_id)
        return tables.lengths.get(plan_id, 0) - (totals.position + 1 if totals else 0)

    def _source(self, entry: Entry) -> FactSource:
        whole = entry
        if entry.kind == RECORDED and entry.data:
            values = self._view.tables.values
            data = large_values.joined(entry.data, lambda keys: {key: values[key].data for key in keys})
            whole = entry._replace(data=data)
        fields = entry._asdict() | (turn_columns(whole) or TurnColumns())._asdict()
        return FactSource._make(map(fields.__getitem__, FactSource._fields))


def forget_facts(tables: Tables, plan_id: str) -> None:
    """The next query derives them again."""
    if totals := tables.totals.pop(plan_id, None):
        for position in range(totals.position + 1):
            tables.facts.pop(tables.entries[plan_id, position].decision_id, None)
