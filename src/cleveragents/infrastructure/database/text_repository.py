"""The statements that read plans' stored text, for a scan."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from cleveragents.application.ports import OPENING_BODIES, OutlineRow, StoredContext, StoredFields
from cleveragents.codec.exact_text import Clues
from cleveragents.domain.journal import RECORDED
from cleveragents.infrastructure.database.clauses import AMONG, PLAN, number, plan_id_of, stored_id
from cleveragents.infrastructure.database.executor import Executor
from cleveragents.infrastructure.database.tables import entries, labels

_entry = entries.c


class _place_in(sa.sql.functions.FunctionElement[int]):
    """Where a text has another, from 1. Unlike LIKE on SQLite, it tells upper case from lower."""

    inherit_cache = True


@compiles(_place_in)
def _as_strpos(element: _place_in, compiler: SQLCompiler, **options: Any) -> str:
    return f"strpos({compiler.process(element.clauses, **options)})"


@compiles(_place_in, "sqlite")
def _as_instr(element: _place_in, compiler: SQLCompiler, **options: Any) -> str:
    return f"instr({compiler.process(element.clauses, **options)})"


def _has_clues(column: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    always, usually, escape = (
        _place_in(column, sa.bindparam(name, type_=sa.Text)) > number(0) for name in (*Clues._fields, "escape")
    )
    return always & (usually | escape)


_IN_PLANS = _entry.plan_id.in_(AMONG)
_FIELDS = sa.select(*(_entry[field] for field in StoredFields._fields)).where(
    _IN_PLANS, sa.or_(*map(_has_clues, (_entry.body, _entry.data, _entry.snapshot)), _entry.data.like("@%"))
)
_CONTEXTS = (
    sa.select(*(_entry[field] for field in StoredContext._fields))
    .where(_IN_PLANS, _entry.context_delta.is_not(None))
    .order_by(_entry.plan_id, _entry.position)
)
_OPENS = sa.or_(*(_entry.body.startswith(start) for start in OPENING_BODIES))
_OUTLINE = (
    sa.select(_entry.decision_id, _entry.link, sa.case((_OPENS, _entry.body)), sa.case((_OPENS, _entry.data)))
    .where(_entry.plan_id == PLAN, _entry.kind == number(RECORDED))
    .order_by(_entry.position)
)
_LABELS = sa.select(labels.c.plan_id, labels.c.name, labels.c.value).where(labels.c.plan_id.in_(AMONG))


class TextRepository:
    """See the port `StoredTexts` for what each method promises."""

    def __init__(self, sql: Executor) -> None:
        self._sql = sql

    def fields(self, plan_ids: Collection[str], clues: Clues) -> Sequence[StoredFields]:
        rows = self._sql.rows_of_plans(_FIELDS, plan_ids, escape="\\u", **clues._asdict())
        return [StoredFields(plan_id_of(plan), *rest) for plan, *rest in rows]

    def contexts(self, plan_ids: Collection[str]) -> Sequence[StoredContext]:
        found = list(map(StoredContext._make, self._sql.rows_of_plans(_CONTEXTS, plan_ids)))
        if all(map(str.isprintable, plan_ids)):
            return found
        return [link._replace(plan_id=plan_id_of(link.plan_id)) for link in found]

    def outline(self, plan_id: str) -> Sequence[OutlineRow]:
        return self._sql.rows(_OUTLINE, plan=stored_id(plan_id))

    def labels(self, plan_ids: Collection[str]) -> list[tuple[str, str, str]]:
        rows = self._sql.rows_of_plans(_LABELS, plan_ids)
        return [(plan_id_of(plan), plan_id_of(name), plan_id_of(value)) for plan, name, value in rows]
