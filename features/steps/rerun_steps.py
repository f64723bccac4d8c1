import builtins
import itertools
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import TestCase

import hypothesis
import pydantic
from behave import given, then, when
from hypothesis import strategies as st
from support import shop
from support.phrases import PLAN, Quote, assert_same, assert_verifies, evaluate, names_of, raises

import cleveragents


def latest_step(svc, key, plan_id=PLAN):
    return [each for each in svc.list_active(plan_id) if each.metadata.get("step") == key][-1]


def start_worker(context, moment, plans):
    command = [sys.executable, shop.__file__, context.backend.url, context.shop.log, moment, *plans]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
    context.add_cleanup(worker.communicate)
    context.add_cleanup(worker.kill)
    return worker


@given("a shop that fulfils orders in steps")
def open_shop(context):
    context.shop = shop.Shop(context.tmp / "calls")
    names_of(context).update(shop=context.shop, step=lambda key: latest_step(context.svc, key))


@given("the order has been fulfilled")
def fulfil(context):
    context.shop.fulfil(context.svc)
    context.shop.take_calls()


@then('the shop has just called "{names}"')
@then("the shop has just called nothing")
def check_calls(context, names=""):
    assert_same(", ".join(context.shop.take_calls()), names, "the shop")


@then("the next run raises a {error:w}")
@then("the next run with `{options}` raises a {error:w}")
def run_fails(context, error, options=""):
    with raises(getattr(cleveragents, error, None) or getattr(builtins, error)):
        evaluate(context, f"shop.fulfil(svc, {options})")


@when('a worker process fulfils the order and is killed "{moment}"')
def kill_worker(context, moment):
    worker = start_worker(context, moment, [PLAN])
    worker.stdin.write("go\n")
    assert worker.wait(60) == -signal.SIGKILL


@when("two worker processes race to fulfil each of {count:d} orders")
def race_processes(context, count):
    context.orders = [f"order-{number}" for number in range(count)]
    workers = [start_worker(context, "never", context.orders) for _ in range(2)]
    for _ in context.orders:
        for worker in workers:
            worker.stdin.write("go\n")
        said = {worker.stdout.readline().strip() for worker in workers}
        assert said <= {"Acme at 4.0", "refused"}, said


@when("four threads race to fulfil each of {count:d} orders")
def race_threads(context, count):
    context.orders = [f"order-{number}" for number in range(count)]
    context.add_cleanup(sys.setswitchinterval, sys.getswitchinterval())
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        for order in context.orders:
            list(pool.map(context.shop.try_to_fulfil, [context.svc] * 4, [order] * 4))


@then("each order has had exactly one email, and can be finished")
def check_orders(context):
    for order in context.orders:
        assert_same(context.shop.fulfil(context.svc, order), "Acme at 4.0")
        standing = sorted(each.metadata["step"] for each in context.svc.list_active(order))
        assert_same(standing, ["order", "quote", "vendor", "welcome"], "the standing steps")
        assert_verifies(context.svc, order)
    assert_same(context.shop.take_calls().count("email"), len(context.orders), "the count of emails")


@st.composite
def graphs(draw):
    """For each step, whether it is a choice and the earlier steps that it is passed; and some corrections."""
    nodes = [(True, [])]
    for number in range(1, draw(st.integers(2, 9))):
        nodes.append((draw(st.booleans()), draw(st.lists(st.integers(0, number - 1), max_size=3))))
    choices = [number for number, (is_choice, _) in enumerate(nodes) if is_choice]
    return nodes, draw(st.lists(st.sampled_from(choices), min_size=1, max_size=3))


def run_graph(svc, plan_id, nodes, forced=None):
    """The value of every step, and the numbers of those whose function was called."""
    run, steps, called = svc.run(plan_id), [], []

    def work(number, inputs):
        called.append(number)
        return (forced or {}).get(number) or f"{number}{inputs['all']}"

    for number, (is_choice, inputs) in enumerate(nodes):
        arguments = (work, number, {"all": [steps[each] for each in inputs]})
        key = f"step-{number}"
        steps.append(run.decide(key, "Which?", *arguments) if is_choice else run.act(key, *arguments))
    return [step.value for step in steps], called


@then("random graphs of steps redo exactly what depends on each correction, and end as a fresh run would")
def graph_property(context):
    svc, plans = context.svc, (f"graph-{number}" for number in itertools.count())

    @hypothesis.settings(max_examples=30)
    @hypothesis.given(graphs())
    def check(graph):
        (nodes, corrections), plan_id, forced = graph, next(plans), {}
        run_graph(svc, plan_id, nodes)
        for turn, target in enumerate(corrections):
            reached = {target}
            for number, (_, inputs) in enumerate(nodes):
                if reached.intersection(inputs):
                    reached.add(number)
            # A corrected choice that rests on this one is made afresh.
            forced = {each: forced[each] for each in forced.keys() - reached} | {target: f"corrected-{turn}"}
            svc.correct_decision(latest_step(svc, f"step-{target}", plan_id).decision_id, forced[target], "No")
            values, called = run_graph(svc, plan_id, nodes)
            assert_same(called, sorted(reached - {target}), "the steps run again")
            assert_same(values, run_graph(cleveragents.DecisionService(), "fresh", nodes, forced)[0])
        assert_same(len(svc.list_active(plan_id)), len(nodes), "the count of standing steps")

    check()


@then("a step annotated with a base model keeps a plain subclass, and refuses one with a field of its own")
def subclass_results(context):
    class Plain(Quote):
        pass

    class Rush(Quote):
        surcharge: int = 50

    def act(key, kind):
        def quote() -> Quote:
            return kind(vendor="Acme", price=1)

        return context.svc.run(PLAN).act(key, quote)

    assert act("plain", Plain).value == Quote(vendor="Acme", price=1)
    with raises(cleveragents.ValidationError) as caught:
        act("rush", Rush)
    assert "subclass" in str(caught[0])


@given('a step\'s function is annotated with "{annotation}"')
def step_annotated(context, annotation):
    def fetch(kind):
        return Total(amount=5) if kind == "model" else {"amount": 5}

    fetch.__annotations__["return"] = annotation
    context.fetch = fetch


class Total(pydantic.BaseModel):
    amount: int


@then("as a step it may return a dict")
def step_returns_dict(context):
    assert context.svc.run(PLAN).act("dict", context.fetch, "dict").value == {"amount": 5}


@then('as a step that returns a model it is refused, saying "{message}"')
def step_model_refused(context, message):
    with TestCase().assertRaisesRegex(cleveragents.ValidationError, message):
        context.svc.run(PLAN).act("model", context.fetch, "model")
