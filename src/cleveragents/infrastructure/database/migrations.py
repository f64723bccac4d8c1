"""Finds a database's revision, and brings its schema up to date with Alembic."""

import os
import threading
from pathlib import Path

import sqlalchemy as sa

from cleveragents.infrastructure.database.executor import Executor
from cleveragents.infrastructure.database.tables import REVISIONS, VERSION_TABLE, versions

LATEST = REVISIONS[-1]
# Alembic keeps its context in module globals. One lock for each process id, so a fork never inherits it held.
_ALEMBIC_LOCKS: dict[int, threading.Lock] = {}


def revision_of(sql: Executor, *, has_version_table: bool) -> str | None:
    """None for a database that holds nothing of ours. Refuses one that this service may not use."""
    database = sql.database
    found = sql.scalars(sa.select(versions.c.version_num)) if has_version_table else []
    if not found and not database.create:
        raise database.failure("holds no decisions; check the path or URL")
    if found and found[0] not in REVISIONS:
        raise database.failure(
            f"its schema ({found[0]}) is newer than this release knows ({LATEST}); upgrade cleveragents"
        )
    return found[0] if found else None


def upgrade(sql: Executor) -> None:
    """The caller has begun a transaction and keeps other processes out, so it happens once, whole or not at all."""
    with _ALEMBIC_LOCKS.setdefault(os.getpid(), threading.Lock()):
        from alembic.config import Config

        from alembic import command

        config = Config(attributes={"connection": sql.connection.core, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(_scripts_folder()).replace("%", "%%"))
        sql.run(command.upgrade, config, "head")


def sharded_view() -> str:
    """The statement that makes the SQL view read each plan's own copy of a large value."""
    from alembic.script import ScriptDirectory

    latest = ScriptDirectory(str(_scripts_folder())).get_revision(LATEST)
    return str(latest.module.postgresql_view(sharded=True))


def _scripts_folder() -> Path:
    package = Path(__file__).resolve().parents[2]
    packaged = package / "_alembic"
    return packaged if packaged.is_dir() else package.parents[1] / "alembic"
