"""Programs that fork. Each runs in a process of its own and returns the decisions that were acknowledged."""

import gc
import multiprocessing
import os
import signal
import sqlite3
import sys
from contextlib import suppress

import sqlalchemy

import cleveragents

from .phrases import PLAN, raises, record
from .workers import PATIENCE, in_threads, service


class Child:
    """A forked child that calls `job(pause)`. `pause()` waits until the parent asks for the result."""

    def __init__(self, job):
        self._pipe, theirs = multiprocessing.Pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                signal.alarm(PATIENCE)  # A child that hangs must not outlive the run.
                self._pipe.close()
                theirs.send(job(lambda: (theirs.send("paused"), theirs.recv())))
            except BaseException as error:
                theirs.send(error)
            finally:
                os._exit(0)
        theirs.close()

    def wait_for_pause(self):
        assert self._receive() == "paused"
        return self

    def result(self):
        with suppress(BrokenPipeError):
            self._pipe.send("go on")
        try:
            return self._receive()
        finally:
            self.kill()

    def kill(self):
        if pid := self._pid:
            self._pid = None
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    def _receive(self):
        assert self._pipe.poll(PATIENCE), "the child hangs"
        if isinstance(answer := self._pipe.recv(), BaseException):
            raise answer
        return answer


def outlive(svc, close_parent):
    """The child writes before and after its parent closes, and dies without closing."""
    child = Child(lambda pause: [record(svc), pause() and record(svc), record(svc)]).wait_for_pause()
    close_parent()
    gc.collect()
    return child.result()


def host_engine(url):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    return engine, service(engine)


def the_parent_closes_first(url):
    svc = service(url)
    return [record(svc), *outlive(svc, svc.close)]


def the_parent_closes_at_once(url):
    svc = service(url)
    made = [record(svc)]
    child = Child(lambda pause: pause() and [record(svc)])
    svc.close()
    return made + child.wait_for_pause().result()


def the_parent_forgot_to_close_an_earlier_service(url):
    gc.disable()
    return [record(service(url)), *outlive(service(url), gc.collect)]


def the_engine_is_the_hosts(url):
    engine, svc = host_engine(url)
    return [record(svc), *outlive(svc, engine.dispose)]


def the_host_keeps_a_connection_of_its_engine(url):
    engine, svc = host_engine(url)
    with engine.connect() as connection:
        connection.exec_driver_sql("SELECT count(*) FROM cleveragents_entries").all()

        def close():
            assert connection.exec_driver_sql("SELECT 1").all()
            connection.invalidate()
            engine.dispose()

        return [record(svc), *outlive(svc, close)]


def the_host_keeps_a_sqlite3_connection(url):
    svc, connection = service(url), sqlite3.connect(url.removeprefix("sqlite:///"))
    connection.execute("SELECT count(*) FROM cleveragents_entries").fetchall()
    return [record(svc), *outlive(svc, lambda: (svc.close(), connection.close()))]


def the_parent_closes_the_hosts_connection_in_that_instant(url):
    """Also returns what the child was told."""
    closed, say = os.pipe()
    os.register_at_fork(after_in_child=lambda: os.read(closed, 1))  # Ahead of the library's own hook.
    svc, connection = service(url), sqlite3.connect(url.removeprefix("sqlite:///"))
    made = [record(svc)]
    connection.execute("SELECT count(*) FROM cleveragents_entries").fetchall()
    child = Child(lambda pause: record(svc))
    connection.close()
    os.write(say, b".")
    with raises(cleveragents.StorageError) as caught:
        child.result()
    return [*made, record(svc)], str(caught[0])


def both_record_at_the_same_moment(url):
    with service(url) as svc:
        made = [record(svc)]
        for _ in range(20):
            child = Child(lambda pause: record(svc))
            made += [record(svc), child.result()]
    return made


def other_threads_write_read_and_fork(url):
    svc, made, finished = service(url), [], []

    def fork():
        try:
            made.extend([Child(lambda pause: record(svc)).result() for _ in range(4)])
        finally:
            finished.append(True)

    def share_the_service():
        while len(finished) < 2:
            with svc.transaction():
                made.append(record(svc))
            svc.list_decisions(PLAN)

    def open_services():
        while len(finished) < 2:
            with service(url) as own:
                made.append(record(own))

    in_threads(4, lambda number: (fork, fork, share_the_service, open_services)[number]())
    return made + outlive(svc, svc.close)


def fork_inside_a_transaction(url, before, after):
    """The child writes, leaves the block and exits as programs do, closing all that it has."""
    svc, (ours, theirs), pid = service(url, timeout=0.1), multiprocessing.Pipe(), None
    try:
        with svc.transaction():
            # Enough to spill out of SQLite's page cache, where a child's rollback could reach it.
            for number in range(before):
                record(svc, rationale=f"{number} " * 500_000)
            svc.list_plans()
            if pid := os.fork():
                assert os.waitpid(pid, 0)[1] == 0
                assert svc.verify(PLAN).ok
                for _ in range(after):
                    record(svc)
            else:
                with raises(cleveragents.StorageError) as caught:
                    record(svc)
                theirs.send(str(caught[0]))
    except cleveragents.StorageError:
        if pid == 0:
            svc.close()
            sys.exit(0)
        raise
    assert pid, "the child's copy of the block passed for committed"
    print(ours.recv())
