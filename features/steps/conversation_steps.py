import json
from contextlib import suppress
from itertools import count
from unittest import TestCase

from behave import then, when
from hypothesis import given, settings
from hypothesis import strategies as st

from cleveragents import Conversation, DecisionService, Reply, Settings, ToolCall, ValidationError
from cleveragents.application.conversation.mapping import group_turns, read_text

GO = [{"role": "user", "content": "Go"}]
TOOLS = [{"type": "function", "function": {"name": "weather"}}]


@when("a plain loop records this chat")
def step_loop(context):
    chat, messages, context.turns = Conversation(context.svc, "plan"), [], []
    for row in context.table:
        message = {"role": row["role"], "content": row["content"]}
        cities = row["calls"].split(", ") if row["calls"] else []
        if row["role"] == "user":
            chat.user(row["content"])
        else:
            message["tool_calls"] = [
                {"id": city, "function": {"name": "weather", "arguments": json.dumps({"city": city})}}
                for city in cities
            ]
            chat.turn(messages, message, model="m", tools=TOOLS)
            calls = [ToolCall("weather", {"city": city}, city) for city in cities]
            context.turns.append(
                (Reply(row["content"], calls), {"model": "m", "tools": TOOLS, "messages": messages[:]})
            )
        messages.append(message)
        for city in cities:
            chat.result(city, f"sunny in {city}")
            messages.append({"role": "tool", "tool_call_id": city, "content": f"sunny in {city}"})


def read_reply(turn):
    first, calls = turn[0], [decision.call for decision in turn if decision.call]
    return Reply(first.rationale if calls else read_text(first), calls, first.actor_reasoning, first.usage)


@then("the loop's replies and contexts can be read back")
def step_read_back(context):
    turns = group_turns(d for d in context.svc.list_decisions("plan") if d.actor != "user")
    assert [(read_reply(turn), context.svc.get_context(turn[-1].decision_id)) for turn in turns] == context.turns


@then('searching the loop\'s plan for "{text}" finds its call')
def step_search(context, text):
    found = context.svc.search_decisions(text, decision_type="tool_invocation")
    assert found[0].chosen_option == 'weather(city="Lima")', found


def play(svc, plan_id, actions, *, reopening):
    """Record the actions beside a neighbour in the same plan, and describe each decision without its ids."""
    chat, neighbour = Conversation(svc, plan_id, thread="ours"), Conversation(svc, plan_id, thread="theirs")
    calls = []
    for step, action in enumerate(["user", *actions, 0]):
        if reopening:
            chat = Conversation(svc, plan_id, thread="ours")
        if isinstance(action, int):
            calls = [ToolCall("tool", {"n": n}, f"{step}.{n}") for n in range(action)]
            chat.turn([], Reply(f"reply {step}", calls))
        elif action == "user":
            calls = []
            chat.user(f"say {step}")
        elif action == "failure":
            chat.failure([], "TimeoutError")
        elif action == "neighbour":
            neighbour.turn(GO, Reply("", [ToolCall("other")] * 9))
        elif action == "rollback":
            with suppress(InterruptedError), svc.transaction():
                if calls:
                    chat.result(calls[-1].id, "lost")
                chat.user("lost")
                chat.turn([], Reply("lost", [ToolCall("tool", {}, "lost")]))
                raise InterruptedError
        elif calls and action == "correction":
            *_, call = (d for d in svc.list_decisions(plan_id) if d.call and d.call.id == calls[-1].id)
            svc.correct_decision(call.decision_id, arguments={"step": step}, reason="Wrong")
        elif calls and action == "result":
            chat.result(calls.pop().id, step)
        elif calls and action == "subagent":
            chat.subagent(calls[-1].id).turn(GO, Reply("found"))
        elif calls and action == "handoff":
            chat.handoff(calls[0].id, "billing")
            calls = []

    def described(d):
        basis = [earlier.sequence_number for earlier in svc.get_basis(d.decision_id)]
        path = [above.sequence_number for above in svc.get_path_to_root(d.decision_id)]
        return d.decision_type, d.question, d.chosen_option, d.outcome and d.outcome.result, path, basis

    return [described(decision) for decision in svc.list_decisions(plan_id)]


@then("for random conversations, opening a new Conversation before any step changes nothing")
def step_resume_property(context):
    names = map(str, count())
    mishaps = ["failure", "rollback", "correction"]
    actions = st.sampled_from([0, 1, 3, "user", "neighbour", "result", "subagent", "handoff", *mishaps])

    @settings(max_examples=150 if context.backend.name == "memory" else 8)
    @given(st.lists(actions, min_size=3, max_size=9))
    def holds(actions):
        unbroken, reopened = (play(context.svc, next(names), actions, reopening=each) for each in (False, True))
        assert unbroken == reopened

    holds()


@when("a turn's second call has arguments that cannot be stored")
def step_unstorable(context):
    chat = Conversation(context.svc, "plan")
    with TestCase().assertRaises(ValidationError):
        chat.turn(GO, Reply(calls=[ToolCall("a", {}, "1"), ToolCall("b", {"data": b"raw"}, "2")]))
    assert not chat.waiting
    chat.turn(GO, Reply("Sorry."))


@then("a result for an unknown call, or a second one, is refused")
def step_bad_result(context):
    chat = Conversation(context.svc, "plan")
    chat.turn(GO, Reply(calls=[ToolCall("a", {}, "1")]))
    assert chat.result("1", "ok").outcome.success is None
    for call_id in ("1", "2"):
        with TestCase().assertRaisesRegex(ValidationError, "waiting for a result"):
            chat.result(call_id, "again")


@then("a call with 100,000 characters of arguments has a short choice and exact arguments")
def step_long_arguments(context):
    arguments = {"text": "word\n" * 20_000}
    (call,) = Conversation(context.svc, "plan").turn(GO, Reply(calls=[ToolCall("write", arguments)]))
    assert call.chosen_option.startswith('write(text="word word') and len(call.chosen_option) < 250
    assert call.metadata["arguments"] == arguments


@then("a result finds its call although redaction rewrote the call's id")
def step_redacted_id(context):
    with DecisionService(Settings(redact=lambda text: text.replace("4111", "#"))) as svc:
        chat = Conversation(svc, "plan")
        chat.turn(GO, Reply(calls=[ToolCall("pay", {}, "call-4111")]))
        assert chat.result("call-4111", "paid").metadata["call_id"] == "call-#"
