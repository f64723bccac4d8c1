"""A transaction on PostgreSQL, where a writer holds an advisory lock for each plan."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.infrastructure.database.clauses import PLAN, number, stored_id
from cleveragents.infrastructure.database.postgres.database import PostgresDatabase
from cleveragents.infrastructure.database.postgres.executor import JOURNAL_NUMBER, PostgresExecutor
from cleveragents.infrastructure.database.postgres.facts import PostgresFactRepository
from cleveragents.infrastructure.database.postgres.grouping import GroupingDecisionRepository
from cleveragents.infrastructure.database.postgres.search import PostgresSearchRepository
from cleveragents.infrastructure.database.tables import entries
from cleveragents.infrastructure.database.transaction import Transaction

# Every statement of ours walks an index. Tables grow faster than their statistics, and a scan picked for a
# table that looked empty turns a recursive query quadratic.
BY_INDEX = dict.fromkeys(("enable_seqscan", "enable_hashjoin", "enable_mergejoin", "jit"), "off")
# Or a client whose machine vanished would keep its plans locked for two hours.
_KEEPALIVES = {"tcp_keepalives_idle": "5", "tcp_keepalives_interval": "2"}
# They come first, so that the others reach the workers. One connection to a worker sees one state of it.
ON_WORKERS = {"citus.propagate_set_commands": "local", "citus.max_adaptive_executor_pool_size": "1"}
_plans = sa.func.unnest(sa.bindparam("plans", type_=postgresql.ARRAY(sa.Text))).column_valued("plan")
# The same key as in cleveragents_append.
_LOCK_PLANS = sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(_plans, JOURNAL_NUMBER)))
# A worker may still be committing when the coordinator has gone and its lock with it. Only once that has ended can
# the next writer tell whether it was kept. Naming the plan's rows is what sends the statement to the worker.
_LOCK_ON_WORKER = sa.select(
    sa.func.pg_advisory_xact_lock(sa.func.hashtextextended(sa.bindparam("key", type_=sa.Text), number(0))),
    sa.exists().where(entries.c.plan_id == PLAN, entries.c.position == number(0)),
)
_IDLE = 0  # libpq's transaction status outside a transaction.


class PostgresTransaction(Transaction):
    sql: PostgresExecutor

    def __init__(self, database: PostgresDatabase, host: sa.Connection | None = None) -> None:
        sql = PostgresExecutor(database, host)
        super().__init__(sql, GroupingDecisionRepository(sql))

    @property
    def facts(self) -> PostgresFactRepository:
        return PostgresFactRepository(self.sql)

    @property
    def search(self) -> PostgresSearchRepository:
        return PostgresSearchRepository(self.sql)

    @property
    def schema(self) -> str | None:
        return None if self.sql.database.owned else self.sql.connection.schema

    def lock(self, plan_ids: Collection[str]) -> None:
        sql, plans = self.sql, sorted(map(stored_id, plan_ids))
        sql.rows(_LOCK_PLANS, plans=plans, journal=sql.qualified(entries.name))
        for plan in plans if sql.is_sharded else ():
            sql.rows(_LOCK_ON_WORKER, plan=plan, key=f"{sql.connection.schema or 'public'} {plan}")

    def _begin_write(self, patience: float) -> None:
        self._begin("READ COMMITTED", lock_setting(patience) | BY_INDEX | _KEEPALIVES)

    def _begin_read(self) -> None:
        self._begin("REPEATABLE READ READ ONLY", lock_setting(self.sql.database.timeout) | BY_INDEX)

    def _begin(self, level: str, settings: dict[str, str]) -> None:
        # Also with no Citus, which ignores them: the tables may be distributed while this service runs.
        self.sql.command(f"BEGIN ISOLATION LEVEL {level}; {set_local(ON_WORKERS | settings)}")

    def _undo_all(self) -> None:
        sql = self.sql
        if not sql.broken and sql.connection.driver.info.transaction_status != _IDLE:
            sql.drop_batch()
            sql.command("ROLLBACK")


def set_local(settings: Mapping[str, str]) -> str:
    """The values are ours or the server's own, and hold no quote."""
    return "; ".join([f"SET LOCAL {name} = '{value}'" for name, value in settings.items()])


def lock_setting(patience: float) -> dict[str, str]:
    return {"lock_timeout": str(max(1, int(patience * 1000)))}
