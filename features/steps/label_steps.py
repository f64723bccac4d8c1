"""Steps about a plan's labels."""

import random
from contextlib import contextmanager
from datetime import timedelta

import sqlalchemy as sa
from behave import given, then
from support.loops import in_loop
from support.phrases import PLAN, assert_same, names_of, record, views
from support.vocabulary import action

import cleveragents


@action("label the plan with {labels:Value}")
@action("label the plan {plan_id:Value} with {labels:Value}")
def label(context, svc, labels, plan_id=PLAN):
    svc.label_plan(plan_id, labels)


@action("label the plan with {count:d} numbered tags")
def label_with_many(context, svc, count):
    svc.label_plan(PLAN, {f"tag {number}": "" for number in range(count)})


@action("prune what is older than {days:d} days")
def prune(context, svc, days):
    return svc.prune(timedelta(days=days))


@action("export the labelled plan")
def export(context, svc):
    cleveragents.export_plan(svc, PLAN, context.tmp / "labelled.jsonl")


@action("import the labelled plan")
def import_again(context, svc):
    cleveragents.import_file(svc, context.tmp / "labelled.jsonl")


@given("{name:Name} stands for {count:d} different four-byte characters")
def name_wide_text(context, name, count):
    names_of(context)[name] = "".join(map(chr, random.Random(count).sample(range(0x10000, 0x110000), count)))


@then("the labels of {plan_id:Value} are {expected:Value}")
def check_labels(context, plan_id, expected):
    for svc in views(context):
        [summary] = [plan for plan in svc.list_plans() if plan.plan_id == plan_id(context)]
        assert_same(summary.labels, expected(context), "the summary")
        assert_same(svc.get_labels(plan_id(context)), expected(context), "get_labels")


@then("awaiting the labels {labels:Value} for {plan_id:Name} in a transaction gives them back")
@in_loop
async def await_labels(context, labels, plan_id):
    async with context.aio.transaction():
        await context.aio.label_plan(plan_id, labels(context))
    assert_same(await context.aio.get_labels(plan_id), labels(context))


@contextmanager
def statements():
    """The first word of each statement that goes through SQLAlchemy."""
    seen = []

    def note(connection, cursor, statement, *_):
        seen.append(statement.split()[0])

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        yield seen
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)


@then("giving the labels {labels:Value} in a transaction only reads")
def only_reads(context, labels):
    with statements() as seen, context.backend.open() as svc, svc.transaction():
        seen.clear()
        svc.label_plan(PLAN, labels(context))
        assert_same(set(seen), {"SELECT"})


@then("listing {count:d} more labelled plans takes fewer than {queries:d} queries")
def count_queries(context, count, queries):
    with statements() as seen, context.backend.open() as svc:
        with svc.transaction():
            for number in range(count):
                record(svc, plan_id=f"run {number}")
                svc.label_plan(f"run {number}", {"run": f"run {number}"})
        svc.list_plans()
        seen.clear()
        plans = svc.list_plans(after=PLAN)
        assert set(seen) == {"SELECT"} and len(seen) < queries, seen
    assert_same([plan.labels["run"] for plan in plans], sorted(f"run {number}" for number in range(count)))
