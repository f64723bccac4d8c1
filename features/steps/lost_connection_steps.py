import threading
import time
import traceback
from contextlib import ExitStack, suppress

from behave import given, then, when
from support.network import Proxy, find_pgbouncer, pgbouncer
from support.phrases import PLAN, assert_same, assert_verifies, noise, raises, record
from support.postgres import PostgresServer
from support.values import value_of
from support.vocabulary import perform
from support.workers import PATIENCE, assert_cache_is_true, in_threads, service

import cleveragents

PASSWORD = "hunter2"
# Holds each commit up once, so that a retry arrives while the server is still at it.
SLOW_COMMITS = """
CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF current_setting('test.dawdled', true) IS DISTINCT FROM 'yes' THEN
        PERFORM set_config('test.dawdled', 'yes', true), pg_sleep({seconds});
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER dawdle AFTER INSERT OR DELETE ON cleveragents_entries
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION dawdle()
"""


def cut(context, moment, action):
    proxy = context.proxy
    proxy.stays_down, proxy.moment = moment.startswith("for good "), moment.removeprefix("for good ")
    proxy.settled.clear()
    try:
        return action()
    finally:
        assert proxy.settled.wait(PATIENCE if proxy.moment is None else 0), "no commit was cut"


def end_block(context):
    context.blocks.pop().__exit__(None, None, None)


@given("my service reaches the server through a proxy")
@given("my service reaches the server through a proxy, and waits {timeout:d} s for it")
def use_proxy(context, timeout=30):
    context.proxy = Proxy(context.backend.server, context.backend.url)
    context.add_cleanup(context.proxy.close)
    context.svc = service(context.proxy.url.replace("@", f":{PASSWORD}@"), timeout=timeout)
    context.add_cleanup(context.svc.close)


@given("the server takes {seconds:g} s over each commit")
def slow_commits(context, seconds):
    context.backend.add_trigger(SLOW_COMMITS.format(seconds=seconds))


def described(context, words):
    """A decision as it now stands, or a plain value."""
    if words.startswith("the decision numbered "):
        return context.svc.list_decisions(PLAN)[int(words.split()[-1])]
    return perform(context, f"ask for {words}") if words.startswith("the decision ") else value_of(context, words)


@then("with the connection cut {moment} its commit, each of these changes is made exactly once:")
def check_once(context, moment):
    for row in context.table:
        before = context.svc.verify(PLAN).entries
        result = cut(context, moment, lambda row=row: perform(context, row["change"]))
        assert_same(context.svc.verify(PLAN).entries - before, int(row["entries"]), row["change"])
        assert_same(result, described(context, row["returns"]), row["change"])
        assert_cache_is_true(context.svc, context.backend.url)


@then("with the connection cut {moment} its commit, a run's second action is recorded and carried out once")
def check_action_once(context, moment):
    run, paid = context.svc.run("shop"), []

    def pay(amount):
        paid.append(amount)
        return run.act("receipt", str, amount)

    amount = run.act("price", abs, 5)
    step = cut(context, moment, lambda: run.act("pay", pay, amount, irreversible=True))
    _, payment, receipt = context.svc.list_decisions("shop")
    assert_same((paid, step.reused, payment.outcome.result), ([5], False, "5"))
    assert_same(receipt.parent_decision_id, payment.decision_id)


@then("with the connection cut {moment} its commit, ending the block succeeds")
def check_block_kept(context, moment):
    cut(context, moment, lambda: end_block(context))


@then("with the connection cut {moment} its commit, ending the block says that {words}")
def check_block_lost(context, moment, words):
    with raises(cleveragents.StorageError) as caught:
        cut(context, moment, lambda: end_block(context))
    assert words in str(caught[0]), caught[0]


@when("another service is set to make these changes the moment the commit lands:")
def act_meanwhile(context):
    other, changes = context.backend.open(), [row["change"] for row in context.table]
    context.proxy.meanwhile = lambda: [perform(context, change, other) for change in changes]


@when("the server ends all connections")
def end_connections(context):
    context.backend.sql(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )


@then("the next write in the block fails, and so does ending it")
def check_spoiled(context):
    with raises(cleveragents.StorageError):
        record(context.svc, plan_id="other")
    with raises(cleveragents.StorageError):
        end_block(context)


