"""One attempt at a step: whether it is reused, refused or run. `kinds` has what each kind of step then records."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from cleveragents.application import commands, guard, queries
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.fingerprints import WIPED
from cleveragents.application.redaction import Redactor
from cleveragents.application.runs import arguments, carrying, workers
from cleveragents.application.runs.carrying import Place
from cleveragents.application.runs.functions import Function
from cleveragents.application.runs.history import Known
from cleveragents.application.runs.results import NotWhole
from cleveragents.application.runs.scope import Scope, entered
from cleveragents.application.runs.state import RunState
from cleveragents.application.runs.stored import Footprint, StoredAttempt
from cleveragents.codec import encoding
from cleveragents.codec.typed_values import typed
from cleveragents.domain.arguments import check_non_blank
from cleveragents.domain.errors import BusinessRuleViolation, ValidationError
from cleveragents.domain.ids import new_id
from cleveragents.domain.models.core.decision import Decision, DecisionType
from cleveragents.domain.models.core.step_metadata import Fingerprints, FunctionPrints, StepMetadata
from cleveragents.domain.models.core.steps import Choice, Step, Unavailable

logger = logging.getLogger("cleveragents")


class StepCall(NamedTuple):
    """A step as its caller gave it."""

    key: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Reuse(NamedTuple):
    attempt: StoredAttempt
    value: Any
    footprint: Footprint
    place: Place
    is_in_place: bool  # Whether its decision can be handed out as it is, with nothing recorded.


class Attempt(ABC):
    """One call of `decide`, `act` or `ask`: `begin`, then the function, then `finish` or `fail`."""

    irreversible = False
    _has_warned = False
    _is_other_work = False  # Than its last attempt, when it was last judged.
    records_intent: bool  # Whether `start` has something to record before the function is called.

    def __init__(self, state: RunState, call: StepCall, function: Function, passed: list[Step[Any]]) -> None:
        """`function.identity` includes the question. `passed` has the steps that the function holds."""
        settings, plan_id, limit = state.settings, state.plan_id, state.settings.max_context_bytes
        self.state, self.function, self.redactor = state, function, Redactor(settings)
        self.key = check_non_blank(call.key, "key")
        if state.in_transaction():
            raise BusinessRuleViolation("a step commits by itself, so it cannot run inside transaction()")
        self.args, self.kwargs = arguments.resolved((call.args, call.kwargs), passed, settings.max_nesting)
        if any(step.decision.plan_id != plan_id for step in passed):
            raise ValidationError(f"step {self.key!r} was passed a step of another plan; pass its .value instead")
        # As data from the start, since the function may change its arguments.
        given = typed({"args": self.args, "kwargs": self.kwargs}, "arguments", settings, limit, lenient=False)
        self.context = given.data
        self.prints = Fingerprints(
            key=arguments.fingerprint(plan_id, self.key, "key", settings.max_decision_bytes),
            arguments=arguments.fingerprint_typed(plan_id, given, "arguments", limit),
        )
        work = typed(function.identity, "function", settings, limit, lenient=True)
        self.function_prints = FunctionPrints(
            work=arguments.fingerprint_typed(plan_id, work, "function", limit),
            module=arguments.fingerprint(plan_id, function.module, "function", limit) if function.module else 0,
        )
        if state.used_keys.setdefault(self.key, self.prints) is not self.prints:
            raise ValidationError(f"key {self.key!r} is used twice in this run; give each step its own")
        self.decision: Decision | None = None  # What `settle` last recorded or found.
        self.caller = state.scope
        self._reads_before = len(self.caller.read)
        self.place = Place(self.caller.outer_id, [step.decision.decision_id for step in passed], self.caller.links())
        self.caller.passed.update(dict.fromkeys(self.place.sources))
        self.scope = Scope(self.place.outer_id, self.place.depends_on)  # That of its own function.

    def begin(self) -> Step[Any] | None:
        """The step, if it is reused. Otherwise the function is to be called."""
        self.state.backend.held_outcomes.flush()
        if self.records_intent and self.state.seems_new(self.prints.key):
            return self.settle(self.start)
        reuse = self.state.read(self.judge)
        if reuse and reuse.is_in_place:
            return self.hand_out(reuse.value, reuse.attempt.decision, reused=True)
        return self.settle(self.start) if reuse or self.records_intent else None

    def start(self, plan: CachedPlan) -> Decision | None:
        """Record the intent of a step that is not reused. It is called again if the plan has changed meanwhile."""
        return None

    @abstractmethod
    def finish(self, result: Any) -> Step[Any]:
        """Record what the function returned."""

    def fail(self, error: Exception) -> None:  # noqa: B027 (a choice that was never made leaves no record)
        """Record that the function raised."""

    def cancel(self) -> None:  # noqa: B027 (likewise)
        """Record that the function will not be called after all."""

    def abandon(self) -> None:  # noqa: B027 (only an action has an outcome to wait for)
        """Called if the caller leaves while a thread is still working on the step."""

    def end(self) -> None:  # noqa: B027 (only an action is known to be running)
        """Called last, however the attempt went."""

    @abstractmethod
    def matches_old_record(self, decision: Decision) -> bool:
        """Whether a decision of release 0.1.0, which kept no fingerprint of the function, is for the same work."""

    def can_restore(self, attempt: StoredAttempt) -> bool:
        """Whether `value_of` gives its real value, and not a masked one."""
        return attempt.is_whole

    def value_of(self, attempt: StoredAttempt) -> Any:
        return attempt.data

    @contextmanager
    def running(self) -> Iterator[None]:
        with entered(self.state.scope_name, self.scope):
            yield

    def settle(self, otherwise: Callable[[CachedPlan], Decision | None]) -> Step[Any] | None:
        """Judge again under the plan's lock, as another worker may have got there first, and reuse or record."""
        key = self.prints.key
        if self.state.seems_new(key) and (first := self.state.record_first(key, otherwise)):
            self.decision = first
            return None

        def command(plan: CachedPlan) -> tuple[Reuse | None, Decision | None]:
            reuse = self.judge(plan)
            if reuse is None:
                return None, otherwise(plan)
            if reuse.is_in_place:
                return reuse, reuse.attempt.decision
            return reuse, self.carry(plan, reuse.attempt, reuse.place, reuse.footprint)

        reuse, self.decision = self.state.write(command)
        return self.hand_out(reuse.value, self.decision, reused=True) if reuse and self.decision else None

    def judge(self, plan: CachedPlan) -> Reuse | None:
        """None if the step is to run. Raises `RepeatedEffectError` if it may not."""
        known = self._attempts_that_ran(plan)
        if not known:
            return None
        last = self.state.history.stored(plan, known[-1].decision_id)
        is_guarded = self.irreversible or any(each.is_irreversible for each in known)
        difference = self.difference_from(plan, last) if last else None
        self._is_other_work = difference is not None
        if last and last.has_value and not difference and self._may_return(plan, last, is_guarded):
            reuse = self._reuse(plan, last, last.footprint)
            # A masked value is worked out again, unless that would repeat an effect or overrule a person.
            by_a_person = last.decision.is_correction or last.decision.decision_type is DecisionType.USER_INTERVENTION
            if is_guarded or by_a_person or not isinstance(reuse.value, Unavailable):
                return reuse
            self._warn_once("only a redacted or partial form of its value is stored, in decision %s", last)
        if not is_guarded:
            if last and last.decision.is_correction and difference:
                self._warn_once(f"{difference}, so correction %s no longer applies", last)
            return None
        if last is None and known[-1].decision_id in workers.running:
            raise guard.still_running(self.key, known[-1].decision_id, is_certain=True)
        if last and not last.has_value and last.decision.outcome is None:
            is_running = workers.is_running(last.decision.decision_id, last.step.step_worker)
            if is_running is not False:
                raise guard.still_running(self.key, last.decision.decision_id, is_certain=bool(is_running))
        if self.key in self.state.keep and last and last.has_value:
            return self._reuse(plan, last, self._as_it_stands(plan, last.footprint))._replace(is_in_place=False)
        if self.key not in self.state.repeat:
            subject, has_value = guard.Subject.step(self.key), bool(last and last.has_value)
            earlier = last.decision if last else None
            raise guard.would_repeat(subject, known[-1].decision_id, earlier, difference, has_value=has_value)
        return None

    def difference_from(self, plan: CachedPlan, last: StoredAttempt) -> str | None:
        """In words, why that attempt does not stand for this one."""
        if last.step.erased_key:
            return "text was erased from the key of an earlier step, which may have been this one"
        prints = (*(last.step.fingerprint or ()), *(last.step.function_fingerprint or ())[:1])
        if WIPED in prints:
            return "text was erased from it, so it cannot be told whether this is the same work"
        # After `keep`, both the arguments that were kept for and those that the function really got are the same work.
        origin = self.state.history.stored(plan, last.origin) or last
        if not any(self._has_same_arguments(plan, each) for each in (last, origin)):
            return "its arguments have changed"
        if not any(self._has_same_function(each) for each in (last, origin)):
            return "its function, or what is bound to that, has changed"
        return "a step that its function used has changed" if self.state.is_outdated(plan, last) else None

    def record(
        self,
        plan: CachedPlan,
        kind: DecisionType,
        question: str,
        choice: Choice,
        place: Place,
        footprint: Footprint | None = None,
        **step_keys: Any,
    ) -> Decision:
        """Append this attempt's decision, which supersedes the earlier ones."""
        links, marked = carrying.checked_links(self.state, plan, self.key, place), self.redactor.marked
        fields = {
            "decision_type": kind,
            "question": marked(question, "question"),
            "chosen_option": marked(choice.option, "chosen_option"),
            "rationale": choice.rationale and marked(choice.rationale, "rationale"),
            "alternatives_considered": marked(choice.alternatives, "alternatives_considered"),
            "confidence_score": choice.confidence,
        }
        if kind is not DecisionType.TOOL_INVOCATION and fields["chosen_option"] != choice.option:
            step_keys["choice_redacted"] = True
        step_keys["under_redaction"] = self.redactor.is_set or None
        settings = self.state.settings
        draft = encoding.draft(
            fields,
            settings,
            parent=links.parent,
            depends_on=links.depends_on,
            metadata=self.redactor.metadata(self._keys(links.parent, **step_keys).to_metadata()),
            context=encoding.context_json(self.redactor.context(self.context), settings),
            native_reply=footprint and footprint.as_native(),
        )
        decision = commands.record(plan, self.next_id(), draft, False, None, settings)
        if self._is_other_work:
            carrying.withdraw_questions(self.state.history, plan, self.prints.key, decision.decision_id)
        carrying.supersede_earlier(self.state.history, plan, self.prints.key, decision.decision_id)
        return decision

    def next_id(self) -> str:
        return new_id()

    def carry(self, plan: CachedPlan, attempt: StoredAttempt, place: Place, footprint: Footprint) -> Decision:
        links = carrying.checked_links(self.state, plan, self.key, place)
        keys = self._keys(links.parent, irreversible=self.irreversible or attempt.step.irreversible)
        return carrying.carry(self.state, plan, attempt, links, keys, footprint)

    def footprint(self) -> Footprint:
        """What the function has just used, beyond what the step was passed."""
        scope = self.scope
        own = {*scope.inner, *self.place.sources}
        read = [each for each in scope.read if each not in own]
        used = [each for each in {**scope.read, **scope.passed} if each not in own]
        # What its function uses, the function that takes this step uses too.
        self.caller.passed.update(dict.fromkeys(used))
        return Footprint(inner=list(scope.inner), used=used, read=read)

    def place_after(self, footprint: Footprint) -> Place:
        """Its place, with a link to each value that its function read and its caller had not."""
        read, count = self.caller.read, self._reads_before
        news = [each for each in footprint.read if read.get(each, count) >= count and each not in self.place.reads]
        return self.place._replace(reads=[*self.place.reads, *news])

    def hand_out(self, value: Any, decision: Decision, *, reused: bool) -> Step[Any]:
        self.state.note_given(self.prints.key, decision, [*self.place.depends_on, *self.scope.inner])
        self.caller.note_step(decision)
        return Step(value, decision, reused, on_read=lambda: self.state.scope.note_read(decision))

    def _warn_once(self, reason: str, last: StoredAttempt) -> None:
        """For the reasons that a caller would not expect. The key may be personal, so it is redacted."""
        if not self._has_warned:
            self._has_warned = True
            logger.warning(f"Step %r runs again: {reason}", self.redactor.text(self.key), last.decision.decision_id)

    def _keys(self, parent: str | None, **more: Any) -> StepMetadata:
        keys = {"irreversible": self.irreversible or None, **more}
        is_nested = parent is not None and parent == self.place.outer_id
        return StepMetadata(
            step=self.key,
            fingerprint=self.prints,
            function_fingerprint=self.function_prints,
            nested_step=is_nested or None,
            **keys,
        )

    def _attempts_that_ran(self, plan: CachedPlan) -> list[Known]:
        history = self.state.history

        def up_to_the_last_start(attempts: list[Known]) -> list[Known]:
            known = attempts.copy()
            while known and (last := history.stored(plan, known[-1].decision_id)) and last.never_started:
                known.pop()
            return known

        own = up_to_the_last_start(history.attempts(self.prints.key))
        return own or up_to_the_last_start(history.effects_perhaps_under(plan, self.key, self.redactor.text(self.key)))

    def _has_same_arguments(self, plan: CachedPlan, attempt: StoredAttempt) -> bool:
        if attempt.step.fingerprint == self.prints:
            return True
        if attempt.step.function_fingerprint is not None or self.redactor.is_set:
            return False
        stored = commands.context_of(plan, attempt.decision.decision_id)
        context = stored and queries.parsed_context(bytes(stored.version.data))
        return arguments.equal_but_for_set_order(self.context, context)

    def _has_same_function(self, attempt: StoredAttempt) -> bool:
        stored = attempt.step.function_fingerprint
        return stored.matches(self.function_prints) if stored else self.matches_old_record(attempt.decision)

    def _may_return(self, plan: CachedPlan, last: StoredAttempt, is_guarded: bool) -> bool:
        """A correction elsewhere supersedes all that might change. Superseding by hand means just this step."""
        successor = plan.node(last.decision.superseded_by) if last.decision.superseded_by else None
        if isinstance(successor, Decision):
            return successor.is_correction
        return successor is None or is_guarded

    def _reuse(self, plan: CachedPlan, last: StoredAttempt, footprint: Footprint) -> Reuse:
        decision_id = last.decision.decision_id
        try:
            value = self.value_of(last) if self.can_restore(last) else Unavailable(self.key, decision_id)
        except NotWhole:
            value = Unavailable(self.key, decision_id)
        except ValidationError as error:
            raise ValidationError(
                f"step {self.key!r} cannot be reused from decision {decision_id}: {error}. "
                "Give it a value that fits with correct_decision(result=...)",
                decision_id,
            ) from None
        now = self._as_it_stands(plan, footprint)
        self.caller.passed.update(dict.fromkeys(now.used))
        place = self.place_after(now)
        # A deleted decision cannot be linked to, so its link is not missed.
        wanted = place._replace(
            sources=[each for each in place.sources if self.state.history.key_of(each) is not None],
            reads=[each for each in place.reads if self.state.history.key_of(each) is not None],
        )
        return Reuse(last, value, footprint, place, carrying.is_in_place(self.state, plan, last, wanted))

    def _as_it_stands(self, plan: CachedPlan, footprint: Footprint) -> Footprint:
        """The footprint with each step in it as it is now."""

        def now(decision_ids: list[str]) -> list[str]:
            return [each.decision.decision_id for old in decision_ids if (each := self.state.current(plan, old))]

        fields = {"inner": now(footprint.inner), "used": now(footprint.used), "read": now(footprint.read)}
        return footprint.model_copy(update=fields) if any(fields.values()) else footprint
