"""Programs that are killed, interrupted, out of space or out of rights. Each runs in a process of its own."""

import itertools
import os
import random
import resource
import signal
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field

import cleveragents

from .phrases import PLAN, noise, picture, record
from .postgres import unprivileged
from .workers import service


@dataclass
class Interrupts:
    """The numbers of the interrupts after which each fault was found."""

    left_open: list = field(default_factory=list)
    half_written: list = field(default_factory=list)
    stale_cache: list = field(default_factory=list)


@dataclass
class Attempts:
    """What came of each kind of write. One that succeeded has None for its error."""

    errors_in_trouble: list = field(default_factory=list)
    changed_in_trouble: list = field(default_factory=list)
    errors_afterwards: list = field(default_factory=list)
    cache_is_true: bool = False


def seen_by(name):
    return [noise(3000 if name.endswith("1") else 300, name), name]


def record_named(svc, plan_id, name, **fields):
    return record(svc, name, plan_id=plan_id, context=seen_by(name), **fields).decision_id


def changes(svc, plan_id):
    """An endless round of every kind of write. Yields each one's kind, and the id that it concerns, once done."""
    for turn in itertools.count():
        yield "recorded", (root := record_named(svc, plan_id, f"root {turn}"))
        with svc.transaction():
            children = [record_named(svc, plan_id, f"child {turn} {n}", parent_decision_id=root) for n in range(3)]
        yield "recorded", children[-1]
        yield "finished", svc.record_outcome(root, success=True).decision_id
        yield "recorded", svc.correct_decision(root, "correction", "wrong").decision_id
        svc.delete_decision(children[1])
        yield "erased", children[1]


def half_written(svc, plan_id):
    """Each sign that one of `changes` was made only in part."""
    decisions, report = svc.list_decisions(plan_id), svc.verify(plan_id)
    faults = [] if report.ok else [report]
    corrections = {each.corrects_decision_id: each.decision_id for each in decisions if each.is_correction}
    names = {each.chosen_option for each in decisions}
    for each in decisions:
        name = each.chosen_option
        if not each.is_correction:
            if svc.get_context(each.decision_id) != seen_by(name):
                faults.append(f"the context of {name}")
            if each.superseded_by != corrections.get(each.parent_decision_id or each.decision_id):
                faults.append(f"the correction that supersedes {name}")
        if each.parent_decision_id and not {name[:-1] + last for last in "02"} <= names:
            faults.append(f"the transaction of {name}")
    return faults


def write_until_killed(url, plan_id, acknowledgements):
    for change in changes(service(url), plan_id):
        acknowledgements.send(change)


def write_under_interrupts(url, times):
    """A timer stands in for the key: it raises KeyboardInterrupt through the handler that SIGINT has."""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    svc, chance = service(url, timeout=5) if url else cleveragents.DecisionService(), random.Random(0)
    list(itertools.islice(changes(svc, PLAN), 5))
    start = time.perf_counter()
    list(itertools.islice(changes(svc, PLAN), 5))
    one_round = time.perf_counter() - start
    found = Interrupts()
    for number in range(times):
        plan_id = f"plan-{number // 3}"
        try:
            signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-6, one_round))
            for _ in itertools.islice(changes(svc, plan_id), 10):
                pass
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            pass
        if svc.in_transaction:
            found.left_open.append(number)
            break  # Its locks would shut out all that follows.
        if faults := half_written(svc, plan_id):
            found.half_written.append((number, faults))
        # Through another service first, which a lock left behind would shut out.
        if url:
            with service(url, timeout=5, scrub_on_close=False) as other:
                if svc.list_decisions(plan_id) != other.list_decisions(plan_id):
                    found.stale_cache.append(number)
                record_named(other, plan_id, "elsewhere")
        record_named(svc, plan_id, "afterwards")
        if number % 3 == 2:
            svc.delete_plan(plan_id)
    return found


def _error_of(write):
    try:
        write()
    except cleveragents.CleverAgentsError as error:
        return error
    return None


def try_writes(svc, url, trouble):
    """Try each kind of write while `trouble` lasts, and again afterwards."""
    first = svc.list_decisions(PLAN)[0].decision_id

    def in_block():
        with svc.transaction():
            record(svc), record(svc, rationale=noise(200_000))

    writes = [
        lambda: record(svc, rationale=noise(200_000)),
        lambda: record(svc, context=[noise(200_000)]),
        lambda: svc.record_outcome(first, success=True, result=noise(200_000)),
        lambda: svc.correct_decision(first, noise(200_000), "wrong"),
        in_block,
    ]
    before, attempts = picture(svc), Attempts()
    with trouble:
        for write in writes:
            attempts.errors_in_trouble.append(_error_of(write))
            attempts.changed_in_trouble.append(picture(svc) != before)
    attempts.errors_afterwards = [_error_of(write) for write in writes]
    with service(url) as cold:
        attempts.cache_is_true = picture(svc) == picture(cold)
    return attempts


@contextmanager
def _file_size_limit(size):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


def run_out_of_space(url):
    with service(url) as svc:
        return try_writes(svc, url, _file_size_limit(100_000))


def lose_the_right_to_write(path):
    @contextmanager
    def read_only():
        # Permissions are checked when a file is opened.
        unit_of_work.close()
        path.chmod(0o400)
        yield
        path.chmod(0o600)

    # Imports that happen on first use come now: the interpreter's folder may be closed to the other user.
    with service(path) as svc:
        picture(svc)
    if account := unprivileged():
        for each in (path.parent, *path.parent.iterdir()):
            os.chown(each, account["user"], account["group"])
        os.setgid(account["group"])
        os.setuid(account["user"])
    unit_of_work = cleveragents.UnitOfWork(path)
    with cleveragents.DecisionService(unit_of_work=unit_of_work) as svc:
        return try_writes(svc, path, read_only())


def fill(url, decisions, plans, cache_bytes):
    """How far the peak of resident memory rises, in bytes, while recording and then reading everything."""
    with service(url, cleveragents.Settings(cache_bytes=cache_bytes)) as svc:
        record(svc, context=["warm up"])
        svc.delete_plan(svc.list_plans()[0].plan_id)
        start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for plan in range(plans):
            with svc.transaction():
                seen = [noise(1000, plan)]
                for step in range(decisions // plans):
                    seen.append(f"step {step}")
                    record(svc, f"{plan}/{step}", plan_id=f"plan-{plan}", rationale=noise(200, step), context=seen)
        assert sum(len(svc.list_decisions(plan.plan_id)) for plan in svc.list_plans()) == decisions
        return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start) * (1 if sys.platform == "darwin" else 1024)
