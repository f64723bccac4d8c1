"""Commands that check a plan's history."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import cleveragents
from cleveragents.domain.errors import ResourceNotFoundError, ValidationError
from cleveragents.domain.journal import parse_head
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.lookup import export_limits, open_service, require_plan
from cleveragents.presentation.cli.options import Database, Json, MaxExpansion
from cleveragents.presentation.terminal.rows import linked_decision
from cleveragents.presentation.terminal.text import counted

if TYPE_CHECKING:
    from cleveragents import DecisionService, VerificationReport

_MOST_NAMED = 40


def head(
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="The plan's name.")] = None,
    of_all: Annotated[bool, Option("--all", help="Print every plan's, as a file for `verify --heads`.")] = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Print a short string that commits to a plan's whole history."""
    if (plan is not None) == of_all:
        raise output.CommandError("give either a plan or --all")
    with open_service(db) as svc:
        if plan is None:
            output.write_json(_all_heads(svc))
            return
        require_plan(svc, plan)
        current = svc.get_head(plan)
    if as_json:
        output.write_json({"plan_id": plan, "head": current})
    else:
        output.write([current])


def _all_heads(svc: DecisionService) -> dict[str, str]:
    heads = {}
    for plan in svc.list_plans():
        # A plan that has only labels, or was deleted just now, has no head.
        with suppress(ResourceNotFoundError):
            heads[plan.plan_id] = svc.get_head(plan.plan_id)
    return heads


def verify(
    name: Annotated[str | None, Argument(metavar="[PLAN|FILE]", help="A plan, or a file that `export` wrote.")] = None,
    saved_head: Annotated[
        str | None,
        Option("--head", metavar="HEAD", help="Also prove that this earlier history is still there."),
    ] = None,
    heads: Annotated[
        Path | None,
        Option("--heads", metavar="FILE", dir_okay=False, help="Check each plan in a file that `head --all` printed."),
    ] = None,
    is_plan: Annotated[bool, Option("--plan", help="It is a plan, though it looks like a file.")] = False,
    max_expansion: MaxExpansion = None,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Check that a plan or an exported file has not been altered."""
    if heads is not None and name is None and saved_head is None:
        _verify_each(_read_heads(heads), db, as_json)
        return
    if heads is not None or name is None:
        raise output.CommandError("give either a plan or an export, with its --head if you have one, or --heads FILE")
    has_head = saved_head is not None
    with output.working(f"Verifying {name}"):
        if not is_plan and _names_an_export(name):
            report = cleveragents.verify_archive(name, head=saved_head, settings=export_limits(max_expansion))
            verdict = list(_verdict(f"File {name!r}", report, str, has_head=has_head))
        else:
            with open_service(db) as svc:
                report = svc.verify(name, head=saved_head)
                if report.ok and not report.entries:
                    require_plan(svc, name)
                verdict = list(_verdict(f"Plan {name!r}", report, partial(_number, svc), has_head=has_head))
    if as_json:
        output.write_json(report)
    else:
        for line in verdict:
            output.say(line)
        if report.ok:
            output.write([f"Head: {report.head}"])
    if not report.ok:
        raise Exit(1)


def _read_heads(path: Path) -> dict[str, str]:
    problem = f"{str(path)!r} is not a file that `head --all` printed"
    try:
        heads = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise output.CommandError(f"{problem}: it is not JSON") from None
    if not (heads and isinstance(heads, dict)):
        raise output.CommandError(f"{problem}: it names no plan")
    for plan_id, saved in heads.items():
        try:
            parse_head(saved)
        except ValidationError:
            raise output.CommandError(f"{problem}: it has no head for {plan_id!r}") from None
    return heads


def _verify_each(heads: dict[str, str], db: str | None, as_json: bool) -> None:
    reports = {}
    with open_service(db) as svc:
        with output.working("Verifying", "plans") as advance:
            for plan_id, saved in heads.items():
                reports[plan_id] = svc.verify(plan_id, head=saved)
                advance(1)
        failed = sum(not report.ok for report in reports.values())
        if as_json:
            output.write_json({plan_id: report.model_dump(mode="json") for plan_id, report in reports.items()})
        else:
            notable = {plan_id: each for plan_id, each in reports.items() if not each.ok or _has_changed(each)}
            for plan_id, report in notable.items():
                for line in _verdict(f"Plan {plan_id!r}", report, partial(_number, svc), has_head=True):
                    output.say(line)
            output.say(
                f"{counted(len(reports), 'plan')} checked: {len(reports) - len(notable)} as at the saved head, "
                f"{len(notable) - failed} with content erased since, {failed} failed."
            )
        if not failed and (others := sum(plan.plan_id not in heads for plan in svc.list_plans())):
            output.note(f"Not checked: {counted(others, 'plan')} that the file does not name.")
    if failed:
        raise Exit(1)


def _has_changed(report: VerificationReport) -> bool:
    return bool(report.rewritten_since_head or report.deleted_since_head)


def _verdict(
    subject: str, report: VerificationReport, name_of: Callable[[str], str], *, has_head: bool
) -> Iterator[str]:
    def named(decision_ids: list[str]) -> str:
        rest = len(decision_ids) - _MOST_NAMED
        more = f" and {rest} more, which --json lists" if rest > 0 else ""
        return f"{counted(len(decision_ids), 'decision')}: {', '.join(map(name_of, decision_ids[:_MOST_NAMED]))}{more}"

    if not report.ok:
        yield f"{subject} FAILED verification, with {counted(len(report.problems), 'problem')}:"
        yield from (f"- {problem}" for problem in report.problems)
        return
    entries = counted(report.entries, "entry", "entries")
    if _has_changed(report):
        yield f"{subject} has an unbroken chain ({entries}), but NOT all that the given head commits to."
    elif report.rewritten:
        since = ", and holds all that the given head commits to" if has_head else ", but not as it was first recorded"
        yield f"{subject} has an unbroken chain ({entries}){since}."
    else:
        yield f"{subject} is intact ({entries}){', and holds all that the given head commits to' if has_head else ''}."
    if report.rewritten_since_head:
        yield f"That head does not cover the present content of {named(report.rewritten_since_head)}."
    if report.deleted_since_head:
        yield f"Since that head, the content or context was deleted of {named(report.deleted_since_head)}."
    by_replacement: dict[str, list[str]] = {}
    for decision_id, replacements in report.replacements.items():
        for replacement in replacements:
            by_replacement.setdefault(replacement, []).append(decision_id)
    for replacement, decision_ids in by_replacement.items():
        yield f"An erasure is on record as putting {replacement!r} into {named(decision_ids)}."


def _number(svc: DecisionService, decision_id: str) -> str:
    decision = linked_decision(svc, decision_id)
    return f"#{decision.sequence_number}" if decision else decision_id


def _names_an_export(name: str) -> bool:
    # Path.is_file would raise on a plan name that is too long for a file's.
    return name.lower().endswith(".jsonl") or (os.path.isfile(name) and cleveragents.is_archive(name))  # noqa: PTH113
