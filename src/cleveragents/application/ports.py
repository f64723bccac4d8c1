"""What the application needs of a store. A store holds no rules: it keeps entries and finds them again."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol, TypeVar, runtime_checkable

from cleveragents.codec.exact_text import Clues
from cleveragents.domain.facts import Criteria, DecisionKey, Fact, Grouping, Member, PlanKey, PlanTotals, Tally
from cleveragents.domain.ids import is_id
from cleveragents.domain.journal import REWRITTEN, Change, Entry, Head
from cleveragents.domain.labels import Label

K = TypeVar("K")
V = TypeVar("V")

PlanOfEach = Mapping[str, str]
"""Decision ids, each with the id of its plan, which tells a sharded store where to look."""

INDEX_BATCH = 2000
OPENING_BODIES = ('["prompt_definition"', '["subplan_spawn"')
"""How the body of a decision starts that may open a conversation."""
RESPONSE_BODY = '["response"'
SPAN = 2048
"""How many entries a pass over a plan reads at a time."""


class ContextLink(NamedTuple):
    """One step in the chain from which a context is rebuilt."""

    position: int
    base: int | None
    delta: bytes | None


class StoredContext(NamedTuple):
    """An entry that has a context."""

    plan_id: str
    position: int
    decision_id: str
    context_base: int | None
    context_delta: bytes


class StoredFields(NamedTuple):
    """The JSON of an entry."""

    plan_id: str
    kind: int
    decision_id: str
    body: str | None
    data: str | None
    snapshot: str | None


class OutlineRow(NamedTuple):
    """A decision's place in its tree. It has its body and data only if the body is among `OPENING_BODIES`."""

    decision_id: str
    parent_id: str | None
    body: str | None
    data: str | None


class LinkRow(NamedTuple):
    """What a walk needs of the entry that recorded a decision."""

    decision_id: str
    recorded: int
    link: str | None
    depends_on: str | None
    is_response: bool | None  # Whether its body starts with `RESPONSE_BODY`. None once it is deleted.
    data: str | None


class Match(NamedTuple):
    """A decision that a search has found, before it is checked and ranked."""

    plan_id: str
    decision_id: str
    created_at: int
    body: str


class PlanRow(NamedTuple):
    plan_id: str
    undeleted: int
    first_at: int
    last_at: int


class FactSource(NamedTuple):
    """As much of an entry and its `TurnColumns` as facts are derived from. A long result may be left out."""

    plan_id: str
    position: int
    kind: int
    decision_id: str
    created_at: int
    link: str | None
    body: str | None
    data: str | None
    tool: str | None
    model: str | None
    started_at: int | None
    duration: int | None
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    reasoning_tokens: int | None


class Journal(Protocol):
    """The entries of each plan."""

    def append_if(self, entry: Entry, previous: bytes, *, id_given: bool) -> bool:
        """Commit one entry, if its plan still ends in the digest `previous` and nobody holds it."""

    def append(self, entry: Entry, *, id_given: bool) -> None:
        """Add an entry to a locked plan. `id_given` says that the caller chose its id, which may be in use."""

    def rewrite(self, old: Entry, new: Entry) -> None:
        """Replace an entry's erasable content."""

    def rewrite_all(self, entries: Sequence[Entry]) -> None:
        """Give entries of one locked plan new content, whose large values are stored first."""

    def remove_plans(self, plan_ids: Collection[str]) -> None: ...

    def head(self, plan_id: str) -> Head: ...

    def entries(self, plan_id: str, start: int, limit: int) -> list[Entry]: ...

    def history(self, decision_id: str, plan_id: str | None = None) -> list[Entry]:
        """One decision's entries, oldest first. Without a plan to look in, every shard is asked."""

    def changes(self, plan_id: str, start: int, end: int) -> Sequence[Change]:
        """The entries from position `start` up to `end`, less what building decisions does not need."""

    def page(self, plan_id: str, after: int, limit: int) -> Sequence[Change]:
        """All entries of the first `limit` undeleted decisions with a sequence number above `after`."""

    def page_sizes(self, plan_id: str, after: int, limit: int) -> list[int]:
        """For each decision of that `page`, the characters that reading it would bring into memory."""

    def changes_of(self, decisions: PlanOfEach) -> Sequence[Change]:
        """The entries of these decisions, each one's in order."""

    def ancestry(self, plan_id: str, decision_id: str) -> Sequence[Change]:
        """The entries of a decision and of its ancestors, oldest first."""


