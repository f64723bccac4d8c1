import importlib
import json
import os
import pickle
import re
import socket
import subprocess
import sys
import traceback
from pathlib import Path
from unittest import mock

from behave import given, then, when
from sqlalchemy import inspect, make_url
from support.phrases import PLAN, assert_same, raises, record
from support.stored import engine_for
from support.values import split
from support.vocabulary import action, assert_error

import cleveragents
from cleveragents.infrastructure.database.tables import VERSION_TABLE, metadata_for

SIDE_EFFECTS = """
import json, logging, os, threading
def state():
    return {
        "the number of threads": threading.active_count(),
        "the files in its folder": sorted(os.listdir()),
        "the environment": dict(os.environ),
        "the root logger": [logging.root.level, repr(logging.root.handlers)],
    }
before = state()
from cleveragents import *
print(json.dumps({name: value == before[name] for name, value in state().items()}))
"""
FIRST_USE = """
import sys
import cleveragents
url = {url!r}
with cleveragents.DecisionService(unit_of_work=url and cleveragents.UnitOfWork(url)) as svc:
    svc.get_context(svc.record_decision("plan", "response", "Why?", "So", context=["seen"]).decision_id)
    svc.search_decisions("why"), svc.verify("plan")
print(*sys.modules)
"""


def run_python(context, code):
    done = subprocess.run([sys.executable, "-c", code], cwd=context.tmp, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def spelled_out(context, text):
    """The text with what its {braces} stand for."""
    backend = context.backend
    meanings = {
        "folder": lambda: context.tmp,
        "this database": lambda: backend.url,
        "an empty database": backend.empty_url,
        "new database": lambda: backend.empty_url().partition("://")[2],
        "user": lambda: backend.server.user,
        "server": lambda: f"{backend.server.host}:{backend.server.port}",
        "port": lambda: context.unused_port,
    }
    return re.sub(r"\{(.*?)\}", lambda found: str(meanings[found[1]]()), text)


def record_in(unit_of_work):
    with cleveragents.DecisionService(unit_of_work=unit_of_work) as svc:
        return record(svc, context=["seen"]).sequence_number


@when("a new process imports every public name")
def import_everything(context):
    context.printed = run_python(context, SIDE_EFFECTS)


@then("it has printed nothing, and has left these as they were:")
def check_import(context):
    assert_same(context.printed, json.dumps({row["state"]: True for row in context.table}) + "\n", "importing")


@when("a new process records, reads, searches and verifies in memory")
def use_memory(context):
    context.printed = run_python(context, FIRST_USE.format(url=None))


@when("a new process records, reads, searches and verifies in a database that is up to date")
def use_current_database(context):
    context.printed = run_python(context, FIRST_USE.format(url=context.backend.url))


@then('that process has not imported "{modules}"')
def check_modules(context, modules):
    imported = set(context.printed.split())
    assert "cleveragents" in imported
    assert_same(imported & set(modules.split(", ")), set(), "the imports")


@when("I import these names from these modules:")
def import_names(context):
    context.imported_names = {
        name: getattr(importlib.import_module(f"cleveragents.{row['module']}"), name)
        for row in context.table
        for name in split(row["names"])
    }


@then("each is the very object that the package itself exports")
def check_paths(context):
    for name, found in context.imported_names.items():
        assert found is getattr(cleveragents, name), name


@when("I make each of these errors with the message {message:Name}:")
def make_errors(context, message):
    context.error_parents = {getattr(cleveragents, row["error"])(message): row["parents"] for row in context.table}


@then("each can be caught as any of its parents")
def check_parents(context):
    for error, parents in context.error_parents.items():
        for parent in split(parents):
            assert_error(error, parent)


@then("a pickled copy of each has its type and the message {message:Name}")
def check_pickling(context, message):
    for error in context.error_parents:
        copy = pickle.loads(pickle.dumps(error))
        assert_same((type(copy), str(copy)), (type(error), message))


@then("a pickled copy of that error has the decision id {expected:Value}")
def check_pickled_id(context, expected):
    assert_same(pickle.loads(pickle.dumps(context.error)).decision_id, expected(context))


@given("the default settings")
def default_settings(context):
    context.default_settings = cleveragents.Settings()


@then("their cache holds {size:d} MiB")
def check_cache_size(context, size):
    assert_same(context.default_settings.cache_bytes, size * 2**20)


@action("make settings with {fields:Fields}")
def make_settings(context, svc, fields):
    return cleveragents.Settings(**fields)


@action("change those settings to {field:w} {value:Value}")
def change_settings(context, svc, field, value):
    setattr(context.default_settings, field, value)


@action("make a service whose first argument is {value:Value}")
def make_service(context, svc, value):
    return cleveragents.DecisionService(value)


@action("make a service whose first argument is a UnitOfWork")
def misplace_unit_of_work(context, svc):
    return cleveragents.DecisionService(cleveragents.UnitOfWork(context.tmp / "a.db"))


@action("make a service whose unit of work is only {value:Value}")
def mistake_unit_of_work(context, svc, value):
    return cleveragents.DecisionService(unit_of_work=value)


@when("I close the service, and then close it again")
def close_twice(context):
    context.svc.close()
    context.svc.close()


@then("recording and listing each raise a StorageError that says {words:Name}")
def check_closed(context, words):
    for call in (record, lambda svc: svc.list_decisions(PLAN)):
        with raises(cleveragents.StorageError) as caught:
            call(context.svc)
        assert words in str(caught[0]), caught[0]


@given("I am in an empty working folder")
def enter_folder(context):
    (context.tmp / "working").mkdir()
    context.add_cleanup(os.chdir, Path.cwd())
    os.chdir(context.tmp / "working")


@then("each of these opens a new database, which still has its decision when it is opened again:")
def check_databases(context):
    forms = {"text": str, "a Path": Path, "a SQLAlchemy URL": make_url, "an Engine": engine_for}
    for row in context.table:
        database = forms[row["given as"]](spelled_out(context, row["database"]))
        assert_same([record_in(cleveragents.UnitOfWork(database)) for _ in range(2)], [0, 1], row["database"])


@when("CLEVERAGENTS_DATABASE_URL is {url:Name}")
def name_default(context, url):
    patch = mock.patch.dict(os.environ, CLEVERAGENTS_DATABASE_URL=url)
    patch.start()
    context.add_cleanup(patch.stop)


@when("a service records without being told which database to use")
def use_default(context):
    record_in(cleveragents.UnitOfWork())


@then("the database {name:Name} holds that one decision")
def check_default(context, name):
    assert_same(record_in(cleveragents.UnitOfWork(Path(name).resolve(), create=False)), 1, "the next number")


@given("a loopback port where nothing listens")
def reserve_port(context):
    reserved = socket.socket()
    context.add_cleanup(reserved.close)
    reserved.bind(("127.0.0.1", 0))
    context.unused_port = reserved.getsockname()[1]


def error_from(context, database, **options):
    with raises(Exception, database) as caught:
        record_in(cleveragents.UnitOfWork(spelled_out(context, database), **options))
    return caught[0]


@when("I try to use the database {database:Name}")
@when("I try to use the database {database:Name} with {options:Fields}")
def try_database(context, database, options=None):
    context.error = error_from(context, database, **(options(context) if options else {}))


@then("the database is refused with a {error:w} that says {words:Name}")
def check_unusable(context, error, words):
    assert_error(context.error, error, words)


@then("each of these URLs is refused with a {error:w} whose traceback does not show {password:Name}:")
def check_urls(context, error, password):
    for row in context.table:
        raised = error_from(context, row["URL"], timeout=0.2)
        assert_error(raised, error, row["naming"], row["URL"])
        assert password not in "".join(traceback.format_exception(raised)), f"{row['URL']} shows the password"


@when("I make a unit of work for {database:Name}")
def make_unit_of_work(context, database):
    context.unit_of_work = cleveragents.UnitOfWork(spelled_out(context, database))


@then("neither its printed form nor its location shows {password:Name}")
def check_shown(context, password):
    assert password not in repr(context.unit_of_work) + context.unit_of_work.location


@given("the folder has a file {name:Name} with {count:d} lines of {line:Name}")
def write_lines(context, name, count, line):
    (context.tmp / name).write_text(f"{line}\n" * count)


@then("the folder's file {name:Name} still has just {count:d} lines of {line:Name}")
def check_lines(context, name, count, line):
    assert_same((context.tmp / name).read_text(), f"{line}\n" * count)


@then("the folder has no file {name:Name}")
def check_absent(context, name):
    assert not (context.tmp / name).exists()


@given("the database says that a later release migrated it")
def migrate_ahead(context):
    context.backend.sql(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")


def describe_schema(url):
    """Each declared table and its indexes, in the database's own words."""
    with engine_for(url).connect() as connection:
        if connection.dialect.name == "sqlite":
            indexes = "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL"
        else:
            indexes = f"SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' AND tablename <> '{VERSION_TABLE}'"
        found, inspector = {"indexes": sorted(connection.exec_driver_sql(indexes).scalars())}, inspect(connection)
        for table in inspector.get_table_names():
            # SQLite's full-text table, with the tables behind it, has no SQLAlchemy form.
            if table != VERSION_TABLE and not (url.startswith("sqlite") and "_search" in table):
                parts = (inspector.get_columns, inspector.get_pk_constraint, inspector.get_unique_constraints)
                found[table] = repr([describe(table) for describe in parts])
        return found


@when("a second database is made straight from the declared tables")
def create_declared(context):
    context.declared_url = context.backend.empty_url()
    engine = engine_for(context.declared_url)
    metadata_for(engine.dialect.name).create_all(engine)


@then("the migrated database has the same tables, columns, keys and indexes as that one")
def check_migrations(context):
    migrated, expected = describe_schema(context.backend.url), describe_schema(context.declared_url)
    for name in migrated.keys() | expected.keys():
        assert migrated.get(name) == expected.get(name), f"{name}: {migrated.get(name)} != {expected.get(name)}"
