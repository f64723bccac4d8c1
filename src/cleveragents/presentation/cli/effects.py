"""The effects that a correction would leave in the world."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

from cleveragents.presentation.cli import output
from cleveragents.presentation.terminal.rows import numbers_in, row
from cleveragents.presentation.terminal.text import Screen, counted

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService


def effects_behind(svc: DecisionService, decision: Decision, impact: list[Decision]) -> list[Decision]:
    """Each time that an irreversible step ran, for the decision and all that rests or once rested on it."""
    effects = [each for each in svc.iter_decisions(decision.plan_id, results=False) if each.is_effect]
    reached = {decision.decision_id}
    # The impact leaves out what is superseded already, but such an effect has happened all the same.
    if any(effect.is_superseded for effect in effects):
        for decision_id, links in svc.get_links(decision.plan_id).items():
            if links.parent in reached or not reached.isdisjoint(links.depends_on):
                reached.add(decision_id)
    reached.update(each.decision_id for each in impact)
    # A reused or corrected step stands for the earlier attempts that really ran.
    steps = {_step_key(each) for each in [decision, *impact]} - {None}
    return [effect for effect in effects if effect.decision_id in reached or _step_key(effect) in steps]


def print_effects(svc: DecisionService, effects: list[Decision], screen: Screen) -> None:
    if effects:
        steps = counted(len(effects), "irreversible step has", "irreversible steps have")
        output.say(f"\nA correction undoes no effect. {steps} run:")
        number_of = numbers_in(svc)
        rows = (row(number_of, effect, screen, "  ", f"#{effect.sequence_number}") for effect in effects)
        output.write(chain.from_iterable(rows))


def _step_key(decision: Decision) -> int | None:
    from cleveragents.domain.models.core.step_metadata import StepMetadata  # `--help` must not load the models.

    prints = StepMetadata.from_metadata(decision.metadata).fingerprint
    return prints.key if prints else None
