"""What a database copies out of an entry into columns of their own, to filter and add up by."""

from datetime import timedelta
from typing import NamedTuple

from cleveragents.codec.bodies import OUTCOME_FIELDS, read_body
from cleveragents.codec.json_data import decode
from cleveragents.domain.journal import OUTCOME, Entry, microseconds
from cleveragents.domain.models.core.step_metadata import asks_a_person
from cleveragents.domain.models.core.turn import TurnFacts

# An index entry has a limited size, and no real name is near this one.
_LONGEST_NAME = 500
_LARGEST_NUMBER = 2**63 - 1


class TurnColumns(NamedTuple):
    """Times are in microseconds. A decision's are those of its model call, and an outcome's those of its tool."""

    tool: str | None = None
    model: str | None = None
    started_at: int | None = None
    duration: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    asks: int | None = None  # 1 for a question to a person.


_NOTHING = TurnColumns()


def turn_columns(entry: Entry) -> TurnColumns | None:
    """None if there is nothing to copy. A decision's data must have its large values put back."""
    if entry.body is None or (entry.data is None and entry.kind != OUTCOME):
        return None
    try:
        columns = _of_outcome(entry.body) if entry.kind == OUTCOME else _of_decision(entry.body, entry.data or "{}")
    except (ValueError, TypeError, AttributeError):
        return None  # A damaged entry that is being migrated or imported. Reading or verifying it reports that.
    return None if columns == _NOTHING else columns


def _of_outcome(body: str) -> TurnColumns:
    fields = read_body(body, OUTCOME_FIELDS)
    start, end = _number(fields.get("started_at")), _number(fields.get("ended_at"))
    return TurnColumns(started_at=start, duration=None if start is None or end is None else _number(end - start))


def _of_decision(body: str, data: str) -> TurnColumns:
    is_correction = read_body(body).get("corrects_decision_id") is not None
    metadata = decode(data)
    if asks_a_person(metadata):
        return TurnColumns(asks=1)
    turn = TurnFacts.from_metadata(metadata, is_correction=is_correction)
    usage = turn.usage
    return TurnColumns(
        tool=_name(turn.tool),
        model=_name(turn.model),
        started_at=None if turn.started_at is None else microseconds(turn.started_at),
        duration=None if turn.duration is None else _number(turn.duration // timedelta(microseconds=1)),
        input_tokens=_number(usage.input_tokens) if usage else None,
        output_tokens=_number(usage.output_tokens) if usage else None,
        cached_tokens=_number(usage.cached_tokens) if usage else None,
        reasoning_tokens=_number(usage.reasoning_tokens) if usage else None,
    )


def _name(name: str | None) -> str | None:
    """PostgreSQL's text cannot hold NUL."""
    return name and name[:_LONGEST_NAME].replace("\0", "\ufffd")


def _number(value: object) -> int | None:
    return value if type(value) is int and abs(value) <= _LARGEST_NUMBER else None
