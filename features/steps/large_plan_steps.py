import json
import random
import tracemalloc
from collections import defaultdict

from behave import given, then, when
from support.command import run_command
from support.hosts import host_engine
from support.model import Model
from support.phrases import PLAN, assert_same, record

import cleveragents
from cleveragents.presentation.terminal.text import Screen
from cleveragents.presentation.terminal.tree import read_plan, tree_lines


def within(megabytes, call, *arguments):
    tracemalloc.start()
    try:
        result = call(*arguments)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < megabytes * 10**6, f"{arguments} took {peak:,} bytes"
    return result


@given("a chain of {count:d} decisions with a rationale of {size:d} KB each")
def record_heavy_chain(context, count, size):
    context.grown = ids = []
    with context.svc.transaction():
        for _ in range(count):
            parent = ids[-1] if ids else None
            ids.append(record(context.svc, parent_decision_id=parent, rationale="." * 1000 * size).decision_id)


@then("each of these commands takes under {limit:d} MB:")
def check_commands(context, limit):
    run_command(context, "show", f"{PLAN}:0")  # Imports, which are not what is measured.
    for (line,) in context.table:
        result = within(limit, run_command, context, *line.split())
        assert result.status == 0 and f"{len(context.grown) - 1} What next?" in result.text, result.errors


@then("the impact of {first:Decision}, the basis of {last:Decision} and the plan's links each take under {limit:d} MB")
def check_walks(context, first, last, limit):
    svc, first, last = context.svc, first(context), last(context)
    assert_same([each.decision_id for each in within(limit, svc.get_impact, first)], [last])
    assert_same([each.decision_id for each in within(limit, svc.get_basis, last)], [first])
    assert_same(len(within(limit, svc.get_links, PLAN)), svc.count_decisions(PLAN))


@given("a plan of {count:d} steps")
def record_steps(context, count):
    """A commit for each would be slow, so they are copies of one real step under other keys."""
    metadata = context.svc.run(PLAN).decide("first", "Go on?", lambda: "yes").decision.metadata
    with context.svc.transaction():
        for number in range(1, count):
            record(context.svc, metadata={**metadata, "step": f"step {number}", "fingerprint": [number, number]})


@then("a new run of one more step takes under {limit:d} MB")
def check_new_run(context, limit):
    run = context.backend.reopen().run(PLAN)
    assert not within(limit, run.decide, "one more", "Go on?", lambda: "yes").reused


@given("the server last analysed one plan of {large:d} entries among {count:d} of {small:d}")
def analyse_other_plans(context, large, count, small):
    """They take turns, as plans do, so that none is stored in one piece."""
    context.backend.sql("ALTER TABLE cleveragents_entries SET (autovacuum_enabled = false)")
    with context.svc.transaction():
        for number in range(max(large, count * small)):
            record(context.svc, plan_id="large")
            record(context.svc, plan_id=f"small-{number % count}")
    context.backend.sql("ANALYZE cleveragents_entries")


@then("the server reads under {most:d} rows for each decision to iterate over, draw, verify or export the plan")
def check_rows_read(context, most):
    svc = context.svc
    passes = {
        "iterating": lambda: list(svc.iter_decisions(PLAN)),
        "drawing": lambda: cleveragents.format_tree(svc, PLAN),
        "verifying": lambda: svc.verify(PLAN),
        "exporting": lambda: svc.dump_journal(PLAN, lambda _: None),
    }
    counter = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
    # Only a transaction's own counts are up to date.
    with host_engine(context, context.backend.url).begin() as host:
        for name, go_through in passes.items():
            before = host.exec_driver_sql(counter).scalar()
            with svc.transaction(connection=host):
                go_through()
            each = (host.exec_driver_sql(counter).scalar() - before) / len(context.grown)
            assert 1 <= each < most, f"{name} read {each:.1f} rows for each decision"


