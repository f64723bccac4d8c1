"""The facts on PostgreSQL. Each write notes its plan as stale, which changes nothing if it already is."""

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from cleveragents.infrastructure.database.clauses import plan_id_of, stored_id
from cleveragents.infrastructure.database.fact_repository import FactRepository
from cleveragents.infrastructure.database.postgres.executor import JOURNAL_NUMBER, PostgresExecutor
from cleveragents.infrastructure.database.tables import entries, facts, plan_totals, stale_plans

_plans = sa.func.unnest(sa.bindparam("plans", type_=postgresql.ARRAY(sa.Text))).column_valued("plan")
_CLAIM = sa.select(_plans).where(sa.func.pg_try_advisory_xact_lock(sa.func.hashtextextended(_plans, JOURNAL_NUMBER)))
_PLANS_WORTH_A_VACUUM = 1000


class PostgresFactRepository(FactRepository):
    _sql: PostgresExecutor
    _plans_done = 0

    def note_stale_plans(self) -> bool:
        return False

    def claim(self, plan_ids: list[str]) -> list[str]:
        """The writers' own lock, so that no plan is marked current while an entry of it is on its way."""
        sql = self._sql
        claimed = sql.scalars(_CLAIM, plans=[*map(stored_id, plan_ids)], journal=sql.qualified(entries.name))
        self._plans_done += len(claimed)
        return [*map(plan_id_of, claimed)]

    def finish(self) -> None:
        if self._plans_done >= _PLANS_WORTH_A_VACUUM:
            # Until a vacuum, every query would wade through the dead rows of the stale plans.
            tables = ", ".join(self._sql.qualified(table.name) for table in (stale_plans, plan_totals, facts))
            self._sql.command(f"VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) {tables}")
