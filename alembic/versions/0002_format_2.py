"""Format 2: native replies, times, labels, indexed turns, large values stored once, and the plan in every key."""

import sqlalchemy as sa

from alembic import op
from cleveragents.codec.turn_columns import turn_columns

revision = "0002"
down_revision = "0001"

NAMES = ("tool", "model")
NUMBERS = ("started_at", "duration", "input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens", "asks")
TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")
FOUND_BY = ("decision_type", "actor", "tool", "model")
IN_ORDER = "happened_at, plan_id, position"
INDEXES = (
    "cleveragents_questions ON cleveragents_entries (plan_id) WHERE asks IS NOT NULL",
    "cleveragents_value_users ON cleveragents_value_uses (value)",
    "cleveragents_by_label ON cleveragents_labels (name, value, active_until)",
    "cleveragents_plans_by_start ON cleveragents_plan_totals (started_at, plan_id)",
    f"cleveragents_facts_by_time ON cleveragents_facts ({IN_ORDER})",
    "cleveragents_facts_by_plan ON cleveragents_facts (plan_id, happened_at, position)",
    f"cleveragents_facts_by_ending ON cleveragents_facts (ending, {IN_ORDER}) WHERE ending >= 4",
    *(
        f"cleveragents_facts_by_{name} ON cleveragents_facts ({name}, {IN_ORDER}) WHERE {name} IS NOT NULL"
        for name in FOUND_BY
    ),
)
SEARCH_INDEXES = (
    "cleveragents_by_term ON cleveragents_search USING gin (terms, (ARRAY[created_at >> 22, created_at >> 28,"
    " created_at >> 34, created_at >> 40, least(created_at >> 46, 64)])) WITH (fastupdate = off)",
    "cleveragents_sample_by_term ON cleveragents_search USING gin (terms) WITH (fastupdate = off)"
    " WHERE mod(created_at + position, 251) = 0",
)
BATCH = 2000

# {unindexed} keeps SQLite from searching by the plan, where the decision narrows far more.
VIEW = """
CREATE {replace} VIEW cleveragents_decisions AS
SELECT d.plan_id, d.recorded - 1 AS sequence_number, d.decision_id, d.link AS parent_decision_id, d.depends_on,
    {created_at} AS created_at, {body}, {metadata} AS metadata, s.link AS superseded_by,
    o.position IS NOT NULL AS has_outcome, {success} AS success, {result} AS result, {error} AS error,
    d.tool, d.model, {started_at} AS started_at, d.duration / 1e6 AS model_seconds, o.duration / 1e6 AS tool_seconds,
    d.input_tokens, d.output_tokens, d.cached_tokens, d.reasoning_tokens
FROM cleveragents_entries d
LEFT JOIN cleveragents_entries s ON s.decision_id = d.decision_id AND {unindexed}s.plan_id = d.plan_id AND s.kind = 1
LEFT JOIN cleveragents_entries o ON o.decision_id = d.decision_id AND {unindexed}o.plan_id = d.plan_id AND o.kind = 2
WHERE d.kind = 0 AND d.body IS NOT NULL
"""
# Data whose large values are kept apart, put together again.
JOINED = "CASE WHEN substr({data}, 1, 1) = '@' THEN (SELECT {pieces} FROM {source}) ELSE {data} END"
BODY = (
    "decision_type", "question", "chosen_option", "rationale", "alternatives_considered", "confidence_score",
    "actor", "actor_reasoning", "artifacts_produced", "corrects_decision_id", "correction_reason",
)  # fmt: skip