class LinkStore(Protocol):
    """What a walk over one plan reads. A range is from position `start` up to `end`."""

    def recorded(self, plan_id: str, start: int, end: int) -> Sequence[LinkRow]:
        """The decisions recorded in the range, in order, deleted ones included."""

    def successors(self, plan_id: str, start: int, end: int) -> Mapping[str, str | None]:
        """For each decision that was superseded in the range, the one that took its place."""

    def changes_before(self, plan_id: str, decision_ids: Collection[str], end: int) -> Sequence[Change]:
        """The entries of these decisions up to `end`, each one's in order."""


class Catalog(Protocol):
    """Lookups across plans."""

    def plans(self, after: str, limit: int) -> list[PlanRow]:
        """In order of id."""

    def plans_among(self, plan_ids: Collection[str]) -> list[PlanRow]: ...

    def ids_ending(self, ending: str, limit: int) -> list[str]: ...

    def ids_waiting(self, plan_id: str | None) -> list[str]:
        """The questions to a person that are not superseded, oldest first."""

    def ids_with_hash(self, context_hash: bytes) -> list[str]:
        """Oldest first."""


class LabelStore(Protocol):
    """The labels of each plan, by name and in order of position."""

    def of(self, plan_id: str) -> Mapping[str, Label]: ...

    def of_page(self, plan_ids: Sequence[str]) -> Mapping[str, Mapping[str, Label]]:
        """`of` for each plan of a page of `Catalog.plans`, in one statement."""

    def of_each(self, plan_ids: Collection[str]) -> Mapping[str, Mapping[str, Label]]:
        """`of` for plans that need not be neighbours."""

    def put(self, plan_id: str, added: Mapping[str, Label], replaced: Mapping[str, Label]) -> None:
        """Give a locked plan labels with new names, and new values for names that it has."""

    def remove_plans(self, plan_ids: Collection[str]) -> None: ...

    def unstarted_plans(self, among: Collection[str] | None = None) -> list[PlanRow]:
        """The plans that have labels but no entry, with the times of their labels."""


class ContextStore(Protocol):
    """The links between a plan's contexts."""

    def holder_of(self, plan_id: str, context_hash: bytes) -> int | None:
        """The position of the entry that holds this context in this plan."""

    def chain(self, plan_id: str, position: int, floor: int) -> list[ContextLink]:
        """From an entry back through its bases, newest first, leaving out bases at or below `floor`."""

    def built_on(self, plan_id: str, position: int) -> list[Entry]:
        """The entries whose context has this one as its base, oldest first."""

    def bases(self, plan_id: str, start: int, end: int) -> dict[int, int | None]:
        """By position, the base of each entry in the range that holds a context of its own."""


class SharedStore(Protocol[K, V]):
    """Content that is kept once, under its hash, for as long as an entry of any plan uses it."""

    def of(self, *plan_ids: str) -> Callable[[Collection[K]], dict[K, V]]:
        """What fetches content that these plans use. A sharded store keeps a copy for each plan."""

    def use(self, plan_id: str, position: int, keys: Collection[K], make: Callable[[K], V]) -> None:
        """Note that an entry needs these keys, and store `make(key)` for each that is new."""

    def release(self, plan_id: str, position: int) -> None:
        """Note that an entry needs its keys no more, and drop those that nothing else needs."""

    def replace(self, plan_id: str, keys: Mapping[int, Collection[K]], make: Callable[[K], V]) -> None:
        """`release` for each of these positions, and `use` with its new keys."""

    def release_plans(self, plan_ids: Collection[str]) -> None:
        """`release` for every entry of these plans."""


class StoredTexts(Protocol):
    """What a scan for an exact text reads, for several plans at once."""

    def fields(self, plan_ids: Collection[str], clues: Clues) -> Sequence[StoredFields]:
        """The entries that have the clues, or have large values."""

    def contexts(self, plan_ids: Collection[str]) -> Sequence[StoredContext]:
        """Plan by plan, each in order."""

    def outline(self, plan_id: str) -> Sequence[OutlineRow]:
        """Every decision in order, deleted ones included."""

    def labels(self, plan_ids: Collection[str]) -> Sequence[tuple[str, str, str]]:
        """The plan, name and value of each label."""


