"""The three kinds of step: a choice, an action and a question to a person."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.runs import answers, arguments, workers
from cleveragents.application.runs.attempts import Attempt, StepCall
from cleveragents.application.runs.functions import Function, examined
from cleveragents.application.runs.results import ResultType
from cleveragents.application.runs.scope import Scope
from cleveragents.application.runs.state import RunState
from cleveragents.application.runs.stored import Footprint, StoredAttempt
from cleveragents.codec import encoding, json_data
from cleveragents.domain.arguments import check_non_blank
from cleveragents.domain.errors import (
    BusinessRuleViolation,
    CleverAgentsError,
    DecisionNotFoundError,
    StorageError,
    UnrecordedOutcomeError,
    ValidationError,
    WaitingError,
)
from cleveragents.domain.ids import new_id
from cleveragents.domain.journal import Content
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import NEVER_STARTED
from cleveragents.domain.models.core.steps import Choice, Step, Unavailable
from cleveragents.domain.settings import LARGEST_VALUE, Settings
from cleveragents.domain.texts import Redacted, RedactedJson

NO_ANSWER_YET = "(waiting for an answer)"


def _examined(state: RunState, key: str, function: Callable[..., Any], passed: list[Step[Any]], *work: str) -> Function:
    if not callable(function):
        raise ValidationError(f"step {key!r} needs a function, not {type(function).__name__}")
    found = examined(function, passed, state.settings.max_nesting)
    return found._replace(identity=[*work, *found.identity])


class Deciding(Attempt):
    """A choice, which is recorded after its function returns."""

    records_intent = False

    def __init__(self, state: RunState, call: StepCall, function: Callable[..., Any], question: str) -> None:
        self.question = check_non_blank(question, "question")
        passed: list[Step[Any]] = []
        super().__init__(state, call, _examined(state, call.key, function, passed, "decide", self.question), passed)

    def finish(self, result: Any) -> Step[Any]:
        with self.running():
            result = result.value if isinstance(result, Step) else result
        if not isinstance(result, Choice):
            result = Choice(check_non_blank(result, f"the result of step {self.key!r}, a str or a Choice,"))
        footprint = self.footprint()
        place = self.place_after(footprint)
        place = place._replace(reads=[*place.reads, *footprint.inner])
        kind = DecisionType.STRATEGY_CHOICE
        if step := self.settle(lambda plan: self.record(plan, kind, self.question, result, place, footprint)):
            return step
        assert self.decision
        return self.hand_out(result.option, self.decision, reused=False)

    def matches_old_record(self, decision: Decision) -> bool:
        redactor = self.redactor
        questions = self.question, redactor.whole(self.question), redactor.text(self.question)
        return decision.decision_type is DecisionType.STRATEGY_CHOICE and decision.question in questions


class Acting(Attempt):
    """An action, whose intent is recorded before its function is called, and its outcome after."""

    records_intent = True

    def __init__(self, state: RunState, call: StepCall, function: Callable[..., Any], irreversible: bool) -> None:
        self.irreversible = bool(irreversible)
        passed: list[Step[Any]] = []
        found = _examined(state, call.key, function, passed, "act")
        self.result_type = ResultType(function)
        self._own_id = new_id()
        super().__init__(state, call, found, passed)

    def next_id(self) -> str:
        return self._own_id

    def begin(self) -> Step[Any] | None:
        step = super().begin()
        if step is None:
            assert self.decision
            self.state.backend.cache.remember(self.decision.decision_id, self.state.plan_id)
            self.scope = Scope(self.decision.decision_id)
            self._started_at = datetime.now(UTC)
        return step

    def start(self, plan: CachedPlan) -> Decision:
        # Before the commit, so that nobody can find the decision and take it for one that was cut off.
        workers.running.add(self._own_id)
        return self._paused(plan) or self.record(
            plan,
            DecisionType.TOOL_INVOCATION,
            Redacted(f"Step {self.redactor.text(self.key)}"),
            Choice(self.function.name),
            self.place,
            step_worker=workers.this_worker() if self.irreversible else None,
        )

    def finish(self, result: Any) -> Step[Any]:
        settings, returned = self.state.settings, list[Step[Any]]()
        is_withheld = False
        try:
            result = arguments.resolved(result, returned, settings.max_nesting)
        except BusinessRuleViolation:
            is_withheld = True  # It holds a step whose value is stored only in a masked form.
        except Exception:
            pass  # It contains itself or cannot be looked into, and is kept as far as it can be.
        for step in returned:
            self.scope.note_read(step.decision)
        kept = self.result_type.kept(result, settings)
        footprint = self.footprint().model_copy(update={"types": kept.notes})
        data = RedactedJson(json_data.encode(kept.data, "result", Settings(), LARGEST_VALUE))
        content = self._outcome(True, None if kept.data is None else data, None, footprint, not kept.is_whole)
        assert self.decision
        if is_withheld:
            kept = kept._replace(value=Unavailable(self.key, self.decision.decision_id))
        try:
            decision = self.state.backend.held_outcomes.record(self.decision.decision_id, content)
        except (StorageError, BusinessRuleViolation, DecisionNotFoundError) as error:
            raise self._unrecorded(error, kept.value) from None
        if self.place_after(footprint) != self.place:
            decision = self._linked_to_its_reads(decision, footprint)
        return self.hand_out(kept.value, decision, reused=False)

    def fail(self, error: Exception) -> None:
        assert self.decision
        self.footprint()
        if isinstance(error, WaitingError):
            return  # It has not failed: it goes on once the person has answered.
        try:
            self.state.backend.held_outcomes.record(self.decision.decision_id, self._outcome(False, None, error))
        except CleverAgentsError as problem:
            error.add_note(f"Step {self.key!r} could not be recorded as failed just now: {problem}")

    def cancel(self) -> None:
        assert self.decision
        content = self._outcome(False, None, Redacted(NEVER_STARTED))
        with suppress(StorageError):  # It is held, and the caller has gone.
            self.state.backend.held_outcomes.record(self.decision.decision_id, content)

    def abandon(self) -> None:
        self.state.backend.held_outcomes.expect(self._own_id)

    def end(self) -> None:
        # A held outcome is on its way, so until it is there the step counts as running.
        self.state.backend.held_outcomes.stop_expecting(self._own_id, partial(workers.running.discard, self._own_id))

    def value_of(self, attempt: StoredAttempt) -> Any:
        return self.result_type.revived(attempt.data, attempt.footprint.types)

    def matches_old_record(self, decision: Decision) -> bool:
        names = self.function.name, self.redactor.whole(self.function.name)
        is_action = decision.decision_type is DecisionType.TOOL_INVOCATION
        return is_action and (decision.is_correction or decision.chosen_option in names)

    def _paused(self, plan: CachedPlan) -> Decision | None:
        """The attempt that stopped to ask a person, so that asking again records nothing more."""
        history = self.state.history
        known = history.attempts(self.prints.key)
        last = history.stored(plan, known[-1].decision_id) if known and not self.irreversible else None
        if last is None or last.decision.outcome or last.decision.is_correction or self.difference_from(plan, last):
            return None
        return last.decision if self.place.holds(last) and self._has_asked(plan, last.decision) else None

    def _has_asked(self, plan: CachedPlan, outer: Decision) -> bool:
        for around in self.state.history.asked_inside:
            while around is not None and around != outer.decision_id:
                around = plan.node(around).parent_decision_id
            if around is not None:
                return True
        return False

    def _outcome(
        self, success: bool, result: Any, error: Any, footprint: Footprint | None = None, is_altered: bool = False
    ) -> Content:
        # The result has been held to the service's limit already, and a message must always fit.
        return encoding.outcome_content(
            success,
            result,
            self.redactor.error(error),
            Settings.widest(),
            started_at=self._started_at,
            ended_at=max(datetime.now(UTC), self._started_at),
            native_result=footprint and footprint.as_native(),
            is_altered=is_altered,
        )

    def _linked_to_its_reads(self, decision: Decision, footprint: Footprint) -> Decision:
        """The function read values that the step was not known to rest on when its intent was recorded."""

        def relink(plan: CachedPlan) -> Decision:
            done = self.state.history.stored(plan, decision.decision_id)
            if done is None or done.decision.is_superseded:
                return decision
            return self.carry(plan, done, self.place_after(footprint), footprint)

        try:
            return self.state.write(relink)
        except (StorageError, BusinessRuleViolation):
            return decision  # The outcome is safe, and the next run adds the links.

    def _unrecorded(self, cause: CleverAgentsError, value: Any) -> UnrecordedOutcomeError:
        assert self.decision
        decision_id = self.decision.decision_id
        is_held = isinstance(cause, StorageError) and not self.state.backend.held_outcomes.is_closed
        fate = "It is held, and recorded as soon as the store takes it" if is_held else "It cannot be recorded here"
        reason = str(cause).replace("; nothing was changed", "")
        return UnrecordedOutcomeError(
            f"step {self.key!r} ran and succeeded, but its outcome was not recorded for decision {decision_id}. "
            f"{fate}; this error's .result has it. The cause: {reason}",
            decision_id,
            value,
        )


class Asking(Attempt):
    """A question that a person answers. It has no function."""

    records_intent = True

    def __init__(self, state: RunState, call: StepCall, question: str, options: Sequence[str]) -> None:
        self.question = check_non_blank(question, "question")
        if isinstance(options, str) or not isinstance(options, Sequence):
            raise ValidationError('options must be a list of texts, such as ["approve", "reject"]')
        self.options = [check_non_blank(option, "each option") for option in options]
        super().__init__(state, call, Function(str, "ask", None, ["ask", self.question, self.options]), [])

    def answer(self) -> Step[str]:
        """The answer, or else a `WaitingError`."""
        if step := self.begin():
            return step
        assert self.decision
        decision_id = self.decision.decision_id
        raise WaitingError(
            f"step {self.key!r} waits for an answer; give it with answer({decision_id!r}, ...) or "
            "`cleveragents answer`, then run the plan again",
            decision_id,
        )

    def start(self, plan: CachedPlan) -> Decision:
        history = self.state.history
        known = history.attempts(self.prints.key)
        last = history.stored(plan, known[-1].decision_id) if known else None
        # Somebody may hold the question's id, so new links do not replace it. Its answer gets them when it is reused.
        place = self.place._replace(sources=[], reads=[])
        if last and last.step.awaits_answer and place.holds(last) and not self.difference_from(plan, last):
            return last.decision
        choice = Choice(NO_ANSWER_YET, self.options)
        is_masked = any(self.redactor.text(option) != option for option in self.options)
        prints = [answers.option_fingerprint(self.state.plan_id, each) for each in self.options] if is_masked else None
        kind = DecisionType.VALIDATION_RESPONSE
        return self.record(
            plan, kind, self.question, choice, self.place, awaits_answer=True, option_fingerprints=prints
        )

    def finish(self, result: Any) -> Step[Any]:
        raise TypeError("a question has no function")

    def can_restore(self, attempt: StoredAttempt) -> bool:
        return attempt.is_whole or attempt.step.option_number is not None

    def value_of(self, attempt: StoredAttempt) -> Any:
        number = attempt.step.option_number
        return attempt.decision.chosen_option if number is None else self.options[number]

    def matches_old_record(self, decision: Decision) -> bool:
        return False
