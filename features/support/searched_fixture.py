"""The databases in fixtures/format-1-searched, which release 0.1.0 wrote and indexed."""

import gzip
import json
import os
import runpy
import shutil
import tempfile
from pathlib import Path

from cleveragents import StorageError

from .phrases import assert_same, raises, record
from .postgres import unprivileged
from .schemas import FIXTURES, ROOT
from .stored import engine_for
from .workers import service

FOLDER = FIXTURES / "format-1-searched"


def _read(name):
    return json.loads(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))


def copy_sqlite(folder):
    return Path(shutil.copy(FOLDER / "decisions.sqlite", folder))


def load_postgres(url):
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    (migration,) = (ROOT / "alembic" / "versions").glob("0001*.py")
    with engine_for(url).begin() as connection:
        with Operations.context(MigrationContext.configure(connection)):
            runpy.run_path(str(migration))["upgrade"]()
        connection.exec_driver_sql("CREATE TABLE cleveragents_alembic_version (version_num varchar(32) PRIMARY KEY)")
        connection.exec_driver_sql("INSERT INTO cleveragents_alembic_version VALUES ('0001')")
        for table, rows in _read("postgres").items():
            with connection.connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                copy.write(rows)
    return url


def as_format_1(decision):
    """Its fields as release 0.1.0 gave them. Decisions and outcomes have gained fields since, which old ones lack."""
    fields = decision.model_dump(mode="json")
    assert fields.pop("is_started") is False
    assert fields.pop("is_rewritten") is False
    if fields["outcome"]:
        added = {
            "started_at": None,
            "ended_at": None,
            "is_altered": False,
            "reused_from": None,
            "after_resume": False,
            "has_other_arguments": False,
        }
        assert {name: fields["outcome"].pop(name) for name in added} == added
    return fields


def read_everything(svc):
    """In the form of expected.json.gz, with the problems that verifying against the saved heads finds."""
    saved, plans = _read("expected"), {}
    for plan in svc.list_plans():
        decisions = svc.list_decisions(plan.plan_id)
        plans[plan.plan_id] = {
            "head": svc.get_head(plan.plan_id),
            "decisions": [as_format_1(decision) for decision in decisions],
            "contexts": [svc.get_context(decision.decision_id) for decision in decisions],
            "problems": list(svc.verify(plan.plan_id, head=saved[plan.plan_id]["head"]).problems),
        }
    return plans


def assert_is_what_was_saved(plans):
    saved = _read("expected")
    assert_same(list(plans), list(saved), "the plans")
    for plan_id, found in plans.items():
        expected = saved[plan_id]
        assert_same((found["head"], found["problems"]), (expected["head"], []), plan_id)
        assert_same(found["contexts"], expected["contexts"], f"the contexts of {plan_id}")
        for decision, fields in zip(found["decisions"], expected["decisions"], strict=True):
            assert_same({name: decision[name] for name in fields}, fields)


def use_as_ordinary_user(path, word):
    """Gives up root for good, so it needs a process of its own."""
    # Imports that happen on first use come now: the interpreter's folder may be closed to the other user.
    with tempfile.TemporaryDirectory() as folder, service(copy_sqlite(folder)) as svc:
        read_everything(svc)
        svc.search_decisions(word)
    if account := unprivileged():
        os.setgroups(account["extra_groups"])
        os.setgid(account["group"])
        os.setuid(account["user"])
    assert not os.access(path.parent, os.W_OK), "the folder is writable"
    with service(path) as svc:
        found = svc.search_decisions(word, limit=100)
        with raises(StorageError, "the write") as caught:
            record(svc)
        return {"plans": read_everything(svc), "found": len(found), "refusal": str(caught[0])}
