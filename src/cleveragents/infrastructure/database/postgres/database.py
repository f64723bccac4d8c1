"""A PostgreSQL server: its connections, the schema that a host has chosen, and its errors."""

from collections.abc import Callable
from typing import Any, TypeVar

import sqlalchemy as sa

from cleveragents.application.locks import FairLock
from cleveragents.domain.errors import (
    CannotWriteError,
    CleverAgentsError,
    ConnectionLostError,
    CorruptRecordError,
    ReadOnlyError,
    ServerSilentError,
    StorageError,
    duplicate,
    lock_timeout,
)
from cleveragents.infrastructure.database.connection import Connection
from cleveragents.infrastructure.database.database import OUTDATED_VIEW, Database
from cleveragents.infrastructure.database.postgres import citus_errors, watchdog
from cleveragents.infrastructure.database.tables import VERSION_TABLE

T = TypeVar("T")

# So many appends go side by side, each as if alone. More lanes make smaller groups, and cost more in all.
_LANES = 3
_ADVICE: dict[str, tuple[str, type[StorageError]]] = {
    "25006": ("is read-only; nothing was changed. Connect to the primary", ReadOnlyError),
    "53100": ("the server's disk is full; nothing was changed. Free some space and try again", CannotWriteError),
    "53200": ("the server ran out of memory or locks; touch fewer plans in one transaction", StorageError),
    "XX001": ("is damaged; restore a backup", CorruptRecordError),
    "XX002": ("is damaged; restore a backup", CorruptRecordError),
    # As with a lost connection, a lone call is tried again and a transaction is reported.
    "40P01": (
        "two transactions waited for each other and this one was undone; take plans in one order",
        ConnectionLostError,
    ),
}
# A host that has set search_path means its first schema, even if a later one such as public has our tables too.
# If that one is missing there is no answer: falling back to the next would mix the tenants.
# Resetting it for a moment is far quicker than asking pg_settings what the default is.
_CHOSEN_SCHEMA = sa.text(f"""
    SELECT CASE
            WHEN path = default_path THEN coalesce(found_in, first_schema)
            WHEN (parse_ident(path, false))[1] IN (first_schema, '$user') THEN first_schema
        END,
        set_config('search_path', path, true)
    FROM (
        SELECT *, set_config('search_path', NULL, true) AS default_path FROM (
            SELECT current_setting('search_path') AS path, current_schema() AS first_schema, (
                SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
                WHERE c.oid = to_regclass('{VERSION_TABLE}')
            ) AS found_in OFFSET 0
        ) chosen OFFSET 0
    ) both_paths
""")


