from datetime import UTC, datetime, timedelta

from behave import given, then
from support.clerk import PLAN, TASK

from cleveragents import Conversation, Reply, ToolCall
from cleveragents.domain.models.core.turn import Timing
from cleveragents.presentation.web.listing import Listing
from cleveragents.presentation.web.times import times_of


@given("the clerk's plan is the one on show")
def clerk_on_show(context):
    context.page_plan = PLAN


@then("the clerk's plan lists no effects")
def clerk_has_no_effects(context):
    assert [each for each in context.svc.list_decisions(PLAN) if each.call], "the plan has no calls"
    assert context.svc.list_effects(PLAN) == []


@given('a run "{plan}" whose model takes {model:d} seconds a turn, and whose approved tool takes {tool:d}')
def timed_run(context, plan, model, tool):
    def lasting(seconds):
        now = datetime.now(UTC)
        return {"started_at": now - timedelta(seconds=seconds), "ended_at": now}

    chat = Conversation(context.svc, plan, actor="expert")
    chat.user(TASK["content"])
    chat.turn([TASK], Reply(calls=[ToolCall("pay", {}, "1")], timing=Timing(**lasting(model))))
    chat.review("1", approved=True, actor="maria")
    chat.result("1", "paid", success=True, **lasting(tool))
    chat.turn([TASK], Reply("Paid", timing=Timing(**lasting(model))))


@then('the page of "{plan}" dates each decision as the log does')
def dated_as_log(context, plan):
    decisions = context.svc.list_decisions(plan)
    assert [each.made for each in times_of(Listing(decisions))] == [each.created_at for each in decisions]


@then('the page of "{plan}" gives decision {call:d} a bar of {tool:d} seconds, and decision {reply:d} one of {model:d}')
def bars(context, plan, call, tool, reply, model):
    times = times_of(Listing(context.svc.list_decisions(plan)))
    lengths = [(times[number].end - times[number].start).total_seconds() for number in (call, reply)]
    assert lengths == [tool, model], lengths
