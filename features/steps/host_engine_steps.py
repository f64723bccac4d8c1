import logging
from datetime import timedelta
from warnings import catch_warnings

import sqlalchemy as sa
from behave import given, then, when
from support.hosts import host_engine, open_service
from support.phrases import PLAN, assert_same, assert_verifies, noise, raises, record
from support.workers import assert_holds_exactly, in_threads, service

import cleveragents

ENGINES = {
    "psycopg": ("psycopg", {}),
    "psycopg2": ("psycopg2", {}),
    "psycopg at the serializable level": ("psycopg", {"isolation_level": "SERIALIZABLE"}),
    "psycopg2 in autocommit mode": ("psycopg2", {"isolation_level": "AUTOCOMMIT"}),
    "SQLite with its defaults": ("pysqlite", {}),
    "SQLite with the usual event listeners": ("pysqlite", {}),
}
PRAGMAS = ("journal_mode", "synchronous", "secure_delete", "busy_timeout", "foreign_keys", "page_size")
# Calling a function loads its language, whose settings then appear.
SERVER_SETTINGS = "SELECT name, setting FROM pg_settings WHERE NOT starts_with(name, 'plpgsql.')"
DRIVER_SETTINGS = ("autocommit", "isolation_level", "prepare_threshold", "row_factory", "in_transaction")
HOST = sa.MetaData()
ORDERS = sa.Table("orders", HOST, sa.Column("item", sa.Text))


def listen_as_usual(engine):
    """What SQLAlchemy's documentation gives for savepoints, and the pragmas that most hosts set."""

    @sa.event.listens_for(engine, "connect")
    def connect(driver, _):
        driver.isolation_level = None
        driver.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON")

    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))


def state_of(engine):
    with engine.connect() as connection:
        driver = connection.connection.dbapi_connection
        state = {name: getattr(driver, name, None) for name in DRIVER_SETTINGS}
        settings = [f"PRAGMA {name}" for name in PRAGMAS] if engine.name == "sqlite" else [SERVER_SETTINGS]
        for query in (*settings, "SELECT * FROM orders", "SELECT * FROM alembic_version"):
            state[query] = connection.exec_driver_sql(query).all()
    loggers = [logging.getLogger(name) for name in ("", "alembic", "sqlalchemy.engine")]
    state["logging"] = [(logger.level, logger.disabled, list(logger.handlers)) for logger in loggers]
    return state | {"driver": driver, "pool": engine.pool, "status": engine.pool.status()}


@given("a host with its own tables and Alembic history, on {kind}")
def set_up_host(context, kind):
    import alembic.migration  # noqa: F401 (a host has imported it, which sets its logger's level)

    driver, options = ENGINES[kind]
    # One connection, so that the one which the host gets back is the one that was borrowed.
    engine = host_engine(context, context.backend.empty_url(), driver, pool_size=1, max_overflow=0, **options)
    if "listeners" in kind:
        listen_as_usual(engine)
    with engine.begin() as connection:
        HOST.create_all(connection)
        connection.execute(ORDERS.insert().values(item="tea"))
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num varchar(32) PRIMARY KEY)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES ('host0042')")
    context.engine, context.host_state = engine, state_of(engine)


@when("the library sets itself up on that Engine, is used in every way, fails once and is closed")
def use_engine(context):
    with service(context.engine) as svc:
        first = record(svc, "walrus", context=[noise(9000), "\0é"]).decision_id
        with svc.transaction():
            later = [record(svc, parent_decision_id=first).decision_id for _ in range(40)]
            with raises(KeyError), svc.transaction():
                record(svc, "undone")
                raise KeyError(svc.list_plans())
        svc.record_outcome(svc.correct_decision(later[0], "other", "wrong").decision_id, success=True)
        assert_same([each.decision_id for each in svc.search_decisions("walrus")], [first])
        assert_same(svc.get_context(first), [noise(9000), "\0é"])
        svc.delete_decision(first)
        with raises(cleveragents.DuplicateDecisionError):
            record(svc, decision_id=later[1])
        assert_same((len(svc.get_tree(PLAN)), svc.prune(timedelta(days=1))), (41, []))
        assert_verifies(svc)


@then("the host's pool, connection, settings, rows, history and logging are as they were")
def check_host(context):
    for name, value in state_of(context.engine).items():
        assert_same(value, context.host_state[name], name)


@then("the host's transactions still roll back")
def check_rollback(context):
    with context.engine.connect() as connection:
        connection.execute(ORDERS.insert().values(item="coffee"))
        connection.rollback()
        kept = connection.execute(ORDERS.select()).all()
    assert_same(len(kept), 2 if context.host_state["autocommit"] is True else 1, "the host's rollback")


def migrations_of_host(context, **options):
    """The host's current revision, and the changes that its Alembic would generate."""
    from alembic.autogenerate import compare_metadata
    from alembic.migration import MigrationContext

    with context.engine.connect() as connection, catch_warnings(action="ignore"):
        migration = MigrationContext.configure(connection, opts=options)
        return migration.get_current_revision(), compare_metadata(migration, HOST)


@then("the host's Alembic sees nothing to migrate with the library's name filter")
def check_filtered(context):
    assert_same(migrations_of_host(context, include_name=cleveragents.include_name), ("host0042", []))


@then("the host's Alembic would drop tables without that filter")
def check_unfiltered(context):
    _, changes = migrations_of_host(context)
    assert "remove_table" in {kind for kind, *_ in changes}, changes


@given("a service on an Engine that the host also uses")
@given('a service on the host\'s default Engine for "{url}"')
def share_engine(context, url=None):
    context.engine = host_engine(context, url or context.backend.url)
    open_service(context, context.engine)


@given('a service on the URL "{url}"')
def open_url(context, url):
    open_service(context, url)


@when("I record a decision while the host has a transaction open, which it then rolls back")
def record_beside_host(context):
    with context.engine.connect() as connection:
        connection.exec_driver_sql("SELECT count(*) FROM cleveragents_entries").all()
        context.acknowledged = [record(context.svc)]
        connection.rollback()


@when("{threads:d} threads each record {count:d} decisions through that service")
def record_in_threads(context, threads, count):
    made = in_threads(threads, lambda _: [record(context.svc) for _ in range(count)])
    context.acknowledged = [decision for own in made for decision in own]


@when("this thread records a decision, and then another thread tries to")
def record_here_and_there(context):
    context.acknowledged = [record(context.svc)]
    with raises(cleveragents.StorageError) as caught:
        in_threads(1, lambda _: record(context.svc))
    context.told_to_thread = str(caught[0])


@then('the other thread was refused with a StorageError that says "{words}"')
def check_thread_refusal(context, words):
    assert words in context.told_to_thread, context.told_to_thread


@then("that service holds exactly what was acknowledged, numbered without gaps")
def check_own_database(context):
    assert_holds_exactly(context.svc, context.acknowledged)
