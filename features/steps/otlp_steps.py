import base64
import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from behave import given, then, when
from support import model_server
from support.traces import otlp_lines, plan_rows

from cleveragents import (
    Conversation,
    DecisionService,
    Reply,
    ToolCall,
    UnitOfWork,
    Usage,
    ValidationError,
    export_plan,
    import_file,
)

TRACED_AGENTS = Path(__file__).parents[1] / "support" / "frameworks" / "traced_agents.py"


@given("a file of traces, a span a line, children first:")
def file_of_traces(context):
    context.traces = context.tmp / "traces.jsonl"
    context.traces.write_text(otlp_lines([row.as_dict() for row in context.table]))


@when("I import the traces")
def import_traces(context):
    context.traced_run = import_file(context.svc, context.traces)[0]
    context.traced_plan = context.traced_run.plan_id


@when("I import the traces each time a span is written")
def import_growing_traces(context):
    lines, context.refusals = context.traces.read_text().splitlines(), []
    for count in range(1, len(lines) + 1):
        context.traces.write_text("\n".join(lines[:count]) + "\n")
        try:
            import_traces(context)
        except ValidationError as error:
            context.refusals.append(str(error))


@when("the file of traces has been still for {hours:d} hours")
def age_traces(context, hours):
    then = (datetime.now(UTC) - timedelta(hours=hours)).timestamp()
    os.utime(context.traces, (then, then))


@then('{count:d} of those imports say "{words}"')
def count_refusals(context, count, words):
    assert [words in refusal for refusal in context.refusals] == [True] * count, context.refusals


@then("the traces have made one plan, of {tokens:d} input tokens")
def one_traced_plan(context, tokens):
    assert [plan.input_tokens for plan in context.svc.list_plans()] == [tokens], context.svc.list_plans()


@when('I import the real traces "{name}"')
def import_real_traces(context, name):
    context.traces = context.runs.parent / "formats" / "otlp" / f"{name}.json"
    import_traces(context)


@then("importing the traces again adds nothing")
def import_traces_again(context):
    assert [run.added for run in import_file(context.svc, context.traces)] == [0]


@then('the traced plan is named "{name}"')
def traced_plan_name(context, name):
    assert context.traced_plan == name, context.traced_plan


@then("the traced plan {verb:w}:")
def traced_plan_is(context, verb):
    rows = [
        ["" if row[name] is None else str(row[name]) for name in context.table.headings]
        for row in plan_rows(context.svc, context.traced_plan)
    ]
    expected = [list(row) for row in context.table]
    assert {"is": rows, "begins": rows[: len(expected)]}[verb] == expected, rows


@then('the import and the last traced turn both say "{words}"')
def says_partial(context, words):
    assert any(words in warning for warning in context.traced_run.warnings), context.traced_run.warnings
    assert words in context.svc.list_decisions(context.traced_plan)[-1].metadata["partial_context"]


@given("a conversation with parallel calls, odd results, sub-agents, a failed request and a later prompt")
def eventful_conversation(context):
    def times(second):
        start = datetime(2026, 3, 1, 9, 0, second, 123456, tzinfo=UTC)
        return {"started_at": start, "ended_at": start + timedelta(milliseconds=750)}

    def said(text):
        return [{"role": "user", "content": text}]

    desk = Conversation(context.svc, "trip", actor="desk")
    desk.user("Plan a trip")
    calls = [ToolCall("look", {"n": number}, f"c{number}") for number in range(5)]
    usage = Usage(input_tokens=20, output_tokens=7, cached_tokens=5, reasoning_tokens=2)
    desk.turn(said("Plan a trip"), Reply("Looking.", calls, "Hmm.", usage), model="m", **times(1))
    desk.result("c0", '{"is": "text"}', success=True, **times(2))
    desk.result("c1", 12)
    desk.result("c2", error="no such city", **times(3))
    for under, name in (("c3", "scout"), (desk.prompt, "critic")):
        inner = desk.subagent(under, actor=name)
        inner.turn(said(f"Task of {name}"), Reply(f"Done by {name}", usage=usage), model="small")
    desk.result("c3", [{"text": "é"}], success=True)
    desk.failure(said("Plan a trip"), "overloaded", model="m")
    desk.turn(said("Plan a trip"), Reply("Go."), model="m", **times(5))
    desk.user("Thanks")
    desk.turn(said("Thanks"), Reply("Bye."))
    desk.user("Still there?")


@when("I export that conversation as OTLP, which opentelemetry-proto accepts")
def export_otlp(context):
    from google.protobuf import json_format
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    export_plan(context.svc, "trip", context.tmp / "trip.json", format="otlp")
    text = (context.tmp / "trip.json").read_text(encoding="utf-8")
    # OTLP departs from Protobuf's JSON in writing ids in hexadecimal.
    ids = re.compile(r'(?<=Id":")[0-9a-f]+')
    traces = json_format.Parse(ids.sub(lambda id: base64.b64encode(bytes.fromhex(id[0])).decode(), text), TracesData())
    spans = traces.resource_spans[0].scope_spans[0].spans
    assert {(len(span.trace_id), len(span.span_id)) for span in spans} == {(16, 8)}
    assert all(0 < span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)
    context.spellings = {"hexadecimal": text, "base64": json_format.MessageToJson(traces)}


@then("with its ids in {spelling} it imports to the same turns, calls, results, times and tokens")
def imports_back(context, spelling):
    (context.tmp / "back.json").write_text(context.spellings[spelling], encoding="utf-8")
    with DecisionService() as other:
        [run] = import_file(other, context.tmp / "back.json")
        assert (run.plan_id, run.warnings) == ("trip", ()), run
        for back, original in zip(plan_rows(other, "trip"), plan_rows(context.svc, "trip"), strict=True):
            assert back == original, json.dumps([back, original], default=str)


@when("{framework} runs with {variable:w}={value}, asks for the weather twice at once and then asks an expert")
@when("{framework} runs with {variable:w}=, asks for the weather twice at once and then asks an expert")
def run_traced_framework(context, framework, variable, value=""):
    weather = [model_server.Call("get_weather", {"city": city}) for city in ("Paris", "Atlantis")]
    expert = model_server.Call("ask_expert", {"task": "Is Atlantis real?"})
    replies = [{"calls": weather}, {"calls": [expert]}, {"text": "A myth."}, {"text": "Paris is sunny."}]
    database = f"sqlite:///{context.tmp / 'traced.db'}"
    # Without these variables neither framework has anywhere to send its spans.
    environment = {key: each for key, each in os.environ.items() if not key.startswith("OTEL_")}
    environment |= {variable: value, "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true", "NO_PROXY": "127.0.0.1"}
    script = [model_server.Reply(**reply, usage=model_server.Usage(20, 7)) for reply in replies]
    with model_server.ModelServer(script) as server:
        command = [sys.executable, "-P", TRACED_AGENTS, framework, f"{server.url}/v1", database]
        context.traced_program = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert context.traced_program.returncode == 0, context.traced_program.stderr
    context.svc, context.traced_plan = DecisionService(None, UnitOfWork(database)), "traced"
    context.add_cleanup(context.svc.close)


@then('the traced program said once "{words}"')
def traced_program_said(context, words):
    assert context.traced_program.stderr.count(words) == 1, context.traced_program.stderr
