from concurrent.futures import ThreadPoolExecutor, wait
from threading import Barrier

from behave import then, when
from support.phrases import PLAN, assert_same, assert_verifies, picture, record, views
from support.values import split, value_of
from support.vocabulary import perform

import cleveragents

IN_TRANSACTION = {"inside": True, "outside": False}


class Abandoned(Exception):
    pass


def in_thread(context, function, *arguments):
    pool = ThreadPoolExecutor(1)
    context.add_cleanup(pool.shutdown, wait=False)
    return pool.submit(function, *arguments)


@when("I enter a transaction block")
def enter_block(context):
    if "blocks" not in context:
        context.blocks, context.before_block = [], picture(context.svc)
        context.add_cleanup(lambda: [fail_block(context) for _ in list(context.blocks)])
    block = context.svc.transaction()
    block.__enter__()
    context.blocks.append(block)


@when("the transaction block ends")
def end_block(context):
    context.blocks.pop().__exit__(None, None, None)


@when("the transaction block raises an error")
def fail_block(context):
    assert not context.blocks.pop().__exit__(Abandoned, Abandoned(), None), "the error was swallowed"


@then("the store is as it was before the block")
def check_unchanged(context):
    assert all(picture(svc) == context.before_block for svc in views(context))


@then("the service says that it is {place:w} a transaction")
def check_in_transaction(context, place):
    for svc in views(context):
        assert_same(svc.in_transaction, IN_TRANSACTION[place], "in_transaction")


@then("the service tells another thread that it is {place:w} a transaction")
def check_in_transaction_elsewhere(context, place):
    answer = in_thread(context, lambda: context.svc.in_transaction).result(20)
    assert_same(answer, IN_TRANSACTION[place], "in_transaction")


@then("another thread gets these answers:")
def read_in_thread(context):
    for row in context.table:
        answer = in_thread(context, perform, context, f"ask for {row['request']}").result(20)
        assert_same(answer, value_of(context, row["answer"]), row["request"])


@when("another thread starts to {words}")
def start_thread(context, words):
    context.other_thread = in_thread(context, perform, context, words)
    # Long enough for a write that wrongly joins the block to have done so.
    wait([context.other_thread], 0.1)


@when("the other thread finishes")
def join_thread(context):
    context.other_thread.result(20)


@when("{count:d} threads share out these transaction blocks, each of which records in two plans:")
def run_blocks(context, count):
    svc = context.svc

    def write(plans):
        with svc.transaction():
            for plan_id in plans:
                record(svc, plan_id=plan_id)

    with ThreadPoolExecutor(count) as pool:
        blocks = [pool.submit(write, row.cells) for row in context.table]
    context.block_errors = [block.exception() for block in blocks]


@then("at least {count:d} of the blocks commit, and any other fails with a StorageError")
def check_blocks(context, count):
    errors = context.block_errors
    assert all(isinstance(each, cleveragents.StorageError | None) for each in errors), errors
    assert errors.count(None) >= count, "a deadlock may cost one of the two blocks, but not both"


@then("the plans {plans:Name} each hold one decision for each committed block, numbered without gaps")
def check_committed(context, plans):
    expected = list(range(context.block_errors.count(None)))
    for plan_id in split(plans):
        assert_same([each.sequence_number for each in context.svc.list_decisions(plan_id)], expected, plan_id)


@then("the histories of the plans {plans:Name} verify")
def check_histories(context, plans):
    for plan_id in split(plans):
        assert_verifies(context.svc, plan_id)


@when("at the same moment, {count:d} services {words}")
def race(context, count, words):
    start = Barrier(count)

    def call(svc):
        # A warm cache is the harder case: each believes that it knows the plan.
        svc.list_decisions(PLAN)
        start.wait(20)
        return perform(context, words, svc)

    with ThreadPoolExecutor(count) as pool:
        context.racers = [pool.submit(call, context.backend.open()) for _ in range(count)]
    context.answer = next((racer.result() for racer in context.racers if not racer.exception()), None)


@then("one call succeeds and the others get a {error:w}")
def one_winner(context, error):
    errors = [racer.exception() for racer in context.racers if racer.exception()]
    assert len(errors) == len(context.racers) - 1, errors
    assert all(type(each) is getattr(cleveragents, error) for each in errors), errors
    assert_verifies(context.svc)
