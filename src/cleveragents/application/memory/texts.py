"""Plans' stored text in memory. The port `StoredTexts` says what each method promises."""

from collections.abc import Collection, Iterator

from cleveragents.application.memory.labels import MemoryLabels
from cleveragents.application.memory.view import View
from cleveragents.application.ports import OPENING_BODIES, OutlineRow, StoredContext, StoredFields
from cleveragents.codec import large_values
from cleveragents.codec.exact_text import Clues
from cleveragents.domain.journal import RECORDED, Entry


class MemoryTexts:
    def __init__(self, view: View) -> None:
        self._view = view

    def fields(self, plan_ids: Collection[str], clues: Clues) -> list[StoredFields]:
        return [
            StoredFields(entry.plan_id, entry.kind, entry.decision_id, entry.body, entry.data, entry.snapshot)
            for entry in self._entries(plan_ids)
            if any(map(clues.are_in, filter(None, (entry.body, entry.data, entry.snapshot))))
            or large_values.is_split(entry.data or "")
        ]

    def contexts(self, plan_ids: Collection[str]) -> list[StoredContext]:
        return [
            StoredContext(entry.plan_id, entry.position, entry.decision_id, entry.context_base, entry.context_delta)
            for entry in self._entries(plan_ids)
            if entry.context_delta is not None
        ]

    def outline(self, plan_id: str) -> list[OutlineRow]:
        return [
            OutlineRow(entry.decision_id, entry.link, entry.body, entry.data)
            if (entry.body or "").startswith(OPENING_BODIES)
            else OutlineRow(entry.decision_id, entry.link, None, None)
            for entry in self._entries([plan_id])
            if entry.kind == RECORDED
        ]

    def labels(self, plan_ids: Collection[str]) -> list[tuple[str, str, str]]:
        labels_of = MemoryLabels(self._view).of
        return [(plan_id, name, label.value) for plan_id in plan_ids for name, label in labels_of(plan_id).items()]

    def _entries(self, plan_ids: Collection[str]) -> Iterator[Entry]:
        for plan_id in plan_ids:
            yield from self._view.entries(plan_id, 0)
