import json
from datetime import UTC, datetime, timedelta

from behave import given, then
from support.valid_atif import export_atif

import cleveragents
from cleveragents import Conversation, Reply, Timing, ToolCall
from cleveragents.application.conversation import events
from cleveragents.integrations.recording.exchange import Request
from cleveragents.integrations.recording.recorder import Recorder


@given('the imported chat "{plan}", in which the user speaks three times')
def imported_chat(context, plan):
    call = {"id": "1", "type": "function", "function": {"name": "move", "arguments": '{"code": "ZFA04Y"}'}}
    task = (
        "I would like to move my flight to Oslo, since the meeting that I was going to has been put off until Friday."
    )
    booking = "It is the one that my office made for me last week, and I believe that its code is ZFA04Y."
    messages = [
        {"role": "user", "content": task},
        {"role": "assistant", "content": "Which booking?"},
        {"role": "user", "content": booking},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Moved to Friday"},
        {"role": "assistant", "content": "It is moved."},
        {"role": "user", "content": "Thanks!"},
        {"role": "assistant", "content": "Goodbye."},
    ]
    (context.tmp / "chat.json").write_text(json.dumps(messages))
    cleveragents.import_file(context.svc, context.tmp / "chat.json", plan_id=plan)
    context.page_plan = plan


@given('a conversation "{plan}" whose user says "{word}" {times:d} times')
def long_message(context, plan, word, times):
    Conversation(context.svc, plan).user(f"{word} " * times)


@given('a conversation "{plan}" whose model replies:')
def scripted_replies(context, plan):
    conversation = Conversation(context.svc, plan)
    conversation.user("Go on")
    for text, finish_reason in context.table:
        reply = Reply(json.loads(f'"{text}"'), finish_reason=finish_reason)
        conversation.turn([{"role": "user", "content": "Go on"}], reply)
    context.page_plan = plan


@given('the run "{plan}", in which much goes wrong')
def rough_run(context, plan):
    track = Recorder(context.svc).begin(plan, None, lasting=False)
    request = Request.from_chat({"messages": [{"role": "user", "content": "Pay the bill"}]}, "clerk", list)
    start = datetime(2026, 1, 1, tzinfo=UTC)
    timing = Timing(started_at=start, ended_at=start + timedelta(seconds=1.5))
    paying = Reply(
        calls=[ToolCall("pay", {"sum": 90}, "1")], timing=timing, served_by="small-2026", response_id="reply-1"
    )
    (call,) = track.answered(request, paying)
    paused = track.happened(events.pause("tools", None))
    track.reviewed(call, "rejected", "Too much")
    track.happened(events.resumption(paused, "user", "Go on"))
    instant = Timing(started_at=timing.ended_at, ended_at=timing.ended_at)
    track.failed(request, TimeoutError(), Reply("I will", timing=instant))
    (answer,) = track.answered(request, Reply("The card is", finish_reason="length", timing=instant))
    track.blocked(answer, "privacy", "It names a card")
    track.answered(request, Reply("Not paid", from_cache=True, timing=instant))
    track.happened(events.gap(["StorageError"]))
    track.happened(events.failure("tools", "KeyError"))
    context.page_plan = plan


@then('its output has no question that begins with "{word}"')
def no_question(context, word):
    assert word not in context.command.text, context.command.text


@then('its output takes {count:d} lines, and ends with "{end}"')
def output_length(context, count, end):
    lines = context.command.text.splitlines()
    assert len(lines) == count and lines[-1].endswith(end), context.command.text


@then('the card of decision {number:d} of "{plan}" has "{heading}" and "{text}", and not "{absent}"')
def card_reads(context, number, plan, heading, text, absent):
    card = context.svc.list_decisions(plan)[number]._repr_html_()
    assert f">{heading}<" in card and f">{text}<" in card and absent not in card, card


@then('the valid ATIF export of "{plan}" has these sources and first lines:')
def atif_first_lines(context, plan):
    steps = [[step.source, step.message.split("\n")[0]] for step in export_atif(context, plan).steps]
    assert steps == [row.cells for row in context.table], steps


@then("none of the user's words on the page is cut off")
def nothing_cut_off(context):
    heights = context.report.page.locator(".wrapped").evaluate_all(
        "all => all.map(e => e.scrollHeight - e.clientHeight)"
    )
    assert heights and max(heights) <= 1, heights
