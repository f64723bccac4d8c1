"""Sums by hour, day, week or month: whichever gives a small chart a readable number of bars."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.results import StatsRow

Unit = Literal["hour", "day", "week", "month", "year"]

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_MOST_DAYS: dict[Unit, int] = {"hour": 2, "day": 100, "week": 500, "month": 3000}
_FORMATS = {"hour": "%b %d %H:00", "day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}
_END_OF_TIME = datetime.max.replace(tzinfo=UTC)


class Period(NamedTuple):
    """One bar's stretch of time.

    Attributes:
        name: The hour, the day, the week's Monday, the month or the year.
        start: When it begins.
        end: When the next begins.
        runs: How many were active in it. In a week or more, a run counts for each day on which it was.
        failures: How many steps failed.
        unknown: How many have no word on their success.
        tokens: How many were sent and written.
    """

    name: str
    start: datetime
    end: datetime
    runs: int
    failures: int
    unknown: int
    tokens: int


class Series(NamedTuple):
    """Periods without a gap, and how many days they cover, less what the filters or the future cut off."""

    unit: Unit
    periods: list[Period]
    days: float


def series_of(svc: DecisionService, days: Sequence[StatsRow], filters: dict[str, Any]) -> Series:
    """`days` is what `get_stats` gives by day for these filters, and is not empty."""
    first, last = _midnight(days[0]), _midnight(days[-1])
    count = (last - first).days + 1
    unit: Unit = next((unit for unit, most in _MOST_DAYS.items() if count <= most), "year")
    starts = [_start_of(first, unit)]
    while starts[-1] < _later(last, _DAY):
        starts.append(_next(starts[-1], unit))
    rows: dict[datetime, list[StatsRow]] = {start: [] for start in starts}
    for day in days if unit != "hour" else ():
        rows[_start_of(_midnight(day), unit)].append(day)
    since, until = max(first, filters.get("since", first)), min(_later(last, _DAY), filters.get("until", _END_OF_TIME))
    periods = []
    for start, end in pairwise(starts):
        if end <= since or start >= until:
            continue
        within: dict[str, Any] = filters | {"since": max(start, since), "until": min(end, until)}
        own = svc.get_stats("day", **within) if unit == "hour" else rows[start]
        periods.append(
            Period(
                name=start.strftime(_FORMATS[unit]),
                start=start,
                end=end,
                runs=sum(row.plans for row in own),
                failures=sum(row.failures for row in own),
                unknown=sum(row.unknown_outcomes for row in own),
                tokens=sum(row.input_tokens + row.output_tokens for row in own),
            )
        )
    now = datetime.now(UTC)
    covered = (min(until, now) if last <= now else until) - since
    return Series(unit, periods, max(covered / _DAY, 1))


def _midnight(day: StatsRow) -> datetime:
    return datetime.fromisoformat(day.key).replace(tzinfo=UTC)


def _start_of(midnight: datetime, unit: Unit) -> datetime:
    match unit:
        case "week":
            return midnight - midnight.weekday() * _DAY
        case "month":
            return midnight.replace(day=1)
        case "year":
            return midnight.replace(month=1, day=1)
    return midnight


def _next(start: datetime, unit: Unit) -> datetime:
    longest = {"hour": _HOUR, "day": _DAY, "week": 7 * _DAY, "month": 31 * _DAY, "year": 366 * _DAY}[unit]
    inside = _later(start, longest)
    return inside if inside == _END_OF_TIME else _start_of(inside, unit)


def _later(time: datetime, length: timedelta) -> datetime:
    """A run can state any time, also the last day of the calendar."""
    return time + min(length, _END_OF_TIME - time)
