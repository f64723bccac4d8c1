"""A recorded plan, read once when a block begins: its turns, and the latest version of everything in it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.conversation.mapping import is_prompt, is_subagent, read_text
from cleveragents.application.ports import all_entries
from cleveragents.codec import native
from cleveragents.codec.bodies import OUTCOME_FIELDS, read_body
from cleveragents.domain.errors import BusinessRuleViolation, no_plan
from cleveragents.domain.journal import OUTCOME, RECORDED, Entry
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import NO_REPLY, NOT_STARTED, TurnMetadata

_ASIDES = ("failure", "paused", "gap", "left_out", "compaction", "tokens")


@dataclass(eq=False)
class Turn:
    """One reply of the model.

    Attributes:
        first: The decision that has its request and its native form.
        given: Its calls, or its response, as the model gave them.
        parts: The same as they are now, so a correction stands in its original's place.
    """

    first: Decision
    given: list[Decision] = field(default_factory=list)
    parts: list[Decision] = field(default_factory=list)

    @property
    def stands(self) -> bool:
        return not any(part.is_superseded for part in self.parts)


def _marks_a_stop(decision: Decision) -> bool:
    return decision.metadata.get("event") == "left_out" and decision.metadata.get("finish_reason") == "abandoned"


class Tape:
    """Decisions that the program recorded by hand in the same plan are no part of it.

    Raises:
        ResourceNotFoundError: There is no such plan.
        BusinessRuleViolation: The plan lacks what replay needs.
    """

    def __init__(self, plan: CachedPlan) -> None:
        self.plan_id, self.end = plan.plan_id, plan.head.recorded
        self.decisions: dict[str, Decision] = {}
        self.children: dict[str | None, list[Decision]] = defaultdict(list)
        self.failed_requests: list[Decision] = []
        self.has_holes = plan.head.erased > 0  # Whether a tool may have run that the plan does not show.
        self._about: dict[str, TurnMetadata] = {}
        self._entries: dict[tuple[str, int], Entry] = {}
        self._successors: dict[str, Decision] = {}  # The correction or repetition of each decision that has one.
        self._turn_of: dict[str, Turn] = {}
        self._pauses: dict[int, list[Decision]] = defaultdict(list)  # By the sequence number of a call that waits.
        self._carried_on_from: set[str | None] = set()
        self._left_out_until = 0
        if not plan.head.undeleted:
            raise no_plan(plan.plan_id)
        for entry in all_entries(plan.transaction.decisions, plan.plan_id):
            if entry.kind in (RECORDED, OUTCOME):
                self._entries[entry.decision_id, entry.kind] = entry._replace(context_delta=None)
        links = plan.nodes()
        decisions = plan.decisions()
        self._stops = {each.decision_id for each in decisions if _marks_a_stop(each)}
        for decision in decisions:
            parent_id = decision.parent_decision_id
            while parent_id and not isinstance(links[parent_id], Decision):
                parent_id = links[parent_id].parent_decision_id
            self._read(decision, parent_id)
        # A turn that a re-run has repeated is one reply, not two.
        turns = dict.fromkeys(self._turn_of.values())
        self.turns = [turn for turn in turns if any(map(self.is_latest, turn.parts))]
        self.frameworks = {self.about(root).recorder for root in self.children[None]}
        roots = [root for root in self.children[None] if is_prompt(root) and self.is_latest(root)]
        roots = [root for root in roots if not root.is_superseded] or roots
        self.has_one_thread = len(roots) == 1
        self.thread = self.about(roots[0]).thread if self.has_one_thread else None
        self._check()

    def about(self, decision: Decision) -> TurnMetadata:
        return self._about.get(decision.decision_id) or TurnMetadata.from_metadata(decision.metadata)

    def native_reply(self, decision: Decision) -> Any:
        return native.read(self._entries[decision.decision_id, RECORDED])

    def native_result(self, decision: Decision) -> Any:
        entry = self._entries.get((decision.decision_id, OUTCOME))
        return entry and native.read(entry)

    def result_fingerprints(self, call: Decision) -> list[int] | None:
        found = read_body(self._entries[call.decision_id, OUTCOME].body or "", OUTCOME_FIELDS).get("text_fingerprints")
        return found if isinstance(found, list) else None

    def has_come_to_an_end(self) -> bool:
        """Whether the run that stands ends in an answer, with nothing left for a re-run to do."""
        standing = [each for each in self.decisions.values() if not each.is_superseded]
        last = standing[-1] if standing else None
        is_answer = last is not None and last.decision_type == DecisionType.RESPONSE
        task = self.decisions.get(last.parent_decision_id or "") if last else None
        return is_answer and not (task and self._is_run_by_a_tool(task)) and not self.pending_user_turns()

    def _is_run_by_a_tool(self, task: Decision) -> bool:
        above = self.decisions.get(task.parent_decision_id or "")
        return bool(above and above.call and is_subagent(task) and not self.about(task).thread)

    def turn_of(self, decision: Decision) -> Turn | None:
        return self._turn_of.get(decision.decision_id)

    def is_latest(self, decision: Decision) -> bool:
        return decision.decision_id not in self._successors

    def latest(self, decision: Decision) -> Decision:
        while successor := self._successors.get(decision.decision_id):
            decision = successor
        return decision

    def was_abandoned(self, decision: Decision) -> bool:
        """Whether it was superseded only because a re-run was stopped, so that the next may go on with it."""
        return decision.superseded_by in self._stops

    def was_dealt_with_again(self, call: Decision) -> bool:
        """Whether a later version of a call has got anywhere. A re-run that stops may repeat it without starting it."""
        while successor := self._successors.get(call.decision_id):
            call = successor
            if call.is_correction or not (call.outcome and call.outcome.result == NOT_STARTED):
                return True
        return False

    def is_aside(self, decision: Decision) -> bool:
        """Whether it tells how a run went wrong or stopped, so that nothing follows from it."""
        return self.about(decision).event in _ASIDES or decision.decision_type == DecisionType.ERROR_RECOVERY

    def was_carried_on_from(self, decision: Decision) -> bool:
        """Whether the run, as it stands, has a step that follows this one."""
        return decision.decision_id in self._carried_on_from

    def was_passed_over(self, failed: Decision) -> bool:
        """Whether the run got a reply all the same at the point where this request failed, as from a fallback."""

        def place(decision: Decision) -> tuple[object, ...]:
            # A fallback that a framework reports as a run of its own has the same task anew.
            parent = self.decisions.get(decision.parent_decision_id or "")
            is_task = parent and not parent.parent_decision_id
            return read_text(parent) if parent and is_task else decision.parent_decision_id, decision.depends_on

        later = (turn.first for turn in self._turn_of.values() if turn.first.sequence_number > failed.sequence_number)
        return any(place(first) == place(failed) for first in later)

    def subagent_steps(self, call: Decision) -> list[Decision]:
        """All that the agents which a tool ran have recorded, in order. A graph's branch is not run by the tool."""
        found = [each for each in self.children[call.decision_id] if is_subagent(each) and not self.about(each).thread]
        for decision in found:
            found += self.children[decision.decision_id]
        return sorted(found, key=self._place_in_run)

    def events_about(self, call: Decision) -> list[Decision]:
        """The reviews, guardrails and pauses of a call, and then of each earlier take that has the same arguments."""
        found = [each for each in self.children[call.decision_id] if self.about(each).event]
        found += self._pauses[call.sequence_number]
        earlier = self.decisions.get(self.about(call).replayed_from or call.corrects_decision_id or "")
        return found + (self.events_about(earlier) if earlier and earlier.call == call.call else [])

    def has_new_correction_beneath(self, call: Decision) -> bool:
        """Whether a person has corrected its sub-agent since its result was recorded."""
        ended = self._entries.get((call.decision_id, OUTCOME))
        corrections = (each for each in self.subagent_steps(call) if each.is_correction)
        return any(not ended or self._entries[c.decision_id, RECORDED].position > ended.position for c in corrections)

    def standing_user_turns(self) -> list[Decision]:
        return [turn for turn in self._user_turns() if not turn.is_superseded]

    def user_turns(self) -> list[str]:
        standing = self.standing_user_turns()
        standing.sort(key=lambda turn: self._earliest(turn, repetitions=False).sequence_number)
        pending = sorted(self.pending_user_turns(), key=lambda turn: self._earliest(turn).sequence_number)
        return [read_text(turn) for turn in standing + pending]

    def pending_user_turns(self) -> list[Decision]:
        """Those that a correction of something earlier has superseded, and that no re-run has reached or left out."""

        def is_pending(turn: Decision) -> bool:
            cause = self.decisions.get(turn.superseded_by or "")
            return bool(cause and cause.is_correction and cause.sequence_number > self._left_out_until)

        return list(filter(is_pending, self._user_turns()))

    def _user_turns(self) -> Iterator[Decision]:
        for root in self.children[None]:
            for each in (root, *self.children[root.decision_id]):
                is_users = each is root or each.decision_type == DecisionType.USER_INTERVENTION
                if is_users and is_prompt(each) and self.is_latest(each):
                    yield each

    def _place_in_run(self, decision: Decision) -> tuple[int, int]:
        """A correction comes where its original did."""
        turn = self.turn_of(decision)
        if turn and decision in turn.parts:
            return turn.first.sequence_number, turn.parts.index(decision)
        return decision.sequence_number, 0

    def _earliest(self, decision: Decision, *, repetitions: bool = True) -> Decision:
        while True:
            repeated = self.about(decision).replayed_from
            earlier_id = (repeated if repetitions else None) if repeated else decision.corrects_decision_id
            if earlier_id not in self.decisions:
                return decision
            decision = self.decisions[earlier_id]

    def _read(self, decision: Decision, parent_id: str | None) -> None:
        about = TurnMetadata.from_metadata(decision.metadata)
        earlier = self.decisions.get(about.replayed_from or decision.corrects_decision_id or "")
        if not (earlier or self._is_recorders(decision, about, parent_id)):
            return
        self.decisions[decision.decision_id], self._about[decision.decision_id] = decision, about
        self.children[parent_id].append(decision)
        for number in about.waiting_calls or ():
            self._pauses[number].append(decision)
        self.has_holes |= about.event == "gap" or bool(about.erased_tool)
        if earlier and (earlier.superseded_by == decision.decision_id or not self.was_abandoned(decision)):
            earlier = self.latest(earlier) if not about.replayed_from else earlier
            self._successors[earlier.decision_id] = decision
        if about.event == "left_out":
            if decision.decision_id not in self._stops:
                self._left_out_until = decision.sequence_number
        elif decision.decision_type == DecisionType.ERROR_RECOVERY and decision.chosen_option == NO_REPLY:
            self.failed_requests.append(decision)
        elif decision.decision_type in (DecisionType.TOOL_INVOCATION, DecisionType.RESPONSE):
            self._add_to_turn(decision, about, earlier)
        if not (decision.is_superseded or self.is_aside(decision)):
            self._carried_on_from.update(decision.depends_on, () if about.event else [parent_id])

    def _is_recorders(self, decision: Decision, about: TurnMetadata, parent_id: str | None) -> bool:
        if parent_id is None:
            return bool(about.recorder) or about.event == "left_out"
        is_turns = about.tool or about.timestamp or decision.decision_type == DecisionType.RESPONSE
        return parent_id in self.decisions and bool(is_turns or about.event or is_prompt(decision))

    def _add_to_turn(self, decision: Decision, about: TurnMetadata, earlier: Decision | None) -> None:
        replaced = earlier and self.turn_of(earlier)
        turn = self._turn_of.get(about.same_turn_as or "")
        if earlier and replaced and earlier in replaced.parts and (turn is replaced or not about.replayed_from):
            turn = replaced
            turn.parts[turn.parts.index(earlier)] = decision
        else:
            turn = turn or (Turn(decision) if about.timestamp else self._turn_that_ends_in(decision))
            if turn is None:
                return  # A call that the program made, tried again or edited.
            turn.given.append(decision)
            turn.parts.append(decision)
        self._turn_of[decision.decision_id] = turn

    def _turn_that_ends_in(self, decision: Decision) -> Turn | None:
        """The answer after tools that the provider ran came in the same reply as they did."""
        turn = self._turn_of.get(next(iter(decision.depends_on), ""))
        is_answer = decision.decision_type == DecisionType.RESPONSE
        return turn if turn and is_answer and turn.first.context_snapshot == decision.context_snapshot else None

    def _check(self) -> None:
        if not self.decisions:
            raise BusinessRuleViolation(
                f"plan {self.plan_id!r} cannot be replayed, since no framework's DecisionRecorder of release 0.2.0 or "
                "later began it. Imported runs, plain loops and older records lack the native replies; record it anew"
            )
        for turn in self.turns:
            first = turn.first
            if first.call and self._entries[first.decision_id, RECORDED].native is None:
                raise BusinessRuleViolation(
                    f"plan {self.plan_id!r} cannot be replayed, since the native reply of decision {first.decision_id} "
                    "was not kept; record it anew, with a higher max_context_bytes",
                    first.decision_id,
                )
