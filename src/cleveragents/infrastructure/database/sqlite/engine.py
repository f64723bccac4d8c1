"""The engines that the library makes for SQLite. They share what they have compiled, so a new one starts warm."""

from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.util import LRUCache

from cleveragents.infrastructure.database.sqlite.read_only import ReadOnlyAccess

_compiled: LRUCache[Any, Any] = LRUCache(500)


def own_engine(url: sa.URL, read_only: ReadOnlyAccess | None, timeout: float) -> sa.Engine:
    connector = sa.create_engine(
        url,
        connect_args={"check_same_thread": False, "isolation_level": None, "timeout": timeout},
        pool_reset_on_return=None,
        poolclass=sa.NullPool if read_only else sa.StaticPool,
    )
    if read_only:
        sa.event.listen(connector, "do_connect", lambda *_: read_only.connect())
    options = {"compiled_cache": _compiled}
    return sa.Engine(connector.pool, _shared_dialect(), url, execution_options=options, hide_parameters=True)


@cache
def _shared_dialect() -> sa.Dialect:
    """A compiled statement serves only the dialect object that compiled it."""
    engine = sa.create_engine("sqlite://", poolclass=sa.NullPool)
    sa.event.listen(engine, "handle_error", _keep_connection)
    engine.connect().close()  # A dialect learns the library's version from its first connection.
    return engine.dialect


def _keep_connection(failure: ExceptionContext) -> None:
    """On Ctrl-C SQLAlchemy would close the connection: before our rollback, and with a database in memory in it."""
    failure.is_disconnect = False
