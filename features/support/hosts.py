"""What a host application brings: its Engine, its threads and its log."""

import logging
import sqlite3
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from unittest import mock

import sqlalchemy as sa

import cleveragents

from .workers import PATIENCE

DAY_IN_NANOSECONDS = 86_400 * 10**9


def host_engine(context, url, driver=None, **options):
    url = sa.make_url(url)
    driver = driver or ("pysqlite" if url.get_backend_name() == "sqlite" else "psycopg")
    engine = sa.create_engine(url.set(drivername=f"{url.get_backend_name()}+{driver}"), **options)
    context.add_cleanup(engine.dispose)
    return engine


def watched_engine(context, url, run):
    """A SQLite Engine whose every statement goes through `run(connection, sql, execute)`."""

    class Cursor(sqlite3.Cursor):
        def execute(self, sql, parameters=()):
            return run(self.connection, sql, lambda sql: sqlite3.Cursor.execute(self, sql, parameters))

        def executemany(self, sql, rows):
            return run(self.connection, sql, lambda sql: sqlite3.Cursor.executemany(self, sql, rows))

    class Connection(sqlite3.Connection):
        def cursor(self, factory=Cursor):
            return super().cursor(factory)

        def execute(self, *arguments):
            return self.cursor().execute(*arguments)

        def executemany(self, *arguments):
            return self.cursor().executemany(*arguments)

        def commit(self):
            if self.in_transaction:
                self.execute("COMMIT")

    # One connection, so that the one which the host gets back is the one that was borrowed.
    return host_engine(context, url, connect_args={"factory": Connection}, pool_size=1, max_overflow=0)


def open_service(context, database, **options):
    """Make a service on this database the scenario's own."""
    context.unit_of_work = cleveragents.UnitOfWork(database, **options)
    context.svc = cleveragents.DecisionService(unit_of_work=context.unit_of_work)
    context.add_cleanup(context.svc.close)
    return context.svc


def use_database(context, url):
    """The same, and the one that steps look into."""
    context.backend.url = url
    if context.backend.name == "sqlite":
        context.backend.path = Path(sa.make_url(url).database)
    open_service(context, url)


def days_ago(days):
    return mock.patch("time.time_ns", return_value=time.time_ns() - days * DAY_IN_NANOSECONDS)


def start(call):
    """A future of the call's result. Its thread does not keep the run from ending if it hangs."""
    future = Future()

    def run():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def finish(future):
    wait_until(future.done, "the call hangs")
    return future.result()


def in_another_thread(call):
    return finish(start(call))


def wait_until(condition, complaint):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, complaint
        time.sleep(0.002)


def collect_warnings(context):
    """A list that receives each warning on the library's logger."""
    messages, handler, logger = [], logging.Handler(logging.WARNING), logging.getLogger("cleveragents")
    handler.emit = lambda entry: messages.append(entry.getMessage())
    logger.addHandler(handler)
    context.add_cleanup(logger.removeHandler, handler)
    return messages


def listed(text):
    return text.split(", ") if text else []


def names_all(message, words):
    return all(word in str(message) for word in listed(words))


def assert_names(message, words):
    assert names_all(message, words), f"{str(message)!r} does not name all of: {words}"