@then("recording with the connection cut {moment} its commit fails with an id to retry with")
def check_gives_up(context, moment):
    content = noise(20)
    with raises(cleveragents.StorageError) as caught:
        cut(context, moment, lambda: record(context.svc, content))
    shown = "".join(traceback.format_exception(caught[0]))
    assert PASSWORD not in shown and content not in shown, shown
    context.retry_id = caught[0].decision_id
    assert context.retry_id in str(caught[0]) and "may have been kept" in str(caught[0]), caught[0]


@then("retrying with that id once the server is back {outcome}")
def check_retry(context, outcome):
    context.proxy.down, recorded = False, None
    with suppress(cleveragents.DuplicateDecisionError):
        recorded = record(context.svc, decision_id=context.retry_id)
    assert_same("records it" if recorded else "finds it already in use", outcome)
    assert_same(context.svc.get_decision(context.retry_id).sequence_number, 2)


@when("{count:d} threads record on a server that is restarted once cleanly and once by a crash")
def restart_under_load(context, count):
    server = PostgresServer(durable=False).start()
    context.add_cleanup(server.close)
    context.backend.url = server.fresh_database()
    svc, made, done = context.backend.reopen(), [], threading.Event()

    def wait_for_more():
        goal, deadline = len(made) + 20, time.monotonic() + PATIENCE
        while len(made) < goal and not done.wait(0.005):
            assert time.monotonic() < deadline, "the writers did not come back"

    def take_part(number):
        try:
            for mode in ("fast", "immediate") if number == count else ():
                wait_for_more()
                server.restart(mode)
            while number < count and not done.wait(0.002):
                # Every other one takes the locked path, which a large context needs.
                made.append(record(svc, context=[noise(3000, len(made))] if number % 2 else None))
                assert svc.count_decisions(PLAN)
            wait_for_more()
        finally:
            done.set()

    in_threads(count + 1, take_part)
    context.acknowledged = made


def in_bounced_threads(context, job):
    """`job(svc, number)` in a thread for each service that goes through PgBouncer."""
    return in_threads(len(context.bounced), lambda number: job(context.bounced[number], number))


@given("an empty database behind PgBouncer in transaction mode")
def start_pgbouncer(context):
    if not find_pgbouncer():
        context.scenario.skip("PgBouncer is not installed")
        return
    context.direct_url, stack = context.backend.empty_url(), ExitStack()
    context.add_cleanup(stack.close)
    context.bounced_url = stack.enter_context(pgbouncer(context.backend.server, context.direct_url))


@when("{threads:d} threads each open it and record {count:d} decisions with large contexts in a plan of their own")
def record_through_pgbouncer(context, threads, count):
    """The count should pass the five repeats after which psycopg would prepare a statement."""
    context.bounced = [service(context.bounced_url) for _ in range(threads)]
    context.add_cleanup(in_bounced_threads, context, lambda svc, _: svc.close())

    def fill(svc, number):
        return [record(svc, plan_id=f"plan-{number}", context=[noise(9000), n]).decision_id for n in range(count)]

    context.bounced_ids = in_bounced_threads(context, fill)


@when("each of those threads, in one transaction, records in a common plan and corrects its second decision")
def correct_through_pgbouncer(context):
    def correct(svc, number):
        with svc.transaction():
            record(svc)
            svc.correct_decision(context.bounced_ids[number][1], f"walrus{number}", "wrong")

    in_bounced_threads(context, correct)


@when("each of those threads erases its first decision")
def erase_through_pgbouncer(context):
    in_bounced_threads(context, lambda svc, number: svc.delete_decision(context.bounced_ids[number][0]))


@then("through PgBouncer each thread reads back its other contexts, and a search finds only its correction")
def check_bounced_reads(context):
    def check(svc, number):
        for place, decision_id in enumerate(context.bounced_ids[number][1:], 1):
            assert_same(svc.get_context(decision_id), [noise(9000), place])
        assert_same([each.chosen_option for each in svc.search_decisions(f"walrus{number}")], [f"walrus{number}"])

    in_bounced_threads(context, check)


@then("through PgBouncer each thread's history verifies")
def check_bounced_histories(context):
    in_bounced_threads(context, lambda svc, number: assert_verifies(svc, f"plan-{number}"))


@then("the server itself holds plans of {counts:Value} decisions")
def check_direct(context, counts):
    with service(context.direct_url) as svc:
        assert_same([plan.count for plan in svc.list_plans()], counts(context))
