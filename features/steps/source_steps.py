"""Steps that record conversations and ask where their values came from."""

import json
from unittest import mock

from behave import given, then, when
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st
from support import frameworks

from cleveragents import Continued, Conversation, DecisionService, Reply, ToolCall, import_file


def call_messages(tool, arguments, result, call_id="call"):
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call_id, "content": result}]


def messages_of(who, says, result):
    if who in ("system", "user", "model"):
        return [{"role": "assistant" if who == "model" else who, "content": says}]
    return call_messages(who, says, result)


class Exchange:
    """Records rows of who speaks, what they say, and a call's result. Every call has the same id."""

    def __init__(self, svc, rows):
        self.conversation, self.messages = Conversation(svc, "desk"), []
        for row in rows:
            self.add(*row)

    def add(self, who, says, result=""):
        added = messages_of(who, says, result)
        if who == "user":
            self.conversation.user(says)
        elif who != "system":
            (decision,) = self.conversation.turn(self.messages, Reply.from_chat(added[0]))
            if result:
                self.conversation.result(decision, result)
        self.messages = self.messages + added


def steps_of(svc):
    (plan,) = svc.list_plans()
    return svc.list_decisions(plan.plan_id)


def sources_of(svc, step):
    """Each source as its value, its origin and the number of its decision."""
    return [
        (value, origin, str(svc.get_decision(giver).sequence_number) if giver else "")
        for value, origin, giver in svc.get_sources(step.decision_id)
    ]


@given('the plan "desk" holds this exchange:')
def record_exchange(context):
    context.exchange = Exchange(context.svc, context.table)


@given("this exchange is imported:")
def import_exchange(context):
    path = context.tmp / "chat.json"
    path.write_text(json.dumps({"messages": [each for row in context.table for each in messages_of(*row)]}))
    import_file(context.svc, path)


@given("a tool returned the text {result}")
def tool_returned(context, result):
    context.exchange = Exchange(context.svc, [("user", "Help me"), ("fetch", "{}", result)])


@when("the model then calls a tool with {arguments}")
def call_with(context, arguments):
    context.exchange.add("act", arguments)


@when('the model calls a tool with the code "{code}", which the tool\'s schema lists')
def call_with_listed_code(context, code):
    tool = {"name": "book", "parameters": {"type": "object", "properties": {"code": {"enum": [code]}}}}
    reply = Reply("", [ToolCall("book", {"code": code})])
    context.exchange.conversation.turn(context.exchange.messages, reply, tools=[tool])


@when('the model sees only the last {count:d} messages and pays with "{card}"')
def pay_after_trimming(context, count, card):
    messages = context.exchange.messages
    context.exchange.messages = messages[:1] + messages[len(messages) - count :]
    call_with(context, json.dumps({"payment_id": card}))


@when('the model sees only a summary in the role of "{role}" and pays with "{card}"')
def pay_after_compaction(context, role, card):
    context.exchange.messages = [{"role": role, "content": f"So far: the bill is to be paid with {card}."}]
    call_with(context, json.dumps({"payment_id": card}))


@when('the model is sent only the id of its last response, and answers "{text}"')
def answer_from_kept_history(context, text):
    context.exchange.conversation.turn([], Reply(text), previous_response_id="resp_1")


@when('the model answers "{text}", and its context is not kept')
def answer_without_context(context, text):
    context.exchange.conversation.turn(None, Reply(text))


@when('a sub-agent of step {number:d} is told "{task}" and repeats that')
def run_subagent(context, number, task):
    inner = context.exchange.conversation.subagent(steps_of(context.svc)[number])
    inner.turn([{"role": "user", "content": task}], Reply(task))


@when("a person corrects the arguments of step {number:d} to {arguments}")
def correct_arguments(context, number, arguments):
    step = steps_of(context.svc)[number]
    context.svc.correct_decision(step.decision_id, arguments=json.loads(arguments), reason="Wrong card")


@then("the plan's values came from:")
def check_plan_sources(context):
    svc = context.svc
    found = [(str(step.sequence_number), *source) for step in steps_of(svc) for source in sources_of(svc, step)]
    assert found == [tuple(row) for row in context.table], found


@then('step {number:d} has the sources "{expected}"')
def check_sources(context, number, expected):
    sources = sources_of(context.svc, steps_of(context.svc)[number])
    found = ", ".join(f"{value}: {origin} {giver}".strip() for value, origin, giver in sources) or "none"
    assert found == expected, found


