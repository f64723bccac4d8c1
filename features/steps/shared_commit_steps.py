import asyncio
import random
import struct
from contextlib import suppress
from pathlib import Path

import sqlalchemy
from behave import given, then, when
from support import crowds
from support.phrases import UNKNOWN, assert_same, assert_verifies, picture, record
from support.workers import PATIENCE, Worker, in_processes, processes, service

import cleveragents

POISON = {
    "sqlite": """
        CREATE TRIGGER poison BEFORE INSERT ON cleveragents_entries WHEN new.body LIKE '%{0}%'
        BEGIN SELECT RAISE(ABORT, 'not wanted here'); END
    """,
    "postgres": "ALTER TABLE cleveragents_entries ADD CHECK (strpos(body, '{0}') = 0)",
}


def commits_so_far(backend):
    if backend.name == "postgres":
        return backend.sql("SELECT count(DISTINCT xmin::text) FROM cleveragents_entries")[0][0]
    # A frame of the log that ends a commit has the database's size: sqlite.org/fileformat.html#wal_file_format.
    log = Path(f"{backend.path}-wal").read_bytes()
    page_size, salts = struct.unpack_from(">8xI4x8s", log)
    frames = (struct.unpack_from(">4xI8s", log, at) for at in range(32, len(log), 24 + page_size))
    return sum(1 for size, own_salts in frames if size and own_salts == salts)


def note_commits(context):
    if context.backend.name == "sqlite":
        # Emptied, so that the log does not start again half way through the count.
        context.backend.sql("PRAGMA wal_checkpoint(TRUNCATE)")
    context.commits_before = 0 if context.backend.name == "sqlite" else commits_so_far(context.backend)


def calls_in_table(context):
    rows = [row for row in context.table for _ in range(int(row["callers"]))]
    context.expected_errors = [row.get("error", "") for row in rows]
    return [row["call"] for row in rows]


@given('the database refuses any entry that says "{word}"')
def refuse_word(context, word):
    context.backend.sql(POISON[context.backend.name].format(word))


@given("the callers' service is on a host's Engine")
def use_host_engine(context):
    engine = sqlalchemy.create_engine(context.backend.url)
    context.add_cleanup(engine.dispose)
    context.svc.list_plans()
    context.svc = service(engine)


@when("these calls are made while no write can go ahead:")
def line_up(context):
    calls = calls_in_table(context)
    context.made = crowds.line_up(context.svc, context.backend.url, calls, lambda: note_commits(context))


@when("these calls are made while no write can go ahead, with room on the disk for {megabytes:d} MB:")
def line_up_with_room(context, megabytes):
    calls = calls_in_table(context)
    context.made = Worker(context, crowds.line_up_with_room, context.backend.url, calls, megabytes * 10**6).result()


@when("these calls are made while no write can go ahead, and the connection is cut {moment} the first commit:")
def line_up_and_cut(context, moment):
    proxy, calls = context.proxy, calls_in_table(context)
    context.made = crowds.line_up(context.svc, context.backend.url, calls, lambda: setattr(proxy, "moment", moment))
    assert proxy.settled.wait(PATIENCE), "no commit was cut"


@when("{count:d} callers record under the same new id while no write can go ahead")
def line_up_for_one_id(context, count):
    table = {"claim": (lambda caller: caller.record(decision_id=UNKNOWN), 1)}
    context.made = crowds.line_up(context.svc, context.backend.url, ["claim"] * count, lambda: None, table)


@when("{count:d} tasks each record a decision while no write can go ahead")
def line_up_tasks(context, count):
    plans = [f"plan-{number}" for number in range(count)]

    async def main():
        store = cleveragents.UnitOfWork(context.backend.url)
        async with cleveragents.AsyncDecisionService(unit_of_work=store) as svc:
            await asyncio.gather(*(record(svc, plan_id=plan_id) for plan_id in plans))
            with crowds.writes_held(svc.sync) as wait_for:
                calls = asyncio.gather(*(record(svc, plan_id=plan_id) for plan_id in plans))
                await asyncio.to_thread(wait_for, count)
                note_commits(context)
            await calls

    context.svc.list_plans()  # Its connection keeps the log from being removed.
    asyncio.run(main())
    context.made = [crowds.Made(plan_id, 1, 1, "") for plan_id in plans]
    context.expected_errors = [""] * count


@when("I record a decision while every lane to the server is stuck")
def record_past_stuck_lanes(context):
    context.svc.list_plans()
    with crowds.writes_held(context.svc, lane_patience=0.01):
        record(context.svc)


def check_kept(context):
    with service(context.backend.url) as cold:
        for made in context.made:
            assert_verifies(cold, made.plan_id)
            added = cold.verify(made.plan_id).entries - made.entries_before
            assert_same(added, 0 if made.error else made.adds, f"the entries added to {made.plan_id}")
        assert picture(context.svc) == picture(cold), "the cache differs from the database"


@then("every call succeeded and is kept once")
@then("each call with an error raised it and changed nothing, and each of the others is kept once")
def check_calls(context):
    assert_same([made.error for made in context.made], context.expected_errors, "the errors")
    check_kept(context)


@then("one of those calls is kept, and the others raised a {error}")
def check_one_kept(context, error):
    assert_same(sorted(made.error for made in context.made), ["", *[error] * (len(context.made) - 1)], "the errors")
    check_kept(context)


@then("the calls took {count:d} commit")
@then("the calls took {count:d} commits")
def check_commits(context, count):
    assert_same(commits_so_far(context.backend) - context.commits_before, count, "the number of commits")


@when("a process with {count:d} such threads is killed at a random moment, {times:d} times over")
def kill_crowds(context, count, times):
    chance, context.told = random.Random(0), []
    for turn in range(times):
        ours, theirs = processes.Pipe(duplex=False)
        with ours:
            with theirs:
                worker = Worker(context, crowds.work_until_killed, context.backend.url, f"turn-{turn}", count, theirs)
            for _ in range(chance.randrange(4 * count, 12 * count)):
                assert ours.poll(PATIENCE)
                context.told.append(ours.recv())
            worker.kill()
            with suppress(EOFError):
                while True:
                    context.told.append(ours.recv())


@when("the main thread writes beside {count:d} such threads, and is interrupted at {times:d} random moments")
def interrupt_in_crowd(context, count, times):
    worker = Worker(context, crowds.work_under_interrupts, context.backend.url, count, times)
    context.told = worker.result(PATIENCE + times)


@when("the main thread forks {children:d} children beside {count:d} such threads, and each child has a few too")
def fork_in_crowd(context, children, count):
    context.told = Worker(context, crowds.work_across_forks, context.backend.url, count, children, context.tmp).result()


@when("{number:d} processes, each with {count:d} such threads, go on until every thread has had its share")
def compete_in_crowds(context, number, count):
    shares = processes.RawArray("i", number)
    told = in_processes(context, number, crowds.work_for_a_share, context.backend.url, count, shares)
    context.told = [answer for own in told for answer in own]


@then("every decision and outcome that a thread had been told of is in the store, and each plan verifies")
def check_told(context):
    svc, stored = context.svc, {}
    for plan in svc.list_plans():
        assert_verifies(svc, plan.plan_id)
        stored |= {each.decision_id: bool(each.outcome) for each in svc.iter_decisions(plan.plan_id, results=False)}
    assert context.told
    for decision_id, is_finished in context.told:
        assert decision_id in stored and stored[decision_id] >= is_finished, f"{decision_id} is lost"
