"""The commands that rearrange a database and change no decision."""

from contextlib import closing
from typing import Annotated

import typer

import cleveragents
from cleveragents.presentation.cli import output
from cleveragents.presentation.cli.options import Database


def compact(db: Database = None) -> None:
    """Clear erased text out of a SQLite database's files."""
    with closing(cleveragents.UnitOfWork(db, create=False)) as database:
        if database.location.startswith("postgresql://"):
            output.say(
                "Nothing was changed: on PostgreSQL the server's vacuum clears erased text. "
                'See "Make erasure final" in the guide "Run in production".'
            )
            return
        with output.working("Compacting"):
            database.compact()
    output.say("Compacted. Erased text has left the database's files.")


def distribute(
    shards: Annotated[
        int | None, typer.Option(metavar="N", help="How many shards to make. The default is citus.shard_count.")
    ] = None,
    db: Database = None,
) -> None:
    """Spread a database over a Citus cluster, by plan."""
    with closing(cleveragents.UnitOfWork(db)) as database, output.working("Distributing"):
        is_new = database.distribute(shards)
    output.say("Distributed by plan." if is_new else "Nothing was changed: the database is distributed already.")
