import json
import lzma
import tracemalloc
from collections import defaultdict

from behave import given, then, when
from support.phrases import PLAN, assert_same, record


def ids_of(decisions):
    return [decision.decision_id for decision in decisions]


def grow(context, count, parent_index):
    with context.svc.transaction():
        context.grown = ids = [record(context.svc).decision_id]
        for _ in range(count):
            ids.append(record(context.svc, parent_decision_id=ids[parent_index]).decision_id)


@given("a chain of {count:d} decisions, each under the one before")
def grow_chain(context, count):
    grow(context, count - 1, -1)


@given("a root with {count:d} decisions under it")
def grow_fan(context, count):
    grow(context, count, 0)


@then("reading one decision, a page and the counts, and appending one, takes under {limit:d} KB")
def small_calls_stay_small(context, limit):
    svc, ids = context.svc, context.grown
    # Connects and imports, which are not what is measured.
    record(svc, plan_id="other")
    tracemalloc.start()
    context.add_cleanup(tracemalloc.stop)
    assert svc.get_decision(ids[5000]).sequence_number == 5000
    assert ids_of(svc.list_decisions(PLAN, after=5000, limit=10)) == ids[5001:5011]
    assert svc.count_decisions(PLAN) == svc.get_next_sequence(PLAN) == len(ids)
    ids.append(record(svc, parent_decision_id=ids[-1]).decision_id)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < limit * 2**10, f"{peak} bytes"


@then("its tree and the impact of its root hold all the children in order")
def check_fan(context):
    assert ids_of(context.svc.get_tree(PLAN)) == context.grown
    assert ids_of(context.svc.get_impact(context.grown[0])) == context.grown[1:]


@then("the path from its last decision, its tree and the impact of its root hold the whole chain in order")
def check_chain(context):
    assert ids_of(context.svc.get_path_to_root(context.grown[-1])) == context.grown[::-1]
    check_fan(context)


def survivors(search):
    """For each state that the search kept, in the file's order: the state it grew from, and its rivals."""
    for step in search["steps"]:
        for state in dict.fromkeys(step["select_new_ys"]):
            origin = max((each for each in step["ys"] if state.startswith(each)), key=len)
            yield (
                state,
                origin,
                [each for each in step["new_ys"] if each.startswith(origin) and each != state],
            )


@when("I record each real beam search as a tree")
def record_searches(context):
    context.searches = json.loads(lzma.decompress((context.runs / "beam-search.json.xz").read_bytes()))
    for search in context.searches:
        plan_id, puzzle = f"search-{search['idx']}", search["steps"][0]["x"]
        ids = {"": record(context.svc, puzzle, plan_id=plan_id).decision_id}
        for state, origin, rivals in survivors(search):
            fields = {"parent_decision_id": ids[origin], "alternatives_considered": rivals}
            ids[state] = record(context.svc, state, plan_id=plan_id, **fields).decision_id


@then("each tree, path and list of alternatives agrees with the file")
def check_searches(context):
    assert context.searches
    for search in context.searches:
        puzzle = search["steps"][0]["x"]
        children, paths, alternatives = defaultdict(list), {"": [puzzle]}, {"": []}
        for state, origin, rivals in survivors(search):
            children[origin].append(state)
            paths[state], alternatives[state] = [state, *paths[origin]], rivals
        order = [""]
        for state in order:
            order.extend(children[state])
        for decision, state in zip(context.svc.get_tree(f"search-{search['idx']}"), order, strict=True):
            assert_same(
                [each.chosen_option for each in context.svc.get_path_to_root(decision.decision_id)],
                paths[state],
            )
            assert_same(decision.alternatives_considered, alternatives[state])
