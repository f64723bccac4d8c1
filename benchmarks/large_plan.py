"""Time and memory for each call and command that goes through a whole plan, at two sizes.

Each runs in a process of its own. Time is that process's CPU time, so PostgreSQL's own work is not in it unless you
give --wall. Memory is how far its peak rose. Both count from when the library was loaded and connected.
"""

import argparse
import asyncio
import io
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

import cleveragents
from benchmarks.measuring import check, duration, machine, print_table, volume
from benchmarks.plans import PLAN, SHAPES, fill_store
from benchmarks.stores import Store, places
from cleveragents.presentation import cli

SMALL = 10_000
SMALL_ROUNDS = 3


class _Pipe(io.RawIOBase):
    """Standard output that nobody keeps. Its reader may leave after the first write, as `head` does."""

    class Left(BaseException):
        pass

    def __init__(self, leaves):
        self._leaves = leaves

    def writable(self):
        return True

    def write(self, data):
        if self._leaves:
            raise self.Left
        return len(data)


def _command(line):
    def call(_, location, names):
        words, _, reader = line.partition(" | ")
        sys.argv = ["cleveragents", *(names.get(word, word) for word in words.split()), "--db", location]
        with redirect_stdout(io.TextIOWrapper(_Pipe(bool(reader)))), redirect_stderr(io.StringIO()) as errors:
            try:
                with suppress(_Pipe.Left):
                    cli.run()
            except SystemExit as end:
                check(not end.code, f"`{line}` failed: {errors.getvalue()}")

    return line, call


def _iterate_async(_, location, __):
    async def count():
        async with cleveragents.AsyncDecisionService(unit_of_work=cleveragents.UnitOfWork(location)) as svc:
            return sum([1 async for _ in svc.iter_decisions(PLAN)])

    check(asyncio.run(count()), "the plan is empty")


def _new_run(svc, *_):
    """The step fails, which records nothing and so leaves the plan as it is for the next case."""
    with suppress(ZeroDivisionError):
        svc.run(PLAN).decide("one more", "Go on?", lambda: 1 / 0)


CASES = dict(
    [
        *map(_command, ("tree PLAN", "tree PLAN | head", "tree PLAN --json", "tree PLAN --format mermaid")),
        *map(_command, ("log PLAN", "log PLAN | head", "verify PLAN", "export PLAN -o FILE")),
        *map(_command, ("impact ROOT", "impact LATE", "why LAST")),
        ("get_impact of the root", lambda svc, _, names: svc.get_impact(names["ROOT"])),
        ("get_impact of an early one", lambda svc, _, names: svc.get_impact(names["EARLY"])),
        ("get_basis of the last", lambda svc, _, names: svc.get_basis(names["LAST"])),
        ("get_tree", lambda svc, *_: svc.get_tree(PLAN)),
        ("iter_decisions, async", _iterate_async),
        ("a new run", _new_run),
    ]
)


def _peak_bytes():
    # On Linux, getrusage starts from the peak of the parent process.
    with suppress(OSError):
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def run_case(name, location):
    """In the process that is measured."""
    with (
        cleveragents.DecisionService(unit_of_work=cleveragents.UnitOfWork(location)) as svc,
        tempfile.TemporaryDirectory() as folder,
    ):
        size = svc.get_next_sequence(PLAN)
        numbers = {"ROOT": 0, "EARLY": 10, "LATE": size - 10, "LAST": size - 1}
        names = {name: svc.list_decisions(PLAN, after=at - 1, limit=1)[0].decision_id for name, at in numbers.items()}
        names |= {"PLAN": PLAN, "FILE": str(Path(folder) / "plan.jsonl")}
        _command("show ROOT")[1](svc, location, names)
        peak, cpu, wall = _peak_bytes(), time.process_time(), time.perf_counter()
        CASES[name](svc, location, names)
        used = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall, "bytes": _peak_bytes() - peak}
    print(json.dumps(used))


def measure(name, store, rounds):
    command = [sys.executable, "-m", "benchmarks.large_plan", "--case", name, store.location]
    samples = [json.loads(subprocess.check_output(command, env=os.environ | {"COLUMNS": "100"})) for _ in range(rounds)]
    return {figure: median(sample[figure] for sample in samples) for figure in samples[0]}


def filled(place, shape, size, keep):
    if not (keep and place.backend == "sqlite"):
        fill_store(store := place.another(), size, shape)
        return store
    store = Store("sqlite", str(keep), f"{shape}{size}.db")
    if not Path(store.location).exists():
        fill_store(unfinished := replace(store, name="unfinished.db").create(), size, shape)
        Path(unfinished.location).rename(store.location)
    return store


def print_shape(place, shape, options):
    large, clock = options.size, "wall" if options.wall else "cpu"
    stores = {size: filled(place, shape, size, options.keep) for size in (SMALL, large)}
    rows = []
    for name in filter(re.compile(options.only).search, CASES):
        few, many = measure(name, stores[SMALL], SMALL_ROUNDS), measure(name, stores[large], 1)
        each = few[clock] / SMALL, many[clock] / large
        times = *map(duration, each), f"{each[1] / each[0]:.2f}x", duration(many[clock])
        rows.append([name.replace("|", r"\|"), *times, volume(few["bytes"]), volume(many["bytes"])])
    header = ["Call", f"Each of {SMALL:,}", f"of {large:,}", "Ratio", "In all", f"Memory, {SMALL:,}", f"{large:,}"]
    print_table(f"{shape}: {place.backend}", header, rows)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_plan", description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="the larger size (default: a million)")
    parser.add_argument("--shape", nargs="+", choices=SHAPES, default=["tasks"])
    parser.add_argument("--backend", nargs="+", choices=("sqlite", "postgres"), default=["sqlite"])
    parser.add_argument("--only", default="", metavar="PATTERN", help="such as 'tree|verify'")
    parser.add_argument("--wall", action="store_true", help="time by the clock")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the SQLite files here, and use them again")
    parser.add_argument("--case", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        run_case(*options.case)
        return
    print(f"{machine()}.\n")
    with places(options.backend) as found:
        for place in found:
            for shape in options.shape:
                print_shape(place, shape, options)


if __name__ == "__main__":
    main()
