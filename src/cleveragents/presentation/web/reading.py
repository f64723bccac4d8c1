"""Reads a plan for its page, and as much of a damaged one as can still be read."""

from __future__ import annotations

import copy
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from cleveragents.domain.errors import CorruptRecordError
from cleveragents.presentation.steps import as_shown
from cleveragents.presentation.web.listing import Listing
from cleveragents.presentation.web.times import Times, times_of

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision
    from cleveragents.domain.models.core.results import Links

T = TypeVar("T")

_ATTEMPTS = 3
_MOST_MISSES = 100


@dataclass
class Reading:
    plan_id: str
    head: str | None = None
    decisions: list[Decision] = field(default_factory=list)
    links: dict[str, Links] = field(default_factory=dict)
    """Empty unless a decision is missing, since each one's own links are right until then."""
    labels: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    settled: bool = True
    """False if the plan kept changing, so that the decisions may run past the head."""
    stored: list[Decision] = field(default_factory=list)
    """The decisions as they were read, before the rest of the plan completed them."""

    @cached_property
    def listing(self) -> Listing:
        """Like `times`, it is worked out once, so ask only when the reading is complete."""
        return Listing(self.decisions)

    @cached_property
    def times(self) -> list[Times]:
        """The decisions' places on the timeline."""
        return times_of(self.listing)

    def attempt(self, read: Callable[[], T]) -> T | None:
        """The result, or None with the damage noted."""
        try:
            return read()
        except CorruptRecordError as error:
            self.problems.append(str(error))
            return None


def read_plan(svc: DecisionService, plan_id: str) -> Reading:
    # A transaction would give one view at once, but would hold up the agent that is being looked at.
    for _ in range(_ATTEMPTS):
        reading = Reading(plan_id)
        reading.head = reading.attempt(lambda: svc.get_head(plan_id))
        _read_records(svc, reading)
        reading.settled = reading.head == reading.attempt(lambda: svc.get_head(plan_id))
        if reading.settled:
            break
    report = reading.attempt(lambda: svc.verify(plan_id, head=reading.head))
    reading.problems[:0] = report.problems if report else []
    return _made_showable(svc, reading)


def read_verified_plan(svc: DecisionService, reading: Reading) -> Reading:
    """Complete a reading that has its head and what verifying found. The decisions may run past that head."""
    _read_records(svc, reading)
    return _made_showable(svc, reading)


def read_changes(svc: DecisionService, earlier: Reading, head: str, touched: Container[str]) -> Reading:
    """A later reading of an intact plan. The decisions before the first that was `touched` are not read again.

    One that has not changed stays the same object.
    """
    plan_id, known = earlier.plan_id, earlier.stored
    kept = next((place for place, each in enumerate(known) if each.decision_id in touched), len(known))
    later = svc.list_decisions(plan_id, after=known[kept - 1].sequence_number if kept else -1)
    reading = Reading(plan_id, head, stored=known[:kept] + _own_copies(later))
    _read_links_and_labels(svc, reading)
    shown = reading.decisions = list(as_shown(svc, reading.stored))
    for place, (old, new) in enumerate(zip(earlier.decisions, shown, strict=False)):
        if old is not new and old == new:
            shown[place] = old
    reading.listing = Listing(shown, earlier.listing)
    return reading


def _made_showable(svc: DecisionService, reading: Reading) -> Reading:
    if reading.problems:
        reading.decisions = [decision for decision in reading.stored if _is_well_formed(decision, reading)]
    else:
        reading.decisions = list(as_shown(svc, reading.stored))
    return reading


def _is_well_formed(decision: Decision, reading: Reading) -> bool:
    """The service trusts what it stored, but an edit can have put any JSON in any field."""
    try:
        for model in filter(None, [decision, decision.outcome, *decision.artifacts_produced]):
            type(model).model_validate(dict(model))
    except ValueError:
        reading.problems.append(f"decision {decision.decision_id} is left out: a field of it has the wrong type")
        return False
    return True


def _read_records(svc: DecisionService, reading: Reading) -> None:
    plan_id = reading.plan_id
    decisions = reading.attempt(lambda: svc.list_decisions(plan_id))
    reading.stored = _own_copies(_salvage(svc, plan_id, reading) if decisions is None else decisions)
    _read_links_and_labels(svc, reading)


def _own_copies(decisions: list[Decision]) -> list[Decision]:
    """A shared decision copies its metadata at each access, and a copy of it does so once."""
    return list(map(copy.copy, decisions))


def _read_links_and_labels(svc: DecisionService, reading: Reading) -> None:
    plan_id = reading.plan_id
    if any(each.sequence_number != place for place, each in enumerate(reading.stored)):
        reading.links = reading.attempt(lambda: svc.get_links(plan_id)) or {}
    reading.labels = reading.attempt(lambda: svc.get_labels(plan_id)) or {}


def _salvage(svc: DecisionService, plan_id: str, reading: Reading) -> list[Decision]:
    """Read one decision at a time, stepping over those that cannot be read unless very many follow in a row."""
    found: list[Decision] = []
    after, misses = -1, 0
    # The plan's recorded length may itself be damaged, so the loop ends after a run of unreadable decisions instead.
    while misses < _MOST_MISSES:
        page = reading.attempt(partial(svc.list_decisions, plan_id, after=after, limit=1))
        if page == []:
            break
        found += page or []
        misses = misses + 1 if not page or page[0].sequence_number <= after else 0
        after = max(page[0].sequence_number if page else 0, after + 1)
    else:
        reading.problems.append(
            f"reading stopped after {_MOST_MISSES} unreadable decisions; any later ones are left out"
        )
    return list({decision.decision_id: decision for decision in found}.values())