APPENDED = {
    "plan_id": "text", "position": "bigint", "kind": "integer", "decision_id": "text", "recorded": "bigint",
    "erased": "bigint", "created_at": "bigint", "seal": "bytea", "digest": "bytea", "link": "text",
    "depends_on": "text", "body": "text", "data": "text", "context_hash": "bytea", "snapshot": "text",
    "context_base": "bigint", "context_delta": "bytea", "native": "bytea", "original_seal": "bytea",
    **dict.fromkeys(NAMES, "text DEFAULT NULL"), **dict.fromkeys(NUMBERS, "bigint DEFAULT NULL"),
}  # fmt: skip
# One round trip, with plans cached by the server. It never waits long: a refused caller takes the plan's lock
# and waits there. It is called outside any transaction, so its change of search_path ends with the call.
APPEND = f"""
CREATE FUNCTION cleveragents_append(
    schema_name text, previous bytea, id_given boolean,
    {", ".join(f"new_{name} {kind}" for name, kind in APPENDED.items())}
) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off SET lock_timeout = '100ms' AS $$
DECLARE
    head bytea;
BEGIN
    IF schema_name IS NOT NULL THEN
        PERFORM set_config('search_path', quote_ident(schema_name), true);
    END IF;
    IF current_setting('transaction_isolation') <> 'read committed'
        OR NOT pg_try_advisory_xact_lock(hashtextextended(new_plan_id, to_regclass('cleveragents_entries')::bigint))
    THEN
        RETURN false;
    END IF;
    IF id_given THEN
        IF EXISTS (SELECT FROM cleveragents_entries WHERE decision_id = new_decision_id) THEN
            RETURN false;
        END IF;
    END IF;
    SELECT digest INTO head FROM cleveragents_entries WHERE plan_id = new_plan_id ORDER BY position DESC LIMIT 1;
    IF previous <> coalesce(head, '') THEN
        RETURN false;
    END IF;
    INSERT INTO cleveragents_entries ({", ".join(APPENDED)})
    VALUES ({", ".join(f"new_{name}" for name in APPENDED)});
    IF id_given THEN
        INSERT INTO cleveragents_given_ids VALUES (new_decision_id);
    END IF;
    INSERT INTO cleveragents_stale_plans VALUES (new_plan_id) ON CONFLICT DO NOTHING;
    IF new_kind = 0 THEN
        INSERT INTO cleveragents_unindexed VALUES (new_plan_id, new_position);
    END IF;
    RETURN true;
END $$
"""


