"""Commands that say why a decision was made and what came of it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.effects import effect_lines, effects_behind, note_effects
from cleveragents.presentation.cli.lookup import find_decision, impact_of, open_service
from cleveragents.presentation.cli.options import Database, DecisionName, Json, Wide
from cleveragents.presentation.cli.sources import source_lines, sources_of, use_lines, uses_among, with_sources
from cleveragents.presentation.speech import partial_context
from cleveragents.presentation.steps import as_shown, is_marked_superseded
from cleveragents.presentation.terminal.details import redos_for, step_lines
from cleveragents.presentation.terminal.differences import change_lines, changes
from cleveragents.presentation.terminal.outline import outline
from cleveragents.presentation.terminal.plan_diff import diff_lines
from cleveragents.presentation.terminal.rows import numbered_rows, reference
from cleveragents.presentation.terminal.text import Screen, counted

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService
    from cleveragents.presentation.redos import Redos

_NEAREST_STEPS = 5
_FIRST_VALUES = 12


def why(
    name: DecisionName,
    everything: Annotated[bool, Option("--all", "-a", help="Show every step of a long history.")] = False,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """Show what led to a decision, with alternatives and reasons."""
    from cleveragents.application.services.reading import basis_excerpt  # `--help` must not load the models.

    with open_service(db) as svc:
        decision = find_decision(svc, name)
        with output.working("Tracing back"):
            basis = basis_excerpt(svc, decision)
            sources = sources_of(svc, decision)
        if as_json:
            output.write_json_array(chain(basis.decisions(), [with_sources(decision, "sources", sources)]))
            return
        if sources:
            most = None if everything else _FIRST_VALUES
            output.write([*source_lines(svc, decision, sources, output.screen(wide), most), ""])
        count = len(basis.ids)
        output.say(f"{reference(decision)} rests on {counted(count, 'earlier decision')}.")
        hidden = 0 if everything or count <= 2 * _NEAREST_STEPS else count - 1 - _NEAREST_STEPS
        # The first step is always shown, because it is usually the task.
        shown = basis.survey.decisions(basis.ids[:1] + basis.ids[1 + hidden :])
        output.write(_steps(svc, chain(shown, [decision]), hidden, output.screen(wide)))


def impact(name: DecisionName, db: Database = None, as_json: Json = False, wide: Wide = False) -> None:
    """List what rests on a decision, and the effects that a correction would not undo."""
    with open_service(db) as svc:
        decision = find_decision(svc, name)
        with output.working("Tracing forward"):
            affected = impact_of(svc, decision)
            effects = effects_behind(svc, decision, affected)
            uses = uses_among(svc, decision, affected)
        if as_json:
            listed = affected.decisions()
            output.write_json_array(with_sources(each, "used", uses.get(each.decision_id, [])) for each in listed)
            note_effects([each for each in effects if each.is_effect])
            return
        if users := list(affected.survey.decisions(filter(uses.__contains__, affected.ids))):
            output.say(f"{counted(len(users), 'decision')} used its values:")
            output.write([*use_lines(users, uses, output.screen(wide)), ""])
        count = irreversible = 0

        def tallied() -> Iterator[Decision]:
            nonlocal count, irreversible
            for each in affected.decisions():
                count, irreversible = count + 1, irreversible + each.is_irreversible
                yield each

        output.write(numbered_rows(svc, tallied(), output.screen(wide), with_user=True))
        resting = counted(count, "decision rests", "decisions rest")
        warning = f"; {counted(irreversible, 'is', 'are')} irreversible" if irreversible else ""
        output.say(f"{resting} on {reference(decision)}{warning}.")
        if decision.is_superseded:
            output.say("It is superseded, and decisions superseded with it are not counted.")
        output.write(effect_lines(svc, effects, output.screen(wide)))


def context(
    name: DecisionName,
    raw: Annotated[bool, Option("--raw", help="Print exactly the bytes that were hashed.")] = False,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """Show what the model saw when it decided."""
    with open_service(db) as svc:
        decision = find_decision(svc, name)
        data = _kept_bytes(svc, decision)
        if partial := partial_context(decision):
            output.note(f"Note: {partial}")
        if raw and not sys.stdout.isatty():
            output.write_bytes(data)
        elif raw or as_json:
            output.write([output.safe_json(data.decode())])
        else:
            output.write(outline(svc.get_context(decision.decision_id), output.screen(wide)))


def diff(
    first: Annotated[str, Argument(metavar="ID|PLAN", help="The decision or plan to compare from.")],
    second: Annotated[str, Argument(metavar="ID|PLAN", help="The decision or plan to compare to.")],
    everything: Annotated[bool, Option("--all", "-a", help="For plans: every step, and all that differs.")] = False,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """Show what changed between the contexts of two decisions, or where two plans part."""
    with open_service(db) as svc:
        if _are_plans(svc, first, second):
            with output.working("Comparing"):
                compared = svc.diff_plans(first, second)
            screen = output.screen(wide)
            output.write([output.json_line(compared)] if as_json else diff_lines(svc, compared, screen, everything))
            return
        with output.working("Comparing"):
            found = list(changes(_kept_context(svc, first), _kept_context(svc, second)))
    if as_json:
        output.write_json_array(found)
    elif found:
        screen = output.screen(wide)
        output.write(line for change in found for line in change_lines(change, screen))
    else:
        output.note("The two contexts are the same.")


def _steps(svc: DecisionService, steps: Iterable[Decision], hidden: int, screen: Screen) -> Iterator[str]:
    redos: Redos | None = None
    has_looked = False
    for place, step in enumerate(as_shown(svc, steps)):
        if is_marked_superseded(step) and not has_looked:
            redos, has_looked = redos_for(svc, [step]), True
        if hidden and place == 1:
            yield from ("", screen.paint(f"… {hidden:,} more; --all shows them", "dim"))
        yield ""
        yield from step_lines(svc, step, screen, redos)


def _are_plans(svc: DecisionService, *names: str) -> bool:
    """Plans are tried first, because a short plan name may also be the ending of some id."""
    plans = [name for name in names if name.strip() and svc.get_next_sequence(name)]
    if len(plans) == 1:
        (other,) = set(names) - set(plans)
        raise output.CommandError(
            f"{plans[0]!r} is a plan and {other!r} is not; give two plans or two decisions, such as {plans[0]}:0"
        )
    return bool(plans)


def _kept_context(svc: DecisionService, name: str) -> Any:
    decision = find_decision(svc, name)
    if (kept := svc.get_context(decision.decision_id)) is None:
        raise _no_context(decision)
    return kept


def _kept_bytes(svc: DecisionService, decision: Decision) -> bytes:
    if (data := svc.get_context_bytes(decision.decision_id)) is None:
        raise _no_context(decision)
    return data


def _no_context(decision: Decision) -> output.CommandError:
    return output.CommandError(
        f"no context is kept for {reference(decision)}; pass context= when recording to keep one"
    )
