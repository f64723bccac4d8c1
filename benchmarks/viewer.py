"""Measures the viewer's process: `python -m benchmarks.viewer [FOLDER_OF_RUNS [TURNS]]`. Needs Linux."""

import json
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import cleveragents
from benchmarks import long_conversation, workloads
from benchmarks.measuring import check, duration, machine, print_table, volume
from features.support.viewer import Client, Tab

_TRIALS = 3


def record_plans(svc, folder, runs, turns):
    """The plans' names."""
    for name, pick in (("short", min), ("long", max)):
        run = pick(workloads.load_runs(name, runs), key=lambda run: len(run.messages))
        (folder / "run.json").write_text(json.dumps(run.messages))
        cleveragents.import_file(svc, folder / "run.json", plan_id=f"{name} run")
    long_conversation.record(svc, turns)
    return ["short run", "long run", long_conversation.PLAN]


@contextmanager
def started(database):
    """A viewer that has answered once, with a function that gives its resident memory in bytes."""
    command = [sys.executable, "-m", "cleveragents", "ui", "--no-browser", "--port", "0", "--db", database]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            client, status = Client(process.stdout.readline().strip()), Path(f"/proc/{process.pid}/status")
            check(client.get("/assets/page.css").status == 200, "the viewer does not answer")
            yield client, lambda: 1024 * int(re.search(r"VmRSS:\s*(\d+)", status.read_text())[1])
        finally:
            process.send_signal(signal.SIGINT)


def timed(action):
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def measure_start(database):
    start = time.perf_counter()
    with started(database) as (_, memory):
        return time.perf_counter() - start, memory()


def add_turn(svc, plan):
    last = svc.list_decisions(plan, after=svc.get_next_sequence(plan) - 2)[0]
    context = cleveragents.Continued(last.decision_id, [{"role": "user", "content": "Where is ORD-48213?"}])
    # The reply holds a value, so that the update has to trace it.
    svc.record_decision(plan, "response", "What next?", "ORD-48213 is late.", last.decision_id, context=context)


def measure_plan(svc, database, plan):
    with started(database) as (client, memory):
        opened, tab = timed(lambda: Tab(client, plan))
        held = memory()
        contexts, _ = timed(tab.load_contexts)
        idle = median(timed(tab.poll)[0] for _ in range(21))
        updates = []
        for _ in range(_TRIALS):
            add_turn(svc, plan)
            seconds, news = timed(tab.poll)
            check(len(news["rows"]) == 1 and not news["whole"], "an update sent more than its row")
            updates.append(seconds)
        slow = threading.Thread(target=client.get, args=["/run/report"], kwargs={"plan": plan})
        slow.start()
        beside = median(timed(tab.poll)[0] for _ in range(5))
        slow.join()
    times = map(duration, [opened, contexts, idle, beside, min(updates)])
    return [f"{plan}, {svc.count_decisions(plan) - _TRIALS:,} decisions", *times, volume(held)]


def main(runs=None, turns="10000"):
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        database = f"{name}/runs.db"
        with cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(database)) as svc:
            plans = record_plans(svc, Path(name), runs, int(turns))
            seconds, size = min(measure_start(database) for _ in range(_TRIALS))
            print(f"It answers {duration(seconds)} after its start, in {volume(size)}.")
            heading = ["Plan", "Page", "All contexts", "Idle poll", "Poll beside a download", "One new turn", "Memory"]
            print_table("A run in the viewer", heading, [measure_plan(svc, database, plan) for plan in plans])


if __name__ == "__main__":
    main(*sys.argv[1:])
