import os
import re
import socket
import sqlite3
from contextlib import chdir, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock
from urllib.parse import quote

import sqlalchemy as sa
from behave import given, then, when
from support.hosts import assert_names, open_service, watched_engine
from support.phrases import PLAN, assert_same, assert_verifies, noise, raises, record
from support.searched_fixture import assert_is_what_was_saved, copy_sqlite, use_as_ordinary_user
from support.workers import Worker, assert_holds_exactly, service

from cleveragents import CleverAgentsError

WRITE = re.compile(r"(?is)\s*(INSERT|UPDATE|DELETE|COMMIT)\b")


class Statement(NamedTuple):
    sql: str
    fullfsync: bool


def has_fullfsync(connection):
    return bool(sqlite3.Cursor(connection).execute("PRAGMA fullfsync").fetchone()[0])


def open_files():
    files = []
    for descriptor in Path("/dev/fd").iterdir():
        with suppress(OSError):  # The listing's own descriptor is closed by now.
            files.append(os.fstat(int(descriptor.name)))
    return files


@given("a file of format 1 in a read-only folder, {state}")
def make_read_only_folder(context, state):
    folder = context.tmp / "archive"
    folder.mkdir()
    context.read_only_file = copy_sqlite(folder)
    if state == "once this release has opened it":
        with service(context.read_only_file) as svc:
            svc.list_plans()
    context.tmp.chmod(0o755)
    context.read_only_file.chmod(0o444)
    folder.chmod(0o555)
    context.add_cleanup(folder.chmod, 0o755)


@when('an ordinary user reads all of it, searches for "{word}" and tries to write')
def read_as_ordinary_user(context, word):
    context.visit = Worker(context, use_as_ordinary_user, context.read_only_file, word).result()


@then("that user has read all that was saved, and found {count:d} decisions")
def check_read_only_reads(context, count):
    assert_is_what_was_saved(context.visit["plans"])
    assert_same(context.visit["found"], count, "the search")


@then('that user\'s write was refused, naming "{words}"')
def check_read_only_write(context, words):
    assert_names(context.visit["refusal"], words)


@given("a host's SQLite Engine that notes each statement")
def note_statements(context):
    statements = context.noted_statements = []

    def note(connection, sql, execute):
        statements.append(Statement(sql, has_fullfsync(connection)))
        return execute(sql)

    context.engine = watched_engine(context, context.backend.empty_url(), note)


@when("a run on that Engine takes {count:d} new actions after its first")
def act_on_noting_engine(context, count):
    with service(context.engine) as svc:
        run = svc.run(PLAN)
        step = run.act("first", abs, 0)
        context.noted_statements.clear()
        for number in range(count):
            step = run.act(f"step {number}", max, step, number)


@then("the journal was written {count:d} times for them, and never read")
def check_only_writes(context, count):
    texts = [text for text, _ in context.noted_statements if "cleveragents_entries" in text]
    assert_same([text.split()[0] for text in texts], ["INSERT"] * count)


@when("a service on that Engine records, reads, searches, corrects and erases")
def use_noting_engine(context):
    with service(context.engine) as svc:
        root = record(svc, "walrus", context=[noise(9000)]).decision_id
        with svc.transaction():
            children = [record(svc, parent_decision_id=root, context=[n]).decision_id for n in range(40)]
        svc.record_outcome(svc.correct_decision(children[0], "other", "wrong").decision_id, success=True)
    with service(context.engine) as svc:
        (found,) = svc.search_decisions("walrus")
        for read in (svc.get_decision, svc.get_context, svc.get_path_to_root, svc.get_impact, svc.get_basis):
            read(children[-1])
        svc.list_plans()
        svc.list_decisions(PLAN, after=3, limit=5)
        svc.find_decision_ids(root[-6:])
        svc.snapshots.get_by_hash(found.context_snapshot.hot_context_hash)
        svc.delete_decision(root)
        assert_verifies(svc)
        svc.delete_plan(PLAN)
    assert any(WRITE.match(each.sql) for each in context.noted_statements), "no write was noted"