@then('the values of step {number:d} were used by the steps "{expected}"')
def check_uses(context, number, expected):
    uses = context.svc.get_uses(steps_of(context.svc)[number].decision_id)
    assert ", ".join(str(each.sequence_number) for each in uses) == expected, uses


@then("its output begins:")
def check_beginning(context):
    assert context.command.text.startswith(context.text + "\n"), context.command


@given("a conversation of {count:d} continued turns, each of which uses the id that the one before returned")
def record_long_conversation(context, count):
    conversation, messages = Conversation(context.svc, "desk"), [{"role": "user", "content": "Begin at job_1000"}]
    for number in range(1000, 1000 + count):
        added = call_messages("next", f'{{"job_id": "job_{number}"}}', f"job_{number + 1}", f"call-{number}")
        (call,) = conversation.turn(messages, Reply.from_chat(added[0]))
        conversation.result(call, f"job_{number + 1}")
        messages = Continued(call.decision_id, added)


@then("tracing its last step reads {count:d} context, and so does tracing every step")
def check_reads(context, count):
    svc, steps = context.svc, steps_of(context.svc)
    for trace, step in ((svc.get_sources, steps[-1]), (svc.get_uses, steps[0])):
        with mock.patch.object(svc, "get_context_bytes", wraps=svc.get_context_bytes) as read:
            assert trace(step.decision_id)
        assert read.call_count == count, read.call_count


@then("each of its steps took its id from the one before")
def check_chain(context):
    steps = steps_of(context.svc)
    for number in (0, 1, len(steps) // 2, len(steps) - 2):
        assert context.svc.get_uses(steps[number].decision_id) == [steps[number + 1]], number


@then("in any conversation of calls that pass ids around, each source is the first message that holds the id")
def check_against_scan(context):
    ids = st.sampled_from(["job_1000", "job_10001", "job_2000", "old-job_2000", "job_3000"])

    @settings(max_examples=40)
    @for_all(ids, st.lists(st.tuples(ids, ids), min_size=1, max_size=8))
    def agrees(task, calls):
        with DecisionService() as svc:
            Exchange(svc, [("user", task), *(("act", json.dumps({"id": used}), told) for used, told in calls)])
            first, givers, steps = {task: ("user", "0")}, {}, steps_of(svc)
            for number, (used, told) in enumerate(calls, 1):
                expected = first.setdefault(used, ("model", str(number)))
                first.setdefault(told, ("tool", str(number)))
                givers[number] = int(expected[1])
                assert sources_of(svc, steps[number]) == [(used, *expected)]
            for number, step in enumerate(steps):
                users = [steps[user] for user, giver in givers.items() if giver == number != user]
                assert svc.get_uses(step.decision_id) == users

    agrees()


def script_payment(context, card):
    calls = [("call-pay", "pay", {"payment_id": card})]
    context.driver.script[context.task] += [frameworks.Turn(calls=calls), frameworks.Turn("Paid.")]


def standing_call(context, tool):
    (call,) = (each for each in context.svc.list_active("desk") if each.call and each.call.name == tool)
    return call


@given('a {framework} agent looks up "{user}", is told of "{card}" and pays with that')
def run_agent(context, framework, user, card):
    def lookup(user_id: str) -> dict:
        """Find a user."""
        return {"cards": [card]}

    def pay(payment_id: str) -> str:
        """Pay the bill."""
        return f"paid with {payment_id}"

    recorder = frameworks.recorder_class(framework)(context.svc, plan_id="desk", on_error="raise")
    context.driver, context.task = frameworks.driver_class(framework)(recorder, [lookup, pay]), f"I am {user}"
    context.driver.script[context.task].append(frameworks.Turn(calls=[("call-find", "lookup", {"user_id": user})]))
    script_payment(context, card)
    context.driver.run(context.task)


@when('the lookup\'s result is corrected to "{card}" and the agent is run again')
def rerun_agent(context, card):
    context.svc.correct_decision(standing_call(context, "lookup").decision_id, result=card, reason="Stale")
    script_payment(context, card)
    with context.svc.rerun("desk", repeat={"pay"}):
        context.driver.run(context.task, thread="again")


@then("the standing payment has its card from the standing lookup, whose user id is from the task")
def check_standing(context):
    svc, lookup, payment = context.svc, standing_call(context, "lookup"), standing_call(context, "pay")
    found = svc.get_sources(payment.decision_id) + svc.get_sources(lookup.decision_id)
    assert found == [
        (payment.call.arguments["payment_id"], "tool", lookup.decision_id),
        (lookup.call.arguments["user_id"], "user", steps_of(svc)[0].decision_id),
    ], found
