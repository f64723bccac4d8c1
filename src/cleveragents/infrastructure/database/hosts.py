"""The connection that a host passes to `transaction(connection=...)`."""

from typing import Any

import sqlalchemy as sa

from cleveragents.domain.errors import ValidationError
from cleveragents.infrastructure.database.database import Database
from cleveragents.infrastructure.database.urls import file_of


def connection_of(given: object, database: Database) -> sa.Connection:
    """Asked for at each call, since a Session has a new connection after each commit."""
    if hasattr(given, "sync_connection") or hasattr(given, "sync_session"):
        raise ValidationError("connection must be synchronous; an async one cannot be used from the service's threads")
    is_session = hasattr(given, "get_bind") and hasattr(given, "connection")
    connection = _connection_of_session(given) if is_session else given
    if not isinstance(connection, sa.Connection):
        raise ValidationError(f"connection must be a SQLAlchemy Connection or Session, not {type(given).__name__}")
    if connection.closed or connection.invalidated:
        raise ValidationError("connection is closed; open the host's transaction around the service's, not inside it")
    if not _is_same_database(connection.engine, database.engine):
        raise ValidationError(f"connection is not to this service's database, {database.location}")
    return connection


def _connection_of_session(session: Any) -> object:
    try:
        return session.connection()
    except sa.exc.UnboundExecutionError:
        raise ValidationError(
            "connection is a Session with no bind of its own; "
            'pass session.connection(bind_arguments={"bind": engine}) instead'
        ) from None


def autocommit_refused() -> ValidationError:
    return ValidationError("connection is in autocommit mode, so it has no transaction to join; leave it out")


def _is_same_database(theirs: sa.Engine, ours: sa.Engine) -> bool:
    if theirs.pool is ours.pool:
        return True
    if theirs.name != ours.name:
        return False
    if ours.name == "sqlite":
        return file_of(ours.url) is not None and file_of(theirs.url) == file_of(ours.url)
    # One server can go by many names, so only the database's own name can be compared.
    names = {url.database for url in (theirs.url, ours.url)}
    return len(names) == 1 or None in names