def upgrade() -> None:
    sqlite = op.get_bind().dialect.name == "sqlite"
    key = sa.Text() if sqlite else sa.Text(collation="C")
    added = dict.fromkeys(("native", "original_seal"), sa.LargeBinary())
    for name, kind in (added | dict.fromkeys(NAMES, key) | dict.fromkeys(NUMBERS, sa.BigInteger())).items():
        op.add_column("cleveragents_entries", sa.Column(name, kind))
    op.create_table(
        "cleveragents_values", sa.Column("value", key, primary_key=True), sa.Column("data", sa.Text, nullable=False)
    )
    op.create_table(
        "cleveragents_value_uses",
        sa.Column("plan_id", key, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("value", key, nullable=False),
        sa.PrimaryKeyConstraint("plan_id", "position", "value"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "cleveragents_labels",
        sa.Column("plan_id", key, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("name", key, nullable=False),
        sa.Column("value", key, nullable=False),
        sa.Column("given_at", sa.BigInteger, nullable=False),
        sa.Column("active_until", sa.BigInteger, nullable=False, server_default=str(2**62)),
        sa.PrimaryKeyConstraint("plan_id", "position"),
        sqlite_with_rowid=False,
    )
    create_fact_tables(key)
    fill_turn_columns(sqlite)
    for index in INDEXES:
        op.execute(f"CREATE INDEX {index}")
    if sqlite:
        finish_sqlite()
    else:
        op.create_table("cleveragents_given_ids", sa.Column("decision_id", key, primary_key=True))
        finish_postgresql()


def create_fact_tables(key: sa.Text) -> None:
    """They start empty, and the first query across plans fills them."""
    op.create_table(
        "cleveragents_facts",
        sa.Column("happened_at", sa.BigInteger, nullable=False),
        sa.Column("plan_id", key, nullable=False),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("decision_id", key, nullable=False),
        *(sa.Column(name, key) for name in FOUND_BY),
        *(sa.Column(name, sa.SmallInteger, nullable=False) for name in ("is_copy", "ending")),
        *(sa.Column(name, sa.BigInteger) for name in ("model_time", "tool_time")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in TOKENS),
        sa.Column("cost", sa.BigInteger),
        sa.PrimaryKeyConstraint("plan_id", "position"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "cleveragents_plan_totals",
        sa.Column("plan_id", key, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("totals", sa.Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table("cleveragents_stale_plans", sa.Column("plan_id", key, primary_key=True), sqlite_with_rowid=False)


def fill_turn_columns(sqlite: bool) -> None:
    """Format 1 has no times in its outcomes, so only decisions with metadata have anything to copy."""
    connection, columns = op.get_bind(), ("plan_id", "position", *NAMES, *NUMBERS)
    following = sa.text(
        "SELECT plan_id, position, kind, body, data FROM cleveragents_entries"
        " WHERE (plan_id, position) > (:plan_id, :position) AND kind = 0 AND data IS NOT NULL"
        f" ORDER BY plan_id, position LIMIT {BATCH}"
    )
    if sqlite:
        changes = ", ".join(f"{name} = :{name}" for name in (*NAMES, *NUMBERS))
        source = "WHERE plan_id = :plan_id AND position = :position"
    else:
        changes = ", ".join(f"{name} = new.{name}" for name in (*NAMES, *NUMBERS))
        arrays = ", ".join(f"CAST(:{name} AS {APPENDED[name].split()[0]}[])" for name in columns)
        source = (
            f"FROM unnest({arrays}) AS new ({', '.join(columns)})"
            " WHERE e.plan_id = new.plan_id AND e.position = new.position"
        )
    update = sa.text(f"UPDATE cleveragents_entries AS e SET {changes} {source}")
    after = {"plan_id": "", "position": -1}
    while rows := connection.execute(following, after).all():
        after = {"plan_id": rows[-1].plan_id, "position": rows[-1].position}
        found = [
            {"plan_id": row.plan_id, "position": row.position, **turn._asdict()}
            for row in rows
            if (turn := turn_columns(row))
        ]
        if found:
            connection.execute(update, found if sqlite else {name: [row[name] for row in found] for name in columns})


def finish_sqlite() -> None:
    def whole(data: str) -> str:
        value = "(SELECT data FROM cleveragents_values v WHERE v.value = piece.value)"
        pieces = f"group_concat(CASE WHEN piece.key & 1 THEN {value} ELSE piece.value END, '')"
        return JOINED.format(data=data, pieces=pieces, source=f"json_each(substr({data}, 2)) piece")

    # Format 1's search index lacks the words of some decisions. Emptied, it is built again by the next search.
    op.execute("INSERT INTO cleveragents_search (cleveragents_search) VALUES ('delete-all')")
    op.execute("UPDATE cleveragents_upkeep SET indexed_to = 0")
    op.add_column("cleveragents_upkeep", sa.Column("noted_to", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("DROP VIEW cleveragents_decisions")
    op.execute(
        VIEW.format(
            replace="",
            unindexed="+",
            created_at="strftime('%Y-%m-%d %H:%M:%f', d.created_at / 1e6, 'unixepoch')",
            started_at="strftime('%Y-%m-%d %H:%M:%f', d.started_at / 1e6, 'unixepoch')",
            body=", ".join(f"json_extract(d.body, '$[{at}]') AS {name}" for at, name in enumerate(BODY)),
            metadata=whole("d.data"),
            success="json_extract(o.body, '$[0]')",
            result=whole("o.data"),
            error="json_extract(o.body, '$[1]')",
        )
    )


def finish_postgresql() -> None:
    # Format 1's search index lacks the words of some decisions. Emptied, it is built again by the next search.
    op.execute("INSERT INTO cleveragents_unindexed SELECT plan_id, position FROM cleveragents_search")
    op.execute("TRUNCATE cleveragents_search")
    op.add_column("cleveragents_search", sa.Column("created_at", sa.BigInteger, nullable=False))
    op.execute("DROP INDEX cleveragents_by_term")
    for index in SEARCH_INDEXES:
        op.execute(f"CREATE INDEX {index}")
    op.execute("INSERT INTO cleveragents_stale_plans SELECT plan_id FROM cleveragents_entries WHERE position = 0")
    op.execute("DROP INDEX cleveragents_by_decision")
    op.execute(
        "CREATE UNIQUE INDEX cleveragents_by_decision ON cleveragents_entries"
        " (decision_id, plan_id, (CASE WHEN kind = 0 THEN 0 ELSE position END))"
    )
    op.execute("DROP FUNCTION cleveragents_append")
    op.execute(APPEND)
    op.execute(postgresql_view(sharded=False))
    copy_grants()


def postgresql_view(*, sharded: bool) -> str:
    def whole(entry: str) -> str:
        data = f"{entry}.data"
        value = (
            "own ->> piece.text" if sharded else "(SELECT data FROM cleveragents_values v WHERE v.value = piece.text)"
        )
        pieces = (
            f"string_agg(CASE WHEN piece.number & 1 = 0 THEN {value} ELSE piece.text END, '' ORDER BY piece.number)"
        )
        source = f"jsonb_array_elements_text(substr({data}, 2)::jsonb) WITH ORDINALITY AS piece (text, number)"
        if sharded:
            # Citus cannot look into a shard from inside a function's rows, so the entry's values are read first.
            pieces = f"(SELECT {pieces} FROM {source})"
            source = (
                "(SELECT jsonb_object_agg(v.value, v.data) AS own FROM cleveragents_value_uses u"
                " JOIN cleveragents_plan_values v ON v.plan_id = u.plan_id AND v.value = u.value"
                f" WHERE u.plan_id = {entry}.plan_id AND u.position = {entry}.position) used"
            )
        return JOINED.format(data=data, pieces=pieces, source=source)

    def as_json(text: str) -> str:
        # PostgreSQL's JSON functions refuse NUL, so the view shows U+FFFD in its place.
        return rf"replace(replace({text}, E'\\\\', E'\\u005c'), E'\\u0000', E'\\ufffd')::jsonb"

    body = as_json("d.body")
    typed = {4: f"{body} -> 4", 5: f"({body} ->> 5)::float8", 8: f"{body} -> 8"}
    # Replaced and not dropped, so that its grants and the host's own views on it stay.
    return VIEW.format(
        replace="OR REPLACE",
        unindexed="",
        created_at="to_timestamp(d.created_at / 1e6)",
        started_at="to_timestamp(d.started_at / 1e6)",
        body=", ".join(f"{typed.get(at, f'{body} ->> {at}')} AS {name}" for at, name in enumerate(BODY)),
        metadata=as_json(whole("d")),
        success=f"({as_json('o.body')} ->> 0)::boolean",
        result=as_json(whole("o")),
        error=f"{as_json('o.body')} ->> 1",
    )


def copy_grants() -> None:
    """Whoever could use the journal in format 1 needs the same rights on the new tables."""
    grants = op.get_bind().exec_driver_sql(
        "SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END"
        " FROM pg_class, aclexplode(relacl) WHERE oid = 'cleveragents_entries'::regclass"
    )
    for right, role in grants.all():
        op.get_bind().exec_driver_sql(
            f"GRANT {right} ON cleveragents_values, cleveragents_value_uses, cleveragents_labels,"
            " cleveragents_given_ids, cleveragents_facts, cleveragents_plan_totals,"
            f" cleveragents_stale_plans TO {role}",
            execution_options={"no_parameters": True},
        )
