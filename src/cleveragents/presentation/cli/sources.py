"""What `why`, `show` and `impact` say of where a value came from."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cleveragents.presentation.cli import output
from cleveragents.presentation.terminal.rows import linked_decision
from cleveragents.presentation.terminal.text import Screen, clip, counted, wrap

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService, Source
    from cleveragents.application.sources.tracing import Traced
    from cleveragents.application.survey import Excerpt

_LONGEST_NAME = 40


def sources_of(svc: DecisionService, decision: Decision) -> list[Traced]:
    return _trace(svc, [decision], {decision.decision_id}).get(decision.decision_id, [])


def uses_among(svc: DecisionService, giver: Decision, later: Excerpt) -> dict[str, list[Traced]]:
    """By id, those of some later decisions that took values from `giver`, with these values."""
    taken = {
        user: [each for each in traced if each.source.decision_id == giver.decision_id]
        for user, traced in _trace(svc, later.perhaps_turns(), later.ids).items()
    }
    return {user: traced for user, traced in taken.items() if traced}


def _trace(svc: DecisionService, turns: Iterable[Decision], ids: Collection[str]) -> dict[str, list[Traced]]:
    """The sources of the decisions with these ids. The plan is loaded only if one of their `turns` has a value."""
    # `--help` must not load the models.
    from cleveragents.application.services.tracing import tracer_for
    from cleveragents.application.sources.tracing import has_values
    from cleveragents.domain.errors import CorruptRecordError

    if (first := next(filter(has_values, turns), None)) is None:
        return {}
    try:
        decisions, wanted = svc.list_decisions(first.plan_id), set(ids)
        return tracer_for(svc, decisions).trace_all([each for each in decisions if each.decision_id in wanted])
    except CorruptRecordError as error:
        # A damaged plan is just the one that somebody needs to look at.
        output.note(f"Warning: values cannot be traced: {error}")
        return {}


def with_sources(decision: Decision, key: str, traced: Sequence[Traced]) -> Decision | dict[str, Any]:
    """A decision for `--json`, with these sources under `key` if there are any."""
    if not traced:
        return decision
    listed = [{**each.source._asdict(), "argument": each.argument or None} for each in traced]
    return {**decision.model_dump(mode="json"), key: listed}


def source_lines(
    svc: DecisionService, decision: Decision, traced: Sequence[Traced], screen: Screen, most: int | None = None
) -> Iterator[str]:
    """A sentence for each value. Invented ones come first, and `most` leaves out only others."""
    invented = [each for each in traced if each.source.origin == "model"]
    given = [each for each in traced if each.source.origin != "model"]
    for each in invented:
        is_first = each.source.decision_id == decision.decision_id
        where = "" if is_first else f" in {_step(svc, each.source)}"
        sentence = _sentence(each, f"was invented by the model{where}")
        yield from (screen.paint(line, "red") for line in _hanging(f"! {sentence}", screen))
    for each in given[:most]:
        yield from _hanging(_sentence(each, f"came from {_giver(svc, each.source)}"), screen)
    if most is not None and len(given) > most:
        yield screen.paint(f"… {counted(len(given) - most, 'more value')}; --all shows them", "dim")


def use_lines(users: Sequence[Decision], uses: Mapping[str, Sequence[Traced]], screen: Screen) -> Iterator[str]:
    for user in users:
        values = ", ".join(each.source.value for each in uses[user.decision_id])
        yield clip(f"#{user.sequence_number} {_name(user)} used {values}", screen.width)


def _hanging(sentence: str, screen: Screen) -> Iterator[str]:
    """Later lines are indented, so that no part of a long value can pass for a sentence of its own."""
    for place, line in enumerate(wrap(" ".join(sentence.split()), screen.width - 2)):
        yield f"  {line}" if place else line


def _sentence(traced: Traced, predicate: str) -> str:
    value, argument = traced.source.value, clip(traced.argument, _LONGEST_NAME)
    if traced.is_whole:
        return f"{argument} {predicate}: {value}"
    return f"{value} in {argument} {predicate}" if argument else f"{value} {predicate}"


def _giver(svc: DecisionService, source: Source) -> str:
    if source.origin == "prompt":
        return "the prompt"
    if source.origin == "user":
        return f"the user in {_step(svc, source)}" if source.decision_id else "the user"
    return _step(svc, source) if source.decision_id else "a tool's result"


def _step(svc: DecisionService, source: Source) -> str:
    step = linked_decision(svc, source.decision_id) if source.decision_id else None
    if step is None:
        return "a deleted decision"
    return f"#{step.sequence_number} {_name(step)}" if step.call else f"#{step.sequence_number}"


def _name(decision: Decision) -> str:
    call = decision.call
    return clip(call.name, _LONGEST_NAME) if call else "a reply"
