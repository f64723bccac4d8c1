"""One plan as of one head: what is cached of it, and the way to the rest."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from operator import attrgetter

from cleveragents.application.locks import FairLock
from cleveragents.application.ports import SPAN, Transaction, all_entries, history_near, passes_through, spans
from cleveragents.application.recent_contexts import RecentContexts
from cleveragents.application.stubs import Stubs
from cleveragents.codec import large_values
from cleveragents.codec.decoding import NODE_WEIGHT, fold
from cleveragents.domain import graph
from cleveragents.domain.errors import ValidationError, not_found
from cleveragents.domain.journal import (
    EMPTY,
    ERASED,
    OUTCOME,
    RECORDED,
    REWRITTEN,
    SNAPSHOT,
    Change,
    Content,
    Entry,
    Head,
    Kind,
    change_of,
    head_of,
    next_entry,
)
from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.nodes import Gap, Linked, Listing, Node, decisions_in, for_reader, outer_step_of

_FEW = 256
_EMPTY_WEIGHT = 2500
_LATEST_KEPT = 2  # An action and its outcome.


class NeedsLock(Exception):
    """A change tried without the plan's lock has to be made again with it."""


class CachedPlan:
    """Everything here is true as of `head`, whose digest commits to the whole history. Comparing heads
    therefore catches every kind of staleness: other writers, a rollback, a deleted plan, a restored backup."""

    transaction: Transaction  # Set by whoever holds `in_use`.
    _nodes: dict[str, Node]
    _listing: Listing | None

    def __init__(self, plan_id: str, budget: int, schema: str | None = None) -> None:
        self.plan_id = plan_id
        self.schema = schema
        self.in_use = FairLock()  # Held by the one caller that may read or change this object.
        self.locked = False  # Whether that caller also holds the plan's lock in the store.
        self.in_flight: Entry | None = None  # An entry on its way to the store, in case the answer is lost.
        self.relabelled = False  # Whether the latest command changed labels, which the head does not show.
        self.counted_size = 0  # Its size when the cache last added it to the total.
        self._budget = budget
        self.reset()

    def reset(self, head: Head = EMPTY) -> None:
        self.confirmed = False  # Whether `head` is known to have been committed.
        self.head = head
        self.forget_contexts()
        self._forget_decisions()
        self.complete = head == EMPTY

    def forget_contexts(self) -> None:
        self.contexts = RecentContexts(self.plan_id, self._budget // 2)

    @property
    def size(self) -> int:
        return _EMPTY_WEIGHT + self._weight + self.contexts.size

    def sync(self) -> None:
        head, known = self.transaction.decisions.head(self.plan_id), self.head
        if head != known:
            behind = head.position - known.position
            if known == EMPTY or not 0 < behind <= max(SPAN, len(self._nodes)) or not self.contains(known):
                self.reset(head)
            else:
                for entry in islice(all_entries(self.transaction.decisions, self.plan_id, known.position + 1), behind):
                    if entry.kind == REWRITTEN:
                        break  # Anything that is cached may hold the erased text.
                    self._absorb(entry, self._fetch_values)
                    if entry.kind in (ERASED, SNAPSHOT):
                        self.forget_contexts()
                if self.head != head:
                    self.reset(head)
        self.confirmed = True

    def contains(self, head: Head) -> bool:
        return passes_through(self.transaction.decisions, self.plan_id, head)

    def changes_since(self, head: Head) -> list[Change] | None:
        """What followed that head, if it is recent enough to be known without the store."""
        for at, (before, _) in enumerate(self._latest):
            if before == head:
                return [change for _, change in islice(self._latest, at, None)]
        return None

    def append(
        self, kind: Kind, decision_id: str, content: Content, *, id_given: bool = False, will_read: bool = True
    ) -> Entry:
        """Without the plan's lock this commits, or raises `NeedsLock`.

        Unless the caller `will_read` the decision, none is built, and the next reader gets it from the store.
        """
        head, journal = self.head, self.transaction.decisions
        keys: list[str] = []
        values: dict[str, str] = {}
        if content.data is not None:
            data, values = large_values.split(content.data)
            content = content._replace(data=data) if values else content
            keys = large_values.keys_in(data)
        entry = next_entry(self.plan_id, head, kind, decision_id, content)
        if self.locked:
            if keys:
                self.transaction.values.use(self.plan_id, entry.position, set(keys), values.__getitem__)
            journal.append(entry, id_given=id_given)
        elif keys:
            raise NeedsLock
        else:
            self.in_flight = entry
            appended = journal.append_if(entry, head.digest, id_given=id_given)
            self.in_flight = None
            if not appended:
                raise NeedsLock
        # An entry written here needs no scanning, since its context is already at hand.
        if self.contexts.scanned_until == entry.position:
            self.contexts.scanned_until += 1
        if will_read:
            self._absorb(entry, (lambda _: values) if values else self._fetch_values)
        else:
            self.head = head_of(entry)
            self._forget_decisions()
        return entry

    def node(self, decision_id: str, field: str = "decision_id") -> Node:
        node = self._nodes.get(decision_id)
        if node is None:
            history = self.history(decision_id, field)
            found: dict[str, Node] = {}
            weight = fold(found, self.plan_id, map(change_of, history), self._fetch_values)
            node = found.get(decision_id)
            if node is None:
                raise not_found(decision_id, field)
            if history[-1].position <= self.head.position and not self.complete:
                self._nodes[decision_id] = node
                self._weight += weight
        return node

    def decision(self, decision_id: str, field: str = "decision_id") -> Decision:
        node = self._nodes.get(decision_id) or self.node(decision_id, field)
        if type(node) is not Decision:
            raise not_found(decision_id, field)
        return for_reader(node)

    def history(self, decision_id: str, field: str = "decision_id") -> list[Entry]:
        history = history_near(self.transaction.decisions, decision_id, self.plan_id)
        if not history or (history[0].plan_id != self.plan_id and history[0].body is None):
            raise not_found(decision_id, field)
        if history[0].plan_id != self.plan_id:
            raise ValidationError(f"{field}: decision {decision_id} belongs to another plan", decision_id)
        return history

    def nodes(self) -> dict[str, Node]:
        """Every decision and gap, in sequence order."""
        if not self.complete:
            self._nodes, self._weight = self._load(0, self.head.position + 1)
            self.complete = True
        return self._nodes

    def outline(self) -> Iterable[Linked]:
        """Like `nodes`, for a caller that needs only their links."""
        return self._nodes.values() if self.complete else self._stubs(0, self.head.position + 1)

    def decisions(self) -> list[Decision]:
        if self._listing is None:
            self._listing = Listing(self.nodes().values())
        return self._listing.read()

    def impact_of(self, decision: Decision) -> list[Decision]:
        later = self._later_than(decision)
        reached = graph.impact(decision, later, self.node)
        if isinstance(later, Stubs):
            return self._fetch(_ids_in_order(reached))
        return decisions_in(sorted(reached, key=attrgetter("sequence_number")))

    def impact_ids(self, decision: Decision) -> list[str]:
        return _ids_in_order(graph.impact(decision, self._later_than(decision), self.node))

    def _later_than(self, decision: Node) -> Iterable[Linked]:
        # A correction inside a step may be later than the steps that rest on that step.
        while outer_id := outer_step_of(decision):
            decision = self.node(outer_id)
        later = self.head.recorded - decision.sequence_number - 1
        if not self._reads_apart(later):
            return list(islice(reversed(self.nodes().values()), later))[::-1]
        start, end = self.history(decision.decision_id)[0].position + 1, self.head.position + 1
        # For a few decisions, one statement that reads them whole is quicker than the three that do not.
        return self._load(start, end)[0].values() if end - start <= _FEW else self._stubs(start, end)

    def recorded_from(self, sequence_number: int) -> list[Decision]:
        """The decisions from this number on. Those that were recorded or caught up with here need no store."""
        count = self.head.recorded - sequence_number
        if count <= 0:
            return []
        latest = list(islice(reversed(self._nodes.values()), count))[::-1]
        if [node.sequence_number for node in latest] != list(range(sequence_number, self.head.recorded)):
            nodes: dict[str, Node] = {}
            changes = self.transaction.decisions.page(self.plan_id, sequence_number - 1, count)
            fold(nodes, self.plan_id, changes, self._fetch_values, results=False)
            latest = list(nodes.values())
        return [node for node in latest if isinstance(node, Decision)]

    def basis_of(self, decision: Decision) -> list[Decision]:
        earlier = self._earlier_than(decision)
        found = graph.basis(decision, earlier)
        return self._fetch(_ids_in_order(found)) if isinstance(earlier, Stubs) else decisions_in(found)[::-1]

    def basis_ids(self, decision: Decision) -> list[str]:
        return _ids_in_order(graph.basis(decision, self._earlier_than(decision)))

    def _earlier_than(self, decision: Decision) -> list[Node] | Stubs:
        if self._reads_apart(decision.sequence_number):
            return self._stubs(0, self.history(decision.decision_id)[0].position)
        return list(islice(self.nodes().values(), decision.sequence_number))

    def trim(self) -> None:
        if self._weight + self.contexts.size > self._budget:
            self._forget_decisions()

    def _reads_apart(self, count: int) -> bool:
        """Whether to read so many decisions by themselves. For most of a plan, caching it all costs little more."""
        is_too_large = self.head.position * NODE_WEIGHT > self._budget
        return not self.complete and (2 * count < self.head.recorded or is_too_large)

    def _load(self, start: int, end: int) -> tuple[dict[str, Node], int]:
        nodes: dict[str, Node] = {}
        weight = 0
        for span in spans(start, end):
            changes = self.transaction.decisions.changes(self.plan_id, *span)
            weight += fold(nodes, self.plan_id, changes, self._fetch_values)
        return nodes, weight

    def _stubs(self, start: int, end: int) -> Stubs:
        return Stubs(self.transaction, self.plan_id, start, end)

    def _fetch(self, decision_ids: list[str]) -> list[Decision]:
        found: list[Decision] = []
        for at in range(0, len(decision_ids), SPAN):
            wanted = decision_ids[at : at + SPAN]
            nodes: dict[str, Node] = {}
            changes = self.transaction.links.changes_before(self.plan_id, wanted, self.head.position + 1)
            fold(nodes, self.plan_id, changes, self._fetch_values)
            found += decisions_in(nodes[each] for each in wanted)
        return found

    def _fetch_values(self, keys: Collection[str]) -> dict[str, str]:
        return self.transaction.values.of(self.plan_id)(keys)

    def _absorb(self, entry: Entry, fetch: large_values.Fetch) -> None:
        change = change_of(entry)
        if entry.kind in (RECORDED, OUTCOME):
            self._latest.append((self.head, change))
        else:
            self._latest.clear()  # They may hold what this entry erases.
        self.head = head_of(entry)
        self._listing = None
        self._weight += fold(self._nodes, self.plan_id, (change,), fetch)

    def _forget_decisions(self) -> None:
        self.complete = False  # Whether `_nodes` holds the whole plan.
        self._nodes = {}
        self._latest: deque[tuple[Head, Change]] = deque(maxlen=_LATEST_KEPT)  # Each with the head before it.
        self._listing = None
        self._weight = 0


def _ids_in_order(nodes: Iterator[Linked]) -> list[str]:
    """Those of the undeleted ones, by sequence number."""
    numbers = {node.decision_id: node.sequence_number for node in nodes if type(node) is not Gap}
    return sorted(numbers, key=numbers.__getitem__)
