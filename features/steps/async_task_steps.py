"""Tasks that run at once, wait for locks and are cancelled."""

import asyncio
import threading
from contextlib import asynccontextmanager, suppress

from behave import then, when
from support.loops import PATIENCE, error_of, in_loop, open_async
from support.phrases import PLAN, assert_same, record, views
from support.values import split

import cleveragents


@asynccontextmanager
async def plan_held(svc, choice="holder"):
    """Another thread holds the plan until this block, which needs the loop, has ended."""
    held, release = threading.Event(), threading.Event()

    def hold():
        with svc.transaction():
            record(svc, choice)
            held.set()
            assert release.wait(PATIENCE / 2), "the event loop was blocked"

    holder = asyncio.create_task(asyncio.to_thread(hold))
    await asyncio.to_thread(held.wait)
    try:
        yield
    finally:
        release.set()
        await holder


async def record_together(aio, *choices, fail=False):
    with suppress(InterruptedError):
        async with aio.transaction():
            for choice in choices:
                await record(aio, choice)
            if fail:
                raise InterruptedError


@when("a task records, and another records in a transaction, while a thread's transaction holds the plan")
@in_loop
async def wait_off_the_loop(context):
    async with plan_held(context.svc):
        writes = [asyncio.ensure_future(each) for each in (record(context.aio), record_together(context.aio, "block"))]
        await asyncio.sleep(0.05)
        context.done_early = [each.done() for each in writes]
    await asyncio.gather(*writes)


@then("both tasks were still waiting when the loop ended that thread's transaction")
def check_waited(context):
    assert_same(context.done_early, [False, False])


@when("a task records {choice:Name} through a redactor that waits until the loop releases it")
@in_loop
async def work_off_the_loop(context, choice):
    reached, release = threading.Event(), threading.Event()

    def redact(text):
        reached.set()
        assert release.wait(PATIENCE / 2), "the event loop was blocked"
        return text

    write = asyncio.ensure_future(record(open_async(context, cleveragents.Settings(redact=redact)), choice))
    assert await asyncio.to_thread(reached.wait, PATIENCE), "the redactor was not called"
    release.set()
    context.answer = await write


@then("that task's write has returned a decision that chose {choice:Name}")
def check_written(context, choice):
    assert_same(context.answer.chosen_option, choice)


@when("{count:d} tasks each record a decision at once")
@in_loop
async def many_tasks(context, count):
    await asyncio.gather(*(record(context.aio) for _ in range(count)))


@then("the tasks' decisions are numbered {first:d} to {last:d}")
def check_numbers(context, first, last):
    for svc in views(context):
        assert_same([each.sequence_number for each in svc.list_decisions(PLAN)], list(range(first, last + 1)))


@then("the tasks have left the choices {choices:Name}")
def check_choices(context, choices):
    for svc in views(context):
        assert_same([each.chosen_option for each in svc.list_decisions(PLAN)], split(choices))


@then("the tasks have left a multiple of {size:d} decisions")
def check_multiple(context, size):
    for svc in views(context):
        assert_same(svc.count_decisions(PLAN) % size, 0, "the remainder")


@when("{count:d} tasks each add a turn to one conversation, and record it as context and as metadata")
@in_loop
async def share_conversation(context, count):
    messages = [{"turns": []}]

    async def speak(number):
        messages[0]["turns"].append(number)
        decision = await record(context.aio, context=messages, metadata=messages[0])
        return await context.aio.get_context(decision.decision_id), decision.metadata

    context.spoken = await asyncio.gather(*map(speak, range(count)))


@then("each task's context and metadata hold the turns up to its own, and no later one")
def check_conversation(context):
    for number, (seen, metadata) in enumerate(context.spoken):
        assert seen == [metadata] == [{"turns": list(range(number + 1))}], number


@when("{count:d} tasks each record two decisions in a transaction, and every other one fails")
@in_loop
async def many_transactions(context, count):
    context.succeeded = range(0, count, 2)
    await asyncio.gather(*(record_together(context.aio, str(n), str(n), fail=n % 2) for n in range(count)))


@then("only the pairs of the tasks that succeeded are there, each pair side by side")
def check_pairs(context):
    found = [int(each.chosen_option) for each in context.svc.list_decisions(PLAN)]
    assert found[::2] == found[1::2] and sorted(found[::2]) == list(context.succeeded), found


@when("a task records {outer:Name} in a transaction, starts a task that records {inner:Name}, and then fails")
@in_loop
async def child_task(context, outer, inner):
    async def child():
        await record(context.aio, inner)

    with suppress(InterruptedError):
        async with context.aio.transaction():
            await record(context.aio, outer)
            task = asyncio.create_task(child())
            await asyncio.wait([task], timeout=0.1)
            raise InterruptedError
    await task


@when(
    "an async transaction records {before:Name} and {after:Name},"
    " around an inner one that records {inner:Name} and fails"
)
@in_loop
async def nested_transactions(context, before, after, inner):
    async with context.aio.transaction():
        await record(context.aio, before)
        await record_together(context.aio, inner, fail=True)
        await record(context.aio, after)


@when("transactions of {size:d} decisions are cancelled at every point in turn, and one more is left to finish")
@in_loop
async def cancel_everywhere(context, size):
    choices = [str(number) for number in range(size)]
    for turns in range(40):
        task = asyncio.create_task(record_together(context.aio, *choices))
        for _ in range(turns):
            await asyncio.sleep(0.0001 * (turns % 2))
        # Twice, so that the clean-up after the first is interrupted too.
        for _ in range(2):
            task.cancel()
            await asyncio.sleep(0)
        with suppress(asyncio.CancelledError):
            await task
    await record_together(context.aio, *choices)


@when("a task that would record {choice:Name} is cancelled while it waits for a thread that records {held:Name}")
@in_loop
async def cancel_waiter(context, choice, held):
    async with plan_held(context.svc, held):
        waiter = asyncio.create_task(record_together(context.aio, choice))
        await asyncio.sleep(0.05)
        waiter.cancel()
        await asyncio.sleep(0.05)
    context.error = await error_of(waiter)
