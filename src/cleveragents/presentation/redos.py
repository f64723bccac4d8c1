"""Which decision did a superseded one's work again, and which correction made that necessary.

`superseded_by` cannot say so, because a correction supersedes everything that rested on its original.
"""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence

from cleveragents.application.conversation.mapping import is_event
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import StepMetadata
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.presentation import steps


class Redos:
    """Worked out from one plan's decisions, given in sequence order, in linear time.

    Attributes:
        has_any: Whether anything is superseded. If not, no decision has a redo, a cause or a mark.
        last_rerun: The latest correction after which the plan was run again.
    """

    def __init__(self, decisions: Sequence[Decision]) -> None:
        self._by_id = {each.decision_id: each for each in decisions}
        self._redos: dict[str, Decision] = {}
        self._earlier: dict[str, Decision] = {}
        self._latest_corrections: dict[str, Decision] = {}
        self._on_new_path: set[str] = set()
        self._superseded_together: dict[str, list[Decision]] = defaultdict(list)
        for decision in decisions:
            if decision.superseded_by and steps.is_marked_superseded(decision):
                self._superseded_together[decision.superseded_by].append(decision)
        self.has_any = bool(self._superseded_together)
        if self.has_any:
            self._trace_corrections(decisions)
            self._pair_by_record(decisions)
            self._pair_by_place(decisions)
        self.last_rerun = self._last_rerun(decisions) if self.has_any else None

    def redo_of(self, decision: Decision) -> Decision | None:
        """What took this very step's place: its correction, its answer, or the same step in a later run."""
        return self._redos.get(decision.decision_id)

    def redone_by(self, decision: Decision) -> Decision | None:
        """The decision whose redo this is."""
        return self._earlier.get(decision.decision_id)

    def cause_of(self, decision: Decision) -> Decision | None:
        """The correction because of which it was superseded. None if, say, it only failed and was tried again."""
        successor = self._by_id.get(decision.superseded_by or "")
        if successor and steps.is_marked_correction(successor):
            return successor
        redo = self.redo_of(decision)
        correction = self._latest_corrections.get(redo.decision_id) if redo else None
        return correction if correction and correction.sequence_number > decision.sequence_number else None

    def ran_anew(self, decision: Decision) -> bool:
        """Whether a later run really ran its tool or function, or asked the model for its reply."""
        is_later = decision.decision_id in self._earlier or decision.decision_id in self._on_new_path
        return is_later and _is_work(decision)

    def still_stands(self, decision: Decision) -> bool:
        """Whether it was done before the latest re-run, and not again. Reusing such a step leaves no record."""
        correction, outcome = self.last_rerun, decision.outcome
        if correction is None or decision.is_superseded or decision.sequence_number >= correction.sequence_number:
            return False
        # A call that had to wait, or was itself corrected, may have been run by the re-run.
        was_done = outcome.recorded_at <= correction.created_at if outcome else decision.call is None
        return was_done and _is_work(decision)

    def _last_rerun(self, decisions: Sequence[Decision]) -> Decision | None:
        has_run = False
        for decision in reversed(decisions):
            has_run = has_run or self.ran_anew(decision) or decision.reused_from is not None
            if has_run and steps.is_marked_correction(decision):
                return decision
        return None

    def _pair(self, old: Decision | None, new: Decision) -> None:
        if old and old.is_superseded and self._is_free(old) and new.decision_id not in self._earlier:
            self._redos[old.decision_id], self._earlier[new.decision_id] = new, old

    def _is_free(self, old: Decision) -> bool:
        return old.decision_id not in self._redos

    def _trace_corrections(self, decisions: Sequence[Decision]) -> None:
        """Note the latest correction that each decision rests on."""
        latest = self._latest_corrections
        for decision in decisions:
            above = [latest[link] for link in (decision.parent_decision_id, *decision.depends_on) if link in latest]
            if steps.is_marked_correction(decision):
                latest[decision.decision_id] = decision
            elif above:
                latest[decision.decision_id] = max(above, key=lambda each: each.sequence_number)

    def _pair_by_record(self, decisions: Sequence[Decision]) -> None:
        """Pair those that name each other, or that are attempts at one step."""
        latest: dict[Hashable, Decision] = {}
        for decision in decisions:
            for name in _names_of_earlier(decision):
                self._pair(latest.get(name), decision)
                latest[name] = decision
            latest[decision.decision_id] = decision
        for successor_id, (first, *others) in self._superseded_together.items():
            successor = self._by_id.get(successor_id)
            is_named_by_hand = successor and not (successor.is_correction or is_event(successor) or others)
            if successor and is_named_by_hand and not steps.is_step(first):
                self._pair(first, successor)

    def _pair_by_place(self, decisions: Sequence[Decision]) -> None:
        """A model's new turn names no old one. It redoes the first of its kind that is still open under its parent."""
        # A decision and its redos share the id of the first of them.
        lines: dict[str | None, str | None] = {}
        waiting: dict[Hashable, deque[Decision]] = defaultdict(deque)
        reopened: set[str | None] = set()
        opening = self._openings()
        last_made = {(_kind(each), _arguments(each)): each.sequence_number for each in decisions}
        for decision in decisions:
            own, parent, kind = decision.decision_id, lines.get(decision.parent_decision_id), _kind(decision)
            queue = waiting.get((parent, kind, _arguments(decision))) or waiting.get((parent, kind))
            if queue and not (own in self._earlier or decision.is_correction or steps.is_step(decision)):
                self._pair(queue.popleft(), decision)
            follows = (parent and parent in reopened) or decision.parent_decision_id in self._on_new_path
            # A user's new turn carries the conversation on, and is no part of a re-run.
            if follows and decision.decision_type != DecisionType.USER_INTERVENTION:
                self._on_new_path.add(own)
            earlier = self._earlier.get(own)
            lines[own] = lines.get(earlier.decision_id, own) if earlier else own
            for old in opening.get(own, ()):
                above, made = lines.get(old.parent_decision_id), (_kind(old), _arguments(old))
                reopened.add(above)
                if self._is_free(old) and not steps.is_step(old):
                    # A call that is made again exactly must not be taken by another call to its tool.
                    recurs = last_made[made] > decision.sequence_number
                    waiting[(above, *made) if recurs else (above, _kind(old))].append(old)

    def _openings(self) -> dict[str, list[Decision]]:
        """Superseded decisions, by the id of the decision after which their redos may come."""
        opening: dict[str, list[Decision]] = defaultdict(list)
        for successor_id, group in self._superseded_together.items():
            successor, last = self._by_id.get(successor_id), group[-1]
            if successor and successor.is_correction and successor.sequence_number > last.sequence_number:
                opening[successor_id] += group
            elif successor and steps.is_left_out_mark(successor):
                # The mark is written only once the re-run has ended.
                opening[last.decision_id] += group
        return opening


def _is_work(decision: Decision) -> bool:
    """Whether a tool or a function ran for it, or a model was asked."""
    if decision.reused_from:
        return False
    if decision.call:
        return decision.is_effect
    if decision.is_correction or decision.decision_type == DecisionType.USER_INTERVENTION:
        return False
    is_step = steps.is_step(decision) and not steps.is_question(decision)
    return is_step or decision.decision_type == DecisionType.RESPONSE


def _names_of_earlier(decision: Decision) -> Iterator[Hashable]:
    """The ids and the step's key under which the decision that it follows may be found, the surest first."""
    if prints := StepMetadata.from_metadata(decision.metadata).fingerprint:
        yield prints.key
        return
    repeated = TurnMetadata.from_metadata(decision.metadata).replayed_from
    yield from filter(None, dict.fromkeys([repeated or decision.corrects_decision_id, decision.reused_from]))


def _kind(decision: Decision) -> Hashable:
    """The question of a model's turn is made up from the step before, so it says nothing of this one."""
    if call := decision.call:
        return call.name
    return decision.decision_type, "" if decision.decision_type == DecisionType.RESPONSE else decision.question


def _arguments(decision: Decision) -> str:
    return json.dumps(decision.metadata.get("arguments"), sort_keys=True)
