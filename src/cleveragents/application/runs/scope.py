"""The code that takes some steps: a plan's own function, or the function of a step. It notes which values it reads."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

from cleveragents.domain.models.core.decision import Decision

# Past this many values, a step is linked to the step before it, which rests on most of them.
_MOST_LINKED_READS = 32

_scopes: ContextVar[Mapping[object, "Scope"]] = ContextVar("cleveragents_scopes", default=MappingProxyType({}))


class Scope:
    """All ids are those of steps' decisions. The dicts keep their order."""

    def __init__(self, outer_id: str | None = None, rests_on: Iterable[str] = ()) -> None:
        self.outer_id = outer_id  # The action that its steps hang under.
        self.inner: dict[str, None] = {}  # The steps that it has taken.
        self.read: dict[str, int] = {}  # The steps whose values it has read, each with the count before it.
        self.passed: dict[str, None] = {}  # The steps that it has passed to its own.
        self._links = dict.fromkeys(rests_on)  # As few as cover every read, directly or through their own links.
        self._mutex = threading.Lock()

    def links(self) -> list[str]:
        """What a step that begins now rests on, whatever it is passed: its code may have branched on any read."""
        with self._mutex:
            return list(self._links)

    def note_read(self, decision: Decision) -> None:
        with self._mutex:
            if decision.decision_id not in self.read:
                self.read[decision.decision_id] = len(self.read)
                self._link_through(decision)

    def note_step(self, decision: Decision) -> None:
        with self._mutex:
            self.inner[decision.decision_id] = None
            if len(self._links) > _MOST_LINKED_READS:
                self._link_through(decision)

    def _link_through(self, decision: Decision) -> None:
        for covered in decision.depends_on:
            self._links.pop(covered, None)
        self._links[decision.decision_id] = None


def current_scope(plan: object) -> Scope | None:
    """That of the step of this plan whose function is running here, if any."""
    return _scopes.get().get(plan)


@contextmanager
def entered(plan: object, scope: Scope) -> Iterator[None]:
    token = _scopes.set({**_scopes.get(), plan: scope})
    try:
        yield
    finally:
        _scopes.reset(token)
