"""A database split by plan: into real shards on Citus, or into partitions on one server, which show the same."""

from contextlib import ExitStack, closing, contextmanager

import psycopg

import cleveragents
from cleveragents.infrastructure.database import migrations
from cleveragents.infrastructure.database.postgres import sharding

from .postgres import name_of
from .supplied import SHARDS

_INDEXES = "SELECT indexdef FROM pg_indexes WHERE tablename = %s"
_IS_IN_PARTITION = f"SELECT satisfies_hash_partition('cleveragents_entries'::regclass, {SHARDS}, %s, %s::text)"
_OTHER_SHARDS = """
    SELECT shard_name, nodeport FROM citus_shards
    WHERE table_name::text = 'cleveragents_given_ids'
        OR shardid <> get_shard_id_for_distribution_column(table_name, %s::text)
"""


def split_by_plan(backend):
    if backend.server.workers:
        backend.server.prepare(backend.url)
        return
    with closing(cleveragents.UnitOfWork(backend.url)) as database, database.transaction() as transaction:
        transaction.begin()
        sharding.key_by_plan(transaction.sql)
        transaction.commit()
    with backend.connect() as connection, connection.transaction():
        connection.execute("DROP VIEW cleveragents_decisions")
        for table in sharding.BY_PLAN:
            _partition(connection, table)
        connection.execute(migrations.sharded_view())
    # Citus picks the shard anew for each call. A plan that is kept for later would lock every partition.
    backend.server.execute(f"ALTER DATABASE {name_of(backend.url)} SET plan_cache_mode = force_custom_plan")
    backend.is_sharded = True


def _partition(connection, table):
    indexes = connection.execute(_INDEXES, (table,)).fetchall()
    connection.execute(f"""
        ALTER TABLE {table} RENAME TO whole;
        CREATE TABLE {table} (LIKE whole INCLUDING DEFAULTS) PARTITION BY HASH (plan_id)
    """)
    for number in range(SHARDS):
        bounds = f"MODULUS {SHARDS}, REMAINDER {number}"
        connection.execute(f"CREATE TABLE {table}_{number} PARTITION OF {table} FOR VALUES WITH ({bounds})")
    connection.execute(f"INSERT INTO {table} SELECT * FROM whole; DROP TABLE whole")
    for (index,) in indexes:
        connection.execute(index)


@contextmanager
def only_the_shard_of(backend, plan_id):
    """Lock every other shard, so that a statement that so much as looks at one fails."""
    with ExitStack() as stack:
        for url, tables in _other_shards(backend, plan_id).items():
            connection = stack.enter_context(psycopg.connect(url))
            connection.execute("SET citus.enable_manual_changes_to_shards = on")
            connection.execute(f"LOCK TABLE {', '.join(tables)}")
        yield


def shard_of(backend, plan_id):
    """On Citus, the name of the journal's shard that has a plan, and its worker."""
    own = "shardid = get_shard_id_for_distribution_column('cleveragents_entries', %s::text)"
    [(name, port)] = backend.sql(f"SELECT shard_name, nodeport FROM citus_shards WHERE {own}", (plan_id,))
    return name, next(worker for worker in backend.server.workers if worker.port == port)


def _other_shards(backend, plan_id):
    if workers := backend.server.workers:
        shards = backend.sql(_OTHER_SHARDS, (plan_id,))
        for worker in workers:
            worker.execute(f"ALTER DATABASE {name_of(backend.url)} SET lock_timeout = '1s'")
        return {
            each.url(name_of(backend.url)): [name for name, port in shards if port == each.port] for each in workers
        }
    others = [number for number in range(SHARDS) if backend.sql(_IS_IN_PARTITION, (number, plan_id)) != [(True,)]]
    return {backend.url: ["cleveragents_given_ids", *(f"{table}_{n}" for table in sharding.BY_PLAN for n in others)]}