@then('none of the noted statements has a placeholder such as "?1"')
def check_placeholders(context):
    assert_same({each.sql for each in context.noted_statements if re.search(r"[?:$]\d", each.sql)}, set())


@then("fullfsync was on for each noted write and commit")
def check_fullfsync(context):
    unsynced = {each.sql for each in context.noted_statements if WRITE.match(each.sql) and not each.fullfsync}
    assert_same(unsynced, set(), "the statements without fullfsync")


@then("fullfsync is off again on the host's connection")
def check_fullfsync_put_back(context):
    with context.engine.connect() as connection:
        assert not has_fullfsync(connection.connection.dbapi_connection)


@when('a service on "{url}" sees the folder change {moment}')
def change_folder(context, url, moment):
    context.acknowledged = []
    for name in ("first", "second"):
        (context.tmp / name).mkdir()
    with chdir(context.tmp / "first"):
        svc = open_service(context, url)
        if moment == "between two uses":
            context.acknowledged.append(record(svc))
            context.unit_of_work.close()
    with chdir(context.tmp / "second"), svc:
        context.acknowledged.append(record(svc))


@then('its decisions are in the first folder\'s "{name}", and the second folder is empty')
def check_first_folder(context, name):
    assert_same(list((context.tmp / "second").iterdir()), [], "the second folder")
    with service(context.tmp / "first" / name, create=False) as svc:
        assert_holds_exactly(svc, context.acknowledged)


@when("a service records in a file of its own and is closed")
def record_in_own_file(context):
    with open_service(context, context.tmp / "own.db") as svc:
        record(svc)


@then('the process has no descriptor of that file\'s "{suffix}" file')
def check_descriptors(context, suffix):
    lock_file = (context.tmp / f"own.db{suffix}").stat()
    assert not any(os.path.samestat(lock_file, each) for each in open_files()), "it is still open"


@then('a decision recorded through "{pattern}" is on the server')
def record_through_url(context, pattern):
    server, resolve = context.backend.server, socket.getaddrinfo

    def resolve_only_loopback(host, *arguments, **options):
        assert host == server.host, f"{host!r} was taken for a host name"
        return resolve(host, *arguments, **options)

    with (
        socket.socket() as dead,
        mock.patch("socket.getaddrinfo", resolve_only_loopback),
        mock.patch.dict(os.environ, PGPORT=str(server.port), PGUSER=server.user),
    ):
        dead.bind((server.host, 0))
        url = pattern.format(
            port=server.port,
            dead_port=dead.getsockname()[1],
            database=sa.make_url(context.backend.url).database,
            folder=server.folder,
            encoded_folder=quote(str(server.folder), safe=""),
        )
        with service(url) as svc:
            made = record(svc)
    assert_holds_exactly(context.svc, [made])


@given("the sync_engine of an async Engine")
def use_async_engine(context):
    from sqlalchemy.ext.asyncio import create_async_engine

    url = sa.make_url(context.backend.url).set(drivername="postgresql+psycopg")
    context.unfit_database = create_async_engine(url).sync_engine


@given("a database in the encoding {encoding}")
def use_encoding(context, encoding):
    context.unfit_database = context.backend.server.fresh_database(encoding=encoding)
    context.add_cleanup(context.backend.server.drop_database, context.unfit_database)


@given("a SQLite that was built without FTS5")
def hide_fts5(context):
    def without_fts5(connection, sql, execute):
        # SQLite is asked for a module that it really lacks, so the error and its code are its own.
        try:
            return execute(re.sub("(?i)fts5", "fts0", sql))
        except sqlite3.OperationalError as error:
            error.args = (str(error).replace("fts0", "fts5"),)
            raise

    context.unfit_database = watched_engine(context, context.backend.empty_url(), without_fts5)


@then('the first write to that database is refused, naming "{words}"')
def check_unfit_database(context, words):
    with raises(CleverAgentsError, "the write") as caught, service(context.unfit_database) as svc:
        record(svc)
    assert_names(caught[0], words)
