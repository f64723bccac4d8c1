import multiprocessing
import random
import sys
from concurrent.futures import ProcessPoolExecutor

import support.vocabulary  # noqa: F401 (it registers the types that the phrases use)
from behave import given, step, then, when
from support.phrases import PLAN, assert_same, assert_verifies, compact, names_of, noise, record, views
from support.stored import cached_size, stored_size
from support.turn_taker import record_at

from benchmarks.workloads import SHAPES, generate_run, growing_list, load_runs


def record_steps(svc, steps):
    return [(svc.record_decision(**each.fields()).decision_id, each.context) for each in steps]


def assert_contexts(svc, recorded):
    for decision_id, seen in recorded:
        assert svc.get_context(decision_id) == seen, f"the context of {decision_id} differs"


def assert_compact(context, backend, factor, what):
    ratio = stored_size(backend) / context.plain_size
    assert ratio <= factor, f"{what} takes {ratio:.2f} times as much"


@when("I record each step of every real run")
def record_real_runs(context):
    kinds = [path.name.split(".")[0] for path in sorted(context.runs.glob("*.jsonl.xz"))]
    runs = [run._replace(name=f"{kind}/{run.name}") for kind in kinds for run in load_runs(kind, context.runs)]
    context.recorded = record_steps(context.svc, growing_list(runs))


@then("every recorded context comes back equal")
def check_real_runs(context):
    assert context.recorded
    assert_contexts(context.svc, context.recorded)
    for plan in context.svc.list_plans():
        assert_verifies(context.svc, plan.plan_id)


@given("the size of {count:d} generated runs of {steps:d} steps, recorded as a growing list")
def measure_plain(context, count, steps):
    context.generated = [generate_run(steps, seed) for seed in range(count)]
    record_steps(context.svc, growing_list(context.generated))
    context.plain_size = stored_size(context.backend)


@then("that is under a tenth of the contexts' own size")
def check_plain(context):
    whole = sum(len(compact(each.context)) for each in growing_list(context.generated))
    assert context.plain_size < whole / 10, f"{context.plain_size} of {whole} bytes"


@then("the same runs take at most {factor:g} times as much, and come back equal, in each of these shapes:")
def check_shapes(context, factor):
    for row in context.table:
        backend = context.backend.another()
        recorded = record_steps(backend.svc, SHAPES[row["shape"]](context.generated))
        assert_compact(context, backend, factor, row["shape"])
        assert_contexts(backend.reopen(), recorded[::7])


@then("the same runs take at most {factor:g} times as much with a restart every {count:d} steps")
def check_restarts(context, factor, count):
    backend, steps, recorded = context.backend.another(), list(growing_list(context.generated)), []
    for start in range(0, len(steps), count):
        recorded += record_steps(backend.reopen(), steps[start : start + count])
    assert_compact(context, backend, factor, "restarting")
    assert_contexts(backend.reopen(), recorded)


@then("the same runs take at most {factor:g} times as much from two processes that take turns")
def check_turns(context, factor):
    backend, recorded = context.backend.another(), []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        for number, each in enumerate(growing_list(context.generated)):
            if number % 2:
                recorded.append((other.submit(record_at, backend.url, each.fields()).result(), each.context))
            else:
                recorded += record_steps(backend.svc, [each])
    assert_compact(context, backend, factor, "taking turns")
    assert_contexts(backend.svc, recorded)


@given("{name:Name} stands for {count:d} images of {size:d} MB each")
def name_images(context, name, count, size):
    names_of(context)[name] = [{"type": "image", "data": noise(size * 10**6, seed)} for seed in range(count)]


@given("I record {count:d} decisions that each saw a message of {length:d} characters of new noise")
def record_noise(context, count, length):
    for seed in range(count):
        record(context.svc, context=[noise(length, seed)])


@given("I note the size of the store")
def note_size(context):
    context.noted_size = stored_size(context.backend)


@then("the store has grown by under {limit:d} KB")
def check_growth(context, limit):
    added = stored_size(context.backend) - context.noted_size
    assert added < limit * 1000, f"{added} bytes were added"


@step("the store holds over {limit:d} KB")
def check_held(context, limit):
    assert stored_size(context.backend) > limit * 1000, f"it holds {stored_size(context.backend)} bytes"


@then("the store holds under {limit:d} KB")
def check_freed(context, limit):
    assert stored_size(context.backend) < limit * 1000, f"{stored_size(context.backend)} bytes are left"


