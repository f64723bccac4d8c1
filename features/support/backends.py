"""The three stores that a scenario runs on, behind one interface."""

import re
import shutil
import sqlite3
import tempfile
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

import cleveragents

from .postgres import PostgresServer


class Templates:
    """Migrated, empty databases, made once a run: a copy is much cheaper than a migration."""

    def __init__(self, server=None):
        self.server = server or PostgresServer(durable=False)
        self._folder = tempfile.TemporaryDirectory(prefix="cleveragents-template-")

    @cached_property
    def sqlite(self):
        return _migrated(Path(self._folder.name) / "template.db")

    @cached_property
    def postgres(self):
        return self.server.prepare(_migrated(self.server.fresh_database()))

    def close(self):
        self.server.close()
        self._folder.cleanup()


def _migrated(database):
    with cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(database)) as svc:
        svc.list_plans()
    return database


class Backend:
    """One fresh store. `svc` is its current service; all that is opened here is closed by `close`."""

    name = url = None
    is_sharded = False

    def __init__(self, templates, folder, on_reopen=lambda svc: None):
        self._templates, self._folder, self._on_reopen = templates, folder, on_reopen
        self._services, self._stores = ExitStack(), ExitStack()
        self._create()
        self.svc = self._service(None)

    def open(self, settings=None):
        """Another service on the same store."""
        return self._service(settings)

    def reopen(self, settings=None):
        """Close the current service and put a new one, with a cold cache, in its place."""
        self.svc.close()
        return self._replace(self.open(settings))

    def another(self):
        """A second, separate store of the same kind."""
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        return self._stores.enter_context(closing(type(self)(self._templates, folder)))

    def close(self):
        with self._stores:
            self._services.close()

    def _create(self):
        pass

    def _service(self, settings):
        unit_of_work = self.url and cleveragents.UnitOfWork(self.url)
        return self._services.enter_context(cleveragents.DecisionService(settings, unit_of_work))

    def _replace(self, svc):
        self.svc = svc
        self._on_reopen(svc)
        return svc


class Memory(Backend):
    """The service is the store, so opening gives the same one. New settings need a new, empty one."""

    name = "memory"

    def open(self, settings=None):
        return self.svc if settings is None else self._service(settings)

    def reopen(self, settings=None):
        return self._replace(self.open(settings))


class Database(Backend):
    def sql(self, statement, parameters=()):
        """Run SQL behind the library's back, with ? for each parameter, and return the rows."""
        with closing(self.connect()) as connection:
            statement = self.as_laid_out(statement).replace("?", self._placeholder)
            cursor = connection.execute(statement, parameters or self._none)
            return cursor.fetchall() if cursor.description else []

    def as_laid_out(self, sql):
        """With the names that the tables of shared content have in this database."""
        return re.sub(r"\bcleveragents_(chunks|values)\b", r"cleveragents_plan_\1", sql) if self.is_sharded else sql


class Sqlite(Database):
    name = "sqlite"
    _placeholder, _none = "?", ()

    def connect(self):
        return sqlite3.connect(self.path, isolation_level=None)

    def empty_url(self):
        """The URL of a database of this kind that has no schema yet."""
        return f"sqlite:///{tempfile.mkdtemp(dir=self._folder)}/empty.db"

    def _create(self):
        self.path = self._folder / "store.db"
        self.url = f"sqlite:///{self.path}"
        shutil.copy(self._templates.sqlite, self.path)


class Postgres(Database):
    name = "postgres"
    _placeholder, _none = "%s", None

    def connect(self):
        import psycopg

        return psycopg.connect(self.url, autocommit=True)

    def empty_url(self):
        return self._database(None)

    def add_trigger(self, script):
        """Run statements that end in CREATE TRIGGER, which Citus takes only by itself and when told that it may."""
        function, trigger = re.split(r"(?=CREATE (?:CONSTRAINT )?TRIGGER)", script)
        with self.connect() as connection:
            connection.execute(f"SET citus.enable_unsafe_triggers = on; {function}")
            connection.execute(trigger)

    def _create(self):
        self.server = self._templates.server
        self.is_sharded = bool(self.server.workers)
        self.url = self._database(self._templates.postgres)

    def _database(self, template):
        url = self.server.fresh_database(template)
        self._stores.callback(self.server.drop_database, url)
        return url


BACKENDS = {backend.name: backend for backend in (Memory, Sqlite, Postgres)}
