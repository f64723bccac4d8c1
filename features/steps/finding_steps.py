"""Steps about finding and counting across plans."""

import json
from datetime import UTC, datetime, timedelta
from unittest import mock

import sqlalchemy
from behave import given, then, when
from support.phrases import assert_same, names_of, raises, record, store_facts
from support.stored import engine_for
from support.values import fields_of
from support.vocabulary import action

import cleveragents
from cleveragents.application.finding import catching_up
from cleveragents.domain.journal import OUTCOME, RECORDED
from cleveragents.domain.models.core.turn import REJECTED

SUCCESS = {"worked": True, "failed": False, "unknown": None}


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def listed(cell):
    return cell.split(", ") if cell else []


def name_of(decision):
    return f"{decision.plan_id} {decision.sequence_number}"


def derived_then_stored(svc):
    """Yields twice: before and after a query has stored the facts. In a block none is stored."""
    yield
    store_facts(svc)
    yield


def in_pages_of_one(find, filters, id_field):
    found = []
    while page := find(**filters, limit=1, after=getattr(found[-1], id_field) if found else None):
        assert page[0] not in found, f"{page[0]} came twice"
        found += page
    return found


@given("these turns happened:")
def record_turns(context):
    conversations = {}
    for row in context.table:
        plan_id, start = row["plan"], utc(row["at"])
        if plan_id not in conversations:
            conversations[plan_id] = cleveragents.Conversation(context.svc, plan_id)
            conversations[plan_id].user(f"Do {plan_id}", metadata={"timestamp": start.isoformat()})
        calls = dict(call.split(": ") for call in listed(row["calls"]))
        reply = cleveragents.Reply(
            calls=[cleveragents.ToolCall(tool, {}) for tool in calls],
            usage={"input_tokens": int(row["tokens"])},
            timing=cleveragents.Timing(started_at=start, ended_at=start + timedelta(seconds=int(row["seconds"]))),
        )
        decisions = conversations[plan_id].turn([], reply, model=row["model"])
        for decision, fate in zip(decisions, calls.values(), strict=True):
            names_of(context)[name_of(decision)] = decision.decision_id
            ending, _, seconds = fate.partition(" in ")
            if ending == "rejected":
                context.svc.record_outcome(decision.decision_id, success=None, result=REJECTED)
            elif ending != "waiting":
                times = {"started_at": start, "ended_at": start + timedelta(seconds=int(seconds))}
                context.svc.record_outcome(decision.decision_id, success=SUCCESS[ending], **times)


@given("a query has stored the facts")
def store(context):
    store_facts(context.svc)


@then('listing the first plan works out the facts of "{plan_id}"')
def check_derived(context, plan_id):
    with mock.patch.object(catching_up, "derive", wraps=catching_up.derive) as derive:
        context.svc.list_plans(limit=1)
    derived = {source.plan_id for call in derive.call_args_list for source in call.args[1]}
    assert_same(derived or {"none"}, {plan_id})


@given("{runs:d} runs of {length:d} decisions each happened on the days of {year:d}, in no order")
def record_runs_of_a_year(context, runs, length, year):
    with context.svc.transaction():
        for run in range(runs):
            began = {"timestamp": (datetime(year, 1, 1, tzinfo=UTC) + timedelta(days=run * 37 % 365)).isoformat()}
            for step in range(length):
                record(context.svc, plan_id=f"{year} {run}", metadata={} if step else began)


@when("I delete the first decision of the oldest of them, and record another")
def restart_oldest(context):
    context.svc.delete_decision(context.svc.list_decisions("2021 0")[0].decision_id)
    record(context.svc, plan_id="2021 0")


@then("the newest {count:d} plans come without the facts of the long runs, and are the first {:d} of all")
def check_newest_alone(context, first, count):
    with mock.patch.object(catching_up, "derive", wraps=catching_up.derive) as derive:
        page = context.svc.find_plans(limit=count)
    assert_same({source.plan_id[:4] for call in derive.call_args_list for source in call.args[1]}, {"2021"})
    assert_same(page, context.svc.find_plans(limit=None)[:first])
    assert_same(page[0].plan_id, "2021 0")


@when("I correct the result of {call:Decision}")
def correct_result(context, call):
    context.svc.correct_decision(call(context), result="paid", reason="Stale replica")


