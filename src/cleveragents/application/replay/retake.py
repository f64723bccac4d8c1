"""Writes a re-run into its plan. What still stands is taken over as it is, and only the rest is recorded anew."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from cleveragents.application import guard
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.conversation.mapping import is_prompt, is_subagent, turn_id
from cleveragents.application.replay import copies
from cleveragents.application.replay.forks import Forks
from cleveragents.application.replay.tape import Tape
from cleveragents.application.replay.tickets import ticket_for
from cleveragents.domain.journal import STARTED, Content
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import TurnMetadata
from cleveragents.domain.texts import Redacted

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

T = TypeVar("T")
logger = logging.getLogger("cleveragents")


class Retake:
    """All ids here are the plan's own.

    Attributes:
        taken: The decisions of the run as it now goes, in order, by id.
    """

    def __init__(self, svc: DecisionService, tape: Tape) -> None:
        self._svc, self._tape = svc, tape
        self.taken: dict[str, Decision] = {}
        self._ends: dict[str, list[str]] = {}  # For a call whose sub-agent was not entered, that agent's last steps.
        self._checked_until = tape.end  # Decisions from here on may be another process's.
        self._written: set[str] = set()
        self._forks = Forks(tape, self.taken)

    @contextmanager
    def together(self) -> Iterator[None]:
        """One commit for the block's writes, which are forgotten here too if it fails."""
        count, checked_until = len(self.taken), self._checked_until
        try:
            with self._svc.transaction():
                yield
        except BaseException:
            self._checked_until = checked_until
            while len(self.taken) > count:
                self.taken.popitem()
            raise

    def adopt(
        self, source: Decision, parent_id: str | None, depends_on: Collection[str], links: Mapping[str, Any]
    ) -> bool:
        """Take a recorded decision over, if it stands on just what the run stands on now."""
        fits = (
            source.parent_decision_id == parent_id
            and links.get("same_turn_as") not in self._written
            and set(depends_on) <= set(source.depends_on)
            and all(source.metadata.get(name) == value for name, value in links.items() if name != "same_turn_as")
        )
        return fits and self._adopt_with_events(source)

    def branches_off(self, parent_id: str | None, depends_on: Collection[str]) -> bool:
        """Whether the recorded run went on from this very point, with a step that this run has not taken."""
        return bool(self._forks.rivals(parent_id, depends_on))

    def write(self, fields: Mapping[str, Any], source: Decision | None) -> Decision:
        """`fields` are for `record_decision`. `source` is the recorded decision that this one repeats."""
        ends = [end for each in fields["depends_on"] for end in self._ends.get(each, ())]
        fields = {**fields, "depends_on": [*fields["depends_on"], *ends]}
        if source:
            fields["metadata"] = copies.as_repetition(fields["metadata"], source)
            fields |= copies.authorship(source) if source.corrects_decision_id in self._tape.decisions else {}
        with self.together():
            self._change(self._check_alone)
            written = self._take(self._svc.record_decision(self._tape.plan_id, **fields))
            self._succeed(source, written)
        return written

    def renew(self, call: Decision) -> Decision:
        """A call that gets another result than it has, or that may have begun, needs a decision of its own."""
        links = TurnMetadata(same_turn_as=turn_id(call) if self._tape.turn_of(call) else None).to_metadata()
        renewed = self._copy(call, call.parent_decision_id, call.depends_on, links, None)
        del self.taken[call.decision_id]
        return renewed

    def move_events(self, call: Decision, renewed: Decision) -> dict[str, Decision]:
        """Record the pauses and answers about a call anew for its new decision. Returns each new one by the old id."""
        moved, numbers = {call.decision_id: renewed}, {call.sequence_number: renewed.sequence_number}
        answerable: set[int | None] = set()  # The pauses that have moved, and the calls that they hold.
        for step in [each for each in self.taken.values() if "event" in each.metadata]:
            about, parent = TurnMetadata.from_metadata(step.metadata), self.taken.get(step.parent_decision_id or "")
            # An answer must stay after its pause.
            answered = parent.sequence_number if parent and about.event == "review" else about.answers_pause
            linked = (step.parent_decision_id or "", *step.depends_on)
            if answered not in answerable and moved.keys().isdisjoint(linked):
                continue
            parent_id, *depends_on = (moved[link].decision_id if link in moved else link for link in linked)
            links = TurnMetadata(
                waiting_calls=about.waiting_calls and [numbers.get(each, each) for each in about.waiting_calls],
                answers_pause=about.answers_pause and numbers.get(about.answers_pause, about.answers_pause),
            )
            copy = moved[step.decision_id] = self._copy(step, parent_id, depends_on, links.to_metadata(), None)
            numbers[step.sequence_number] = copy.sequence_number
            answerable.update([step.sequence_number, *(about.waiting_calls or ())] if about.event == "paused" else ())
            del self.taken[step.decision_id]
        return moved

    def reuse(self, call: Decision, found: Decision, *, with_subagent: bool) -> None:
        """Give a call the result of that one, and with it the steps of its sub-agent."""
        steps = self._tape.subagent_steps(found) if with_subagent else []
        steps = [each for each in steps if each.superseded_by in (None, found.superseded_by)]
        if call.decision_id == found.decision_id:
            self.taken |= {each.decision_id: each for each in steps}
        else:
            with self.together():
                steps = self._copy_steps(steps, {found.decision_id: call})
                self.copy_outcome(found, call)
        built_on = {link for each in steps for link in (each.parent_decision_id, *each.depends_on)}
        last = (each for each in steps if each.decision_id not in built_on and not self._tape.is_aside(each))
        self._ends[call.decision_id] = [each.decision_id for each in last]

    def copy_outcome(self, source: Decision, decision: Decision) -> None:
        settings = self._svc.settings
        self._take(self._change(lambda plan: copies.copy_outcome(plan, source, decision.decision_id, settings)))

    def record_outcome(self, decision: Decision, content: Content) -> None:
        self._take(self._svc._backend.held_outcomes.record(decision.decision_id, content))

    def begin(self, call: Decision) -> None:
        """The last step before a tool runs.

        A call that a model has just made counts as begun. One that a person corrected, or that waited for one, does
        not, so its start is marked.
        """

        def mark(plan: CachedPlan) -> None:
            self._check_alone(plan)
            stored = plan.decision(call.decision_id)
            if stored.outcome or stored.is_started != call.is_started:
                raise guard.changed_meanwhile(self._tape.plan_id, call.decision_id)
            plan.append(STARTED, call.decision_id, Content())

        self._svc._backend.held_outcomes.flush()
        if call.is_correction or not self.is_new(call):
            self._change(mark)
        else:
            self._svc._backend.read.plan(self._tape.plan_id, self._check_alone)

    def is_new(self, decision: Decision) -> bool:
        return decision.decision_id in self._written

    def finish(self) -> None:
        """Supersede what the run no longer does.

        Raises:
            StorageError: The store failed, or still does not take an outcome.
        """
        self._svc._backend.held_outcomes.flush()
        self._supersede_repeated(but=())
        tape = self._tape
        unreached = [each for each in tape.decisions.values() if each.decision_id not in self.taken]
        now = {each.decision_id: each for each in self._svc.list_decisions(tape.plan_id)}
        repeated = {each.metadata.get("replayed_from") for each in self.taken.values()}
        left = [each for each in unreached if each.decision_id in now and not now[each.decision_id].is_superseded]
        left = [each for each in left if not self._was_tried_again(each)]
        if not left and all(turn.decision_id in repeated for turn in tape.pending_user_turns()):
            return
        said = [
            each for each in tape.standing_user_turns() if each.decision_id not in self.taken
        ] + tape.pending_user_turns()
        if dropped := [guard.named(each) for each in said if each.decision_id not in repeated]:
            logger.warning("The re-run left out these turns of the user, which no longer stand: %s", ", ".join(dropped))
        question = "What did the re-run not do again?"
        self._set_aside([each.decision_id for each in left], question, "(left out of a re-run)", None)

    def abandon(self, spared: Collection[str]) -> None:
        """After a stop, leave one run standing: the recorded one wherever it is still whole, and else this one."""
        attempt = self._forks.attempt()
        self._supersede_repeated(but=attempt)
        if not self._written:
            return
        now = {each.decision_id: each for each in self._svc.list_decisions(self._tape.plan_id)}
        stood = [each for each in self._tape.decisions.values() if each.decision_id in now and not each.is_superseded]
        outdated = {each.decision_id for each in stood if now[each.decision_id].superseded_by in self._written}
        aside = [each for each in self.taken if each in attempt]
        for step in stood:
            if step.decision_id not in self.taken and not outdated.isdisjoint(
                [step.parent_decision_id, *step.depends_on]
            ):
                outdated.add(step.decision_id)
                # What a person said is still needed by the next re-run.
                is_needed = step.decision_id in spared or (is_prompt(step) and not is_subagent(step))
                aside += [] if is_needed or now[step.decision_id].is_superseded else [step.decision_id]
        if aside:
            self._set_aside(aside, "What did the stopped re-run leave?", "(a re-run that was stopped)", "abandoned")

    def _set_aside(self, ids: Collection[str], question: str, label: str, finish_reason: str | None) -> None:
        """They are superseded by a mark, which itself gives way to the run that stands."""
        plan_id, metadata = (
            self._tape.plan_id,
            TurnMetadata(event="left_out", finish_reason=finish_reason and Redacted(finish_reason)).to_metadata(),
        )
        standing = [each for each in self.taken if each not in ids]
        standing = standing or [each.decision_id for each in self._forks.rivals(None, ())]
        with self._svc.transaction():
            mark = self._svc.record_decision(
                plan_id, DecisionType.VALIDATION_RESPONSE, question, label, metadata=metadata
            )
            for decision_id in ids:
                self._supersede(decision_id, mark.decision_id)
            self._supersede(mark.decision_id, standing[-1])

    def _succeed(self, source: Decision | None, written: Decision) -> None:
        """Beyond a fork the recorded run is kept whole, in case this one is stopped."""
        is_beyond_fork = self._forks.note(written, source)
        if source and is_beyond_fork and source.decision_id not in self.taken:
            self._forks.successors[source.decision_id] = written.decision_id
        elif source:
            self._supersede(source.decision_id, written.decision_id)

    def _supersede_repeated(self, *, but: Collection[str]) -> None:
        for source_id, successor_id in self._forks.successors.items():
            if successor_id in self.taken and successor_id not in but:
                self._supersede(source_id, successor_id)

    def _supersede(self, decision_id: str, successor_id: str) -> None:
        self._change(lambda plan: copies.supersede(plan, decision_id, successor_id))

    def _was_tried_again(self, step: Decision) -> bool:
        """Whether it is a failed try at a request whose reply the run has taken over."""
        if step not in self._tape.failed_requests or not self._tape.was_passed_over(step):
            return False
        place = step.parent_decision_id, step.depends_on
        adopted = (each for each in self.taken.values() if not self.is_new(each) and self._tape.turn_of(each))
        return any((each.parent_decision_id, each.depends_on) == place for each in adopted)

    def _adopt_with_events(self, source: Decision) -> bool:
        """A person's answer is not asked for again if its tool does not run, yet later steps still rest on it."""
        if source.is_superseded:
            return False
        missing = [link for link in (source.parent_decision_id, *source.depends_on) if link and link not in self.taken]
        events = [self._tape.decisions.get(link) for link in missing]
        if not all(event and self._tape.about(event).event and self._adopt_with_events(event) for event in events):
            return False
        self.taken[source.decision_id] = source
        return True

    def _copy_steps(self, steps: Sequence[Decision], moved: dict[str, Decision]) -> list[Decision]:
        def now(decision_id: str | None) -> str | None:
            return moved[decision_id].decision_id if decision_id in moved else None

        numbers: dict[int, int] = {}
        for step in steps:
            about, turn = self._tape.about(step), self._tape.turn_of(step)
            first_id = (
                next((now(part.decision_id) for part in turn.parts if now(part.decision_id)), None) if turn else None
            )
            links: dict[str, Any] = {
                "same_turn_as": first_id,
                "waiting_calls": [numbers[each] for each in about.waiting_calls or () if each in numbers] or None,
                "answers_pause": numbers.get(about.answers_pause or -1),
                "runs_again": numbers.get(about.runs_again or -1),
                "in_place_of": numbers.get(about.in_place_of or -1),
            }
            depends_on = [link for link in map(now, step.depends_on) if link]
            reply = None
            if turn and not first_id:
                # A turn's first decision has what belongs to the whole reply, which a correction in its place lacks.
                ticket, whole = ticket_for(self._tape, turn, 0), self._tape.about(turn.first)
                reply = ticket.native if ticket.text is None else None
                links |= TurnMetadata(
                    timestamp=whole.timestamp,
                    request_secrets=whole.request_secrets,
                    request_fingerprint=whole.request_fingerprint,
                ).to_metadata()
            copy = moved[step.decision_id] = self._copy(step, now(step.parent_decision_id), depends_on, links, reply)
            numbers[step.sequence_number] = copy.sequence_number
            self.copy_outcome(step, copy)
        return [moved[step.decision_id] for step in steps]

    def _copy(
        self, source: Decision, parent_id: str | None, depends_on: Sequence[str], links: Mapping[str, Any], reply: Any
    ) -> Decision:
        settings = self._svc.settings

        def copy(plan: CachedPlan) -> Decision:
            self._check_alone(plan)
            return copies.copy_decision(plan, source, parent_id, depends_on, links, reply, settings)

        with self.together():
            written = self._take(self._change(copy))
            self._succeed(source, written)
        return written

    def _check_alone(self, plan: CachedPlan) -> None:
        """Of two re-runs at once the first to write goes on, and a correction stops both."""
        for each in plan.recorded_from(self._checked_until):
            if each.decision_id in self._written:
                continue
            about = TurnMetadata.from_metadata(each.metadata)
            is_answer = each.decision_type == DecisionType.RESPONSE and about.timestamp
            if each.call or is_answer or about.event or each.is_correction:
                raise guard.changed_meanwhile(self._tape.plan_id, each.decision_id)
        self._checked_until = plan.head.recorded

    def _take(self, decision: Decision) -> Decision:
        self.taken[decision.decision_id] = decision
        if decision.decision_id not in self._tape.decisions:
            self._written.add(decision.decision_id)
        return decision

    def _change(self, command: Callable[[CachedPlan], T]) -> T:
        return self._svc._backend.write.change(self._tape.plan_id, command)
