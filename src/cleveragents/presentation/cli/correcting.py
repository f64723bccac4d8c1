"""The commands that put a decision right: one corrects it, after a preview, and one gives it its missing outcome."""

from __future__ import annotations

import json
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NoReturn

from typer import Argument, Option

from cleveragents.domain.errors import BusinessRuleViolation
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.effects import effect_lines, effects_behind
from cleveragents.presentation.cli.lookup import find_decision, impact_of, login_name, open_service
from cleveragents.presentation.cli.options import Database, DecisionName, Json, Yes
from cleveragents.presentation.cli.redacting import AsTyped, Redact, check_redacted, load_redactor
from cleveragents.presentation.speech import speech_of
from cleveragents.presentation.steps import as_shown, is_step, is_waiting
from cleveragents.presentation.terminal.outline import compact_json
from cleveragents.presentation.terminal.rows import numbered_rows, reference
from cleveragents.presentation.terminal.text import Screen, clip, counted, escape, wrap

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService

_MOST_LISTED = 20


class Mode(StrEnum):
    revert = "revert"
    append = "append"


class _Change(NamedTuple):
    part: str
    """The parameter of `correct_decision` that takes the value."""
    value: Any


def correct(
    name: DecisionName,
    reason: Annotated[str, Option("--reason", "-r", metavar="TEXT", help="Why.")],
    option: Annotated[
        str | None, Argument(metavar="[OPTION]", help="What should have been chosen, replied or said.")
    ] = None,
    arguments: Annotated[str | None, Option(metavar="JSON", help="The arguments that a call should have had.")] = None,
    result: Annotated[str | None, Option(metavar="JSON|TEXT", help="What a tool should have returned.")] = None,
    mode: Annotated[
        Mode, Option(case_sensitive=False, help="Supersede it and its impact, or only append.")
    ] = Mode.revert,
    actor: Annotated[str | None, Option(metavar="NAME", help="Who corrects it (default: your login name).")] = None,
    redact: Redact = None,
    as_typed: AsTyped = False,
    yes: Yes = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Replace a choice, a call or a result, and supersede what rested on it."""
    change = _read_change(option, arguments, result)
    if not reason.strip() or (option is not None and not option.strip()):
        raise output.CommandError("neither OPTION nor --reason may be blank")
    with open_service(db, load_redactor(redact, as_typed)) as svc:
        original = find_decision(svc, name)
        _check_correctable(original, change)
        check_redacted(svc, original.plan_id, as_typed)

        def affected() -> list[Decision]:
            reached = [original, *svc.get_impact(original.decision_id)] if mode is Mode.revert else []
            return [each for each in reached if not each.is_superseded]

        with output.working("Tracing forward"):
            can_rerun, warning = _outlook(svc, original, change)
            shown = affected()
            effects = effects_behind(svc, original, impact_of(svc, original))
        screen = Screen(output.screen().width) if as_json else output.screen()
        preview = [*_preview(svc, original, change, shown, screen), *effect_lines(svc, effects, screen)]
        if as_json:
            output.note("\n".join(preview))
        else:
            output.write(preview)
        if warning:
            output.note(f"Warning: {warning}.")
        if not yes:
            output.confirm("Correct it?")
        with output.working("Correcting"), svc.transaction():
            if not yes and _ids(affected()) - _ids(shown):
                raise output.CommandError("more has come to rest on it since the list above; run this again")
            correction = svc.correct_decision(
                original.decision_id,
                reason=reason,
                mode=mode.value,
                actor=actor or login_name(),
                **{change.part: change.value},
            )
        effects = [each for each in effects if each.is_effect]
        if as_json:
            lasting = [svc.get_decision(each.decision_id) for each in effects]
            output.write_json(correction.model_dump(mode="json") | {"effects": lasting, "can_rerun": can_rerun})
            return
        output.say(f"Recorded the correction as {reference(correction)}.")
        if can_rerun:
            output.write(_rerun_hint(original.plan_id, effects, screen))


def outcome(
    name: DecisionName,
    result: Annotated[str | None, Option(metavar="JSON|TEXT", help="It worked, and gave this.")] = None,
    error: Annotated[str | None, Option(metavar="TEXT", help="It failed, in this way.")] = None,
    redact: Redact = None,
    as_typed: AsTyped = False,
    db: Database = None,
) -> None:
    """Say what came of a call or a step that a crash left without an outcome."""
    if (result is None) == (error is None):
        raise output.CommandError("give exactly one of --result and --error")
    value = None if result is None else _read_change(None, None, result).value
    with open_service(db, load_redactor(redact, as_typed)) as svc:
        decision = find_decision(svc, name)
        if decision.outcome:
            raise output.CommandError(f"{reference(decision)} has an outcome; `cleveragents correct` changes a result")
        if is_waiting(decision):
            raise output.CommandError(f"{reference(decision)} is a question; use `cleveragents answer`")
        check_redacted(svc, decision.plan_id, as_typed)
        svc.record_outcome(decision.decision_id, success=error is None, result=value, error=error)
    output.say(f"Recorded the outcome of {reference(decision)}.")


def _read_change(option: str | None, arguments: str | None, result: str | None) -> _Change:
    if sum(each is not None for each in (option, arguments, result)) != 1:
        raise output.CommandError("give exactly one of OPTION, --arguments and --result")
    if arguments is not None:
        return _Change("arguments", _read_json(arguments, "--arguments"))
    if result is None:
        return _Change("chosen_option", option)
    try:
        return _Change("result", _read_json(result, "--result"))
    except output.CommandError:
        if result.lstrip().startswith(("{", "[", '"')):
            raise  # It was meant as JSON, and must not be stored as text because of a slip.
        return _Change("result", result)


def _read_json(text: str, flag: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"JSON has no {constant}")

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise output.CommandError(f"""{flag} is not JSON ({error}); write it as in '{{"order": 18}}'""") from None


def _check_correctable(original: Decision, change: _Change) -> None:
    name, call = reference(original), original.call
    # A superseded step may still be reused by a run, so the service judges whether it can be corrected.
    if original.is_superseded and not is_step(original):
        successor = f"`cleveragents show {original.decision_id}` names what replaced it"
        raise output.CommandError(f"{name} is already superseded; {successor}")
    if is_waiting(original):
        raise output.CommandError(f"{name} has no answer to correct; use `cleveragents answer`")
    if change.part != "chosen_option" and original.decision_type != "tool_invocation":
        raise output.CommandError(f"{name} is not a tool call, so it has no {change.part}; give its new text as OPTION")
    if change.part == "arguments" and "tool" not in original.metadata:
        raise output.CommandError(f"{name} takes its arguments from your program; give --result or OPTION")
    is_named = call is not None and isinstance(call.arguments, dict)
    if change.part == "arguments" and is_named and not isinstance(change.value, dict):
        raise output.CommandError("""--arguments must be a JSON object with all of them, such as '{"order": 18}'""")


def _outlook(svc: DecisionService, original: Decision, change: _Change) -> tuple[bool, str | None]:
    """Whether `rerun` applies to the decision, and a warning. What it would certainly refuse is refused now."""
    from cleveragents.application.replay import outlook  # `--help` must not load the models.

    if not speech_of(original):
        return False, None
    try:
        tape = outlook.read_tape(svc, original.plan_id)
    except BusinessRuleViolation as error:
        return False, f"this changes only the record: {error}"
    if original.decision_id not in tape.decisions:
        return False, "this changes only the record, since no framework's recorder wrote that step"
    obstacle = None
    if original.decision_type == "tool_invocation" and change.part == "chosen_option":
        obstacle = "it is a tool call, which an agent cannot make from words; give --arguments or --result"
    elif change.part == "arguments":
        obstacle = outlook.obstacle_to_arguments(tape, original, change.value)
    if obstacle:
        raise output.CommandError(f"a re-run could not carry out this correction of {reference(original)}: {obstacle}")
    doubt = outlook.doubt_about(original)
    return True, doubt and f"a re-run may not carry this out: {doubt}"


def _preview(
    svc: DecisionService, original: Decision, change: _Change, affected: list[Decision], screen: Screen
) -> Iterator[str]:
    (shown,), speech = as_shown(svc, [original]), speech_of(original)
    was, now, remarks = original.chosen_option, _text(change.value), ["", ""]
    if change.part == "arguments":
        was, now = _text(original.metadata.get("arguments")), compact_json(change.value)
        remarks[1] = " [not run yet]"
    elif change.part == "result":
        outcome = original.outcome
        was = (outcome.error or _text(outcome.result)) if outcome else "(no result)"
        remarks[1] = " [no tool gave it]"
    if shown.is_effect and shown.call:
        remarks[0] = " [ran, and is not undone]" if shown.outcome else " [may have run]"
    title = speech.heading if speech else original.question
    if change.part != "chosen_option":
        title = f"the {change.part} of {original.chosen_option}"
    yield from wrap(f"{reference(original)} {clip(title, screen.width)}", screen.width)
    for sign, style, text, remark in zip("-+", ("red", "green"), (was, now), remarks, strict=True):
        line = screen.paint(f"{sign} {clip(text, screen.width - 2 - len(remark))}", style)
        yield line + screen.paint(remark, "yellow")
    yield from ("", f"This supersedes {counted(len(affected), 'decision')}{':' if affected else '.'}")
    listed = affected[:_MOST_LISTED]
    yield from numbered_rows(svc, listed, screen)
    if len(listed) < len(affected):
        yield from wrap(f"… and {len(affected) - len(listed):,} more, which `cleveragents impact` lists", screen.width)


def _rerun_hint(plan_id: str, effects: list[Decision], screen: Screen) -> Iterator[str]:
    yield from ("", *wrap("Nothing has run. To carry it out, run the agent from its start:", screen.width), "")
    yield f"    with svc.rerun({escape(repr(plan_id))}) as again:"
    yield "        for text in again.user_turns:"
    yield "            ...  # give the text to the agent"
    if tools := dict.fromkeys(call.name for each in effects if (call := each.call)):
        advice = (
            f"A call that you corrected runs. Any other new call to a tool that has run ({', '.join(tools)}) is "
            "refused, unless you name the tool in repeat= to run it again, or in keep= to go on with its earlier "
            "result."
        )
        yield from ("", *wrap(advice, screen.width))


def _text(value: Any) -> str:
    return value if isinstance(value, str) and value.strip() else compact_json(value)


def _ids(decisions: list[Decision]) -> set[str]:
    return {decision.decision_id for decision in decisions}
