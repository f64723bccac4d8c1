"""Carries what a recorder does in the rehearsal over into the real plan."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cleveragents.application.conversation.mapping import is_subagent
from cleveragents.application.conversation.waiting import names, pause_holding
from cleveragents.application.replay.retake import Retake
from cleveragents.application.replay.tape import Tape
from cleveragents.codec import encoding
from cleveragents.domain.journal import Content
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import NOT_STARTED, STOPPED, TurnMetadata
from cleveragents.domain.texts import Redacted

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


class Mirror:
    """Only a re-run has one. A `Decision` that a method takes is the rehearsal's, unless it is a `source`.

    Attributes:
        placed: By the rehearsal's id, the id in the real plan.
        has_branched_off: Whether a step was recorded where the recorded run took another.
    """

    def __init__(
        self, svc: DecisionService, rehearsal: DecisionService, tape: Tape, may_have_begun: Callable[[Decision], bool]
    ) -> None:
        self._svc, self._rehearsal, self._tape, self._may_have_begun = svc, rehearsal, tape, may_have_begun
        self._retake = Retake(svc, tape)
        self.placed: dict[str, str] = {}
        self.has_branched_off = False
        self._old_pauses: dict[int, tuple[Decision, Mapping[str, Any]]] = {}  # Taken over, and still unanswered.

    @contextmanager
    def together(self) -> Iterator[None]:
        """One commit for the block's writes, which are forgotten here too if it fails."""
        count = len(self.placed)
        try:
            with self._retake.together():
                yield
        except BaseException:
            while len(self.placed) > count:
                self.placed.popitem()
            raise

    def place(self, rehearsed: Decision, fields: Mapping[str, Any], source: Decision | None) -> None:
        """Take `source` over if it still fits, and otherwise record `fields`, which are for `record_decision`."""
        if source is None and rehearsed.metadata.get("event") == "review" and rehearsed.parent_decision_id:
            # Another verdict leads to another outcome, and belongs under the decision that will have it.
            reviewed = self._rehearsal.get_decision(rehearsed.parent_decision_id)
            if self._real(reviewed).outcome and not reviewed.outcome:
                self._without_result(reviewed)
        self._forget_pauses_answered_by(rehearsed)
        parent_id, depends_on = self._footing(rehearsed)
        if source and self._retake.adopt(source, parent_id, depends_on, self._links(rehearsed)):
            self.placed[rehearsed.decision_id] = source.decision_id
            if rehearsed.metadata.get("event") == "paused":
                self._old_pauses[rehearsed.sequence_number] = rehearsed, fields
            return
        if not (source or self._tape.is_aside(rehearsed)):
            self.has_branched_off |= self._retake.branches_off(parent_id, depends_on)
        self._write(rehearsed, fields, source)

    def begin(self, call: Decision) -> None:
        """The last step before its tool runs."""
        self._retake.begin(self._without_result(call))

    def reuse(self, call: Decision, source: Decision, *, with_subagent: bool) -> None:
        is_own = self.placed[call.decision_id] == source.decision_id
        self._retake.reuse(source if is_own else self._without_result(call), source, with_subagent=with_subagent)

    def record_result(self, call: Decision, content: Content, refusal: Exception | None) -> None:
        """For a tool that really ran. What a framework makes of a refusal in its sub-agent is not its result."""
        is_cut = refusal is not None and (_quotes(call, refusal) or self._has_unfinished_subagent(call))
        self._retake.record_outcome(self._real(call), self._saying(STOPPED) if is_cut else content)

    def settle(self, done: Decision, content: Content, source: Decision | None, *, is_refused: bool) -> None:
        """For an outcome for which no tool of the program's was started, such as a rejection or a provider's result."""
        real, is_same = self._real(done), source is not None and have_same_outcome(source, done)
        if real.outcome and (is_same or not real.call):
            return
        if source and is_same:
            self._retake.copy_outcome(source, real)
        elif not is_refused:
            self._retake.record_outcome(self._without_result(done), content)

    def finish(self) -> None:
        # A run that is resumed after the block finds its pause by what the framework calls it now.
        for rehearsed, fields in self._old_pauses.values():
            real = self._real(rehearsed)
            now = self._rehearsal.get_context(rehearsed.decision_id)
            if _without_calls(now) != _without_calls(self._svc.get_context(real.decision_id)):
                self._write(rehearsed, fields, real)
        self._retake.finish()

    def stop(self, decided: Collection[str], open_corrections: Collection[str]) -> None:
        """End a block that was refused or crashed. `decided` are the calls that were given a result or let run."""
        self._mark_unstarted(decided)
        self._retake.abandon(open_corrections)

    def _mark_unstarted(self, decided: Collection[str]) -> None:
        """A call with no outcome is taken to have begun, so those that certainly did not are given one."""
        for decision_id in [each for each in self.placed if each not in decided]:
            rehearsed = self._rehearsal.get_decision(decision_id)
            real = self._real(rehearsed)
            is_unstarted = real.call and not (real.outcome or real.is_correction) and self._retake.is_new(real)
            if is_unstarted and not pause_holding(self._rehearsal, rehearsed):
                self._retake.record_outcome(real, self._saying(NOT_STARTED))

    def _write(self, rehearsed: Decision, fields: Mapping[str, Any], source: Decision | None) -> None:
        parent_id, depends_on = self._footing(rehearsed)
        metadata, details = fields["metadata"] | self._links(rehearsed), fields["context"]
        if parent_id is None and isinstance(self._tape.thread, str):
            metadata = fields["metadata"] | TurnMetadata(thread=Redacted(self._tape.thread)).to_metadata()
        own = {"parent_decision_id": parent_id, "depends_on": depends_on, "metadata": metadata}
        if metadata.get("event") == "paused" and isinstance(details, dict) and "calls" in details:
            own["context"] = details | {"calls": [*map(self._number, details["calls"])]}
        self.placed[rehearsed.decision_id] = self._retake.write({**fields, **own}, source).decision_id

    def _footing(self, rehearsed: Decision) -> tuple[str | None, list[str]]:
        depends_on = [self.placed[each] for each in rehearsed.depends_on if each in self.placed]
        return self.placed.get(rehearsed.parent_decision_id or ""), depends_on

    def _links(self, rehearsed: Decision) -> dict[str, Any]:
        """The metadata that names other decisions, in the real plan's terms."""
        about, number = TurnMetadata.from_metadata(rehearsed.metadata), self._number
        return TurnMetadata(
            same_turn_as=about.same_turn_as and Redacted(self.placed[about.same_turn_as]),
            waiting_calls=about.waiting_calls and [*map(number, about.waiting_calls)],
            answers_pause=about.answers_pause and number(about.answers_pause),
            runs_again=about.runs_again and number(about.runs_again),
            in_place_of=about.in_place_of and number(about.in_place_of),
        ).to_metadata()

    def _number(self, in_rehearsal: int) -> int:
        (earlier,) = self._rehearsal.list_decisions(self._tape.plan_id, after=in_rehearsal - 1, limit=1)
        return self._real(earlier).sequence_number

    def _forget_pauses_answered_by(self, rehearsed: Decision) -> None:
        about = TurnMetadata.from_metadata(rehearsed.metadata)
        self._old_pauses.pop(about.answers_pause or -1, None)
        if about.event == "review" and rehearsed.parent_decision_id:
            call = self._rehearsal.get_decision(rehearsed.parent_decision_id)
            self._old_pauses = {at: each for at, each in self._old_pauses.items() if not names(each[0], call)}

    def _real(self, rehearsed: Decision) -> Decision:
        return self._retake.taken[self.placed[rehearsed.decision_id]]

    def _without_result(self, call: Decision) -> Decision:
        real = self._real(call)
        if real.outcome or self._may_have_begun(real):
            with self._svc.transaction():
                moved = self._retake.move_events(real, self._retake.renew(real))
            self.placed |= {each: moved[old].decision_id for each, old in self.placed.items() if old in moved}
        return self._real(call)

    def _has_unfinished_subagent(self, call: Decision) -> bool:
        later = self._rehearsal.list_decisions(self._tape.plan_id, after=call.sequence_number)
        tasks = {
            each.decision_id for each in later if each.parent_decision_id == call.decision_id and is_subagent(each)
        }
        answered = {each.parent_decision_id for each in later if each.decision_type == DecisionType.RESPONSE}
        return bool(tasks) and not (tasks <= answered and call.outcome and call.outcome.success)

    def _saying(self, words: str) -> Content:
        return encoding.outcome_content(None, Redacted(words), None, self._svc.settings)


def _quotes(call: Decision, refusal: Exception) -> bool:
    """A sub-agent that is stopped before it records its task leaves no other trace."""
    beginning, outcome = str(refusal)[:60], call.outcome
    return bool(beginning and outcome and beginning in f"{outcome.error} {outcome.result}")


def _without_calls(context: Any) -> Any:
    return {name: value for name, value in context.items() if name != "calls"} if isinstance(context, dict) else context


def have_same_outcome(first: Decision, second: Decision) -> bool:
    then, now = first.outcome, second.outcome
    return bool(then and now and (then.success, then.result, then.error) == (now.success, now.result, now.error))
