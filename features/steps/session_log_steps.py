"""Steps that write the logs of coding agents from tables."""

import json
from pathlib import Path

from behave import given, then, when

import cleveragents

SAMPLES = Path(__file__).parent.parent / "fixtures" / "session-logs"


def write_log(context, name, lines):
    path = context.tmp / "logs" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")
    context.file = getattr(context, "file", path)


def claude_block(kind, text):
    call_id, _, rest = text.partition(": ")
    name, _, prompt = rest.partition(" ")
    return {
        "thought": {"type": "thinking", "thinking": text},
        "call": {"type": "tool_use", "id": call_id, "name": name, "input": {"prompt": prompt} if prompt else {}},
        "result": {"type": "tool_result", "tool_use_id": call_id, "content": rest},
        "denial": {"type": "tool_result", "tool_use_id": call_id, "content": rest, "is_error": True},
    }.get(kind, {"type": "text", "text": text})


@given('the Claude Code log "{name}" of the session "{session}":')
def claude_log(context, name, session):
    lines = []
    for second, row in enumerate(context.table):
        kind = row["line"]
        role = "assistant" if kind in ("thought", "call", "answer") else "user"
        line = {"type": kind, "uuid": row["id"], "parentUuid": row["parent"] or None, "sessionId": session}
        if role == "assistant" or kind in ("user", "result", "denial"):
            message = {"role": role, "id": row.get("reply") or row["id"], "content": [claude_block(kind, row["text"])]}
            if row.get("tokens"):
                message["usage"] = {"input_tokens": 100, "output_tokens": int(row["tokens"])}
            line |= {"type": role, "message": message}
        lines.append(line | {"timestamp": f"2026-03-01T09:00:{second:02}Z"} | json.loads(row.get("also") or "{}"))
    write_log(context, name, lines)


def codex_line(kind, text):
    call_id, _, rest = text.partition(": ")
    if kind in ("user", "assistant"):
        part = {"type": "input_text" if kind == "user" else "output_text", "text": text}
        return "response_item", {"type": "message", "role": kind, "content": [part]}
    if kind == "call":
        return "response_item", {"type": "function_call", "call_id": call_id, "name": rest, "arguments": "{}"}
    if kind == "output":
        return "response_item", {"type": "function_call_output", "call_id": call_id, "output": rest}
    if kind == "total":
        return "event_msg", {"type": "token_count", "info": {"total_token_usage": {"output_tokens": int(text)}}}
    return kind, json.loads(text)


@given('the Codex log "{name}":')
def codex_log(context, name):
    lines = (codex_line(row["line"], row["text"]) for row in context.table)
    write_log(context, name, [{"timestamp": "2026-03-01T09:00:00Z", "type": t, "payload": p} for t, p in lines])


@given('the sample session log "{name}"')
def sample_log(context, name):
    context.file = SAMPLES / name


@given("the type of each of its lines is in capitals, with a space before it")
def log_in_capitals(context):
    lines = [json.loads(line) for line in context.file.read_text().splitlines()]
    context.file = context.tmp / context.file.name
    context.file.write_text("".join(json.dumps(line | {"type": f" {line['type'].upper()}"}) + "\n" for line in lines))


@when("I import the folder of those logs")
def import_logs(context):
    context.imported = cleveragents.import_file(context.svc, context.tmp / "logs")


@when('I import the logs "{names}" one by one')
def import_each(context, names):
    context.skipped_logs = []
    for name in names.split(", "):
        path = context.tmp / "logs" / name
        context.imported = cleveragents.import_file(context.svc, path, on_skip=context.skipped_logs.append)


@then('the only plan is "{plan_id}"')
def only_plan(context, plan_id):
    assert [plan.plan_id for plan in context.svc.list_plans()] == [plan_id], context.svc.list_plans()


@then('{count:d} logs were skipped since each has "{reason}"')
def skipped_logs(context, count, reason):
    assert [reason in each.reason and not each.is_broken for each in context.skipped_logs] == [True] * count


@when("I import that log each time it has grown by a line")
def import_growing(context):
    lines = context.file.read_text(encoding="utf-8").splitlines(keepends=True)
    for count in range(2, len(lines) + 1):
        context.file.write_text("".join(lines[:count]), encoding="utf-8")
        context.imported = cleveragents.import_file(context.svc, context.file)


def logged(context):
    return [decision for run in context.imported for decision in context.svc.list_decisions(run.plan_id)]


@then('the logged choices that stand are "{choices}"')
def standing_choices(context, choices):
    actual = " | ".join(decision.chosen_option for decision in logged(context) if not decision.is_superseded)
    assert actual == choices, actual


@then('the logged choices that are superseded are "{choices}"')
def superseded_choices(context, choices):
    actual = " | ".join(decision.chosen_option for decision in logged(context) if decision.is_superseded)
    assert actual == choices, actual


@then('the logged turns wrote "{counts}" tokens')
def logged_tokens(context, counts):
    actual = " ".join(str(decision.usage.output_tokens) for decision in logged(context) if decision.usage)
    assert actual == counts, actual


@then('the last logged turn was sent "{texts}"')
def last_sent(context, texts):
    messages = context.svc.get_context(logged(context)[-1].decision_id)["messages"]
    actual = " | ".join(block["text"] for message in messages for block in message["content"])
    assert actual == texts, actual


@then('the last logged turn says that "{reason}"')
def last_partial(context, reason):
    assert logged(context)[-1].metadata["partial_context"] == reason


@then("the only warning about the log ends with '{ending}'")
def only_warning(context, ending):
    (warning,) = [warning for run in context.imported for warning in run.warnings]
    assert warning.endswith(ending), warning


@given('the real session log "{name}"')
def real_log(context, name):
    context.file = context.runs.parent / "formats" / "public" / name


@then("the log gave {turns:d} turns, {calls:d} calls with results, and {tokens:d} output tokens")
def logged_totals(context, turns, calls, tokens):
    counted = [decision.usage.output_tokens for decision in logged(context) if decision.usage]
    answered = [decision for decision in logged(context) if decision.call and decision.outcome]
    assert (len(counted), len(answered), sum(counted)) == (turns, calls, tokens), (counted, len(answered))
