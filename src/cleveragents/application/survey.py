"""Reads a plan of any size piece by piece, as of one head."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple, Self, TypeVar

from cleveragents.application.cached_plan import CachedPlan
from cleveragents.application.ports import Transaction, passes_through
from cleveragents.application.queries import LONGEST_PAGE, PAGE_BYTES, fold_page
from cleveragents.application.reader import Reader
from cleveragents.application.stubs import Stubs
from cleveragents.domain.errors import ResourceNotFoundError
from cleveragents.domain.journal import EMPTY, Head
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.nodes import Node, Stub, decisions_in

T = TypeVar("T")

_FIRST_PAGE = 64
_SCANNED_FOR_EACH = 4  # So many links are read in the time of one decision.


class Survey:
    """Each piece is a read of its own, so a slow consumer holds no transaction open.

    Nothing that is recorded after the head shows. What is erased meanwhile is gone from the pieces still to be read.
    """

    def __init__(self, read: Reader, plan_id: str, head: Head, *, results: bool) -> None:
        self._read, self.plan_id, self._head, self._results = read, plan_id, head, results
        # The first pages are kept, so that a small plan is read only once however often it is gone through.
        self._kept: dict[str, Node] = {}
        self._room = PAGE_BYTES

    @classmethod
    def of(cls, read: Reader, plan_id: str, *, results: bool) -> Self:
        return cls(read, plan_id, read.head(plan_id), results=results)

    def without_results(self) -> "Survey":
        return Survey(self._read, self.plan_id, self._head, results=False)

    def keep(self, nodes: dict[str, Node]) -> None:
        """Take decisions that are in memory already, as of the same head."""
        self._kept |= nodes

    def scan(self, ask: Callable[[Stubs], T]) -> T:
        """Go through the links in one read. `ask` is called again if the connection is lost."""

        def through(store: Transaction) -> T:
            self._check_still_there(store)
            return ask(Stubs(store, self.plan_id, 0, self._head.position + 1))

        return self._read.consistent(through, self.plan_id)

    def ids_where(self, holds: Callable[[Stub], bool]) -> list[str]:
        return self.scan(lambda stubs: [each.decision_id for each in stubs if type(each) is Stub and holds(each)])

    def is_quick_to_read(self, decision_ids: Collection[str]) -> bool:
        """Whether reading these takes less time than a `scan`."""
        return _SCANNED_FOR_EACH * len(decision_ids) < self._head.recorded or len(self._kept) == self._head.recorded

    def decisions(self, decision_ids: Iterable[str]) -> Iterator[Decision]:
        """In the order given, less those that have been deleted."""
        for page in self._pages(decision_ids):
            yield from decisions_in(page)

    def nodes(self, decision_ids: Iterable[str]) -> Iterator[Node]:
        """One for each id, which is a gap if the decision has been deleted."""
        for page in self._pages(decision_ids):
            yield from page

    def _pages(self, decision_ids: Iterable[str]) -> Iterator[list[Node]]:
        remaining, count = iter(decision_ids), _FIRST_PAGE
        while wanted := list(islice(remaining, count)):
            count = min(2 * count, LONGEST_PAGE)
            while wanted:
                page = self._page(wanted)
                yield page
                if wanted := wanted[len(page) :]:
                    count = len(page)

    def _page(self, wanted: list[str]) -> list[Node]:
        """The first of these, as many as fit on a page."""
        found: dict[str, Node] = {}
        if missing := [each for each in wanted if each not in self._kept]:
            found, weight = self._read.consistent(partial(self._load, wanted=missing), self.plan_id)
            if weight <= self._room:
                self._kept |= found
            self._room -= weight
            if len(found) < len(missing):
                wanted = wanted[: wanted.index(missing[len(found)])]
        return [found.get(each) or self._kept[each] for each in wanted]

    def _load(self, store: Transaction, wanted: list[str]) -> tuple[dict[str, Node], int]:
        changes = store.links.changes_before(self.plan_id, wanted, self._head.position + 1)
        nodes, weight = fold_page(store, self.plan_id, changes, self._results, order=wanted)
        # Even a deleted decision leaves a gap.
        if list(nodes) != wanted[: len(nodes)] or (weight <= PAGE_BYTES and len(nodes) < len(wanted)):
            raise self._gone()
        return nodes, weight

    def _check_still_there(self, store: Transaction) -> None:
        if self._head != EMPTY and not passes_through(store.decisions, self.plan_id, self._head):
            raise self._gone()

    def _gone(self) -> ResourceNotFoundError:
        return ResourceNotFoundError(f"plan {self.plan_id!r} was deleted or restored while it was being read")


class Excerpt(NamedTuple):
    """Some of a plan's decisions, of which only the ids need be in memory."""

    survey: Survey
    ids: list[str]

    def decisions(self) -> Iterator[Decision]:
        return self.survey.decisions(self.ids)

    def perhaps_turns(self) -> Iterator[Decision]:
        """Its replies and calls, and perhaps others. Of a large excerpt, the links tell sooner which those are."""
        if self.survey.is_quick_to_read(self.ids):
            return self.decisions()
        turns = set(self.survey.ids_where(lambda stub: stub.is_response or "tool" in stub.metadata))
        return self.survey.decisions(filter(turns.__contains__, self.ids))


def excerpt(read: Reader, decision_id: str, pick: Callable[[CachedPlan, Decision], list[str]]) -> Excerpt:
    """The decisions that a walk from one decision picks."""

    def walk(plan: CachedPlan) -> Excerpt:
        ids = pick(plan, plan.decision(decision_id))
        survey = Survey(read, plan.plan_id, plan.head, results=True)
        if plan.complete:
            survey.keep(plan.nodes())
        return Excerpt(survey, ids)

    return read.plan_of(decision_id, walk)
