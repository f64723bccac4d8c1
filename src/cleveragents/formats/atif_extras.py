"""Read back what our own ATIF export keeps under `extra`, since the format has no field for it."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from cleveragents.domain.errors import ValidationError
from cleveragents.domain.models.core.turn import Timing, TurnMetadata
from cleveragents.formats.atif_schema import Result, Step
from cleveragents.formats.documents import utc_time
from cleveragents.formats.transcript import ActionResult, Turn


def ours(extra: Any) -> dict[str, Any]:
    """What our own export put into an `extra`."""
    found = extra.get("cleveragents") if isinstance(extra, dict) else None
    return found if isinstance(found, dict) else {}


def decision_of(step: Step) -> dict[str, Any]:
    """The decision that a step was exported from, which is its first call's if it has calls. Empty for other steps."""
    return ours(step.tool_calls[0].given().get("extra") if step.tool_calls else step.extra)


def restore_turn(turn: Turn, step: Step) -> None:
    """Give an exported turn its own actor, and what was known of its request."""
    if not (decision := decision_of(step)):
        return
    metadata = decision.get("metadata")
    about = TurnMetadata.from_metadata(metadata if isinstance(metadata, dict) else {})
    turn.actor = actor if isinstance(actor := decision.get("actor"), str) else None
    turn.partial = about.partial_context
    known = about.model_dump(include={"finish_reason", "served_by", "response_id"})
    if about.duration_ms is not None and (start := _time(step.timestamp)):
        with suppress(OverflowError):
            known["timing"] = Timing(started_at=start, ended_at=start + timedelta(milliseconds=about.duration_ms))
    turn.reply = turn.reply.model_copy(update=known)


def restored_result(read: ActionResult, result: Result) -> ActionResult:
    """An exported result with its error and times."""
    extra = result.extra or {}
    error = extra.get("error")
    return read._replace(
        error=error if isinstance(error, str) else None,
        started_at=_time(extra.get("started_at")),
        ended_at=_time(extra.get("ended_at")),
    )


def _time(given: Any) -> datetime | None:
    try:
        return None if given is None else datetime.fromisoformat(utc_time(given))
    except ValueError as error:
        raise ValidationError(f"a result's started_at or ended_at {error}") from None
