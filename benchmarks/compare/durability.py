"""Ask the connections that a contender really uses whether they sync every commit."""

import gc
import sqlite3
from contextlib import suppress
from pathlib import Path

import psycopg

from benchmarks.compare.contenders import BareInsert, EventSourcing, LangGraphWhole, Ours, ready
from benchmarks.measuring import check, print_table
from benchmarks.workloads import small_decisions

DURABLE = {
    "sqlite": "journal_mode=wal, synchronous=FULL",
    "postgres": "fsync=on, synchronous_commit=on, unlogged tables=0",
}


def check_durability(place):
    rows = []
    for kind in (Ours, LangGraphWhole, EventSourcing, BareInsert):
        store = place.another()
        with ready(kind, store) as contender:
            contender.record_small("plan", next(small_decisions(1)))
            rows.append((kind.name.partition(",")[0], check_durable(kind.name, store)))
        store.drop()
    print_table(f"Durability: {place.backend}", ("Contender", "Read from its open connections"), rows)


def check_durable(name, store):
    """The settings of the connections that are open to the store, which must all be durable."""
    found = set(_settings(store))
    check(found == {DURABLE[store.backend]}, f"{name} runs with {found}, not {DURABLE[store.backend]}")
    return found.pop()


def _settings(store):
    # These settings belong to a connection, and the collector finds one in any library's pool.
    for found in gc.get_objects():
        if issubclass(type(found), sqlite3.Connection):
            with suppress(sqlite3.ProgrammingError):  # closed
                (_, _, file), (journal,), (level,) = (
                    found.execute(f"PRAGMA {name}").fetchone()
                    for name in ("database_list", "journal_mode", "synchronous")
                )
                if Path(file).name == store.name:
                    yield f"journal_mode={journal}, synchronous={('OFF', 'NORMAL', 'FULL', 'EXTRA')[level]}"
        elif issubclass(type(found), psycopg.Connection) and not found.closed and found.info.dbname == store.name:
            query = (
                "SELECT current_setting('fsync'), current_setting('synchronous_commit'), "
                "(SELECT count(*) FROM pg_class WHERE relpersistence = 'u')"
            )
            row = found.cursor(row_factory=psycopg.rows.tuple_row).execute(query).fetchone()
            yield "fsync={}, synchronous_commit={}, unlogged tables={}".format(*row)
