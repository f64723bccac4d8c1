from behave import given, then, when
from support.hosts import open_service
from support.phrases import assert_same, assert_verifies, record
from support.searched_fixture import assert_is_what_was_saved, copy_sqlite, load_postgres, read_everything


@given("a database that release 0.1.0 wrote and searched")
def open_searched_database(context):
    backend = context.backend
    open_service(context, copy_sqlite(context.tmp) if backend.name == "sqlite" else load_postgres(backend.empty_url()))


@when('the upgraded plan "{deleted}" is deleted, and {count:d} decisions about a "{word}" are added to "{plan_id}"')
def change_upgraded_plans(context, deleted, count, word, plan_id):
    context.svc.delete_plan(deleted)
    for _ in range(count):
        record(context.svc, word, plan_id=plan_id, actor="buyer")
    assert_verifies(context.svc, plan_id)


@then("searches of the upgraded database find:")
def check_upgraded_search(context):
    for row in context.table:
        found = context.svc.search_decisions(row["words"], limit=100)
        assert_same(len(found), int(row["decisions"]), f"searching for {row['words']!r}")


@then("the upgraded database holds all that was saved, and verifies against the saved heads")
def check_upgraded_plans(context):
    assert_is_what_was_saved(read_everything(context.svc))
