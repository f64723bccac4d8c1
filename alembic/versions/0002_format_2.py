"""Format 2: a search index that holds every decision, and locks that keep schemas apart."""

from alembic import op

revision = "0002"
down_revision = "0001"

# One round trip, with plans cached by the server. It never waits long: a refused caller takes the plan's lock
# and waits there. It is called outside any transaction, so its change of search_path ends with the call.
APPEND = """
CREATE FUNCTION cleveragents_append(
    kind integer, decision_id text, recorded bigint, created_at bigint, link text, depends_on text, body text,
    data text, context_hash bytea, snapshot text, plan text, place bigint, erased bigint, seal bytea, digest bytea,
    context_base bigint, context_delta bytea, previous bytea, schema_name text
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '100ms' AS $$
#variable_conflict use_variable
BEGIN
    IF schema_name IS NOT NULL THEN
        PERFORM set_config('search_path', quote_ident(schema_name), true);
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed'
        OR NOT pg_try_advisory_xact_lock(hashtextextended(plan, to_regclass('cleveragents_entries')::bigint))
    THEN
        RETURN false;
    END IF;
    INSERT INTO cleveragents_entries (
        kind, decision_id, recorded, created_at, link, depends_on, body, data, context_hash, snapshot,
        plan_id, position, erased, seal, digest, context_base, context_delta
    )
    SELECT kind, decision_id, recorded, created_at, link, depends_on, body, data, context_hash, snapshot,
        plan, place, erased, seal, digest, context_base, context_delta
    WHERE previous = coalesce(
        (SELECT e.digest FROM cleveragents_entries e WHERE e.plan_id = plan ORDER BY e.position DESC LIMIT 1), ''
    );
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF kind = 0 THEN
        INSERT INTO cleveragents_unindexed VALUES (plan, place);
    END IF;
    RETURN true;
END $$
"""


def upgrade() -> None:
    # Format 1's index lacks the words of some decisions. Emptied, it is built again by the next search.
    if op.get_bind().dialect.name == "sqlite":
        op.execute("INSERT INTO cleveragents_search (cleveragents_search) VALUES ('delete-all')")
        op.execute("UPDATE cleveragents_upkeep SET indexed_to = 0")
    else:
        op.execute("INSERT INTO cleveragents_unindexed SELECT plan_id, position FROM cleveragents_search")
        op.execute("TRUNCATE cleveragents_search")
        op.execute("DROP FUNCTION cleveragents_append")
        op.execute(APPEND)
