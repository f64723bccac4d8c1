"""Spreads the tables over a Citus cluster, each plan whole in one shard."""

import sqlalchemy as sa

from cleveragents.infrastructure.database import migrations, tables
from cleveragents.infrastructure.database.postgres.executor import PostgresExecutor

_SHARED = {"chunk": (tables.chunks, tables.plan_chunks), "value": (tables.values, tables.plan_values)}
_UNSHARDED = [*tables.metadata_for("postgresql").tables]
_RENAMED = {shared.name: own.name for shared, own in _SHARED.values()}
# The journal is first, and the others are put beside it.
BY_PLAN = [_RENAMED.get(name, name) for name in _UNSHARDED if name != tables.given_ids.name]

_HAS_CITUS = sa.text("SELECT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus')")
# Citus would otherwise put every shard on the coordinator. One that was told to hold shards counts as a worker.
_HAS_WORKERS = sa.text("SELECT EXISTS (SELECT FROM pg_dist_node WHERE isactive AND shouldhaveshards)")
_IS_DISTRIBUTED = sa.text(
    "SELECT EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = CAST(:name AS regclass) AND partmethod = 'h')"
)
_DISTRIBUTE = sa.text(
    "SELECT create_distributed_table(CAST(:name AS regclass), :column, colocate_with => :beside, "
    "shard_count => CAST(:shards AS integer))"
)
_DROP_LOCAL_ROWS = sa.text("SELECT truncate_local_data_after_distributing_table(CAST(:name AS regclass))")


def distribute(sql: PostgresExecutor, shards: int | None) -> bool:
    """Inside a transaction. Returns False if it had been done before."""
    if sql.scalars(_HAS_CITUS) != [True]:
        raise sql.database.failure("has no Citus; run CREATE EXTENSION citus in it, and add the workers")
    sql.work_in_schema()
    sql.command(f"LOCK TABLE {tables.entries.name}")
    if sql.scalars(_IS_DISTRIBUTED, name=tables.entries.name) == [True]:
        return False
    if sql.scalars(_HAS_WORKERS) != [True]:
        raise sql.database.failure("has no Citus workers; add them to this database with citus_add_node")
    # One connection to each worker, which then sees all that this transaction has made there.
    sql.command("SET LOCAL citus.multi_shard_modify_mode = sequential")
    sql.revision()
    if not sql.is_sharded:  # A restored dump of a distributed database has these keys already.
        key_by_plan(sql)
    journal, *others = BY_PLAN
    sql.rows(_DISTRIBUTE, name=journal, column="plan_id", beside="none", shards=shards)
    for name in others:
        sql.rows(_DISTRIBUTE, name=name, column="plan_id", beside=journal, shards=None)
    sql.rows(_DISTRIBUTE, name=tables.given_ids.name, column="decision_id", beside="none", shards=shards)
    for name in (*BY_PLAN, tables.given_ids.name):
        # Citus leaves the old rows on the coordinator, where no erasure would reach them.
        sql.rows(_DROP_LOCAL_ROWS, name=name)
    return True


def key_by_plan(sql: PostgresExecutor) -> None:
    """Give each plan its own copy of what plans shared. This needs no Citus.

    The two tables get new names, so that a running service that has not noticed yet fails on them and looks again.
    """
    sql.command(f"LOCK TABLE {', '.join(_UNSHARDED)}")
    sql.command("SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on")
    for key, (shared, own) in _SHARED.items():
        uses = f"cleveragents_{key}_uses"
        sql.command(f"""
            ALTER TABLE {shared.name} RENAME TO {own.name};
            ALTER TABLE {own.name} ADD plan_id text COLLATE "C", DROP CONSTRAINT {shared.name}_pkey;
            INSERT INTO {own.name} (plan_id, {key}, data)
                SELECT used.plan_id, {key}, data
                FROM (SELECT DISTINCT plan_id, {key} FROM {uses}) used JOIN {own.name} USING ({key});
            DELETE FROM {own.name} WHERE plan_id IS NULL;
            ALTER TABLE {own.name} ADD PRIMARY KEY (plan_id, {key});
            DROP INDEX cleveragents_{key}_users;
            CREATE INDEX cleveragents_{key}_users ON {uses} ({key}, plan_id)
        """)
    sql.command("""
        DROP INDEX cleveragents_by_hash;
        CREATE INDEX cleveragents_by_hash ON cleveragents_entries (substr(context_hash, 1, 6), plan_id)
            WHERE context_hash IS NOT NULL
    """)
    sql.command(migrations.sharded_view())
