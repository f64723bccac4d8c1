import asyncio
import tracemalloc

from behave import given, then
from support.phrases import PLAN, assert_same, record, views

from cleveragents import AsyncDecisionService


@given("a plan of {count:d} decisions in which some are deleted, superseded or have an outcome")
def record_varied_plan(context, count):
    svc = context.svc
    with svc.transaction():
        ids = [record(svc, metadata={"number": number}).decision_id for number in range(count)]
        for number in range(0, count, 3):
            svc.record_outcome(ids[number], success=True, result=[number] * (9000 if number % 2 else 1))
        for number in range(0, count - 1, 7):
            svc.mark_superseded(ids[number], ids[-1])
        for decision_id in (ids[0], *ids[60:135], ids[-1]):
            svc.delete_decision(decision_id)


@then("iterating over the plan gives its listing, on the plain and the async service")
def check_iterating(context):
    async def collect(svc):
        aio = AsyncDecisionService()
        aio.sync = svc
        return [each async for each in aio.iter_decisions(PLAN)]

    for svc in views(context):
        assert_same(list(svc.iter_decisions(PLAN)), svc.list_decisions(PLAN))
        assert_same(asyncio.run(collect(svc)), svc.list_decisions(PLAN))


@then("iterating without results gives its listing, with each result left out")
def check_without_results(context):
    expected = [each.model_dump() for each in context.svc.list_decisions(PLAN)]
    for each in expected:
        each["outcome"] = each["outcome"] and each["outcome"] | {"result": None}
    for svc in views(context):
        assert_same([each.model_dump() for each in svc.iter_decisions(PLAN, results=False)], expected)


@given("I add {count:d} small decisions to the plan")
def add_small(context, count):
    with context.svc.transaction():
        for _ in range(count):
            record(context.svc)


@given("I add {count:d} decisions with different {part:w} of {size:d} KB")
def add_large(context, count, part, size):
    for number in range(count):
        text = f"{number:9} " * (size * 100)
        if part == "results":
            context.svc.record_outcome(record(context.svc).decision_id, success=True, result=text)
        else:
            record(context.svc, rationale=text)


@then("iterating over all {count:d} decisions takes under {limit:d} MB")
def check_memory(context, count, limit):
    svc = context.backend.reopen()
    svc.list_plans()
    tracemalloc.start()
    try:
        seen = sum(1 for _ in svc.iter_decisions(PLAN))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_same(seen, count)
    assert peak < limit * 10**6, f"it took {peak:,} bytes"
