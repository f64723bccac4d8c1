"""A payment that meets a locked store, a timeout, other workers or a lost record."""

import asyncio
import logging
import threading
import time
from logging.handlers import BufferingHandler
from unittest import TestCase
from unittest.mock import patch

from behave import given, then, when
from support import payments
from support.payments import RECEIPT, Bank
from support.phrases import PLAN, assert_same, names_of, raises
from support.plans import PlanRun, name_steps, standing_step
from support.values import split
from support.vocabulary import assert_error
from support.workers import PATIENCE, in_processes, in_threads, processes, service

import cleveragents


def bank(context, meanwhile=None):
    return Bank(context.tmp / "ledger", meanwhile)


def pay_in_trouble(context, svc, trouble):
    def meanwhile():
        name_steps(context, context.svc)
        trouble()

    with raises(Exception, "the payment") as caught:
        bank(context, meanwhile).take_step(svc)
    context.error = caught[0]


@when("another program takes SQLite's lock while the payment is made")
def pay_while_locked(context):
    context.payer, context.lock_holder = service(context.backend.url, timeout=0.4), context.backend.connect()
    context.add_cleanup(context.payer.close)
    context.add_cleanup(context.lock_holder.close)
    pay_in_trouble(context, context.payer, lambda: context.lock_holder.execute("BEGIN IMMEDIATE"))


@when("another service deletes the plan while the payment is made")
def pay_while_deleted(context):
    pay_in_trouble(context, context.svc, lambda: context.backend.open().delete_plan(PLAN))


@when("the other program gives up the lock")
def unlock(context):
    context.lock_holder.execute("ROLLBACK")


@when("the other program gives up the lock, and the payment is at once settled by hand as {result:Name}")
def settle_first(context, result):
    context.warnings, logger = BufferingHandler(100), logging.getLogger("cleveragents")
    logger.addHandler(context.warnings)
    context.add_cleanup(logger.removeHandler, context.warnings)
    decision_id, write = names_of(context)["pay"], context.payer._backend.write
    record, settled = write.record_outcome, threading.Event()
    # The payer's next try would race with the other outcome, so it is made to wait.
    with patch.object(write, "record_outcome", lambda *args: settled.wait(10) and record(*args)):
        context.lock_holder.execute("ROLLBACK")
        context.svc.record_outcome(decision_id, success=True, result=result)
        settled.set()
    context.payer.close()


@then("the paying service has logged {count:d} warning that names the payment's decision and not {secret:Name}")
def check_warned(context, count, secret):
    lines = {record.getMessage() for record in context.warnings.buffer}
    assert len(lines) == count, lines
    assert all(names_of(context)["pay"] in line and secret not in line for line in lines), lines


@when("the paying service closes")
def close_payer(context):
    context.payer.close()


@then("closing the paying service logs an error that names the payment's decision")
def check_logged_loss(context):
    with TestCase().assertLogs("cleveragents", "ERROR") as logged:
        context.payer.close()
    assert names_of(context)["pay"] in logged.output[0], logged.output


@then("the payment raises an UnrecordedOutcomeError with its decision's id and the result {result:Name}")
def check_unrecorded(context, result):
    assert_error(context.error, "UnrecordedOutcomeError")
    assert_same((context.error.decision_id, context.error.result), (names_of(context)["pay"], result), "the error")


@then("the payment's error says {said:Name}, and not {unsaid:Name}")
def check_wording(context, said, unsaid):
    assert said in str(context.error) and unsaid not in str(context.error), context.error


@then("the payment is recorded with the result {result:Name}")
def check_recorded(context, result):
    outcome = standing_step(context.svc, "pay").outcome
    assert_same(outcome and (outcome.success, outcome.result), (True, result), "the outcome")


@then("the payment comes to be recorded with the result {result:Name}")
def await_recorded(context, result):
    deadline = time.monotonic() + PATIENCE
    while standing_step(context.svc, "pay").outcome is None and time.monotonic() < deadline:
        time.sleep(0.01)
    check_recorded(context, result)


