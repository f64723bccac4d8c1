"""Steps about what an ATIF export makes of conversations, media and arbitrary plans."""

import copy
import json

from behave import given, then, when
from hypothesis import strategies as st
from support.run_files import call
from support.samples import draw
from support.valid_atif import EXPORTED_PLAN as PLAN
from support.valid_atif import export_atif

import cleveragents
from cleveragents.application.context_series import ContextSeries

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(-9, 9) | st.text(max_size=3)
WORDS = st.sampled_from(["user", "assistant", "tool", "system", "text", "image", "a", "2026-01-01"])
MEANINGFUL_KEYS = (
    "role content type text source messages tools system tool arguments call_id model usage input_tokens "
    "extra timestamp same_turn_as blank_text unanswered_messages tool_calls tool_call_id image_url"
)
KEYS = st.sampled_from(MEANINGFUL_KEYS.split())
DATA = st.recursive(
    SCALARS | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)
MESSAGES = st.lists(st.fixed_dictionaries({"role": WORDS, "content": DATA}, optional={"tool_calls": DATA}), max_size=3)
DECISIONS = st.fixed_dictionaries(
    {
        "type": st.sampled_from([*cleveragents.DecisionType, *["tool_invocation", "subplan_spawn"] * 4]),
        "parent": st.integers(0, 9),
        "metadata": st.dictionaries(KEYS, DATA, max_size=3),
        "context": DATA | MESSAGES | st.fixed_dictionaries({"messages": MESSAGES, "tools": DATA}),
        "result": DATA,
    }
)
REQUESTS = st.builds(
    lambda length, after: {"model": "m", "messages": [{"role": "user"}, 1, [2]][:length], **after},
    st.integers(0, 3),
    st.sampled_from([{}, {"tools": [1]}, {"z": [1, 2]}]),
)


@then("its valid ATIF export has the steps:")
def check_imported_steps(context):
    check_steps(context, context.imported[0].plan_id)


@then("the valid ATIF export of that plan has the steps:")
def check_steps(context, plan_id=PLAN):
    context.trajectory = export_atif(context, plan_id)
    actual = [
        [
            step.source,
            step.message,
            " ".join(each.function_name for each in step.tool_calls or ()),
            ", ".join(result.content for result in step.observation.results) if step.observation else "",
        ]
        for step in context.trajectory.steps
    ]
    assert actual == [list(row) for row in context.table], actual


@given('a live conversation whose model sees the prompt "{prompt}" and the last {count:d} messages')
def start_sliding_window(context, prompt, count):
    context.window = lambda history: [{"role": "system", "content": prompt}, *history[-count:]]


@when('the user says "{text}" {times:d} times, and each time the model calls "{tool}" and gets a numbered pong')
def repeat_in_window(context, text, times, tool):
    conversation, history = cleveragents.Conversation(context.svc, PLAN), []
    for number in range(times):
        conversation.user(text)
        history.append({"role": "user", "content": text})
        reply = {"role": "assistant", "content": "", "tool_calls": [call(f"c{number}", tool)]}
        conversation.turn(context.window(history), reply)
        conversation.result(f"c{number}", {"pong": number})
        history += [reply, {"role": "tool", "tool_call_id": f"c{number}", "content": f"pong={number}"}]


@given('the user said "{text}", and the model answered "{answer}" with the tools {tools} and these messages:')
def record_framework_turn(context, text, answer, tools):
    conversation = cleveragents.Conversation(context.svc, PLAN)
    conversation.user(text)
    conversation.turn(json.loads(context.text), {"content": answer}, tools=json.loads(tools))


@then("that export defines the tools {tools}")
def check_tools(context, tools):
    assert context.trajectory.agent.tool_definitions == json.loads(tools), context.trajectory.agent


@given("a tool call to export, whose result is:")
def record_result(context):
    decision = context.svc.record_decision(PLAN, "tool_invocation", "Which?", "capture")
    context.svc.record_outcome(decision.decision_id, success=True, result=json.loads(context.text))


@then("its valid ATIF export gives that result as:")
def check_result(context):
    export_atif(context, PLAN)
    found = json.loads(context.file.read_bytes())["steps"][0]["observation"]["results"][0]["content"]
    assert found == json.loads(context.text), found


@given("{count:d} random series of requests, whose messages grow and shrink and whose other fields come and go")
def draw_requests(context, count):
    context.series = draw(count, st.lists(REQUESTS))


@when("the export reads each series, one request after another")
def read_requests(context):
    context.readings = []
    for number, series in enumerate(context.series):
        plan_id = f"series {number}"
        ids = [context.svc.record_decision(plan_id, "response", "Q", "A", context=each).decision_id for each in series]
        reader = ContextSeries(context.svc, plan_id)
        for decision_id, request in zip(ids, series, strict=True):
            # A reading need only be right until the next one, so it is copied.
            context.readings.append((copy.deepcopy(reader.get_context(decision_id)), request))


@then("each request is read exactly as it was recorded")
def check_readings(context):
    assert context.readings
    for reading, request in context.readings:
        assert reading == request, (reading, request)


@given("{count:d} random plans with any types, parents, metadata, contexts and results")
def record_random_plans(context, count):
    svc, context.random_plans = context.svc, {}
    for number, decisions in enumerate(draw(count, st.lists(DECISIONS, min_size=1, max_size=6))):
        plan_id = f"{PLAN} {number}"
        ids = context.random_plans[plan_id] = []
        for each in decisions:
            parent = [None, *ids][each["parent"] % (len(ids) + 1)]
            fields = {"metadata": each["metadata"], "context": each["context"]}
            ids.append(svc.record_decision(plan_id, each["type"], "Q", "A", parent, **fields).decision_id)
            if each["result"] is not None:
                svc.record_outcome(ids[-1], success=None, result=each["result"])


@when("I export each of them as valid ATIF")
def export_random_plans(context):
    context.trajectories = {}
    for number, plan_id in enumerate(context.random_plans):
        export_atif(context, plan_id)
        context.trajectories[plan_id] = context.file.rename(context.tmp / f"trajectory {number}.json")


@then("each trajectory names every decision of its plan")
def check_all_named(context):
    for plan_id, path in context.trajectories.items():
        text = path.read_text(encoding="utf-8")
        assert all(f'"decision_id": "{each}"' in text for each in context.random_plans[plan_id]), text


@then("each trajectory imports again without a warning")
def check_imports(context):
    for path in context.trajectories.values():
        [run] = cleveragents.import_file(cleveragents.DecisionService(), path)
        assert run.warnings == (), (run.warnings, path.read_text(encoding="utf-8"))
