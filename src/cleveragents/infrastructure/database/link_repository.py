"""The statements that read a plan's links without its decisions, and then the decisions that a walk has picked."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from cleveragents.application.ports import RESPONSE_BODY, LinkRow
from cleveragents.domain.journal import RECORDED, SUPERSEDED, Change
from cleveragents.infrastructure.database.clauses import (
    AMONG,
    PLAN,
    POSITION,
    in_its_shard,
    not_by_index,
    number,
    stored_id,
)
from cleveragents.infrastructure.database.executor import Executor
from cleveragents.infrastructure.database.repositories import CHANGES
from cleveragents.infrastructure.database.tables import entries

_entry = entries.c
_END = sa.bindparam("end", type_=sa.BigInteger)
_IN_RANGE = _entry.plan_id == PLAN, _entry.position >= POSITION, _entry.position < _END
_IS_RESPONSE = _entry.body.like(f"{RESPONSE_BODY}%")
_RECORDED = (
    sa.select(_entry.decision_id, _entry.recorded, _entry.link, _entry.depends_on, _IS_RESPONSE, _entry.data)
    .where(*_IN_RANGE, _entry.kind == number(RECORDED))
    .order_by(_entry.position)
)
_SUCCESSORS = sa.select(_entry.decision_id, _entry.link).where(*_IN_RANGE, _entry.kind == number(SUPERSEDED))
# Of a plan that has grown since its table was last analysed, PostgreSQL would rather read every entry for each page.
_CHANGES_BEFORE = CHANGES.where(
    _entry.decision_id.in_(AMONG),
    in_its_shard(),
    not_by_index(_entry.plan_id) == PLAN,
    not_by_index(_entry.position) < _END,
).order_by(not_by_index(_entry.position))


class LinkRepository:
    """See the port `LinkStore` for what each method promises."""

    def __init__(self, sql: Executor) -> None:
        self._sql = sql

    def recorded(self, plan_id: str, start: int, end: int) -> Sequence[LinkRow]:
        return self._sql.rows(_RECORDED, plan=stored_id(plan_id), at=start, end=end)

    def successors(self, plan_id: str, start: int, end: int) -> dict[str, str | None]:
        return dict(self._sql.rows(_SUCCESSORS, plan=stored_id(plan_id), at=start, end=end))

    def changes_before(self, plan_id: str, decision_ids: Collection[str], end: int) -> Sequence[Change]:
        shard = self._sql.shard_of(plan_id)
        return self._sql.rows_among(_CHANGES_BEFORE, decision_ids, plan=stored_id(plan_id), end=end, **shard)
