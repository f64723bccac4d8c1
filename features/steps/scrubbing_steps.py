import random
import shutil
from contextlib import closing
from datetime import timedelta
from unittest import mock

from behave import given, then, when
from support.hosts import (
    assert_names,
    collect_warnings,
    days_ago,
    host_engine,
    in_another_thread,
    names_all,
    open_service,
)
from support.phrases import assert_same, assert_verifies, noise, raises, record
from support.stored import file_bytes
from support.workers import service

from cleveragents import StorageError

MIB = 1024 * 1024
DECISIONS = 64
SHORT_ROWS = 8
# With no declared key and no index, VACUUM closes the gaps between a table's row numbers.
NOTES = """
CREATE TABLE notes (body TEXT);
INSERT INTO notes VALUES ('apple'), ('banana'), ('cherry'), ('damson'), ('elder');
DELETE FROM notes WHERE body IN ('apple', 'cherry');
CREATE VIRTUAL TABLE notes_search USING fts5(body, content='notes');
INSERT INTO notes_search (notes_search) VALUES ('rebuild');
"""


def host_state(backend):
    return {
        "search": backend.sql("SELECT body FROM notes_search('banana')"),
        "rows": backend.sql("SELECT rowid, body FROM notes"),
        "index": backend.sql("SELECT * FROM notes_search_data"),
        "schema": backend.sql("SELECT sql FROM sqlite_master WHERE name LIKE 'notes%' ORDER BY name"),
    }


def pages(backend):
    """A hash of each page as a reader sees it, so with the write-ahead log applied."""
    with closing(backend.connect()) as connection:
        (size,), image = connection.execute("PRAGMA page_size").fetchone(), connection.serialize()
    return [hash(image[start : start + size]) for start in range(0, len(image), size)]


def size_of_files(backend):
    return sum(path.stat().st_size for path in backend.path.parent.glob(f"{backend.path.name}*"))


@given("a host's notes, searched by row number, in the file of a service on {database}")
def share_a_file(context, database):
    backend = context.backend
    backend.path = context.tmp / "host.db"
    backend.url = f"sqlite:///{backend.path}"
    with closing(backend.connect()) as connection:
        connection.executescript(("PRAGMA journal_mode = WAL;" if "WAL" in database else "") + NOTES)
    context.notes = host_state(backend)
    assert_same(context.notes["search"], [("banana",)])
    context.shared_database = backend.path if database == "its path" else host_engine(context, backend.url)


@given('an old plan that says "{word}" beside {size:d} MiB of newer ones')
def fill_file(context, word, size):
    backend = context.backend
    context.old_plan, chance = f"old {word}", random.Random(0)
    database = getattr(context, "shared_database", backend.path)
    with service(database) as svc:
        with svc.transaction():
            # The plans take turns, so they share pages, and a rewrite without the old one moves every row.
            for number in range(DECISIONS):
                with days_ago(40):
                    record(svc, word, plan_id=context.old_plan, rationale=f"{word} " * 400, metadata={"note": word})
                    # Short rows move between pages, and leave copies that `secure_delete` misses.
                    for _ in range(SHORT_ROWS):
                        record(svc, word, plan_id=context.old_plan, rationale="." * chance.randrange(300))
                        if chance.random() < 0.5:
                            record(svc, "." * chance.randrange(1, 300), plan_id="new-0")
                bulk = f"{number} {noise(size * MIB // DECISIONS)}"  # Equal values would be stored once.
                record(svc, "kept", plan_id=f"new-{number % 2}", metadata={"bulk": bulk})
        assert svc.search_decisions(word)
        context.newer_heads = {plan_id: svc.get_head(plan_id) for plan_id in ("new-0", "new-1")}
    assert word.encode() in file_bytes(backend)
    context.pages, context.size_of_files = pages(backend), size_of_files(backend)
    context.file_warnings = collect_warnings(context)
    open_service(context, database)


@given("a service that does not scrub has deleted the old plan")
def delete_without_scrubbing(context):
    with service(context.backend.path, scrub_on_close=False) as svc:
        svc.delete_plan(context.old_plan)
    context.pages = pages(context.backend)
    context.file_warnings.clear()


@given("my service would wait a day for a lock")
def wait_a_day(context):
    open_service(context, context.backend.path, timeout=86_400)


@given("a SQL client is in the middle of a long read")
def begin_long_read(context):
    context.long_reader = context.backend.connect()
    context.add_cleanup(context.long_reader.close)
    context.long_reader.execute("BEGIN")
    context.long_reader.execute("SELECT count(*) FROM cleveragents_decisions").fetchall()


@given("the disk reports {free:d} MiB free")
def nearly_fill_disk(context, free):
    usage = shutil.disk_usage(context.tmp)
    patch = mock.patch("shutil.disk_usage", return_value=usage._replace(used=usage.total - free * MIB, free=free * MIB))
    patch.start()
    context.add_cleanup(patch.stop)


@when("the SQL client ends its read")
def end_long_read(context):
    context.long_reader.close()


@when("the old plan goes by prune")
def prune_old_plan(context):
    assert_same(context.svc.prune(timedelta(days=30)), [context.old_plan])


@when("the old plan goes by delete and {ending:w}")
def delete_old_plan(context, ending):
    assert_same(context.svc.delete_plan(context.old_plan), DECISIONS * (1 + SHORT_ROWS))
    in_another_thread({"close": context.svc.close, "compact": context.unit_of_work.compact}[ending])


@when("a new service records a decision and closes")
def record_and_close(context):
    with service(context.backend.path) as svc:
        record(svc)


@when("I compact the file")
def compact_file(context):
    context.unit_of_work.compact()


@then('compacting is refused, naming "{words}"')
def check_compact_refused(context, words):
    with raises(StorageError, "compact()") as caught:
        in_another_thread(context.unit_of_work.compact)
    assert_names(caught[0], words)


@then("the host's notes, their row numbers and their search are unchanged")
def check_notes(context):
    assert_same(host_state(context.backend), context.notes, "the host's tables")


@then('no file of the database holds "{word}"')
def check_scrubbed(context, word):
    assert_same(file_bytes(context.backend).count(word.encode()), 0, f"counting {word!r} in the files")


@then("the newer plans are whole")
def check_newer_plans(context):
    with service(context.backend.path) as svc:
        assert_same({plan.plan_id: svc.get_head(plan.plan_id) for plan in svc.list_plans()}, context.newer_heads)
        assert_same(len(svc.search_decisions("kept", limit=100)), DECISIONS, "the search")
        for plan_id, head in context.newer_heads.items():
            assert_verifies(svc, plan_id, head)
    assert_same(context.backend.sql("PRAGMA integrity_check"), [("ok",)])


@then("the file has not been rewritten")
def check_not_rewritten(context):
    kept = sum(before == after for before, after in zip(context.pages, pages(context.backend), strict=False))
    assert kept > 0.75 * len(context.pages), f"only {kept} of {len(context.pages)} pages are as they were"


@then("the database's files have grown by less than {most:d} MiB")
def check_growth(context, most):
    growth = size_of_files(context.backend) - context.size_of_files
    assert growth < most * MIB, f"they grew by {growth} bytes"


@then("the database's files have shrunk")
def check_shrunk(context):
    context.unit_of_work.close()
    size = size_of_files(context.backend)
    assert size < context.size_of_files, f"they went from {context.size_of_files} to {size} bytes"


@then('a warning about the file names "{words}"')
def check_warning(context, words):
    assert any(names_all(message, words) for message in context.file_warnings), context.file_warnings


@then("no warning was logged about the file")
def check_no_warning(context):
    assert_same(context.file_warnings, [], "the log")
