"""Tasks of one agent that run side by side, such as the nodes of one step of a graph. None rests on a sibling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cleveragents.application.conversation.place import Place


class Footing(NamedTuple):
    """What a conversation's next decision rests on."""

    previous: tuple[str, ...]
    subagents: tuple[Place, ...]


@dataclass(eq=False)
class Lane:
    """One task. It has no footing until the conversation is used in it."""

    after: Sequence[Lane] = ()
    began_on: Footing | None = None
    footing: Footing | None = None


@dataclass
class Lanes:
    """The lanes of one conversation. `current` is the one in which it records."""

    current: Lane = field(default_factory=Lane)

    def __post_init__(self) -> None:
        self._place: Place | None = None
        self._in_place = self.current  # The lane whose footing the place holds.
        self._ended: Sequence[Lane] = [self.current]  # Those that no other ended lane follows.
        self._step: int | None = None
        self._before_step: Sequence[Lane] = self._ended

    def begin(self, step: int | None) -> Lane:
        """A lane that follows those of earlier steps. Without a step, it follows all that have ended."""
        if step is None or step != self._step:
            self._step, self._before_step = step, self._ended
        return Lane(self._before_step)

    def end(self, lane: Lane) -> None:
        self._save()
        if lane.footing != lane.began_on:
            self._ended = [*(ended for ended in self._ended if ended not in lane.after), lane]
        lane.after = ()

    def outside_tasks(self) -> Lane:
        """The lane for what the agent does itself, which follows all that have ended."""
        if len(self._ended) > 1:
            self._ended = [Lane(self._ended)]
        return self._ended[0]

    def apply_to(self, place: Place) -> None:
        """Make the place rest on what the current lane has seen."""
        self._place, lane = place, self.current
        if lane is not self._in_place:
            self._save()
            footing = _footing_of(lane)
            place.previous, place.subagents, self._in_place = list(footing.previous), list(footing.subagents), lane

    def _save(self) -> None:
        if self._place:
            self._in_place.footing = Footing(tuple(self._place.previous), tuple(self._place.subagents))


def _footing_of(lane: Lane) -> Footing:
    if lane.footing is None:
        earlier = [_footing_of(each) for each in lane.after]
        lane.footing = lane.began_on = Footing(
            tuple(dict.fromkeys(last for each in earlier for last in each.previous)),
            tuple(dict.fromkeys(child for each in earlier for child in each.subagents)),
        )
    return lane.footing
