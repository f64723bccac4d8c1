"""Commands that look across plans."""

from __future__ import annotations

from typing import Annotated

from typer import Argument, Option

from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.filters import Filters, note_no_match, note_unknown_outcomes, with_filters
from cleveragents.presentation.cli.lookup import open_service, require_plan
from cleveragents.presentation.cli.options import Database, Json, Wide
from cleveragents.presentation.terminal.hits import hit_lines, places_of
from cleveragents.presentation.terminal.tables import plan_lines, stats_lines, unpriced_note

OnlyPlan = Annotated[str | None, Option("--plan", metavar="PLAN", help="Only in this plan.")]


@with_filters
def plans(
    filters: Filters,
    limit: Annotated[int | None, Option("--limit", "-n", metavar="N", min=1, help="Only the newest N.")] = None,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """List the plans, or those with a decision that matches."""
    with open_service(db) as svc:
        with output.working("Reading plans"):
            summaries = svc.find_plans(limit=limit, **filters) if filters or limit else svc.list_plans()
        if as_json:
            output.write_json_array(summaries)
        elif summaries:
            output.write(plan_lines(summaries, output.screen(wide)))
            if any(each.known_cost for each in summaries) and (note := unpriced_note(summaries)):
                output.note(note)
        elif filters:
            note_no_match("plan", filters)
            note_unknown_outcomes(svc, filters, None)
        else:
            output.note("There are no plans yet; `cleveragents demo` records one.")


@with_filters
def find(
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="The exact text to look for.")] = None,
    *,
    filters: Filters,
    plan: OnlyPlan = None,
    limit: Annotated[int, Option("--limit", "-n", metavar="N", min=1, help="The most to list.")] = 20,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """Find decisions by exact text, also in results and contexts, or by filters."""
    if text is not None and filters.setdefault("containing", text) != text:
        raise output.CommandError("give TEXT or --containing, not both")
    with open_service(db) as svc:
        if plan is not None:
            require_plan(svc, plan)
        with output.working("Searching"):
            found = svc.find_decisions(plan_id=plan, limit=limit + 1, **filters)
        text = filters.get("containing")
        hits = ((each, places_of(svc, each, text) if text else []) for each in found[:limit])
        if as_json:
            output.write_json_array(each.model_dump() | {"found_in": places} for each, places in hits)
        elif found:
            output.write(hit_lines(svc, hits, output.screen(wide)))
        else:
            note_no_match("decision", filters)
            note_unknown_outcomes(svc, filters, plan)
        if len(found) > limit:
            output.note(f"These are the newest {limit:,}; --limit lists more.")


@with_filters
def stats(
    by: Annotated[str, Option("--by", metavar="tool|model|day|label:NAME", help="What a row stands for.")] = "tool",
    *,
    filters: Filters,
    plan: OnlyPlan = None,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """Add up decisions, failures, durations, tokens and cost."""
    with open_service(db) as svc:
        if plan is not None:
            require_plan(svc, plan)
        with output.working("Adding up"):
            rows = svc.get_stats(by, plan_id=plan, **filters)
        if as_json:
            output.write_json_array(rows)
            return
        if rows:
            output.write(stats_lines(by, rows, output.screen(wide)))
        else:
            note_no_match("decision" if by == "day" else f"decision with a {by.replace(':', ' ', 1)}", filters)
        if note := unpriced_note(rows):
            output.note(note)
        note_unknown_outcomes(svc, filters, plan, by)
