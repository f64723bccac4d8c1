"""Random plans of steps. Each check is a property of its own, so Hypothesis shrinks a plan that breaks it."""

import itertools
from dataclasses import dataclass

import hypothesis
from behave import then, when
from hypothesis import strategies as st
from support.phrases import assert_same
from support.plans import standing_step

import cleveragents


@dataclass(frozen=True)
class Node:
    is_choice: bool
    inputs: tuple  # The numbers of the earlier steps that it is passed.


@dataclass(frozen=True)
class Graph:
    nodes: tuple
    corrections: tuple  # The numbers of the choices to correct, in turn.


@dataclass
class Rerun:
    """What a run did after one correction, beside what it should have done."""

    called: list
    dependents: list
    values: list
    fresh_values: list
    standing: int
    size: int


@st.composite
def graphs(draw, most_steps, most_corrections):
    nodes = [Node(is_choice=True, inputs=())]
    for number in range(1, draw(st.integers(2, most_steps))):
        nodes.append(Node(draw(st.booleans()), tuple(draw(st.lists(st.integers(0, number - 1), max_size=3)))))
    choices = st.sampled_from([number for number, node in enumerate(nodes) if node.is_choice])
    return Graph(tuple(nodes), tuple(draw(st.lists(choices, min_size=1, max_size=most_corrections))))


def run_graph(svc, plan_id, nodes, forced=None):
    """The value of every step, and the numbers of those whose function was called."""
    run, steps, called = svc.run(plan_id), [], []

    def work(number, inputs):
        called.append(number)
        return (forced or {}).get(number) or f"{number}{inputs['all']}"

    for number, node in enumerate(nodes):
        arguments = (work, number, {"all": [steps[each] for each in node.inputs]})
        key = f"step-{number}"
        steps.append(run.decide(key, "Which?", *arguments) if node.is_choice else run.act(key, *arguments))
    return [step.value for step in steps], called


def correct_and_rerun(svc, plan_id, graph):
    nodes, forced = graph.nodes, {}
    run_graph(svc, plan_id, nodes)
    for turn, target in enumerate(graph.corrections):
        reached = {target}
        for number, node in enumerate(nodes):
            if reached.intersection(node.inputs):
                reached.add(number)
        # A corrected choice that rests on this one is made afresh.
        forced = {each: forced[each] for each in forced.keys() - reached} | {target: f"corrected-{turn}"}
        svc.correct_decision(standing_step(svc, f"step-{target}", plan_id).decision_id, forced[target], "No")
        values, called = run_graph(svc, plan_id, nodes)
        fresh_values, _ = run_graph(cleveragents.DecisionService(), "fresh", nodes, forced)
        yield Rerun(
            called=called,
            dependents=sorted(reached - {target}),
            values=values,
            fresh_values=fresh_values,
            standing=len(svc.list_active(plan_id)),
            size=len(nodes),
        )


@when(
    "{count:d} random plans of up to {steps:d} steps are run,"
    " and again after each of up to {corrections:d} random corrections"
)
def run_random_plans(context, count, steps, corrections):
    # Every check draws the same plans, so each is run only once.
    plan_ids, reruns = (f"graph-{number}" for number in itertools.count()), {}

    def for_each_rerun(check):
        @hypothesis.settings(max_examples=count)
        @hypothesis.given(graphs(steps, corrections))
        def holds(graph):
            if graph not in reruns:
                reruns[graph] = list(correct_and_rerun(context.svc, next(plan_ids), graph))
            for rerun in reruns[graph]:
                check(rerun)

        holds()

    for_each_rerun(lambda rerun: None)
    context.for_each_rerun = for_each_rerun


@then("each of those reruns called exactly the steps that rest on its correction")
def check_called(context):
    context.for_each_rerun(lambda rerun: assert_same(rerun.called, rerun.dependents, "the steps run again"))


@then("each of those reruns gave the values that a fresh run gives")
def check_values(context):
    context.for_each_rerun(lambda rerun: assert_same(rerun.values, rerun.fresh_values, "the rerun"))


@then("each of those reruns left one standing decision for each step")
def check_standing(context):
    context.for_each_rerun(lambda rerun: assert_same(rerun.standing, rerun.size, "the count of standing steps"))
