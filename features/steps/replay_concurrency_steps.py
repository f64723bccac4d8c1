"""The buyer of replay_steps.py among other processes, threads and a store that takes no writes."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from behave import given, step, then, when
from support.forks import Child
from support.phrases import PLAN
from support.postgres import unprivileged
from support.replays.buyer import assert_lists, short
from support.replays.vendor import TASK
from support.workers import PATIENCE, service

from cleveragents import AsyncDecisionService, UnitOfWork

AS_ADVISED = {"keep": {"send_email"}, "repeat": {"get_quote"}}
LOCKS = {"sqlite": "BEGIN IMMEDIATE", "postgres": "BEGIN; LOCK TABLE cleveragents_entries IN EXCLUSIVE MODE"}


def rerun_as_advised(context):
    attempt = context.buyer.run_in(context.svc, "rerun", **AS_ADVISED)
    return attempt.error or attempt.ran


@step('another process {does} the buyer, and is inside "{call}"')
def start_process(context, does, call):
    def job(pause):
        context.buyer.shop.while_running = lambda running: running == call and pause()
        return {"records": lambda: context.buyer.record(context.svc), "re-runs": lambda: rerun_as_advised(context)}[
            does
        ]()

    context.child = Child(job).wait_for_pause()
    context.add_cleanup(context.child.kill)


@step("that process is killed")
def kill_process(context):
    context.child.kill()


@then("that process goes on to its end, having run {tools}")
def finish_process(context, tools):
    assert_lists(context.child.result(), tools)


@when("I open a re-run of the buyer, and another process gets through its own first")
def lose_the_race(context):
    child = Child(lambda pause: pause() and rerun_as_advised(context)).wait_for_pause()
    context.add_cleanup(child.kill)

    def program(block):
        child.result()
        context.standing_after_winner = context.svc.list_active(PLAN)
        return context.buyer.record(context.svc, block.user_turns)

    context.buyer.run_in(context.svc, "rerun", program, **AS_ADVISED)


@then("my re-run ran no tool, and the plan is as the other left it")
def check_loser(context):
    assert context.buyer.attempt.ran == [], context.buyer.attempt.ran
    assert context.svc.list_active(PLAN) == context.standing_after_winner


@given('a person will correct the text of "{said}" while "{call}" runs')
def correct_meanwhile(context, said, call):
    (target,) = [each for each in context.svc.list_active(PLAN) if short(each) == said]
    context.buyer.shop.while_running = lambda running: (
        running == call and context.svc.correct_decision(target.decision_id, "Order ink", "Changed my mind")
    )


@given('another program will lock the store while "{call}" runs')
def lock_meanwhile(context, call):
    context.svc = service(context.backend.url, timeout=0.2)
    context.add_cleanup(context.svc.close)
    # A SQLite connection keeps to the thread that made it.
    other = ThreadPoolExecutor(1)
    connection = other.submit(context.backend.connect).result()
    context.unlock = lambda: other.submit(connection.close).result()
    context.add_cleanup(other.shutdown)
    context.add_cleanup(context.unlock)
    context.buyer.shop.while_running = lambda running: (
        running == call and other.submit(connection.execute, LOCKS[context.backend.name]).result()
    )


@when("that program lets go of the store")
def unlock(context):
    context.unlock()


@when("a user who may only read the store replays the buyer")
def replay_read_only(context):
    backend, buyer = context.backend, context.buyer
    # Imports that happen on first use come now: the interpreter's folder may be closed to the other user.
    buyer.run_in(context.svc, "replay")
    context.svc.close()
    if backend.name == "postgres":
        backend.server.execute(
            f"ALTER DATABASE {backend.url.rpartition('/')[2]} SET default_transaction_read_only = on"
        )
    else:
        for path in context.tmp.iterdir():
            path.chmod(0o444)
        context.tmp.chmod(0o555)

    def job(_pause):
        if backend.name == "sqlite" and (account := unprivileged()):
            os.setgid(account["group"])
            os.setuid(account["user"])
        with service(backend.url) as svc:
            attempt = buyer.run_in(svc, "replay")
            with buyer.attempting(svc) as write:
                svc.record_decision(PLAN, "response", "May I write?", "Yes")
        assert "read-only" in str(write.error), write.error
        attempt.block = None
        return attempt

    buyer.attempt = Child(job).result()


@when("I re-run the buyer in a thread pool, {how}")
def rerun_in_pool(context, how):
    buyer, svc = context.buyer, context.svc
    workers_svc = context.backend.open() if how == "through a service of its own" else svc

    def program(block):
        through = [copy_context().run] if how == "with a copy of the context" else []
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(*through, buyer.record, workers_svc, block.user_turns).result()

    buyer.run_in(svc, "rerun", program)


@when('I replay the buyer while another thread has it order for the plan "{plan_id}"')
def replay_beside_live_run(context, plan_id):
    buyer, svc = context.buyer, context.svc
    in_tool, replayed = threading.Event(), threading.Event()
    buyer.shop.while_running = lambda call: (in_tool.set(), replayed.wait(PATIENCE))

    def program(block):
        with ThreadPoolExecutor(1) as pool:
            live = pool.submit(buyer.record, svc, [TASK], plan_id)
            try:
                assert in_tool.wait(PATIENCE)
                answers = buyer.record(svc, block.user_turns)
            finally:
                replayed.set()
            return answers + live.result()

    buyer.run_in(svc, "replay", program)


@then('the plan "{plan_id}" has {count:d} decisions of its own')
def check_other_plan(context, plan_id, count):
    assert sum(not each.reused_from for each in context.svc.list_decisions(plan_id)) == count


@when("I re-run the buyer on the async service, and replay it there twice at once")
def use_async_service(context):
    buyer = context.buyer

    async def through(block, svc):
        async with block as again:
            return await buyer.agent(svc).chat_async(again.user_turns, PLAN)

    async def program():
        async with AsyncDecisionService(unit_of_work=UnitOfWork(context.backend.url)) as svc:
            answers = await through(svc.rerun(PLAN, **AS_ADVISED), svc)
            first, second = await asyncio.gather(through(svc.replay(PLAN), svc), through(svc.replay(PLAN), svc))
        return answers + first + second

    with buyer.attempting(context.svc) as attempt:
        attempt.answers = asyncio.run(program())
