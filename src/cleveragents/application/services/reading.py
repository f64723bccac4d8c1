"""The service's methods that read decisions and their contexts."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, cast

from cleveragents.application import commands, queries, search
from cleveragents.application.backend import Backend
from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.conversation.waiting import ever_held, pause_before
from cleveragents.application.question_search import search_any
from cleveragents.application.runs import answers
from cleveragents.application.services.snapshot_store import SnapshotStore
from cleveragents.application.survey import Excerpt, Survey, excerpt
from cleveragents.codec.search_terms import query_terms
from cleveragents.domain import graph
from cleveragents.domain.arguments import (
    check_limit,
    check_non_blank,
    check_number,
    check_plan_id,
    check_type,
)
from cleveragents.domain.errors import ValidationError
from cleveragents.domain.ids import id_text
from cleveragents.domain.models.core.decision import ContextSnapshot, Decision, DecisionType
from cleveragents.domain.models.core.results import Links, Native
from cleveragents.domain.settings import Settings
from cleveragents.domain.words import words

if TYPE_CHECKING:
    from cleveragents.application.services.decision_service import DecisionService

_LONGEST_QUERY = 100_000
_MOST_QUERY_WORDS = 1000


class ReadingMethods:
    """Part of `DecisionService`. No read is stale: each checks the store for other writers' changes."""

    settings: Settings
    snapshots: SnapshotStore
    _backend: Backend

    def get_decision(self, decision_id: str) -> Decision:
        """Read one decision.

        Args:
            decision_id: Its id, in any letter case.

        Returns:
            The decision, with its outcome.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            StorageError: The database failed.
        """
        wanted = id_text(decision_id)
        if self._backend.blocks.current():
            return self._backend.read.plan_of(wanted, lambda plan: plan.decision(wanted))
        return self._backend.read.lookup_decision(wanted, queries.decision)

    def list_decisions(self, plan_id: str, *, after: int | None = None, limit: int | None = None) -> list[Decision]:
        """List a plan, or one page of it.

        Args:
            plan_id: The plan.
            after: Only decisions with a higher sequence number.
            limit: At most so many.

        Returns:
            The decisions in sequence order; none for an unknown plan.

        Raises:
            ValidationError: An argument cannot be used as given.
            StorageError: The database failed.
        """
        if after is None and limit is None:
            return self._listing(plan_id).copy()
        plan_id = check_plan_id(plan_id, self.settings)
        start, most = -1 if after is None else check_number(after, "after", -1), check_limit(limit)
        return self._backend.read.consistent(lambda store: queries.page(store, plan_id, start, most), plan_id)

    def iter_decisions(self, plan_id: str, *, results: bool = True) -> Iterator[Decision]:
        """Go through a plan of any size in bounded memory. It is read a page at a time, each as it then stands.

        Args:
            plan_id: The plan.
            results: False leaves each outcome's `result` unread, and None.

        Returns:
            The decisions in sequence order; none for an unknown plan.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        return chain.from_iterable(queries.pages(self._backend.read, check_plan_id(plan_id, self.settings), results))

    def list_by_type(self, plan_id: str, decision_type: DecisionType | str) -> list[Decision]:
        """List a plan's decisions of one type.

        Args:
            plan_id: The plan.
            decision_type: The type, or its name in any letter case.

        Returns:
            The decisions in sequence order.

        Raises:
            ValidationError: An argument cannot be used as given.
            StorageError: The database failed.
        """
        wanted = check_type(decision_type)
        return [decision for decision in self._listing(plan_id) if decision.decision_type is wanted]

    def list_active(self, plan_id: str) -> list[Decision]:
        """List the decisions that still stand.

        Args:
            plan_id: The plan.

        Returns:
            Those that are not superseded, in sequence order.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        return [decision for decision in self._listing(plan_id) if decision.superseded_by is None]

    def get_superseded(self, plan_id: str) -> list[Decision]:
        """List the decisions that others have replaced.

        Args:
            plan_id: The plan.

        Returns:
            The decisions in sequence order.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        return [decision for decision in self._listing(plan_id) if decision.superseded_by is not None]

    def list_effects(self, plan_id: str) -> list[Decision]:
        """List the tool calls and irreversible steps that ran, or may have. Superseding one does not undo it.

        Args:
            plan_id: The plan.

        Returns:
            A decision for each time that a tool or such a step's function was called, in sequence order. A call that
            waits for a person's approval is left out.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        decisions = self._listing(plan_id)
        svc, held = cast("DecisionService", self), ever_held(decisions)

        def waits(call: Decision) -> bool:
            return call.outcome is None and call.sequence_number in held and pause_before(svc, call) is not None

        return [each for each in decisions if each.is_effect and not waits(each)]

    def list_waiting(self, *, plan_id: str | None = None) -> list[Decision]:
        """List the questions of `run.ask` that wait for an answer.

        Args:
            plan_id: Only in this plan.

        Returns:
            Their decisions, oldest first. Each has its options as `alternatives_considered`.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        plan = None if plan_id is None else check_plan_id(plan_id, self.settings)
        return self._backend.read.consistent(lambda store: answers.waiting(store, plan))

    def get_tree(self, plan_id: str) -> list[Decision]:
        """List a plan by its tree of parents.

        Args:
            plan_id: The plan.

        Returns:
            One flat list, breadth first from all roots, siblings in sequence order.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        plan_id = check_plan_id(plan_id, self.settings)
        return self._backend.read.plan(
            plan_id, lambda plan: graph.breadth_first(plan.nodes().values()), cache_suffices=True
        )

    def get_links(self, plan_id: str) -> dict[str, Links]:
        """Find what each decision directly rests on.

        Args:
            plan_id: The plan.

        Returns:
            By id, each decision's parent and dependencies, with deleted decisions bridged.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        plan_id = check_plan_id(plan_id, self.settings)
        return self._backend.read.plan(plan_id, lambda plan: graph.links(plan.outline()), cache_suffices=True)

    def get_path_to_root(self, decision_id: str) -> list[Decision]:
        """Follow a decision's parents.

        Args:
            decision_id: The decision.

        Returns:
            The decision first, its root last.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            StorageError: The database failed.
        """
        wanted = id_text(decision_id)
        return self._backend.read.consistent(lambda store: queries.path_to_root(store, wanted))

    def get_impact(self, decision_id: str) -> list[Decision]:
        """Find what depended on a decision.

        Args:
            decision_id: The decision.

        Returns:
            Every standing decision that rests on it, by parent or `depends_on`, in sequence order.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            StorageError: The database failed.
        """
        wanted = id_text(decision_id)
        return self._backend.read.plan_of(wanted, lambda plan: plan.impact_of(plan.decision(wanted)))

    def get_basis(self, decision_id: str) -> list[Decision]:
        """Find what a decision depended on.

        Args:
            decision_id: The decision.

        Returns:
            Every decision that it rests on, by parent or `depends_on`, superseded or not, in sequence order.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            StorageError: The database failed.
        """
        wanted = id_text(decision_id)
        return self._backend.read.plan_of(wanted, lambda plan: queries.basis(plan, wanted))

    def count_decisions(self, plan_id: str) -> int:
        """Count a plan's decisions.

        Args:
            plan_id: The plan.

        Returns:
            How many it has, superseded ones included and deleted ones not.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        return self._backend.read.head(check_plan_id(plan_id, self.settings)).undeleted

    def get_next_sequence(self, plan_id: str) -> int:
        """Look at a plan's next sequence number, without reserving it.

        Args:
            plan_id: The plan.

        Returns:
            The number; 0 for an unknown plan.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        return self._backend.read.head(check_plan_id(plan_id, self.settings)).recorded

    def find_decision_ids(self, ending: str, *, limit: int = 10) -> list[str]:
        """Complete a decision's id from its last characters. This scans the database.

        Args:
            ending: The characters, in any letter case.
            limit: At most so many ids.

        Returns:
            The ids that end so, in order.

        Raises:
            ValidationError: An argument cannot be used as given.
            StorageError: The database failed.
        """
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
        any_word: bool = False,
    ) -> list[Decision]:
        """Find decisions by the words in their question, choice, alternatives or rationale.

        Args:
            text: The words, all of which must be there. Case, accents and punctuation are ignored.
            plan_id: Only in this plan.
            decision_type: Only of this type.
            include_superseded: Also decisions that no longer stand.
            limit: At most so many.
            any_word: Take the text as a whole question: one word is enough to match, and rarer words count for more.

        Returns:
            The decisions, best match first.

        Raises:
            ValidationError: An argument cannot be used as given.
            StorageError: The database failed.
        """
        if not isinstance(text, str):
            raise ValidationError(f"text must be text, not {type(text).__name__}")
        wanted = list(dict.fromkeys(words(text[:_LONGEST_QUERY], query=True)))[:_MOST_QUERY_WORDS]
        plan = None if plan_id is None else check_plan_id(plan_id, self.settings)
        filters = query_terms([], plan, None if decision_type is None else check_type(decision_type))
        most = check_limit(limit)
        if not wanted:
            return []
        if not self._backend.blocks.current():
            self._backend.read.lookup(lambda store: search.update_index(store, plan))
        find = search_any if any_word else search.search
        return self._backend.read.consistent(
            lambda store: search.decisions_of(
                store, find(store.search.within(plan), wanted, filters, include_superseded, most)
            )
        )

    def get_context(self, decision_id: str) -> Any:
        """Read what the model saw.

        Args:
            decision_id: The decision.

        Returns:
            A fresh copy, checked against its hash; None if no context was kept.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            CorruptRecordError: What is stored does not match its hash.
            StorageError: The database failed.
        """
        data = self.get_context_bytes(decision_id)
        return None if data is None else queries.parsed_context(data)

    def get_context_bytes(self, decision_id: str) -> bytes | None:
        """Read what the model saw, as JSON.

        Args:
            decision_id: The decision.

        Returns:
            Exactly the bytes that were hashed; None if no context was kept.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            CorruptRecordError: What is stored does not match its hash.
            StorageError: The database failed.
        """
        wanted = id_text(decision_id)

        def load(plan: CachedPlan) -> bytes | None:
            tip = commands.context_of(plan, wanted)
            return tip and bytes(tip.version.data)

        plan_id = self._backend.read.lookup(lambda store: queries.plan_of_context(store, wanted))
        return None if plan_id is None else self._backend.read.plan(plan_id, load)

    def get_native(self, decision_id: str) -> Native:
        """Read a decision's reply and result in their framework's own form.

        Args:
            decision_id: The decision.

        Returns:
            Fresh copies of the two; each is None if none was recorded.

        Raises:
            DecisionNotFoundError: There is no such decision, or it was deleted.
            StorageError: The database failed.
        """
        wanted = id_text(decision_id)
        return self._backend.read.lookup(lambda store: queries.native_of(store, wanted))

    def get_snapshot(self, decision_id: str) -> ContextSnapshot | None:
        """Read a decision's snapshot.

        Args:
            decision_id: The decision.

        Returns:
            The snapshot, or None if the decision has none or is unknown.

        Raises:
            StorageError: The database failed.
        """
        return self.snapshots.get(decision_id)

    def get_snapshots_for_plan(self, plan_id: str) -> dict[str, ContextSnapshot]:
        """Read the snapshots of a plan.

        Args:
            plan_id: The plan.

        Returns:
            By decision id, in sequence order.

        Raises:
            ValidationError: `plan_id` cannot be a plan's id.
            StorageError: The database failed.
        """
        return {d.decision_id: d.context_snapshot for d in self._listing(plan_id) if d.context_snapshot}

    def _listing(self, plan_id: str) -> list[Decision]:
        plan_id = check_plan_id(plan_id, self.settings)
        return self._backend.read.plan(plan_id, CachedPlan.decisions, cache_suffices=True)


def survey_of(svc: ReadingMethods, plan_id: str, *, results: bool) -> Survey:
    """The plan as it stands now, for a view that does not hold all of it."""
    return Survey.of(svc._backend.read, check_plan_id(plan_id, svc.settings), results=results)


def impact_excerpt(svc: ReadingMethods, decision: Decision) -> Excerpt:
    """`get_impact`, for a view that does not hold all of it."""
    return excerpt(svc._backend.read, decision.decision_id, CachedPlan.impact_ids)


def basis_excerpt(svc: ReadingMethods, decision: Decision) -> Excerpt:
    """`get_basis`, likewise."""
    return excerpt(svc._backend.read, decision.decision_id, CachedPlan.basis_ids)
