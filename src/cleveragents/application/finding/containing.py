"""Which decisions hold a text."""

from collections.abc import Iterator

from cleveragents.application.ports import Transaction, all_entries
from cleveragents.domain.arguments import NO_LIMIT


def ids_containing(store: Transaction, text: str, plan_id: str | None) -> Iterator[str]:
    """The ids of the decisions that hold the text, in one plan or all. They may come in any order, and repeat."""
    plan_ids = [plan.plan_id for plan in store.catalog.plans("", NO_LIMIT)] if plan_id is None else [plan_id]
    for each in plan_ids:
        for entry in all_entries(store.decisions, each):
            if text in (entry.body or "") or text in (entry.data or ""):
                yield entry.decision_id
