"""One `replay` or `rerun` block. Recorders ask it before each request and tool call, and tell it what they record.

Inside a block a recorder works on a rehearsal: an empty plan in memory, in which the run looks like a first one. So
threads, approvals and sub-agents need no rules of their own here. A re-run then writes each step into the real plan.
"""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from re import Pattern
from typing import TYPE_CHECKING, Any

from cleveragents.application.conversation.waiting import pause_holding
from cleveragents.application.replay.canonical import Canonicaliser
from cleveragents.application.replay.effects import Effects
from cleveragents.application.replay.mirror import Mirror, have_same_outcome
from cleveragents.application.replay.open_corrections import OpenCorrections
from cleveragents.application.replay.program_steps import ProgramSteps
from cleveragents.application.replay.replies import Replies
from cleveragents.application.replay.restoring import Restorer
from cleveragents.application.replay.safeguards import Safeguards
from cleveragents.application.replay.tape import Tape, Turn
from cleveragents.application.replay.tickets import GivenResult, Ticket
from cleveragents.application.secrets import RequestSecrets
from cleveragents.domain.journal import Content
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.turn import NOT_STARTED, STOPPED, TurnMetadata

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

_NOT_REACHED = (
    "the program did not come to that step. Give the agent all of user_turns. If a tool's own code made the call, "
    "correct that tool's result instead"
)