@when("{count:d} more plans, each with a task of its own, record the context {seen:Value}")
def record_in_more_plans(context, count, seen):
    for number in range(1, count + 1):
        names_of(context)["task"] = f"Task {number}"
        context.last_seen = seen(context)
        context.last_sharer = record(context.svc, plan_id=f"p{number:02}", context=context.last_seen)


@when("I delete every plan but the last of those")
def delete_other_plans(context):
    for plan in sorted(context.svc.list_plans(), key=lambda plan: plan.plan_id != PLAN):
        if plan.plan_id != context.last_sharer.plan_id:
            context.svc.delete_plan(plan.plan_id)


@then("the last plan's context comes back equal")
def check_last_plan(context):
    for svc in views(context):
        [decision] = svc.list_decisions(context.last_sharer.plan_id)
        assert_same(svc.get_context(decision.decision_id), context.last_seen)


@when("I delete the last plan too")
def delete_last_plan(context):
    context.svc.delete_plan(context.last_sharer.plan_id)


@when("{count:d} plans each record and read back a context of {length:d} characters of new noise")
def record_and_read(context, count, length):
    for number in range(count):
        context.svc.get_context(record(context.svc, plan_id=f"p{number}", context=noise(length, number)).decision_id)


@when(
    "{count:d} plans each record a conversation of {turns:d} turns"
    " that opens with {length:d} characters of new noise and {end:Name}"
)
def record_wide_conversations(context, count, turns, length, end):
    for number in range(count):
        seen = [noise(length, number) + end, *range(1, turns)]
        for turn in range(turns):
            record(context.svc, plan_id=f"p{number}", context=seen[: turn + 1])


@then("the service holds under {limit:d} KB")
def check_cache(context, limit):
    assert 0 < cached_size(context.svc) < limit * 1000, f"{cached_size(context.svc)} bytes"


@given("a run of {steps:d} steps that each saw the last {window:d} messages, of {length:d} characters each")
def record_windows(context, steps, window, length):
    messages = [noise(length, seed) for seed in range(steps)]
    contexts = [messages[max(0, end - window) : end] for end in range(1, steps + 1)]
    context.recorded = [(record(context.svc, context=seen).decision_id, seen) for seen in contexts]


@when("I delete its steps one by one in a random order, while another service reads the rest")
def delete_randomly(context):
    reader, left = context.backend.open(), list(context.recorded)
    context.misread, context.sizes = [], []
    random.Random(3).shuffle(left)
    while left:
        context.svc.delete_decision(left.pop()[0])
        context.misread += [decision_id for decision_id, seen in left if reader.get_context(decision_id) != seen]
        context.sizes.append(stored_size(context.backend))


@then("after each deletion the remaining contexts came back equal")
def check_rest(context):
    assert_same(context.misread, [], "the contexts that differ")


@then("the store never grew to {factor:g} times its noted size")
def check_peak(context, factor):
    assert max(context.sizes) < factor * context.noted_size, (context.sizes, context.noted_size)


@then("the store is now under a tenth of its noted size")
def check_remainder(context):
    left = stored_size(context.backend)
    assert left < context.noted_size / 10, f"{left} of {context.noted_size} bytes are left"


def calls_made(function, *arguments):
    """A measure of work that does not depend on the clock."""
    events = []
    sys.setprofile(lambda *_: events.append(None))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    return len(events)


@given("a run of {steps:d} steps that each saw a sliding window of {window:d} messages")
def record_long_run(context, steps, window):
    messages = [noise(200, seed) for seed in range(steps + window)]
    contexts = [messages[start : start + window] for start in range(steps)]
    with context.svc.transaction():
        context.recorded = [(record(context.svc, context=seen).decision_id, seen) for seen in contexts]
    context.most_work = {}


@when("new services read contexts from the {span:d} steps before step {end:d}")
def measure_reads(context, span, end):
    work = []
    for number in range(end - 1, end - span, -71):
        decision_id, seen = context.recorded[number]
        cold = context.backend.reopen()
        cold.list_plans()
        work.append(calls_made(cold.get_context, decision_id))
        assert_same(cold.get_context(decision_id), seen)
    context.most_work[end] = max(work)


@then(
    "the hardest read before step {late:d} made at most {factor:d} times"
    " the function calls of the hardest before step {early:d}"
)
def check_read_work(context, late, factor, early):
    assert context.most_work[late] <= factor * context.most_work[early], context.most_work
