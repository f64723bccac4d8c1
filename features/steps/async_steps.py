"""Awaited calls and steps, one at a time."""

import asyncio
import inspect
from itertools import groupby

from behave import given, step, then, when
from support.loops import error_of, in_loop, open_async
from support.phrases import PLAN, assert_same, names_of, raises, record, sha256
from support.plans import PlanRun, name_steps
from support.values import split
from support.vocabulary import assert_error

import cleveragents


def parameters_of(svc, name):
    return [(each.name, each.default) for each in inspect.signature(getattr(svc, name)).parameters.values()]


@given("an async service on the store")
def async_service(context):
    context.aio = open_async(context)
    context.svc = context.aio.sync


@when("I compare its constructor and public methods with those of the plain service")
def compare_methods(context):
    methods = inspect.getmembers(cleveragents.DecisionService, inspect.isfunction)
    context.signatures = {
        name: (parameters_of(context.aio, name), parameters_of(context.svc, name))
        for name, _ in methods
        if name == "__init__" or not name.startswith("_")
    }


@then("it has each of them, with the same parameters and defaults")
def check_methods(context):
    for name, (awaitable, plain) in context.signatures.items():
        assert_same(awaitable, plain, name)


@then('a conversation on the async service is refused, naming "{words}"')
def check_conversation_refused(context, words):
    with raises(Exception) as caught:
        cleveragents.Conversation(context.aio, PLAN)
    assert_error(caught[0], "ValidationError", words)


@step("I await a decision {name:Name}")
@step("I await a decision {name:Name} with {fields:Fields}")
@in_loop
async def await_record(context, name, fields=None):
    names_of(context)[name] = (await record(context.aio, name, **(fields(context) if fields else {}))).decision_id


@when("I await a successful outcome for {decision:Decision}")
@in_loop
async def await_outcome(context, decision):
    context.answer = await context.aio.record_outcome(decision(context), success=True)


@step("I await a correction of {decision:Decision} to {name:Name}")
@in_loop
async def await_correction(context, decision, name):
    names_of(context)[name] = (await context.aio.correct_decision(decision(context), name, "Wrong")).decision_id


@when("I await the superseding of {old:Decision} with {new:Decision}")
@in_loop
async def await_superseding(context, old, new):
    context.answer = await context.aio.mark_superseded(old(context), new(context))


@when("I await the storing of an empty snapshot for {decision:Decision}")
@in_loop
async def await_snapshot(context, decision):
    await context.aio.snapshots.store(decision(context), cleveragents.ContextSnapshot())


@when("I await the removal of the snapshot of {decision:Decision}")
@in_loop
async def await_snapshot_removal(context, decision):
    context.answer = await context.aio.snapshots.remove(decision(context))


@when("I await the deletion of {decision:Decision}")
@in_loop
async def await_deletion(context, decision):
    context.answer = await context.aio.delete_decision(decision(context))


@when("I await the deletion of the plan")
@in_loop
async def await_plan_deletion(context):
    context.answer = await context.aio.delete_plan(PLAN)


@then(
    "each awaited read of {root:Decision}, of what {child:Decision} rests on,"
    " and of the plan finds what the plain service finds"
)
@in_loop
async def check_reads(context, root, child):
    reads = {
        (root(context),): "get_decision get_context get_context_bytes get_snapshot get_impact",
        (child(context),): "get_path_to_root get_basis find_decision_ids",
        (PLAN,): "list_decisions get_tree get_superseded list_active count_decisions get_next_sequence "
        "get_snapshots_for_plan get_links get_head verify",
        (PLAN, "strategy_choice"): "list_by_type",
        ("next",): "search_decisions",
        (): "list_plans",
    }
    for arguments, methods in reads.items():
        for name in methods.split():
            found = await getattr(context.aio, name)(*arguments)
            assert found and found == getattr(context.svc, name)(*arguments), name


@then("an awaited lookup by the hash of {value:Value} finds only {decision:Decision}")
@in_loop
async def check_lookup(context, value, decision):
    assert_same(await context.aio.snapshots.get_by_hash(sha256(value(context))), [decision(context)])


@then("the awaited number of decisions is {count:d}")
@in_loop
async def check_count(context, count):
    assert_same(await context.aio.count_decisions(PLAN), count)


@when("I ask for the decision {decision:Decision} inside an async with block on the service")
@in_loop
async def ask_in_block(context, decision):
    async with context.aio as aio:
        context.error = await error_of(aio.get_decision(decision(context)))


@then("the awaited call has failed with a {error:w}")
def check_awaited_error(context, error):
    assert_error(context.error, error)


@then("the awaited call has been cancelled")
def check_cancelled(context):
    assert isinstance(context.error, asyncio.CancelledError), repr(context.error)


@when("I await a run of the plan, with the steps {keys:Name} at once")
@in_loop
async def await_plan(context, keys):
    context.plan_run = PlanRun(context.aio, context.shop, context.plan_rows)
    for _, rows in groupby(context.plan_rows, lambda row: keys if row.key in split(keys) else row.key):
        await context.plan_run.take_together(list(rows))
    name_steps(context, context.svc)


@when("I await a step {key:Name} whose function runs out of items")
@in_loop
async def stop_iteration(context, key):
    context.error = await error_of(context.aio.run(PLAN).act(key, lambda: next(iter([]))))


@when("I await an irreversible step {key:Name}, and cancel it if its function starts")
@in_loop
async def cancel_step(context, key):
    async def send():
        asyncio.get_running_loop().call_soon(task.cancel)
        await asyncio.Event().wait()

    task = asyncio.create_task(context.aio.run(PLAN).act(key, send, irreversible=True))
    context.error = await error_of(task)
