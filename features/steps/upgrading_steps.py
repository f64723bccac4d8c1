import json
import tempfile
import uuid
from contextlib import closing, nullcontext
from threading import Barrier

import sqlalchemy as sa
from behave import given, then, when
from support.hosts import use_database
from support.phrases import PLAN, UNKNOWN, assert_same, noise, raises, record
from support.searched_fixture import copy_sqlite, load_postgres
from support.upgrades import open_together, upgrade_until_killed
from support.workers import PATIENCE, Worker, in_processes, in_threads, service

from cleveragents import DuplicateDecisionError

FORMAT_1_TABLES = ("entries", "chunks", "chunk_uses", "search", "unindexed")


@given("the store is an empty database")
def use_empty(context):
    use_database(context, context.backend.empty_url())


@given("the store is a database of format 1")
def use_format_1(context):
    if context.backend.name == "sqlite":
        use_database(context, f"sqlite:///{copy_sqlite(tempfile.mkdtemp(dir=context.tmp))}")
    else:
        use_database(context, load_postgres(context.backend.empty_url()))


@when("{count:d} processes open it at the same moment, and each reads all that was saved")
def start_together(context, count):
    in_processes(context, count, open_together, context.backend.url)


@when('a process that is upgrading it is killed just before "{statement}"')
def kill_upgrade(context, statement):
    with raises(EOFError, "waiting for the killed process"):
        Worker(context, upgrade_until_killed, context.backend.url, statement).result()


def contents_of(backend, view):
    with closing(backend.connect()) as connection:
        cursor = connection.execute(f"SELECT * FROM {view} ORDER BY plan_id, sequence_number")
        return [column[:2] for column in cursor.description], cursor.fetchall()


@given("I note what the SQL view holds, and build a view of my own on it")
def note_view(context):
    context.backend.sql("CREATE VIEW mine AS SELECT * FROM cleveragents_decisions")
    context.noted = contents_of(context.backend, "cleveragents_decisions")
    assert context.noted[1]


@then("both views hold what I noted")
def check_views(context):
    for view in ("cleveragents_decisions", "mine"):
        columns, rows = contents_of(context.backend, view)
        width = len(context.noted[0])  # New columns come after the old ones.
        assert_same((columns[:width], [row[:width] for row in rows]), context.noted, view)


@given("an old decision whose metadata is {metadata:Value}")
def edit_old_metadata(context, metadata):
    first = "SELECT min(decision_id) FROM cleveragents_entries WHERE kind = 0 AND body IS NOT NULL"
    update = f"UPDATE cleveragents_entries SET data = ? WHERE kind = 0 AND decision_id = ({first})"
    context.backend.sql(update, (json.dumps(metadata(context)),))


@given("a role with the rights that release 0.1.0 asked for")
def grant_old_rights(context):
    context.role = f"Agent %{uuid.uuid4().hex}"
    tables, role = ", ".join(f"cleveragents_{name}" for name in FORMAT_1_TABLES), f'"{context.role}"'
    # Not backend.sql, which on Citus would use the names that the tables get only once they are distributed.
    with closing(context.backend.connect()) as connection:
        connection.execute(
            f"CREATE ROLE {role} LOGIN; GRANT SELECT, INSERT, UPDATE, DELETE ON {tables} TO {role};"
            f"GRANT SELECT ON cleveragents_alembic_version, cleveragents_decisions TO {role}"
        )


@then("that role can record a large value under an id of its own, read it in the view, and delete the plan")
def use_as_role(context):
    metadata = {"page": noise(20_000)}
    with service(sa.make_url(context.backend.url).set(username=context.role)) as svc:
        record(svc, metadata=metadata, decision_id=UNKNOWN)
        with closing(context.backend.connect()) as connection:
            connection.execute(f'SET ROLE "{context.role}"')
            rows = connection.execute("SELECT metadata FROM cleveragents_decisions WHERE decision_id = %s", [UNKNOWN])
            assert_same(rows.fetchall(), [(metadata,)])
        assert_same(svc.delete_plan(PLAN), 1)


@then("in each of {count:d} races for one id between two plans, one is refused as a duplicate")
def race_for_ids(context, count):
    services, start = [context.backend.open() for _ in range(2)], Barrier(2, timeout=PATIENCE)
    ids = [f"02{number:024}" for number in range(count)]

    def race(side):
        svc, won = services[side], []
        for number, decision_id in enumerate(ids):
            start.wait()
            try:
                # A lone call and one in a block are written by different statements.
                with svc.transaction() if number >> side & 1 else nullcontext():
                    record(svc, plan_id=f"side {side}", decision_id=decision_id)
                won.append(decision_id)
            except DuplicateDecisionError:
                pass
        return won

    won = in_threads(2, race)
    assert_same(sorted(won[0] + won[1]), ids, "the winners")
    for side in range(2):
        assert_same([each.decision_id for each in context.svc.list_decisions(f"side {side}")], won[side])
