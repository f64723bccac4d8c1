import json
import re
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from behave import given, then, when
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st

from cleveragents import Conversation, DecisionService, Reply, ResourceNotFoundError, ToolCall, import_file

CALL = re.compile(r"(\w+)\((.*?)\)=(\S+)")


def record_script(svc, plan_id, script):
    talk = Conversation(svc, plan_id)
    talk.user("Help")
    for turn in script.split("; "):
        calls = CALL.findall(turn)
        reply = Reply(calls=[ToolCall(tool, {"id": argument}) for tool, argument, _ in calls]) if calls else Reply(turn)
        for decision, (_, _, result) in zip(talk.turn([], reply), calls, strict=False):
            talk.result(decision, result, success=result != "failed")


@given('the run "{plan_id}" went: {script}')
def scripted_run(context, plan_id, script):
    record_script(context.svc, plan_id, script)


@when('the last reply of "{plan_id}" is corrected to "{text}"')
def correct_last(context, plan_id, text):
    context.svc.correct_decision(context.svc.list_active(plan_id)[-1].decision_id, text, "It was wrong")


@given('in "{plan_id}", the sub-agents "{names}" take turns, and "{speaker}" answers "{answer}"')
def sub_agents(context, plan_id, names, speaker, answer):
    talk = Conversation(context.svc, plan_id)
    talk.user("Plan a trip")
    names = names.split(", ")
    calls = talk.turn([], Reply(calls=[ToolCall("ask", {"for": name}) for name in names]))
    agents = [talk.subagent(call, actor=name) for call, name in zip(calls, names, strict=True)]
    for agent, name in zip(agents, names, strict=True):
        agent.user(f"Find {name}")
    for agent, name, call in zip(agents, names, calls, strict=True):
        said = answer if name == speaker else "None left"
        agent.turn([], Reply(said))
        talk.result(call, said)


def quote(vendor, quantity):
    return len(vendor)


@given('the program "{plan_id}" quotes for "{vendors}" with the quantity {quantity:d}')
def program(context, plan_id, vendors, quantity):
    run = context.svc.run(plan_id)
    for vendor in vendors.split(", "):
        run.act(vendor, quote, vendor, quantity)


@given('the imported chat "{plan_id}", in which the user answers "{answer}"')
def imported_chat(context, plan_id, answer):
    said = [("user", "Help"), ("assistant", "Which order?"), ("user", answer), ("assistant", "Done")]
    with TemporaryDirectory() as folder:
        path = Path(folder, "chat.json")
        path.write_text(json.dumps({"messages": [{"role": role, "content": text} for role, text in said]}))
        import_file(context.svc, path, plan_id=plan_id)


@given('"a" polls {times:d} times, and "b" too but for one call of another tool in the middle and one at the start')
def polling(context, times):
    polls = [f"poll({number % 3})=wait" for number in range(times)]
    record_script(context.svc, "a", "; ".join(polls))
    record_script(context.svc, "b", "; ".join(["get(1)=x", *polls[: times // 2], "get(1)=x", *polls[times // 2 :]]))


@then('comparing "{first}" with "{second}" gives: {steps}')
def compared(context, first, second, steps):
    context.diff = context.svc.diff_plans(first, second)
    found = ", ".join("+".join(pair.differs_in) or pair.change for pair in context.diff.steps)
    assert found == steps, found


@then('comparing "{first}" with "{second}" finds {same:d} same steps and {added:d} added')
def counted(context, first, second, same, added):
    found = Counter(pair.change for pair in context.svc.diff_plans(first, second).steps)
    assert found == {"same": same, "added": added}, found


@then('comparing "{first}" with "{second}" is refused, saying "{message}"')
def refused(context, first, second, message):
    try:
        context.svc.diff_plans(first, second)
    except ResourceNotFoundError as error:
        assert message in str(error), error
    else:
        raise AssertionError("it was not refused")


@then("they part nowhere")
def part_nowhere(context):
    assert context.diff.first_difference is None, context.diff.first_difference


@then('they part where the second says "{text}"')
def part_at(context, text):
    assert context.diff.first_difference.second.chosen_option == text, context.diff.first_difference


@then("comparing any two runs shows each step once, and finds no difference between a run and itself")
def any_runs(context):
    calls = st.lists(st.sampled_from(["get(1)=x", "get(1)=y", "get(2)=x", "put(1)=x"]), min_size=1, max_size=3)
    scripts = st.lists(calls.map(" & ".join) | st.sampled_from(["Done", "Sorry"]), min_size=1, max_size=6)

    @settings(max_examples=60)
    @for_all(scripts, scripts)
    def check(first, second):
        svc = DecisionService()
        record_script(svc, "a", "; ".join(first))
        record_script(svc, "b", "; ".join(second))
        steps = svc.diff_plans("a", "b").steps
        assert [pair.first for pair in steps if pair.first] == svc.list_active("a")
        seconds = sorted((pair.second for pair in steps if pair.second), key=lambda each: each.sequence_number)
        assert seconds == svc.list_active("b")
        assert svc.diff_plans("a", "a").parts_at is None

    check()
