"""Replay long and short runs through each framework, and compare the recorders with LangGraph's SQLite checkpointer.

    python -m benchmarks.adapters [--runs FOLDER] [--count 3] [--rounds 3]

Each figure is the time of a replay less that of the same replay with nothing attached. Both sides sync every
commit to SQLite. By default the checkpointer commits in the background while the next node runs; with
`durability="sync"` it waits, as a recorder does. The floor is a callback handler that only commits one row when the
model has answered and one when the tool has, which no recorder can do without.
"""

import argparse
import asyncio
import gc
import json
import os
import sqlite3
import time
from contextlib import closing
from functools import partial

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from benchmarks.measuring import check, duration, machine, medians, print_table, settle, timed, volume
from benchmarks.stores import places
from benchmarks.workloads import load_runs
from features.support.frameworks import MODULES, recorder_class, replay

CHECKPOINTER = "LangGraph's SQLite checkpointer"
WAITING_CHECKPOINTER = 'The checkpointer with durability="sync"'
FLOOR = "The floor under LangGraph"
MODES = ("sync", "async")
# A short run is over so soon that it needs more rounds for a steady figure.
MORE_ROUNDS = {"long": 1, "short": 5}
# Pydantic AI and OpenAI Agents always run on an event loop.
CASES = [("LangGraph", "sync"), *((framework, "async") for framework in MODULES)]


class TwoCommits(BaseCallbackHandler):
    def __init__(self, location):
        self.connection = sqlite3.connect(location, isolation_level=None, check_same_thread=False)
        self.connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE steps (at)")

    def commit(self, *_, **event):
        self.connection.execute("INSERT INTO steps VALUES (?)", [time.time()])

    on_llm_end = on_tool_end = commit

    def on_chat_model_start(self, *_, **event):
        """Without this, LangChain would join the messages into one text for `on_llm_start`."""


def play(driver, task, mode):
    gc.collect()
    seconds, _ = timed(driver.run, task, mode)
    check(not driver.script[task], "the replay stopped early")
    return seconds


def bare(framework, mode, messages, turn):
    return play(*replay(framework, messages), mode)


def recorded(framework, mode, messages, place, sizes, turn):
    store = place.another()
    with store.open() as svc:
        svc.list_plans()  # The schema is made outside the timing, as it is for the checkpointer.
        seconds = play(*replay(framework, messages, recorder_class(framework)(svc, "run")), mode)
        steps = sum(message["role"] == "assistant" for message in messages)
        check(svc.count_decisions("run") == steps + 1, "a step was not recorded")
    sizes[framework, mode] = store.size()
    store.drop()
    return seconds


def floor(mode, messages, place, sizes, turn):
    store = place.another()
    handler = TwoCommits(store.location)
    with closing(handler.connection):
        seconds = play(*replay("LangGraph", messages, handler), mode)
    sizes[FLOOR, mode] = store.size()
    store.drop()
    return seconds


def checkpointed(name, mode, messages, place, sizes, turn):
    store = place.another()
    driver, task = replay("LangGraph", messages)
    arguments = driver.arguments(task, thread="run")
    options = {"durability": "sync"} if name == WAITING_CHECKPOINTER else {}

    def run_sync():
        with SqliteSaver.from_conn_string(store.location) as saver:
            saver.setup()
            driver.build(saver)
            return timed(partial(driver.agent.invoke, *arguments, **options))[0]

    async def run_async():
        async with AsyncSqliteSaver.from_conn_string(store.location) as saver:
            await saver.setup()
            driver.build(saver)
            start = time.perf_counter()
            await driver.agent.ainvoke(*arguments, **options)
            return time.perf_counter() - start

    gc.collect()
    seconds = run_sync() if mode == "sync" else asyncio.run(run_async())
    check(not driver.script[task], "the replay stopped early")
    sizes[name, mode] = store.size()
    store.drop()
    return seconds


def measure(messages, place, rounds):
    """For each case, the floor and the checkpointer: the seconds added to the run, and the bytes stored."""
    trials, sizes = {}, {}
    for case in CASES:
        trials["bare", *case] = partial(bare, *case, messages)
        trials[case] = partial(recorded, *case, messages, place, sizes)
    for mode in MODES:
        trials[FLOOR, mode] = partial(floor, mode, messages, place, sizes)
        for name in (CHECKPOINTER, WAITING_CHECKPOINTER):
            trials[name, mode] = partial(checkpointed, name, mode, messages, place, sizes)
    seconds = medians(trials, rounds)
    return {
        (name, mode): (seconds[name, mode] - seconds["bare", name if name in MODULES else "LangGraph", mode], size)
        for (name, mode), size in sizes.items()
    }


def report(run, results):
    steps = sum(1 for _ in run.steps())
    others = [(name, mode) for name in (FLOOR, CHECKPOINTER, WAITING_CHECKPOINTER) for mode in MODES]
    rows = []
    for name, mode in [*CASES, *others]:
        added, size = results[name, mode]
        label = f"{name} recorder" if name in MODULES else name
        shares = [f"{added / results[rival, mode][0]:.2f}" for rival in (CHECKPOINTER, WAITING_CHECKPOINTER)]
        rows.append([f"{label}, {mode}", duration(added / steps), *shares, volume(size)])
    header = ["", "Added per step", "Of the checkpointer's", "Of the waiting one's", "Database"]
    print_table(f"{run.name}: {steps} steps; the target is 0.50 or less, in the same mode", header, rows)


def spread(runs, count):
    """So many of the runs, from the shortest to the longest. One alone is the median."""
    runs = sorted(runs, key=lambda run: len(run.messages))
    if count == 1:
        return [runs[len(runs) // 2]]
    return [runs[round(n * (len(runs) - 1) / (count - 1))] for n in range(count)]


def report_growth(run, place):
    """Storage is linear if each part of a run costs the same per byte of new text."""
    turns = [index for index, message in enumerate(run.messages) if message["role"] == "assistant"]
    rows, empty = [], {}
    for steps in (1, len(turns) // 4, len(turns) // 2, len(turns)):
        messages, sizes = run.messages[: turns[steps - 1] + 1], {}
        for framework in MODULES:
            recorded(framework, "async", messages, place, sizes, 0)
        text = len(json.dumps(messages, ensure_ascii=False).encode())
        empty = empty or {"text": text, **sizes}
        if steps > 1:
            ratios = [(size - empty[case]) / (text - empty["text"]) for case, size in sizes.items()]
            rows.append([str(steps), volume(text), *(f"{ratio:.2f}" for ratio in ratios)])
    print_table(f"{run.name}: bytes stored per byte of conversation", ["Steps", "Conversation", *MODULES], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", default=os.environ.get("CLEVERAGENTS_RUNS"), help="a folder with KIND.jsonl.xz")
    parser.add_argument("--count", type=int, default=3, help="how many runs of each kind, shortest to longest")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    runs = {kind: spread(load_runs(kind, options.runs), options.count) for kind in MORE_ROUNDS}
    print(f"{machine()}; {'real' if options.runs else 'seeded'} runs\n")
    with places(["sqlite"]) as (place,):
        measure(runs["long"][0].messages[:9], place, rounds=1)  # Imports and first-use costs are nobody's.
        settle()
        for kind, factor in MORE_ROUNDS.items():
            for run in runs[kind]:
                report(run, measure(run.messages, place, factor * options.rounds))
        report_growth(runs["long"][-1], place)


if __name__ == "__main__":
    main()
