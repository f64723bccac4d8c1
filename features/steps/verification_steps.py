"""Steps about heads, and about what verifying a plan reports."""

from behave import then, when
from support.phrases import PLAN, assert_same, assert_verifies, views
from support.vocabulary import action, perform, reading


@reading("the head of {plan_id:Value}")
def get_head(context, svc, plan_id):
    return svc.get_head(plan_id)


@action("verify the plan")
@action("verify the plan against the head {head:Value}")
def verify(context, svc, head=None):
    return svc.verify(PLAN, head=head)


@then("verifying the plan fails")
@then("verifying the plan against the head {head:Value} fails")
@then("verifying the plan {plan_id:Name} against the head {head:Value} fails")
def check_fails(context, plan_id=PLAN, head=None):
    for svc in views(context):
        assert_same(svc.verify(plan_id, head=head and head(context)).ok, False, "verifying")


@then("one of the problems that verifying finds mentions {text:Value}")
def check_problem(context, text):
    for svc in views(context):
        problems = svc.verify(PLAN).problems
        assert any(text(context) in problem for problem in problems), problems


@when("I make these changes, and save the head before and after each:")
def save_heads(context):
    context.heads = [context.svc.get_head(PLAN)]
    for row in context.table:
        perform(context, row["change"])
        context.heads.append(context.svc.get_head(PLAN))


@then("I have {count:d} different heads, each under {length:d} characters long")
def check_heads_differ(context, count, length):
    assert len(set(context.heads)) == count and max(map(len, context.heads)) < length, context.heads


@then("the history verifies against each of those heads")
def check_each_head(context):
    for svc in views(context):
        for head in context.heads:
            assert_verifies(svc, head=head)


@then("the last of them is the plan's head, and the one that verifying reports")
def check_last_head(context):
    for svc in views(context):
        assert_same([svc.get_head(PLAN), svc.verify(PLAN).head], [context.heads[-1]] * 2)
