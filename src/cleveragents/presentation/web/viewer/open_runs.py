"""The runs that tabs have open, within a budget of memory."""

from __future__ import annotations

import threading
import time
from collections import OrderedDict
from typing import NamedTuple

from cleveragents.domain.settings import MIB
from cleveragents.presentation.web.viewer.open_run import OpenRun

_MOST_RUNS = 8
_MOST_BYTES = 256 * MIB
_MOST_IDLE_SECONDS = 120


class _Kept(NamedTuple):
    run: OpenRun
    used_at: float


class OpenRuns:
    """Only a cache: a tab whose run was dropped gets it anew. The latest run is kept, whatever its size."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[str, _Kept] = OrderedDict()

    def take(self, key: str, plan_id: str) -> OpenRun | None:
        """The run, which no other request can have until it is kept again. One that fails is thus never reused."""
        with self._lock:
            kept = self._kept.pop(key, None)
        return kept.run if kept and kept.run.plan_id == plan_id else None

    def keep(self, run: OpenRun) -> None:
        """Keep the run under its present key, and drop those that have to make room."""
        now = time.monotonic()
        with self._lock:
            self._kept[run.key] = _Kept(run, now)
            while len(self._kept) > 1 and self._is_too_much(now):
                self._kept.popitem(last=False)

    def _is_too_much(self, now: float) -> bool:
        oldest = next(iter(self._kept.values()))
        return (
            len(self._kept) > _MOST_RUNS
            or sum(kept.run.size for kept in self._kept.values()) > _MOST_BYTES
            or now - oldest.used_at > _MOST_IDLE_SECONDS
        )
