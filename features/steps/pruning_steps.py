from concurrent.futures import wait
from datetime import timedelta

import sqlalchemy as sa
from behave import given, then, when
from support.hosts import days_ago, finish, host_engine, in_another_thread, listed, open_service, start
from support.phrases import assert_same, assert_verifies, record


def prune_with_progress(context, svc, days):
    """Each report is kept with the number of plans that someone else sees at that moment."""
    observer = context.backend.open()

    def progress(count):
        context.prune_reports.append((count, len(in_another_thread(observer.list_plans))))

    return svc.prune(timedelta(days=days), progress=progress)


@given('{count:d} plans that have been idle for {days:d} days, and the busy plan "{busy}"')
def record_idle_plans(context, count, days, busy):
    with days_ago(days), context.svc.transaction():
        for number in range(count):
            record(context.svc, plan_id=f"idle-{number:04}")
    record(context.svc, plan_id=busy)
    context.plans_before = {plan.plan_id for plan in context.svc.list_plans()}
    context.prune_reports = []


@when("a service on the host's Engine prunes what is older than {days:d} days")
def prune_on_engine(context, days):
    engine = host_engine(context, context.backend.url)
    svc, commits = open_service(context, engine), []
    svc.list_plans()
    sa.event.listen(engine, "commit", commits.append)
    context.pruned = prune_with_progress(context, svc, days)
    context.commits = len(commits)


@when('a write to "{plan_id}" commits after the pruning of what is older than {days:d} days has begun')
def wake_during_pruning(context, plan_id, days):
    pruner = context.backend.open()
    pruner.list_plans()
    with context.svc.transaction():
        record(context.svc, plan_id=plan_id)
        pruning = start(lambda: prune_with_progress(context, pruner, days))
        # This lets the pruning list the plan as idle and reach its lock. Any other order must end the same way.
        wait([pruning], timeout=0.5)
    context.pruned = finish(pruning)


@then("{count:d} plans were pruned, and progress was told of each batch once it was gone")
def check_progress(context, count):
    assert_same(len(context.pruned), count, "the number of plans pruned")
    told = 0
    for erased, left in context.prune_reports:
        told += erased
        assert_same(left, len(context.plans_before) - told, f"the plans left once progress had counted {told}")
    assert_same(told, count, "the sum of the progress")


@then("the host's Engine saw between {least:d} and {most:d} commits")
def check_commits(context, least, most):
    assert least <= context.commits <= most, f"it saw {context.commits}"


@then('the plans left after pruning are "{names}"')
def check_plans_left(context, names):
    assert_same([plan.plan_id for plan in context.svc.list_plans()], listed(names))
    assert_same(sorted(context.pruned), sorted(context.plans_before - set(listed(names))), "the ids returned")
    for plan_id in listed(names):
        assert_verifies(context.svc, plan_id)
