"""Opening a database of format 1, for processes of their own."""

import os
import signal

import sqlalchemy as sa

from .searched_fixture import assert_is_what_was_saved, read_everything
from .workers import service


def open_together(_number, barrier, url):
    barrier.wait()
    with service(url) as svc:
        assert_is_what_was_saved(read_everything(svc))


def upgrade_until_killed(url, fatal):
    @sa.event.listens_for(sa.Engine, "before_cursor_execute")
    def die(_connection, _cursor, statement, *_):
        if fatal in statement:
            os.kill(os.getpid(), signal.SIGKILL)

    service(url).list_plans()
