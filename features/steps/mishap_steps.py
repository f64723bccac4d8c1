import json
import random
import sys
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import sqlalchemy
from behave import given, then, when
from support import mishaps
from support.phrases import assert_same, assert_verifies, noise, raises, record
from support.workers import PATIENCE, Worker, processes, service

import cleveragents

MIB = 2**20
DISK_FULL = """
CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
CREATE TRIGGER full_disk BEFORE INSERT ON cleveragents_entries EXECUTE FUNCTION full_disk()
"""


@contextmanager
def between(start, end):
    start()
    yield
    end()


def try_writes(context, trouble, **options):
    with service(context.backend.url, **options) as svc:
        context.attempts = mishaps.try_writes(svc, context.backend.url, trouble)


def kill_a_writer(context, plan_id, after):
    """All that it had acknowledged."""
    ours, theirs = processes.Pipe(duplex=False)
    with ours:
        with theirs:
            writer = Worker(context, mishaps.write_until_killed, context.backend.url, plan_id, theirs)
        assert ours.poll(PATIENCE)
        time.sleep(after)
        writer.kill()
        acknowledged = [ours.recv()]
        with suppress(EOFError):
            while True:
                acknowledged.append(ours.recv())
    return acknowledged


@when("{count:d} writers are killed at random moments, and after each a new service writes to its plan")
def kill_writers(context, count):
    chance, context.killed_writers = random.Random(0), {}
    for plan_id in (f"plan-{number}" for number in range(count)):
        context.killed_writers[plan_id] = kill_a_writer(context, plan_id, chance.uniform(0, 0.1))
        # Opened afresh, so that it is this service that recovers the log.
        with service(context.backend.url, scrub_on_close=False) as svc:
            mishaps.record_named(svc, plan_id, "afterwards")


@then("every change that a killed writer acknowledged is in the store")
def check_nothing_lost(context):
    for acknowledged in context.killed_writers.values():
        for change, decision_id in acknowledged:
            if change == "erased":
                with raises(cleveragents.DecisionNotFoundError):
                    context.svc.get_decision(decision_id)
            else:
                assert context.svc.get_decision(decision_id).outcome or change == "recorded"


@then("no killed writer left a transaction, a correction or a context half written")
def check_kills(context):
    for plan_id in context.killed_writers:
        assert_same(mishaps.half_written(context.svc, plan_id), [], plan_id)


@when("the library begins a transaction on a connection of its own")
def begin_own_transaction(context):
    stack = ExitStack()
    context.add_cleanup(stack.close)
    store = stack.enter_context(closing(cleveragents.UnitOfWork(context.backend.url)))
    context.own_transaction = stack.enter_context(store.transaction())
    context.own_transaction.begin()


@then('that connection answers "{query}" with {answer}')
def check_setting(context, query, answer):
    assert_same(context.own_transaction.sql.command(query), [(json.loads(answer),)], query)


@when("a writer is interrupted at {count:d} random moments, and after each another service writes, and then it does")
def interrupt_writer(context, count):
    writer = Worker(context, mishaps.write_under_interrupts, context.backend.url, count)
    context.interrupts = writer.result(patience=PATIENCE + count)


@then("no interrupt left a transaction open")
def check_none_open(context):
    assert_same(context.interrupts.left_open, [])


@then("no interrupt left a transaction, a correction or a context half written")
def check_none_half_written(context):
    assert_same(context.interrupts.half_written, [])


@then("after each interrupt the writer's cache equalled the store")
def check_none_stale(context):
    assert_same(context.interrupts.stale_cache, [])


@given("the store already holds a decision with a context")
def record_first(context):
    record(context.svc, context=["first " * 500])


@when("each kind of write is tried while the process may not make a file grow, and again afterwards")
def limit_file_size(context):
    context.svc.close()
    context.attempts = Worker(context, mishaps.run_out_of_space, context.backend.url).result()


@when("each kind of write is tried while the database has no pages left, and again afterwards")
def limit_pages(context):
    engine = sqlalchemy.create_engine(context.backend.url, pool_size=1, max_overflow=0)
    context.add_cleanup(engine.dispose)

    def allow(pages):
        with engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {pages}")

    with service(engine) as svc:
        context.attempts = mishaps.try_writes(svc, context.backend.url, between(lambda: allow(1), lambda: allow(10**6)))


@when("each kind of write is tried while the server reports a full disk, and again afterwards")
def fill_server(context):
    sql = context.backend.sql
    try_writes(
        context, between(lambda: context.backend.add_trigger(DISK_FULL), lambda: sql("DROP FUNCTION full_disk CASCADE"))
    )


@when("each kind of write is tried while the file is read-only for an ordinary user, and again afterwards")
def protect_file(context):
    context.svc.close()
    context.attempts = Worker(context, mishaps.lose_the_right_to_write, context.backend.path).result()


@when("each kind of write is tried while the server is read-only after a failover, and again afterwards")
def protect_server(context):
    name, execute = context.backend.url.rpartition("/")[2], context.backend.server.execute

    def fail_over():
        execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        execute(f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '{name}'")

    def promote():
        execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
        # The connection that is still read-only fails once and is not used again.
        with suppress(cleveragents.StorageError):
            record(svc)

    with service(context.backend.url) as svc:
        context.attempts = mishaps.try_writes(svc, context.backend.url, between(fail_over, promote))


@when("each kind of write is tried while another service's transaction holds the plan, and again afterwards")
def hold_plan(context):
    @contextmanager
    def held():
        with context.svc.transaction():
            record(context.svc)
            yield

    try_writes(context, held(), timeout=0.1)


@when("each kind of write is tried while another program holds SQLite's lock, and again afterwards")
def hold_file(context):
    with closing(context.backend.connect()) as other:
        try_writes(context, between(lambda: other.execute("BEGIN IMMEDIATE"), other.rollback), timeout=0.1)


@then('each write in the trouble failed with a StorageError that says "{words}" and quotes no content')
def check_write_errors(context, words):
    for error in context.attempts.errors_in_trouble:
        assert isinstance(error, cleveragents.StorageError), repr(error)
        assert words in str(error) and noise(20) not in str(error), error


@then("no write in the trouble changed anything")
def check_nothing_changed(context):
    assert not any(context.attempts.changed_in_trouble), context.attempts.changed_in_trouble


@then("each write afterwards succeeded, and the cache equalled the store")
def check_recovery(context):
    assert not any(context.attempts.errors_afterwards), context.attempts.errors_afterwards
    assert context.attempts.cache_is_true, "the cache differs from the database"
    assert_verifies(context.backend.open())


@when("a process with a cache of {cache:d} MiB records and reads {decisions:d} decisions over {plans:d} plans")
def fill_store(context, cache, decisions, plans):
    worker = Worker(context, mishaps.fill, context.backend.url, decisions, plans, cache * MIB)
    context.cache_mib, context.growth_mib = cache, worker.result(patience=PATIENCE + decisions / 100) / MIB
    print(f"resident memory grew by {context.growth_mib:.1f} MiB", file=sys.__stdout__)


@then("its memory has grown by at most the cache and {constant:d} MiB more")
def check_memory(context, constant):
    assert context.growth_mib <= context.cache_mib + constant, f"{context.growth_mib:.1f} MiB"
