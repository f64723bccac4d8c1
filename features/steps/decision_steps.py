"""The words that all features share. "Writing a scenario" in docs/contributing.md describes them."""

from functools import partial

from behave import given, step, then
from support.phrases import PLAN, assert_same, assert_verifies, names_of, record, sha256, views
from support.values import named, recorded_tables, split, table_fields, value_of
from support.vocabulary import (
    action,
    assert_all_refused,
    assert_error,
    assert_fields,
    assert_reads,
    assert_unchanged,
    listing,
    perform,
    reading,
)

import cleveragents

# Setting up


@given("a service whose settings are {fields:Fields}")
def reopen_with_settings(context, fields):
    context.backend.reopen(cleveragents.Settings(**fields(context)))


@step("I close the service and open a new one")
def reopen(context):
    context.backend.reopen()


@given("{name:Name} stands for {value:Value}")
def name_value(context, name, value):
    names_of(context)[name] = value(context)


@given("{name:Name} stands for {text:Value} repeated {count:d} times")
def name_repeated(context, name, text, count):
    names_of(context)[name] = text(context) * count


@given("{name:Name} stands for a snapshot with {fields:Fields}")
def name_snapshot(context, name, fields):
    names_of(context)[name] = cleveragents.ContextSnapshot(**fields(context))


@given("{name:Name} stands for an artifact with {fields:Fields}")
def name_artifact(context, name, fields):
    names_of(context)[name] = cleveragents.ArtifactRef(**fields(context))


# Changing a plan


@action("record a decision")
@action("record a decision with {fields:Fields}")
def record_unnamed(context, svc, fields=()):
    return record(svc, **dict(fields))


@action("record {count:d} decisions with {fields:Fields}")
def record_many(context, svc, count, fields):
    return [record(svc, **fields) for _ in range(count)]


@action("record {name:Name}")
@action("record {name:Name} with {fields:Fields}")
def record_named(context, svc, name, fields=()):
    decision = record(svc, **{"chosen_option": name, **dict(fields)})
    names_of(context)[name] = decision.decision_id
    return decision


@action("record {name:Name} with:")
def record_from_table(context, svc, name):
    recorded_tables(context)[name] = table_fields(context)
    return record_named(context, svc, name, table_fields(context))


@action("record the decisions {names:Name}")
def record_several(context, svc, names):
    return [record_named(context, svc, name) for name in split(names)]


@given("these named decisions:")
def record_table(context):
    """Columns: name, and any of parent, depends on, and the fields of `record_decision`."""
    for row in context.table:
        cells = {heading: cell for heading, cell in row.items() if cell}
        name, parent, basis = cells.pop("name"), cells.pop("parent", None), cells.pop("depends on", "")
        links = {
            "parent_decision_id": parent and named(context, parent),
            "depends_on": [named(context, other) for other in split(basis)],
        }
        fields = {field: value_of(context, cell) for field, cell in cells.items()}
        record_named(context, context.svc, name, links | fields)


@action("record an outcome for {decision:Decision} with {fields:Fields}")
def record_outcome(context, svc, decision, fields):
    return svc.record_outcome(decision, **fields)


@action("correct {decision:Decision} to {choice:Value} because {reason:Value}")
@action("correct {decision:Decision} to {choice:Value} because {reason:Value}, with {fields:Fields}")
def correct(context, svc, decision, choice, reason, fields=()):
    return svc.correct_decision(decision, choice, reason, **dict(fields))


@step("I name the new decision {name:Name}")
def name_decision(context, name):
    names_of(context)[name] = context.answer.decision_id


@action("supersede {old:Decision} with {new:Decision}")
def supersede(context, svc, old, new):
    return svc.mark_superseded(old, new)


@action("delete {decision:Decision}")
def delete(context, svc, decision):
    return svc.delete_decision(decision)


@action("delete the decisions {decisions:Decisions}")
def delete_several(context, svc, decisions):
    return [svc.delete_decision(each) for each in decisions]


@action("delete the plan")
@action("delete the plan {plan_id:Value}")
def delete_plan(context, svc, plan_id=PLAN):
    return svc.delete_plan(plan_id)


@action("remove the snapshot of {decision:Decision}")
def remove_snapshot(context, svc, decision):
    return svc.snapshots.remove(decision)


# Reading values


@reading("the decision {decision:Decision}")
def get_decision(context, svc, decision):
    return svc.get_decision(decision)


