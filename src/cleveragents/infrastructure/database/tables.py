"""The tables as the latest migration leaves them."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import TSVECTOR

PREFIX = "cleveragents_"
VERSION_TABLE = "cleveragents_alembic_version"
REVISIONS = ("0001", "0002")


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
        (sa.UniqueConstraint if sqlite else sa.PrimaryKeyConstraint)("plan_id", "position", name=PREFIX + "by_place"),
        index("by_decision", "decision_id", "(CASE WHEN kind = 0 THEN 0 ELSE position END)", unique=True),
        index("by_hash", "substr(context_hash, 1, 6)", where="context_hash IS NOT NULL"),
        index("plans", "plan_id", where="position = 0"),
        index("landmarks", "plan_id", "recorded", where="kind = 0 AND (recorded & 63) = 0"),
        index("far_bases", "plan_id", "context_base", where="position - context_base > 64"),
    )
    sa.Table(
        "cleveragents_chunks",
        metadata,
        sa.Column("chunk", sa.LargeBinary, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    sa.Table(
        "cleveragents_chunk_uses",
        metadata,
        *place(),
        sa.Column("chunk", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("plan_id", "position", "chunk"),
        index("chunk_users", "chunk"),
        sqlite_with_rowid=False,
    )
    if sqlite:
        sa.Table(
            "cleveragents_upkeep",
            metadata,
            sa.Column("indexed_to", sa.BigInteger, nullable=False),
            sa.Column("unscrubbed", sa.BigInteger, nullable=False),
        )
    else:
        sa.Table("cleveragents_unindexed", metadata, *place(), sa.PrimaryKeyConstraint("plan_id", "position"))
        sa.Table(
            "cleveragents_search",
            metadata,
            *place(),
            sa.Column("terms", TSVECTOR, nullable=False),
            sa.PrimaryKeyConstraint("plan_id", "position"),
            sa.Index(PREFIX + "by_term", "terms", postgresql_using="gin", postgresql_with={"fastupdate": "off"}),
        )
    return metadata


# Statements that both databases run are built on SQLite's tables, which have all of PostgreSQL's columns.
_on_sqlite, _on_postgres = metadata_for("sqlite").tables, metadata_for("postgresql").tables
entries = _on_sqlite["cleveragents_entries"]
chunks = _on_sqlite["cleveragents_chunks"]
chunk_uses = _on_sqlite["cleveragents_chunk_uses"]
upkeep = _on_sqlite["cleveragents_upkeep"]
unindexed = _on_postgres["cleveragents_unindexed"]
search_terms = _on_postgres["cleveragents_search"]
versions = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.Text))
