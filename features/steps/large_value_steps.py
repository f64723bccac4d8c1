import json

from behave import given, then, when
from support.full_disk import change_until_full
from support.phrases import PLAN, assert_same, noise, raises, record
from support.stored import stored_size, stored_values
from support.workers import Worker, in_threads

from cleveragents import CorruptRecordError


@when("I record {count:d} numbered decisions, each with the {part:w} {value:Value}")
def record_copies(context, count, part, value):
    sharing_plans = 1 if context.backend.is_sharded else 3
    for number in range(count):
        metadata = {"number": number} | (value(context) if part == "metadata" else {})
        decision = record(context.svc, plan_id=f"plan {number % sharing_plans}", metadata=metadata)
        if part == "result":
            context.svc.record_outcome(decision.decision_id, success=True, result=value(context))


@then("all that is stored comes to between {least:d} and {most:d} KB")
def check_size(context, least, most):
    size = stored_size(context.backend)
    assert least * 1000 <= size <= most * 1000, f"{size:,} bytes are stored"


@then("no stored text holds {text:Value}")
def check_gone(context, text):
    assert not any(text(context).encode() in value for value in stored_values(context.backend))


@then("the SQL view has the metadata and result of {decision:Decision}, with U+FFFD for NUL on PostgreSQL")
def check_view(context, decision):
    stored = context.svc.get_decision(decision(context))
    (found,) = context.backend.sql("SELECT metadata, result FROM cleveragents_decisions")
    if context.backend.name == "sqlite":
        assert list(map(json.loads, found)) == [stored.metadata, stored.outcome.result]
    else:
        metadata = {key: text.replace("\0", "\ufffd") for key, text in stored.metadata.items()}
        assert found == (metadata, stored.outcome.result.replace("\0", "\ufffd"))


@then("verifying the plan finds a problem with {decision:Decision}, and reading it raises a CorruptRecordError")
def check_damage(context, decision):
    report = context.svc.verify(PLAN)
    assert not report.ok and any(decision(context) in problem for problem in report.problems), report
    with raises(CorruptRecordError):
        context.svc.get_decision(decision(context))


@when("{count:d} threads each record {value:Value} as a result, read it back and delete it, {rounds:d} times")
def share_and_delete(context, count, value, rounds):
    services, result = [context.backend.open() for _ in range(count)], value(context)

    def work(number):
        svc, plan_id = services[number], f"plan {number}"
        for turn in range(rounds):
            decision_id = record(svc, plan_id=plan_id).decision_id
            svc.record_outcome(decision_id, success=True, result=result)
            assert services[number - 1].get_decision(decision_id).outcome.result == result
            svc.delete_decision(decision_id) if turn % 2 else svc.delete_plan(plan_id)

    in_threads(count, work)


@given("I record {count:d} decisions with different large rationales")
def record_large_rationales(context, count):
    for number in range(count):
        record(context.svc, rationale=noise(500_000, number))


@when("a process whose files may not pass {limit:d} KB tries a large {change:w}")
def fill_disk(context, limit, change):
    context.backend.reopen()
    context.answer = Worker(context, change_until_full, context.backend.path, change, limit * 1000).result()


@then("it was told that the disk is the trouble, and the write-ahead log is empty")
def check_log(context):
    message, log_size = context.answer
    assert "disk" in message, message
    assert_same(log_size, 0, "the log's size")