class SearchIndex(Protocol):
    """The words of each decision. It trails the journal, and one instance makes one pass to catch up."""

    is_in_time_order: bool
    """Whether `matches` goes by `created_at` and then by id. If not, it may go by when decisions were stored."""

    def within(self, plan_id: str | None) -> "SearchIndex":
        """The index for a search of this plan. It may pass over other plans, in indexing too, or still give theirs."""

    def is_behind_by(self, count: int) -> bool: ...

    def index_batch(self) -> bool:
        """Inside a transaction, index up to `INDEX_BATCH` decisions. Returns whether the pass has more to do."""

    def finish_indexing(self) -> None: ...

    def matches(self, terms: Sequence[str], include_superseded: bool, limit: int) -> list[Match]:
        """The newest indexed decisions that have all the terms, and perhaps a few that do not."""

    def count(self, terms: Sequence[str], limit: int) -> int:
        """How many indexed decisions have all the terms, superseded ones included, up to `limit`."""

    def unindexed(self, include_superseded: bool) -> Iterator[Match]:
        """The decisions that the index lacks."""

    def forget(self, entry: Entry) -> None:
        """Drop a decision's words. Call it while the entry still has them."""

    def rewriting(self, plan_id: str, positions: Collection[int]) -> AbstractContextManager[None]:
        """Drop these decisions' words on entry. From the exit on, they are found by the words that they then have."""

    def forget_plans(self, plan_ids: Collection[str]) -> None: ...


class FactIndex(Protocol):
    """A `Fact` for each decision and totals for each plan. A plan whose facts may trail its journal is stale.

    A plan's facts are those of its entries up to its totals' position, so a plan without totals has none. The journal
    itself drops a plan's totals when an entry's body or data is rewritten, or the plan removed.
    """

    def is_behind_by(self, count: int) -> bool:
        """Whether about so many entries, or more, are not in the facts."""

    def note_stale_plans(self) -> bool:
        """Inside a transaction, make more stale plans known to `stale_plans`. Returns whether there are yet more."""

    def stale_plans(self, after: str, limit: int) -> list[str]:
        """Those that have been noted, in order."""

    def all_stale_plans(self) -> list[str]:
        """Noted or not, in order."""

    def backlogs(self, plan_ids: Collection[str]) -> dict[str, int]:
        """For those of these plans that trail, by how many entries. No other plan is looked at."""

    def claim(self, plan_ids: list[str]) -> list[str]:
        """Inside a transaction, lock those of these plans that no writer holds, and return them."""

    def clear_some(self, plan_ids: Collection[str], limit: int) -> bool:
        """Free up to `limit` rows that these plans without totals have left. Returns whether there may be more."""

    def sources(self, after: Mapping[str, int], limit: int) -> list[FactSource]:
        """The entries of each plan that follow a position, in order of plan and position."""

    def first_stated_time(self, plan_id: str) -> int | None:
        """The `started_at` of the plan's first decision that has one."""

    def put(self, totals: Mapping[str, PlanTotals], added: Sequence[Fact], replaced: Sequence[Fact]) -> None:
        """Store these for claimed plans. `replaced` are the stored facts that some of the new ones stand in for."""

    def mark_current(self, plan_ids: Collection[str]) -> None: ...

    def finish(self) -> None:
        """Tidy up after a pass, outside any transaction."""

    def totals(self, plan_ids: Collection[str]) -> dict[str, PlanTotals]: ...

    def bodies(self, decisions: PlanOfEach) -> dict[str, str]: ...

    def of_decisions(self, decisions: PlanOfEach) -> list[Fact]: ...

    def newest(self, criteria: Criteria, before: DecisionKey | None, limit: int) -> list[Fact]: ...

    def time_of_match(self, criteria: Criteria, skipped: int) -> int | None:
        """When the stored match happened that comes after so many newer ones."""

    def newest_plans(self, criteria: Criteria, before: PlanKey | None, limit: int) -> list[PlanKey]: ...

    def latest_starts(self, limit: int) -> list[PlanKey]:
        """From its first entry alone, a time after which each plan cannot have begun. The latest come first."""

    def tallies(self, criteria: Criteria, grouping: Grouping) -> list[Tally]:
        """Together they cover each match that belongs to a group once."""

    def count_plans(self, criteria: Criteria, grouping: Grouping) -> Counter[str | int]:
        """For each group, how many plans have a match in it."""

    def members(self, criteria: Criteria, grouping: Grouping, plan_ids: Collection[str]) -> set[Member]:
        """The groups in which each of these plans has a match."""


