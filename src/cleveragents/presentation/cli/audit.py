"""Commands that check a plan's history."""

import os
from typing import Annotated

from typer import Argument, Exit, Option

import cleveragents
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.lookup import export_limits, open_service, require_plan
from cleveragents.presentation.cli.options import Database, Json, MaxExpansion, Plan
from cleveragents.presentation.terminal.text import counted


def head(plan: Plan, db: Database = None, as_json: Json = False) -> None:
    """Print a short string that commits to a plan's whole history."""
    with open_service(db) as svc:
        require_plan(svc, plan)
        current = svc.get_head(plan)
    if as_json:
        output.write_json({"plan_id": plan, "head": current})
    else:
        output.write([current])


def verify(
    name: Annotated[str, Argument(metavar="PLAN|FILE", help="A plan, or a file that `export` wrote.")],
    saved_head: Annotated[
        str | None,
        Option("--head", metavar="HEAD", help="Also prove that this earlier history is still there."),
    ] = None,
    is_plan: Annotated[bool, Option("--plan", help="It is a plan, though it looks like a file.")] = False,
    max_expansion: MaxExpansion = None,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Check that a plan or an exported file has not been altered."""
    is_file = not is_plan and _names_an_export(name)
    with output.working(f"Verifying {name}"):
        if is_file:
            report = cleveragents.verify_archive(name, head=saved_head, settings=export_limits(max_expansion))
        else:
            with open_service(db) as svc:
                report = svc.verify(name, head=saved_head)
                if report.ok and not report.entries:
                    require_plan(svc, name)
    subject = f"{'File' if is_file else 'Plan'} {name!r}"
    if as_json:
        output.write_json(report)
    elif report.ok:
        since = "" if saved_head is None else ", and holds all that the given head commits to"
        output.say(f"{subject} is intact ({counted(report.entries, 'entry', 'entries')}){since}.")
        if report.rewritten:
            output.say(f"Text was erased from {counted(len(report.rewritten), 'decision')}; --json lists them.")
        output.write([f"Head: {report.head}"])
    else:
        output.say(f"{subject} FAILED verification, with {counted(len(report.problems), 'problem')}:")
        for problem in report.problems:
            output.say(f"- {problem}")
    if not report.ok:
        raise Exit(1)


def _names_an_export(name: str) -> bool:
    # Path.is_file would raise on a plan name that is too long for a file's.
    return name.lower().endswith(".jsonl") or (os.path.isfile(name) and cleveragents.is_archive(name))  # noqa: PTH113
