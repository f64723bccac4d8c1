"""Ends a wait for a server that is frozen while its machine still answers.

No driver or TCP setting covers that case. A slow statement must not be mistaken for it, so when a wait runs
past its timeout, a background thread asks the server over a new connection what it is doing.
"""

import contextvars
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from enum import Enum
from functools import cache
from typing import Any

import sqlalchemy as sa

from cleveragents.application.locks import ForkAware

_ROUND_SECONDS = 0.2
_IDLE_ROUNDS = 10
# Lets the server's own lock_timeout speak first.
_GRACE_SECONDS = 0.3
_LONGEST_PROBE_SECONDS = 5.0
# Behind PgBouncer the client does not know its backend, so any statement as old as ours stands in for it.
_PROBE = """
SELECT CASE WHEN pid = %(pid)s AND wait_event_type = 'Lock' THEN pg_cancel_backend(pid) ELSE false END
FROM pg_stat_activity
WHERE state = 'active' AND wait_event IS DISTINCT FROM 'ClientRead' AND (
    pid = %(pid)s OR (
        NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = %(pid)s)
        AND datname = current_database() AND query_start < now() - %(seconds)s * interval '0.5 s'
    )
)
"""
# Citus shows a wait for its workers as a wait for the client, so ask them too. A global pid ends in the local one.
_PROBE_WORKERS = """
SELECT false FROM citus_stat_activity
WHERE is_worker_query AND datname = current_database()
    AND (state = 'active' OR state_change > now() - %(seconds)s * interval '0.5 s')
    AND global_pid %% 10000000000 IN (
        SELECT pid FROM pg_stat_activity
        WHERE state = 'active' AND query_start < now() - %(seconds)s * interval '0.5 s'
            AND (pid = %(pid)s OR NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = %(pid)s))
    )
"""


class Verdict(Enum):
    WORKING = "the server is at work on the statement"
    LOCKED = "the statement was waiting for a lock, and has been cancelled"
    SILENT = "the server does not answer, or knows of no statement"


class Wait:
    """One wait for the server. If the watchdog has ended it, `verdict` says why."""

    __slots__ = ("context", "deadline", "driver", "engine", "timeout", "verdict")

    def __init__(self, engine: sa.Engine, driver: Any, timeout: float) -> None:
        self.engine, self.driver, self.timeout = engine, driver, timeout
        self.deadline = time.monotonic() + timeout + _GRACE_SECONDS
        self.context = contextvars.copy_context()  # The host's listeners may need it on the new connection.
        self.verdict: Verdict | None = None

    def begin(self) -> None:
        watchdog = _watchdog()
        watchdog.waits.add(self)
        if watchdog.thread is None:
            watchdog.start()

    def end(self) -> None:
        _watchdog().waits.discard(self)


def answers(engine: sa.Engine, timeout: float) -> bool:
    """Whether the server reacts at all to a new connection; a refusal is a reaction too."""
    return _within(timeout, contextvars.copy_context(), lambda: _ask(engine, "SELECT 1", None)) is not _NO_ANSWER


class _Watchdog(ForkAware):
    """Its thread runs only while there are waits to watch, and never across a fork."""

    waits: set[Wait]
    thread: threading.Thread | None
    _starting: threading.Lock

    def __init__(self) -> None:
        self.after_fork_in_child()
        self.watch_forks()

    def start(self) -> None:
        with self._starting:
            if self.thread is None:
                self._stop = threading.Event()
                thread = threading.Thread(target=self._watch, name="cleveragents-watchdog", daemon=True)
                if _started(thread):
                    self.thread = thread

    def before_fork(self) -> None:
        if thread := self.thread:
            self._stop.set()
            thread.join()

    def after_fork_in_parent(self) -> None:
        if self.waits:
            self.start()

    def after_fork_in_child(self) -> None:
        self.waits = set()
        self.thread = None
        self._starting = threading.Lock()

    def _watch(self) -> None:
        stop, idle_rounds = self._stop, 0
        while idle_rounds < _IDLE_ROUNDS and not stop.wait(_ROUND_SECONDS):
            waits = self.waits.copy()
            idle_rounds = 0 if waits else idle_rounds + 1
            for wait in waits:
                if wait.deadline < time.monotonic():
                    wait.deadline = float("inf")
                    _started(threading.Thread(target=self._judge, args=(wait,), daemon=True))
        with self._starting:
            self.thread = None
        if self.waits and not stop.is_set():
            self.start()

    def _judge(self, wait: Wait) -> None:
        try:
            # A duplicate, so that the number cannot come to mean another socket meanwhile.
            link = socket.socket(fileno=os.dup(wait.driver.fileno()))
            backend = wait.driver.info.backend_pid
        except (OSError, wait.engine.dialect.loaded_dbapi.Error):
            return  # It has been closed, so the wait is over.
        with link:
            # Known before the cancellation can reach the waiting thread.
            wait.verdict = Verdict.LOCKED
            asked = {"pid": backend, "seconds": wait.timeout}
            rows = _within(wait.timeout, wait.context, lambda: _ask(wait.engine, _PROBE, asked))
            if rows == []:  # Without Citus this fails, which is no sign of work either.
                rows = _within(wait.timeout, wait.context, lambda: _ask(wait.engine, _PROBE_WORKERS, asked))
            if isinstance(rows, list) and (True,) in rows:
                return
            if (isinstance(rows, list) and rows) or wait not in self.waits:
                wait.verdict, wait.deadline = Verdict.WORKING, time.monotonic() + wait.timeout
            else:
                wait.verdict = Verdict.SILENT
                with suppress(OSError):  # It has been closed meanwhile.
                    link.shutdown(socket.SHUT_RDWR)


_NO_ANSWER = object()


@cache
def _watchdog() -> _Watchdog:
    return _Watchdog()


def _started(thread: threading.Thread) -> bool:
    try:
        thread.start()
    except RuntimeError:  # From Python 3.12 on, no thread starts once the program is exiting.
        return False
    return True


def _ask(engine: sa.Engine, statement: str, parameters: dict[str, Any] | None) -> list[Any]:
    """On a connection of its own: all of the engine's may be stuck."""
    pool = engine.pool.recreate()
    try:
        with closing(pool.connect()) as connection:
            cursor = connection.cursor()
            cursor.execute(statement, parameters)
            return [tuple(row) for row in cursor.fetchall()]
    finally:
        pool.dispose()


def _within(timeout: float, context: contextvars.Context, ask: Callable[[], object]) -> object:
    """What `ask` returns or raises, or `_NO_ANSWER` if it takes too long."""
    answer = [_NO_ANSWER]

    def run() -> None:
        try:
            answer[0] = context.copy().run(ask)
        except Exception as error:
            answer[0] = error

    thread = threading.Thread(target=run, daemon=True)
    if _started(thread):
        thread.join(min(max(timeout, 1.0), _LONGEST_PROBE_SECONDS))
    return answer[0]
