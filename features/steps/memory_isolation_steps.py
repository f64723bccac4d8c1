import sys
from contextlib import ExitStack
from datetime import timedelta
from functools import partial

from behave import given, then, when
from support.hosts import in_another_thread
from support.phrases import PLAN, assert_same, record, sha256

from cleveragents import ContextSnapshot, DecisionNotFoundError, Settings

ADDED = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
NEW_HASH = sha256("replaced")


def journal_of(svc):
    records = []
    svc.dump_journal(PLAN, records.append)
    return [each for each in records if "position" in each]


def ways_of_reading(svc, ids):
    about_the_plan = (
        svc.list_decisions, svc.list_active, svc.get_superseded, svc.get_tree, svc.get_links, svc.count_decisions,
        svc.get_next_sequence, svc.get_snapshots_for_plan, svc.get_head, svc.verify,
    )  # fmt: skip
    return {method.__name__: partial(method, PLAN) for method in about_the_plan} | {
        "a page": partial(svc.list_decisions, PLAN, after=0, limit=10),
        "a deleted plan": partial(svc.list_decisions, "other"),
        "list_by_type": partial(svc.list_by_type, PLAN, "strategy_choice"),
        "list_plans": svc.list_plans,
        "a new decision": partial(svc.get_decision, ADDED),
        "a deleted decision": partial(svc.get_decision, ids["deleted"]),
        "a decision with a new outcome": partial(svc.get_decision, ids["root"]),
        "get_path_to_root": partial(svc.get_path_to_root, ids["leaf"]),
        "get_impact": partial(svc.get_impact, ids["root"]),
        "get_basis": partial(svc.get_basis, ids["leaf"]),
        "find_decision_ids": partial(svc.find_decision_ids, ADDED[-8:]),
        "a search for new words": partial(svc.search_decisions, "added"),
        "a search for deleted words": partial(svc.search_decisions, "deleted"),
        "get_context": partial(svc.get_context, ids["deleted"]),
        "get_context_bytes": partial(svc.get_context_bytes, ids["leaf"]),
        "get_snapshot": partial(svc.get_snapshot, ids["leaf"]),
        "a removed snapshot": partial(svc.snapshots.get, ids["root"]),
        "a new hash": partial(svc.snapshots.get_by_hash, NEW_HASH),
        "an old hash": partial(svc.snapshots.get_by_hash, sha256(["leaf"])),
        "dump_journal": partial(journal_of, svc),
        "a dry run of prune": partial(svc.prune, timedelta(0), dry_run=True),
    }


def answer(read):
    try:
        return read()
    except DecisionNotFoundError:
        return "not found"


def answers(context):
    return {name: answer(read) for name, read in context.reads.items()}


def calls_made_by(read):
    events = []
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        answer(read)
    finally:
        sys.setprofile(None)
    return events.count("call") + events.count("c_call")


def assert_another_thread_reads(context, expected):
    found = in_another_thread(lambda: answers(context))
    assert_same([name for name in expected if found[name] != expected[name]], [], "the reads that differ")


@given("a service in memory with a cache of {size:d} bytes and two small plans")
def record_small_plans(context, size):
    svc, ids = context.backend.reopen(Settings(cache_bytes=size)), {}
    for name, parent in (("root", None), ("deleted", "root"), ("leaf", "deleted"), ("wrong", "root")):
        ids[name] = record(svc, name, parent_decision_id=ids.get(parent), context=[name]).decision_id
    record(svc, plan_id="other")
    context.small_plan, context.reads = ids, ways_of_reading(svc, ids)
    context.answers_before = answers(context)


@when("an open transaction records, corrects, deletes and replaces snapshots")
def change_everything(context):
    svc, ids = context.svc, context.small_plan
    context.open_transaction = ExitStack()
    context.add_cleanup(context.open_transaction.close)
    context.open_transaction.enter_context(svc.transaction())
    record(svc, "added", decision_id=ADDED, parent_decision_id=ids["root"], context=["added"])
    svc.record_outcome(ids["root"], success=True)
    svc.correct_decision(ids["wrong"], "right", "It was wrong")
    svc.delete_decision(ids["deleted"])
    svc.delete_plan("other")
    svc.snapshots.store(ids["leaf"], ContextSnapshot(NEW_HASH))
    svc.snapshots.remove(ids["root"])


@when("that open transaction commits")
def commit_open_transaction(context):
    context.open_transaction.close()


@then("every way of reading shows the change inside that transaction")
def check_inside(context):
    context.answers_inside = answers(context)
    unchanged = [name for name, found in context.answers_inside.items() if found == context.answers_before[name]]
    assert_same(unchanged, [], "the reads that miss the change")


@then("every way of reading shows another thread the plans as they were")
def check_outside(context):
    assert_another_thread_reads(context, context.answers_before)


@then("every way of reading shows another thread what the transaction saw")
def check_after_commit(context):
    assert_another_thread_reads(context, context.answers_inside)


@when("another thread reads in every way beside an open transaction of {few:d} decisions, and again at {many:d}")
def count_calls(context, many, few):
    def calls_after_adding(count):
        for number in range(count):
            record(context.svc, "added", plan_id=PLAN if number % 2 else f"new-{count}-{number}", context=[number])
        return in_another_thread(lambda: {name: calls_made_by(read) for name, read in context.reads.items()})

    with context.svc.transaction():
        context.calls_made = calls_after_adding(few), calls_after_adding(many - few)


@then("each way of reading made under twice as many function calls the second time")
def check_flat_work(context):
    small, large = context.calls_made
    grown = {name: (small[name], large[name]) for name in small if large[name] >= 2 * small[name]}
    assert not grown, f"calls beside the small and the large transaction: {grown}"
