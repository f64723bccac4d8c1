"""Tells a step that is still running from one that was cut off. Neither has an outcome."""

import os
import socket
from functools import cache
from hashlib import sha256
from pathlib import Path

from cleveragents.domain.models.core.step_metadata import Worker

running: set[str] = set()
"""The decisions whose functions this process is calling now."""


def this_worker() -> Worker:
    return Worker(_this_machine(), os.getpid())


def is_running(decision_id: str, worker: Worker | None) -> bool | None:
    """None if that cannot be known here, because the step began on another machine."""
    if worker is None or worker == this_worker():
        return worker is not None and decision_id in running
    # On Windows, signal 0 would end the process.
    if worker.machine != _this_machine() or os.name != "posix" or not 0 < worker.process < 2**31:
        return None
    try:
        os.kill(worker.process, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        return True
    return True


@cache
def _this_machine() -> int:
    """On Linux, containers and restarts count as other machines, since they have process ids of their own."""
    names = [socket.gethostname()]
    boot, process_ids = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    if boot.exists() and process_ids.exists():
        names += boot.read_text(), str(process_ids.readlink())
    return int.from_bytes(sha256("\n".join(names).encode()).digest()[:6])