@then("{decision:Decision} has:")
@then("{decision:Decision} has {fields:Fields}")
def check_fields(context, decision, fields=None):
    for svc in views(context):
        assert_fields(svc.get_decision(decision(context)), fields(context) if fields else table_fields(context))


@reading("the field {field:w} of {decision:Decision}")
def get_field(context, svc, field, decision):
    return getattr(svc.get_decision(decision), field)


@reading("the context of {decision:Decision}")
def get_context(context, svc, decision):
    return svc.get_context(decision)


@reading("the snapshot of {decision:Decision}")
def get_snapshot(context, svc, decision):
    return svc.get_snapshot(decision)


@reading("the number of decisions")
@reading("the number of decisions in {plan_id:Value}")
def count_decisions(context, svc, plan_id=PLAN):
    return svc.count_decisions(plan_id)


@reading("the next sequence number")
@reading("the next sequence number in {plan_id:Value}")
def next_sequence(context, svc, plan_id=PLAN):
    return svc.get_next_sequence(plan_id)


@reading("the plan's head")
def get_head(context, svc):
    return svc.get_head(PLAN)


@reading("the list of plans")
@reading("the list of plans with {fields:Fields}")
def list_plans(context, svc, fields=()):
    return [each.plan_id for each in svc.list_plans(**dict(fields))]


@reading("the number of plans")
def count_plans(context, svc):
    return len(svc.list_plans())


@then("the call returns {expected:Value}")
def check_answer(context, expected):
    assert_reads(context.answer, expected(context), "the call")


@then("the call returns the decision {decision:Decision} as it now stands")
def check_returned_decision(context, decision):
    for svc in views(context):
        assert_same(context.answer, svc.get_decision(decision(context)), "the call")


@then("the plan's history verifies")
@then("the plan's history verifies against the head {head:Value}")
def check_history(context, head=None):
    for svc in views(context):
        assert_verifies(svc, head=head and head(context))


# Listing decisions


@listing("the plan")
@listing("the plan {plan_id:Value}")
@listing("the plan's page with {fields:Fields}")
def list_decisions(context, svc, plan_id=PLAN, fields=()):
    return svc.list_decisions(plan_id, **dict(fields))


@listing("the plan's active decisions", verb="are")
@listing("the active decisions of {plan_id:Value}", verb="are")
def list_active(context, svc, plan_id=PLAN):
    return svc.list_active(plan_id)


@listing("the plan's superseded decisions", verb="are")
@listing("the superseded decisions of {plan_id:Value}", verb="are")
def list_superseded(context, svc, plan_id=PLAN):
    return svc.get_superseded(plan_id)


@listing("the decisions of type {kind:Value}", verb="are")
@listing("the decisions of type {kind:Value} in {plan_id:Value}", verb="are")
def list_by_type(context, svc, kind, plan_id=PLAN):
    return svc.list_by_type(plan_id, kind)


@listing("the plan's tree")
@listing("the tree of {plan_id:Value}")
def get_tree(context, svc, plan_id=PLAN):
    return svc.get_tree(plan_id)


@listing("the path from {decision:Decision} to its root")
def get_path(context, svc, decision):
    return svc.get_path_to_root(decision)


@listing("the impact of {decision:Decision}")
def get_impact(context, svc, decision):
    return svc.get_impact(decision)


@listing("the basis of {decision:Decision}")
def get_basis(context, svc, decision):
    return svc.get_basis(decision)


@listing("a search for {text:Value}", verb="finds")
@listing("a search for {text:Value} with {fields:Fields}", verb="finds")
def search(context, svc, text, fields=()):
    return svc.search_decisions(text, **dict(fields))


@listing("a lookup by the hash of {value:Value}", verb="finds")
def find_by_hash(context, svc, value):
    return svc.snapshots.get_by_hash(sha256(value))


# Refusals


@then("it is refused with a {error:w}, and nothing changes")
@then("it is refused with a {error:w} naming {naming:Value}, and nothing changes")
def check_refused(context, error, naming=None):
    assert_error(context.error, error, naming(context) if naming else "")
    assert_unchanged(context, context.before_attempt)


@then("each of these attempts is refused and changes nothing:")
def check_attempts(context):
    """Columns: attempt (the words of any action), error, and perhaps naming."""
    assert_all_refused(context, [partial(perform, context, row["attempt"]) for row in context.table])


@then("a decision with any of these values is refused and changes nothing:")
def check_bad_fields(context):
    """Columns: field, value, error, and perhaps naming."""
    fields = [{row["field"]: value_of(context, row["value"])} for row in context.table]
    assert_all_refused(context, [partial(record, context.svc, **each) for each in fields])
