"""The tables as the latest migration leaves them."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSVECTOR

from cleveragents.domain.facts import TOKENS, Ending
from cleveragents.domain.journal import RECORDED

PREFIX = "cleveragents_"
VERSION_TABLE = "cleveragents_alembic_version"
REVISIONS = ("0001", "0002")
# PostgreSQL's search index also keeps time, as `search_eras` explains, and has a sample of itself.
ERA_BITS, LAST_ERA, SAMPLE_ONE_IN = (22, 28, 34, 40, 46), 64, 251
_SHORT_ERAS = ", ".join(f"created_at >> {bits}" for bits in ERA_BITS[:-1])
ERAS = f"(ARRAY[{_SHORT_ERAS}, least(created_at >> {ERA_BITS[-1]}, {LAST_ERA})])"
IN_SAMPLE = f"mod(created_at + position, {SAMPLE_ONE_IN}) = 0"
_NAMES_OF_A_FACT = ("decision_type", "actor", "tool", "model")
_NUMBERS_OF_A_TURN = (
    "started_at",
    "duration",
    "input_tokens",
    "output_tokens",
    "cached_tokens",
    "reasoning_tokens",
    "asks",
)


def include_name(name: str | None, type_: str, parent_names: Any) -> bool:
    """Hide this library's tables from a host's own Alembic: `context.configure(include_name=include_name)`.

    Args:
        name: The name of the object that Alembic has found.
        type_: What kind of object it is, such as `"table"`.
        parent_names: Its schema and table, which make no difference here.

    Returns:
        Whether autogenerate should look at the object.
    """
    return not (type_ == "table" and (name or "").startswith(PREFIX))


def metadata_for(dialect: str) -> sa.MetaData:
    metadata = sa.MetaData()
    sqlite = dialect == "sqlite"
    # Byte order, so that both databases list plans alike and no locale update can break an index.
    key = sa.Text() if sqlite else sa.Text(collation="C")

    def place() -> list[sa.Column[Any]]:
        return [
            sa.Column("plan_id", key, nullable=False),
            sa.Column("position", sa.BigInteger, nullable=False),
        ]

    def index(name: str, *columns: str, where: str | None = None, unique: bool = False) -> sa.Index:
        condition = None if where is None else sa.text(where)
        parts = [column if column.isidentifier() else sa.text(column) for column in columns]
        return sa.Index(PREFIX + name, *parts, unique=unique, sqlite_where=condition, postgresql_where=condition)

    sa.Table(
        "cleveragents_entries",
        metadata,
        # The search index refers to rows by number, and VACUUM keeps only a declared one.
        *([sa.Column("id", sa.Integer, primary_key=True)] if sqlite else []),
        *place(),
        sa.Column("kind", sa.SmallInteger, nullable=False),
        sa.Column("decision_id", key, nullable=False),
        sa.Column("recorded", sa.BigInteger, nullable=False),
        sa.Column("erased", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("link", key),
        sa.Column("depends_on", sa.Text),
        sa.Column("seal", sa.LargeBinary, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("context_hash", sa.LargeBinary),
        sa.Column("context_base", sa.BigInteger),
        sa.Column("snapshot", sa.Text),
        sa.Column("body", sa.Text),
        sa.Column("data", sa.Text),
        sa.Column("context_delta", sa.LargeBinary),
        sa.Column("native", sa.LargeBinary),
        sa.Column("original_seal", sa.LargeBinary),
        sa.Column("tool", key),
        sa.Column("model", key),
        *(sa.Column(name, sa.BigInteger) for name in _NUMBERS_OF_A_TURN),
        (sa.UniqueConstraint if sqlite else sa.PrimaryKeyConstraint)("plan_id", "position", name=PREFIX + "by_place"),
        # A file cannot be sharded, so on SQLite this index also keeps an id from being used in two plans.
        index(
            "by_decision",
            "decision_id",
            *([] if sqlite else ["plan_id"]),
            f"(CASE WHEN kind = {RECORDED:d} THEN 0 ELSE position END)",
            unique=True,
        ),
        index("by_hash", "substr(context_hash, 1, 6)", where="context_hash IS NOT NULL"),
        index("plans", "plan_id", where="position = 0"),
        index("landmarks", "plan_id", "recorded", where=f"kind = {RECORDED:d} AND (recorded & 63) = 0"),
        index("far_bases", "plan_id", "context_base", where="position - context_base > 64"),
        index("questions", "plan_id", where="asks IS NOT NULL"),
    )
    for name, key_type, data_type in ("chunk", sa.LargeBinary(), sa.LargeBinary()), ("value", key, sa.Text()):
        sa.Table(
            f"cleveragents_{name}s",
            metadata,
            sa.Column(name, key_type, primary_key=True),
            sa.Column("data", data_type, nullable=False),
        )
        sa.Table(
            f"cleveragents_{name}_uses",
            metadata,
            *place(),
            sa.Column(name, key_type, nullable=False),
            sa.PrimaryKeyConstraint("plan_id", "position", name),
            index(f"{name}_users", name),
            sqlite_with_rowid=False,
        )
    sa.Table(
        "cleveragents_labels",
        metadata,
        # Not keyed by name: beside the longest plan id, it would overflow a PostgreSQL index entry.
        *place(),
        sa.Column("name", key, nullable=False),
        sa.Column("value", key, nullable=False),
        sa.Column("given_at", sa.BigInteger, nullable=False),
        # No stored fact of the plan is later. A search by a label that has gone out of use starts here.
        sa.Column("active_until", sa.BigInteger, nullable=False, server_default=str(2**62)),
        sa.PrimaryKeyConstraint("plan_id", "position"),
        index("by_label", "name", "value", "active_until"),
        sqlite_with_rowid=False,
    )
    in_order = ("happened_at", "plan_id", "position")
    sa.Table(
        "cleveragents_facts",
        metadata,
        sa.Column("happened_at", sa.BigInteger, nullable=False),
        *place(),
        sa.Column("decision_id", key, nullable=False),
        *(sa.Column(name, key) for name in _NAMES_OF_A_FACT),
        *(sa.Column(name, sa.SmallInteger, nullable=False) for name in ("is_copy", "ending")),
        *(sa.Column(name, sa.BigInteger) for name in ("model_time", "tool_time")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in TOKENS),
        sa.Column("cost", sa.BigInteger),
        sa.PrimaryKeyConstraint("plan_id", "position"),
        index("facts_by_time", *in_order),
        index("facts_by_plan", "plan_id", "happened_at", "position"),
        index("facts_by_ending", "ending", *in_order, where=f"ending >= {Ending.SUCCEEDED:d}"),
        *(index(f"facts_by_{name}", name, *in_order, where=f"{name} IS NOT NULL") for name in _NAMES_OF_A_FACT),
        sqlite_with_rowid=False,
    )
    sa.Table(
        "cleveragents_plan_totals",
        metadata,
        sa.Column("plan_id", key, primary_key=True),
        sa.Column("position", sa.BigInteger, nullable=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("totals", sa.Text, nullable=False),
        index("plans_by_start", "started_at", "plan_id"),
        sqlite_with_rowid=False,
    )
    sa.Table("cleveragents_stale_plans", metadata, sa.Column("plan_id", key, primary_key=True), sqlite_with_rowid=False)
    if sqlite:
        sa.Table(
            "cleveragents_upkeep",
            metadata,
            sa.Column("indexed_to", sa.BigInteger, nullable=False),
            sa.Column("unscrubbed", sa.BigInteger, nullable=False),
            sa.Column("noted_to", sa.BigInteger, nullable=False, server_default="0"),
        )
    else:
        sa.Table("cleveragents_given_ids", metadata, sa.Column("decision_id", key, primary_key=True))
        sa.Table("cleveragents_unindexed", metadata, *place(), sa.PrimaryKeyConstraint("plan_id", "position"))
        gin: dict[str, Any] = {"postgresql_using": "gin", "postgresql_with": {"fastupdate": "off"}}
        sa.Table(
            "cleveragents_search",
            metadata,
            *place(),
            sa.Column("terms", TSVECTOR, nullable=False),
            sa.Column("created_at", sa.BigInteger, nullable=False),
            sa.PrimaryKeyConstraint("plan_id", "position"),
            sa.Index(PREFIX + "by_term", "terms", sa.text(ERAS), **gin),
            sa.Index(PREFIX + "sample_by_term", "terms", postgresql_where=sa.text(IN_SAMPLE), **gin),
        )
    return metadata


# Statements that both databases run are built on SQLite's tables, which have all of PostgreSQL's columns.
_on_sqlite, _on_postgres = metadata_for("sqlite").tables, metadata_for("postgresql").tables
entries = _on_sqlite["cleveragents_entries"]
chunks = _on_sqlite["cleveragents_chunks"]
chunk_uses = _on_sqlite["cleveragents_chunk_uses"]
values = _on_sqlite["cleveragents_values"]
value_uses = _on_sqlite["cleveragents_value_uses"]
labels = _on_sqlite["cleveragents_labels"]
facts = _on_sqlite["cleveragents_facts"]
plan_totals = _on_sqlite["cleveragents_plan_totals"]
stale_plans = _on_sqlite["cleveragents_stale_plans"]
upkeep = _on_sqlite["cleveragents_upkeep"]
given_ids = _on_postgres["cleveragents_given_ids"]
unindexed = _on_postgres["cleveragents_unindexed"]
search_terms = _on_postgres["cleveragents_search"]
# In a sharded database these take the place of `chunks` and `values`.
plan_chunks, plan_values = (
    sa.Table(
        f"{PREFIX}plan_{name}s",
        sa.MetaData(),
        sa.Column("plan_id", sa.Text),
        *(sa.Column(column.name, column.type) for column in shared.c),
    )
    for name, shared in (("chunk", chunks), ("value", values))
)
versions = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.Text))
