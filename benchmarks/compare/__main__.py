"""Run this library beside its peers, with default settings and equal durability, and print Markdown tables.

Databases go in the temporary folder. If that is held in memory, point TMPDIR at a real disk.
"""

import argparse
import os
from importlib.metadata import version

from benchmarks.compare import (
    agents,
    containing,
    contexts,
    corrections,
    decisions,
    growth,
    ingest,
    replays,
    scale,
    shapes,
)
from benchmarks.compare.durability import check_durability
from benchmarks.compare.targets import HEADER
from benchmarks.measuring import machine, print_table, settle
from benchmarks.stores import BACKENDS, places
from benchmarks.workloads import load_runs

PERSISTENT = ("sqlite", "postgres")
SECTIONS = {
    "long": (contexts.long_runs, PERSISTENT),
    "short": (contexts.short_runs, PERSISTENT),
    "growth": (growth.growth, PERSISTENT),
    "shapes": (shapes.shapes, BACKENDS),
    "extremes": (shapes.extremes, PERSISTENT),
    "record": (decisions.recording, BACKENDS),
    "list": (decisions.listing, PERSISTENT),
    "processes": (decisions.processes, ("postgres",)),
    "agents": (agents.agents, PERSISTENT),
    "replay": (replays.replays, ("sqlite",)),
    "correction": (corrections.corrections, ("sqlite",)),
    "filters": (scale.filters, PERSISTENT),
    "ingest": (ingest.ingest, ("sqlite",)),
    "containing": (containing.containing, ("sqlite",)),
    "scale": (scale.scale, PERSISTENT),
}
PACKAGES = (
    "cleveragents",
    "langgraph",
    "langgraph-checkpoint-sqlite",
    "langgraph-checkpoint-postgres",
    "eventsourcing",
    "vcrpy",
    "cassetter",
    "mlflow-skinny",
)


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument(
        "--runs",
        dest="folder",
        default=os.environ.get("CLEVERAGENTS_RUNS") or None,
        help="holds long.jsonl.xz and short.jsonl.xz (default: CLEVERAGENTS_RUNS, else generated runs)",
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SECTIONS,
        default=[name for name in SECTIONS if name not in ("filters", "scale")],
        metavar="SECTION",
        help=f"of {', '.join(SECTIONS)} (default: all but filters and scale, which store a million decisions)",
    )
    parser.add_argument("--backend", nargs="+", choices=BACKENDS, default=BACKENDS)
    parser.add_argument("--quick", action="store_true", help="small inputs: checks the tool, not the targets")
    options = parser.parse_args()
    try:
        options.runs = {
            kind: load_runs(kind, options.folder)[slice(1, quick) if options.quick else slice(None)]
            for kind, quick in (("long", 3), ("short", 11))
        }
    except OSError as error:
        parser.error(f"cannot read the runs: {error}")
    return options


def main():
    options = parse_options()
    os.environ.update(dict.fromkeys(("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"), "false"))
    print(f"{machine()}; {', '.join(f'{name} {version(name)}' for name in PACKAGES)}.")
    if hasattr(os, "getloadavg") and (load := os.getloadavg()[0]) > os.cpu_count() / 2:
        print(f"The machine is busy (load {load:.1f}): trust the sizes, not the times.")
    print(f"Runs: {'real' if options.folder else 'generated'}{', cut short' * options.quick}.\n")
    rows = []
    with places(options.backend) as found:
        for place in found:
            if place.backend == "postgres":
                print(f"PostgreSQL {place.execute('SHOW server_version')[0]}, on loopback.\n")
            if place.backend in PERSISTENT:
                check_durability(place)
        for name in options.only:
            measure, backends = SECTIONS[name]
            for place in (place for place in found if place.backend in backends):
                settle()
                measured = list(measure(place, options))
                print_table(f"Targets, {name}: {place.backend}", HEADER, measured)
                rows += [row._replace(measure=f"{name}, {place.backend}: {row.measure}") for row in measured]
    missed = [row for row in rows if row.result.startswith("MISSED")]
    if missed:
        print_table("Missed", HEADER, missed)
    print(f"{sum(row.result.startswith('met') for row in rows)} targets met, {len(missed)} missed.")


if __name__ == "__main__":
    main()
