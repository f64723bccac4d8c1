"""Plans and sums as tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from cleveragents.presentation.terminal.amounts import money, short_count, short_time
from cleveragents.presentation.terminal.details import moment
from cleveragents.presentation.terminal.text import Screen, cells, clip, counted, escape, pad, wrap

if TYPE_CHECKING:
    from cleveragents.domain.models.core.results import PlanSummary, StatsRow


def plan_lines(summaries: Sequence[PlanSummary], screen: Screen) -> Iterator[str]:
    """A name is whole, since it has to be typed into other commands. If one does not fit, each gets its own line."""
    heading, *figures = _aligned([_plan_figures(plan) for plan in summaries])
    names = [escape(plan.plan_id) for plan in summaries]
    names_fit = len(heading) + 2 + max(map(cells, names)) <= screen.width
    yield screen.paint(f"{heading}  PLAN" if names_fit else f"  {heading}", "dim")
    for plan, name, line in zip(summaries, names, figures, strict=True):
        shown = screen.paint(name, "cyan")
        yield from [f"{line}  {shown}"] if names_fit else [shown, f"  {line}"]
        if plan.task:
            yield f"  {clip(plan.task, screen.width - 2)}"
        labels = ", ".join(f"{key}={value}" if value else key for key, value in plan.labels.items())
        if labels:
            yield from (screen.paint(f"  {line}", "dim") for line in wrap(labels, screen.width - 2))


def _plan_figures(plan: PlanSummary) -> dict[str, str]:
    return {
        "STARTED (UTC)".ljust(16): moment(plan.started_at).rpartition(":")[0],
        "TOOK": short_time(plan.ended_at - plan.started_at or None),
        "FAILED": str(plan.failures),
        "UNKNOWN": str(plan.unknown_outcomes or ""),
        "DAMAGED": str(plan.damaged or ""),
        "TOKENS": short_count(plan.input_tokens + plan.output_tokens),
        "COST": _cost(plan),
        "DECISIONS": str(plan.count),
    }


def stats_lines(by: str, rows: Sequence[StatsRow], screen: Screen) -> Iterator[str]:
    """A key that does not fit stands above its figures."""
    heading, *figures = _aligned([_stats_figures(row) for row in rows])
    title = "DAY (UTC)" if by == "day" else by.partition(":")[0].upper()
    keys = [escape(row.key) or "(tag)" for row in rows]
    width = max([len(title), *(cells(key) for key in keys if cells(key) + 2 + len(heading) <= screen.width)])
    yield screen.paint(f"{pad(title, width)}  {heading}", "dim")
    for key, line in zip(keys, figures, strict=True):
        if cells(key) > width:
            yield from (screen.paint(piece, "cyan") for piece in wrap(key, screen.width))
        yield f"{screen.paint(pad(key if cells(key) <= width else '', width), 'cyan')}  {line}".rstrip()


def _stats_figures(row: StatsRow) -> dict[str, str]:
    return {
        "COUNT": str(row.decisions),
        "FAILED": str(row.failures),
        "UNKNOWN": str(row.unknown_outcomes or ""),
        "MEDIAN": short_time(row.median_duration),
        "P95": short_time(row.p95_duration),
        "IN": short_count(row.input_tokens),
        "OUT": short_count(row.output_tokens),
        "COST": _cost(row),
    }


def _cost(sums: PlanSummary | StatsRow) -> str:
    return f"{money(sums.known_cost)}+" if _is_part(sums) else money(sums.cost)


def _is_part(sums: PlanSummary | StatsRow) -> bool:
    return bool(sums.unpriced_calls and sums.known_cost)


def unpriced_note(rows: Sequence[PlanSummary | StatsRow]) -> str:
    """Why a cost is missing or marked. Empty if none is."""
    if not (unpriced := sum(row.unpriced_calls for row in rows)):
        return ""
    mark = " A cost with + is only the part that is known." if any(map(_is_part, rows)) else ""
    return f"The cost of {counted(unpriced, 'model call')} is unknown, for lack of a price or of token counts.{mark}"


def _aligned(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """The heading and then the rows, flush right. A column with nothing in it is left out."""
    longest = {name: max(len(row[name]) for row in rows) for name in rows[0]}
    widths = {name: max(length, len(name)) for name, length in longest.items() if length}
    heading = {name: name for name in widths}
    return ["  ".join(row[name].rjust(width) for name, width in widths.items()) for row in [heading, *rows]]
