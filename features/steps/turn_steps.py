"""A model's turns, their typed views and their corrections."""

import asyncio
import json
import re
from datetime import datetime

from behave import given, then
from support.phrases import PLAN, assert_same, names_of, record
from support.values import split, value_of
from support.vocabulary import action, listing, reading

from cleveragents import (
    AsyncDecisionService,
    Continued,
    Conversation,
    Reply,
    Settings,
    ToolCall,
    Usage,
    export_plan,
    import_file,
)

MESSAGES = [{"role": "user", "content": "Order paper"}]


@given("a service that hides every digit")
def hide_digits(context):
    context.backend.reopen(Settings(redact=lambda text: re.sub(r"\d", "#", text)))


@action("record the model's turn {names:Name}:")
@action("record the model's turn {names:Name} with {fields:Fields}:")
def record_turn(context, svc, names, fields=()):
    calls = [ToolCall(row["tool"], value_of(context, row["arguments"]), row["id"]) for row in context.table]
    decisions = Conversation(svc, PLAN).turn(MESSAGES, Reply(calls=calls, **dict(fields)))
    names_of(context).update(zip(split(names), (each.decision_id for each in decisions), strict=True))


@action("record the model's answer {name:Name}, which took from {start:Name} to {end:Name}")
def record_answer(context, svc, name, start, end):
    (decision,) = Conversation(svc, PLAN).turn(MESSAGES, Reply("Ordered"), **times(start, end))
    names_of(context)[name] = decision.decision_id


@action("tell the conversation that {call_id:Name} ran from {start:Name} to {end:Name}")
def record_timed_result(context, svc, call_id, start, end):
    return Conversation(svc, PLAN).result(call_id, "Done", **times(start, end))


@action("record the user's turn {name:Name}, whose context continues that of {earlier:Decision} with {new:Value}")
def record_continued_prompt(context, svc, name, earlier, new):
    names_of(context)[name] = Conversation(svc, PLAN).user("Go on", context=Continued(earlier, new)).decision_id


def times(start, end):
    return {"started_at": datetime.fromisoformat(start), "ended_at": datetime.fromisoformat(end)}


@action(
    "import a chat in which the call to {tool:Name} has the id {number:d}, and its result {result:Name} names that id"
)
def import_numbered_call(context, svc, tool, number, result):
    asked = {"role": "assistant", "tool_calls": [{"id": number, "function": {"name": tool}}]}
    answered = {"role": "tool", "tool_call_id": number, "content": result}
    path = context.tmp / "chat.json"
    path.write_text(json.dumps({"name": PLAN, "messages": [*MESSAGES, asked, answered]}))
    import_file(svc, path)
    names_of(context)[tool] = svc.list_decisions(PLAN)[-1].decision_id


@action("correct the call {decision:Decision} with {fields:Fields}")
def correct_call(context, svc, decision, fields):
    return svc.correct_decision(decision, **fields)


@action("correct the call {decision:Decision} through the async service with {fields:Fields}")
def correct_call_async(context, svc, decision, fields):
    service = AsyncDecisionService()
    service.sync = svc
    return asyncio.run(service.correct_decision(decision, **fields))


@action("run an irreversible step {key:Name} whose function returns {value:Value}")
def run_step(context, svc, key, value):
    step = svc.run(PLAN).act(key, lambda: value, irreversible=True)
    names_of(context)[key] = step.decision.decision_id
    return step


@then("the step was reused, with the value {expected:Value}")
def check_reused_step(context, expected):
    assert context.answer.reused
    assert_same(context.answer.value, expected(context))


@then("a decision with this usage in its metadata has these token counts:")
def check_token_counts(context):
    for row in context.table:
        decision = record(context.svc, metadata={"usage": json.loads(row["usage"])})
        counts = {f"{kind}_tokens": int(row[kind]) for kind in ("input", "output", "cached", "reasoning")}
        assert decision.usage == Usage(**counts), (row["usage"], decision.usage)


@reading("the duration of {decision:Decision} in seconds")
def get_duration(context, svc, decision):
    return svc.get_decision(decision).duration.total_seconds()


@reading("what is kept natively of {decision:Decision}")
def get_native(context, svc, decision):
    native = svc.get_native(decision)
    return [native.reply, native.result]


@listing("a resumed conversation's waiting calls", verb="are")
def waiting_calls(context, svc):
    return list(Conversation(svc, PLAN).waiting.values())


@reading("the number of input tokens in the ATIF export")
def exported_tokens(context, svc):
    return exported(context, svc)["final_metrics"]["total_prompt_tokens"]


@reading("the list of calls in the ATIF export")
def exported_calls(context, svc):
    steps = exported(context, svc)["steps"]
    return [[call["function_name"], call["arguments"]] for step in steps for call in step.get("tool_calls", ())]


def exported(context, svc):
    path = context.tmp / "exported.json"
    path.unlink(missing_ok=True)
    export_plan(svc, PLAN, path, format="atif")
    return json.loads(path.read_text())
