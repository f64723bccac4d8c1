import copy
import heapq
import operator

from behave import given, then, when
from pydantic import BaseModel
from support.phrases import PLAN, assert_same, record

from cleveragents import ArtifactRef, ContextSnapshot


def record_filled(context, **fields):
    names = [f"item {number}" for number in range(context.count)]
    return record(
        context.svc,
        alternatives_considered=names,
        artifacts_produced=[ArtifactRef(name) for name in names],
        context_snapshot=ContextSnapshot("hash", relevant_resources=names),
        metadata={name: [{"tags": [name]}] for name in names},
        **fields,
    )


def report_rows(context, decision_id):
    rows = [{"cells": [number]} for number in range(context.count)]
    return context.svc.record_outcome(decision_id, success=True, result=rows)


def force_changes(value):
    """Change all that can be reached from a value, by every public way into a model."""
    if isinstance(value, BaseModel):
        value.model_fields_set.clear()
        fields = [getattr(each, name) for each in (value, value.model_copy()) for name in type(value).model_fields]
        for field in [*fields, *dict(value).values(), value.model_dump()]:
            force_changes(field)
    elif isinstance(value, dict):
        for item in list(value.values()):
            force_changes(item)
        dict.__setitem__(value, "forced", True)
    elif isinstance(value, list):
        for item in list(value):
            force_changes(item)
        if value and all(isinstance(item, str) for item in value):
            heapq.heappop(value)
        list.append(value, "forced")


def seen(decisions):
    """What a reader sees of the decisions, through their attributes and in a dump."""
    return copy.deepcopy(
        [
            (
                each.model_dump(exclude_unset=True),
                each.alternatives_considered,
                each.depends_on,
                each.artifacts_produced,
                each.metadata,
                each.context_snapshot.relevant_resources,
                each.outcome and each.outcome.result,
            )
            for each in decisions
        ]
    )


@given("a plan whose lists and dicts hold {count:d} items each")
def record_filled_plan(context, count):
    context.count = count
    context.first_id = record_filled(context).decision_id
    report_rows(context, context.first_id)
    context.second_id = record_filled(context, depends_on=[context.first_id]).decision_id
    context.read_before = context.svc.list_decisions(PLAN)
    context.as_recorded = seen(context.read_before)


@when("I force a change on every list and dict that each of these calls returns:")
def force_changes_on_calls(context):
    arguments = {
        "get_decision": [context.first_id],
        "list_by_type": [PLAN, "strategy_choice"],
        "get_impact": [context.first_id],
        "get_basis": [context.second_id],
        "get_path_to_root": [context.first_id],
        "search_decisions": ["next"],
        "get_snapshot": [context.first_id],
    }
    for row in context.table:
        if row["call"] == "record_decision":
            returned = record_filled(context)
            context.third_id = returned.decision_id
        elif row["call"] == "record_outcome":
            returned = report_rows(context, context.third_id)
        else:
            returned = getattr(context.svc, row["call"])(*arguments.get(row["call"], [PLAN]))
        assert returned, row["call"]
        force_changes(returned)


@then("the plan reads as it was recorded, and so do the decisions that I had read before")
def check_unchanged(context):
    for listing in (context.svc.list_decisions, context.svc.get_tree):
        first, second, third = seen(listing(PLAN))
        assert_same([first, second], context.as_recorded)
        assert_same(third[1:], first[1:])
    assert_same(seen(context.read_before), context.as_recorded)


@then("a new decision with no optional field has only empty lists and dicts")
def check_empty(context):
    [(_, *containers, _)] = seen([record(context.svc)])
    assert_same(containers, [[], [], [], {}, []])


@then("a listed decision gives the same result and metadata objects each time that it is asked")
def check_copied_once(context):
    decision = context.svc.list_decisions(PLAN)[0]
    assert decision.outcome.result is decision.outcome.result
    assert decision.metadata is decision.metadata


@then("two listings of the plan hold the very same decisions")
def check_shared(context):
    assert all(map(operator.is_, context.read_before, context.svc.list_decisions(PLAN)))
