"""The effects that a correction would leave in the world."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cleveragents.presentation.cli import output
from cleveragents.presentation.steps import as_shown, is_held
from cleveragents.presentation.terminal.rows import effects_counted, numbers_in, row
from cleveragents.presentation.terminal.text import Screen, counted, wrap

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService


def effects_behind(svc: DecisionService, decision: Decision, impact: list[Decision]) -> list[Decision]:
    """Each time that a tool or an irreversible step ran, for the decision and all that rests or once rested on it.

    The calls that wait for a person are among them, though their `is_effect` is false.
    """
    stand_ins: dict[str, str] = {}  # For a call that was reused or corrected, the earlier one.
    effects = []
    for each in svc.iter_decisions(decision.plan_id, results=False):
        if each.is_effect:
            effects.append(each)
        if each.call and (earlier := each.reused_from or each.corrects_decision_id):
            stand_ins[each.decision_id] = earlier
    reached = {decision.decision_id}
    _add_earlier(reached, stand_ins)
    # The impact leaves out what is superseded already, but such an effect has happened all the same.
    if any(effect.is_superseded for effect in effects):
        for decision_id, links in svc.get_links(decision.plan_id).items():
            if links.parent in reached or not reached.isdisjoint(links.depends_on):
                reached.add(decision_id)
    reached.update(each.decision_id for each in impact)
    # A reused or corrected step stands for the earlier attempts that really ran.
    _add_earlier(reached, stand_ins)
    steps = {_step_key(each) for each in [decision, *impact]} - {None}
    found = (effect for effect in effects if effect.decision_id in reached or _step_key(effect) in steps)
    return [each for each in as_shown(svc, found) if each.is_effect or is_held(each)]


def effect_lines(svc: DecisionService, found: list[Decision], screen: Screen) -> Iterator[str]:
    """`found` is from `effects_behind`."""
    effects, held = [each for each in found if each.is_effect], list(filter(is_held, found))
    if effects:
        yield from _listed(svc, f"A correction undoes no effect. {effects_counted(effects)}:", effects, screen)
    if held:
        yield from _listed(svc, f"The run paused for a person at {counted(len(held), 'call')}:", held, screen)


def superseded_effect_lines(svc: DecisionService, effects: list[Decision], screen: Screen) -> Iterator[str]:
    if effects:
        yield from _listed(svc, f"Superseded, but not undone. {effects_counted(effects)}:", effects, screen)


def note_effects(effects: list[Decision]) -> None:
    """Name them on standard error, where a list in JSON has no place for them."""
    if effects:
        numbers = ", ".join(f"#{each.sequence_number}" for each in effects)
        output.note(f"A correction undoes no effect. {effects_counted(effects)}: {numbers}")


def _listed(svc: DecisionService, heading: str, decisions: list[Decision], screen: Screen) -> Iterator[str]:
    yield from ("", *wrap(heading, screen.width))
    number_of = numbers_in(svc)
    for decision in decisions:
        yield from row(number_of, decision, screen, "  ", f"#{decision.sequence_number}")


def _add_earlier(reached: set[str], stand_ins: dict[str, str]) -> None:
    for later, earlier in reversed(stand_ins.items()):
        if later in reached:
            reached.add(earlier)


def _step_key(decision: Decision) -> int | None:
    from cleveragents.domain.models.core.step_metadata import StepMetadata  # `--help` must not load the models.

    prints = StepMetadata.from_metadata(decision.metadata).fingerprint
    return prints.key if prints else None
