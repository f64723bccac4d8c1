"""Plans' labels in memory."""

from collections.abc import Collection, Mapping

from cleveragents.application.memory.view import View
from cleveragents.application.ports import PlanRow
from cleveragents.domain.labels import Label


class MemoryLabels:
    """See the port `LabelStore` for what each method promises."""

    def __init__(self, view: View) -> None:
        self._view = view

    def of(self, plan_id: str) -> Mapping[str, Label]:
        return self._view.tables.labels.get(plan_id, {})

    def of_each(self, plan_ids: Collection[str]) -> Mapping[str, Mapping[str, Label]]:
        return {plan_id: self.of(plan_id) for plan_id in plan_ids}

    of_page = of_each

    def put(self, plan_id: str, added: Mapping[str, Label], replaced: Mapping[str, Label]) -> None:
        # A new dict, because other transactions still see the old one.
        self._view.tables.labels[plan_id] = {**self.of(plan_id), **replaced, **added}

    def remove_plans(self, plan_ids: Collection[str]) -> None:
        for plan_id in plan_ids:
            self._view.tables.labels.pop(plan_id, None)

    def unstarted_plans(self, among: Collection[str] | None = None) -> list[PlanRow]:
        tables, found = self._view.tables, []
        for plan_id in tables.labels if among is None else among:
            if plan_id not in tables.lengths and (times := [label.given_at for label in self.of(plan_id).values()]):
                found.append(PlanRow(plan_id, 0, min(times), max(times)))
        return found