@when("the call {call:Decision} fails")
def fail(context, call):
    context.svc.record_outcome(call(context), success=False)


@when("I import the chat {plan_id:Name}, whose messages have these times:")
def import_chat(context, plan_id):
    messages = [
        {"role": row["role"], "content": "Hello"} | ({"timestamp": utc(row["at"]).isoformat()} if row["at"] else {})
        for row in context.table
    ]
    (path := context.tmp / "chat.json").write_text(json.dumps(messages))
    cleveragents.import_file(context.svc, path, plan_id=plan_id)


@action("find decisions with {filters:Fields}")
def find_decisions(context, svc, filters):
    return svc.find_decisions(**filters)


@then("these are found:")
def check_found(context):
    svc = context.svc
    for _ in derived_then_stored(svc):
        for row in context.table:
            filters = fields_of(context, row["filters"])
            filters |= {name: utc(filters[name]) for name in ("since", "until") if name in filters}
            decisions, plans = svc.find_decisions(**filters), svc.find_plans(**filters)
            assert_same(list(map(name_of, decisions)), listed(row["decisions"]), row["filters"])
            assert_same([plan.plan_id for plan in plans], listed(row["plans"]), row["filters"])
            assert in_pages_of_one(svc.find_decisions, filters, "decision_id") == decisions, row["filters"]
            assert in_pages_of_one(svc.find_plans, filters, "plan_id") == plans, row["filters"]


@then("the stats are:")
def check_stats(context):
    def cells(by, row):
        counts = (row.plans, row.decisions, row.failures, row.unknown_outcomes, row.input_tokens)
        seconds = (row.median_duration.total_seconds(), row.p95_duration.total_seconds())
        return [by, row.key, *(f"{number:g}" for number in counts + seconds)]

    groupings = dict.fromkeys(row["by"] for row in context.table)
    for _ in derived_then_stored(context.svc):
        found = [cells(by, row) for by in groupings for row in context.svc.get_stats(by)]
        assert_same(found, [list(row) for row in context.table])


@then("the summaries are:")
def check_summaries(context):
    for _ in derived_then_stored(context.svc):
        for plan, row in zip(context.svc.list_plans(), context.table, strict=True):
            tokens = ", ".join(f"{model} {usage.input_tokens}" for model, usage in plan.usage_by_model.items())
            found = [plan.plan_id, plan.task, plan.started_at, plan.ended_at, plan.failures, plan.unknown_outcomes]
            expected = [row["plan_id"], row["task"], utc(row["started"]), utc(row["ended"])]
            assert_same(found, [*expected, int(row["failures"]), int(row["unknown_outcomes"])])
            assert_same(tokens, row["tokens by model"])


@when("the stored {what:w} of {call:Decision} is damaged")
def damage(context, what, call):
    kind = {"decision": RECORDED, "outcome": OUTCOME}[what]
    statement = sqlalchemy.text("UPDATE cleveragents_entries SET body = '[' WHERE decision_id = :id AND kind = :kind")
    with engine_for(context.backend.url).begin() as connection:
        connection.execute(statement, {"id": call(context), "kind": kind})


@then('adding up by tool, and finding the calls of "{tool}", both fail and name {call:Decision}')
def check_damage_named(context, tool, call):
    svc = context.svc
    for _ in derived_then_stored(svc):
        for ask in lambda: svc.get_stats("tool"), lambda: svc.find_plans(tool=tool):
            with raises(cleveragents.CorruptRecordError) as caught:
                ask()
            assert call(context) in str(caught[0])


@then('the plans are listed, and "{plan_id}" has {count:d} damaged decision')
def check_damage_counted(context, plan_id, count):
    assert_same({plan.plan_id: plan.damaged for plan in context.svc.find_plans() if plan.damaged}, {plan_id: count})


@then("the view adds up to:")
def check_view(context):
    rows = context.backend.sql(
        "SELECT tool, count(model), sum(input_tokens), sum(model_seconds), sum(tool_seconds)"
        " FROM cleveragents_decisions WHERE tool IS NOT NULL GROUP BY tool ORDER BY tool"
    )
    found = [[tool, *(f"{float(number):g}" for number in numbers)] for tool, *numbers in rows]
    assert_same(found, [list(row) for row in context.table])
