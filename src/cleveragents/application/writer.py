"""Makes a change to a plan exactly once: in the caller's block if one is open, else in a commit of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, NamedTuple, TypeVar, cast

from cleveragents.application import commands
from cleveragents.application.blocks import Blocks
from cleveragents.application.cache import PlanCache
from cleveragents.application.cached_plan import CachedPlan, NeedsLock
from cleveragents.application.reader import Reader
from cleveragents.application.retries import Retrier, SharedCommitUndone, has_landed, in_doubt
from cleveragents.domain.errors import REFUSALS, ConnectionLostError, StorageError
from cleveragents.domain.journal import Content, Entry, Head, head_of
from cleveragents.domain.models.core.decision import Decision

T = TypeVar("T")


class _Unanswered(NamedTuple, Generic[T]):
    """A commit whose answer was lost with the connection."""

    before: Head
    after: Head
    result_if_kept: Callable[[CachedPlan], T]


class _Condition(NamedTuple):
    writer: "Writer"
    plan_id: str
    check: Callable[[CachedPlan], None]

    def before(self, command: Callable[[CachedPlan], T]) -> Callable[[CachedPlan], T]:
        def checked(plan: CachedPlan) -> T:
            self.check(plan)
            return command(plan)

        return checked


_condition: ContextVar[_Condition | None] = ContextVar("condition", default=None)


class Writer:
    def __init__(self, retrier: Retrier, cache: PlanCache, blocks: Blocks, reader: Reader) -> None:
        self._retrier = retrier
        self._cache = cache
        self._blocks = blocks
        self._reader = reader

    def change(
        self, plan_id: str, command: Callable[[CachedPlan], T], *, one_entry: bool = False, brief: bool = False
    ) -> T:
        """`one_entry` promises that the command appends at most one entry, and returns that entry's decision.

        Such a command is first tried on the cached head without a lock, which takes a single statement.
        It may share a commit with other callers, and so may one that is `brief`: little work that waits for nobody.
        """
        if (condition := _condition.get()) and condition.writer is self and condition.plan_id == plan_id:
            command = condition.before(command)
        if block := self._blocks.current():
            return block.run_on_plan(plan_id, command)
        unanswered: list[_Unanswered[T]] = []
        is_first = True

        def attempt(plan: CachedPlan) -> T:
            nonlocal is_first
            # A second attempt goes alone, so that only its own failure can end it.
            may_share, is_first = is_first and (one_entry or brief), False
            if one_entry and may_share and (result := _without_lock(plan, command, unanswered)) is not None:
                return result
            return _under_lock(plan, command, unanswered, may_share)

        timeout = self._retrier.store.timeout
        try:
            return self._retrier.run(lambda transaction: self._cache.use(transaction, plan_id, attempt, timeout))
        except StorageError as error:
            if unanswered:
                raise in_doubt(error) from None
            raise

    @contextmanager
    def only_if(self, plan_id: str, check: Callable[[CachedPlan], None]) -> Iterator[None]:
        """Let `check` refuse each change that the caller makes to the plan, on the very state that it would change."""
        token = _condition.set(_Condition(self, plan_id, check))
        try:
            yield
        finally:
            _condition.reset(token)

    def record_outcome(self, decision_id: str, content: Content) -> Decision:
        return self.change_plan_of(
            decision_id, lambda plan: commands.record_outcome(plan, decision_id, content), one_entry=True
        )

    def change_plan_of(self, decision_id: str, command: Callable[[CachedPlan], T], *, one_entry: bool = False) -> T:
        """`change`, for the plan that a decision belongs to."""
        return self._reader.with_plan_id_of(
            decision_id, lambda plan_id: self.change(plan_id, command, one_entry=one_entry)
        )


def _without_lock(plan: CachedPlan, command: Callable[[CachedPlan], T], unanswered: list[_Unanswered[T]]) -> T | None:
    """None if nothing was appended. The cache may be behind, so only the locked plan can refuse a change."""
    if not plan.confirmed:
        plan.sync()
    before = plan.head
    plan.locked, plan.in_flight = False, None
    try:
        result = command(plan)
    except (NeedsLock, *REFUSALS):
        return None
    except ConnectionLostError:
        if entry := cast(Entry | None, plan.in_flight):
            unanswered.append(
                _Unanswered(before, head_of(entry), lambda kept: cast(T, kept.decision(entry.decision_id)))
            )
        raise
    return None if plan.head is before else result


def _under_lock(
    plan: CachedPlan, command: Callable[[CachedPlan], T], unanswered: list[_Unanswered[T]], may_share: bool
) -> T:
    transaction = plan.transaction
    (transaction.begin_brief if may_share else transaction.begin)()
    transaction.lock([plan.plan_id])
    plan.sync()
    # The command is about to move the head, which is not confirmed again until the commit below.
    plan.locked, plan.confirmed = True, False
    for commit in unanswered:
        # The journal cannot tell of a command that left it as it was, such as labelling. That is safe to run again.
        if commit.before != commit.after and has_landed(transaction, plan.plan_id, commit.before, commit.after):
            return commit.result_if_kept(plan)
    before = plan.head
    try:
        result = command(plan)
    except REFUSALS:
        if may_share and plan.head is before:
            transaction.commit()  # The refusal may rest on a neighbour's write, and stands only if that is kept.
        raise
    try:
        transaction.commit()
    except ConnectionLostError as error:
        if not isinstance(error, SharedCommitUndone):
            unanswered.append(_Unanswered(before, plan.head, lambda _: result))
        raise
    plan.confirmed = True
    return result
