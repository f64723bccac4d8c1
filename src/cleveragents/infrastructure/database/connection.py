"""A connection while the library has it."""

from typing import Any

import sqlalchemy as sa


class Connection:
    """SQLAlchemy's connection with the driver's beneath it, which is kept in autocommit mode.

    Transactions are begun by statement, so that a lone append or read costs one round trip.
    """

    def __init__(self, core: sa.Connection, *, is_joined: bool = False) -> None:
        self.core = core
        self.is_joined = is_joined  # Whether it is in a transaction of the host's.
        self.driver: Any = core.connection.dbapi_connection
        self.cursor: Any = core.connection.cursor()
        self.schema: str | None = None  # The one that a host has chosen for this checkout.
        self.is_sharded = False  # What its borrower takes that schema for, until it is given back.
        self.options: dict[str, Any] = {}  # For Core, to send each statement to that schema.
        self.host_settings: dict[str, Any] = {}  # What we changed on a host's connection, as it was before.
        self.reusable = True
        self.committed = False
        self.thread = 0  # Its latest borrower.