@given("a tangled plan of {count:d} decisions, of which some are superseded{others}")
def record_tangle(context, count, others):
    svc, rng, ids = context.svc, random.Random(0), []
    context.model = model = Model()
    with svc.transaction():
        for _ in range(count):
            parent = rng.choice([None, *ids[-4:], *ids[:1]])
            sources = rng.sample(ids, min(len(ids), rng.choice([0, 0, 1, 2])))
            metadata = {"nested_step": True} if "inside" in others and parent and rng.random() < 0.3 else {}
            ids.append(record(svc, parent_decision_id=parent, depends_on=sources, metadata=metadata).decision_id)
            model.add(ids[-1], PLAN, "", parent, sources, None, {})
        for old in rng.sample(ids[:-1], count // 20):
            model.entries[old].successor = svc.mark_superseded(old, ids[-1]).superseded_by
        for deleted in rng.sample(ids[:-1], count // 50):
            model.entries[deleted].deleted = svc.delete_decision(deleted)
    context.subjects = [each for each in (*ids[:: count // 6], ids[-1]) if model.exists(each)]


@then("impacts and bases all along it are those of the plain model")
def check_against_model(context):
    svc, model = context.svc, context.model
    by_id = {each.decision_id: each for each in svc.iter_decisions(PLAN)}
    for subject in context.subjects:
        assert svc.get_impact(subject) == [by_id[each] for each in model.impact(subject)], subject
        assert svc.get_basis(subject) == [by_id[each] for each in model.basis(subject)], subject


@then("its tree is drawn as a plain recursion would draw it")
def check_drawing(context):
    entries, under = context.model.entries, defaultdict(list)
    for own, (parent, sources) in context.svc.get_links(PLAN).items():
        under[parent or max(sources, key=lambda each: entries[each].sequence, default=None)].append(own)

    def draw(own, lead, guides):
        yield f"{lead}#{entries[own].sequence}"
        for child in under[own]:
            if len(guides) >= 18:
                yield from draw(child, f"{guides}under #{entries[own].sequence}: ", guides)
            elif child == under[own][-1]:
                yield from draw(child, f"{guides}└─ ", f"{guides}   ")
            else:
                yield from draw(child, f"{guides}├─ ", f"{guides}│  ")

    drawn = cleveragents.format_tree(context.svc, PLAN, width=200).split("\n")
    expected = [line for root in under[None] for line in draw(root, "", "")]
    assert_same([line.partition(" What next?")[0] for line in drawn], expected)


@then("impacts, bases and links are the same with a cache that holds it and with none")
def check_against_cache(context):
    whole, by_links = context.backend.open(), context.backend.open(cleveragents.Settings(cache_bytes=0))
    whole.list_decisions(PLAN)
    assert by_links.get_links(PLAN) == whole.get_links(PLAN)
    for subject in context.subjects:
        assert by_links.get_impact(subject) == whole.get_impact(subject), subject
        assert by_links.get_basis(subject) == whole.get_basis(subject), subject


@then("the tree in JSON is what get_tree gives")
def check_json(context):
    printed = json.loads(run_command(context, "tree", PLAN, "--json").text)
    assert printed == [each.model_dump(mode="json") for each in context.svc.get_tree(PLAN)]


@when("a run of {count:d} steps is repeated after a correction of its first step")
def repeat_long_run(context, count):
    def take_steps():
        run = context.svc.run(PLAN)
        first = run.decide("first", "Which?", str, "one")
        return [first, *(run.decide(f"step {n}", "Which?", str, first if n == 1 else n) for n in range(1, count))]

    context.svc.correct_decision(take_steps()[0].decision.decision_id, "two", "Changed my mind")
    context.long_run = take_steps()


@then("only the step that was passed the first one runs again")
def check_long_run(context):
    assert_same([(n, step.value) for n, step in enumerate(context.long_run) if not step.reused], [(1, "two")])


@given("I have read the first line of its tree")
def begin_tree(context):
    context.whole_tree = cleveragents.format_tree(context.svc, PLAN).split("\n")
    context.lines = tree_lines(read_plan(context.svc, PLAN), Screen())
    assert_same(next(context.lines), context.whole_tree[0])


@when("its last decision is superseded by a new one and fails")
def change_last(context):
    other = context.backend.open()
    other.mark_superseded(context.grown[-1], record(other, parent_decision_id=context.grown[0]).decision_id)
    other.record_outcome(context.grown[-1], success=False)


@when("its last decision is deleted")
def delete_last(context):
    context.backend.open().delete_decision(context.grown[-1])


@when("the plan is deleted, and another recorded under its name")
def replace_plan(context):
    other = context.backend.open()
    other.delete_plan(PLAN)
    record(other)


@then("the rest of the tree is as it was")
def check_rest(context):
    assert_same(list(context.lines), context.whole_tree[1:])


@then('the rest of the tree is as it was, but ends in "{line}"')
def check_rest_but_last(context, line):
    assert_same(list(context.lines), [*context.whole_tree[1:-1], line])


@then('reading on is refused, since the plan "{words}"')
def check_refused(context, words):
    try:
        list(context.lines)
    except cleveragents.ResourceNotFoundError as error:
        assert words in str(error), error
    else:
        raise AssertionError("the tree ended as if it were whole")
