"""Runs for the scenarios on what a plan's page says. Each is recorded as the plan `PLAN`."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cleveragents import Conversation, Reply, Timing, ToolCall, Usage, WaitingError
from cleveragents.presentation.cli.demo import LaptopBuyer

from .model_server import ModelServer
from .replays import build_agent, recorder_class, vendor
from .report_samples import PLAN


def chat_of(task, calls, system="You help."):
    """OpenAI messages in which each call is a turn. A call is its tool, its arguments as JSON, and its result."""
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
    for number, (tool, arguments, result) in enumerate(calls):
        asked = {"id": f"c{number}", "type": "function", "function": {"name": tool, "arguments": arguments}}
        messages.append({"role": "assistant", "tool_calls": [asked]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": result})
    return [*messages, {"role": "assistant", "content": "Done."}]


def buy_laptops(svc, *, runs_again):
    """0 vendor, 1 email, 2 quote (failed), 3 quote, 4 shipping, 5 corrects 0; and then 6 quote, 7 shipping."""
    agent = LaptopBuyer(svc, PLAN)
    with suppress(TimeoutError):
        agent.order()
    agent.quotes_are_down = False
    svc.correct_decision(agent.order()["vendor"].decision_id, "Globex", "Acme is out of stock", actor="dana")
    if runs_again:
        agent.order()


def redo_vendor(svc, framework):
    """The vendor scenario as 0 to 8, the correction 9 of its first call, and the re-run as 10 to 16."""
    shop = vendor.Shop()
    with ModelServer(shop.reply) as server:
        agent = build_agent(framework, server, recorder_class(framework)(svc, PLAN), shop.tools, shop.helper_tools)
        agent.chat([vendor.TASK], thread="first")
        pick = svc.list_effects(PLAN)[0]
        svc.correct_decision(pick.decision_id, arguments={"name": "Globex"}, reason="Acme is barred", actor="dana")
        with svc.rerun(PLAN, keep={"send_email"}, repeat={"get_quote"}) as again:
            agent.chat(again.user_turns, thread="second")
    return again


def review_refunds(svc):
    """0 task; refunds 1 to 4; 5 pause; reviews 6 to 8; 9 the edited call; 10 blocks 4; 11 a reply."""
    desk, messages = Conversation(svc, PLAN, actor="clerk"), [{"role": "user", "content": "Refund them all"}]
    desk.user("Refund them all")
    calls = [ToolCall("refund", {"to": name}, name) for name in ("O'Neil", "Bo", "Cy", "Di")]
    now = datetime.now(UTC)
    reply = Reply(
        calls=calls,
        usage=Usage(input_tokens=1900, output_tokens=100),
        timing=Timing(started_at=now - timedelta(seconds=3), ended_at=now),
    )
    desk.turn(messages, reply, model="gpt-4o")
    desk.pause()
    desk.review("O'Neil", approved=True, actor="ann")
    desk.result("O'Neil", "paid", success=True, started_at=now, ended_at=now + timedelta(seconds=1.5))
    desk.review("Bo", approved=False, actor="bob", reason="Paid already")
    desk.review("Cy", approved=True, actor="ann", arguments={"to": "Cyd"})
    desk.start("Cy")
    desk.block("Di", "limit")
    desk.turn(messages, Reply("Two are paid.", usage=Usage(input_tokens=2000, output_tokens=20)), model="gpt-4o")


def edit_refund(svc):
    """0 task, 1 a call, 2 its review, 3 the edited call, 4 a reply."""
    desk, asked = Conversation(svc, PLAN, actor="clerk"), [{"role": "user", "content": "Refund the lamp"}]
    item = {"sku": "LAMP-20417", "quantity": 2, "reason": "It arrived broken, in a box that was wet"}
    desk.user("Refund the lamp")
    desk.turn(asked, Reply(calls=[ToolCall("refund", {"items": [item]}, "c")]))
    desk.review("c", approved=True, actor="ann", arguments={"items": [item | {"quantity": 1}]})
    desk.start("c")
    desk.result("c", "paid", success=True)
    told = [{"role": "assistant", "content": "Refunding."}, {"role": "tool", "tool_call_id": "c", "content": "paid"}]
    desk.turn(asked + told, Reply("It is paid."))


def redo_an_hour_later(svc):
    """The times are whole seconds from the call's own, so that the durations are exact."""
    metadata = {"tool": "pick", "arguments": {"name": "Acme"}}
    call = svc.record_decision(PLAN, "tool_invocation", "What next?", "pick()", metadata=metadata)
    start, end, again, done = (call.created_at + timedelta(seconds=each) for each in (0, 2, 3602, 3605))
    svc.record_outcome(call.decision_id, success=True, started_at=start, ended_at=end)
    correction = svc.correct_decision(call.decision_id, arguments={"name": "Globex"}, reason="Acme is barred")
    svc.record_outcome(correction.decision_id, success=True, started_at=again, ended_at=done)


def ask_and_answer(svc):
    try:
        svc.run(PLAN).ask("approval", "Pay Acme?", options=["yes", "no"])
    except WaitingError as waiting:
        svc.answer(waiting.decision_id, "yes", actor="ann")


def delegate(svc, helper):
    """0 task, 1 a call, 2 the sub-agent's task, 3 its reply, 4 a handoff, 5 a reply, 6 a choice of the program's."""
    desk, messages = Conversation(svc, PLAN, actor="lead"), [{"role": "user", "content": "Plan a trip"}]
    desk.user("Plan a trip")
    [call] = desk.turn(messages, Reply(calls=[ToolCall("delegate", {}, "c")]))
    inner = desk.subagent(call, actor=helper)
    inner.user("Find a train")
    inner.turn(messages, Reply("The 9:15"))
    desk.result(call, "The 9:15", success=True)
    desk.handoff(call, "booker")
    desk.turn(messages, Reply("Booked"))
    svc.record_decision(PLAN, "strategy_choice", "Which seat?", "Window", actor="seater")
