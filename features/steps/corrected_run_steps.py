"""Steps about what the views say of a framework's run that was corrected and re-run."""

import json
from contextlib import suppress

from behave import given, then, when
from support.command import run_command
from support.valid_atif import export_atif

from cleveragents import RepeatedEffectError


def open_desk(context, **options):
    from support.refund_desk import RefundDesk

    context.desk, context.page_plan = RefundDesk(context.svc, **options), "desk"
    return context.desk


@given("the refund desk has refunded order 17, and failed to email Bob")
def desk_has_run(context):
    open_desk(context).serve(["Refund Ann", "Tell Bob"])


@given("the refund desk waits for a person to approve a refund")
def desk_waits(context):
    open_desk(context, needs_approval=True).serve(["Refund Ann"])


@given("the person rejects that refund")
def desk_is_refused(context):
    context.desk.reject()


@given("someone has corrected the desk with: {line}")
def desk_is_corrected(context, line):
    result = run_command(context, "correct", *line.split(), "--reason", "Wrong order", "--actor", "ann", "--yes")
    assert result.status == 0, result


@when('the desk is re-run, and may repeat "{tool}"')
@when('the desk is re-run for {count:d} user turn, and may repeat "{tool}"')
def desk_is_rerun(context, tool, count=None):
    with suppress(RepeatedEffectError), context.svc.rerun("desk", repeat={tool}) as again:
        context.desk.serve(again.user_turns[:count])


@when("the desk is re-run, and during the refund I type: cleveragents {line}")
def look_during_refund(context, line):
    def look():
        context.command = run_command(context, *line.split())

    context.desk.while_refunding = look
    desk_is_rerun(context, "lookup")


@then("the desk has made the refunds {orders}")
def desk_refunds(context, orders):
    assert context.desk.refunds == json.loads(f"[{orders}]"), context.desk.refunds


@then("nothing in the desk's plan is superseded")
def desk_stands(context):
    assert context.svc.get_superseded("desk") == []


@then('its output says nothing of "{text}"')
def output_lacks(context, text):
    assert context.command.status == 0 and text not in context.command.text, context.command


@then("its JSON is decision {number:d}, with the effects {numbers}")
def correction_as_json(context, number, numbers):
    printed = json.loads(context.command.text)
    assert (printed["sequence_number"], printed["can_rerun"]) == (number, True), printed
    assert [each["sequence_number"] for each in printed["effects"]] == json.loads(f"[{numbers}]"), printed


@then("the desk's ATIF export has:")
def desk_as_atif(context):
    context.trajectory = export_atif(context, "desk")
    found = [
        [
            step.source,
            step.message or " ".join(f"{c.function_name} {json.dumps(c.arguments)}" for c in step.tool_calls or ()),
            str(step.metrics.prompt_tokens) if step.metrics else "",
        ]
        for step in context.trajectory.steps
    ]
    assert found == [list(row) for row in context.table], found


@then("that export has {standing:d} input tokens, and names {rest:d} more and the superseded calls to {tools}")
def atif_totals(context, standing, rest, tools):
    left_out = context.trajectory.extra["cleveragents"]
    spent = sum(each.usage.input_tokens for each in context.svc.list_decisions("desk") if each.usage)
    found = context.trajectory.final_metrics.total_prompt_tokens, left_out["superseded_metrics"]["total_prompt_tokens"]
    assert (*found, spent) == (standing, rest, standing + rest), (found, spent)
    assert [call["function_name"] for call in left_out["superseded_effects"]] == tools.split(", "), left_out
