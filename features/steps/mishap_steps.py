import random
import sys
import time
from contextlib import closing, contextmanager, suppress

import sqlalchemy
from behave import then
from support import mishaps
from support.phrases import assert_same, raises, record
from support.workers import PATIENCE, Worker, processes, service

import cleveragents

MIB = 2**20
SYNCING = {"sqlite": ("PRAGMA synchronous", 2), "postgres": ("SHOW synchronous_commit", "on")}
DISK_FULL = """
CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
CREATE TRIGGER full_disk BEFORE INSERT ON cleveragents_entries EXECUTE FUNCTION full_disk()
"""


@contextmanager
def between(start, end):
    start()
    yield
    end()


def survive(context, trouble, words, **options):
    with service(context.backend.url, **options) as svc:
        mishaps.survive(svc, context.backend.url, trouble, words)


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


@then("{count:d} writers killed at random moments lose nothing acknowledged and leave nothing half written")
def check_kills(context, count):
    chance = random.Random(0)
    for plan_id in (f"plan-{number}" for number in range(count)):
        acknowledged = kill_a_writer(context, plan_id, chance.uniform(0, 0.1))
        # Opened afresh, so that it is this service that recovers the log.
        with service(context.backend.url, scrub_on_close=False) as svc:
            mishaps.record_named(svc, plan_id, "afterwards")
            mishaps.assert_nothing_half_done(svc, plan_id)
            for change, decision_id in acknowledged:
                if change == "erased":
                    with raises(cleveragents.DecisionNotFoundError):
                        svc.get_decision(decision_id)
                else:
                    assert svc.get_decision(decision_id).outcome or change == "recorded"


@then("the service's own connection waits for the disk at each commit")
def check_sync(context):
    setting, expected = SYNCING[context.backend.name]
    with closing(cleveragents.UnitOfWork(context.backend.url)) as store, store.transaction() as transaction:
        transaction.begin()
        assert_same(transaction.sql.command(setting), [(expected,)], setting)


@then("after each of {count:d} interrupts at random moments, the cache equals the store and writing goes on")
def check_interrupts(context, count):
    Worker(context, mishaps.write_under_interrupts, context.backend.url, count).result(patience=PATIENCE + count)


@then('in a process whose files may not grow, writes fail with "{words}" until they may')
def check_size_limit(context, words):
    context.svc.close()
    Worker(context, mishaps.run_out_of_space, context.backend.url, words).result()


@then('on a database with no pages left, writes fail with "{words}" until it has some')
def check_page_limit(context, words):
    engine = sqlalchemy.create_engine(context.backend.url, pool_size=1, max_overflow=0)
    context.add_cleanup(engine.dispose)

    def allow(pages):
        with engine.connect() as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {pages}")

    with service(engine) as svc:
        mishaps.survive(svc, context.backend.url, between(lambda: allow(1), lambda: allow(10**6)), words)


@then('while the server answers inserts with disk_full, writes fail with "{words}"')
def check_server_full(context, words):
    sql = context.backend.sql
    survive(context, between(lambda: sql(DISK_FULL), lambda: sql("DROP FUNCTION full_disk CASCADE")), words)


@then('for an ordinary user with a read-only file, writes fail with "{words}" until it is writable')
def check_read_only_file(context, words):
    context.svc.close()
    Worker(context, mishaps.lose_the_right_to_write, context.backend.path, words).result()


@then('while new connections are read-only, writes fail with "{words}"')
def check_read_only_server(context, words):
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
        mishaps.survive(svc, context.backend.url, between(fail_over, promote), words)


@then('while another service\'s transaction holds the plan, writes fail with "{words}"')
def check_long_transaction(context, words):
    @contextmanager
    def held():
        with context.svc.transaction():
            record(context.svc)
            yield

    survive(context, held(), words, timeout=0.1)


@then('while another program holds SQLite\'s lock, writes fail with "{words}"')
def check_foreign_lock(context, words):
    with closing(context.backend.connect()) as other:
        survive(context, between(lambda: other.execute("BEGIN IMMEDIATE"), other.rollback), words, timeout=0.1)


@then(
    "recording and reading {decisions:d} decisions over {plans:d} plans"
    " takes at most a cache of {cache:d} MiB and {constant:d} MiB more"
)
def check_memory(context, decisions, plans, cache, constant):
    worker = Worker(context, mishaps.fill, context.backend.url, decisions, plans, cache * MIB)
    growth = worker.result(patience=PATIENCE + decisions / 100) / MIB
    print(f"resident memory grew by {growth:.1f} MiB", file=sys.__stdout__)
    assert growth <= cache + constant, f"{growth:.1f} MiB"
