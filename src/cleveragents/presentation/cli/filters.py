"""The options by which several commands narrow down decisions."""

import inspect
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from cleveragents.domain.errors import ValidationError
from cleveragents.domain.times import end_of, start_of
from cleveragents.presentation.cli import output
from cleveragents.presentation.terminal.details import moment
from cleveragents.presentation.terminal.text import counted

if TYPE_CHECKING:
    from cleveragents import DecisionService

Filters = dict[str, Any]
"""The keywords for `find_plans`, `find_decisions` and `get_stats`. Only those that were given are there."""


def _filters(
    since: Annotated[
        str | None, Option("--since", metavar="WHEN", help="From then on: 2027-01-05, 7d, 36h, yesterday, tuesday.")
    ] = None,
    until: Annotated[str | None, Option("--until", metavar="WHEN", help="Up to then. A day is included.")] = None,
    label: Annotated[
        list[str] | None, Option("--label", metavar="NAME[=VALUE]", help="In a plan with this label or tag.")
    ] = None,
    tool: Annotated[str | None, Option("--tool", metavar="NAME", help="Calls to this tool.")] = None,
    model: Annotated[str | None, Option("--model", metavar="NAME", help="Turns of this model.")] = None,
    actor: Annotated[str | None, Option("--actor", metavar="NAME", help="Decided by this agent or person.")] = None,
    decision_type: Annotated[str | None, Option("--type", metavar="TYPE", help="Of this type.")] = None,
    failed: Annotated[bool | None, Option("--failed/--succeeded", help="Known to have ended so.")] = None,
    containing: Annotated[
        str | None, Option("--containing", metavar="TEXT", help="With this exact text, in any field or context.")
    ] = None,
) -> Filters:
    try:
        start = None if since is None else start_of(since, "--since")
        end = None if until is None else end_of(until, "--until")
    except ValidationError as error:
        raise BadParameter(str(error)) from None
    if start and end and start >= end:
        raise BadParameter(f"--since ({moment(start)} UTC) must be before --until ({moment(end)} UTC)")
    given = {
        "since": start,
        "until": end,
        "labels": parse_labels(label) if label else None,
        "tool": tool,
        "model": model,
    }
    others = {"actor": actor, "decision_type": decision_type, "failed": failed, "containing": containing}
    return {name: value for name, value in {**given, **others}.items() if value is not None}


def parse_labels(written: list[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for each in written:
        name, _, value = each.partition("=")
        if labels.setdefault(name, value) != value:
            raise BadParameter(f"a plan has one value for the label {name!r}; give it once")
    return labels


def with_filters(command: Callable[..., None]) -> Callable[..., None]:
    """Put the filter options in the place of the command's parameter `filters`, which then receives them."""
    options = inspect.signature(_filters).parameters
    parameters = [
        parameter.replace(kind=parameter.KEYWORD_ONLY)
        for own in inspect.signature(command, eval_str=True).parameters.values()
        for parameter in (options.values() if own.name == "filters" else [own])
    ]

    @wraps(command)
    def filtered(**given: Any) -> None:
        filters = _filters(**{name: given.pop(name) for name in options})
        command(filters=filters, **given)

    filtered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    filtered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return filtered


def note_unknown_outcomes(svc: "DecisionService", filters: Filters, plan: str | None, by: str = "day") -> None:
    """`--failed` passes over them, so that an imported run full of errors would seem to have none."""
    if "failed" not in filters:
        return
    others: Filters = {name: value for name, value in filters.items() if name != "failed"}
    if unknown := sum(row.unknown_outcomes for row in svc.get_stats(by, plan_id=plan, **others)):
        option = "--failed" if filters["failed"] else "--succeeded"
        output.note(
            f"{option} leaves out {counted(unknown, 'outcome')} whose success is unknown, as in imported runs. "
            "`cleveragents find TEXT` looks for an error's words."
        )


def note_no_match(noun: str, filters: Filters) -> None:
    """It says how the dates were read, since a day that was typed is local and the times that are shown are UTC."""
    if "failed" in filters:
        noun += f" that is known to have {'failed' if filters['failed'] else 'succeeded'}"
    times: dict[str, datetime] = {name: filters[name] for name in ("since", "until") if name in filters}
    output.note(f"No {noun} matches{''.join(f' {name} {moment(time)} UTC' for name, time in times.items())}.")