class Session:
    """Safe to share between threads. A `Decision` that a method takes is the rehearsal's, unless it is a `source`.

    Attributes:
        rehearsal: The service that recorders work on.
        may_go_live: Whether this is a re-run.
        repeat: The tools that may run again.
        originals: The secrets that the running program has shown, which are put back into what is on record.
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
        self.may_go_live, self.repeat = may_go_live, repeat
        self.failure: Exception | None = None
        self.lock = threading.RLock()
        self._is_over = self._has_left_path = self._has_gone_live = False
        self._canonical = Canonicaliser(ignore)
        self._restorer = Restorer(tape)
        self.originals = self._restorer.originals
        self._replies = Replies(
            tape, filter(self._is_reusable, tape.turns), self._canonical, svc.get_context, self._may_give
        )
        self._effects = Effects(
            tape, self._canonical, lambda call: bool(pause_holding(svc, call)), self._restorer.is_whole, keep, repeat
        )
        self._safeguards = Safeguards(tape, keep)
        self._corrections = OpenCorrections(tape)
        self._steps = ProgramSteps(tape, self._canonical, self._safeguards, rehearsal)
        self._mirror = Mirror(svc, rehearsal, tape, self._effects.may_have_begun) if may_go_live else None
        self._sources: dict[str, Decision] = {}  # By the rehearsal's id, the recorded decision that it repeats.
        self._ran: dict[str, bool] = {}  # By the rehearsal's id, whether the model or the tool really ran for it.
        self._verdicts: dict[str, Decision | None] = {}  # Likewise, the call whose result it got, or None if it ran.

    def stop(self, error: Exception) -> Exception:
        """Fail the block. Returns the error to raise, which is the first that it met."""
        with self.lock:
            self.failure = self.failure or error
            return self.failure

    def reply_to(
        self, requests: Sequence[bytes], secrets: RequestSecrets, after: Sequence[str], *, has_history: bool
    ) -> Ticket:
        """Answer any one of these stored forms of a request, as when several models may be asked.

        `after` are the ids of the rehearsal's decisions on which the reply will rest.
        """
        with self._deciding():
            for find in (self._replies.exact, self._replies.equal):
                for at, request in enumerate(requests):
                    if turn := find(request, secrets, may_hold_placeholders=not self._has_gone_live):
                        self._safeguards.check_reuse(request)
                        return self._give(turn, at)
            failed = self._replies.failure(requests[0])
            if failed and failed.outcome and self.tape.was_passed_over(failed):
                return Ticket(failure=failed.outcome.error or "")
            if has_history and not self._has_gone_live and self._replies.is_continued_by(requests[0]):
                raise self._safeguards.old_thread()
            if not self.may_go_live:
                raise self._replies.divergence(requests[0])
            if lost := self._correction_after(after):
                problem = (
                    "a request before it is not as recorded; see the error's diff. Undo that change, or pass over "
                    "text such as a clock with ignore="
                )
                raise self._corrections.refusal(lost, problem, self._replies.divergence(requests[0]).diff)
            self._safeguards.check_request(requests[0])
            self.svc._backend.held_outcomes.flush()  # A reply that the store cannot take would be paid for twice.
            self._has_gone_live = True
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
            return self._restorer.result(found) if found else None

    def enter_if_paused(self, call: Decision) -> None:
        """Before `result_for`, let a tool run whose sub-agent waited for a person, so that it waits again."""
        with self._deciding():
            own = self._sources.get(call.decision_id)
            if not call.call or call.decision_id in self._verdicts or (own and self._effects.may_have_begun(own)):
                return
            found = self._effects.equal(call.call, self.tape.about(call).secrets or (), own) or own
            if found and any(self.tape.about(step).event == "paused" for step in self.tape.subagent_steps(found)):
                self._effects.use(found)
                self._let_run(call)

    def answered_differently(self, call: Decision) -> None:
        """Take back a call's result, since it came of another answer to the tool's own question. The tool runs."""
        with self._deciding():
            found = self._verdicts[call.decision_id]
            if found and not (self._mirror and found.metadata["tool"] in self.repeat):
                raise self._safeguards.other_answer(found, may_go_live=self.may_go_live)
            self._let_run(call)

    def runs(self, call: Decision) -> bool:
        """Whether it has been decided that the call's tool runs."""
        return self._ran.get(call.decision_id, False) and call.decision_id in self._verdicts

    def source_of(self, call: Decision) -> Decision | None:
        """The recorded call that this one repeats."""
        return self._sources.get(call.decision_id)

    @contextmanager
    def together(self) -> Iterator[None]:
        """One commit in the real plan for the decisions of one turn."""
        with self.lock:
            counts = [(notes, len(notes)) for notes in (self._sources, self._ran)]
            try:
                with self._mirror.together() if self._mirror else nullcontext():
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
            if self._mirror:
                self._mirror.place(rehearsed, fields, source)
            if source:
                self._sources[rehearsed.decision_id] = source
                if not is_models:
                    self._steps.use(source)
            if is_models:
                self._ran[rehearsed.decision_id] = source is None
            return rehearsed

    def record_outcome(self, decision_id: str, content: Content) -> Decision:
        """If this raises `StorageError`, the outcome is held."""
        with self.lock:
            done = self.rehearsal._backend.write.record_outcome(decision_id, content)
            if not (self._mirror and decision_id in self._mirror.placed):
                return done
            if decision_id not in self._verdicts:
                self._settle(self._mirror, done, content)
            elif self._ran[decision_id]:
                self._mirror.record_result(done, content, self.failure)
            return done

    def decisions(self, *, ran: bool) -> list[Decision]:
        """The plan's replies and calls for which something really ran in this block, or those for which nothing did."""
        with self.lock:
            own = [each for each, has_run in self._ran.items() if has_run == ran]
            if not self._mirror:
                return [self._sources[each] for each in own if each in self._sources]
            placed = self._mirror.placed
            return [self.svc.get_decision(placed[each]) for each in own if each in placed]

    def close(self, *, is_complete: bool) -> None:
        """`is_complete` is whether the block's own code came to its end."""
        with self.lock:
            self._is_over = True
            if self.failure or not is_complete:
                if self._mirror:
                    self._mirror.stop(self._verdicts, self._corrections.ids())
            elif not self.rehearsal.count_decisions(self.plan_id):
                raise self._safeguards.nothing_ran()
            elif self._mirror and (lost := self._corrections.ids()):
                self._mirror.stop(self._verdicts, lost)
                raise self._corrections.refusal(lost[0], _NOT_REACHED)
            elif self._mirror:
                self._mirror.finish()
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
        """A re-run asks again for a reply that a crash cut short."""
        if not self.may_go_live or any(part.is_correction for part in turn.parts):
            return True
        first = self.tape.about(turn.first)
        is_cut = first.finish_reason == "abandoned" and not self.tape.was_carried_on_from(turn.first)
        return not is_cut

    def _may_give(self, turn: Turn) -> bool:
        """Nothing may go live after a reply that keeps a placeholder. Where something must, the model is asked anew."""
        if not (self.may_go_live and (redacted := self._restorer.reply(turn, 0).redacted)):
            return True
        if self._corrections.needs(turn) or any(part.is_correction for part in turn.parts):
            return True
        if (
            self._has_gone_live
            or not turn.stands
            or any(part.call and part.call.name in self.repeat for part in redacted)
        ):
            return False
        return bool(self._corrections.ids()) or self.tape.has_come_to_an_end()

    def _give(self, turn: Turn, request: int) -> Ticket:
        if self.may_go_live and (lost := self._corrections.passed_by(turn)):
            raise self._corrections.refusal(lost, _NOT_REACHED)
        self._replies.use(turn)
        for part in turn.parts:
            self._note_repeated(part)
        ticket, redacted = self._restorer.reply(turn, request)
        self._safeguards.note_reply(turn, redacted)
        return ticket

    def _correction_after(self, rehearsed_ids: Sequence[str]) -> str | None:
        """The id of an open correction that the recorded run came to from this point, and this one has not."""
        if not self._corrections.ids():
            return None
        ahead, seen, recorded = list(rehearsed_ids), set(), []
        while ahead:
            if (decision_id := ahead.pop()) in seen:
                continue
            seen.add(decision_id)
            step = self.rehearsal.get_decision(decision_id)
            if decision_id in self._sources and "event" not in step.metadata:
                recorded.append(self._sources[decision_id])
            else:
                ahead += filter(None, [step.parent_decision_id, *step.depends_on])
        return self._corrections.resting_on(recorded)

    def _note_repeated(self, source: Decision) -> None:
        self._corrections.reach(source)
        is_open = source.is_correction and not self.tape.was_carried_on_from(source)
        # A refusal is no crash, so the next re-run asks about each tool as the refused one would have.
        was_refused = source.outcome is not None and source.outcome.result in (NOT_STARTED, STOPPED)
        self._has_left_path |= is_open or was_refused or source.is_superseded

    def _verdict(self, call: Decision) -> Decision | None:
        made, own = call.call, self._sources.get(call.decision_id)
        assert made
        secrets = TurnMetadata.from_metadata(call.metadata).secrets or ()
        if self._mirror:
            has_left_path = self._has_left_path or self._mirror.has_branched_off
            found = self._effects.for_rerun(made, secrets, own, has_left_path=has_left_path)
        else:
            found = self._effects.for_replay(made, secrets, own)
        if found:
            self._reuse(call, found)
        else:
            self._let_run(call)
        return found

    def _let_run(self, call: Decision) -> None:
        if self._mirror:
            if call.decision_id not in self._sources and (lost := self._correction_after([call.decision_id])):
                raise self._corrections.refusal(
                    lost, f"a call to {call.metadata['tool']!r} before it is not as recorded"
                )
            self._safeguards.check_call(self._sources.get(call.decision_id))
            self._mirror.begin(call)
            self._has_gone_live = True
        self._verdicts[call.decision_id], self._ran[call.decision_id] = None, True

    def _reuse(self, call: Decision, found: Decision) -> None:
        self._effects.use(found)
        self._corrections.reach(found)
        if not self._restorer.is_whole(found):
            self._safeguards.note_result(found)
        is_same_call = self._steps.likeness(found) == self._steps.likeness(call)
        for step in self.tape.subagent_steps(found) if is_same_call else ():
            if turn := self.tape.turn_of(step):
                self._replies.use(turn)
            self._effects.use(step)
            self._corrections.reach(step)
        if self._mirror:
            self._mirror.reuse(call, found, with_subagent=is_same_call)

    def _source_of(self, rehearsed: Decision) -> Decision | None:
        source = self._steps.source_of(rehearsed, self._sources.get(rehearsed.parent_decision_id or ""))
        if source and not self.tape.is_aside(source):
            self._note_repeated(source)
        return source

    def _settle(self, mirror: Mirror, done: Decision, content: Content) -> None:
        source = self._sources.get(done.decision_id)
        is_corrected = source and self.tape.about(source).corrected == "result"
        if source and is_corrected and not (have_same_outcome(source, done) or self.failure):
            raise self.stop(self._safeguards.result_not_given(source))
        mirror.settle(done, content, source, is_refused=bool(self.failure))
