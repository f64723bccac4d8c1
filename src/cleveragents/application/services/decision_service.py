"""The service that users call. It checks arguments and hands over; the rules are in `commands`."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any, Self

from cleveragents.application import commands, queries, search, transfer
from cleveragents.application.backend import Backend
from cleveragents.application.corrections import NOT_GIVEN, Correction, Mode, correct
from cleveragents.application.memory.store import MemoryStore
from cleveragents.application.ports import Store
from cleveragents.application.pruning import Pruner
from cleveragents.application.runs.run import Run
from cleveragents.application.services.snapshot_store import JournalSnapshots, SnapshotStore
from cleveragents.codec import encoding
from cleveragents.codec.json_data import encode_context
from cleveragents.domain import graph, words
from cleveragents.domain.arguments import (
    NO_LIMIT,
    check_limit,
    check_non_blank,
    check_number,
    check_plan_id,
    check_text,
    check_type,
)
from cleveragents.domain.errors import (
    DecisionNotFoundError,
    DuplicateDecisionError,
    SequenceConflictError,
    StorageError,
    ValidationError,
    no_plan,
)
from cleveragents.domain.ids import id_text, is_id, new_id
from cleveragents.domain.journal import EMPTY, Head
from cleveragents.domain.models.core.decision import ArtifactRef, ContextSnapshot, Decision, DecisionType
from cleveragents.domain.models.core.results import Links, PlanSummary, VerificationReport
from cleveragents.domain.settings import Settings

__all__ = [
    "DecisionNotFoundError",
    "DecisionService",
    "DuplicateDecisionError",
    "SequenceConflictError",
    "SnapshotStore",
]

_MOST_QUERY_WORDS = 1000


class DecisionService:
    """Records decisions and answers questions about them: in memory, or through a `UnitOfWork`.

    Safe to share between threads and across a fork. A call that returns has committed, unless it is inside
    `transaction()`; a call that is refused changes nothing.
    """

    def __init__(self, settings: Settings | None = None, unit_of_work: Store | None = None) -> None:
        if settings is not None and not isinstance(settings, Settings):
            raise ValidationError("settings must be a Settings; pass a database as unit_of_work=UnitOfWork(...)")
        if unit_of_work is not None and not hasattr(unit_of_work, "tidy"):
            raise ValidationError("unit_of_work must be a UnitOfWork; wrap the path, URL or Engine in one")
        self.settings = settings or Settings()
        self._backend = Backend(unit_of_work or MemoryStore(), self.settings.cache_bytes)
        self.snapshots: SnapshotStore = JournalSnapshots(self._backend, self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give the connections back. After a delete on SQLite, this also scrubs the files."""
        self._backend.close()

    def transaction(self) -> AbstractContextManager[None]:
        """All of the block's changes in one commit, or none. Blocks nest."""
        return self._backend.blocks.open()

    @property
    def in_transaction(self) -> bool:
        """Whether this thread or task is inside `transaction()`."""
        return self._backend.blocks.current() is not None

    # Recording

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
        decision_id: str | None = None,
        expected_sequence: int | None = None,
    ) -> Decision:
        """Record one choice. Pass everything the model saw as `context`; only what is new is stored."""
        plan_id = check_plan_id(plan_id, self.settings)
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
        said = (
            decision_type, question, chosen_option, rationale, alternatives_considered, confidence_score, actor,
            actor_reasoning, artifacts_produced, corrects_decision_id, correction_reason, context_snapshot,
        )  # fmt: skip
        seen = None if context is None else encode_context(context, self.settings)
        draft = encoding.draft(said, parent_decision_id, depends_on, metadata, seen, self.settings)
        try:
            decision = self._backend.write.change(
                plan_id,
                lambda plan: commands.record(plan, own_id, draft, id_given, expected_sequence),
                one_entry=True,
            )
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
    ) -> Decision:
        """Say how a decision turned out, once. `success=None` means unknown."""
        content = encoding.outcome_content(success, result, error, self.settings)
        wanted = id_text(decision_id)
        return self._backend.write.change_plan_of(
            wanted,
            lambda plan: commands.record_outcome(plan, wanted, content),
            one_entry=True,
        )

    def mark_superseded(self, decision_id: str, new_decision_id: str) -> Decision:
        """Note that another decision of the plan has taken this one's place."""
        successor = id_text(new_decision_id, "new_decision_id")
        wanted = id_text(decision_id)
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

    def run(self, plan_id: str, *, repeat: Collection[str] = ()) -> Run:
        """Start or resume a plan whose steps are reused while they stand."""
        return Run(self, check_plan_id(plan_id, self.settings), repeat)

    # Reading

    def get_decision(self, decision_id: str) -> Decision:
        wanted = id_text(decision_id)
        if self.in_transaction:
            return self._backend.read.plan_of(wanted, lambda plan: plan.decision(wanted))
        return self._backend.read.lookup(lambda store: queries.decision(store, wanted))

    def list_decisions(self, plan_id: str, *, after: int | None = None, limit: int | None = None) -> list[Decision]:
        """In sequence order. `after` is a sequence number."""
        if after is None and limit is None:
            return self._listing(plan_id).copy()
        plan_id = check_plan_id(plan_id, self.settings)
        start, most = -1 if after is None else check_number(after, "after", -1), check_limit(limit)
        return self._backend.read.consistent(lambda store: queries.page(store, plan_id, start, most), plan_id)

    def list_by_type(self, plan_id: str, decision_type: DecisionType | str) -> list[Decision]:
        wanted = check_type(decision_type)
        return [decision for decision in self._listing(plan_id) if decision.decision_type is wanted]

    def list_active(self, plan_id: str) -> list[Decision]:
        """The decisions that still stand."""
        return [decision for decision in self._listing(plan_id) if decision.superseded_by is None]

    def get_superseded(self, plan_id: str) -> list[Decision]:
        return [decision for decision in self._listing(plan_id) if decision.superseded_by is not None]

    def get_tree(self, plan_id: str) -> list[Decision]:
        """One flat list, breadth first from all roots, siblings in sequence order."""
        plan_id = check_plan_id(plan_id, self.settings)
        return self._backend.read.plan(
            plan_id, lambda plan: graph.breadth_first(plan.nodes().values()), cache_suffices=True
        )

    def get_links(self, plan_id: str) -> dict[str, Links]:
        """Each decision's parent and dependencies, with deleted decisions bridged."""
        plan_id = check_plan_id(plan_id, self.settings)
        return self._backend.read.plan(plan_id, lambda plan: graph.links(plan.nodes().values()), cache_suffices=True)

    def get_path_to_root(self, decision_id: str) -> list[Decision]:
        """The decision first, its root last."""
        wanted = id_text(decision_id)
        return self._backend.read.consistent(lambda store: queries.path_to_root(store, wanted))

    def get_impact(self, decision_id: str) -> list[Decision]:
        """Every standing decision that rests on this one, by parent or `depends_on`, in sequence order."""
        wanted = id_text(decision_id)
        return self._backend.read.plan_of(
            wanted,
            lambda plan: graph.impact(wanted, plan.later_than(plan.decision(wanted))),
        )

    def get_basis(self, decision_id: str) -> list[Decision]:
        """Every decision that this one rests on, by parent or `depends_on`, in sequence order."""
        wanted = id_text(decision_id)
        return self._backend.read.plan_of(wanted, lambda plan: queries.basis(plan, wanted))

    def count_decisions(self, plan_id: str) -> int:
        return self._head(plan_id).standing

    def get_next_sequence(self, plan_id: str) -> int:
        return self._head(plan_id).recorded

    def list_plans(self, *, after: str | None = None, limit: int | None = None) -> list[PlanSummary]:
        """In order of plan id. `after` is a plan id."""
        start, most = "" if after is None else check_text(after, "after"), check_limit(limit)
        return self._backend.read.consistent(lambda store: queries.plans(store, start, most))

    def find_decision_ids(self, ending: str, *, limit: int = 10) -> list[str]:
        """The ids that end like this, in any letter case."""
        text, most = check_non_blank(ending, "ending").upper(), check_limit(limit)
        if not (text.isascii() and text.isalnum()):
            return []
        return self._backend.read.lookup(lambda store: store.catalog.ids_ending(text, most))

    def search_decisions(
        self,
        text: str,
        *,
        plan_id: str | None = None,
        decision_type: DecisionType | str | None = None,
        include_superseded: bool = False,
        limit: int = 20,
    ) -> list[Decision]:
        """Decisions with all these words in their question, choice, alternatives or rationale, best first."""
        if not isinstance(text, str):
            raise ValidationError(f"text must be text, not {type(text).__name__}")
        wanted = list(dict.fromkeys(words.words(text[:100_000], query=True)))[:_MOST_QUERY_WORDS]
        terms = words.query_terms(
            wanted,
            None if plan_id is None else check_plan_id(plan_id, self.settings),
            None if decision_type is None else check_type(decision_type),
        )
        most = check_limit(limit)
        if not wanted:
            return []
        if not self.in_transaction:
            self._backend.read.lookup(search.update_index)
        return self._backend.read.consistent(
            lambda store: search.search(store, wanted, terms, include_superseded, most)
        )

    # Contexts

    def get_context(self, decision_id: str) -> Any:
        """A fresh copy of what the model saw, checked against its hash; None if none was kept."""
        data = self.get_context_bytes(decision_id)
        return None if data is None else queries.parsed_context(data)

    def get_context_bytes(self, decision_id: str) -> bytes | None:
        """Exactly the bytes that were hashed."""
        wanted = id_text(decision_id)
        plan_id = self._backend.read.lookup(lambda store: queries.plan_of_context(store, wanted))
        return (
            None
            if plan_id is None
            else self._backend.read.plan(plan_id, lambda plan: commands.context_of(plan, wanted))
        )

    def get_snapshot(self, decision_id: str) -> ContextSnapshot | None:
        return self.snapshots.get(decision_id)

    def get_snapshots_for_plan(self, plan_id: str) -> dict[str, ContextSnapshot]:
        return {d.decision_id: d.context_snapshot for d in self._listing(plan_id) if d.context_snapshot}

    # Erasing

    def delete_decision(self, decision_id: str) -> bool:
        """Erase a decision with its snapshot, context and outcome. Its children stay."""
        wanted = id_text(decision_id)
        return self._backend.write.change_plan_of(wanted, lambda plan: commands.erase(plan, wanted))

    def delete_plan(self, plan_id: str) -> int:
        """Erase a plan, name and all. Returns how many decisions it had."""
        return self._backend.write.change(check_plan_id(plan_id, self.settings), commands.erase_plan)

    def prune(
        self, older_than: timedelta, *, dry_run: bool = False, progress: Callable[[int], object] | None = None
    ) -> list[str]:
        """Erase the plans that have not changed for this long, and return their ids."""
        if not isinstance(older_than, timedelta) or older_than < timedelta(0):
            raise ValidationError("older_than must be a timedelta of zero or more, such as timedelta(days=30)")
        since = time.time_ns() // 1000 - older_than // timedelta(microseconds=1)
        pruner = Pruner(self._backend)
        return [plan.plan_id for plan in pruner.idle_plans(since)] if dry_run else pruner.prune(since, progress)

    # Audit

    def get_head(self, plan_id: str) -> str:
        """A short string that commits to the plan's whole history. Keep it outside the database."""
        head = self._head(plan_id)
        if head == EMPTY:
            raise no_plan(plan_id)
        return str(head)

    def verify(self, plan_id: str, *, head: str | None = None) -> VerificationReport:
        """Check what the database holds. With an earlier `head`, also that its history is still there."""
        plan_id = check_plan_id(plan_id, self.settings)
        return self._backend.read.consistent(lambda store: queries.verify(store, plan_id, head), plan_id)

    def dump_journal(self, plan_id: str, write: Callable[[dict[str, Any]], object]) -> None:
        """Pass `write` the plan's whole journal as JSON objects. `export_plan` makes a file of them."""
        transfer.dump(self._backend, check_plan_id(plan_id, self.settings), write)

    def load_journal(self, records: Iterable[Any]) -> tuple[str, int]:
        """Verify and store what `dump_journal` gave. Returns the plan's id and how many decisions are new."""
        return transfer.load(self._backend, records, self.settings)

    def _head(self, plan_id: str) -> Head:
        plan_id = check_plan_id(plan_id, self.settings)
        return self._backend.read.lookup(lambda store: store.decisions.head(plan_id), plan_id)

    def _listing(self, plan_id: str) -> list[Decision]:
        return self._backend.read.plan(
            check_plan_id(plan_id, self.settings), lambda plan: plan.decisions(), cache_suffices=True
        )