@then("paying again, even with leave to repeat, reuses {result:Name}")
def check_payment_reused(context, result):
    step = bank(context).take_step(context.svc, {"pay"})
    assert_same((step.reused, step.value), (True, result), "the payment")


@then("paying again is refused, naming {words:Name}")
def check_payment_refused(context, words, repeat=()):
    with raises(cleveragents.RepeatedEffectError, "the payment") as caught:
        bank(context).take_step(context.svc, repeat)
    assert words in str(caught[0]), caught[0]


@then("paying again with leave to repeat is refused, naming {words:Name}")
def check_repeat_refused(context, words):
    check_payment_refused(context, words, {"pay"})


@then("the money has moved {count:d} time")
def check_ledger(context, count):
    assert_same(len(bank(context).ledger.read_text().split()), count, "the count of payments")


# Timeouts


@when("asyncio.timeout fires while the payment is made in a thread")
def time_out(context):
    url, context.may_return, context.loop = context.backend.url, threading.Event(), asyncio.Runner()
    context.payer = cleveragents.AsyncDecisionService(unit_of_work=url and cleveragents.UnitOfWork(url))
    if url is None:
        context.svc = context.payer.sync
    context.add_cleanup(context.loop.close)
    context.add_cleanup(lambda: context.loop.run(context.payer.close()))
    context.add_cleanup(context.may_return.set)

    async def pay():
        loop = asyncio.get_running_loop()

        def hang():
            loop.call_soon_threadsafe(timeout.reschedule, 0)
            context.may_return.wait(PATIENCE)

        async with asyncio.timeout(None) as timeout:
            await bank(context, hang).take_step(context.payer)

    with raises(TimeoutError, "the payment"):
        context.loop.run(pay())
    name_steps(context, context.svc)


@when("the payment's function returns")
def let_return(context):
    context.may_return.set()


@when("the payment's function returns only once the async service is closing")
def close_before_return(context):
    async def close():
        closed = asyncio.ensure_future(context.payer.close())
        # Long enough for a service that does not wait to have closed.
        await asyncio.wait([closed], timeout=0.3)
        context.may_return.set()
        await closed

    context.loop.run(close())


# Workers


@given("the payment has failed once")
def fail_once(context):
    down = bank(context)
    down.is_down = True
    with raises(ConnectionError):
        down.take_step(context.svc)


@when("{count:d} {kind:w} pay at once with leave to repeat, and the payment lasts until the others have ended")
def race_to_pay(context, count, kind):
    ledger = bank(context).ledger
    if kind == "threads":
        start, finish = (threading.Barrier(count, timeout=PATIENCE) for _ in range(2))
        context.endings = in_threads(count, lambda _: payments.race(context.svc, ledger, start, finish))
    else:
        finish = processes.Barrier(count, timeout=PATIENCE)
        context.endings = in_processes(context, count, payments.race_in_process, context.backend.url, ledger, finish)


@then("{paid:d} of them paid, and {refused:d} were refused because the step is still running")
def check_racers(context, paid, refused):
    counts = context.endings.count(RECEIPT), sum("is still running" in each for each in context.endings)
    assert_same(counts, (paid, refused), context.endings)


# Lost records


@when("another worker runs the steps {keys:Name}")
def run_elsewhere(context, keys):
    rows = {row.key: row for row in context.plan_rows}
    PlanRun(context.backend.open(), context.shop, [rows[key] for key in split(keys)]).take_all()


@when("the run that was under way reaches the step {key:Name}")
def reach_step(context, key):
    context.plan_run.take(next(row for row in context.plan_rows if row.key == key))


@when("I move to a new store, by an export that does not hold {text:Name}")
def move_by_export(context, text):
    path = context.tmp / "plan.jsonl"
    cleveragents.export_plan(context.svc, PLAN, path)
    assert text not in path.read_text()
    context.svc = context.backend.another().svc
    cleveragents.import_file(context.svc, path)
