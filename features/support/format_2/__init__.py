"""The stores in fixtures/format-2: what was recorded in them, and what they answered.

Their steps are known by this package's module and function names, and their agents' requests hold the tools and
prompts of `support.replays`. So those must stay as they are.
"""

import gzip
import json
from pathlib import Path

import sqlalchemy as sa

from ..schemas import FIXTURES
from ..stored import engine_for

FOLDER = FIXTURES / "format-2"


def read(name):
    return gzip.decompress((FOLDER / f"{name}.gz").read_bytes())


def saved_answers(store):
    """`store` is "sqlite" or "postgres". The exports are those of the SQLite database."""
    return json.loads(read(f"expected-{store}.json"))


def load_database(url):
    """Fill an empty database with the frozen one of its kind, schema and all. No migration has a part in it."""
    if url.startswith("sqlite"):
        Path(sa.make_url(url).database).write_bytes(read("decisions.sqlite"))
    else:
        with engine_for(url).begin() as connection:
            connection.exec_driver_sql(read("postgres.sql").decode(), execution_options={"no_parameters": True})
    return url


def exports():
    return [read(path.stem) for path in sorted(FOLDER.glob("export-*"))]
