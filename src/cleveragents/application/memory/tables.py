"""The dicts that hold everything, and the layer in which a transaction keeps its changes until it commits."""

from collections.abc import Collection, Iterator, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from cleveragents.domain.facts import Fact, PlanTotals
from cleveragents.domain.journal import Entry
from cleveragents.domain.labels import Label

K = TypeVar("K")
M = TypeVar("M")
Place = tuple[str, int]  # An entry's plan id and position.
Index = MutableMapping[K, MutableMapping[M, None]]  # For each key, an ordered set.

_REMOVED = object()


class Shared(NamedTuple):
    data: Any
    users: int


@dataclass
class Tables:
    entries: MutableMapping[Place, Entry] = field(default_factory=dict)
    lengths: MutableMapping[str, int] = field(default_factory=dict)
    by_decision: MutableMapping[str, tuple[Place, ...]] = field(default_factory=dict)
    by_hash: Index[bytes, Place] = field(default_factory=dict)
    by_base: Index[Place, int] = field(default_factory=dict)
    by_term: Index[str, Place] = field(default_factory=dict)
    indexed_lengths: MutableMapping[str, int] = field(default_factory=dict)
    facts: MutableMapping[str, Fact] = field(default_factory=dict)
    totals: MutableMapping[str, PlanTotals] = field(default_factory=dict)
    chunks: MutableMapping[bytes, Shared] = field(default_factory=dict)
    chunk_uses: MutableMapping[Place, Collection[bytes]] = field(default_factory=dict)
    values: MutableMapping[str, Shared] = field(default_factory=dict)
    value_uses: MutableMapping[Place, Collection[str]] = field(default_factory=dict)
    labels: MutableMapping[str, Mapping[str, Label]] = field(default_factory=dict)

    def layered(self) -> "Tables":
        """Tables that read as these do, but whose changes nobody else sees."""
        return Tables(**{name: Layer(table) for name, table in vars(self).items()})

    def merge_down(self) -> None:
        """Make a layer's changes in the tables beneath it. Doing so twice is harmless."""
        for layer in vars(self).values():
            layer.apply_to(layer.below)


class Layer(MutableMapping[Any, Any]):
    __slots__ = ("below", "changes")

    def __init__(self, below: MutableMapping[Any, Any]) -> None:
        self.below = below
        self.changes: dict[Any, Any] = {}

    def get(self, key: Any, default: Any = None) -> Any:
        value = self.changes[key] if key in self.changes else self.below.get(key, _REMOVED)
        return default if value is _REMOVED else value

    def __contains__(self, key: object) -> bool:
        return self.get(key, _REMOVED) is not _REMOVED

    def __getitem__(self, key: Any) -> Any:
        if (value := self.get(key, _REMOVED)) is _REMOVED:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Any, value: Any) -> None:
        self.changes[key] = value

    def __delitem__(self, key: Any) -> None:
        self.changes[key] = _REMOVED

    def __iter__(self) -> Iterator[Any]:
        yield from (key for key in self.below if key not in self.changes)
        yield from (key for key, value in self.changes.items() if value is not _REMOVED)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def apply_to(self, target: MutableMapping[Any, Any]) -> None:
        for key, value in self.changes.items():
            if type(value) is Layer:
                value.apply_to(members_to_change(target, key))
                _drop_if_empty(target, key)
            elif value is _REMOVED:
                target.pop(key, None)
            else:
                target[key] = value


def members_to_change(index: Index[K, M], key: K) -> MutableMapping[M, None]:
    """A key's set, in a form that belongs to this layer alone."""
    members = index.get(key)
    if members is None:
        members = index[key] = {}
    elif type(index) is Layer and key not in index.changes:
        members = index[key] = Layer(members)
    return members


def remove_member(index: Index[K, M], key: K, member: M) -> None:
    if key in index:
        members_to_change(index, key).pop(member, None)
        _drop_if_empty(index, key)


def _drop_if_empty(index: Index[K, M], key: K) -> None:
    """The key itself may be erased content, such as a word or a hash. A layered set is checked once it is merged."""
    members = index[key]
    if type(members) is dict and not members:
        del index[key]
