"""The decisions of a plan, with the gaps that deleted ones leave, and how they are handed to readers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cleveragents.domain.models.core.decision import Decision
from cleveragents.domain.models.core.step_metadata import is_nested
from cleveragents.domain.sharing import is_shared, trusted

# The fields of a decision that are models with containers of their own.
PARTS = ("context_snapshot", "outcome")


class Gap(NamedTuple):
    """What is left of a deleted decision: its place in the plan."""

    decision_id: str
    sequence_number: int
    parent_decision_id: str | None
    depends_on: Sequence[str]
    superseded_by: str | None


class Stub(NamedTuple):
    """As much of a decision as a walk needs."""

    decision_id: str
    sequence_number: int
    parent_decision_id: str | None
    depends_on: Sequence[str]
    superseded_by: str | None
    is_response: bool
    metadata: Mapping[str, Any]


Node = Decision | Gap
Linked = Decision | Gap | Stub


def decisions_in(nodes: Iterable[Linked]) -> list[Decision]:
    """The decisions among some nodes, fit to be given to a reader."""
    return [node if is_shared(node) else for_reader(node) for node in nodes if type(node) is Decision]


def for_reader(decision: Decision) -> Decision:
    """A cached decision itself if it is shared, and otherwise an equal one that no other reader has."""
    if is_shared(decision):
        return decision
    values = vars(decision).copy()
    for name in PARTS:
        if (part := values[name]) is not None and not is_shared(part):
            values[name] = trusted(type(part), vars(part), shared=False)
    return trusted(Decision, values, shared=False)


class Listing:
    """A plan's decisions in order, kept so that listing them again costs little more than copying a list."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._decisions = [node for node in nodes if type(node) is Decision]
        self._unshared = [at for at, decision in enumerate(self._decisions) if not is_shared(decision)]

    def read(self) -> list[Decision]:
        """The decisions, fit to be given to a reader. The list itself must not be changed."""
        decisions = self._decisions.copy() if self._unshared else self._decisions
        for at in self._unshared:
            decisions[at] = for_reader(decisions[at])
        return decisions


def dependencies_of(node: Linked) -> Sequence[str]:
    """A node's `depends_on` without the copy that a reader gets, for walks that only look at it."""
    found: Sequence[str] = node.__dict__["depends_on"] if type(node) is Decision else node.depends_on
    return found


def outer_step_of(node: Linked) -> str | None:
    """The step in whose function this one was taken, if any. It is the node's parent."""
    metadata = node.__dict__["metadata"] if type(node) is Decision else type(node) is Stub and node.metadata
    return node.parent_decision_id if metadata and is_nested(metadata) else None
