"""A host with tables and a transaction of its own, which the service joins."""

import asyncio
import threading
import time
import uuid
from contextlib import ExitStack

import sqlalchemy as sa
from behave import given, then, when
from sqlalchemy.orm import Session
from support.hosts import assert_names, finish, host_engine, in_another_thread, listed, open_service, start, wait_until
from support.phrases import PLAN, assert_same, names_of, raises, record
from support.values import split

from cleveragents import AsyncDecisionService, DecisionService, StorageError, UnitOfWork, ValidationError

SETTINGS = {
    "sqlite": [f"PRAGMA {name}" for name in ("secure_delete", "busy_timeout", "synchronous", "journal_mode")],
    # A name with a dot belongs to a module, and appears when the server loads that.
    "postgres": ["SELECT name, setting FROM pg_settings WHERE strpos(name, '.') = 0 ORDER BY name"],
}


def settings_of(context):
    return [context.host.execute(sa.text(query)).all() for query in SETTINGS[context.backend.name]]


@given("a host with a {handle:w}, on SQLite or {driver:w}, whose service is on its {source:w}")
def set_up_host(context, handle, driver, source):
    backend = context.backend
    engine = context.engine = host_engine(context, backend.url, driver if backend.name == "postgres" else None)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE orders (item text)")
    context.statements, context.commits = [], []
    sa.event.listen(engine, "before_cursor_execute", lambda *seen: context.statements.append(repr(seen[2:4])))
    open_service(context, {"Engine": engine, "URL": backend.url}[source], timeout=5)
    context.host = {"Connection": engine.connect, "Session": lambda: Session(engine)}[handle]()
    context.add_cleanup(context.host.close)
    context.host_settings = settings_of(context)
    context.host.rollback()
    sa.event.listen(
        context.host, "commit" if handle == "Connection" else "after_commit", lambda _: note_commit(context)
    )
    context.joined = ExitStack()
    context.add_cleanup(context.joined.close)


def note_commit(context):
    if not context.host.in_nested_transaction():
        context.commits.append(None)


@when("I join the host's transaction")
def join(context):
    context.joined.enter_context(context.svc.transaction(connection=context.host))


@when("I leave the host's transaction")
def leave(context):
    context.joined.close()


@when("an error leaves the joined block, and the host catches it")
def leave_with_error(context):
    with raises(InterruptedError), context.joined:
        raise InterruptedError


@when('the host adds the order "{item}"')
def add_order(context, item):
    context.host.execute(sa.text("INSERT INTO orders VALUES (:item)"), {"item": item})


@when('the host runs "{statement}"')
def run_statement(context, statement):
    context.host.execute(sa.text(statement))


@when("the host reads in a transaction that keeps its first view")
def take_snapshot(context):
    is_sqlite = context.backend.name == "sqlite"
    run_statement(context, "BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    # On Citus, the view of each worker begins when that worker is first asked.
    context.host.execute(sa.text("SELECT count(*) FROM cleveragents_entries")).all()


@when('I record "{mine}" while another service holds "{theirs}" uncommitted for a moment')
def record_behind_a_writer(context, mine, theirs):
    other, holding, names = context.backend.open(), threading.Event(), names_of(context)

    def hold():
        with other.transaction():
            names[theirs] = record(other, theirs).decision_id
            holding.set()
            time.sleep(0.3)

    holder = start(hold)
    wait_until(holding.is_set, "the other service never wrote")
    names[mine] = record(context.svc, mine).decision_id
    finish(holder)


@when("the host commits")
def commit(context):
    context.host.commit()


@when("the host rolls back")
def roll_back(context):
    context.host.rollback()


@when("the host opens a savepoint")
def open_savepoint(context):
    context.savepoint = context.host.begin_nested()


@when("the host releases its savepoint")
def release_savepoint(context):
    context.savepoint.commit()


@when("the host rolls its savepoint back")
def roll_back_savepoint(context):
    context.savepoint.rollback()


@when('an async service records "{name}" in the host\'s transaction')
def record_async(context, name):
    async def request():
        async with AsyncDecisionService(None, UnitOfWork(context.engine)) as aio:
            async with aio.transaction(connection=context.host):
                decision = await record(aio, name)
                assert_same([each async for each in aio.iter_decisions(PLAN)], [decision])
            return decision

    names_of(context)[name] = asyncio.run(request()).decision_id


@then('another thread, using the same service, sees the choices "{choices}"')
@then("another thread, using the same service, sees no choices")
def check_other_thread(context, choices=""):
    seen = in_another_thread(lambda: context.svc.list_decisions(PLAN))
    assert_same([each.chosen_option for each in seen], split(choices))


@then('the host\'s orders are "{items}"')
def check_orders(context, items):
    assert_same([item for (item,) in context.backend.sql("SELECT item FROM orders ORDER BY item")], split(items))


@then("the host's connection has the settings that it began with")
def check_settings(context):
    assert_same(settings_of(context), context.host_settings)


@then("the host's connection has seen {count:d} commit")
def check_commits(context, count):
    assert_same(len(context.commits), count)


@then('recording more and ending the inner block is refused, naming "{words}"')
def check_inner_block(context, words):
    with raises(StorageError) as caught:
        record(context.svc)
    assert_names(caught[0], words)
    with raises(StorageError):
        context.blocks.pop().__exit__(None, None, None)


@then("recording through each of these is refused with a ValidationError:")
def check_refusals(context):
    engine, closed = context.engine, context.engine.connect()
    closed.close()
    with (
        engine.connect().execution_options(isolation_level="AUTOCOMMIT") as autocommit,
        host_engine(context, context.backend.empty_url()).connect() as elsewhere,
    ):
        connections = {
            "a connection in autocommit mode": autocommit,
            "a closed connection": closed,
            "a connection to another database": elsewhere,
            "the Engine itself": engine,
            "a Session with only binds": Session(binds={sa.table("orders"): engine}),
        }
        for row in context.table:
            block = context.svc.transaction(connection=connections[row["connection"]])
            with raises(ValidationError, row["connection"]) as caught, block:
                record(context.svc)
            assert_names(caught[0], row["naming"])


@then('a service in memory refuses the host\'s connection, naming "{words}"')
def check_memory(context, words):
    with raises(ValidationError) as caught, DecisionService().transaction(connection=context.host):
        pass
    assert_names(caught[0], words)


@then('the host\'s listener has seen statements with each of "{words}"')
def check_listener(context, words):
    ours = [statement for statement in context.statements if "cleveragents_" in statement]
    for word in listed(words):
        assert any(word in statement for statement in ours), f"no statement had {word}"


@given('a role that may use public and not the schema "{schema}"')
def create_role(context, schema):
    context.role = f"tenant_{uuid.uuid4().hex}"
    context.backend.sql(
        f"CREATE ROLE {context.role} LOGIN; CREATE SCHEMA {schema};"
        f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {context.role}"
    )


@when('a service whose connections have the search_path "{path}" tries to record and to list')
def use_with_path(context, path):
    engine = host_engine(context, sa.make_url(context.backend.url).set(username=context.role))
    sa.event.listen(engine, "checkout", lambda driver, *_: driver.execute(f"SET search_path TO {path}"))
    context.refusals = []
    with DecisionService(None, UnitOfWork(engine)) as svc:
        for call in (lambda: record(svc), svc.list_plans):
            with raises(StorageError) as caught:
                call()
            context.refusals += caught


@then('both were refused, naming "{words}"')
def check_both_refused(context, words):
    for error in context.refusals:
        assert_names(error, words)
