"""Plans of steps, their runs, their crashes and their effects.

A table of steps has the column step, and any of question, calls (a function of support/shop.py), input, keyword,
irreversible, async, inside (the key of an outer step) and only if (as in: route is "yes").
"""

import signal
import sys
from functools import partial

from behave import given, step, then, when
from support import plans
from support.phrases import PLAN, assert_same, assert_verifies, views
from support.plans import PlanRun, name_steps, rows_of, standing_step
from support.shop import Offer, PlainOffer, RushOffer, Shop
from support.values import split, value_of
from support.vocabulary import action, assert_all_refused, assert_error, assert_reads
from support.workers import PATIENCE, in_processes, in_threads, processes

RESULT_KINDS = {
    "a dict": dict,
    "an Offer": Offer,
    "a subclass of Offer that adds nothing": PlainOffer,
    "a subclass of Offer with a field of its own": RushOffer,
}

# The plan and the shop


@given("a plan of these steps:")
def write_plan(context):
    context.shop, context.plan_rows = Shop(context.tmp / "calls"), rows_of(context)


@step("the input of {key:Name} becomes {value:Value}")
def change_input(context, key, value):
    row_named(context, key).input = value(context)


def row_named(context, key):
    (row,) = (each for each in context.plan_rows if each.key == key)
    return row


@given("the shop's {function:Name} is down")
def break_function(context, function):
    context.shop.down.add(function)


@when("the shop is up again")
def mend_functions(context):
    context.shop.down.clear()


@then("the shop has just called {names:Name}")
@then("the shop has just called nothing")
def check_calls(context, names=""):
    assert_same(context.shop.take_calls(), split(names), "the shop")


@then("the shop has just called {names:Name} in some order")
def check_unordered_calls(context, names):
    assert_same(sorted(context.shop.take_calls()), sorted(split(names)), "the shop")


@then("the shop has just called {function:Name} {count:d} times")
def check_call_count(context, function, count):
    assert_same(context.shop.take_calls().count(function), count, f"the count of {function}")


# Runs


@action("run the plan")
@action("run the plan with {options:Fields}")
def run_plan(context, svc, options=()):
    context.plan_run = PlanRun(svc, context.shop, context.plan_rows, **dict(options))
    try:
        return context.plan_run.take_all().result
    finally:
        name_steps(context, svc)


@when("I run the plan {count:d} times")
def run_often(context, count):
    for _ in range(count):
        run_plan(context, context.svc)


@given("the plan has been run")
def run_beforehand(context):
    run_plan(context, context.svc)
    context.shop.take_calls()


@given("a run has begun with the steps {keys:Name}")
def begin_run(context, keys):
    context.plan_run = PlanRun(context.svc, context.shop, [row_named(context, key) for key in split(keys)]).take_all()
    name_steps(context, context.svc)
    context.shop.take_calls()


@when("that run goes on with these steps:")
def go_on(context):
    context.plan_run.rows = rows_of(context)
    context.plan_run.take_all()
    name_steps(context, context.svc)


@then("that run refuses each of these steps, and nothing changes:")
def check_bad_steps(context):
    assert_all_refused(context, [partial(context.plan_run.take, row) for row in rows_of(context)])


@then("the run ends in {expected:Value}")
def check_result(context, expected):
    assert_reads(context.plan_run.result, expected(context), "the run")


@then("the run ends in {expected:Value}, and so does a run by another service")
def check_result_everywhere(context, expected):
    check_result(context, expected)
    with_cold_cache = PlanRun(context.backend.open(), context.shop, context.plan_rows).take_all()
    assert_reads(with_cold_cache.result, expected(context), "the other service's run")


@then("as the input of {key:Name} changes, the runs of this service and then of another end in:")
def check_results_by_input(context, key):
    for svc in views(context):
        for row in context.table:
            row_named(context, key).input = value_of(context, row["input"])
            assert_reads(run_plan(context, svc), value_of(context, row["result"]), row["input"])


@then("the run fails with a {error:w}")
@then("the run fails with a {error:w} naming {naming:Name}")
def check_failure(context, error, naming=""):
    assert_error(context.error, error, naming, "the run")


@when("the caller adds {item:Value} to the {field:Name} that the run ended in")
def change_result(context, item, field):
    context.plan_run.result[field].append(item(context))


