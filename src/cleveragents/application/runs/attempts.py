"""One attempt at a step: whether it can be reused or may run, and what is recorded of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

from cleveragents.application.redaction import Redactor
from cleveragents.application.runs.history import StepHistory, StoredAttempt
from cleveragents.application.runs.values import ResultType, fingerprint, name_of, resolved
from cleveragents.domain.arguments import check_non_blank
from cleveragents.domain.errors import (
    BusinessRuleViolation,
    RepeatedEffectError,
    ValidationError,
)
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import Fingerprints, StepMetadata
from cleveragents.domain.models.core.steps import Choice, Step
from cleveragents.domain.texts import Redacted

if TYPE_CHECKING:
    pass


class StepCall(NamedTuple):
    """A step's key, and the function to call with its arguments."""

    key: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Attempt(ABC):
    """One call of `decide` or `act`: `begin`, then the function, then `finish` or `fail`."""

    irreversible = False

    def __init__(self, history: StepHistory, call: StepCall) -> None:
        key, function, args, kwargs = call
        self.history, self.service, self.function = history, history.service, function
        self.redactor = Redactor(self.service.settings)
        self.key = check_non_blank(key, "key")
        if not callable(function):
            raise ValidationError(f"step {key!r} needs a function, not {type(function).__name__}")
        if history.in_transaction():
            raise BusinessRuleViolation("a step commits by itself, so it cannot run inside transaction()")
        settings, plan_id = self.service.settings, history.plan_id
        self.sources: dict[str, Decision] = {}
        self.args, self.kwargs = resolved((args, kwargs), self.sources, settings.max_nesting)
        if any(source.plan_id != plan_id for source in self.sources.values()):
            raise ValidationError(f"step {key!r} was passed a step of another plan; pass its .value instead")
        self.context = {"args": self.args, "kwargs": self.kwargs}
        self.prints = Fingerprints(
            key=fingerprint(plan_id, key, "key", settings.max_decision_bytes),
            arguments=fingerprint(plan_id, self.context, "arguments", settings.max_context_bytes),
        )
        if history.used_keys.setdefault(key, self.prints) is not self.prints:
            raise ValidationError(f"key {key!r} is used twice in this run; give each step its own")

    def begin(self) -> Step[Any] | None:
        """The step, if it can be reused."""
        return self._reusable(self.history.attempts(self.prints.key))

    def given(self, step: Step[Any]) -> Step[Any]:
        """Note that the run hands this step to its caller, and return it."""
        self.history.note_given(self.prints.key, step.decision, list(self.sources))
        return step

    @abstractmethod
    def finish(self, result: Any) -> Step[Any]:
        """Record what the function returned."""

    @abstractmethod
    def fail(self, error: Exception) -> None:
        """Record that the function raised."""

    def reuse(self, decision: Decision) -> Step[Any] | None:
        """The step that a standing decision stands for, unless it gives no value."""
        failed = decision.outcome is not None and decision.outcome.success is False
        return None if failed else Step(decision.chosen_option, decision, reused=True)

    def record(self, kind: DecisionType, question: str, choice: Choice) -> Step[Any] | Decision:
        """Record a new attempt, unless another worker has finished one meanwhile."""
        with self.service.transaction():
            attempts = self.history.attempts(self.prints.key)
            if step := self._reusable(attempts):
                return step
            if attempts and self.irreversible and self.key not in self.history.repeat:
                raise self._repeated(*attempts[0])
            overtaken = self.history.overtaken()
            sources = [self._uncorrected(source, overtaken) for source in self.sources]
            parent = max(sources, key=lambda source: source.sequence_number, default=None)
            step_keys = StepMetadata(step=self.key, fingerprint=self.prints, irreversible=self.irreversible or None)
            marked = self.redactor.marked
            decision = self.service.record_decision(
                self.history.plan_id,
                kind,
                marked(question, "question"),
                marked(choice.option, "chosen_option"),
                parent_decision_id=parent.decision_id if parent else None,
                alternatives_considered=marked(choice.alternatives, "alternatives_considered"),
                confidence_score=choice.confidence,
                rationale=choice.rationale and marked(choice.rationale, "rationale"),
                context=self.redactor.context(self.context),
                depends_on=list(self.sources),
                metadata=self.redactor.metadata(step_keys.to_metadata()),
            )
            for earlier, _ in attempts:
                if not earlier.is_superseded:
                    self.service.mark_superseded(earlier.decision_id, decision.decision_id)
            return decision

    def _reusable(self, attempts: list[StoredAttempt]) -> Step[Any] | None:
        for decision, prints in attempts:
            if not decision.is_superseded and prints == self.prints:
                return self.reuse(decision)
        return None

    def _uncorrected(self, source_id: str, overtaken: set[str]) -> Decision:
        source = self.service.get_decision(source_id)
        successor = self.history.current(source.superseded_by) if source.superseded_by else None
        if source_id in overtaken or (successor and successor.is_correction):
            raise BusinessRuleViolation(
                f"step {self.key!r} rests on decision {source_id}, which was corrected during this run; "
                "run the plan again",
                source_id,
            )
        return source

    def _repeated(self, last: Decision, prints: Fingerprints) -> RepeatedEffectError:
        if last.outcome is None and not last.is_correction:
            reason = "it was started and has no outcome: it is running elsewhere, or was cut off"
        elif last.outcome is not None and not last.outcome.success:
            reason = "its last attempt did not succeed"
        else:
            reason = "it has been superseded" if prints == self.prints else "its arguments have changed"
        return RepeatedEffectError(
            f"irreversible step {self.key!r} would run a second time, because {reason}. Check what decision "
            f"{last.decision_id} did; to run it again, use run(plan_id, repeat={{{self.key!r}}})",
            last.decision_id,
        )


