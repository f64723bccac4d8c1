"""The small charts over the list of runs. They have a request of their own, so the list never waits for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from cleveragents.application.services.finding import recent_start_of
from cleveragents.presentation.terminal.amounts import money, short_count, short_time
from cleveragents.presentation.terminal.tables import unpriced_note
from cleveragents.presentation.terminal.text import counted, escape
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.viewer.periods import Period, Series, series_of
from cleveragents.presentation.web.viewer.run_filters import RunFilters, minute
from cleveragents.presentation.web.viewer.run_list import usable_filters

if TYPE_CHECKING:
    from cleveragents.domain.models.core.results import StatsRow

# Percentiles need every step. So many take half a second, and the earlier ones are charted on request.
STEPS_AT_FIRST = 80_000
_TOOLS_SHOWN, _TOOLS_SUGGESTED = 5, 200
# Counting runs takes listing them, so more than these are given as a mean by day.
_MOST_COUNTED = 1000
# Out of 100. A value that is not zero stays visible beside a far larger one.
_LEAST_LENGTH = 2.0


class Part(NamedTuple):
    """A stretch of a bar, out of 100. `tone` is its class in the style sheet."""

    tone: str
    start: float
    length: float


class Bar(NamedTuple):
    """A period or a tool, what it amounts to, and the address of its runs."""

    name: str
    words: str
    parts: list[Part]
    link: str | None
    figure: str = ""


class Chart(NamedTuple):
    """Bars over time, under the figure that sums them up. `peak` is the most in one period."""

    key: str
    title: str
    figure: str
    aside: str
    peak: str
    bars: list[Bar]
    note: str = ""


def show(request: Request) -> Response:
    asked = usable_filters(request)
    svc = asked.site.svc
    start = None if "whole" in request.query_params else recent_start_of(svc, STEPS_AT_FIRST, **asked.keywords)
    filters = asked if start is None else asked.narrowed_to(start)
    days = svc.get_stats("day", **filters.keywords)
    tools = svc.get_stats("tool", **filters.keywords)
    series = series_of(svc, days, filters.keywords) if days else None
    masker = Masker()
    names = masker.everywhere(lambda: {tool.key: masker.mask(tool.key) for tool in tools})
    return filters.site.render(
        "charts.html",
        series=series,
        charts=_over_time(filters, series, days) if series else [],
        slowest=_slowest(filters, tools, names),
        failing=_failing(filters, tools, names),
        has_tools=bool(tools),
        tools=[name for name, shown in names.items() if escape(shown) == name][:_TOOLS_SUGGESTED],
        picks_steps=filters.picks_steps,
        cut_at=start and minute(start),
        whole=asked.link("/charts", whole="1"),
    )


def _over_time(filters: RunFilters, series: Series, days: Sequence[StatsRow]) -> list[Chart]:
    def bars(words: Callable[[Period], str], amounts: Callable[[Period], dict[str, float]]) -> list[Bar]:
        top = max(sum(amounts(period).values()) for period in series.periods)
        return [
            Bar(period.name, words(period), _parts(amounts(period), top), filters.within(period.start, period.end))
            if period.runs
            else Bar(period.name, words(period), [], None)
            for period in series.periods
        ]

    runs = bars(lambda it: counted(it.runs, "run"), lambda it: {"amount": it.runs})
    failures = bars(
        lambda it: f"{it.failures:,} failed, {it.unknown:,} unknown",
        lambda it: {"failed": it.failures, "unsure": it.unknown},
    )
    tokens = bars(lambda it: counted(it.tokens, "token"), lambda it: {"amount": it.tokens})
    failed, unknown = sum(day.failures for day in days), sum(day.unknown_outcomes for day in days)
    # A filter on the outcome leaves the unknown ones out, and "0 unknown" would say that there are none.
    doubt = "" if "failed" in filters.keywords else f"{unknown:,} unknown"
    used = short_count(sum(day.input_tokens + day.output_tokens for day in days))
    known_cost, note = sum(day.known_cost for day in days), unpriced_note(days)
    cost = money(known_cost) + ("+" if note else "") if known_cost else "cost unknown" if note else ""
    return [
        Chart(
            "runs", "Runs", *_how_many_runs(filters, series, days), f"{max(it.runs for it in series.periods):,}", runs
        ),
        Chart("failures", "Failures", f"{failed:,}", doubt, f"{max(it.failures for it in series.periods):,}", failures),
        Chart(
            "tokens",
            "Tokens",
            used or "None",
            cost if used else "recorded",
            short_count(max(it.tokens for it in series.periods)),
            tokens,
            note,
        ),
    ]


def _how_many_runs(filters: RunFilters, series: Series, days: Sequence[StatsRow]) -> tuple[str, str]:
    """The days' counts do not add up to the number of runs, since a run may span several days."""
    summed = sum(day.plans for day in days)
    if len(days) == 1:
        return f"{summed:,}", f"on {days[0].key}"
    if summed <= _MOST_COUNTED:
        return f"{len(filters.site.svc.find_plans(limit=None, **filters.keywords)):,}", "in all"
    daily = summed / series.days
    return f"{daily:,.{0 if daily >= 10 else 1}f}", "a day"


def _slowest(filters: RunFilters, tools: Sequence[StatsRow], names: dict[str, str]) -> list[Bar]:
    timed = [tool for tool in tools if tool.p95_duration is not None]
    shown = sorted(timed, key=lambda tool: -_seconds(tool.p95_duration))[:_TOOLS_SHOWN]
    bars = []
    for tool in shown:
        median, slow = _seconds(tool.median_duration), _seconds(tool.p95_duration)
        bars.append(
            Bar(
                escape(names[tool.key]),
                f"median {short_time(tool.median_duration)}, 95th percentile {short_time(tool.p95_duration)}",
                _parts({"amount": median, "tail": slow - median}, _seconds(shown[0].p95_duration)),
                filters.link(tool=tool.key) if names[tool.key] == tool.key else None,
                short_time(tool.p95_duration),
            )
        )
    return bars


def _failing(filters: RunFilters, tools: Sequence[StatsRow], names: dict[str, str]) -> list[Bar]:
    """A tool whose outcomes are unknown is listed too, since its absence would say that it works."""
    doubtful = [tool for tool in tools if tool.failures or tool.unknown_outcomes]
    shown = sorted(doubtful, key=lambda tool: (-tool.failures, -tool.unknown_outcomes))[:_TOOLS_SHOWN]
    top = max((tool.failures + tool.unknown_outcomes for tool in shown), default=0)
    return [
        Bar(
            escape(names[tool.key]),
            f"{tool.failures:,} failed and {tool.unknown_outcomes:,} unknown of {counted(tool.decisions, 'call')}",
            _parts({"failed": tool.failures, "unsure": tool.unknown_outcomes}, top),
            filters.link(tool=tool.key, outcome="failed" if tool.failures else None)
            if names[tool.key] == tool.key
            else None,
            f"{tool.failures:,}" if tool.failures else f"{tool.unknown_outcomes:,} ?",
        )
        for tool in shown
    ]


def _parts(amounts: dict[str, float], top: float) -> list[Part]:
    parts, start = [], 0.0
    for tone, amount in amounts.items():
        if amount:
            length = max(100 * amount / top, _LEAST_LENGTH)
            start = min(start, 100 - length)
            parts.append(Part(tone, round(start, 2), round(length, 2)))
            start += length
    return parts


def _seconds(length: timedelta | None) -> float:
    return length.total_seconds() if length else 0.0
