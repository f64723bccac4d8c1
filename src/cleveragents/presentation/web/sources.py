"""Where each value came from, for assets/sources.js to draw.

A source is ``[value, argument, origin, place of the giver, whether the value is all of the argument]``.
"""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cleveragents.application.services.tracing import tracer_for
from cleveragents.application.sources import tokens
from cleveragents.application.sources.holders import shared_start
from cleveragents.application.sources.tracing import Traced, Tracer
from cleveragents.application.sources.values import values_in
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.presentation.web.masking import Masker
from cleveragents.presentation.web.reading import Reading
from cleveragents.presentation.web.values import ValueTable

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService
    from cleveragents.domain.models.core.decision import Decision

_HIDDEN = "[masked credential]"


class PlanSources:
    """Traces each decision once, though a page is packed again if a secret turns up late.

    Attributes:
        traced: The sources by id.
        has_contexts: If not, a source needs a decision, or it would tell what only a context holds.
    """

    def __init__(self, svc: DecisionService, *, contexts: bool = True, follows: bool = False) -> None:
        """Only one that `follows` a growing plan keeps what it has read."""
        self.traced: dict[str, list[Traced]] = {}
        self.has_contexts, self._svc, self._follows = contexts, svc, follows
        self._decisions: list[Decision] = []
        self._tracer: Tracer | None = None

    def update(self, reading: Reading) -> set[str | None]:
        """Trace from the first new or changed decision on. Returns those whose sources or uses that changes."""
        first, self._decisions = shared_start(self._decisions, reading.decisions), reading.decisions
        if first == len(reading.decisions):
            return set()
        tracer = self._tracer or tracer_for(self._svc, [])
        tracer.follow(reading.decisions)
        self._tracer = tracer if self._follows else None
        try:
            traced = tracer.trace_all(reading.decisions[first:])
        except CorruptRecordError as error:
            reading.problems.append(f"values cannot be traced: {error}")
            return set()
        affected: set[str | None] = set()
        for user, all_found in traced.items():
            found = [each for each in all_found if self.has_contexts or each.source.decision_id]
            if found != (before := self.traced.get(user, [])):
                affected.update([user], (each.source.decision_id for each in [*before, *found]))
            self.traced[user] = found
        return affected


class SourcePacker:
    def __init__(
        self, traced: Mapping[str, Sequence[Traced]], places: Mapping[str, int], table: ValueTable, masker: Masker
    ) -> None:
        self._traced, self._places, self._table, self._masker = traced, places, table, masker
        self._users: dict[str | None, list[int]] = defaultdict(list)
        for user, found in traced.items():
            for giver in {each.source.decision_id for each in found} - {user}:
                self._users[giver].append(places[user])

    def pack(self, decision: Decision) -> dict[str, Any]:
        found = self._traced.get(decision.decision_id)
        record: dict[str, Any] = {"usedBy": self._users.get(decision.decision_id)}
        if found:
            add, shown = self._table.add, self._as_shown(decision)
            record["invented"] = sum(each.source.origin == "model" for each in found) or None
            record["sources"] = tuple(
                (add(shown(value)), add(argument), origin, self._places.get(giver or ""), int(is_whole))
                for (value, origin, giver), argument, is_whole in found
            )
        return record

    def _as_shown(self, decision: Decision) -> Callable[[str], str]:
        """A value may be a piece of a secret, which no mask knows on its own. So it must survive where it stands."""
        call = decision.call
        said = copy.deepcopy(call.arguments) if call else decision.chosen_option
        if (masked := self._masker.mask_data(said)) == said:
            return str
        whole_values = {value.text for value in values_in(masked)}
        text = "\n".join(leaf for _, leaf in tokens.leaves(masked))

        def shown(value: str) -> str:
            if value in whole_values or value in text:
                return value
            alone = self._masker.mask(value)
            return alone if alone in text else _HIDDEN

        return shown
