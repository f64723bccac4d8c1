"""Many short runs, written straight into the tables. Their hash chains are blank, so they do not verify."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg

from cleveragents.domain.journal import microseconds

RUN_LENGTH = 10
RARE_RUNS = 5
START, SPACING = datetime(2026, 1, 1, tzinfo=UTC), timedelta(minutes=5)
ENTRY = (
    "plan_id", "position", "kind", "decision_id", "recorded", "erased", "created_at", "seal", "digest", "body", "data",
    "tool", "model", "started_at", "duration", "input_tokens", "output_tokens",
)  # fmt: skip
LABEL = ("plan_id", "position", "name", "value", "given_at")


def plan_id(run):
    return f"run-{run:06d}"


def kinds(run, runs):
    """The names that a run has: five runs are rare, one in ten is occasional, and the oldest tenth is retired."""
    if run % (runs // RARE_RUNS) == 7:
        return "rare"
    if run < runs // 10:
        return "retired"
    return "occasional" if run % 9 == 0 else "common"


def entries(runs):
    """A task and nine calls. Every third call has an outcome, of which one fails in an occasional run."""
    for run in range(runs):
        name, plan, position = kinds(run, runs), plan_id(run), 0
        for step in range(RUN_LENGTH):
            at = microseconds(START + run * SPACING + timedelta(seconds=step))
            head = (f"01{run:020d}{step:04d}", step + 1, 0, at, b"", b"")
            if step == 0:
                kind = "error_recovery" if name == "rare" else "prompt_definition"
                yield (plan, position, 0, *head, json.dumps([kind, "What is the task?", f"Order {run}"]), *[None] * 7)
            else:
                body = json.dumps(["tool_invocation", "What next?", f"{name}()", "", [], None, name])
                data = json.dumps({"tool": name, "model": name, "usage": {"input_tokens": 900, "output_tokens": 40}})
                yield (plan, position, 0, *head, body, data, name, name, at, 400_000 + run % 977, 900, 40)
            position += 1
            if step % 3 == 1:
                body = json.dumps([not (name == "occasional" and step == 1), None, at, at + run % 499])
                yield (plan, position, 2, *head, body, '"done"', None, None, at, run % 499, None, None)
                position += 1


def fill_fleet(store, size):
    """Give a store `size` decisions, which no query has seen yet."""
    runs = size // RUN_LENGTH
    with store.open() as svc:
        svc.list_plans()
    labels = ((plan_id(run), 0, "kind", kinds(run, runs), 0) for run in range(runs))
    tables = (("cleveragents_entries", ENTRY, entries(runs)), ("cleveragents_labels", LABEL, labels))
    if store.backend == "sqlite":
        with closing(sqlite3.connect(store.location)) as connection, connection:
            for table, columns, rows in tables:
                marks = ", ".join("?" * len(columns))
                connection.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)
        return
    with psycopg.connect(store.location) as connection:
        for table, columns, rows in tables:
            with connection.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        connection.execute("INSERT INTO cleveragents_stale_plans SELECT plan_id FROM cleveragents_labels")
    store.execute("VACUUM ANALYZE")
