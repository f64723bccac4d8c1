"""A database's schema as the database itself describes it, and the files that a release froze."""

import hashlib
from pathlib import Path

from .stored import engine_for

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "features" / "fixtures"

_OURS = "starts_with(c.relname, 'cleveragents_')"
_DEFINITIONS = {
    # The tables behind the full-text index are SQLite's own, and may differ between its versions.
    "sqlite": "SELECT type || ' ' || name, sql FROM sqlite_master WHERE name NOT GLOB 'cleveragents_search_*'",
    "postgresql": f"""
        SELECT concat_ws(' ', 'column', a.attnum, 'of', c.relname),
            concat_ws(' ', a.attname, format_type(a.atttypid, a.atttypmod), a.attcollation::regcollation,
                a.attnotnull, a.attstorage, pg_get_expr(d.adbin, d.adrelid))
        FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0
        LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (c.oid, a.attnum) WHERE {_OURS} AND c.relkind <> 'i'
        UNION ALL SELECT 'relation ' || c.relname, concat_ws(' ', c.relkind, c.relpersistence, c.reloptions,
            pg_get_indexdef(c.oid), pg_get_viewdef(c.oid)) FROM pg_class c WHERE {_OURS}
        UNION ALL SELECT 'constraint ' || k.conname, pg_get_constraintdef(k.oid)
        FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid WHERE {_OURS}
        UNION ALL SELECT 'trigger ' || t.tgname, pg_get_triggerdef(t.oid)
        FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid WHERE {_OURS} AND NOT t.tgisinternal
        UNION ALL SELECT 'function ' || oid::regprocedure, pg_get_functiondef(oid)
        FROM pg_proc WHERE starts_with(proname, 'cleveragents_')
    """,
}


def schema_of(url):
    with engine_for(url).connect() as connection:
        rows = connection.exec_driver_sql(_DEFINITIONS[connection.dialect.name])
        return {name: " ".join((definition or "").split()) for name, definition in rows}


def migrate(url, revision):
    from alembic.config import Config

    from alembic import command

    with engine_for(url).begin() as connection:
        config = Config(attributes={"connection": connection, "version_table": "cleveragents_alembic_version"})
        config.set_main_option("script_location", str(ROOT / "alembic").replace("%", "%%"))
        command.upgrade(config, revision)
    return url


def checksums(version):
    """Of a format's migration and fixtures, as `sha256sum` writes them."""
    files = [*ROOT.glob(f"alembic/versions/{version:04}_*.py"), *FIXTURES.glob(f"format-{version}*/*")]
    files += FIXTURES.glob(f"*-0.{version}.0.sqlite")
    names = sorted(path.relative_to(ROOT).as_posix() for path in files)
    return "".join(f"{hashlib.sha256((ROOT / name).read_bytes()).hexdigest()}  {name}\n" for name in names)
