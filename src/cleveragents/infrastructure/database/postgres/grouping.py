"""Sends the appends of concurrent callers in one statement, since a round trip costs more than its sync."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import orjson
from sqlalchemy.dialects import postgresql

from cleveragents.application.locks import FairLock
from cleveragents.domain.errors import CleverAgentsError, ConnectionLostError
from cleveragents.domain.journal import Entry
from cleveragents.infrastructure.database.postgres.repositories import PostgresDecisionRepository
from cleveragents.infrastructure.database.repositories import COLUMNS, row_of, size_of
from cleveragents.infrastructure.database.tables import entries

_MOST_AT_ONCE = 100
_LARGEST = 64 * 1024  # A larger entry gains nothing, and would keep its neighbours waiting.
_FIELDS = ("previous", "id_given", *COLUMNS)
_DIALECT = postgresql.base.PGDialect()  # type: ignore[no-untyped-call]
_TYPES = ("bytea", "boolean", *(entries.c[name].type.compile(_DIALECT) for name in COLUMNS))
# As JSON, because the driver takes longer over each parameter than the server over each row.
_APPEND_EACH = f"""
    SELECT cleveragents_append(NULL, {", ".join(f"new.{name}" for name in _FIELDS)})
    FROM ROWS FROM (json_to_recordset(%s) AS ({", ".join(map(" ".join, zip(_FIELDS, _TYPES, strict=True)))}))
    WITH ORDINALITY AS new ORDER BY ordinality
"""


@dataclass(slots=True)
class _Append:
    fields: dict[str, Any]
    outcome: bool | ConnectionLostError | None = None  # None until its sender knows.


class GroupingDecisionRepository(PostgresDecisionRepository):
    """An append takes a free lane and goes alone. With none free it waits in one, whose next holder sends them all."""

    def append_if(self, entry: Entry, previous: bytes, *, id_given: bool) -> bool:
        sql = self._sql
        database = sql.database
        # A host's connection may be meant for one caller or tenant, and a statement over many shards is slow.
        if not sql.is_own or not database.current_schemas or database.sharded_schemas or size_of(entry) > _LARGEST:
            return super().append_if(entry, previous, id_given=id_given)
        line, waiting = min(database.lanes, key=lambda lane: lane[0].line_length)
        # Not `finally`: an interrupt that lands in the first release must get the second.
        try:
            appended = None
            if not (line.is_free() and line.acquire(self, 0)):
                values = zip(_FIELDS, (previous, id_given, *row_of(entry)), strict=False)
                appended = self._wait(line, waiting, _Append({name: each for name, each in values if each is not None}))
            if appended is None:
                appended = super().append_if(entry, previous, id_given=id_given)
            line.release(self)
        except BaseException:
            waiting.pop(self, None)
            line.release(self)
            raise
        return appended

    def _wait(self, line: FairLock, waiting: dict[object, _Append], own: _Append) -> bool | None:
        """None if the lane is stuck, as on a dead connection, and nobody has sent the append."""
        database = self._sql.database
        self._sql.close()  # Or those who wait could hold every connection, and leave their sender none.
        waiting[self] = own
        has_turn = line.acquire(self, database.lane_patience)
        if waiting.pop(self, None):
            if not has_turn:
                return None
            self._send(line, waiting, own)
        elif own.outcome is None and not has_turn:
            has_turn = line.acquire(self, database.timeout)
        if isinstance(own.outcome, ConnectionLostError):
            raise type(own.outcome)(str(own.outcome))
        if own.outcome is None:
            raise database.interrupted() if has_turn else database.held_up()
        return own.outcome

    def _send(self, line: FairLock, waiting: dict[object, _Append], own: _Append) -> None:
        sql = self._sql
        cursor = sql.connection.cursor  # First, so that a failure to connect leaves nobody in doubt.
        # One that is no longer there has just given up.
        others = {owner: each for owner in islice(waiting.copy(), _MOST_AT_ONCE) if (each := waiting.pop(owner, None))}
        appends = [own, *others.values()]
        outcomes: list[bool | ConnectionLostError]
        try:
            text = orjson.dumps([each.fields for each in appends], default=lambda data: rf"\x{data.hex()}").decode()
            outcomes = [appended for (appended,) in sql.run(sql.driver_rows, cursor, _APPEND_EACH, (text,))]
        except ConnectionLostError as error:
            outcomes = [error] * len(appends)
        except (CleverAgentsError, orjson.JSONEncodeError):
            # Nothing was kept. Each now goes alone under its plan's lock, and only the one at fault fails.
            outcomes = [False] * len(appends)
        for each, outcome in zip(appends, outcomes, strict=True):
            each.outcome = outcome
        for owner in others:
            line.dismiss(owner)
