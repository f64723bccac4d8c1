"""The service that users call. It checks arguments and hands over; the rules are in `commands`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Any, Self

from cleveragents.application import commands
from cleveragents.application.backend import Backend
from cleveragents.application.corrections import NOT_GIVEN, Correction, Mode, correct
from cleveragents.application.memory.store import MemoryStore
from cleveragents.application.ports import Store
from cleveragents.application.runs import answers
from cleveragents.application.runs.run import Run
from cleveragents.application.runs.state import RunState
from cleveragents.application.services.auditing import AuditingMethods
from cleveragents.application.services.comparing import ComparingMethods
from cleveragents.application.services.erasing import ErasingMethods
from cleveragents.application.services.finding import FindingMethods
from cleveragents.application.services.labelling import LabellingMethods
from cleveragents.application.services.reading import ReadingMethods
from cleveragents.application.services.replaying import ReplayingMethods
from cleveragents.application.services.snapshot_store import JournalSnapshots, SnapshotStore
from cleveragents.application.services.tracing import TracingMethods
from cleveragents.codec import encoding
from cleveragents.codec.encoding import Continuation
from cleveragents.domain.arguments import NO_LIMIT, check_non_blank, check_number, check_plan_id
from cleveragents.domain.errors import (
    DecisionNotFoundError,
    DuplicateDecisionError,
    SequenceConflictError,
    StorageError,
    ValidationError,
)
from cleveragents.domain.ids import id_text, is_id, new_id
from cleveragents.domain.models.core.decision import ArtifactRef, ContextSnapshot, Decision, DecisionType
from cleveragents.domain.settings import Settings

__all__ = [
    "DecisionNotFoundError",
    "DecisionService",
    "DuplicateDecisionError",
    "SequenceConflictError",
    "SnapshotStore",
]


class DecisionService(
    ComparingMethods,
    TracingMethods,
    ReadingMethods,
    FindingMethods,
    LabellingMethods,
    AuditingMethods,
    ErasingMethods,
    ReplayingMethods,
):
    """Records decisions and answers questions about them: in memory, or through a `UnitOfWork`.

    Safe to share between threads and across a fork. A call that returns has committed, unless it is inside
    `transaction()`; a call that is refused changes nothing.

    Args:
        settings: Limits, cache size and redaction. The default is `Settings()`.
        unit_of_work: The database. Without one, decisions are kept in memory.

    Attributes:
        settings: The settings in use.
        snapshots: The decisions' context snapshots.

    Raises:
        ValidationError: An argument is of the wrong type.
    """

    def __init__(self, settings: Settings | None = None, unit_of_work: Store | None = None) -> None:
        if settings is not None and not isinstance(settings, Settings):
            raise ValidationError("settings must be a Settings; pass a database as unit_of_work=UnitOfWork(...)")
        if unit_of_work is not None and not isinstance(unit_of_work, Store):
            raise ValidationError("unit_of_work must be a UnitOfWork; wrap the path, URL or Engine in one")
        self.settings = settings or Settings()
        self._backend = Backend(unit_of_work or MemoryStore(), self.settings.cache_bytes)
        self.snapshots: SnapshotStore = JournalSnapshots(self._backend, self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give the connections back. After a delete on SQLite, this also clears a small file of the erased text.

        Raises:
            BusinessRuleViolation: It is called inside `transaction()`.
        """
        self._backend.close()

    def transaction(self, *, connection: Any = None) -> AbstractContextManager[None]:
        """Commit all of the block's changes together or none, or else join the host's transaction. Blocks nest.

        Args:
            connection: The host's SQLAlchemy Connection or Session, on the same database. The host then decides:
                each call is part of its transaction, and lasts if it commits, even after an exception has left
                this block. For all or none within that, nest a plain `transaction()`.

        Returns:
            A context manager. It belongs to the thread or task that enters it.

        Raises:
            StorageError: The database could not commit the changes.
            ValidationError: `connection` cannot be joined.
            BusinessRuleViolation: A `connection` is given inside a block that has none, or another.
        """
        return self._backend.blocks.open(connection)

    @property
    def in_transaction(self) -> bool:
        """Whether this thread or task is inside `transaction()`."""
        return self._backend.blocks.current() is not None

    def record_decision(
        self,
        plan_id: str,
        decision_type: DecisionType | str,
        question: str,
        chosen_option: str,
        parent_decision_id: str | None = None,
        alternatives_considered: Sequence[str] | None = None,
        confidence_score: float | None = None,
        rationale: str = "",
        actor_reasoning: str | None = None,
        context_snapshot: ContextSnapshot | None = None,
        artifacts_produced: Sequence[ArtifactRef] | None = None,
        is_correction: bool = False,
        corrects_decision_id: str | None = None,
        correction_reason: str | None = None,
        *,
        context: Any = None,
        depends_on: Sequence[str] | None = None,
        actor: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        native: Any = None,
        decision_id: str | None = None,
        expected_sequence: int | None = None,
    ) -> Decision:
        """Record one choice.

        Args:
            plan_id: The plan that it belongs to. Any text that is not blank names one.
            decision_type: What kind of choice it was: a `DecisionType`, or its name in any letter case.
            question: What had to be decided.
            chosen_option: What was chosen.
            parent_decision_id: The decision that it hangs under in the plan's tree.
            alternatives_considered: What else could have been chosen.
            confidence_score: How sure the actor was, from 0 to 1.
            rationale: Why this was chosen.
            actor_reasoning: The actor's own thinking, at length.
            context_snapshot: References to a context that is kept elsewhere.
            artifacts_produced: The files and other things that came of it.
            is_correction: Whether it corrects another decision, which `corrects_decision_id` implies.
            corrects_decision_id: The decision that it corrects. This supersedes nothing; see `correct_decision`.
            correction_reason: Why that decision was wrong.
            context: All that the model saw, as JSON data or as a `Continued`. Only what is new is stored.
            depends_on: The ids of other decisions that it rests on.
            actor: Who or what chose.
            metadata: Anything else, as JSON data.
            native: The model's reply in its framework's own form, as JSON data, for `get_native`.
            decision_id: A ULID to use as its id, which makes a retry safe.
            expected_sequence: The sequence number that it must get.

        Returns:
            The decision, as any later read will give it.

        Raises:
            ValidationError: An argument cannot be stored, or refers to a decision of another plan.
            DecisionNotFoundError: An argument refers to a decision that does not exist.
            DuplicateDecisionError: `decision_id` is in use.
            SequenceConflictError: `expected_sequence` is not the plan's next number.
            StorageError: The database failed. Retry with the error's `decision_id`.
        """
        settings = self.settings
        plan_id = check_plan_id(plan_id, settings)
        if corrects_decision_id is not None:
            corrects_decision_id = id_text(corrects_decision_id, "corrects_decision_id")
        elif is_correction:
            raise ValidationError("corrects_decision_id is required when is_correction is true")
        if expected_sequence is not None:
            expected_sequence = check_number(expected_sequence, "expected_sequence", -NO_LIMIT)
        id_given = decision_id is not None
        own_id = id_text(decision_id) if id_given else new_id()
        if id_given and not is_id(own_id):
            raise ValidationError("decision_id must be a ULID, such as str(ulid.ULID())")
        fields = {
            "decision_type": decision_type,
            "question": question,
            "chosen_option": chosen_option,
            "rationale": rationale,
            "alternatives_considered": alternatives_considered,
            "confidence_score": confidence_score,
            "actor": actor,
            "actor_reasoning": actor_reasoning,
            "artifacts_produced": artifacts_produced,
            "corrects_decision_id": corrects_decision_id,
            "correction_reason": correction_reason,
            "context_snapshot": context_snapshot,
        }

        def write(stored_context: bytes | Continuation | None) -> Decision:
            draft = encoding.draft(
                fields,
                settings,
                parent=parent_decision_id,
                depends_on=depends_on,
                metadata=metadata,
                context=stored_context,
                native_reply=native,
            )
            return self._backend.write.change(
                plan_id,
                lambda plan: commands.record(plan, own_id, draft, id_given, expected_sequence, settings),
                one_entry=True,
            )

        try:
            decision = write(None) if context is None else self._with_context(plan_id, context, write)
        except StorageError as error:
            raise type(error)(f"{error}. To retry safely, pass decision_id={own_id!r}", own_id) from None
        self._backend.cache.remember(own_id, plan_id)
        return decision

    def record_outcome(
        self,
        decision_id: str,
        *,
        success: bool | None,
        result: Any = None,
        error: str | BaseException | None = None,
        started_at: datetime | None = None,
        ended_at: datetime | None = None,
        native: Any = None,
    ) -> Decision:
        """Say how a decision turned out, once.

        Args:
            decision_id: The decision.
            success: Whether it worked, or None if that is unknown.
            result: What came of it, as JSON data.
            error: What went wrong: text, or an exception.
            started_at: When the work began, with a time zone.
            ended_at: When the work ended, with a time zone.
            native: The result in its framework's own form, as JSON data, for `get_native`.

        Returns:
            The decision with its `outcome`.

        Raises:
            ValidationError: An argument cannot be stored.
            DecisionNotFoundError: There is no such decision.
            BusinessRuleViolation: It already has an outcome.
            StorageError: The database failed.
        """
        content = encoding.outcome_content(
            success, result, error, self.settings, started_at=started_at, ended_at=ended_at, native_result=native
        )
        return self._backend.write.record_outcome(id_text(decision_id), content)

    def mark_superseded(self, decision_id: str, new_decision_id: str) -> Decision:
        """Note that another decision of the plan has taken this one's place. Repeating it is harmless.

        Args:
            decision_id: The decision that no longer stands.
            new_decision_id: The one that replaces it.

        Returns:
            The superseded decision.

        Raises:
            DecisionNotFoundError: One of the two does not exist.
            BusinessRuleViolation: They are the same or in different plans, or it would make a cycle or a second
                successor.
            StorageError: The database failed.
        """
        successor, wanted = id_text(new_decision_id, "new_decision_id"), id_text(decision_id)
        return self._backend.write.change_plan_of(
            wanted, lambda plan: commands.supersede(plan, wanted, successor), one_entry=True
        )

    def correct_decision(
        self,
        decision_id: str,
        chosen_option: str | None = None,
        reason: str | None = None,
        *,
        arguments: Any = None,
        result: Any = NOT_GIVEN,
        mode: Mode = "revert",
        actor: str | None = None,
    ) -> Decision:
        """Give a decision's question a new answer: exactly one of `chosen_option`, `arguments` and `result`.

        Args:
            decision_id: The decision to correct.
            chosen_option: The new choice, reply or user's turn. For a tool call, it says in words what to do instead.
            reason: Why. It is required.
            arguments: The arguments that a tool call should have had.
            result: What a tool call or a `run.act` step should have returned, which may be None.
            mode: "revert" supersedes the decision and its impact; "append" supersedes nothing.
            actor: Who corrects it.

        Returns:
            The correction. It has the original's question, links and context, but not its tokens, times, native
            reply or outcome. A corrected result is its outcome.

        Raises:
            ValidationError: Not exactly one answer is given, there is no reason, or the decision has no such part.
            DecisionNotFoundError: There is no such decision.
            BusinessRuleViolation: The decision is already superseded.
        """
        asked = Correction(
            chosen_option=chosen_option, arguments=arguments, result=result, reason=reason, mode=mode, actor=actor
        )
        wanted, own_id = id_text(decision_id), new_id()
        return self._backend.write.change_plan_of(
            wanted, lambda plan: correct(plan, wanted, own_id, asked, self.settings)
        )

    def run(self, plan_id: str, *, repeat: Collection[str] = (), keep: Collection[str] = ()) -> Run:
        """Start or resume a plan.

        Args:
            plan_id: The plan.
            repeat: The keys of irreversible steps that may run a second time.
            keep: The keys of irreversible steps whose earlier result stands although their arguments changed.

        Returns:
            The run, whose steps are reused while they stand.

        Raises:
            ValidationError: An argument cannot be used as given.
        """
        return Run(RunState(self._backend, self.settings, check_plan_id(plan_id, self.settings), repeat, keep))

    def answer(self, decision_id: str, option: str, *, actor: str | None = None, reason: str = "") -> Decision:
        """Answer a question of `run.ask`. The plan goes on when it is next run.

        Args:
            decision_id: The question, from `WaitingError` or `list_waiting`.
            option: The answer. If the question has options, it must be one of them.
            actor: Who answers.
            reason: Why. It becomes the answer's `rationale`.

        Returns:
            The answer: a `user_intervention` that supersedes the question, and can be corrected like any decision.

        Raises:
            ValidationError: `option` is blank or not on offer.
            DecisionNotFoundError: There is no such decision.
            BusinessRuleViolation: It is no question, or waits no more. Of two answers at once, one gets this.
            StorageError: The database failed.
        """
        wanted, own_id, option = id_text(decision_id), new_id(), check_non_blank(option, "option")
        return self._backend.write.change_plan_of(
            wanted, lambda plan: answers.answer(plan, wanted, own_id, option, actor, reason, self.settings)
        )

    def _in_memory(self) -> "DecisionService":
        return DecisionService(self.settings)

    def _with_context(
        self, plan_id: str, context: object, write: Callable[[bytes | Continuation], Decision]
    ) -> Decision:
        encoded, read = encoding.context_json(context, self.settings), self._backend.read
        if isinstance(encoded, bytes):
            return write(encoded)

        def continue_from(earlier_plan: str) -> Decision:
            if earlier_plan == plan_id:
                return write(encoded)
            # A context is stored against earlier ones of its own plan only.
            return write(read.plan(earlier_plan, lambda plan: commands.whole_context(plan, encoded, self.settings)))

        return read.with_plan_id_of(encoded.decision_id, continue_from)
