"""From what a user calls a database to a URL or Engine that we support. No message here quotes a password."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

from cleveragents.domain.errors import StorageError, ValidationError

_DRIVERS = {"sqlite+pysqlite", "postgresql+psycopg", "postgresql+psycopg2"}
_SHORT_NAMES = {"sqlite": "sqlite+pysqlite", "postgres": "postgresql+psycopg", "postgresql": "postgresql+psycopg"}
_LOOKS_LIKE_URL = re.compile(r"://|^postgres(ql)?(\+\w+)?:|\bpassword=")
# A bare @ after the host, or in a query, makes the rest of a password read as a host or database name.
_STRAY_AT = re.compile(r"(?i)postgres[^:]*://(?:[^@]*@[^/?]*/[^?@]*@|[^@?]*\?[^@=]*=[^@]*@)")
# libpq takes several hosts, or a socket's folder, where SQLAlchemy takes one host name.
_LIBPQ_HOSTS = re.compile(r"(?i)(postgres[^:]*://(?:[^@]*@)?)([^@/?]*[,%][^@/?]*)([/?][^@]*|)")
_HOST_AND_PORT = re.compile(r"\[?(.*?)\]?(?::(\d+))?")


def source_of(database: object) -> sa.URL | sa.Engine:
    if isinstance(database, sa.Engine):
        if database.dialect.is_async:
            raise _async_refused()
        _check_driver(f"{database.name}+{database.driver}")
        return database
    if hasattr(database, "sync_engine"):
        raise _async_refused()
    url = _url_of(database)
    url = url.set(drivername=_SHORT_NAMES.get(url.drivername.lower(), url.drivername))
    _check_driver(url.drivername)
    if url.get_backend_name() != "sqlite" or (file := _path_in(url)) is None:
        return url
    # Absolute from the start, so that a later change of folder does not move the database.
    file = file.expanduser().absolute()
    return url.set(database=file.as_uri() if _is_file_uri(url) else str(file))


def file_of(url: sa.URL) -> Path | None:
    """The file of a SQLite URL; None for a database in memory."""
    path = _path_in(url)
    return path and path.resolve()


def location_of(url: sa.URL) -> str:
    if url.get_backend_name() == "sqlite":
        return str(_path_in(url) or ":memory:")
    shown = {name: value for name, value in url.query.items() if name in ("host", "port", "dbname")}
    return url.set(drivername="postgresql", query=shown).render_as_string(hide_password=True)


def _url_of(database: object) -> sa.URL:
    if isinstance(database, sa.URL):
        return database
    if isinstance(database, str) and _LOOKS_LIKE_URL.search(database):
        return _parsed(database.strip())
    if not isinstance(database, str | os.PathLike) or not str(database).strip() or "\0" in str(database):
        raise ValidationError("database must be a path, a URL or a synchronous SQLAlchemy Engine")
    return sa.URL.create("sqlite", database=os.fspath(database))


def _parsed(text: str) -> sa.URL:
    unreadable = StorageError(
        "the database URL cannot be read; write postgresql://user:password@host:5432/name, "
        "with special characters percent-encoded"
    )
    if _STRAY_AT.match(text):
        raise unreadable
    try:
        if libpq := _LIBPQ_HOSTS.fullmatch(text):
            before, hosts, after = libpq.groups()
            return sa.make_url(before + after).update_query_dict(_hosts_as_query(hosts))
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise unreadable from None
    if "@" in (url.host or ""):  # The end of a password with a bare @ in it.
        raise unreadable
    return url


def _hosts_as_query(hosts: str) -> dict[str, str]:
    places = [match.groups("") for place in hosts.split(",") if (match := _HOST_AND_PORT.fullmatch(place))]
    return {
        "host": ",".join(unquote(host) for host, _ in places),
        "port": ",".join(port or os.environ.get("PGPORT", "5432") for _, port in places),
    }


def _is_file_uri(url: sa.URL) -> bool:
    return bool(url.query.get("uri")) and (url.database or "").startswith("file:")


def _path_in(url: sa.URL) -> Path | None:
    name = unquote(urlsplit(url.database or "").path) if _is_file_uri(url) else url.database
    return None if not name or name == ":memory:" or url.query.get("mode") == "memory" else Path(name)


def _check_driver(driver: str) -> None:
    if driver not in _DRIVERS:
        raise StorageError(
            f"{driver} is not supported; use a SQLite path, sqlite:/// or postgresql:// (also with the async service)"
        )


def _async_refused() -> StorageError:
    return StorageError(
        "an async engine, or its sync_engine, cannot be used from the service's threads; "
        "pass its URL or an Engine from create_engine() (also with the async service)"
    )
