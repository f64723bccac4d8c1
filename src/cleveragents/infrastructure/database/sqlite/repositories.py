"""Appending to a journal on SQLite, and noting that the file holds something erased."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database.clauses import number
from cleveragents.infrastructure.database.executor import Precompiled
from cleveragents.infrastructure.database.repositories import HEAD, DecisionRepository, row_of
from cleveragents.infrastructure.database.sqlite.executor import SqliteExecutor
from cleveragents.infrastructure.database.tables import entries, upkeep

_DIALECT = sqlite.dialect()
_NAMES = [f"new_{field}" for field in Entry._fields]
_NEW = {
    field: sa.bindparam(name, type_=entries.c[field].type) for field, name in zip(Entry._fields, _NAMES, strict=True)
}


def _append_if() -> sa.Insert:
    """If the head has moved the position is null, which breaks a constraint, which OR IGNORE turns into no row.

    INSERT ... SELECT ... WHERE would say the same, but it stages its row in a temporary table.
    """
    last = entries.alias("last")
    head = sa.select(last.c.digest).where(last.c.plan_id == _NEW["plan_id"]).order_by(last.c.position.desc())
    digest = sa.func.coalesce(head.suffix_with("LIMIT 1").scalar_subquery(), sa.literal_column("x''"))
    position = sa.case((digest == sa.bindparam("previous", type_=sa.LargeBinary), _NEW["position"]))
    return entries.insert().prefix_with("OR IGNORE").values(_NEW | {"position": position}).inline()


_APPEND = Precompiled(entries.insert().values(_NEW).inline(), _NAMES, _DIALECT)
_APPEND_IF = Precompiled(_append_if(), [*_NAMES, "previous"], _DIALECT)
_NOTE_ERASURE = upkeep.update().values(unscrubbed=upkeep.c.unscrubbed + number(1))
# SQLite uses the numbers of the last rows again, and the search index must not take the new ones as indexed.
_LAST_ROW = sa.select(sa.func.coalesce(sa.func.max(entries.c.id), number(0))).scalar_subquery()
_REWIND_INDEX = upkeep.update().values(indexed_to=sa.func.min(upkeep.c.indexed_to, _LAST_ROW))


class SqliteDecisionRepository(DecisionRepository):
    _sql: SqliteExecutor
    head_statement = Precompiled(HEAD, ["plan"], _DIALECT)

    def append_if(self, entry: Entry, previous: bytes) -> bool:
        sql = self._sql
        sql.take_write_lock()
        connection = sql.connection
        before = connection.driver.total_changes
        sql.precompiled(_APPEND_IF, (*row_of(entry), previous))
        connection.committed = bool(connection.driver.total_changes != before)
        return connection.committed

    def rewrite(self, old: Entry, new: Entry) -> None:
        super().rewrite(old, new)
        self._note_erasure()

    def remove_plans(self, plan_ids: Collection[str]) -> None:
        super().remove_plans(plan_ids)
        self._sql.rows(_REWIND_INDEX)
        self._note_erasure()

    @staticmethod
    def _insert(sql: SqliteExecutor, rows: list[Entry]) -> None:
        connection = sql.connection
        run_many = connection.cursor.executemany if sql.database.owned else connection.core.exec_driver_sql
        sql.run(run_many, _APPEND.text, list(map(_APPEND.arranged, rows)))

    def _note_erasure(self) -> None:
        self._sql.database.has_erased = True
        self._sql.rows(_NOTE_ERASURE)
