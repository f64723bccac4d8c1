"""Steps about contexts that must come back exactly, and the snapshots that describe them."""

from behave import given, then, when
from hypothesis import strategies as st
from support.phrases import PLAN, assert_same, compact, record, sha256, views
from support.samples import draw
from support.values import named, split, value_of
from support.vocabulary import action, assert_error, listing, reading

import cleveragents

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


# Contexts


@when("I record a decision for each of these contexts:")
def record_contexts(context):
    values = [value_of(context, row["context"]) for row in context.table]
    context.seen_by = {record(context.svc, context=value).decision_id: value for value in values}


@then("each of those contexts comes back exactly, as data and as compact JSON")
def check_contexts(context):
    for svc in views(context):
        for decision_id, value in context.seen_by.items():
            assert_same(svc.get_context(decision_id), value)
            assert_same(svc.get_context_bytes(decision_id), compact(value))


@then("each of their snapshots has the SHA-256 hash of that compact JSON")
def check_hashes(context):
    for svc in views(context):
        for decision_id, value in context.seen_by.items():
            assert_same(svc.get_snapshot(decision_id).hot_context_hash, sha256(value))
            assert_same(svc.get_decision(decision_id).context_snapshot.hot_context_hash, sha256(value))


@when(
    "I record {count:d} random JSON values, each in a context, in metadata and as a result,"
    " while another service reads along"
)
def record_random_values(context, count):
    reader, context.seen_by, context.read_along = context.backend.open(), {}, []
    for value in draw(count, JSON):
        decision_id = record(context.svc, context=[value], metadata={"value": value}).decision_id
        context.svc.record_outcome(decision_id, success=None, result=value)
        context.seen_by[decision_id] = [value]
        found = reader.get_decision(decision_id)
        places = [*reader.get_context(decision_id), found.metadata["value"], found.outcome.result]
        context.read_along.append((value, places))


@then("the other service found each value exactly, in all three places")
def check_random_values(context):
    for value, places in context.read_along:
        assert_same(places, [value] * 3)


@when("I offer the context {value:Value}")
def offer_context(context, value):
    context.offered, context.error = value(context), None
    try:
        context.answer = record(context.svc, context=context.offered)
    except cleveragents.CleverAgentsError as error:
        context.error = error


@then("that context comes back equal, or was refused with a {error:w} naming {naming:Name}")
def check_kept_or_refused(context, error, naming):
    if context.error:
        assert_error(context.error, error, naming)
    else:
        assert all(svc.get_context(context.answer.decision_id) == context.offered for svc in views(context))


# Snapshots


@action("store {snapshot:Value} as the snapshot of {decision:Decision}")
def store_snapshot(context, svc, snapshot, decision):
    return svc.snapshots.store(decision, snapshot)


@reading("the snapshot hash of {decision:Decision}")
def get_hash(context, svc, decision):
    return svc.get_snapshot(decision).hot_context_hash


@then("the snapshot hash of {decision:Decision} starts with {start:Name}")
def check_hash_start(context, decision, start):
    for svc in views(context):
        assert_same(get_hash(context, svc, decision(context))[: len(start)], start)


@then("the snapshot of {decision:Decision} has the hash of its stored context")
def check_own_hash(context, decision):
    for svc in views(context):
        assert_same(get_hash(context, svc, decision(context)), sha256(svc.get_context(decision(context))))


@reading("the number of different hashes in the plan")
def count_hashes(context, svc):
    return len({each.hot_context_hash for each in svc.get_snapshots_for_plan(PLAN).values()})


@listing("the plan's decisions with a snapshot", verb="are")
def list_with_snapshot(context, svc):
    return list(svc.get_snapshots_for_plan(PLAN))


@listing("a lookup by the hash {digest:Value}", verb="finds")
def find_by_given_hash(context, svc, digest):
    return svc.snapshots.get_by_hash(digest)


@then("the hash {digest:Value} finds {names:Name}, in any order")
def check_found_in_any_order(context, digest, names):
    for svc in views(context):
        found = svc.snapshots.get_by_hash(digest(context))
        assert_same(sorted(found), sorted(named(context, name) for name in split(names)))


@when("I record a decision for each of these snapshots, with no context:")
def record_snapshots(context):
    context.snapshot_of = {}
    for row in context.table:
        snapshot = cleveragents.ContextSnapshot(
            **{field: value_of(context, cell) for field, cell in row.items() if cell}
        )
        context.snapshot_of[record(context.svc, context_snapshot=snapshot).decision_id] = snapshot


@then("each of those decisions has its snapshot as given, and no context")
def check_snapshots(context):
    for svc in views(context):
        for decision_id, snapshot in context.snapshot_of.items():
            assert_same(svc.get_snapshot(decision_id), snapshot)
            assert_same(svc.get_context(decision_id), None)


@then("each hash that was given finds its decision alone")
def check_given_hashes(context):
    for svc in views(context):
        for decision_id, snapshot in context.snapshot_of.items():
            if snapshot.hot_context_hash:
                assert_same(svc.snapshots.get_by_hash(snapshot.hot_context_hash), [decision_id])


# A snapshot store without a service


@given("a bare snapshot store, in which these were stored in turn:")
def fill_bare_store(context):
    context.bare_store = cleveragents.SnapshotStore()
    for row in context.table:
        context.bare_store.store(row["id"], cleveragents.ContextSnapshot(hot_context_hash=row["hash"]))


@when("I remove {key:Name} from the bare store")
def remove_from_bare_store(context, key):
    context.answer = context.bare_store.remove(key)


@then("the bare store has {keys:Value} under the hash {digest:Name}")
def check_bare_store(context, keys, digest):
    assert_same(context.bare_store.get_by_hash(digest), keys(context))


@then("a new bare store has nothing under the hash {digest:Name}")
def check_new_bare_store(context, digest):
    assert_same(cleveragents.SnapshotStore().get_by_hash(digest), [])
