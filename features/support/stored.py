"""What a store holds, measured from outside the library."""

import gc
import sys
from contextlib import closing

import sqlalchemy
from sqlalchemy.pool import NullPool


def engine_for(url):
    return sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)


def tables(backend):
    names = sqlalchemy.inspect(engine_for(backend.url)).get_table_names()
    # SQLite's full-text table has no rows of its own; they are in the tables named after it.
    return [name for name in names if f"{name}_data" not in names]


def as_bytes(values):
    for value in values:
        if isinstance(value, str | bytes | bytearray):
            yield value.encode(errors="replace") if isinstance(value, str) else value


def held_by(root):
    """Each text and byte string that an object can reach, without passing through code or modules."""
    seen, queue = {id(root)}, [root]
    for holder in queue:
        for held in gc.get_referents(holder):
            if id(held) not in seen and not callable(held) and type(held) is not type(gc):
                seen.add(id(held))
                queue.append(held)
    return (held for held in queue if isinstance(held, str | bytes | bytearray))


def stored_values(backend):
    """Each text and byte string in the live rows of every table."""
    if not backend.url:
        # Not from the service, whose cache would count as stored.
        return as_bytes(held_by(backend.svc._backend.store))
    with closing(backend.connect()) as connection:
        rows = [row for table in tables(backend) for row in connection.execute(f"SELECT * FROM {table}")]
    return as_bytes(value for row in rows for value in row)


def stored_size(backend):
    return sum(map(len, stored_values(backend)))


def cached_size(svc):
    return sum(map(sys.getsizeof, held_by(svc)))


def file_bytes(backend):
    """The SQLite database and every file beside it that shares its name."""
    return b"".join(path.read_bytes() for path in backend.path.parent.glob(f"{backend.path.name}*"))