# Single steps


@then("the step {key:Name} gives {expected:Value}")
def check_step_value(context, key, expected):
    assert_reads(context.plan_run.steps[key].value, expected(context), key)


@then("the step {key:Name} was reused")
def check_reused(context, key):
    assert_same(context.plan_run.steps[key].reused, True, key)


@then("the step {key:Name} carries its decision as it now stands")
def check_step_decision(context, key):
    for svc in views(context):
        assert_same(context.plan_run.steps[key].decision, standing_step(svc, key), key)


@then("the step {key:Name} is recorded as failed, with an error that says {words:Name}")
def check_recorded_failure(context, key, words):
    for svc in views(context):
        outcome = standing_step(svc, key).outcome
        assert outcome.success is False and words in outcome.error, outcome


@then("the plan has {standing:d} standing steps")
@then("the plan has {standing:d} standing steps and {superseded:d} superseded")
def check_step_counts(context, standing, superseded=None):
    for svc in views(context):
        assert_same(len(svc.list_active(PLAN)), standing, "the count of standing steps")
        if superseded is not None:
            assert_same(len(svc.get_superseded(PLAN)), superseded, "the count of superseded steps")


@when("I take an action {key:Name}, whose function asks another service for the outcome of each decision")
def look_from_inside(context, key):
    other = context.backend.open()
    context.shop.look = lambda: [each.outcome for each in other.list_decisions(PLAN)]
    context.plan_run = PlanRun(context.svc, context.shop, [plans.Row(key, "look")]).take_all()


@given("a function whose return annotation is the model Offer")
@given("a function whose return annotation is the text {annotation:Name}")
def annotate_function(context, annotation=Offer):
    def fetch(kind):
        return RESULT_KINDS[kind](vendor="Acme", price=1.0)

    fetch.__annotations__["return"] = annotation
    context.annotated_function = fetch


@action("take a step in which that function returns {kind}")
def take_annotated_step(context, svc, kind):
    return svc.run(PLAN).act(kind, context.annotated_function, kind).value


@then("the step's value is a plain {kind:w} with {fields:Value}")
def check_value_type(context, kind, fields):
    assert_same(type(context.answer).__name__, kind, "the value's type")
    assert_reads(context.answer, fields(context), "the step")


# Crashes and races


@when("a worker process runs the plan and is killed {moment}")
def kill_worker(context, moment):
    """The moment is before or after "the welcome step", or entering or leaving a function of the shop."""
    arguments = (context.backend.url, context.shop, context.plan_rows, moment)
    worker = processes.Process(target=plans.run_until_killed, args=arguments)
    worker.start()
    context.add_cleanup(worker.kill)
    worker.join(PATIENCE)
    assert_same(worker.exitcode, -signal.SIGKILL, "the worker's exit")


@when("{count:d} worker processes race to run the plan for each of {orders:d} orders")
def race_processes(context, count, orders):
    context.orders = [f"order-{number}" for number in range(orders)]
    arguments = (context.backend.url, context.shop, context.plan_rows, context.orders)
    context.endings = {ending for own in in_processes(context, count, plans.race, *arguments) for ending in own}


@when("{count:d} threads race to run the plan for each of {orders:d} orders")
def race_threads(context, count, orders):
    context.orders, context.endings = [f"order-{number}" for number in range(orders)], set()
    context.add_cleanup(sys.setswitchinterval, sys.getswitchinterval())
    sys.setswitchinterval(1e-5)
    run = partial(plans.result_or_refusal, context.svc, context.shop, context.plan_rows)
    for order in context.orders:
        context.endings.update(in_threads(count, lambda _, order=order: run(order)))


@then("each racer's run ended in {result:Name} or was refused as a repeated effect")
def check_endings(context, result):
    assert context.endings <= {result, plans.REFUSED}, context.endings


@then("one more run of each order ends in {result:Name}")
def finish_orders(context, result):
    for order in context.orders:
        assert_same(PlanRun(context.svc, context.shop, context.plan_rows, order).take_all().result, result, order)


@then("each order has a history that verifies, and the standing steps {keys:Name}")
def check_orders(context, keys):
    for order in context.orders:
        assert_verifies(context.svc, order)
        assert_same(sorted(each.metadata["step"] for each in context.svc.list_active(order)), split(keys), order)
