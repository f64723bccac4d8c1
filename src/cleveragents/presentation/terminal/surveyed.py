"""A plan that is ready to be drawn. Its links are in memory, and its decisions are read as they are drawn."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import tee
from typing import NamedTuple

from cleveragents.application.conversation.standing import is_frameworks_task, moved_places
from cleveragents.application.conversation.user_words import quoted_user, said_before
from cleveragents.application.services.decision_service import DecisionService
from cleveragents.application.services.reading import survey_of
from cleveragents.application.skeleton import NOWHERE, Skeleton
from cleveragents.domain.models.core.decision import Decision
from cleveragents.presentation.speech import rejected_by
from cleveragents.presentation.unfinished import Completer, HeldCall, completed

_KEYS = ("event", "recorder", "tool")
_PARENTS_AT_HAND = 16


class Shown(NamedTuple):
    """What is drawn at one place."""

    number: int
    decision: Decision | None
    """None if it has been deleted since the links were read."""
    is_rejected: bool = False
    user_said: str | None = None
    """What the user said just before, if no decision records it."""


class SurveyedPlan:
    """No result is read."""

    def __init__(self, svc: DecisionService, plan_id: str) -> None:
        self._svc, self._survey = svc, survey_of(svc, plan_id, results=False)
        self.skeleton = skeleton = self._survey.scan(lambda stubs: Skeleton(stubs, _KEYS))
        self._rejected: set[str | None] = set()
        has_paused = False
        for event in self._decisions(skeleton.mentions["event"]):
            self._rejected.add(rejected_by(event))
            has_paused |= event.metadata["event"] == "paused"
        # Whether a call waits is worked out in sequence order, which is not the order of a tree.
        calls = completed(svc, self._decisions(skeleton.mentions["tool"] if has_paused else ()))
        held = {call.decision_id for call in calls if isinstance(call, HeldCall)}
        self._completer = Completer(svc, plan_id, held)
        self._parent_at = lru_cache(_PARENTS_AT_HAND)(lambda place: next(self._decisions([place]), None))

    def is_revised(self) -> bool:
        """Whether a framework recorded the plan, and some of its run has since been superseded."""
        tasks = self._decisions(self.skeleton.mentions["recorder"])
        return True in self.skeleton.is_superseded and any(map(is_frameworks_task, tasks))

    def in_run_order(self, places: Sequence[int]) -> list[int]:
        ids, numbers = self.skeleton.ids, self.skeleton.numbers
        moved = moved_places(self._decisions(self.skeleton.places), self.skeleton.number_of)
        return sorted(places, key=lambda place: moved.get(ids[place], numbers[place]))

    def shown_at(self, places: Iterable[int]) -> Iterator[Shown]:
        skeleton, (places, ahead) = self.skeleton, tee(places)
        for place, node in zip(places, self._survey.nodes(skeleton.ids_at(ahead)), strict=True):
            if isinstance(node, Decision):
                said = self._said_before(node, skeleton.parents[place]) if quoted_user(node) else None
                yield Shown(node.sequence_number, self._completer.shown(node), node.decision_id in self._rejected, said)
            else:
                yield Shown(node.sequence_number, None)

    def effects_at(self, places: Iterable[int]) -> Iterator[Decision]:
        return (each for each in map(self._completer.shown, self._decisions(places)) if each.is_effect)

    def _said_before(self, decision: Decision, parent: int) -> str | None:
        return said_before(self._svc, decision, None if parent == NOWHERE else self._parent_at(parent))

    def _decisions(self, places: Iterable[int]) -> Iterator[Decision]:
        return self._survey.decisions(self.skeleton.ids_at(places))
