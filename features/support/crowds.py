"""Many callers of one service at once: lined up so that they must share a commit, or running freely."""

import itertools
import os
import pickle
import random
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

import cleveragents

from .phrases import noise, record
from .races import GREED, QUOTA
from .workers import PATIENCE, in_threads, service


class Abandoned(Exception):
    pass


class Caller(NamedTuple):
    svc: cleveragents.DecisionService
    plan_id: str
    first_id: str
    ahead: list  # The futures of the calls that were lined up before its own.

    def record(self, *arguments, **fields):
        return record(self.svc, *arguments, plan_id=self.plan_id, **fields)

    def finish(self, result):
        return self.svc.record_outcome(self.first_id, success=True, result=result)

    def converse(self, *tools):
        calls = [{"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in tools]
        reply = {"role": "assistant", "content": None, "tool_calls": calls}
        return cleveragents.Conversation(self.svc, self.plan_id).turn([{"role": "user", "content": "Go"}], reply)

    def abandon_block(self):
        with self.svc.transaction():
            self.record()
            for call in self.ahead:
                call.result(PATIENCE)
            raise Abandoned


# Each call, and how many entries it adds to its plan.
CALLS = {
    "record a decision": (Caller.record, 1),
    "record after another service has": (Caller.record, 1),
    "record a context": (lambda caller: caller.record(context=["seen \0 \\ é", caller.plan_id]), 1),
    "record a large context": (lambda caller: caller.record(context=[noise(40_000, caller.plan_id)]), 1),
    "record a context of 2 MB": (lambda caller: caller.record(context=[noise(2_000_000)]), 1),
    "record a context of 8 MB": (lambda caller: caller.record(context=[noise(8_000_000)]), 1),
    "record an outcome": (lambda caller: caller.finish("done"), 1),
    "record a large result": (lambda caller: caller.finish(noise(40_000, caller.plan_id)), 1),
    "record a conversation's turn": (lambda caller: caller.converse("look", "ask"), 3),
    "record a run's choice": (lambda caller: caller.svc.run(caller.plan_id).decide("pick", "Which?", str, "a"), 1),
    "label the plan": (lambda caller: caller.svc.label_plan(caller.plan_id, {"team": "red"}), 0),
    "use an id again": (lambda caller: caller.record(decision_id=caller.first_id), 1),
    "expect the wrong sequence number": (lambda caller: caller.record(expected_sequence=7), 1),
    "record poison": (lambda caller: caller.record("poison"), 1),
    "record poison with a large result": (lambda caller: caller.record("poison", metadata={"a": noise(40_000)}), 1),
    "record a turn with a poisoned call": (lambda caller: caller.converse("look", "poison"), 3),
    "record in a block, wait for those ahead and then fail": (Caller.abandon_block, 1),
}


class Made(NamedTuple):
    """What came of one call."""

    plan_id: str
    entries_before: int
    adds: int
    error: str


@contextmanager
def writes_held(svc, lane_patience=PATIENCE):
    """Gives a function that waits until so many calls are in line. Nothing public tells that, so it looks inside."""
    database, holder = svc._backend.store._database, object()
    database.lane_patience = lane_patience  # By default long, or a slow machine would see them go one by one.
    lines = [line for line, _ in database.lanes] if hasattr(database, "lanes") else [database.write_lock.line]

    def wait_for(count, is_done=lambda: False):
        deadline = time.monotonic() + PATIENCE
        while sum(line.line_length - 1 for line in lines) < count:
            if is_done():
                return False
            assert time.monotonic() < deadline, "the calls did not line up"
            time.sleep(0.001)
        return True

    assert all(line.acquire(holder, PATIENCE) for line in lines)
    try:
        yield wait_for
    finally:
        for line in lines:
            line.release(holder)


def line_up(svc, url, calls, when_ready, table=CALLS):
    """Make the calls, by name, in order and each in a thread. Those that wait go on after `when_ready()`."""
    plans = [f"plan-{number}" for number in range(len(calls))]
    firsts = [record(svc, plan_id=plan_id).decision_id for plan_id in plans]
    with service(url) as other:
        for plan_id in (plan_id for plan_id, call in zip(plans, calls, strict=True) if "another service" in call):
            record(other, plan_id=plan_id)
        before = [other.verify(plan_id).entries for plan_id in plans]
    futures, waiting = [], 0
    with ThreadPoolExecutor(len(calls)) as threads, writes_held(svc) as wait_for:
        for plan_id, first_id, call in zip(plans, firsts, calls, strict=True):
            futures.append(threads.submit(table[call][0], Caller(svc, plan_id, first_id, futures.copy())))
            waiting += wait_for(waiting + 1, futures[-1].done)
        when_ready()
    errors = [type(future.exception()).__name__ if future.exception() else "" for future in futures]
    return list(map(Made, plans, before, (table[call][1] for call in calls), errors))


def line_up_with_room(url, calls, room):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    with service(url) as svc:
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        return line_up(svc, url, calls, limit)


def work(svc, plan_id):
    """An endless round of small and large writes. Yields each decision's id, and whether it has its outcome by now."""
    for turn in itertools.count():
        size = 20_000 if turn % 3 == 2 else 20
        decision_id = record(svc, plan_id=plan_id, context=[noise(size, f"{plan_id} {turn}")]).decision_id
        yield decision_id, False
        svc.record_outcome(decision_id, success=True, result=noise(size, turn))
        yield decision_id, True
        svc.label_plan(plan_id, {"turn": str(turn)})


@contextmanager
def crowd(svc, count, name="plan"):
    """So many threads `work` until the block ends. Gives a list of what each has been told."""
    stop, told = threading.Event(), [[] for _ in range(count)]

    def go_on(number):
        for answer in work(svc, f"{name}-{number}"):
            told[number].append(answer)
            if stop.is_set():
                return

    with ThreadPoolExecutor(count) as threads:
        futures = [threads.submit(go_on, number) for number in range(count)]
        try:
            yield told
        finally:
            stop.set()
    for future in futures:
        future.result()


def work_until_killed(url, name, count, pipe):
    svc, sending = service(url), threading.Lock()

    def report(number):
        for answer in work(svc, f"{name}-{number}"):
            with sending:
                pipe.send(answer)

    in_threads(count, report)


def work_under_interrupts(url, count, times):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    chance, own = random.Random(0), []
    with service(url) as svc, crowd(svc, count) as told:
        own += itertools.islice(work(svc, "main"), 6)
        start = time.perf_counter()
        own += itertools.islice(work(svc, "main"), 6)
        one_round = time.perf_counter() - start
        for _ in range(times):
            with suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-6, min(one_round, 0.02)))
                for answer in itertools.islice(work(svc, "main"), 12):
                    own.append(answer)
                signal.setitimer(signal.ITIMER_REAL, 0)
    return [*own, *itertools.chain(*told)]


def work_across_forks(url, count, children, folder):
    with service(url) as svc, crowd(svc, count) as told:
        for child in range(children):
            list(itertools.islice(work(svc, "main"), 2))
            if not (pid := os.fork()):
                try:
                    own = in_threads(4, lambda n, child=child: [*itertools.islice(work(svc, f"child-{child}-{n}"), 6)])
                    (folder / f"child-{child}").write_bytes(pickle.dumps(own))
                finally:
                    os._exit(0)
            os.waitpid(pid, 0)
    of_children = [own for child in range(children) for own in pickle.loads((folder / f"child-{child}").read_bytes())]
    return list(itertools.chain(*told, *of_children))


def work_for_a_share(number, barrier, url, count, shares):
    """Without a pause until every process has its share, so nobody gets in by waiting for the rest to end."""
    with service(url) as svc:
        svc.list_plans()
        barrier.wait()
        with crowd(svc, count, f"process-{number}") as told:
            while min(shares) < QUOTA and shares[number] < GREED:
                shares[number] = min(map(len, told))
                time.sleep(0.005)
            assert min(shares) >= QUOTA, f"a process starves: {list(shares)}"
    return list(itertools.chain(*told))
