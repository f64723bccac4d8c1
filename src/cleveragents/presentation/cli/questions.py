"""Commands for the questions that a run puts to a person."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import cleveragents
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.lookup import find_decision, login_name, open_service, require_plan
from cleveragents.presentation.cli.options import Database, DecisionName, Json, Wide
from cleveragents.presentation.cli.redacting import AsTyped, Redact, check_redacted, load_redactor
from cleveragents.presentation.steps import is_question
from cleveragents.presentation.terminal.details import question_lines, waiting_call_lines
from cleveragents.presentation.terminal.rows import reference
from cleveragents.presentation.terminal.text import Screen, clip, escape

if TYPE_CHECKING:
    from cleveragents import Decision, DecisionService


def waiting(
    plan: Annotated[str | None, Argument(metavar="[PLAN]", help="Only in this plan.")] = None,
    db: Database = None,
    as_json: Json = False,
    wide: Wide = False,
) -> None:
    """List the questions that wait for an answer and, in one plan, the calls that wait for a person."""
    from cleveragents.presentation.unfinished import calls_awaiting_a_person  # `--help` must not load the models.

    with open_service(db) as svc:
        if plan is not None:
            require_plan(svc, plan)
        questions = svc.list_waiting(plan_id=plan)
        calls = [] if plan is None else calls_awaiting_a_person(svc, plan)
        found = sorted([*questions, *calls], key=lambda each: each.sequence_number) if calls else questions
        if as_json:
            output.write_json_array(_with_context(svc, each) for each in found)
            return
        output.write(_listing(svc, found, output.screen(wide)))
        if questions:
            output.note(f"\nAnswer with: {output.program()} answer ID OPTION")
        if calls:
            output.note("\nApprove or reject a call in the program that runs the agent.")
        if plan is None:
            if not found:
                output.note("No question is waiting.")
            output.note(f"Only questions of run.ask were looked at. For calls: {output.program()} waiting PLAN")
        elif not found:
            output.note("No question or call is waiting for a person.")


def answer(
    name: DecisionName,
    option: Annotated[str, Argument(metavar="OPTION", help="The answer: one of the options, if there are any.")],
    reason: Annotated[str, Option("--reason", "-r", metavar="TEXT", help="Why.")] = "",
    actor: Annotated[str | None, Option(metavar="NAME", help="Who answers (default: your login name).")] = None,
    redact: Redact = None,
    as_typed: AsTyped = False,
    db: Database = None,
    as_json: Json = False,
) -> None:
    """Answer a question that waits."""
    if not option.strip():
        raise output.CommandError("OPTION may not be blank")
    with open_service(db, load_redactor(redact, as_typed)) as svc:
        question = find_decision(svc, name)
        if reason or not question.alternatives_considered:  # An option is stored as the question has it.
            check_redacted(svc, question.plan_id, as_typed)
        try:
            given = svc.answer(question.decision_id, option, actor=actor or login_name(), reason=reason)
        except cleveragents.BusinessRuleViolation:
            _check_waiting(svc.get_decision(question.decision_id))
            raise
        except cleveragents.ValidationError:
            _check_on_offer(question, option)
            raise
    if as_json:
        output.write_json(given)
    else:
        output.say(f"{reference(question)} {clip(question.question, output.screen().width)}")
        output.say(f"Recorded the answer as {reference(given)}. The plan goes on when it is next run.")


def _check_waiting(question: Decision) -> None:
    """The service's refusal names its methods, and a person at a terminal needs commands."""
    name = reference(question)
    if not is_question(question):
        raise output.CommandError(
            f"{name} is not a question; `cleveragents waiting` lists those; `cleveragents correct` changes an answer"
        )
    if question.is_superseded:
        raise output.CommandError(
            f"{name} waits no more; `cleveragents show {question.decision_id}` names what answered or replaced it"
        )


def _check_on_offer(question: Decision, option: str) -> None:
    """The service's refusal quotes no recorded text, and a person needs to see the options."""
    if (options := question.alternatives_considered) and option not in options:
        listed = [f"  {escape(each)}" for each in options]
        raise output.CommandError("\n".join([f"{reference(question)} takes one of these answers:", *listed]))


def _with_context(svc: DecisionService, question: Decision) -> dict[str, Any]:
    return question.model_dump(mode="json", exclude={"speaker"}) | {"context": svc.get_context(question.decision_id)}


def _listing(svc: DecisionService, questions: list[Decision], screen: Screen) -> Iterator[str]:
    for place, question in enumerate(questions):
        if place:
            yield ""
        yield from (question_lines if is_question(question) else waiting_call_lines)(svc, question, screen)
