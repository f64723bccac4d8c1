"""From what a person typed to a service, a plan or a decision."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import cleveragents
from cleveragents.presentation.cli.output import CommandError
from cleveragents.presentation.terminal.rows import linked_decision, reference

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService, Settings
    from cleveragents.application.survey import Excerpt

# `list_decisions` loads results, which may be megabytes each, so its pages are short.
_PAGE = 20
_MOST_MATCHES = 5


def open_service(db: str | None, redact: Callable[[str], str] | None = None) -> DecisionService:
    """On an existing database. The agent that recorded there may have had higher limits than the defaults."""
    settings = cleveragents.Settings.widest().model_copy(update={"redact": redact})
    return cleveragents.DecisionService(settings, cleveragents.UnitOfWork(db, create=False))


def export_limits(max_expansion: int | None) -> Settings:
    """A backup is read whatever limits it was recorded under, unless it unpacks out of all proportion."""
    return cleveragents.Settings.widest(max_expansion=max_expansion or cleveragents.Settings().max_expansion)


def require_plan(svc: DecisionService, plan_id: str) -> None:
    if not svc.get_next_sequence(plan_id):
        raise CommandError(f"there is no plan {plan_id!r}; `cleveragents plans` lists them")


def find_decision(svc: DecisionService, name: str) -> Decision:
    # An unset shell variable gives a blank name, and every id would match that as an ending.
    if not name.strip():
        raise CommandError("the decision's name is blank; give an id, an ending of one, or PLAN:SEQUENCE")
    plan_id, colon, number = name.rpartition(":")
    # Rows show a sequence number as #3, and people copy that.
    number = number.removeprefix("#")
    if colon and number.isdecimal() and len(number) < 20:
        return _at_sequence(svc, plan_id, int(number))
    if decision := linked_decision(svc, name):
        return decision
    matches = [svc.get_decision(found) for found in svc.find_decision_ids(name, limit=_MOST_MATCHES + 1)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        listed = [f"  {match.decision_id}  {reference(match)}" for match in matches[:_MOST_MATCHES]]
        more = ["  and more"] * (len(matches) > _MOST_MATCHES)
        raise CommandError("\n".join([f"several ids end in {name!r}; give more of one:", *listed, *more]))
    raise CommandError(f"no decision's id ends in {name!r}; give an id, an ending of one, or PLAN:SEQUENCE")


def _at_sequence(svc: DecisionService, plan_id: str, sequence: int) -> Decision:
    require_plan(svc, plan_id)
    if sequence > (last := svc.get_next_sequence(plan_id) - 1):
        raise CommandError(f"plan {plan_id!r} has no decision {sequence}; its numbers run from 0 to {last}")
    for decision in svc.list_decisions(plan_id, after=sequence - 1 if sequence else None, limit=1):
        if decision.sequence_number == sequence:
            return decision
    raise CommandError(f"decision {sequence} of plan {plan_id!r} was deleted")


def decisions_from(svc: DecisionService, plan_id: str, first: int, *, results: bool) -> Iterator[Decision]:
    """A page at a time, so that output starts at once. Without `results`, they may be left unread."""
    if first == 0:
        yield from svc.iter_decisions(plan_id, results=results)
        return
    after = first - 1
    while page := svc.list_decisions(plan_id, after=after, limit=_PAGE):
        yield from page
        after = page[-1].sequence_number


def impact_of(svc: DecisionService, decision: Decision) -> Excerpt:
    from cleveragents.application.services.reading import impact_excerpt  # `--help` must not load the models.

    return impact_excerpt(svc, decision)


def login_name() -> str | None:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None
