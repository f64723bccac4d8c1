"""Marks a run that stops with calls that wait, which would otherwise look finished or crashed."""

from collections.abc import Sequence
from typing import Any

from cleveragents.application.conversation import events
from cleveragents.domain.models.core.decision import Decision
from cleveragents.integrations.recording.track import Track


def record_waiting(
    track: Track, actor: str | None, calls: Sequence[Decision], *, for_person: bool = True, asked: Any = None
) -> None:
    """The pause names the calls in its rationale. Its context has their sequence numbers, and what tools `asked`."""
    if calls:
        details = {"calls": [call.sequence_number for call in calls]} | ({"asked": asked} if asked else {})
        pause = events.pause(actor, details, calls)
        names = ", ".join(call.chosen_option for call in calls)
        track.happened(pause._replace(what=pause.what if for_person else "(waits for a result)", reason=names))