class Deciding(Attempt):
    """A choice, which is recorded after its function returns."""

    def __init__(self, history: StepHistory, call: StepCall, question: str) -> None:
        self.question = check_non_blank(question, "question")
        super().__init__(history, call)

    def begin(self) -> Step[Any] | None:
        step = super().begin()
        if step is None:
            # The decision is recorded after the call, which may change its arguments.
            self.context = deepcopy(self.context)
        return step

    def finish(self, result: Any) -> Step[Any]:
        if not isinstance(result, Choice):
            result = Choice(check_non_blank(result, f"the result of step {self.key!r}, a str or a Choice,"))
        found = self.record(DecisionType.STRATEGY_CHOICE, self.question, result)
        return found if isinstance(found, Step) else Step(found.chosen_option, found, reused=False)

    def fail(self, error: Exception) -> None:
        """No choice was made, so there is nothing to record."""


class Acting(Attempt):
    """An action, whose intent is recorded before its function is called, and its outcome after."""

    def __init__(self, history: StepHistory, call: StepCall, irreversible: bool) -> None:
        self.irreversible = bool(irreversible)
        self.result_type = ResultType(call.function)
        super().__init__(history, call)

    def begin(self) -> Step[Any] | None:
        found = super().begin() or self.record(
            DecisionType.TOOL_INVOCATION,
            Redacted(f"Step {self.redactor.text(self.key)}"),
            Choice(name_of(self.function)),
        )
        if isinstance(found, Step):
            return found
        self.decision_id = found.decision_id
        return None

    def finish(self, result: Any) -> Step[Any]:
        try:
            done = self.service.record_outcome(self.decision_id, success=True, result=self.result_type.stored(result))
        except ValidationError as error:
            self.fail(error)
            raise
        assert done.outcome
        return Step(self.result_type.revived(done.outcome.result), done, reused=False)

    def fail(self, error: Exception) -> None:
        self.service.record_outcome(self.decision_id, success=False, error=self.redactor.error(error))

    def reuse(self, decision: Decision) -> Step[Any] | None:
        if decision.outcome is not None and decision.outcome.success:
            return Step(self.result_type.revived(decision.outcome.result), decision, reused=True)
        return super().reuse(decision) if decision.is_correction else None
