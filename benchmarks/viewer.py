"""Measures the viewer's process: `python -m benchmarks.viewer [FOLDER_OF_RUNS [TURNS]]`. Needs Linux."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import cleveragents
from benchmarks import long_conversation, workloads
from benchmarks.fleet import RUN_LENGTH, fill_fleet
from benchmarks.measuring import check, duration, machine, print_table, volume
from benchmarks.stores import places
from features.support.viewer import Client, Tab

_TRIALS = 3
_FLEET_RUNS = 100_000


def record_plans(svc, folder, runs, turns):
    """The longest of the short runs and of the long ones, and a made-up conversation. Returns their names."""
    for name in ("short", "long"):
        run = max(workloads.load_runs(name, runs), key=lambda run: len(run.messages))
        (folder / "run.json").write_text(json.dumps(run.messages))
        cleveragents.import_file(svc, folder / "run.json", plan_id=f"{name} run")
    long_conversation.record(svc, turns)
    return ["short run", "long run", long_conversation.PLAN]


class Usage(NamedTuple):
    cpu_seconds: float
    resident_bytes: int


def usage_of(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    user, system, pages = int(fields[11]), int(fields[12]), int(fields[21])
    return Usage((user + system) / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE"))


@contextmanager
def started(database):
    """A client of a viewer that has answered once, and the viewer's process."""
    command = [sys.executable, "-m", "cleveragents", "ui", "--no-browser", "--port", "0", "--db", database]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            client = Client(process.stdout.readline().strip())
            check(client.get("/assets/page.css").status == 200, "the viewer does not answer")
            yield client, process
        finally:
            process.terminate()


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def with_cpu(process, action):
    """The action's result, the seconds that it took, and the CPU seconds that the viewer spent meanwhile."""
    before, start = usage_of(process), time.perf_counter()
    result = action()
    return result, time.perf_counter() - start, usage_of(process).cpu_seconds - before.cpu_seconds


def both(seconds, cpu_seconds):
    return f"{duration(seconds)} ({cpu_seconds:.2f} s CPU)"


def measure_start(database):
    start = time.perf_counter()
    with started(database) as (_, process):
        return time.perf_counter() - start, usage_of(process)


def add_turn(svc, plan):
    last = svc.list_decisions(plan, after=svc.get_next_sequence(plan) - 2)[0]
    context = cleveragents.Continued(last.decision_id, [{"role": "user", "content": "Where is ORD-48213?"}])
    # The reply holds a value, so that the update has to trace it.
    svc.record_decision(plan, "response", "What next?", "ORD-48213 is late.", last.decision_id, context=context)


def measure_plan(svc, database, plan):
    with started(database) as (client, process):
        tab, *opened = with_cpu(process, lambda: Tab(client, plan))
        held = usage_of(process).resident_bytes
        _, *reloaded = with_cpu(process, lambda: Tab(client, plan))
        contexts = timed(tab.load_contexts)
        idle = median(timed(tab.poll) for _ in range(21))
        updates = []
        for _ in range(_TRIALS):
            add_turn(svc, plan)
            news, *seconds = with_cpu(process, tab.poll)
            check(len(news["rows"]) == 1 and not news["whole"], "an update sent more than its row")
            updates.append(seconds)
        slow = threading.Thread(target=client.get, args=["/run/report"], kwargs={"plan": plan})
        slow.start()
        beside = median(timed(tab.poll) for _ in range(5))
        slow.join()
    times = [both(*opened), both(*reloaded), *map(duration, [contexts, idle, beside]), both(*min(updates))]
    return [f"{plan}, {svc.count_decisions(plan) - _TRIALS:,} decisions", *times, volume(held)]


def measure_first_screen(store):
    """The list and the charts of 100,000 runs: before any query has indexed them, and in a viewer that starts after."""
    fill_fleet(store, _FLEET_RUNS * RUN_LENGTH)
    times = []
    for _ in range(2):
        with started(store.location) as (client, _):
            times += [timed(partial(answered, client, path)) for path in ("/", "/charts")]
            whole = timed(partial(answered, client, "/charts", whole=1))
    return [store.backend, *map(duration, [*times, whole])]


def answered(client, path, **query):
    check(client.get(path, **query).status == 200, f"{path} failed")


def main(runs=None, turns="10000"):
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        database = f"{name}/runs.db"
        with cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(database)) as svc:
            plans = record_plans(svc, Path(name), runs, int(turns))
            seconds, usage = min(measure_start(database) for _ in range(_TRIALS))
            print(f"It answers {both(seconds, usage.cpu_seconds)} after its start, in {volume(usage.resident_bytes)}.")
            polls = ["Idle poll", "Poll beside a download", "One new turn"]
            heading = ["Plan", "Page", "Reload", "All contexts", *polls, "Memory"]
            print_table("A run in the viewer", heading, [measure_plan(svc, database, plan) for plan in plans])
    with places(["sqlite", "postgres"]) as found:
        heading = ["", "List, unindexed", "Charts, indexing", "List", "Charts", "Chart all"]
        print_table(f"{_FLEET_RUNS:,} runs", heading, [measure_first_screen(place.another()) for place in found])


if __name__ == "__main__":
    main(*sys.argv[1:])
