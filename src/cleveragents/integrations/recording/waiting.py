"""Marks a run that stops with calls that wait, which would otherwise look finished or crashed."""

from collections.abc import Sequence
from typing import Any

from cleveragents.application.conversation import events
from cleveragents.domain.models.core.decision import Decision
from cleveragents.integrations.recording.track import Track


def record_waiting(
    track: Track, actor: str | None, calls: Sequence[Decision], *, for_person: bool = True, asked: Any = None
) -> None:
    if calls:
        track.happened(events.pause_for(calls, actor, for_person=for_person, asked=asked))
