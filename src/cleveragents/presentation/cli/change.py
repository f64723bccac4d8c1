"""Commands that erase. Each shows what would be lost, then asks."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from getpass import getpass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from cleveragents.domain.times import parse_age
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.filters import parse_labels
from cleveragents.presentation.cli.lookup import find_decision, open_service, require_plan
from cleveragents.presentation.cli.options import Database, Json, Yes
from cleveragents.presentation.terminal.rows import numbered_rows, reference
from cleveragents.presentation.terminal.text import counted, escape

if TYPE_CHECKING:
    from cleveragents import DecisionService, TextInPlan

_NOWHERE = "No decision or label holds that text."
_WORDS_OF_A_PLAN = 5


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
    label: Annotated[
        list[str] | None, Option("--label", metavar="NAME[=VALUE]", help="Only in plans with this label or tag.")
    ] = None,
    whole_word: Annotated[bool, Option("--whole-word", help="Not inside a longer word.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say where it is.")] = False,
    yes: Yes = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Erase a text, such as an address, wherever it is stored."""
    with open_service(db) as svc:
        if plan is not None and not svc.get_labels(plan):
            require_plan(svc, plan)
        labels = parse_labels(label or [])
        wanted = _unseen_text() if text is None else text
        how: dict[str, Any] = {"replacement": replacement, "plan_id": plan, "labels": labels, "whole_word": whole_word}
        searched: dict[str, list[str] | None] = {}

        @contextmanager
        def searching(description: str) -> Iterator[Callable[[str, list[str] | None], None]]:
            searched.clear()
            with output.working(description, "plans") as advance:

                def note(plan_id: str, changed: list[str] | None) -> None:
                    advance(1)
                    searched[plan_id] = changed

                yield note
            if labels and not searched:
                raise output.CommandError("no plan has those labels, so none was searched; `plans` shows the labels")

        preview: list[TextInPlan] = []
        if dry_run or not yes:
            with searching("Searching") as note:
                preview = svc.preview_erasure(wanted, progress=note, **how)
            for line in _erasure_preview(svc, preview):
                (output.note if as_json else output.say)(line)
            if preview and not dry_run:
                output.confirm("Erase it?")
        erases = not dry_run and (yes or bool(preview))
        if erases:
            with searching("Erasing") as note:
                svc.erase_text(wanted, progress=note, **how)
        found = {plan_id: changed for plan_id, changed in searched.items() if changed is not None}
        if as_json:
            changed = [decision_id for each in found.values() for decision_id in each]
            # The record of a real erasure must not hold the text.
            words = {"words": _plans_by_word(preview)} if dry_run else {}
            output.write_json({"dry_run": dry_run, "plan_ids": list(found), "decision_ids": changed} | words)
        elif erases:
            output.say(f"Erased it from {_extent(list(found.values()))}." if found else _NOWHERE)
        with output.working("Clearing the files"):
            svc.close()


def _unseen_text() -> str:
    """An argument would stay in the shell's history."""
    return getpass("Text to erase (not shown): ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


def _erasure_preview(svc: DecisionService, found: list[TextInPlan]) -> Iterator[str]:
    from cleveragents.domain.labels import USER  # `--help` must not load the models.

    yield f"This erases it for good from {_extent([each.decision_ids for each in found])}:" if found else _NOWHERE
    for plan in found:
        user = svc.get_labels(plan.plan_id).get(USER)
        extent = counted(len(plan.decision_ids), "decision") if plan.decision_ids else "its labels or past erasures"
        words = [*map(repr, plan.words[:_WORDS_OF_A_PLAN]), *(["…"] if len(plan.words) > _WORDS_OF_A_PLAN else [])]
        owner = f" of user {user!r}" if user else ""
        yield f"- {plan.plan_id!r}{owner}: {extent}{', in ' if words else ''}{', '.join(words)}"
    if plans_by_word := _plans_by_word(found):
        yield f"It is in {counted(len(plans_by_word), 'distinct word')}:"
        yield from (f"- {word!r}: {counted(plans, 'plan')}" for word, plans in plans_by_word.items())
    if len(plans_by_word) > 1:
        yield "To erase less, give a longer text, --whole-word, --label or --plan."


def _plans_by_word(found: list[TextInPlan]) -> dict[str, int]:
    return dict(Counter(word for plan in found for word in plan.words).most_common())


def _extent(by_plan: list[list[str]]) -> str:
    return f"{counted(sum(map(len, by_plan)), 'decision')} in {counted(len(by_plan), 'plan')}"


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
