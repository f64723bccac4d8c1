"""Appending to a journal on SQLite, and noting that the file holds something erased."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database.clauses import number
from cleveragents.infrastructure.database.executor import Precompiled
from cleveragents.infrastructure.database.repositories import (
    COLUMNS,
    HEAD,
    REWRITTEN_COLUMNS,
    DecisionRepository,
    NewRow,
    row_of,
)
from cleveragents.infrastructure.database.sqlite.executor import SqliteExecutor
from cleveragents.infrastructure.database.sqlite.sharing_executor import SharingExecutor
from cleveragents.infrastructure.database.tables import entries, upkeep

_DIALECT = sqlite.dialect()


def _parameters(width: int) -> dict[str, Any]:
    return {name: sa.bindparam(f"new_{name}", type_=entries.c[name].type) for name in COLUMNS[:width]}


@cache
def _append(width: int) -> Precompiled:
    new = _parameters(width)
    return Precompiled(entries.insert().values(new).inline(), [each.key for each in new.values()], _DIALECT)


@cache
def _append_if(width: int) -> Precompiled:
    """If the head has moved the position is null, which breaks a constraint, which OR IGNORE turns into no row.

    INSERT ... SELECT ... WHERE would say the same, but it stages its row in a temporary table.
    """
    new, last = _parameters(width), entries.alias("last")
    head = sa.select(last.c.digest).where(last.c.plan_id == new["plan_id"]).order_by(last.c.position.desc())
    digest = sa.func.coalesce(head.suffix_with("LIMIT 1").scalar_subquery(), sa.literal_column("x''"))
    position = sa.case((digest == sa.bindparam("previous", type_=sa.LargeBinary), new["position"]))
    statement = entries.insert().prefix_with("OR IGNORE").values(new | {"position": position}).inline()
    return Precompiled(statement, [*(each.key for each in new.values()), "previous"], _DIALECT)


def _update() -> Precompiled:
    new = _parameters(len(COLUMNS))
    statement = entries.update().where(entries.c.plan_id == new["plan_id"], entries.c.position == new["position"])
    statement = statement.values({name: new[name] for name in REWRITTEN_COLUMNS})
    return Precompiled(statement, [each.key for each in new.values()], _DIALECT)


_UPDATE = _update()
_NOTE_ERASURE = upkeep.update().values(unscrubbed=upkeep.c.unscrubbed + number(1))
# SQLite uses the numbers of the last rows again, and what trails the journal must not take the new ones as seen.
_LAST_ROW = sa.select(sa.func.coalesce(sa.func.max(entries.c.id), number(0))).scalar_subquery()
_REWIND_INDEX = upkeep.update().values(
    indexed_to=sa.func.min(upkeep.c.indexed_to, _LAST_ROW), noted_to=sa.func.min(upkeep.c.noted_to, _LAST_ROW)
)


class SqliteDecisionRepository(DecisionRepository):
    _sql: SharingExecutor
    head_statement = Precompiled(HEAD, ["plan"], _DIALECT)

    def append_if(self, entry: Entry, previous: bytes, *, id_given: bool) -> bool:
        sql, row = self._sql, row_of(entry)
        if sql.must_queue():
            return sql.insert_with_others(_append_if(len(row)), (*row, previous))
        sql.take_write_lock()
        connection = sql.connection
        before = connection.driver.total_changes
        sql.precompiled(_append_if(len(row)), (*row, previous))
        connection.committed = bool(connection.driver.total_changes != before)
        return connection.committed

    def rewrite(self, old: Entry, new: Entry) -> None:
        super().rewrite(old, new)
        self._note_erasure()

    def rewrite_all(self, entries: Sequence[Entry]) -> None:
        super().rewrite_all(entries)
        self._note_erasure()

    def remove_plans(self, plan_ids: Collection[str]) -> None:
        super().remove_plans(plan_ids)
        self._sql.rows(_REWIND_INDEX)
        self._note_erasure()

    @staticmethod
    def _insert(sql: SqliteExecutor, rows: list[NewRow]) -> None:
        for width, alike in groupby([row.values for row in rows], len):
            _run_for_each(sql, _append(width), alike)

    def _update(self, rows: list[dict[str, Any]]) -> None:
        _run_for_each(self._sql, _UPDATE, (tuple(row.values()) for row in rows))

    def _note_erasure(self) -> None:
        self._sql.database.has_erased = True
        self._sql.rows(_NOTE_ERASURE)


def _run_for_each(sql: SqliteExecutor, statement: Precompiled, rows: Iterable[tuple[Any, ...]]) -> None:
    connection = sql.connection
    run_many = connection.cursor.executemany if sql.is_own else connection.core.exec_driver_sql
    sql.run(run_many, statement.text, list(map(statement.arranged, rows)))
