"""The effects that a correction would leave in the world."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

from cleveragents.presentation.cli import output
from cleveragents.presentation.steps import as_shown, is_held
from cleveragents.presentation.terminal.rows import effects_counted, numbers_in, row
from cleveragents.presentation.terminal.text import Screen, counted, wrap

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService
    from cleveragents.application.stubs import Stubs
    from cleveragents.application.survey import Excerpt

_KEYS_OF_EFFECTS = frozenset({"tool", "irreversible"})


def effects_behind(svc: DecisionService, decision: Decision, impact: Excerpt) -> list[Decision]:
    """Each time that a tool or an irreversible step ran, for the decision and all that rests or once rested on it.

    The calls that wait for a person are among them, though their `is_effect` is false.
    """
    survey = impact.survey.without_results()
    stand_ins: dict[str, str] = {}  # For a call that was reused or corrected, the earlier one.
    effects: dict[str, int | None] = {}  # For each, the key of its step.
    any_is_superseded = False
    candidates = survey.ids_where(lambda stub: not _KEYS_OF_EFFECTS.isdisjoint(stub.metadata))
    for each in survey.decisions(candidates):
        if each.is_effect:
            effects[each.decision_id] = _step_key(each)
            any_is_superseded |= each.is_superseded
        if each.call and (earlier := each.reused_from or each.corrects_decision_id):
            stand_ins[each.decision_id] = earlier
    if not effects:
        return []
    reached = {decision.decision_id}
    _add_earlier(reached, stand_ins)
    # The impact leaves out what is superseded already, but such an effect has happened all the same.
    if any_is_superseded:
        reached = survey.scan(partial(_with_all_resting_on, reached))
    reached.update(impact.ids)
    # A reused or corrected step stands for the earlier attempts that really ran.
    _add_earlier(reached, stand_ins)
    steps = {key for own, key in effects.items() if own not in reached} - {None}
    if steps:
        steps.intersection_update(map(_step_key, chain([decision], impact.decisions())))
    found = survey.decisions(own for own, key in effects.items() if own in reached or key in steps)
    return [each for each in as_shown(svc, found) if each.is_effect or is_held(each)]


def _with_all_resting_on(decision_ids: Iterable[str], stubs: Stubs) -> set[str]:
    from cleveragents.domain.graph import bridged  # `--help` must not load the models.

    reached = set(decision_ids)
    for stub, parent, depends_on in bridged(stubs):
        if parent in reached or not reached.isdisjoint(depends_on):
            reached.add(stub.decision_id)
    return reached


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
