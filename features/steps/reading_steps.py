from behave import then
from support.phrases import PLAN, assert_same, views
from support.values import named
from support.vocabulary import assert_lists, listing, reading


def summaries(context):
    """The plan's summary, as each view gives it."""
    for svc in views(context):
        [summary] = [each for each in svc.list_plans() if each.plan_id == PLAN]
        assert_same(svc.list_plans(after=PLAN[:-1], limit=1), [summary], "a page of one plan")
        yield summary


@reading("the set of snapshots in {plan_id:Value}")
def get_snapshots(context, svc, plan_id):
    return svc.get_snapshots_for_plan(plan_id)


@listing("a lookup of ids that end in {ending:Value}", verb="finds")
def find_ids(context, svc, ending):
    return svc.find_decision_ids(ending)


@then("the plan's links give {name:Name} the parent {parent:Name}")
def check_linked_parent(context, name, parent):
    for svc in views(context):
        assert_lists(context, svc, [svc.get_links(PLAN)[named(context, name)].parent], parent)


@then("the plan's links give {name:Name} the dependencies {others:Name}")
def check_linked_dependencies(context, name, others):
    for svc in views(context):
        assert_lists(context, svc, list(svc.get_links(PLAN)[named(context, name)].depends_on), others)


@then("the kept decision {name:Name} still has {field:w} {value:Value}")
def check_kept_decision(context, name, field, value):
    assert_same(getattr(named(context, name), field), value(context), field)


@then("the plan's summary counts {count:d} decisions")
def check_summary_count(context, count):
    for summary in summaries(context):
        assert_same(summary.count, count, "the count")


@then("the plan's summary runs from the time of {first:Name} to the time of {last:Name}")
def check_summary_times(context, first, last):
    times = [context.svc.get_decision(named(context, name)).created_at for name in (first, last)]
    for summary in summaries(context):
        assert_same([summary.first_at, summary.last_at], times, "the times")


@then("the outcome of {name:Name} is dated no earlier than the decision")
def check_outcome_date(context, name):
    for svc in views(context):
        decision = svc.get_decision(named(context, name))
        assert decision.outcome.recorded_at >= decision.created_at, decision


@then("a new service's basis of {decision:Decision} has each decision as it stands now")
def check_cold_basis(context, decision):
    basis = context.backend.open().get_basis(decision(context))
    assert basis and basis == [context.svc.get_decision(each.decision_id) for each in basis], basis
