"""Plans' links in memory. The port `LinkStore` says what each method promises."""

from collections.abc import Collection

from cleveragents.application.memory.view import View
from cleveragents.application.ports import RESPONSE_BODY, LinkRow
from cleveragents.domain.journal import RECORDED, SUPERSEDED, Change, Entry, change_of


class MemoryLinks:
    def __init__(self, view: View) -> None:
        self._view = view

    def recorded(self, plan_id: str, start: int, end: int) -> list[LinkRow]:
        return [_row_of(entry) for entry in self._view.entries(plan_id, start, end) if entry.kind == RECORDED]

    def successors(self, plan_id: str, start: int, end: int) -> dict[str, str | None]:
        entries = self._view.entries(plan_id, start, end)
        return {entry.decision_id: entry.link for entry in entries if entry.kind == SUPERSEDED}

    def changes_before(self, plan_id: str, decision_ids: Collection[str], end: int) -> list[Change]:
        entries = (entry for decision_id in decision_ids for entry in self._view.history(decision_id))
        return [change_of(entry) for entry in entries if entry.plan_id == plan_id and entry.position < end]


def _row_of(entry: Entry) -> LinkRow:
    is_response = None if entry.body is None else entry.body.startswith(RESPONSE_BODY)
    return LinkRow(entry.decision_id, entry.recorded, entry.link, entry.depends_on, is_response, entry.data)
