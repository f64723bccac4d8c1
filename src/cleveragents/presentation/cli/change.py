"""Commands that change the record. Each that would lose or supersede something shows it, then asks."""

from __future__ import annotations

import re
import time
from contextlib import closing
from datetime import timedelta
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

import cleveragents
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.effects import effects_behind, print_effects
from cleveragents.presentation.cli.lookup import find_decision, login_name, open_service, require_plan
from cleveragents.presentation.cli.options import Database, DecisionName, Yes
from cleveragents.presentation.steps import is_step, is_waiting
from cleveragents.presentation.terminal.rows import numbered_rows, reference
from cleveragents.presentation.terminal.text import clip, counted, escape

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService

_MOST_LISTED = 20
_UNITS = ("seconds", "minutes", "hours", "days", "weeks")


class Mode(StrEnum):
    revert = "revert"
    append = "append"


def correct(
    name: DecisionName,
    option: Annotated[str, Argument(metavar="OPTION", help="What should have been chosen.")],
    reason: Annotated[str, Option("--reason", "-r", metavar="TEXT", help="Why.")],
    mode: Annotated[
        Mode, Option(case_sensitive=False, help="Supersede it and its impact, or only append.")
    ] = Mode.revert,
    actor: Annotated[str | None, Option(metavar="NAME", help="Who corrects it (default: your login name).")] = None,
    yes: Yes = False,
    db: Database = None,
) -> None:
    """Replace a choice, and supersede what rested on it."""
    if not (option.strip() and reason.strip()):
        raise output.CommandError("neither OPTION nor --reason may be blank")
    with open_service(db) as svc:
        original = find_decision(svc, name)
        # A superseded step may still be reused by a run, so the service judges whether it can be corrected.
        if original.is_superseded and not is_step(original):
            successor = f"`cleveragents show {original.decision_id}` names what replaced it"
            raise output.CommandError(f"{reference(original)} is already superseded; {successor}")
        if is_waiting(original):
            raise output.CommandError(f"{reference(original)} has no answer to correct; use `cleveragents answer`")

        def affected() -> list[Decision]:
            reached = [original, *svc.get_impact(original.decision_id)] if mode is Mode.revert else []
            return [each for each in reached if not each.is_superseded]

        with output.working("Tracing forward"):
            shown = affected()
            impact = svc.get_impact(original.decision_id)
            effects = effects_behind(svc, original, impact)
        _preview_correction(svc, original, option, shown)
        print_effects(svc, effects, output.screen())
        if not yes:
            output.confirm("Correct it?")
        with output.working("Correcting"), svc.transaction():
            if not yes and _ids(affected()) - _ids(shown):
                raise output.CommandError("more has come to rest on it since the list above; run this again")
            correction = svc.correct_decision(
                original.decision_id, option, reason, mode=mode.value, actor=actor or login_name()
            )
        output.say(f"Recorded the correction as {reference(correction)}.")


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


def _age(text: str) -> timedelta:
    if written := re.fullmatch(r"(?P<number>\d{1,9}(?:\.\d+)?) *(?P<unit>[a-z]+)", text.strip().lower()):
        for unit in _UNITS:
            # A capital M is refused, because it may be meant as months.
            if unit.startswith(written["unit"]) and text.strip()[-1] != "M":
                return timedelta(**{unit: min(float(written["number"]), 10**8)})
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


def _preview_correction(
    svc: DecisionService,
    original: Decision,
    option: str,
    affected: list[Decision],
) -> None:
    screen = output.screen()
    output.say(f"{reference(original)} {clip(original.question, screen.width)}")
    for sign, style, text in (("-", "red", original.chosen_option), ("+", "green", option)):
        output.write([screen.paint(f"{sign} {clip(text, screen.width - 2)}", style)])
    output.say(f"\nThis supersedes {counted(len(affected), 'decision')}{':' if affected else '.'}")
    listed = affected[:_MOST_LISTED]
    output.write(numbered_rows(svc, listed, screen))
    if len(listed) < len(affected):
        output.say(f"… and {len(affected) - len(listed):,} more, which `cleveragents impact` lists")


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


def _ids(decisions: list[Decision]) -> set[str]:
    return {decision.decision_id for decision in decisions}
