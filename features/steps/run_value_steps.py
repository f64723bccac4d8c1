"""The functions, arguments and results of steps. support/till.py has the samples."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from behave import given, then, when
from support import tagged_order
from support.leaks import stored_texts
from support.phrases import PLAN, assert_same, names_of, raises
from support.plans import PlanRun, name_steps
from support.till import BINDINGS, HOLDERS, VALUES, assert_identical
from support.values import split
from support.vocabulary import action
from support.workers import PATIENCE

from cleveragents import BusinessRuleViolation

RELEASED_STEPS = Path(__file__).parents[1] / "fixtures" / "steps-0.1.0.sqlite"

# The same work


@action("take the step {key:Name}, with {amount:d} bound as {binding}")
def take_bound_step(context, svc, key, amount, binding):
    return svc.run(PLAN).act(key, BINDINGS[binding](amount))


@action("take the irreversible step {key:Name}, with {amount:d} bound as {binding}")
def take_bound_effect(context, svc, key, amount, binding):
    return svc.run(PLAN).act(key, BINDINGS[binding](amount), irreversible=True)


@action("pass the step {first:Name}, which gives {text:Name}, to the step {second:Name} inside a {holder}")
def pass_inside(context, svc, first, text, second, holder):
    run, (wrap, unwrap) = svc.run(PLAN), HOLDERS[holder]
    step = run.act(second, lambda held: "".join(unwrap(held)), wrap(run.act(first, str, text)))
    name_steps(context, svc)
    return step


@then("that step ran, and gives {expected:Value}")
def check_ran(context, expected):
    assert_same((context.answer.reused, context.answer.value), (False, expected(context)), "the step")


@then("that step was reused, and gives {expected:Value}")
def check_was_reused(context, expected):
    assert_same((context.answer.reused, context.answer.value), (True, expected(context)), "the step")


@given("the database in which release 0.1.0 ran the program with a tagged order")
def copy_released_steps(context):
    context.order_database = shutil.copy(RELEASED_STEPS, context.tmp)


@then("the program with a tagged order prints, each time in a new process:")
def check_restarts(context):
    database = context.order_database if "order_database" in context else context.backend.url
    for row in context.table:
        command = [sys.executable, "-P", tagged_order.__file__, database, row["amount"]]
        environment = os.environ | {"PYTHONHASHSEED": row["hash seed"]}
        printed = subprocess.check_output(command, env=environment, text=True, timeout=PATIENCE)
        assert_same(printed.strip(), row["prints"], row.cells)


# Results


@given("the values that real functions return")
def name_values(context):
    names_of(context).update({name: make() for name, make in VALUES.items()})


@when("an irreversible charge returns its id and {value:Value}")
def charge_once(context, value):
    context.returned = value(context)

    def charge():
        return {"id": "ch_1", "value": context.returned}

    context.take_charge = lambda run: run.act("charge", charge, irreversible=True)
    context.charge = context.take_charge(context.svc.run(PLAN))
    name_steps(context, context.svc)


@then("the caller gets the id and that value")
def check_charge(context):
    assert_same(context.charge.value["id"], "ch_1", "the id")
    assert_identical(context.charge.value["value"], context.returned)


def reuse_charge(context):
    svc = context.backend.open(context.svc.settings) if context.backend.url else context.svc
    run = svc.run(PLAN)
    context.charge = context.take_charge(run)
    assert context.charge.reused
    return run


@then("another service reuses the charge, gets the same, and can pass it to a step")
def check_reused_charge(context):
    passed_on = reuse_charge(context).act("file", dict, context.charge)
    check_charge(context)
    assert_identical(passed_on.value["value"], context.returned)


@then("another service reuses the charge, but refuses to give or pass on its value")
def check_withheld_charge(context):
    run = reuse_charge(context)
    for use in (lambda: context.charge.value, lambda: run.act("file", dict, context.charge)):
        with raises(BusinessRuleViolation) as caught:
            use()
        assert "the value of step 'charge' cannot be used" in str(caught[0]), caught[0]


# Masks


@when("a later run takes only the step {keys:Name}")
@when("a later run takes only the steps {keys:Name}")
def take_some(context, keys):
    rows = [row for row in context.plan_rows if row.key in split(keys)]
    context.plan_run = PlanRun(context.svc, context.shop, rows).take_all()


@when("in each of {count:d} runs a step returns {value:Value} and a new step is passed it")
def pass_secret(context, count, value):
    context.returned, context.received, context.fetches = value(context), [], 0

    def fetch():
        context.fetches += 1
        return context.returned

    fetch.__annotations__["return"] = type(context.returned)
    for number in range(count):
        run = context.svc.run(PLAN)
        run.act(f"use {number}", context.received.append, run.act("fetch", fetch))
    assert_same(len(context.received), count, "the count of calls")


@then("each of those steps was given that very value")
def check_received(context):
    for received in context.received:
        assert_identical(received, context.returned)


@then("the function that returned it was called {count:d} times")
def check_fetches(context, count):
    assert_same(context.fetches, count, "the count of calls")


@then("nothing that is stored holds {text:Name}")
def check_not_stored(context, text):
    assert_same([each for each in stored_texts(context.svc) if text in each], [], "the search")
