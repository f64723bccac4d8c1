"""The statements that keep and read a plan's journal. How an entry is appended differs by database."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import sqlalchemy as sa

from cleveragents.application.ports import PlanOfEach
from cleveragents.codec import large_values
from cleveragents.codec.turn_columns import TurnColumns, turn_columns
from cleveragents.domain.errors import CorruptRecordError
from cleveragents.domain.journal import EMPTY, RECORDED, Change, Entry, Head
from cleveragents.infrastructure.database import fact_repository
from cleveragents.infrastructure.database.clauses import (
    AMONG,
    LIMIT,
    PLAN,
    POSITION,
    in_decision_index,
    in_its_shard,
    is_decision,
    not_by_index,
    number,
    plan_id_of,
    same_decision,
    stored_id,
)
from cleveragents.infrastructure.database.executor import Executor, Precompiled, Rows
from cleveragents.infrastructure.database.shared_repository import VALUES, SharedRepository
from cleveragents.infrastructure.database.tables import entries

_entry = entries.c
_DECISION = sa.bindparam("decision", type_=sa.Text)
_ZERO, _ONE, _RECORDED = number(0), number(1), number(RECORDED)
_REWRITTEN_AT_ONCE = 1000
# A limit that PostgreSQL's planner cannot see. With statistics that give a plan fewer rows than the limit, as they do
# until the next ANALYZE, it would read and sort all the rest of the plan for each page.
_NEXT_FEW = sa.select(LIMIT).scalar_subquery()

COLUMNS = (*Entry._fields, *TurnColumns._fields)
_PLACE_AND_LINKS = {
    "plan_id",
    "position",
    "kind",
    "decision_id",
    "recorded",
    "erased",
    "created_at",
    "digest",
    "link",
    "depends_on",
}
REWRITTEN_COLUMNS = tuple(name for name in COLUMNS if name not in _PLACE_AND_LINKS)
WHOLE_ENTRIES = sa.select(*(_entry[field] for field in Entry._fields))
CHANGES = sa.select(*(_entry[field] for field in Change._fields))

# The limit is text because SQLite's compiler would add a parameter for the offset.
HEAD = (
    sa.select(*(_entry[field] for field in Head._fields))
    .where(_entry.plan_id == PLAN)
    .order_by(_entry.position.desc())
    .suffix_with("LIMIT 1")
)
_ENTRIES_FROM = (
    WHOLE_ENTRIES.where(_entry.plan_id == PLAN, _entry.position >= POSITION).order_by(_entry.position).limit(_NEXT_FEW)
)
# Sorted afterwards: the order would draw PostgreSQL to the index by place, and through the whole plan.
_IN_ORDER = not_by_index(_entry.position)
_HISTORY = WHOLE_ENTRIES.where(_entry.decision_id == _DECISION, in_its_shard()).order_by(_IN_ORDER)
_CHANGES_BETWEEN = CHANGES.where(
    _entry.plan_id == PLAN, _entry.position >= POSITION, _entry.position < sa.bindparam("end")
).order_by(_entry.position)
_CHANGES_OF = CHANGES.where(_entry.decision_id.in_(AMONG), in_its_shard()).order_by(_IN_ORDER)
_REWRITE = entries.update().where(_entry.plan_id == PLAN, _entry.position == POSITION)
_REMOVE_PLANS = entries.delete().where(_entry.plan_id.in_(AMONG))


def _page() -> sa.Subquery:
    """Every 64th decision is a landmark with an index entry, and the scan starts at the nearest."""
    mark, first = entries.alias("mark"), entries.alias("first")
    skipped = sa.bindparam("skipped", type_=sa.BigInteger)
    landmark = (
        sa.select(mark.c.position)
        .where(mark.c.plan_id == PLAN, mark.c.kind == _RECORDED, mark.c.recorded.op("&")(number(63)) == _ZERO)
        .where(mark.c.recorded <= skipped)
        .order_by(mark.c.recorded.desc())
        .limit(_ONE)
    )
    found = (
        sa.select(first.c.plan_id, first.c.decision_id, first.c.position)
        .where(first.c.plan_id == PLAN, is_decision(first), not_by_index(first.c.recorded) > skipped)
        .where(first.c.position >= sa.func.coalesce(landmark.scalar_subquery(), _ZERO))
        .order_by(first.c.position)
        .limit(_NEXT_FEW)
        .subquery("found")
    )
    # The limit again, for the planning of the join.
    return sa.select(found).limit(LIMIT).subquery("page")


def _ancestry() -> sa.Executable:
    def step(entry: sa.FromClause) -> sa.Select[Any]:
        columns = (entry.c.plan_id, entry.c.decision_id, entry.c.link, entry.c.position)
        return sa.select(*columns).where(entry.c.kind == _RECORDED, in_decision_index(entry.c.plan_id) == PLAN)

    start, parent = entries.alias("start"), entries.alias("parent")
    path = step(start).where(start.c.decision_id == _DECISION).cte("path", recursive=True)
    # Each step must lead backwards, so that an edited link cannot make the walk endless.
    path = path.union_all(step(parent).where(parent.c.decision_id == path.c.link, parent.c.position < path.c.position))
    on_path = _entry.decision_id.in_(sa.select(path.c.decision_id))
    return CHANGES.where(on_path, in_decision_index(_entry.plan_id) == PLAN).order_by(_entry.position)


_on_page, _ANCESTRY = _page(), _ancestry()
_OF_PAGE = same_decision(entries, _on_page) & in_its_shard()
_PAGE = CHANGES.join_from(_on_page, entries, _OF_PAGE).order_by(_entry.position)
_LENGTHS = [sa.func.coalesce(sa.func.length(text), _ZERO) for text in (_entry.body, _entry.data, _entry.snapshot)]
_PAGE_SIZES = (
    sa.select(sa.func.sum(sum(_LENGTHS, _ZERO)))
    .join_from(_on_page, entries, _OF_PAGE)
    .group_by(_on_page.c.position)
    .order_by(_on_page.c.position)
)


class NewRow(NamedTuple):
    values: tuple[Any, ...]  # For `COLUMNS`, or for as many of them as it has.
    id_given: bool


class DecisionRepository(ABC):
    """Reads and writes journal entries. Each transaction of a `UnitOfWork` has one as its `decisions`.

    It holds no rules and takes no locks, so change decisions only through a `DecisionService`.

    Args:
        sql: Runs the statements, on the transaction's connection.
    """

    head_statement: Precompiled

    def __init__(self, sql: Executor) -> None:
        self._sql = sql

    @abstractmethod
    def append_if(self, entry: Entry, previous: bytes, *, id_given: bool) -> bool:
        """Commit one entry if its plan still ends in the digest `previous`.

        Args:
            entry: The entry, sealed onto the plan's head.
            previous: The digest that the plan must end in.
            id_given: Whether the caller chose the decision's id, which may then be in use.

        Returns:
            Whether it was committed.

        Raises:
            StorageError: The database failed.
        """

    @staticmethod
    @abstractmethod
    def _insert(sql: Any, rows: list[NewRow]) -> None: ...

    @abstractmethod
    def _update(self, rows: list[dict[str, Any]]) -> None:
        """Set the `REWRITTEN_COLUMNS` of these rows, each of which has all of `COLUMNS`."""

    def append(self, entry: Entry, *, id_given: bool) -> None:
        """Add an entry to a locked plan. Its large values are stored first.

        Args:
            entry: The entry, sealed onto the plan's head.
            id_given: Whether the caller chose the decision's id, which may then be in use.

        Raises:
            StorageError: The database failed.
        """
        self._sql.add_to_batch(self._insert, NewRow(row_of(entry, self._whole(entry)), id_given), size_of(entry))

    def _whole(self, entry: Entry) -> Entry:
        """A decision with its large values put back, since the keys that describe its turn may be among them."""
        if entry.kind != RECORDED or not large_values.is_split(entry.data or ""):
            return entry
        try:
            fetch = SharedRepository(self._sql, VALUES).of(entry.plan_id)
            return entry._replace(data=large_values.joined(entry.data or "", fetch))
        except (ValueError, KeyError):
            return entry  # Reading or verifying it reports the damage.

    def rewrite(self, old: Entry, new: Entry) -> None:
        """Replace an entry's erasable content.

        Args:
            old: The entry as it is stored.
            new: The same entry with other content.

        Raises:
            StorageError: The database failed.
        """
        changed = {field: value for field, value, was in zip(Entry._fields, new, old, strict=True) if value != was}
        if old.body is not None and new.body is None:
            changed |= dict.fromkeys(TurnColumns._fields)
        if "body" in changed or "data" in changed:
            fact_repository.forget_entry(self._sql, old)
        if changed:
            self._sql.rows(_REWRITE, plan=stored_id(new.plan_id), at=new.position, **changed)

    def rewrite_all(self, entries: Sequence[Entry]) -> None:
        """Give entries of one locked plan new content. The columns that are copied from it follow.

        Args:
            entries: The entries as they are to be. Their large values are stored first.

        Raises:
            StorageError: The database failed.
        """
        if entries:
            fact_repository.forget_content(self._sql, entries[0].plan_id)
        for start in range(0, len(entries), _REWRITTEN_AT_ONCE):
            rows = (row_of(entry, self._whole(entry)) for entry in entries[start : start + _REWRITTEN_AT_ONCE])
            self._update([dict(zip_longest(COLUMNS, row)) for row in rows])

    def remove_plans(self, plan_ids: Collection[str]) -> None:
        """Delete every entry of these plans.

        Args:
            plan_ids: The plans, which the caller has locked.

        Raises:
            StorageError: The database failed.
        """
        fact_repository.forget_plans(self._sql, plan_ids)
        self._sql.rows_of_plans(_REMOVE_PLANS, plan_ids)

    def head(self, plan_id: str) -> Head:
        """Where a plan's journal ends.

        Args:
            plan_id: The plan.

        Returns:
            The head, which is `EMPTY` for an unknown plan.

        Raises:
            CorruptRecordError: The last entry is damaged.
            StorageError: The database failed.
        """
        rows = self._sql.precompiled(self.head_statement, (stored_id(plan_id),))
        # SQLite lets an edit put any type in any column.
        if rows and tuple(map(type, rows[0])) != (int, bytes, int, int):
            raise CorruptRecordError("the plan's last entry is damaged; run verify() and restore a backup")
        return Head(*rows[0]) if rows else EMPTY

    def entries(self, plan_id: str, start: int, limit: int) -> list[Entry]:
        """Up to `limit` entries, from position `start` on.

        Args:
            plan_id: The plan.
            start: The first position.
            limit: At most so many.

        Returns:
            The entries in order.

        Raises:
            StorageError: The database failed.
        """
        return entries_in(self._sql.rows(_ENTRIES_FROM, plan=stored_id(plan_id), at=start, limit=limit))

    def history(self, decision_id: str, plan_id: str | None = None) -> list[Entry]:
        """One decision's entries, oldest first.

        Args:
            decision_id: The decision.
            plan_id: The plan to look in, or None for all.

        Returns:
            Its entries, oldest first.

        Raises:
            StorageError: The database failed.
        """
        history = entries_in(self._sql.rows(_HISTORY, decision=decision_id, **self._sql.shard_of(plan_id)))
        return history if history and plan_id in (None, history[0].plan_id) else []

    def changes(self, plan_id: str, start: int, end: int) -> Sequence[Change]:
        """The entries from position `start` up to `end`, less what building decisions does not need.

        Args:
            plan_id: The plan.
            start: The first position.
            end: The position after the last.

        Returns:
            The changes in order.

        Raises:
            StorageError: The database failed.
        """
        return self._sql.rows(_CHANGES_BETWEEN, plan=stored_id(plan_id), at=start, end=end)

    def page(self, plan_id: str, after: int, limit: int) -> Sequence[Change]:
        """All entries of the first `limit` undeleted decisions with a sequence number above `after`.

        Args:
            plan_id: The plan.
            after: A sequence number.
            limit: At most so many.

        Returns:
            The changes in order.

        Raises:
            StorageError: The database failed.
        """
        return self._sql.rows(_PAGE, **self._sql.in_plan(plan_id), skipped=after + 1, limit=limit)

    def page_sizes(self, plan_id: str, after: int, limit: int) -> list[int]:
        """How much `page` would load, without loading it.

        Args:
            plan_id: The plan.
            after: A sequence number.
            limit: At most so many.

        Returns:
            For each decision in order, the characters in its entries.

        Raises:
            StorageError: The database failed.
        """
        return self._sql.scalars(_PAGE_SIZES, **self._sql.in_plan(plan_id), skipped=after + 1, limit=limit)

    def changes_of(self, decisions: PlanOfEach) -> Sequence[Change]:
        """The entries of these decisions, each one's in order.

        Args:
            decisions: The id of each decision, and that of its plan.

        Returns:
            Each decision's changes in order.

        Raises:
            StorageError: The database failed.
        """
        return self._sql.rows_of_decisions(_CHANGES_OF, decisions)

    def ancestry(self, plan_id: str, decision_id: str) -> Sequence[Change]:
        """The entries of a decision and of its ancestors, oldest first.

        Args:
            plan_id: The plan.
            decision_id: The decision.

        Returns:
            The changes, oldest first.

        Raises:
            StorageError: The database failed.
        """
        return self._sql.rows(_ANCESTRY, plan=stored_id(plan_id), decision=decision_id)


def row_of(entry: Entry, whole: Entry | None = None) -> tuple[Any, ...]:
    """The values for `COLUMNS`. Those of a turn are left off if it has none, as each parameter costs time."""
    stored = entry if entry.plan_id.isprintable() else entry._replace(plan_id=stored_id(entry.plan_id))
    turn = turn_columns(whole or entry)
    return stored if turn is None else stored + turn


def size_of(entry: Entry) -> int:
    return len(entry.body or "") + len(entry.data or "") + len(entry.context_delta or b"") + len(entry.native or b"")


def entries_in(rows: Rows) -> list[Entry]:
    found = list(map(Entry._make, rows))
    if found and "\1" in found[0].plan_id:
        return [entry._replace(plan_id=plan_id_of(entry.plan_id)) for entry in found]
    return found