class PostgresDatabase(Database):
    most_warm = 1
    lane_patience = 0.25  # After so many seconds in a lane, an append goes alone.

    def __init__(self, source: sa.URL | sa.Engine, location: str, *, create: bool, timeout: float) -> None:
        engine = _own_engine(source, timeout) if isinstance(source, sa.URL) else source
        self.is_psycopg3 = engine.dialect.driver == "psycopg"
        self.has_connected = False
        self.sharded_schemas: set[str | None] = set()
        self.plan_hints: dict[str, str] = {}  # When sharded, the plan in which each id was lately seen.
        self._fell_silent = False
        self.lanes = _new_lanes()
        super().__init__(engine, location, owned=engine is not source, create=create, timeout=timeout)

    def check_out(self, user: object) -> sa.Connection:
        if not self.owned:
            # The host's Engine may wait for a new connection without any limit.
            if self._fell_silent and not watchdog.answers(self.engine, self.timeout):
                raise self._silent()
            self._fell_silent = False
            return super().check_out(user)
        # The pool lets a thread take back the connection that it has just returned, however long others wait.
        try:
            if not self._pool_line.acquire(user, self.timeout):
                raise sa.exc.TimeoutError
            return super().check_out(user)
        finally:
            self._pool_line.release(user)

    def borrow(self, user: object) -> Connection:
        connection = super().borrow(user)
        connection.is_sharded = connection.schema in self.sharded_schemas
        return connection

    def prepare(self, connection: Connection) -> None:
        driver = connection.driver
        # PgBouncer in transaction mode loses prepared statements.
        wanted = {"autocommit": True, "prepare_threshold": None} if self.is_psycopg3 else {"autocommit": True}
        connection.host_settings = {name: getattr(driver, name) for name in wanted}
        if self.is_psycopg3:
            driver.prepare_threshold = None
        connection.core.begin()  # The host's "begin" listeners run now and not again.
        if not self.owned:
            self.find_schema(connection)
        if not driver.autocommit:
            driver.commit()  # What the host's listeners have set must last, as it does for the host's own statements.
            driver.autocommit = True
        self.has_connected = True

    def find_schema(self, connection: Connection) -> None:
        names = connection.core.get_execution_options().get("schema_translate_map") or {}
        connection.schema = names.get(None) or connection.core.execute(_CHOSEN_SCHEMA).scalar()
        if connection.schema is None:
            raise self.failure(
                "the first schema in the connection's search_path does not exist; create it, or grant USAGE on it"
            )
        connection.is_sharded = connection.schema in self.sharded_schemas
        connection.options = {"schema_translate_map": {None: connection.schema}}

    def restore(self, connection: Connection) -> None:
        for name, value in connection.host_settings.items():
            setattr(connection.driver, name, value)

    def call(self, connection: Connection, action: Callable[..., T], *arguments: Any) -> T:
        wait = watchdog.Wait(self.engine, connection.driver, self.timeout)
        try:
            wait.begin()
            return super().call(connection, action, *arguments)
        except StorageError:
            if wait.verdict is watchdog.Verdict.LOCKED:
                raise lock_timeout(self.timeout) from None
            if wait.verdict is watchdog.Verdict.SILENT:
                self._fell_silent = True
                raise self._silent() from None
            raise
        finally:
            wait.end()

    def explain(self, error: BaseException, connection: Connection | None) -> CleverAgentsError:
        if isinstance(error, UnicodeError):
            return self.failure(f"the connection's encoding is {getattr(error, 'encoding', 'wrong')}; it must be UTF8")
        state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""
        # Only the first line: the details that follow may quote a row.
        problem = str(error).strip().partition("\n")[0]
        state = citus_errors.true_state(state, problem, is_sharded=bool(connection and connection.is_sharded))
        if connection is None and not self.has_connected:
            return self.failure(f"cannot connect ({problem}). Check the URL and that the server is running")
        if connection is None or connection.driver.closed or state.startswith(("08", "57P")):
            return self.failure(f"the connection was lost ({problem})", ConnectionLostError)
        if not connection.is_sharded and citus_errors.suggests_sharding(state, problem):
            self.current_schemas.discard(connection.schema)
            return self.failure(f"its tables seem to have been distributed just now ({problem})", ConnectionLostError)
        if state == "25006":
            connection.reusable = False  # After a failover, a new one may reach the primary.
        if state == "55P03":
            return lock_timeout(self.timeout)
        if state == "42501":
            return self.failure(f"{problem}; see the grants in the production guide", ReadOnlyError)
        if state == "23505" and ("cleveragents_by_decision" in problem or "cleveragents_given_ids" in problem):
            return duplicate(None)
        if (
            state == "23505"
            and "cleveragents_by_place" in problem
            and connection.is_sharded
            and not connection.is_joined
        ):
            # The plan is locked, so only a lone append whose connection was lost can have come in between.
            return self.failure("a worker finished an earlier commit late", ConnectionLostError)
        if state == "40001" or (
            state == "23505" and ("cleveragents_by_place" in problem or "cleveragents_labels" in problem)
        ):
            return self.failure(OUTDATED_VIEW)
        if state == "22P05":
            encoding = connection.driver.info.parameter_status("server_encoding")
            return self.failure(f"cannot store this text, as its encoding is {encoding}; use a UTF8 database")
        if state.startswith("22"):  # The server's own message would quote the value.
            return self.failure(f"refused a value (SQLSTATE {state})")
        return self.failure(*_ADVICE.get(state, (problem, StorageError)))

    def after_fork_in_child(self) -> None:
        self.lanes = _new_lanes()
        super().after_fork_in_child()

    def _silent(self) -> StorageError:
        return self.failure(f"the server has not answered for more than {self.timeout:g} s", ServerSilentError)


def _new_lanes() -> list[tuple[FairLock, dict[object, Any]]]:
    """For `GroupingDecisionRepository`: each lane's line, and the appends that wait in it."""
    return [(FairLock(), {}) for _ in range(_LANES)]


def _own_engine(url: sa.URL, timeout: float) -> sa.Engine:
    seconds = max(2, int(timeout))
    options: dict[str, Any] = {
        "client_encoding": "utf8",
        "connect_timeout": min(seconds, 10),
        # Without these, a network that drops packets in silence would hang a call for hours.
        "keepalives_idle": 5,
        "keepalives_interval": 2,
        "tcp_user_timeout": seconds * 1000,
    }
    return sa.create_engine(
        url,
        connect_args={name: value for name, value in options.items() if name not in url.query},
        hide_parameters=True,
        pool_size=10,
        max_overflow=10,
        pool_timeout=timeout,
        pool_reset_on_return=None,
    )
