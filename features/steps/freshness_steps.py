"""Steps that change a database from another process, and ask whether reads here have kept up."""

import sqlite3
import subprocess
from collections import namedtuple
from contextlib import closing
from itertools import pairwise
from operator import methodcaller

from behave import given, then, when
from support import races
from support.phrases import PLAN, names_of, sha256
from support.postgres import find_programs
from support.vocabulary import perform

import cleveragents

BY_PLAN = """list_decisions list_active get_superseded get_tree get_links count_decisions get_next_sequence
    get_snapshots_for_plan get_head verify list_effects get_labels"""
BY_ID = """get_decision get_path_to_root get_impact get_basis get_context get_context_bytes get_snapshot get_native
    get_sources get_uses"""
READING_VERBS = ("diff_", "get_", "list_", "iter_", "count_", "find_", "search_")
Round = namedtuple("Round", "change expected found")


def ways_of_reading(names):
    """Each read under a label that starts with the name of its method."""
    return {
        **{method: methodcaller(method, PLAN) for method in BY_PLAN.split()},
        **{f"{method} of {name}": methodcaller(method, names[name]) for method in BY_ID.split() for name in "abc"},
        **{f"snapshots.get of {name}": lambda svc, key=names[name]: svc.snapshots.get(key) for name in "abc"},
        "list_decisions by page": methodcaller("list_decisions", PLAN, after=0, limit=9),
        "iter_decisions": lambda svc: list(svc.iter_decisions(PLAN)),
        "list_by_type": methodcaller("list_by_type", PLAN, "strategy_choice"),
        "list_waiting": methodcaller("list_waiting"),
        "find_plans": methodcaller("find_plans"),
        "find_decisions": methodcaller("find_decisions"),
        "get_stats": methodcaller("get_stats", "day"),
        "list_plans": methodcaller("list_plans"),
        "diff_plans": methodcaller("diff_plans", PLAN, PLAN),
        "find_decision_ids": methodcaller("find_decision_ids", names["b"][-9:]),
        "search_decisions": methodcaller("search_decisions", "walrus"),
        "snapshots.get_by_hash": lambda svc: svc.snapshots.get_by_hash(sha256([names["first"]])),
    }


def answer(read, svc):
    try:
        return read(svc)
    except cleveragents.ResourceNotFoundError as error:
        return type(error)


@given("each way of reading has a service of its own, which has read the plan")
def open_readers(context):
    """With one service for all, a stale read could be saved by another having refreshed the cache."""
    context.reads, context.rounds = ways_of_reading(names_of(context)), []
    public = {name for name in dir(context.svc) if name.startswith(READING_VERBS)}
    uncovered = public - {label.split()[0] for label in context.reads}
    assert not uncovered, f"these read methods are not covered: {uncovered}"
    context.readers = {label: context.backend.open() for label in context.reads}
    read_again(context, "nothing")


@when("those services read again")
def read_again(context, change="the change"):
    with context.backend.open() as cold:
        expected = {label: answer(read, cold) for label, read in context.reads.items()}
    found = {}
    for label, svc in context.readers.items():
        found[label] = answer(context.reads[label], svc)
        svc.list_decisions(PLAN)
    context.rounds.append(Round(change, expected, found))


@when("I have another process {words}")
def perform_in_process(context, words):
    context.answer = perform(context, words, races.InAnotherProcess(context))


@when("another process makes each of these changes, and those services read again after each:")
def change_and_read(context):
    for row in context.table:
        for words in row["change"].split(", then "):
            perform_in_process(context, words)
        read_again(context, row["change"])


@then("a new service read something different each time")
def check_changed(context):
    assert len(context.rounds) > 1, "nothing was read again"
    for before, after in pairwise(context.rounds):
        assert after.expected != before.expected, f"{after.change} changed nothing"


@then("each way of reading always gave what the new service gave")
def check_fresh(context):
    for each in context.rounds:
        stale = [label for label in context.reads if each.found[label] != each.expected[label]]
        assert not stale, f"{stale} are stale after {each.change}"


def copy_sqlite(source, target):
    with closing(sqlite3.connect(source)) as origin, closing(sqlite3.connect(target)) as copy:
        origin.backup(copy)


def run_postgres(context, program, *arguments):
    subprocess.run([find_programs() / program, "--dbname", context.backend.url, *arguments], check=True)


@given("the database is backed up as the production guide says")
def back_up(context):
    if context.backend.name == "sqlite":
        copy_sqlite(context.backend.path, context.tmp / "backup")
    else:
        run_postgres(context, "pg_dump", "--format=custom", "--file", context.tmp / "backup")


@when("the backup is restored as the production guide says")
def restore(context):
    if context.backend.name == "sqlite":
        copy_sqlite(context.tmp / "backup", context.backend.path)
    else:
        run_postgres(context, "pg_restore", "--clean", "--if-exists", "--single-transaction", context.tmp / "backup")