class Transaction(Protocol):
    """One use of a store, by one thread at a time. Until it is begun, each statement stands alone."""

    @property
    def decisions(self) -> Journal: ...

    @property
    def catalog(self) -> Catalog: ...

    @property
    def contexts(self) -> ContextStore: ...

    @property
    def labels(self) -> LabelStore: ...

    @property
    def chunks(self) -> SharedStore[bytes, bytes]:
        """Compressed pieces of contexts."""

    @property
    def values(self) -> SharedStore[str, str]:
        """Large results, and large values in metadata."""

    @property
    def links(self) -> LinkStore: ...

    @property
    def texts(self) -> StoredTexts: ...

    @property
    def search(self) -> SearchIndex: ...

    @property
    def facts(self) -> FactIndex: ...

    @property
    def schema(self) -> str | None:
        """Where a host keeps each tenant in a schema of its own, the one that this transaction works in."""

    def begin(self, patience: float | None = None) -> None:
        """Begin to write, or set a savepoint if already writing. `patience` replaces the store's timeout."""

    def begin_brief(self) -> None:
        """The outermost `begin`, for a little work that waits for nobody, and so may share a commit with others."""

    def begin_read(self) -> None:
        """See one unchanging state from here until `close`."""

    def lock(self, plan_ids: Collection[str]) -> None:
        """Keep other writers off these plans until the transaction ends."""

    def commit(self) -> None:
        """End the latest `begin`, keeping its changes."""

    def rollback(self) -> None:
        """End the latest savepoint, undoing its changes."""

    def close(self) -> None:
        """Undo what is uncommitted and give everything back. Safe to repeat, so that Ctrl-C leaks no lock."""


class HostSavepoint(Protocol):
    """What a `Transaction` inside a host's own can also do, once it has begun."""

    def step_aside(self) -> None:
        """Stay open, with the connection's settings as the host had them, while others use the connection."""

    def check_open(self) -> None:
        """Raise a StorageError if the host has ended the transaction or savepoint that this began in."""


@runtime_checkable
class Store(Protocol):
    """A `UnitOfWork`, or its counterpart in memory. Safe to share between threads."""

    timeout: float
    shares_commits: bool

    def transaction(self, connection: Any = None) -> Transaction:
        """With a host's connection, it is a savepoint in the host's own transaction."""

    def tidy(self) -> None:
        """After an erasure, remove its traces and give its space back, as far as that holds nobody up."""

    def close(self) -> None: ...


def all_entries(journal: Journal, plan_id: str, start: int = -(2**62)) -> Iterator[Entry]:
    while batch := journal.entries(plan_id, start, 256):
        yield from batch
        if not isinstance(batch[-1].position, int | float):
            return  # Edited into text, which SQLite sorts after every number.
        start = batch[-1].position + 1


def spans(start: int, end: int) -> list[tuple[int, int]]:
    """The positions from `start` up to `end`, as ranges that are short enough to read at once."""
    # Positions are dense unless someone has tampered with them, and then they may be anything.
    step = max(SPAN, end // 10_000)
    return [(at, min(at + step, end)) for at in range(start, end, step)]


def history_of(journal: Journal, decision_id: str, plan_id: str | None = None) -> list[Entry]:
    """A decision's entries. Text that is no id has none, and is never sent to the store."""
    history = journal.history(decision_id, plan_id) if is_id(decision_id) else []
    return [] if history and history[0].kind == REWRITTEN else history


def history_near(journal: Journal, decision_id: str, likely_plan: str | None) -> list[Entry]:
    """`history_of`, looking in other plans only if this one lacks it."""
    own = [] if likely_plan is None else history_of(journal, decision_id, likely_plan)
    return own or history_of(journal, decision_id)


def passes_through(journal: Journal, plan_id: str, head: Head) -> bool:
    """Whether the plan's history, as stored now, includes the one that ended in `head`."""
    return [entry.digest for entry in journal.entries(plan_id, head.position, 1)] == [head.digest]
