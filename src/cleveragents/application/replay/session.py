"""One `replay` or `rerun` block. Recorders ask it before each request and tool call, and tell it what they record.

Inside a block a recorder works on a rehearsal: an empty plan in memory, in which the run looks like a first one. So
threads, approvals and sub-agents need no rules of their own here. A re-run then writes each step into the real plan.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from re import Pattern
from typing import TYPE_CHECKING, Any

from cleveragents.application.conversation.mapping import is_subagent
from cleveragents.application.conversation.waiting import pause_holding
from cleveragents.application.replay.canonical import Canonicaliser
from cleveragents.application.replay.effects import Effects
from cleveragents.application.replay.replies import Replies
from cleveragents.application.replay.retake import Retake
from cleveragents.application.replay.safeguards import Safeguards
from cleveragents.application.replay.tape import Tape, Turn
from cleveragents.application.replay.tickets import GivenResult, Ticket, result_of, ticket_for
from cleveragents.codec import encoding
from cleveragents.domain.journal import Content
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.turn import NOT_STARTED, STOPPED, TurnMetadata
from cleveragents.domain.texts import Redacted

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService


class Session:
    """Safe to share between threads. A `Decision` that a method takes is the rehearsal's, unless it is a `source`.

    Attributes:
        rehearsal: The service that recorders work on.
        may_go_live: Whether this is a re-run.
        lock: Held while it decides or writes.
        failure: The first refusal. Every later request and call gets it too, and it leaves the block.
    """

    def __init__(
        self,
        svc: DecisionService,
        rehearsal: DecisionService,
        tape: Tape,
        ignore: Sequence[Pattern[str]],
        *,
        may_go_live: bool,
        keep: Collection[str],
        repeat: Collection[str],
    ) -> None:
        self.svc, self.rehearsal, self.tape, self.plan_id = svc, rehearsal, tape, tape.plan_id
        self.may_go_live = may_go_live
        self.failure: Exception | None = None
        self.lock = threading.RLock()
        self._is_over = self._has_left_path = False
        self._canonical = Canonicaliser(ignore)
        self._replies = Replies(tape, filter(self._is_reusable, tape.turns), self._canonical, svc.get_context)
        self._effects = Effects(tape, self._canonical, lambda call: bool(pause_holding(svc, call)), keep, repeat)
        self._safeguards = Safeguards(tape, keep)
        self._retake = Retake(svc, tape)
        self._sources: dict[str, Decision] = {}  # By the rehearsal's id, the recorded decision that it repeats.
        self._placed: dict[str, str] = {}  # By the rehearsal's id, the id in the real plan.
        self._ran: dict[str, bool] = {}  # By the rehearsal's id, whether the model or the tool really ran for it.
        self._verdicts: dict[str, Decision | None] = {}  # Likewise, the call whose result it got, or None if it ran.
        self._unclaimed: dict[bytes, list[Decision]] = defaultdict(list)  # What is no part of a model's reply.
        for decision in sorted(tape.decisions.values(), key=lambda each: each.is_superseded):
            if not tape.turn_of(decision) and (tape.is_latest(decision) or self._was_corrected(decision)):
                self._unclaimed[self._likeness(decision)].append(decision)

    def stop(self, error: Exception) -> Exception:
        """Fail the block. Returns the error to raise, which is the first that it met."""
        with self.lock:
            self.failure = self.failure or error
            return self.failure

    def reply_to(self, requests: Sequence[bytes], secrets: Collection[int], *, has_history: bool) -> Ticket:
        """Answer any one of these stored forms of a request, as when several models may be asked."""
        with self._deciding():
            for find in (self._replies.exact, self._replies.equal):
                for at, request in enumerate(requests):
                    if turn := find(request, secrets):
                        return self._give(turn, at)
            failed = self._replies.failure(requests[0])
            if failed and failed.outcome and self.tape.was_passed_over(failed):
                return Ticket(failure=failed.outcome.error or "")
            if has_history and self._replies.is_continued_by(requests[0]):
                raise self._safeguards.old_thread()
            if not self.may_go_live:
                raise self._replies.divergence(requests[0])
            self._safeguards.check_request(requests[0])
            return Ticket()

    def result_for(self, call: Decision) -> GivenResult | None:
        """What a call that is about to start is given. With None its tool is to run, and the plan says so."""
        with self.lock:
            # It is decided once, so a tool that stopped for a person in this block may go on.
            if call.decision_id not in self._verdicts:
                with self._deciding():
                    self._verdicts[call.decision_id] = self._verdict(call)
            found = self._verdicts[call.decision_id]
            self._ran[call.decision_id] = found is None
            return result_of(self.tape, found) if found else None

    def source_of(self, call: Decision) -> Decision | None:
        """The recorded call that this one repeats."""
        return self._sources.get(call.decision_id)

    @contextmanager
    def together(self) -> Iterator[None]:
        """One commit in the real plan for the decisions of one turn."""
        with self.lock:
            counts = [(notes, len(notes)) for notes in (self._placed, self._sources, self._ran)]
            try:
                with self._retake.together() if self.may_go_live else nullcontext():
                    yield
            except BaseException:
                for notes, count in counts:
                    for decision_id in list(notes)[count:]:
                        del notes[decision_id]
                raise

    def record(self, fields: Mapping[str, Any], source: Decision | None, *, is_models: bool) -> Decision:
        """Record in the rehearsal, and in a re-run in the plan too. `fields` are for `record_decision`."""
        has_details = "event" in fields["metadata"]
        with self.lock, self.rehearsal.transaction() if self.may_go_live else nullcontext():
            rehearsed = self.rehearsal.record_decision(
                self.plan_id, **{**fields, "context": fields["context"] if has_details else None}
            )
            if self._is_over or (self.failure and not is_models):
                return rehearsed  # How the framework reports a refusal is no part of the run.
            with self._refusing():
                source = source if is_models else self._source_of(rehearsed)
            if self.may_go_live:
                self._placed[rehearsed.decision_id] = self._place(rehearsed, fields, source).decision_id
            if source:
                self._sources[rehearsed.decision_id] = source
                if not is_models:
                    self._unclaimed[self._likeness(source)].remove(source)
            if is_models:
                self._ran[rehearsed.decision_id] = source is None
            return rehearsed

    def record_outcome(self, decision_id: str, content: Content) -> Decision:
        """If this raises `StorageError`, the outcome is held."""
        with self.lock:
            done = self.rehearsal._backend.write.record_outcome(decision_id, content)
            if decision_id not in self._placed:
                return done
            if decision_id not in self._verdicts:
                self._settle(done, content)
            elif self._ran[decision_id]:
                self._retake.record_outcome(self._real(done), self._saying(STOPPED) if self._was_cut(done) else content)
            return done

    def decisions(self, *, ran: bool) -> list[Decision]:
        """The plan's replies and calls for which something really ran in this block, or those for which nothing did."""
        with self.lock:
            own = [each for each, has_run in self._ran.items() if has_run == ran]
            if not self.may_go_live:
                return [self._sources[each] for each in own if each in self._sources]
            return [self.svc.get_decision(self._placed[each]) for each in own if each in self._placed]

    def close(self, *, is_complete: bool) -> None:
        """`is_complete` is whether the block's own code came to its end."""
        with self.lock:
            self._is_over = True
            if self.failure or not is_complete:
                self._mark_unstarted()
            elif not self.rehearsal.count_decisions(self.plan_id):
                raise self._safeguards.nothing_ran()
            elif self.may_go_live:
                self._retake.finish()
            elif unused := self._replies.unused():
                raise self._safeguards.ended_early(unused)

    @contextmanager
    def _deciding(self) -> Iterator[None]:
        with self.lock, self._refusing():
            if self._is_over:
                raise self._safeguards.block_has_ended()
            if self.failure:
                raise self.failure
            yield

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.stop(error)
            raise

    def _is_reusable(self, turn: Turn) -> bool:
        """A re-run asks again for a reply that a crash cut short, or of which only a redacted form was kept."""
        if not self.may_go_live or any(part.is_correction for part in turn.parts):
            return True
        first = self.tape.about(turn.first)
        is_cut = first.finish_reason == "abandoned" and not self.tape.was_carried_on_from(turn.first)
        return not (is_cut or first.redacted_text or any(self.tape.about(part).secrets for part in turn.parts))

    def _give(self, turn: Turn, request: int) -> Ticket:
        self._replies.use(turn)
        for part in turn.parts:
            self._note_repeated(part)
            self._safeguards.note_reply(turn, part)
        return ticket_for(self.tape, turn, request)

    def _note_repeated(self, source: Decision) -> None:
        is_open = source.is_correction and not self.tape.was_carried_on_from(source)
        self._has_left_path |= is_open or source.is_superseded

    def _verdict(self, call: Decision) -> Decision | None:
        made, own = call.call, self._sources.get(call.decision_id)
        assert made
        secrets = TurnMetadata.from_metadata(call.metadata).secrets or ()
        if self.may_go_live:
            found = self._effects.for_rerun(made, secrets, own, has_left_path=self._has_left_path)
        else:
            found = self._effects.for_replay(made, secrets, own)
        if found:
            self._reuse(call, found)
        else:
            self._safeguards.check_call()
            self._retake.begin(self._without_result(call))
        return found

    def _reuse(self, call: Decision, found: Decision) -> None:
        self._effects.use(found)
        self._safeguards.note_result(found)
        is_same_call = self._likeness(found) == self._likeness(call)
        for step in self.tape.subagent_steps(found) if is_same_call else ():
            if turn := self.tape.turn_of(step):
                self._replies.use(turn)
            self._effects.use(step)
        if self.may_go_live:
            is_own = self._placed[call.decision_id] == found.decision_id
            self._retake.reuse(found if is_own else self._without_result(call), found, with_subagent=is_same_call)

    def _source_of(self, rehearsed: Decision) -> Decision | None:
        """The recorded prompt, event or further call that this one repeats."""
        secrets = set(TurnMetadata.from_metadata(rehearsed.metadata).secrets or ())
        alike = self._unclaimed[self._likeness(rehearsed)]
        alike = [each for each in alike if secrets <= set(self.tape.about(each).secrets or ())]
        parent = self._sources.get(rehearsed.parent_decision_id or "")

        def has_same_parent(recorded: Decision) -> bool:
            above = self.tape.decisions.get(recorded.parent_decision_id or "")
            return (above and self.tape.latest(above)) is (parent and self.tape.latest(parent))

        # One that stands elsewhere is still to be reached, and a person's answer to another call is no repetition.
        may_move = "event" not in rehearsed.metadata
        alike = [each for each in alike if has_same_parent(each) or (may_move and each.is_superseded)]
        source = min(alike, key=lambda each: (not self.tape.is_latest(each), not has_same_parent(each)), default=None)
        if source and not self.tape.is_latest(source):
            correction = self.tape.latest(source)
            is_due = not correction.is_superseded or correction in self.tape.pending_user_turns()
            if not (is_due and correction in self._unclaimed[self._likeness(correction)]):
                return None
            raise self._safeguards.correction_ignored(correction)
        if source and not self.tape.is_aside(source):
            self._note_repeated(source)
            self._safeguards.note_prompt(source, secrets)
        return source

    def _was_corrected(self, decision: Decision) -> bool:
        return not decision.call and self.tape.latest(decision).is_correction

    def _likeness(self, decision: Decision) -> bytes:
        if call := decision.call:
            return self._canonical.call(call.name, call.arguments)
        # A user's turn is the same whether it begins a conversation or carries one on.
        is_users = decision.decision_type in (DecisionType.PROMPT_DEFINITION, DecisionType.USER_INTERVENTION)
        kind = decision.metadata.get("event") or ("user" if is_users else decision.decision_type)
        return self._canonical.call("", [kind, decision.chosen_option])

    def _place(self, rehearsed: Decision, fields: Mapping[str, Any], source: Decision | None) -> Decision:
        parent_id = self._placed.get(rehearsed.parent_decision_id or "")
        depends_on = [self._placed[each] for each in rehearsed.depends_on if each in self._placed]
        links = self._links(rehearsed)
        if source and self._retake.adopt(source, parent_id, depends_on, links):
            return source
        if not (source or self.tape.is_aside(rehearsed)):
            self._has_left_path |= self._retake.branches_off(parent_id, depends_on)
        own = {"parent_decision_id": parent_id, "depends_on": depends_on, "metadata": fields["metadata"] | links}
        if parent_id is None and isinstance(self.tape.thread, str):
            own["metadata"] = fields["metadata"] | TurnMetadata(thread=Redacted(self.tape.thread)).to_metadata()
        return self._retake.write({**fields, **own}, source)

    def _links(self, rehearsed: Decision) -> dict[str, Any]:
        """The metadata that names other decisions, in the real plan's terms."""

        def number(in_rehearsal: int) -> int:
            (earlier,) = self.rehearsal.list_decisions(self.plan_id, after=in_rehearsal - 1, limit=1)
            return self._real(earlier).sequence_number

        about = TurnMetadata.from_metadata(rehearsed.metadata)
        return TurnMetadata(
            same_turn_as=about.same_turn_as and Redacted(self._placed[about.same_turn_as]),
            waiting_calls=about.waiting_calls and [*map(number, about.waiting_calls)],
            answers_pause=about.answers_pause and number(about.answers_pause),
        ).to_metadata()

    def _real(self, rehearsed: Decision) -> Decision:
        return self._retake.taken[self._placed[rehearsed.decision_id]]

    def _without_result(self, call: Decision) -> Decision:
        real = self._real(call)
        if real.outcome or self._effects.may_have_begun(real):
            real = self._retake.renew(real)
            self._placed[call.decision_id] = real.decision_id
        return real

    def _settle(self, done: Decision, content: Content) -> None:
        """An outcome for which no tool of the program's was started, such as a rejection or a provider's result."""
        real, source, now = self._real(done), self._sources.get(done.decision_id), done.outcome
        then = source.outcome if source else None
        is_same = bool(then and now and (then.success, then.result, then.error) == (now.success, now.result, now.error))
        if source and not is_same and self.tape.about(source).corrected == "result" and not self.failure:
            raise self.stop(self._safeguards.result_not_given(source))
        if real.outcome and (is_same or not real.call):
            return
        if source and is_same:
            self._retake.copy_outcome(source, real)
        elif not self.failure:
            self._retake.record_outcome(self._without_result(done), content)

    def _was_cut(self, call: Decision) -> bool:
        """Whether a refusal has ended its sub-agent. What the framework made of that is not the tool's result."""
        if not self.failure:
            return False
        later = self.rehearsal.list_decisions(self.plan_id, after=call.sequence_number)
        tasks = {
            each.decision_id for each in later if each.parent_decision_id == call.decision_id and is_subagent(each)
        }
        answered = {each.parent_decision_id for each in later if each.decision_type == DecisionType.RESPONSE}
        return bool(tasks) and not (tasks <= answered and call.outcome and call.outcome.success)

    def _mark_unstarted(self) -> None:
        """A call with no outcome is taken to have begun, so those that certainly did not are given one."""
        for decision_id in [each for each in self._placed if each not in self._verdicts]:
            rehearsed = self.rehearsal.get_decision(decision_id)
            real = self._real(rehearsed)
            is_unstarted = real.call and not (real.outcome or real.is_correction) and self._retake.is_new(real)
            if is_unstarted and not pause_holding(self.rehearsal, rehearsed):
                self._retake.record_outcome(real, self._saying(NOT_STARTED))

    def _saying(self, words: str) -> Content:
        return encoding.outcome_content(None, Redacted(words), None, self.svc.settings)
