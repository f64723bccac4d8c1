"""Find where a stored conversation left off, reading its plan from the end only as far as needed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from typing import TYPE_CHECKING

from cleveragents.application.conversation.mapping import earlier_call, is_event, is_prompt, is_subagent, turn_id
from cleveragents.domain.errors import DecisionNotFoundError
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import TurnMetadata

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

_FIRST_PAGE, _LARGEST_PAGE = 8, 2048


@dataclass(frozen=True)
class LeftOff:
    """Where a conversation stands.

    Attributes:
        prompts: The prompts from the task down to the latest one.
        turn: The decisions of the model's last turn; none if it has not replied to the latest prompt.
        subagent_ends: The ids of the last decisions of the sub-agents that have run since, oldest first.
        replaced: The calls whose place in the turn a further decision has taken, oldest first.
    """

    prompts: list[Decision]
    turn: list[Decision]
    subagent_ends: list[str]
    replaced: Sequence[Decision] = ()

    @property
    def waiting(self) -> dict[str, Decision]:
        """The turn's calls that have no result, by call id. A correction takes its original's place."""
        calls = {TurnMetadata.from_metadata(decision.metadata).call_id: decision for decision in self.turn}
        return {call_id: decision for call_id, decision in calls.items() if call_id and not decision.outcome}


@dataclass(frozen=True)
class StoredConversation:
    """One of the conversations that a plan may hold.

    Attributes:
        svc: The service to read with.
        plan_id: The plan.
        thread: The name on the conversation's task, if it has one.
        under: The decision that began it, if it is a sub-agent's.
        earliest: A sequence number before which none of it lies.
        task_id: Its task, if that is known. Otherwise it is the thread's latest.
    """

    svc: DecisionService
    plan_id: str
    thread: str | None
    under: Decision | None
    earliest: int
    task_id: str | None = None

    def left_off(self) -> LeftOff | None:
        """Where it stands, or None if it has not begun."""
        paths = self._paths_newest_first()
        subagent_ends: list[str] = []
        built_on: set[str | None] = set()
        for path in paths:
            last = path[-1]
            if not any(map(is_subagent, path[1:])):
                turn, replaced = self._last_turn(last, paths)
                return LeftOff(list(filter(is_prompt, path)), turn, subagent_ends[::-1], replaced)
            if last.decision_id not in built_on:
                subagent_ends.append(last.decision_id)
            built_on |= {last.parent_decision_id, *last.depends_on}
        return None

    def _last_turn(self, last: Decision, paths: Iterator[list[Decision]]) -> tuple[list[Decision], list[Decision]]:
        """The turn, with each call that ran again or was edited in the earlier one's place, and those earlier ones."""
        further: list[Decision] = []
        while earlier_call(last) and (path := next((p for p in paths if not any(map(is_subagent, p[1:]))), None)):
            further.append(last)
            last = path[-1]
        turn = [] if is_prompt(last) else _turn_ending_in(last, (earlier[-1] for earlier in paths))
        turn.sort(key=self._number_of_original)
        replaced = []
        for call in reversed(further):
            numbers = [(each.sequence_number, self._number_of_original(each)) for each in turn]
            index = next((index for index, own in enumerate(numbers) if earlier_call(call) in own), len(turn))
            replaced += turn[index : index + 1]
            turn[index : index + 1] = [call]
        return turn, replaced

    def _number_of_original(self, decision: Decision) -> int:
        """A correction takes the place in its turn of the call that it corrects."""
        with suppress(DecisionNotFoundError):
            while decision.corrects_decision_id:
                decision = self.svc.get_decision(decision.corrects_decision_id)
        return decision.sequence_number

    def _paths_newest_first(self) -> Iterator[list[Decision]]:
        """The way down from this conversation's latest task to each standing decision under it."""
        task_id: str | None = None
        foreign_parents: set[str | None] = set()
        for decision in self._decisions_newest_first():
            is_foreign = decision.parent_decision_id in foreign_parents and not self._is_task(decision)
            is_aside = decision.decision_type == DecisionType.ERROR_RECOVERY or is_event(decision)
            if is_foreign or decision.is_superseded or is_aside:
                continue
            from_root = reversed(self.svc.get_path_to_root(decision.decision_id))
            path = list(dropwhile(lambda ancestor: not self._is_task(ancestor), from_root))
            if not path:
                foreign_parents.add(decision.parent_decision_id)
            elif path[0].decision_id == (task_id := task_id or path[0].decision_id):
                yield path
                if len(path) == 1:
                    return

    def _decisions_newest_first(self) -> Iterator[Decision]:
        end, page = self.svc.get_next_sequence(self.plan_id), _FIRST_PAGE
        while end > self.earliest:
            start = max(self.earliest, end - page)
            decisions = self.svc.list_decisions(self.plan_id, after=start - 1 if start else None, limit=end - start)
            yield from (decision for decision in reversed(decisions) if decision.sequence_number < end)
            end, page = start, min(page * 4, _LARGEST_PAGE)

    def _is_task(self, decision: Decision) -> bool:
        if self.task_id:
            return self.task_id in (decision.decision_id, decision.corrects_decision_id)
        if not is_prompt(decision) or TurnMetadata.from_metadata(decision.metadata).thread != self.thread:
            return False
        if not self.under:
            return decision.decision_type == DecisionType.PROMPT_DEFINITION and not decision.parent_decision_id
        return is_subagent(decision) and (bool(self.thread) or decision.parent_decision_id == self.under.decision_id)


def _turn_ending_in(last: Decision, earlier: Iterator[Decision]) -> list[Decision]:
    wanted = turn_id(last)
    return [last, *takewhile(lambda decision: turn_id(decision) == wanted, earlier)][::-1]
