"""The runs that tabs have open, within a budget of memory."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cleveragents.domain.errors import ResourceNotFoundError
from cleveragents.domain.settings import MIB
from cleveragents.presentation.web.viewer.open_run import OpenRun, Version, version_of

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

_MOST_RUNS = 8
_MOST_BYTES = 256 * MIB
_MOST_IDLE_SECONDS = 120


@dataclass
class _Slot:
    run: OpenRun | None = None
    in_use: threading.Lock = field(default_factory=threading.Lock)
    used_at: float = field(default_factory=time.monotonic)


class OpenRuns:
    """Only a cache: a tab whose run was dropped gets it anew. The latest run is kept, whatever its size."""

    def __init__(self, svc: DecisionService) -> None:
        self._svc, self._lock = svc, threading.Lock()
        self._slots: OrderedDict[str, _Slot] = OrderedDict()

    def poll(self, plan_id: str) -> Version:
        """The plan's version in the store. It keeps the run open, and waits for no other request."""
        try:
            version = version_of(self._svc, plan_id)
        except ResourceNotFoundError:
            with self._lock:
                self._slots.pop(plan_id, None)  # A deleted plan's text goes with it.
            raise
        with self._lock:
            self._touch(plan_id)
        return version

    @contextmanager
    def current(self, plan_id: str, *, verify: bool = False) -> Iterator[OpenRun]:
        """The run, up to date, which no other request can have meanwhile. `verify` checks all of it again."""
        with self._lock:
            slot = self._slots.setdefault(plan_id, _Slot())
        with slot.in_use:
            # It is put back only at the end, so one that fails half-way is never reused.
            run, slot.run = slot.run, None
            version = self.poll(plan_id)
            if run is None or (verify and not run.verifies_again()) or not run.catch_up(version):
                del run  # Its memory is needed for the new one.
                run = OpenRun(self._svc, plan_id, version)
            yield run
            slot.run = run
        with self._lock:
            self._touch(plan_id)

    def _touch(self, plan_id: str) -> None:
        """Make the run the latest, and drop those that have to make room."""
        now = time.monotonic()
        if plan_id in self._slots:
            self._slots[plan_id].used_at = now
            self._slots.move_to_end(plan_id)
        while len(self._slots) > 1 and self._is_too_much(now):
            self._slots.popitem(last=False)

    def _is_too_much(self, now: float) -> bool:
        runs = [slot.run for slot in self._slots.values()]
        return (
            len(runs) > _MOST_RUNS
            or sum(run.size for run in runs if run) > _MOST_BYTES
            or now - next(iter(self._slots.values())).used_at > _MOST_IDLE_SECONDS
        )
