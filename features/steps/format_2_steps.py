import json

from behave import given, then, when
from support import format_2
from support.format_2 import agents, steps
from support.format_2.answers import answers_of, answers_of_database
from support.hosts import use_database
from support.phrases import PLAN, UNKNOWN, assert_same, assert_verifies, raises, record
from support.stored import tables

from cleveragents import DuplicateDecisionError, import_file

BODY_OF = {"recorded": "a decision", "outcome": "an outcome", "erased": "a deleted step"}


@given("the store is the database that format 2 wrote")
def use_frozen_database(context):
    use_database(context, format_2.load_database(context.backend.empty_url()))
    context.backend.is_sharded = False
    context.saved = format_2.saved_answers(context.backend.name)


@given("I import the exports that format 2 wrote")
def import_frozen_exports(context):
    for export in format_2.exports():
        (context.tmp / "plan.jsonl").write_bytes(export)
        import_file(context.svc, context.tmp / "plan.jsonl")
    context.saved = format_2.saved_answers("sqlite")


def assert_answers(found, saved):
    assert saved
    for question, answer in saved.items():
        assert_same(found[question], answer, question)


@then("it gives every answer that was saved with it")
def check_answers(context):
    assert_answers(answers_of(context.svc), context.saved["anywhere"])


@then("its SQL view and its costs are as they were")
def check_database_answers(context):
    assert_answers(answers_of_database(context.svc, context.backend.connect()), context.saved["in the database"])


@when("its backlog is indexed")
def index_backlog(context):
    svc = context.svc
    with svc.transaction():
        for _ in range(32):  # A query indexes no fewer.
            record(svc)
    assert svc.search_decisions("yes") and svc.find_plans()
    sizes = index_sizes(context.backend)
    assert not any(waiting for _, waiting in sizes.values()), sizes
    svc.delete_plan(PLAN)


@then("its steps are reused, its deleted steps do not run again, and its chosen id is taken")
def check_steps(context):
    steps.assert_steps_are_reused(context.svc)
    steps.assert_deleted_steps_are_guarded(context.svc)
    with raises(DuplicateDecisionError):
        record(context.svc, decision_id=UNKNOWN)


@then('its waiting question takes the answer "{option}"')
def check_question(context, option):
    assert_same(steps.answer_and_go_on(context.svc, option), option)


@then('after I erase "{text}" and delete the plan "{deleted}", the others verify against their saved heads')
def check_erasure(context, text, deleted):
    svc, saved = context.svc, context.saved["anywhere"]
    assert svc.erase_text(text) and svc.delete_plan(deleted)
    assert not svc.find_decisions(containing=text) and not svc.search_decisions(text, include_superseded=True)
    for plan_id in {plan["plan_id"] for plan in saved["the plans"]} - {deleted}:
        assert_verifies(svc, plan_id, saved[f"the head of {plan_id}"])


@then('each framework\'s agent replays its re-run with no model, tool or write, and answers "{answer}"')
def check_replays(context, answer):
    for framework in agents.APIS:
        assert_same(agents.replay_offline(context.svc, framework, framework), [answer, "Noted: Thanks"], framework)


@then('the agent that was recorded under redaction replays likewise, and answers "{answer}"')
def check_redacted_replay(context, answer):
    svc = context.backend.open(agents.REDACTING)
    assert_same(agents.replay_offline(svc, agents.REDACTED_FRAMEWORK, agents.REDACTED_PLAN), [answer, "Noted: Thanks"])


def index_sizes(backend):
    """For each index, how much it holds and how much waits for it."""
    if backend.name == "sqlite":
        last = "(SELECT max(id) FROM cleveragents_entries)"
        words = f"SELECT indexed_to, {last} - indexed_to FROM cleveragents_upkeep"
    else:
        words = "SELECT (SELECT count(*) FROM cleveragents_search), count(*) FROM cleveragents_unindexed"
    facts = (
        "SELECT (SELECT count(*) FROM cleveragents_facts), count(*) FROM cleveragents_entries e"
        " LEFT JOIN cleveragents_plan_totals t ON t.plan_id = e.plan_id WHERE e.position > coalesce(t.position, -1)"
    )
    return {"words": backend.sql(words)[0], "facts": backend.sql(facts)[0]}


@then("its search index and its facts are built, and each has a backlog")
def check_backlog(context):
    sizes = index_sizes(context.backend)
    assert all(held and waiting for held, waiting in sizes.values()), sizes


@then("each column of each of its tables has a value")
def check_columns(context):
    backend, unused = context.backend, []
    for table in tables(backend):
        if not table.startswith("cleveragents_search_"):  # Those are SQLite's own.
            columns = list(zip(*backend.sql(f"SELECT * FROM {table}"), strict=True)) or [()]
            unused += [(table, at) for at, values in enumerate(columns) if all(each is None for each in values)]
    assert not unused, unused


@then("their bodies use every field:")
def check_bodies(context):
    for row in context.table:
        entries = [each for each in context.old_entries if BODY_OF.get(each["kind"]) == row["of"] and "body" in each]
        used = {at for each in entries for at, value in enumerate(json.loads(each["body"])) if value}
        assert_same(sorted(used), list(range(int(row["fields"]))), row["of"])
