import copy
import operator
import pickle
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from behave import given, then, when
from support.phrases import PLAN, UNKNOWN, assert_same, names_of, record, views
from support.values import named, recorded_tables, split, table_fields, value_of
from support.vocabulary import action, assert_reads, perform

from cleveragents import ArtifactRef, Decision, DecisionType

CHANGES = {
    "append to its alternatives": lambda decision: decision.alternatives_considered.append("y"),
    "extend its dependencies in place": lambda decision: operator.iadd(decision.depends_on, [UNKNOWN]),
    "insert into its artifacts": lambda decision: decision.artifacts_produced.insert(0, None),
    "pop a tag from its metadata": lambda decision: decision.metadata["tags"].pop(),
    "merge a key into its metadata": lambda decision: operator.ior(decision.metadata, {"new": 1}),
    "set a default in its metadata": lambda decision: decision.metadata.setdefault("new", 1),
    "clear the rows of its result": lambda decision: decision.outcome.result["rows"].clear(),
}

ROUND_TRIPS = {
    "JSON": lambda decision: Decision.model_validate_json(decision.model_dump_json()),
    "a dict": lambda decision: Decision.model_validate(decision.model_dump()),
    "pickle": lambda decision: pickle.loads(pickle.dumps(decision)),
}


def readings(context, name):
    """The named decision, as each view gives it."""
    return (svc.get_decision(named(context, name)) for svc in views(context))


@when("I record {name:Name} from just these values, in this order:")
def record_by_position(context, name):
    values = table_fields(context).values()
    context.called_at = datetime.now(UTC)
    context.answer = context.svc.record_decision(*values)
    context.returned_at = datetime.now(UTC)
    names_of(context)[name] = context.answer.decision_id
    recorded_tables(context)[name] = table_fields(context)


@then("{name:Name} has each of those values in the field beside it")
def check_recorded_table(context, name):
    for decision in readings(context, name):
        for field, expected in recorded_tables(context)[name].items():
            assert_same(getattr(decision, field), expected, field)


@then("the type of {name:Name} is the DecisionType member {member:w}")
def check_type(context, name, member):
    for decision in (context.answer, *readings(context, name)):
        assert decision.decision_type is DecisionType[member], repr(decision.decision_type)


@then("{name:Name} is dated at the moment of the call, in UTC")
def check_date(context, name):
    for decision in readings(context, name):
        assert context.called_at <= decision.created_at <= context.returned_at, decision.created_at
        assert_same(decision.created_at.utcoffset(), timedelta(0), "the offset")


@then("the id of {name:Name} is {length:d} characters out of {alphabet:Name}")
def check_id(context, name, length, alphabet):
    decision_id = named(context, name)
    assert len(decision_id) == length and set(decision_id) <= set(alphabet), decision_id


@given("{name:Name} stands for an artifact made from just {path:Name}")
def name_bare_artifact(context, name, path):
    names_of(context)[name] = ArtifactRef(path)


@given("{name:Name} stands for an artifact made from {path:Name}, {kind:Name} and {digest:Name}, in this order")
def name_full_artifact(context, name, path, kind, digest):
    names_of(context)[name] = ArtifactRef(path, kind, digest)


@then("the artifacts of {name:Name} are:")
def check_artifacts(context, name):
    expected = [{field: value_of(context, cell) for field, cell in row.items()} for row in context.table]
    for decision in readings(context, name):
        assert_reads(decision.artifacts_produced, expected, "the artifacts")


@when("I record each of these types as a DecisionType, and in lower, upper and title case:")
def record_types(context):
    context.types = [row["type"] for row in context.table]
    for kind in context.types:
        for spelling in (DecisionType(kind), kind.lower(), kind.upper(), kind.title()):
            record(context.svc, decision_type=spelling)


@then("DecisionType has just those members, in that order")
def check_members(context):
    assert_same([member.value for member in DecisionType], context.types, "DecisionType")


@then("asking for each of those types in upper case lists {count:d} decisions")
def count_by_type(context, count):
    for svc in views(context):
        for kind in context.types:
            assert_same([each.decision_type for each in svc.list_by_type(PLAN, kind.upper())], [kind] * count, kind)


@then("the error names each of those types")
def check_types_named(context):
    assert all(kind in str(context.error) for kind in context.types), context.error


@when("I record a decision in each of these plans:")
@when("I record a decision in each of the plans {plans:Value}")
def record_in_plans(context, plans=None):
    context.plan_ids = plans(context) if plans else [value_of(context, row["plan"]) for row in context.table]
    context.answer = [record(context.svc, plan_id=plan_id) for plan_id in context.plan_ids]


@then("each of those plans lists only its own decision")
def check_plans_apart(context):
    for svc in views(context):
        for plan_id, decision in zip(context.plan_ids, context.answer, strict=True):
            assert_same(svc.list_decisions(plan_id), [decision], repr(plan_id))


@then("the store lists those plans and no others")
def check_plans_listed(context):
    for svc in views(context):
        assert_same(sorted(each.plan_id for each in svc.list_plans()), sorted(context.plan_ids), "the plans")


@then("their sequence numbers are {expected:Value}")
def check_numbers(context, expected):
    assert_same([each.sequence_number for each in context.answer], expected(context), "the numbers")


@when("I empty my own {names:Name}")
def empty_arguments(context, names):
    for name in split(names):
        named(context, name).clear()


@given("I keep a deep copy of {name:Name} as {kept:Name}")
def keep_copy(context, name, kept):
    names_of(context)[kept] = copy.deepcopy(context.svc.get_decision(named(context, name)))


@when("I read {name:Name} and try each of these changes on what I get:")
def change_decision(context, name):
    for row in context.table:
        decision = context.svc.get_decision(named(context, name))
        # Refusing the change protects the store as well as handing out a copy does.
        with suppress(TypeError):
            CHANGES[row["change"]](decision)


@when("I empty the list that I get for each of these:")
def empty_listings(context):
    for row in context.table:
        perform(context, f"ask for {row['request']}").clear()


@when("I read the context of {name:Name} and empty its first message")
def change_context(context, name):
    context.svc.get_context(named(context, name))[0].clear()


@action("assign {value:Value} to the {field:w} of {decision:Decision}")
def assign(context, svc, value, field, decision):
    setattr(svc.get_decision(decision), field, value)


@then("{name:Name} comes back equal from a round trip through {form}")
def check_round_trip(context, name, form):
    for decision in readings(context, name):
        assert_same(ROUND_TRIPS[form](decision), decision, form)


@then("a copy of {name:Name} can be given {field:w} {value:Value}")
def check_copy(context, name, field, value):
    for decision in readings(context, name):
        assert_same(getattr(decision.model_copy(update={field: value(context)}), field), value(context), field)
