"""Pieces that the repositories' statements share."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from cleveragents.application.ports import Match
from cleveragents.domain.journal import RECORDED, SUPERSEDED
from cleveragents.infrastructure.database.tables import entries

# Not called plan_id or position: in an UPDATE, Core keeps a column's name for its new value.
PLAN = sa.bindparam("plan", type_=sa.Text)
POSITION = sa.bindparam("at", type_=sa.BigInteger)
LIMIT = sa.bindparam("limit", type_=sa.BigInteger)
AMONG: sa.BindParameter[Any] = sa.bindparam("among", expanding=True)
_SHARD = sa.bindparam("shard", None, type_=sa.Text)


def number(value: int) -> sa.ColumnElement[int]:
    """Written into the statement: with a parameter in its place, no partial or expression index would match."""
    return sa.literal_column(str(int(value)), sa.Integer)


def in_its_shard(table: sa.FromClause = entries) -> sa.ColumnElement[bool]:
    """Sends a statement to one plan's shard. With no shards it is true, and tempts nobody to search by the plan."""
    return _SHARD.is_(None) | (table.c.plan_id == _SHARD)


def is_decision(entry: sa.FromClause = entries) -> sa.ColumnElement[bool]:
    """The entry recorded a decision that has not been deleted."""
    return (entry.c.kind == number(RECORDED)) & entry.c.body.is_not(None)


def same_decision(entry: sa.FromClause, other: sa.FromClause) -> sa.ColumnElement[bool]:
    return (entry.c.decision_id == other.c.decision_id) & (in_decision_index(entry.c.plan_id) == other.c.plan_id)


def same_place(entry: sa.FromClause, other: sa.FromClause) -> sa.ColumnElement[bool]:
    return (entry.c.plan_id == other.c.plan_id) & (entry.c.position == other.c.position)


def stands() -> sa.ColumnElement[bool]:
    """The entry's decision is not superseded."""
    later = entries.alias("later")
    return ~sa.exists().where(same_decision(later, entries), later.c.kind == number(SUPERSEDED), in_its_shard(later))


def stands_unless_all_wanted() -> sa.ColumnElement[bool]:
    return sa.bindparam("include_superseded", type_=sa.Boolean) | stands()


class not_by_index(sa.sql.functions.FunctionElement[Any]):
    """A column that the database must not search by, because another condition of the statement narrows far more."""

    inherit_cache = True


class in_decision_index(not_by_index):
    """The plan id beside a decision id. PostgreSQL's index has both; SQLite's has the decision id alone."""

    inherit_cache = True


@compiles(in_decision_index, "postgresql")
def _as_it_is(element: not_by_index, compiler: SQLCompiler, **options: Any) -> str:
    return compiler.process(element.clauses, **options)


@compiles(not_by_index)
def _as_an_expression(element: not_by_index, compiler: SQLCompiler, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    return f"coalesce({column}, {column})"


@compiles(not_by_index, "sqlite")
@compiles(in_decision_index, "sqlite")
def _with_unary_plus(element: not_by_index, compiler: SQLCompiler, **options: Any) -> str:
    return "+" + compiler.process(element.clauses, **options)


def stored_id(plan_id: str) -> str:
    """PostgreSQL's text cannot hold NUL. This escape keeps ids distinct and in order."""
    return plan_id if plan_id.isprintable() else plan_id.replace("\1", "\1\2").replace("\0", "\1\1")


def plan_id_of(stored: str) -> str:
    return stored.replace("\1\1", "\0").replace("\1\2", "\1")


def matches_in(rows: Sequence[Any]) -> list[Match]:
    return [Match(plan_id_of(row.plan_id), row.decision_id, row.created_at, row.body) for row in rows]
