"""A plan's decisions, with what has been worked out from each alone. A later listing takes that over."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from cleveragents.application.sources.holders import shared_start
from cleveragents.domain.models.core.decision import Decision

T = TypeVar("T")


class Listing:
    def __init__(self, decisions: list[Decision], earlier: Listing | None = None) -> None:
        self.decisions = decisions
        self._known: dict[Callable[[Decision], Any], list[Any]] = {}
        if earlier:
            unchanged = shared_start(earlier.decisions, decisions)
            self._known = {work: results[:unchanged] for work, results in earlier._known.items()}

    def each(self, work: Callable[[Decision], T]) -> list[T]:
        """The result for each decision, in a list that is shared. `work` is a function of a module."""
        results = self._known.setdefault(work, [])
        results += map(work, self.decisions[len(results) :])
        return results
