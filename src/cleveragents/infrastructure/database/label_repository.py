"""The statements on plans' labels."""

from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa

from cleveragents.application.ports import PlanRow
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.labels import Label
from cleveragents.infrastructure.database.clauses import AMONG, PLAN, POSITION, in_its_shard, plan_id_of, stored_id
from cleveragents.infrastructure.database.executor import Executor, Rows
from cleveragents.infrastructure.database.tables import entries, labels

_label = labels.c
_ALL = sa.select(_label.plan_id, _label.position, _label.name, _label.value, _label.given_at).order_by(
    _label.plan_id, _label.position
)
_BETWEEN = _ALL.where(_label.plan_id.between(sa.bindparam("first"), sa.bindparam("last")))
_AMONG = _ALL.where(_label.plan_id.in_(AMONG))
_REPLACE = labels.update().where(_label.plan_id == PLAN, _label.position == POSITION)
_REMOVE_PLANS = labels.delete().where(_label.plan_id.in_(AMONG))
_UNSTARTED = (
    sa.select(_label.plan_id, sa.func.min(_label.given_at), sa.func.max(_label.given_at))
    .where(~sa.exists().where(entries.c.plan_id == _label.plan_id, in_its_shard()))
    .group_by(_label.plan_id)
)
_UNSTARTED_AMONG = _UNSTARTED.where(_label.plan_id.in_(AMONG))


class LabelRepository:
    """See the port `LabelStore` for what each method promises. Names and values are escaped as plan ids are."""

    def __init__(self, sql: Executor) -> None:
        self._sql = sql

    def of(self, plan_id: str) -> Mapping[str, Label]:
        return self.of_each([plan_id])[plan_id]

    def of_page(self, plan_ids: Sequence[str]) -> Mapping[str, Mapping[str, Label]]:
        rows = self._sql.rows(_BETWEEN, first=stored_id(plan_ids[0]), last=stored_id(plan_ids[-1])) if plan_ids else []
        return self._by_plan(plan_ids, rows)

    def of_each(self, plan_ids: Collection[str]) -> Mapping[str, Mapping[str, Label]]:
        return self._by_plan(plan_ids, self._sql.rows_of_plans(_AMONG, plan_ids))

    @staticmethod
    def _by_plan(plan_ids: Collection[str], rows: Rows) -> Mapping[str, Mapping[str, Label]]:
        found: dict[str, dict[str, Label]] = {plan_id: {} for plan_id in plan_ids}
        for plan, position, name, value, given_at in rows:
            if (own := found.get(plan_id_of(plan))) is None:
                continue
            if tuple(map(type, (position, name, value, given_at))) != (int, str, str, int):
                raise CorruptRecordError("a plan's label is damaged; restore a backup")
            own[plan_id_of(name)] = Label(position, plan_id_of(value), given_at)
        return found

    def put(self, plan_id: str, added: Mapping[str, Label], replaced: Mapping[str, Label]) -> None:
        plan = stored_id(plan_id)
        for label in replaced.values():
            self._sql.rows(
                _REPLACE, plan=plan, at=label.position, value=stored_id(label.value), given_at=label.given_at
            )
        if added:
            rows = [
                {**label._asdict(), "plan_id": plan, "name": stored_id(name), "value": stored_id(label.value)}
                for name, label in added.items()
            ]
            self._sql.insert(labels, rows)

    def remove_plans(self, plan_ids: Collection[str]) -> None:
        self._sql.rows_of_plans(_REMOVE_PLANS, plan_ids)

    def unstarted_plans(self, among: Collection[str] | None = None) -> list[PlanRow]:
        sql = self._sql
        rows = sql.rows(_UNSTARTED) if among is None else sql.rows_of_plans(_UNSTARTED_AMONG, among)
        return [PlanRow(plan_id_of(plan), 0, first_at, last_at) for plan, first_at, last_at in rows]
