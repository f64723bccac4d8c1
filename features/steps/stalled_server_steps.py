import time
from contextlib import ExitStack, contextmanager, suppress

from behave import given, then, when
from support import stored
from support.hosts import assert_names, finish, host_engine, in_another_thread, listed, open_service, start, wait_until
from support.network import Proxy
from support.phrases import PLAN, assert_same, assert_verifies, raises, record

from cleveragents import DuplicateDecisionError, StorageError

JOURNAL = "cleveragents_entries"
OTHER_SESSIONS = (
    "SELECT pid FROM pg_stat_activity"
    " WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
)


@contextmanager
def locked(context, tables, mode):
    others = [name for name in stored.tables(context.backend) if name not in (JOURNAL, "cleveragents_alembic_version")]
    names = {"the journal": [JOURNAL], "the other tables": others}[tables]
    with context.backend.connect() as connection, connection.transaction():
        connection.execute(f"LOCK TABLE {', '.join(names)} IN {mode} MODE")
        yield


def until_thawed(context):
    context.freeze = ExitStack()
    context.add_cleanup(context.freeze.close)
    return context.freeze


@given("the way to the server can be frozen")
def use_freezing_proxy(context):
    context.proxy = Proxy(context.backend.server, context.backend.url)
    context.add_cleanup(context.proxy.close)


@given('a service on {database} with a timeout of {timeout:d} s has recorded "{choice}"')
def open_with_timeout(context, database, timeout, choice):
    source = context.proxy.url if "proxy" in context else context.backend.url
    if database != "a URL":
        driver = "psycopg2" if "psycopg2" in database else "psycopg"
        source = host_engine(context, source, driver)
    record(open_service(context, source, timeout=timeout), choice)


@when('"{choice}" is recorded while another client locks {tables} in {mode} mode for a second of its wait')
def record_behind_brief_lock(context, choice, tables, mode):
    def is_waiting():
        return context.backend.sql(f"{OTHER_SESSIONS} AND wait_event_type = 'Lock'")

    with locked(context, tables, mode):
        write = start(lambda: record(context.svc, choice))
        wait_until(lambda: write.done() or is_waiting(), "the write never reached the lock")
        time.sleep(1)
    finish(write)


@when('"{choice}" is recorded while another client keeps {tables} locked in {mode} mode')
def record_behind_lasting_lock(context, choice, tables, mode):
    with locked(context, tables, mode):
        record_fails(context, choice)


@when("the server's processes are suspended")
def suspend_server(context):
    until_thawed(context).enter_context(context.backend.server.frozen())


@when("the way freezes as soon as the next commit has passed")
def freeze_after_commit(context):
    context.proxy.holds_after_commit = True
    until_thawed(context).callback(context.proxy.flowing.set)


@when("the server thaws")
def thaw(context):
    context.freeze.close()


@when('I retry "{choice}" with the error\'s decision id')
def retry_write(context, choice):
    decision_id = context.failed_write.decision_id
    assert decision_id, "the error carries no decision id"
    with suppress(DuplicateDecisionError):  # The thawed server may have carried out the first try.
        record(context.svc, choice, decision_id=decision_id)
    assert_same(context.svc.get_decision(decision_id).chosen_option, choice)


@then('recording "{choice}" ends in a StorageError')
def record_fails(context, choice):
    with raises(StorageError, "the write") as caught:
        in_another_thread(lambda: record(context.svc, choice))
    context.failed_write = caught[0]


@then('that write has failed, naming "{words}"')
def check_failed_write(context, words):
    assert_names(context.failed_write, words)


@then("listing the plans ends in a StorageError")
def listing_fails(context):
    with raises(StorageError, "the read"):
        in_another_thread(context.svc.list_plans)


@then('recording "{choice}" succeeds without losing a connection')
def record_slowly(context, choice):
    # The session that set up the slow commits has been closed, but may still be listed.
    sessions = f"{OTHER_SESSIONS} AND state = 'idle' AND query NOT LIKE '%dawdle%'"
    before = set(context.backend.sql(sessions))
    in_another_thread(lambda: record(context.svc, choice))
    assert before and before <= set(context.backend.sql(OTHER_SESSIONS)), "the slow connection was given up"


@then('the plan\'s choices on the server are "{choices}"')
def check_choices(context, choices):
    rows = context.backend.sql("SELECT chosen_option FROM cleveragents_decisions ORDER BY sequence_number")
    assert_same([choice for (choice,) in rows], listed(choices), "the server")
    assert_same([each.chosen_option for each in context.svc.list_decisions(PLAN)], listed(choices), "the service")
    assert_verifies(context.svc)
