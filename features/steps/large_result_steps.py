import random
import tracemalloc
from typing import NamedTuple

from behave import given, then, when
from support.command import run_command

from cleveragents import format_tree

MB = 1_000_000


class Measured(NamedTuple):
    text: str
    peak_bytes: int


def measured(draw):
    tracemalloc.start()
    try:
        text = draw()
        _, peak = tracemalloc.get_traced_memory()
        return Measured(text, peak)
    finally:
        tracemalloc.stop()


@given('the plan "{plan_id}", in which {count:d} calls each returned a different {size:d} MB')
def plan_with_results(context, plan_id, count, size):
    parent = None
    for number in range(count):
        parent = context.svc.record_decision(plan_id, "tool_invocation", "Next?", "read_file", parent).decision_id
        context.svc.record_outcome(parent, success=True, result=random.Random(number).randbytes(size * MB // 2).hex())


@given('the first call of the plan "{plan_id}" is deleted')
def delete_first_call(context, plan_id):
    [first] = context.svc.list_decisions(plan_id, limit=1)
    context.svc.delete_decision(first.decision_id)


@when("I measure the memory that these commands take:")
def measure_commands(context):
    # The first command of a process imports modules, which is not what is measured.
    run_command(context, "plans")
    commands = [row["command"].split() for row in context.table]
    context.outputs = [measured(lambda words=words: run_command(context, *words).text) for words in commands]


@when('I measure the memory that format_tree takes for "{plan_id}" on a newly opened service')
def measure_format_tree(context, plan_id):
    svc = context.backend.open()
    # The first call connects, which is not what is measured.
    svc.list_plans()
    context.outputs = [measured(lambda: format_tree(svc, plan_id, width=200))]


@then("each output names {count:d} calls, and took under {limit:d} MB")
def small_and_whole(context, count, limit):
    for output in context.outputs:
        assert output.text.count("read") == count, output.text
        assert output.peak_bytes < limit * MB, f"{output.peak_bytes:,} bytes for:\n{output.text}"
