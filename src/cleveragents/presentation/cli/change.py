"""Commands that erase. Each shows what would be lost, then asks."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from getpass import getpass
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

import cleveragents
from cleveragents.domain.times import parse_age
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.lookup import find_decision, open_service, require_plan
from cleveragents.presentation.cli.options import Database, Json, Yes
from cleveragents.presentation.terminal.rows import numbered_rows, reference
from cleveragents.presentation.terminal.text import counted, escape

if TYPE_CHECKING:
    from cleveragents import DecisionService

_NOWHERE = "No decision or label holds that text."


def delete(
    name: Annotated[str | None, Argument(metavar="[ID]", help="The decision to erase.")] = None,
    plan: Annotated[str | None, Option("--plan", metavar="PLAN", help="Erase this whole plan instead.")] = None,
    yes: Yes = False,
    db: Database = None,
) -> None:
    """Erase one decision, or a whole plan, for good."""
    if (name is None) == (plan is None):
        raise output.CommandError("give either a decision or --plan PLAN")
    with open_service(db) as svc:
        if name is not None:
            _delete_decision(svc, name, yes)
        elif plan is not None:
            _delete_plan(svc, plan, yes)


def erase(
    text: Annotated[
        str | None,
        Argument(metavar="[TEXT]", help="The exact text. Leave it out to type it unseen, or to pipe it in."),
    ] = None,
    replacement: Annotated[str, Option(metavar="TEXT", help="What takes its place.")] = "[erased]",
    plan: Annotated[str | None, Option("--plan", metavar="PLAN", help="Only in this plan.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say where it is.")] = False,
    yes: Yes = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Erase a text, such as an address, wherever it is stored."""
    with open_service(db) as svc:
        if plan is not None and not svc.get_labels(plan):
            require_plan(svc, plan)
        wanted = _unseen_text() if text is None else text
        found: dict[str, list[str]] = {}

        def look(description: str, *, only_look: bool) -> list[str]:
            found.clear()
            with output.working(description, "plans") as advance:

                def note(plan_id: str, changed: list[str] | None) -> None:
                    advance(1)
                    if changed is not None:
                        found[plan_id] = changed

                return svc.erase_text(wanted, replacement=replacement, plan_id=plan, dry_run=only_look, progress=note)

        changed = []
        if dry_run or not yes:
            changed = look("Searching", only_look=True)
            for line in _erasure_preview(found):
                (output.note if as_json else output.say)(line)
            if found and not dry_run:
                output.confirm("Erase it?")
        if not dry_run and (yes or found):
            changed = look("Erasing", only_look=False)
            if not as_json:
                output.say(f"Erased it from {_extent(found)}." if found else _NOWHERE)
        if as_json:
            output.write_json({"dry_run": dry_run, "plan_ids": list(found), "decision_ids": changed})
        with output.working("Clearing the files"):
            svc.close()


def _unseen_text() -> str:
    """An argument would stay in the shell's history."""
    return getpass("Text to erase (not shown): ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


def _erasure_preview(found: dict[str, list[str]]) -> Iterator[str]:
    yield f"This erases it for good from {_extent(found)}:" if found else _NOWHERE
    for plan_id, changed in found.items():
        yield f"- {plan_id!r}: {counted(len(changed), 'decision') if changed else 'its labels'}"


def _extent(found: dict[str, list[str]]) -> str:
    return f"{counted(sum(map(len, found.values())), 'decision')} in {counted(len(found), 'plan')}"


def _age(text: str) -> timedelta:
    if (age := parse_age(text)) is not None:
        return age
    raise BadParameter("give a number and a unit (s, m, h, d or w), such as 30d")


def prune(
    older_than: Annotated[
        timedelta, Option(parser=_age, metavar="AGE", help="How long a plan has been idle: 12h, 30d, 8w.")
    ],
    dry_run: Annotated[bool, Option("--dry-run", help="Only list the plans.")] = False,
    yes: Yes = False,
    db: Database = None,
) -> None:
    """Erase the plans that have been idle for a given time."""
    with open_service(db) as svc:
        listed_at = time.time()
        idle = svc.prune(older_than, dry_run=True)
        if not idle:
            output.say("No plan has been idle for that long.")
            return
        output.say(f"This erases {counted(len(idle), 'plan')} for good:")
        output.write(f"  {escape(plan_id)}" for plan_id in idle)
        if dry_run:
            return
        if not yes:
            output.confirm("Erase them?")
        with output.working("Erasing", "plans") as progress:
            # A plan that grew old enough while the prompt was waiting was not listed, so it must not be erased.
            erased = svc.prune(older_than + timedelta(seconds=time.time() - listed_at), progress=progress)
        _finish_erasing(svc, counted(len(erased), "plan"))


def compact(db: Database = None) -> None:
    """Clear erased text out of a SQLite database's files."""
    with closing(cleveragents.UnitOfWork(db, create=False)) as database:
        if database.location.startswith("postgresql://"):
            output.say(
                "Nothing was changed: on PostgreSQL the server's vacuum clears erased text. "
                'See "Make erasure final" in the guide "Run in production".'
            )
            return
        with output.working("Compacting"):
            database.compact()
    output.say("Compacted. Erased text has left the database's files.")


def _finish_erasing(svc: DecisionService, erased: str) -> None:
    # The erasure is committed, so it is reported even if clearing the files then fails.
    output.say(f"Erased {erased}.")
    with output.working("Clearing the files"):
        svc.close()


def _delete_decision(svc: DecisionService, name: str, yes: bool) -> None:
    # Plans are tried first, because a short plan name may also be the ending of some id.
    if name.strip() and svc.get_next_sequence(name):
        raise output.CommandError(f"{name!r} is a plan; erase it with --plan, or name a decision by its whole id")
    decision = find_decision(svc, name)
    output.say(f"This erases {reference(decision)} and its context for good. What rests on it stays.")
    output.write(numbered_rows(svc, [decision], output.screen()))
    if not yes:
        output.confirm("Erase it?")
    with output.working("Erasing"):
        svc.delete_decision(decision.decision_id)
    _finish_erasing(svc, reference(decision))


def _delete_plan(svc: DecisionService, plan_id: str, yes: bool) -> None:
    require_plan(svc, plan_id)
    output.say(f"This erases plan {plan_id!r} and its {counted(svc.count_decisions(plan_id), 'decision')} for good.")
    if not yes:
        output.confirm("Erase it?")
    with output.working("Erasing"):
        erased = svc.delete_plan(plan_id)
    _finish_erasing(svc, counted(erased, "decision"))
