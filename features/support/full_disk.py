"""A change that is too large for the disk, for a process of its own."""

import resource
from pathlib import Path

from cleveragents import StorageError

from .phrases import PLAN, noise, raises, record
from .workers import service


def change_until_full(path, change, limit):
    """The error, and the size of the write-ahead log while the service is still open."""
    with service(path) as svc:
        svc.list_plans()
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        with raises(StorageError) as caught:
            if change == "delete":
                svc.delete_plan(PLAN)
            else:
                record(svc, context=[noise(2 * limit)])
        log_size = Path(f"{path}-wal").stat().st_size
        resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    return str(caught[0]), log_size
