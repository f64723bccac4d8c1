"""Where a live conversation stands in its plan, and how it finds that again when the plan changes under it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.conversation import labels
from cleveragents.application.conversation.mapping import is_handoff
from cleveragents.application.conversation.resuming import LeftOff, StoredConversation
from cleveragents.application.redaction import Redactor
from cleveragents.domain.errors import BusinessRuleViolation, DecisionNotFoundError, ValidationError
from cleveragents.domain.models.core.decision import Decision

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

T = TypeVar("T")


class OutOfDate(BusinessRuleViolation):
    """What a conversation remembers has been rolled back, corrected or deleted."""


class Place:
    """What one conversation remembers of its plan.

    Attributes:
        thread: The name on its task.
        under: The decision that began it, if it is a sub-agent's.
        inherited: What it rests on until it has a task, if it is a branch.
        task: Its first prompt.
        prompt: Its latest prompt.
        answered: Whether the model has replied since.
        question: What the next turn answers.
        turn: The decisions of the model's last turn, as they were when it was recorded or read.
        previous: The ids that the next decision rests on, apart from sub-agents.
        subagents: The places of the sub-agents begun since the last turn.
        waiting: The calls that have no result, by call id.
    """

    def __init__(self, svc: DecisionService, plan_id: str, redactor: Redactor, thread: str | None) -> None:
        self._svc, self._plan_id, self._redactor = svc, plan_id, redactor
        self.thread = thread
        self.under: Decision | None = None
        self.inherited: list[str] = []
        self._resumes_from: int | None = None
        self._checked_until = 0  # Decisions before this sequence number have been looked at for corrections.
        self._clear()

    def _clear(self) -> None:
        self.task: Decision | None = None
        self.prompt: Decision | None = None
        self.answered = False
        self.question = labels.WHAT_NEXT
        self.turn: list[Decision] = []
        self.previous: list[str] = []
        self.subagents: list[Place] = []
        self.waiting: dict[str, Decision] = {}
        self._finished: dict[str, str] = {}  # The decision ids of the calls finished since the last turn, by call id.
        self._prompt_ids: set[str] = set()

    def dependencies(self) -> list[str]:
        """What the next decision rests on: the last turn, and that of each sub-agent begun since."""
        ids = self.previous + [last for child in self.subagents for last in child.dependencies()]
        return list(dict.fromkeys(ids))

    def waiting_call(self, call_id: str) -> Decision:
        if call_id not in self.waiting:
            raise ValidationError(
                "no call with this id is waiting for a result; record its turn first, and its result once"
            )
        return self.waiting[call_id]

    def note_prompt(self, prompt: Decision, text: str) -> None:
        self.prompt, self.answered = prompt, False
        self.task = self.task or prompt
        self.question = labels.WHAT_NEXT if is_handoff(prompt) else labels.question_about(text, self._redactor)
        self._prompt_ids.add(prompt.decision_id)
        self._checked_until = prompt.sequence_number + 1

    def note_turn(self, turn: Sequence[Decision], tools: Sequence[str]) -> None:
        self.answered, self.turn = True, list(turn)
        self.previous = [decision.decision_id for decision in turn]
        self.subagents, self._finished = [], {}
        self.question = labels.question_after(tools, self._redactor)
        self._checked_until = max(decision.sequence_number for decision in turn) + 1

    def note_result(self, call: Decision) -> None:
        for call_id, waiting in reversed(self.waiting.items()):
            if waiting.decision_id == call.decision_id:
                self._finished[call_id] = self.waiting.pop(call_id).decision_id
                break

    def note_further(self, earlier: Decision, call: Decision, call_id: str | None) -> None:
        """A call that repeats or replaces an earlier one takes its place in the turn."""
        self.turn = [call if each.decision_id == earlier.decision_id else each for each in self.turn]
        self.previous = [*self.previous, call.decision_id]
        self.stop_waiting_for(earlier)
        if call_id:
            self.waiting[call_id] = call

    def stop_waiting_for(self, call: Decision) -> None:
        """The plan has no outcome for it, since that is held or is a further decision's."""
        self.waiting = {key: each for key, each in self.waiting.items() if each.decision_id != call.decision_id}

    def resume(self, earliest: int) -> None:
        """Carry on with the latest stored conversation of this thread, which began at `earliest` or later."""
        self._resumes_from = earliest
        self._take_up(self._left_off(earliest))

    def go_back_to(self, left_off: LeftOff | None) -> None:
        """Stand at an earlier point, as a run does that forks there."""
        self._clear()
        self._take_up(left_off)
        self._checked_until = self._svc.get_next_sequence(self._plan_id)

    def check(self, plan: CachedPlan, call_id: str | None = None) -> None:
        """Raise `OutOfDate` unless the plan agrees with this place. A cached plan answers without the store."""
        held = [self.under, self.task, self.prompt, self.waiting.get(call_id or "")]
        try:
            agrees = (
                all(plan.decision(each.decision_id).superseded_by == each.superseded_by for each in held if each)
                and not any(plan.decision(earlier).superseded_by for earlier in self.dependencies())
                and all(plan.decision(call).outcome for call in self._finished.values())
                and not (self.task and any(map(self._is_own_correction, plan.recorded_from(self._checked_until))))
            )
        except DecisionNotFoundError:
            agrees = False
        if not agrees:
            raise OutOfDate("the plan changed while the conversation was recording; try again")
        self._checked_until = plan.head.recorded

    def catch_up(self) -> None:
        """Stand where a new conversation would, keeping what only a live one knows: call ids and open sub-agents."""
        call_ids = {decision_id: call_id for call_id, decision_id in self._finished.items()}
        call_ids |= {call.decision_id: call_id for call_id, call in self.waiting.items()}
        checked_until = self._svc.get_next_sequence(self._plan_id)
        if self.under:
            self.under = self._as_corrected(self.under.decision_id) or self.under
        # Only its own task will do while that stands, since others may share the thread.
        task = self.task and self._as_corrected(self.task.decision_id)
        if task and not task.is_superseded:
            left_off = self._left_off(task.sequence_number, task.decision_id)
        else:
            left_off = None if self._resumes_from is None else self._left_off(self._resumes_from)
        inherited = [] if left_off else [earlier.decision_id for earlier in self.standing(self.inherited)]
        waiting = self._still_waiting(call_ids, left_off)
        subagents = self.subagents
        for child in subagents:
            child.catch_up()
        self._clear()
        self.previous = inherited
        self._take_up(left_off)
        self.waiting, self.subagents, self._checked_until = waiting, subagents, checked_until

    def _still_waiting(self, call_ids: Mapping[str, str], left_off: LeftOff | None) -> dict[str, Decision]:
        """`call_ids` has the ids as they were given, by decision id. Redaction may have rewritten the stored ones."""
        in_last_turn = {decision.decision_id for decision in left_off.turn} if left_off else set()
        waiting: dict[str, Decision] = {}
        given = dict(call_ids)
        for decision_id, call_id in call_ids.items():
            for call in self.standing([decision_id]):
                given[call.decision_id] = call_id
                if not call.outcome and call.decision_id not in in_last_turn:
                    waiting[call_id] = call
        for stored_id, call in left_off.waiting.items() if left_off else ():
            waiting[given.get(call.decision_id) or given.get(call.corrects_decision_id or "", stored_id)] = call
        return waiting

    def _is_own_correction(self, decision: Decision) -> bool:
        links = decision.parent_decision_id, decision.corrects_decision_id
        return decision.is_correction and not self._prompt_ids.isdisjoint(links)

    def _left_off(self, earliest: int, task_id: str | None = None) -> LeftOff | None:
        return StoredConversation(self._svc, self._plan_id, self.thread, self.under, earliest, task_id).left_off()

    def _take_up(self, left_off: LeftOff | None) -> None:
        if left_off is None:
            return
        # Stored text is redacted again, since it may have been recorded without a redactor.
        for prompt in left_off.prompts:
            self.note_prompt(prompt, prompt.chosen_option)
        if left_off.turn:
            self.note_turn(left_off.turn, [call.name for decision in left_off.turn if (call := decision.call)])
            self.waiting = left_off.waiting
            if left_off.replaced:
                # The first of them has the turn's request.
                whole = sorted([*left_off.replaced, *left_off.turn], key=lambda each: each.sequence_number)
                self.previous = [each.decision_id for each in whole]
        self.previous += left_off.subagent_ends

    def standing(self, decision_ids: Iterable[str]) -> list[Decision]:
        """Those of the decisions that still stand, each replaced by its correction if it has one."""
        wanted = list(decision_ids)
        return self.read(lambda plan: standing_in(plan, wanted)) if wanted else []

    def _as_corrected(self, decision_id: str) -> Decision | None:
        return self.read(lambda plan: _corrected_in(plan, decision_id))

    def read(self, ask: Callable[[CachedPlan], T]) -> T:
        """Ask the plan as it is stored. A cached one takes one statement, and in a block none."""
        return self._svc._backend.read.plan(self._plan_id, ask, cache_suffices=True)


def standing_in(plan: CachedPlan, decision_ids: Iterable[str]) -> list[Decision]:
    """`Place.standing`, for a caller that has the plan at hand."""
    return [now for each in decision_ids if (now := _corrected_in(plan, each)) and not now.is_superseded]


def _corrected_in(plan: CachedPlan, decision_id: str) -> Decision | None:
    """The decision as it is stored, or the last correction that replaced it. None if it is not in the plan."""
    try:
        decision = plan.decision(decision_id)
        while decision.superseded_by:
            successor = plan.decision(decision.superseded_by)
            if successor.corrects_decision_id != decision.decision_id:
                break
            decision = successor
    except (DecisionNotFoundError, ValidationError):
        return None
    return decision
