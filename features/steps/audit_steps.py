"""Steps that edit the database behind the library's back."""

import shutil
import sqlite3
from contextlib import closing, contextmanager, suppress

import psycopg
import support.vocabulary  # noqa: F401 (it registers the types that the phrases use)
from behave import given, then, when
from support.phrases import PLAN, UNKNOWN, assert_same, assert_verifies, names_of, picture, raises, same

import cleveragents
from cleveragents.domain.journal import Entry, digest_of, without_content

ENTRIES = "cleveragents_entries"


def entries(backend):
    rows = backend.sql(f"SELECT {', '.join(Entry._fields)} FROM {ENTRIES} ORDER BY position")
    return [Entry(*row) for row in rows]


def overwrite(backend, entry):
    changed = {field: value for field, value in entry._asdict().items() if field != "plan_id"}
    columns = ", ".join(f"{field} = ?" for field in changed)
    backend.sql(f"UPDATE {ENTRIES} SET {columns} WHERE position = ?", (*changed.values(), entry.position))


@contextmanager
def altered(connection, table, key, column, old, new):
    """One stored value is different for the length of the block. `key` names its row: (column, value)."""
    mark = "?" if isinstance(connection, sqlite3.Connection) else "%s"
    update = f"UPDATE {table} SET {column} = {mark} WHERE {key[0]} = {mark}"
    connection.execute(update, (new, key[1]))
    yield
    connection.execute(update, (old, key[1]))


def flipped(data, index):
    return data[:index] + bytes([data[index] ^ 1 << index % 8]) + data[index + 1 :]


def other_values(value, kind):
    if kind is int:
        return {None, -1, (value or 0) + 1} - {value}
    if kind is bytes:
        return {None, b"", flipped(value, len(value) // 2) if value else b"x"} - {value}
    return {None, "", f"{value} " if value else UNKNOWN} - {value}


@when('someone runs the SQL "{statement}"')
def run_sql(context, statement):
    context.backend.sql(statement)


@when('someone edits the entries with "{edit}"')
def edit_entries(context, edit):
    before = entries(context.backend)
    statement = f"UPDATE {ENTRIES} {edit}" if edit.startswith("SET") else edit.replace(" ", f" FROM {ENTRIES} ", 1)
    context.backend.sql(statement)
    assert entries(context.backend) != before, "the edit changed nothing"


@when("someone erases entry {position:d} the way a delete would, but adds no entry")
def erase_quietly(context, position):
    overwrite(context.backend, without_content(entries(context.backend)[position]))


@when("someone computes all the digests again")
def rehash(context):
    digest = b""
    for entry in entries(context.backend):
        digest = digest_of(entry, digest)
        overwrite(context.backend, entry._replace(digest=digest))


@given("a backup of the database")
def back_up(context):
    backend = context.backend
    context.svc.close()
    if backend.name == "sqlite":
        copy = shutil.copy(backend.path, context.tmp / "backup.db")
    else:
        copy = backend.server.fresh_database(template=backend.url)
    context.backup = cleveragents.DecisionService(None, cleveragents.UnitOfWork(copy))
    context.add_cleanup(context.backup.close)
    backend.reopen()


@when("the backup grows by {count:d} decisions of its own")
def grow_backup(context, count):
    for _ in range(count):
        context.backup.record_decision(PLAN, "response", "Why?", "So")


@then("the backup verifies against the head {head:Value}")
def check_backup(context, head):
    assert_verifies(context.backup, head=head(context))


@then("verifying the backup against the head {head:Value} fails")
def check_backup_fails(context, head):
    assert_same(context.backup.verify(PLAN, head=head(context)).ok, False, "verifying")


@when(
    "someone changes or empties each value of each entry in turn,"
    " and I verify against {head:Value} before it is put back"
)
def alter_every_value(context, head):
    backend, original, stored = context.backend, picture(context.svc), entries(context.backend)
    context.caught, context.missed = 0, []
    with closing(backend.connect()) as connection:
        for column in sorted(set(Entry._fields) - {"position"}):
            kind = next((type(getattr(entry, column)) for entry in stored if getattr(entry, column) is not None), bytes)
            for entry in stored:
                old, key = getattr(entry, column), ("position", entry.position)
                for new in other_values(old, kind):
                    refused = suppress(sqlite3.IntegrityError, psycopg.IntegrityError, psycopg.NotSupportedError)
                    with refused, altered(connection, ENTRIES, key, column, old, new):
                        if context.svc.verify(PLAN, head=head(context)).ok:
                            with backend.open() as cold:
                                if picture(cold) != original:
                                    context.missed.append(f"{column} = {new!r} at {key}")
                        else:
                            context.caught += 1


@then("verifying caught over {count:d} of those changes")
def check_caught(context, count):
    assert context.caught > count, context.caught


@then("none of the others changed anything that a user sees")
def check_missed(context):
    assert_same(context.missed, [], "the changes that were not found")


@when("someone flips bits in each stored context or cuts it short, and a new service reads every context each time")
def damage_contexts(context):
    backend, context.wrong_reads, context.verdicts_on_errors = context.backend, [], []
    contexts = {each: context.svc.get_context(each) for each in context.svc.get_snapshots_for_plan(PLAN)}
    with closing(backend.connect()) as connection:
        chunks = backend.as_laid_out("cleveragents_chunks")
        for table, key, column in ((ENTRIES, "position", "context_delta"), (chunks, "chunk", "data")):
            for row, old in backend.sql(f"SELECT {key}, {column} FROM {table} WHERE length({column}) > 0"):
                places = range(0, len(old), len(old) // 6 + 1)
                for new in [old[:-1], *(flipped(old, index) for index in places)]:
                    with altered(connection, table, (key, row), column, old, new), backend.open() as cold:
                        for decision_id, expected in contexts.items():
                            try:
                                if not same(cold.get_context(decision_id), expected):
                                    context.wrong_reads.append(f"{decision_id} with {table} {row} damaged")
                            except cleveragents.CorruptRecordError:
                                context.verdicts_on_errors.append(cold.verify(PLAN).ok)


@then("every read gave the right context or a CorruptRecordError")
def check_no_wrong_context(context):
    assert_same(context.wrong_reads, [], "the wrong contexts")


@then("over {count:d} of the reads gave that error")
def check_errors(context, count):
    assert len(context.verdicts_on_errors) > count, len(context.verdicts_on_errors)


@then("verifying failed whenever a read did")
def check_damage_found(context):
    assert not any(context.verdicts_on_errors), "verify() missed a damaged context"


@then('reading the context of "{name}" raises a CorruptRecordError')
def read_damaged(context, name):
    with raises(cleveragents.CorruptRecordError):
        context.svc.get_context(names_of(context)[name])
