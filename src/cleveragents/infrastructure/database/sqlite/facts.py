"""The facts on SQLite, which trail the journal by row number. A write therefore does nothing for them."""

import sqlalchemy as sa

from cleveragents.infrastructure.database.clauses import not_by_index, number
from cleveragents.infrastructure.database.fact_repository import STALE, FactRepository
from cleveragents.infrastructure.database.tables import entries, stale_plans, upkeep

_ROWS_IN_BATCH = 20_000
_NOTED_TO = sa.select(upkeep.c.noted_to).scalar_subquery()
_LAST_ROW = sa.select(sa.func.coalesce(sa.func.max(entries.c.id), number(0))).scalar_subquery()
_UNNOTED_ROWS = sa.select(_LAST_ROW - _NOTED_TO)
_UNNOTED_PLANS = sa.select(not_by_index(entries.c.plan_id)).where(entries.c.id > _NOTED_TO).distinct()
_ALL_STALE = sa.union(STALE, _UNNOTED_PLANS)
_NOTE = (
    stale_plans.insert()
    .prefix_with("OR IGNORE")
    .from_select(["plan_id"], _UNNOTED_PLANS.where(entries.c.id <= _NOTED_TO + number(_ROWS_IN_BATCH)))
)
_ADVANCE = upkeep.update().values(noted_to=sa.func.min(upkeep.c.noted_to + number(_ROWS_IN_BATCH), _LAST_ROW))


class SqliteFactRepository(FactRepository):
    def is_behind_by(self, count: int) -> bool:
        (unnoted,) = self._sql.scalars(_UNNOTED_ROWS)
        return unnoted >= count or super().is_behind_by(count - unnoted)

    def note_stale_plans(self) -> bool:
        self._sql.rows(_NOTE)
        self._sql.rows(_ADVANCE)
        return self._sql.scalars(_UNNOTED_ROWS) != [0]

    def claim(self, plan_ids: list[str]) -> list[str]:
        """The transaction already holds the one write lock."""
        return plan_ids

    def finish(self) -> None:
        """There is nothing to tidy."""

    def _stale_ids(self) -> list[str]:
        return self._sql.scalars(_ALL_STALE)
